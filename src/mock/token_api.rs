//! The interface for building, editing and issuing tokens in the primary issuer's format.

use serde_json::Value;

use super::{
    endpoint::Endpoint,
    handlers::{UntrustedIssuer, UntrustedIssuerHandler},
    issuer::{clients::CLIENT_ID, issue::TOKEN_LIFETIME_SECONDS, records::IntrospectionBehavior, shapes::TokenShape},
    services::MockServices,
};
use crate::jose::{Grant, SigningKey, UnsignedJwt};

impl MockServices {
    /// Waits until the signing key is generated, so that building and signing tokens does not block.
    pub async fn wait_until_ready(&self) {
        self.issuer.keys.wait_until_ready().await;
    }

    /// Builds a valid token for `grant` with a lifetime of one hour.
    pub fn build_jwt(&self, grant: &Grant) -> UnsignedJwt {
        self.issuer.get_primary_builder().build_access_token(
            self.signing_key(),
            grant,
            &self.get_token_client_id(),
            TOKEN_LIFETIME_SECONDS,
        )
    }

    /// Builds the ID token that the provider would issue with the token from `build_jwt`.
    pub fn build_id_token(&self, grant: &Grant) -> UnsignedJwt {
        self.issuer.get_primary_builder().build_id_token(
            self.signing_key(),
            grant,
            &self.get_token_client_id(),
            TOKEN_LIFETIME_SECONDS,
        )
    }

    fn get_token_client_id(&self) -> String {
        self.issuer.get_shape_client_id().unwrap_or(CLIENT_ID.into())
    }

    /// Signs `jwt` even if access tokens are opaque. It is inactive wherever an access token is expected.
    pub fn issue_id_token(&self, jwt: &UnsignedJwt) -> String {
        self.issuer.issue_id_token(jwt)
    }

    /// Signs `jwt` unchanged, or issues an opaque token for it. `introspection` sets its introspection response.
    pub fn issue_token(&self, jwt: &UnsignedJwt, introspection: IntrospectionBehavior) -> String {
        self.issuer.issue_token(&self.issuer.get_primary_builder(), jwt, introspection)
    }

    /// Like `issue_token`, but issues an opaque token regardless of the configured token format.
    pub fn issue_opaque_token(&self, jwt: &UnsignedJwt, introspection: IntrospectionBehavior) -> String {
        self.issuer.issue_opaque_token(&self.issuer.get_primary(), jwt, introspection)
    }

    /// Replaces the scopes of `jwt` in every claim that carries them, including such claims from `--claim`. Empty
    /// `scopes` removes the scope claims.
    pub fn set_scopes(&self, jwt: &mut UnsignedJwt, scopes: &[String]) {
        self.issuer.get_primary_builder().set_scopes(jwt, scopes);
    }

    /// Replaces `aud`, and each copy of it from `--claim`. A string is wrapped in an array if `aud` was an array.
    pub fn set_audience(&self, jwt: &mut UnsignedJwt, audience: impl Into<Value>) {
        self.issuer.get_primary_builder().set_audience(jwt, audience.into());
    }

    /// Makes `jwt` a token that was issued to `client_id`, in every claim that names the application.
    pub fn set_application(&self, jwt: &mut UnsignedJwt, client_id: &str) {
        self.issuer.get_primary_builder().set_application(jwt, client_id);
    }

    /// Makes `jwt` a token of the user `subject`, in every claim that identifies the user.
    pub fn set_subject(&self, jwt: &mut UnsignedJwt, subject: &str) {
        self.issuer.get_primary_builder().set_subject(jwt, subject);
    }

    /// Whether tokens name no resource, so that only their application distinguishes this server's from others.
    pub fn binds_tokens_by_application(&self) -> bool {
        self.issuer.get_primary_builder().template.binds_by_application == Some(true)
    }

    /// Lists the other legal formats of the valid token, the most probable first. The list depends on the requests
    /// that the server has sent, so call this after it has rejected a token.
    pub fn list_token_shapes(&self) -> Vec<TokenShape> {
        self.issuer.list_token_shapes()
    }

    /// Applies `shape` to all later tokens of the primary issuer. `TokenShape::default()` restores the original format.
    pub fn set_token_shape(&self, shape: &TokenShape) {
        self.issuer.set_token_shape(shape);
    }

    pub fn is_opaque(&self) -> bool {
        self.issuer.get_primary_builder().is_opaque()
    }

    pub fn signing_key(&self) -> &SigningKey {
        self.issuer.signing_key()
    }

    pub async fn get_untrusted_issuer(&self) -> UntrustedIssuer {
        let UntrustedIssuerHandler { routes, keys } = &*self.untrusted_issuer;
        keys.switch_algorithm(self.issuer.keys.active_key().algorithm());
        UntrustedIssuer {
            key: keys.active_key().wait_until_ready().await.clone(),
            jwks_url: routes.get_url(Endpoint::Keys),
            issuer: routes.name.clone(),
        }
    }
}
