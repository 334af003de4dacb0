//! Signs tokens or generates opaque ones, and stores them for introspection.

use std::sync::Arc;

use super::{
    claims::TokenBuilder,
    records::{IntrospectionBehavior, TokenRecord},
    routes::IssuerRoutes,
    shapes::{TokenShape, list_shapes, resolve_template},
    state::MockIssuer,
};
use crate::{
    jose::{SigningKey, UnsignedJwt, generate_hex_string, generate_secret},
    mock::provider::profile::TokenTemplate,
};

pub const TOKEN_LIFETIME_SECONDS: u64 = 3600;
const MAX_ALTERNATIVE_ISSUERS: usize = 4;

impl MockIssuer {
    pub fn signing_key(&self) -> &SigningKey {
        self.keys.active_key().get()
    }

    /// The token shape applies only to the primary issuer's tokens.
    pub fn get_token_builder(&self, issuer: Arc<IssuerRoutes>) -> TokenBuilder<'_> {
        let is_primary = self.get_primary().has_name(&issuer.name);
        let changes = if is_primary { self.shape.lock().changes.clone() } else { TokenTemplate::default() };
        let template = resolve_template(&issuer, &changes, &self.options);
        TokenBuilder { issuer, template, extra_claims: &self.options.token_format.extra_claims }
    }

    pub fn get_primary_builder(&self) -> TokenBuilder<'_> {
        self.get_token_builder(self.get_primary())
    }

    /// The client that the tool's own tokens are issued to, if the token shape names one.
    pub fn get_shape_client_id(&self) -> Option<String> {
        self.shape.lock().client_id.clone()
    }

    pub fn list_token_shapes(&self) -> Vec<TokenShape> {
        let directory = self.directory.lock();
        let primary = directory.default_primary();
        let is_alternative = |issuer: &&IssuerRoutes| !issuer.has_name(&primary.name);
        let mut others: Vec<_> = directory.list_all().map(Arc::as_ref).filter(is_alternative).collect();
        // With --intercept, the server's settings name the impersonated issuer, and never the local one.
        others.retain(|issuer| !(self.options.is_explicit_interception() && issuer.has_name(&directory.local.name)));
        others.dedup_by_key(|issuer| &issuer.name);
        others.truncate(MAX_ALTERNATIVE_ISSUERS);
        list_shapes(primary, &others, self.server_client_id.get().map(String::as_str), &self.options)
    }

    pub fn set_token_shape(&self, shape: &TokenShape) {
        self.directory.lock().selected_name = shape.issuer_name.clone();
        *self.shape.lock() = shape.clone();
        self.apply_primary_algorithm();
    }

    pub fn issue_token(
        &self,
        builder: &TokenBuilder,
        jwt: &UnsignedJwt,
        introspection: IntrospectionBehavior,
    ) -> String {
        if builder.is_opaque() {
            return self.issue_opaque_token(&builder.issuer, jwt, introspection);
        }
        self.store_token(jwt.sign(self.signing_key()), TokenRecord::new(jwt.claims.clone(), introspection))
    }

    pub fn issue_opaque_token(
        &self,
        issuer: &IssuerRoutes,
        jwt: &UnsignedJwt,
        introspection: IntrospectionBehavior,
    ) -> String {
        let format = issuer.profile.opaque_token.as_ref();
        let token =
            format.map_or_else(generate_secret, |format| format.prefix.clone() + &generate_hex_string(format.length));
        self.store_token(token, TokenRecord::new(jwt.claims.clone(), introspection))
    }

    pub fn issue_id_token(&self, jwt: &UnsignedJwt) -> String {
        let record =
            TokenRecord { is_id_token: true, ..TokenRecord::new(jwt.claims.clone(), IntrospectionBehavior::Inactive) };
        self.store_token(jwt.sign(self.signing_key()), record)
    }

    fn store_token(&self, token: String, record: TokenRecord) -> String {
        self.store.lock().tokens.insert(token.clone(), record);
        token
    }
}
