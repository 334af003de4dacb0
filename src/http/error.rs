//! Errors that prevent an exchange from producing a complete response.

use std::{
    error::Error,
    io,
    time::{Duration, UNIX_EPOCH},
};

use tokio_rustls::rustls;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{cause}")]
pub struct TransportError {
    pub kind: TransportErrorKind,
    pub cause: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TransportErrorKind {
    /// The URL or a header is invalid, so the request cannot be built.
    InvalidUrl,
    /// The address filter or the token origin restriction blocked the request.
    Forbidden,
    Unreachable,
    Certificate,
    TimedOut,
    /// The connection closed before the response was complete.
    Disconnected,
    /// The server dropped each new session before the request could be sent in it.
    SessionLost,
    /// The server has no capacity for another session, and none can be ended.
    SessionLimit,
    /// A rate limit lasts longer than the run waits.
    RateLimited,
    /// The response is not valid HTTP, cannot be parsed, or exceeds a limit.
    Unreadable,
}

impl TransportErrorKind {
    pub fn with_message(self, cause: impl Into<String>) -> TransportError {
        TransportError { kind: self, cause: cause.into() }
    }
}

/// `io::Error::source` skips the error that it wraps.
fn get_source_error<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped),
        None => error.source(),
    }
}

impl TransportError {
    pub fn from_error(error: impl Error + 'static) -> Self {
        let mut kind = TransportErrorKind::Disconnected;
        let mut innermost = String::new();
        for cause in std::iter::successors(Some(&error as &(dyn Error + 'static)), |error| get_source_error(*error)) {
            if let Some(transport_error) = cause.downcast_ref::<Self>() {
                return transport_error.clone();
            }
            match cause.downcast_ref::<rustls::Error>() {
                Some(rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer)) => {
                    return TransportErrorKind::Certificate
                        .with_message("the server's certificate is not signed by a trusted CA (--ca-cert adds one)");
                }
                Some(rustls::Error::InvalidCertificate(rustls::CertificateError::ExpiredContext {
                    not_after, ..
                })) => {
                    let date = httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_secs(not_after.as_secs()));
                    return TransportErrorKind::Certificate
                        .with_message(format!("the server's certificate expired on {date}"));
                }
                Some(rustls::Error::InvalidCertificate(tls_error)) => {
                    return TransportErrorKind::Certificate
                        .with_message(format!("the server's certificate is invalid: {tls_error}"));
                }
                Some(tls_error) => {
                    return TransportErrorKind::Unreadable
                        .with_message(format!("TLS failed; the server may use plain http ({tls_error})"));
                }
                None => {}
            }
            if cause.downcast_ref::<hyper::Error>().is_some_and(hyper::Error::is_parse) {
                return TransportErrorKind::Unreadable
                    .with_message(format!("the response is not HTTP, or its headers are too large ({cause})"));
            }
            match cause.downcast_ref::<reqwest::Error>() {
                Some(error) if error.is_timeout() => kind = TransportErrorKind::TimedOut,
                Some(error) if error.is_connect() => kind = TransportErrorKind::Unreachable,
                Some(error) if error.is_builder() => kind = TransportErrorKind::InvalidUrl,
                _ => {}
            }
            innermost = cause.to_string();
        }
        match kind {
            TransportErrorKind::Unreachable => kind.with_message(format!("could not connect: {innermost}")),
            TransportErrorKind::Disconnected => kind.with_message(format!("the connection was lost: {innermost}")),
            _ => kind.with_message(innermost),
        }
    }
}
