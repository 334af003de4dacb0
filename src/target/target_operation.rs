//! An operation, with its responses to a request without a token and, if there is one, with the valid token.

use std::sync::Arc;

use futures_util::future::{join, join_all};
use tokio::time::Instant;

use crate::{
    http::{HttpRequest, HttpResponse, Token},
    mcp::{McpClient, ProtocolContext, ResponseClass, RpcCall, classify_response, is_rejection, reached_handler},
    verdict::{Cause, NoVerdict},
};

#[derive(Clone)]
pub struct TargetOperation {
    pub protocol: ProtocolContext,
    pub call: RpcCall,
    /// Set if the handshake needs no token. Each token then gets its own session, so that a rejection cannot be caused
    /// by session ownership, and `protocol` is the unauthenticated caller's.
    pub needs_session_per_token: bool,
    pub unauthenticated_response: HttpResponse,
    pub control: Option<HttpResponse>,
    /// Whether invalid tokens are sent to this operation. The first primary operation receives all of them.
    pub is_primary: bool,
    /// The latest control that followed other requests, and when it was sent.
    pub latest_control: Arc<tokio::sync::Mutex<Option<(Instant, HttpResponse)>>>,
}

impl TargetOperation {
    pub fn new(
        protocol: ProtocolContext,
        call: RpcCall,
        unauthenticated_response: HttpResponse,
        control: Option<HttpResponse>,
    ) -> Self {
        Self {
            protocol,
            call,
            needs_session_per_token: false,
            unauthenticated_response,
            control,
            is_primary: false,
            latest_control: Arc::default(),
        }
    }

    pub fn classify_response(&self, response: &HttpResponse) -> ResponseClass {
        classify_response(response, self.control.as_ref())
    }

    /// Whether `other` is the same call in the same era, regardless of session.
    pub fn is_same_call(&self, other: &Self) -> bool {
        self.protocol.era == other.protocol.era && self.call == other.call
    }

    /// Whether the server rejects an unauthenticated request and accepts the valid token, if there is one.
    pub fn is_protected(&self) -> bool {
        match &self.control {
            Some(control) => {
                reached_handler(control)
                    && self.classify_response(&self.unauthenticated_response) == ResponseClass::Rejected
            }
            None => is_rejection(&self.unauthenticated_response),
        }
    }

    /// Whether the operation is sent in the session that the valid token opened.
    pub fn is_in_session(&self) -> bool {
        self.protocol.session.is_some() && !self.needs_session_per_token
    }

    /// Returns the same operation in a new session. `modify_request` is applied to the handshake requests.
    pub async fn open_new_session(
        &self,
        mcp: &McpClient,
        modify_request: impl Fn(HttpRequest) -> HttpRequest,
    ) -> Result<Self, NoVerdict> {
        let handshake = mcp.open_session_with(&self.protocol, modify_request).await;
        match handshake.protocol {
            Some(protocol) => {
                Ok(Self::new(protocol, self.call.clone(), self.unauthenticated_response.clone(), self.control.clone()))
            }
            None if handshake.response.is_inconclusive() => {
                Err(NoVerdict::from_inconclusive_response(&handshake.response))
            }
            None => Err(NoVerdict::inconclusive("The MCP server did not open a second session")
                .with_evidence(&handshake.response, "a new session")),
        }
    }

    /// Builds the operation's request, without a token.
    pub fn build_request(&self, mcp: &McpClient) -> HttpRequest {
        mcp.build_request(&self.protocol, &self.call)
    }

    /// Returns `Cause::NeedsNoToken` if the operation accepts a request without a token, and otherwise `default_cause`.
    pub async fn get_acceptance_cause(&self, mcp: &McpClient, default_cause: Cause) -> Cause {
        let unauthenticated_response = mcp.send(self.build_request(mcp)).await;
        if self.classify_response(&unauthenticated_response) == ResponseClass::Accepted {
            Cause::NeedsNoToken
        } else {
            default_cause
        }
    }

    pub async fn send_with_token(&self, mcp: &McpClient, token: &Token) -> HttpResponse {
        self.send_modified(mcp, |request| request.bearer(token)).await
    }

    /// Sends the operation's request after applying `modify_request`.
    pub async fn send_modified(
        &self,
        mcp: &McpClient,
        modify_request: impl Fn(HttpRequest) -> HttpRequest,
    ) -> HttpResponse {
        if self.needs_session_per_token {
            return mcp.send_in_new_session(&self.protocol, &self.call, modify_request).await;
        }
        mcp.send(modify_request(self.build_request(mcp))).await
    }
}

pub async fn build_target_operations(
    mcp: &McpClient,
    protocol: &ProtocolContext,
    calls: Vec<RpcCall>,
    token: &Token,
) -> Vec<TargetOperation> {
    let build_operation = |call: RpcCall| async move {
        let (unauthenticated_response, control) =
            join(mcp.send_call(protocol, &call, None), mcp.send_call(protocol, &call, Some(token))).await;
        TargetOperation::new(protocol.clone(), call, unauthenticated_response, Some(control))
    };
    join_all(calls.into_iter().map(build_operation)).await
}
