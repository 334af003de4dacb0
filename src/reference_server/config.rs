//! The reference server's configuration.

/// The trusted issuer, the server's client credentials at that issuer, and the upstream API.
#[derive(Clone)]
pub struct ServerConfig {
    pub issuer: String,
    pub jwks_uri: String,
    pub authorization_url: String,
    pub token_url: String,
    pub introspection_url: String,
    pub client_id: String,
    pub client_secret: String,
    pub upstream_url: String,
    /// The only CA certificate trusted for outbound https requests.
    pub ca_pem: Option<String>,
}

impl ServerConfig {
    /// Calls `lookup` with each field name. Fails if any field other than `ca_pem` is missing.
    pub fn from_lookup(lookup: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let require_field =
            |name| lookup(name).ok_or_else(|| format!("the reference server requires a value for {name}"));
        Ok(Self {
            issuer: require_field("issuer")?,
            jwks_uri: require_field("jwks_uri")?,
            authorization_url: require_field("authorization_url")?,
            token_url: require_field("token_url")?,
            introspection_url: require_field("introspection_url")?,
            client_id: require_field("client_id")?,
            client_secret: require_field("client_secret")?,
            upstream_url: require_field("upstream_url")?,
            ca_pem: lookup("ca_pem"),
        })
    }
}
