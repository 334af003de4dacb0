//! An HTTP client with resource limits and an address filter, and the MCP and OAuth clients built on it.

mod address_filter;
mod body;
mod cache;
mod client;
mod connections;
mod credential;
mod error;
mod history;
mod json;
mod memory_budget;
mod request;
mod response;
mod rpc;
mod secret_collector;
mod stream;
mod throttle;
mod tls;

pub use body::EventStream;
pub use cache::{AsyncCache, SharedResult};
pub use client::{FetchResult, HttpClient, HttpClientOptions};
pub use connections::Interception;
pub use credential::{Credential, Token};
pub use error::TransportErrorKind;
pub use json::{JsonError, RPC_JSON_LIMIT, extract_strings, looks_like_json};
pub use request::{BodyMode, Era, HttpRequest};
pub use response::HttpResponse;
pub use rpc::{RpcCodec, RpcResponse};
pub use throttle::RateLimit;
