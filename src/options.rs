//! User-provided options that describe the server and limit what a run may do to it.

use std::{sync::Arc, time::Duration};

use serde_json::{Map, Value};

use crate::{
    mcp::{RpcCall, expand_template, replace_placeholder},
    mock::InterceptMode,
    model::{Mode, Revision},
    syntax::uri::RawUri,
};

#[derive(Clone)]
pub struct ServerOptions {
    pub url: String,
    /// The server's public URL, when it is tested at another address.
    pub resource: Option<String>,
    pub mode: Mode,
    pub spec: Option<Revision>,
    pub audience: Option<String>,
    pub scopes: Vec<String>,
    /// Tools that may be called, each with its arguments if the user gave them.
    pub calls: Vec<(String, Option<Map<String, Value>>)>,
    /// Whether read-only tools, resources and prompts may be called without being named in `calls`.
    pub auto_calls: bool,
    pub public: Vec<String>,
    pub tool_scopes: Vec<(String, Vec<String>)>,
    pub scope_hierarchy: Vec<(String, Vec<String>)>,
    pub rfc9068: bool,
    pub dedicated_issuer: bool,
    pub allowed_origins: Vec<String>,
    pub issuer: Option<String>,
    pub credentials: Credentials,
    /// Shows the user the http(s) login URL.
    pub show_login_url: Arc<dyn Fn(&str) + Send + Sync>,
    pub wait_for_expiry: bool,
    pub probe_issuer: bool,
    pub forge_host: bool,
    pub interception: Option<InterceptMode>,
    /// How long to retry requests to a server that is still starting.
    pub startup_timeout: Duration,
}

#[derive(Clone, Default)]
pub struct Credentials {
    pub token: Option<String>,
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub token_parameters: Vec<(String, String)>,
    pub login: bool,
    pub account: Option<Account>,
    pub second_account: Option<Account>,
    pub redirect_uri: Option<String>,
    pub expired_token: Option<String>,
    pub other_audience_token: Option<String>,
    pub second_user_token: Option<String>,
}

/// A test account for the issuer's login form.
#[derive(Clone)]
pub struct Account {
    pub username: String,
    pub password: String,
}

impl ServerOptions {
    pub fn public_url(&self) -> &str {
        self.resource.as_deref().unwrap_or(&self.url)
    }

    /// The endpoint as clients know it.
    pub fn endpoint(&self) -> RawUri<'_> {
        RawUri::parse(self.public_url()).expect("a run's URLs are validated before it starts")
    }

    /// The endpoint at the address that is tested.
    pub fn address(&self) -> RawUri<'_> {
        RawUri::parse(&self.url).expect("a run's URLs are validated before it starts")
    }

    /// Returns `call` with `replacement` in its generated arguments, so that the server cannot use a cached response.
    pub fn replace_placeholder(&self, call: &RpcCall, replacement: &str) -> Option<RpcCall> {
        let is_named = self.calls.iter().any(|(name, _)| call.item_name() == Some(name));
        let modified_call = RpcCall::new(call.method, replace_placeholder(&call.params, replacement));
        (!is_named && call.header_arguments.is_empty() && modified_call != *call).then_some(modified_call)
    }

    /// Whether `--intercept` was given, so that no request of the server may reach a real host.
    pub fn is_isolated(&self) -> bool {
        self.interception == Some(InterceptMode::Explicit)
    }

    pub fn is_public(&self, call: &RpcCall) -> bool {
        let is_named = |name| self.public.iter().any(|public| public == name || expand_template(public) == name);
        call.item_name().is_some_and(is_named)
    }
}
