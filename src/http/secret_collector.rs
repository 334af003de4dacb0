//! Collects the tokens, codes and cookies in responses as secrets to redact.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::{
    error::{TransportError, TransportErrorKind},
    response::HttpResponse,
};
use crate::redact::{Secrets, is_secret};

/// Cookies and codes shorter than this are flags, not secrets.
const MIN_SECRET_LENGTH: usize = 8;
/// Searching for a secret takes some fifty times its size in memory.
const MAX_COOKIE_BYTES: usize = 64 * 1024;
const MAX_CREDENTIAL_BYTES: usize = 512 * 1024;

#[derive(Default)]
pub struct SecretCollector {
    cookie_bytes: AtomicUsize,
    credential_bytes: AtomicUsize,
}

impl SecretCollector {
    /// Fails if `response` contains a secret that exceeds the limit; it cannot be redacted, so it must be discarded.
    pub fn collect_secrets(&self, response: &HttpResponse, secrets: &Secrets) -> Result<(), TransportError> {
        let add_secret = |value: &str, used_bytes: &AtomicUsize, limit: usize| {
            if value.len() < MIN_SECRET_LENGTH || secrets.contains(value) {
                return true;
            }
            let fits = used_bytes.load(Ordering::Relaxed) + value.len() <= limit;
            if fits {
                used_bytes.fetch_add(value.len(), Ordering::Relaxed);
                secrets.add(value);
            }
            fits
        };
        // A cookie that exceeds the limit is still masked in its own header.
        for cookie in response.header_values("set-cookie") {
            let pair = cookie.split(';').next().unwrap_or_default();
            add_secret(
                pair.split_once('=').unwrap_or_default().1.trim_matches(['"', ' ']),
                &self.cookie_bytes,
                MAX_COOKIE_BYTES,
            );
        }
        if extract_credentials(response)
            .iter()
            .all(|value| add_secret(value, &self.credential_bytes, MAX_CREDENTIAL_BYTES))
        {
            return Ok(());
        }
        let limit = MAX_CREDENTIAL_BYTES / 1024;
        Err(TransportErrorKind::Unreadable
            .with_message(format!("the received tokens and codes exceed the total limit of {limit} KiB")))
    }
}

fn extract_credentials(response: &HttpResponse) -> Vec<String> {
    let mut values = Vec::new();
    if let Some(location) = response.location() {
        let fragment = url::form_urlencoded::parse(location.fragment().unwrap_or_default().as_bytes());
        let parameters = location.query_pairs().chain(fragment);
        values.extend(
            parameters.filter(|(name, value)| name == "code" || is_secret(name, value)).map(|(_, value)| value.into()),
        );
    }
    if response.request.rpc_id().is_none() && response.request.method != http::Method::GET {
        let body = response.json();
        let fields = body.as_object().into_iter().flatten().filter_map(|(name, value)| Some((name, value.as_str()?)));
        values.extend(fields.filter(|(name, value)| is_secret(name, value)).map(|(_, value)| value.into()));
    }
    values
}
