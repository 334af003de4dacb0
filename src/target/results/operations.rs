//! Responses to requests from other origins, and to each method without a token.

use super::token_attempts::TokenAttempt;
use crate::{
    http::HttpResponse,
    mcp::{ResponseClass, RpcCall},
    target::target_operation::TargetOperation,
};

/// Listed tools, resources and prompts that are not declared public, in each era, with their controls.
pub struct ListedTargetOperations(pub Vec<TargetOperation>);

/// The responses to requests from an origin for which the server enables CORS.
pub struct CorsResponses {
    pub preflight: HttpResponse,
    pub unauthenticated: HttpResponse,
}

pub struct OriginAttempts(pub Vec<(String, TokenAttempt)>);

pub struct UnauthenticatedCall {
    pub call: RpcCall,
    pub response: HttpResponse,
    pub response_class: ResponseClass,
    pub in_authenticated_session: bool,
}

pub struct UnauthenticatedCalls(pub Vec<UnauthenticatedCall>);
