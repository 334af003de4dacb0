//! The mock services: an issuer of valid and invalid tokens, and an upstream that records the requests it receives.

mod address;
mod certificates;
mod endpoint;
mod environment;
mod error;
mod forward;
mod guard;
mod handlers;
mod http_server;
mod intercept;
mod issuer;
mod key_file;
mod options;
mod provider;
mod request_log;
mod router;
mod runtimes;
mod services;
mod start;
#[cfg(test)]
mod tests;
mod token_api;
mod upstream;

pub use endpoint::Endpoint;
pub use handlers::{HostedClientMetadata, UntrustedIssuer};
pub use issuer::records::IntrospectionBehavior;
pub use issuer::shapes::TokenShape;
pub use key_file::get_default_keys_file;
pub use options::{InterceptMode, InterceptOptions, MockOptions};
pub use request_log::{LoggedRequest, RequestHandler};
pub use services::MockServices;
pub use upstream::capture::UpstreamRequest;
