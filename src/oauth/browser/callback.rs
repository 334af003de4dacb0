//! The loopback listener that receives the authorization response from the user's browser.

use std::{io, time::Duration};

use axum::Router;
use http::{StatusCode, Uri, header::CONNECTION};
use tokio::{net::TcpListener, sync::mpsc, time::timeout};
use url::Url;

use crate::{oauth::client::FormParameters, syntax::uri::RawUri};

pub struct CallbackListener {
    listener: TcpListener,
    pub redirect_uri: String,
}

impl CallbackListener {
    /// Listens at `redirect_uri`, or on a free port if it is `None`.
    pub async fn bind(redirect_uri: Option<&str>) -> io::Result<Self> {
        let Some(redirect_uri) = redirect_uri else {
            let listener = TcpListener::bind("127.0.0.1:0").await?;
            return Ok(Self { redirect_uri: format!("http://{}/callback", listener.local_addr()?), listener });
        };
        let uri = RawUri::parse_http(redirect_uri).filter(|uri| uri.is_loopback() && !uri.is_https());
        let uri = uri.ok_or_else(|| io::Error::other("the redirect URI is not an http URL on loopback"))?;
        // Browsers try both the IPv4 and the IPv6 loopback address for a localhost name.
        let host = if uri.host.to_ascii_lowercase().ends_with("localhost") { "127.0.0.1" } else { uri.host };
        let listener = TcpListener::bind(format!("{host}:{}", uri.port_or_default())).await?;
        Ok(Self { listener, redirect_uri: redirect_uri.into() })
    }

    /// Returns the query of the first request with this `state`, or `None` after `login_timeout`.
    /// Other requests do not end the wait, since any web page can send them.
    pub async fn wait_for_callback(self, state: &str, login_timeout: Duration) -> Option<FormParameters> {
        let path = Url::parse(&self.redirect_uri).ok()?.path().to_owned();
        let (sender, mut receiver) = mpsc::channel(1);
        let state = state.to_owned();
        let handle_request = async move |uri: Uri| {
            let query: FormParameters =
                url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).collect();
            let is_callback =
                uri.path() == path && query.get("state") == Some(&state) && sender.try_send(query).is_ok();
            let (status, text) = if is_callback {
                (StatusCode::OK, "mcp-authproof received the authorization response. You can close this tab.")
            } else {
                (StatusCode::BAD_REQUEST, "This is not the login that mcp-authproof is waiting for.")
            };
            (status, [(CONNECTION, "close")], text)
        };
        tokio::select! {
            received = timeout(login_timeout, receiver.recv()) => received.ok()?,
            _ = axum::serve(self.listener, Router::new().fallback(handle_request)).into_future() => None,
        }
    }
}
