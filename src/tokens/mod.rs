//! Valid tokens from each source, and invalid tokens derived from them.

mod auth_server;
mod defect_tokens;
mod forged_tokens;
mod invalid_token;
mod mutation;
mod oauth_context;
mod offline;
mod outbound;
mod source;
mod token;
mod token_context;

pub use auth_server::registration::{
    CLIENT_NAME, LOOPBACK_PORT, LOOPBACK_REDIRECT_URI, build_untrusted_redirect_uri, delete_registered_clients,
};
pub use auth_server::server::{AuthServer, build_untrusted_page_url};
pub use auth_server::state::{CodeReplayResult, ControlFlowResult, OAuthState, RefreshResult, TokenGrant};
pub use defect_tokens::build_invalid_tokens;
pub use invalid_token::{BEYOND_LEEWAY_SECONDS, InvalidToken, InvalidTokenSet, UNTRUSTED_HOST, generate_random_token};
pub use oauth_context::OAuthContext;
pub use offline::{OfflineToken, build_offline_token};
pub use outbound::{Diagnosis, describe_outbound_requests, diagnose_outbound_requests};
pub use source::additional::{
    acquire_renewed_token, acquire_second_user_token, acquire_short_lived_token, acquire_token_with_scopes,
};
pub use source::code_flow::find_code_flow_issuer;
pub use source::token_source::{TokenSource, acquire_token};
pub use token::{
    AcquiredToken, SECOND_USER, TokenRequest, ValidToken, extend_scopes, get_claimed_scopes, issue_opaque_mock_token,
    parse_token,
};
pub use token_context::TokenContext;
