//! The paths of the proxy's issuer identifier and endpoints.

use crate::reference_server::behaviors::{BehaviorSet, ProxyVariant::*};

pub const AUTHORIZE_PATH: &str = "/oauth/authorize";
pub const CALLBACK_PATH: &str = "/oauth/callback";
pub const CONSENT_PATH: &str = "/oauth/consent";
pub const INTROSPECTION_PATH: &str = "/oauth/introspect";
pub const JWKS_PATH: &str = "/oauth/keys";
pub const LOGIN_PATH: &str = "/oauth/login";
pub const REGISTRATION_PATH: &str = "/oauth/register";
pub const REVOCATION_PATH: &str = "/oauth/revoke";
pub const TOKEN_PATH: &str = "/oauth/token";

pub const TENANT_PATH: &str = "/tenants/notes";

pub fn get_issuer_path(behaviors: &BehaviorSet) -> &'static str {
    behaviors.select_value([(ProxyIssuerWithPath, TENANT_PATH), (ProxyIssuerWithSlash, "/")]).unwrap_or_default()
}
