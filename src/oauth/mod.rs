//! An OAuth client: discovery, requests to an authorization server and an HTML user agent.

mod authorization_flow;
mod browser;
mod client;
mod discovery;
mod documents;

pub use authorization_flow::{
    AuthorizationFlow, FlowObstacle, FlowState, FlowStep, LoginFailure, describe_error, matches_redirect_uri,
};
pub use browser::callback::CallbackListener;
pub use browser::login_form::LoginForm;
pub use browser::navigation::{FetchSite, Navigation};
pub use browser::page::Page;
pub use browser::user_agent::{Browser, Cookie, NavigationResult, is_storable, parse_set_cookies};
pub use client::{AuthorizationRequest, Client, FormParameters, RegisteredClient};
pub use discovery::{
    CLIENT_METADATA_SUPPORTED_FIELD, Discovery, IssuerMetadata, MAX_ISSUERS, MetadataSource, ResourceMetadata,
    get_metadata_urls, parse_json_with_any_field,
};
pub use documents::DocumentFetcher;
