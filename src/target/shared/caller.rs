//! Calls tools as one user.

use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::future::join_all;

use crate::{
    http::{HttpResponse, Token},
    mcp::{ListedOperation, ProtocolContext, RpcCall},
    mock::MockServices,
    target::{
        context::ServerContext,
        results::{background_traffic::BackgroundTraffic, tool_calls::CallResult},
    },
    tokens::{acquire_token_with_scopes, extend_scopes},
    verdict::NoVerdict,
};

/// Each `Caller` retains complete response bodies, to search them for tokens, up to this total size.
const MAX_RETAINED_RESPONSE_BYTES: usize = 4 * 1024 * 1024;

/// Sends calls as one user in one protocol era.
pub struct Caller<'a> {
    context: &'a ServerContext,
    protocol: ProtocolContext,
    token: Token,
    /// Whether each call uses a new token, so that even a delayed leak can be attributed to its tool.
    renews_token: bool,
    retained_bytes: AtomicUsize,
}

impl<'a> Caller<'a> {
    /// Performs a handshake with `token`. The returned caller never renews the token.
    pub async fn open_with_token(
        context: &'a ServerContext,
        template_protocol: &ProtocolContext,
        token: Token,
    ) -> Result<Self, NoVerdict> {
        let handshake = context.mcp.open_session(template_protocol, Some(&token)).await;
        let protocol =
            handshake.protocol.clone().ok_or_else(|| NoVerdict::from_inconclusive_response(&handshake.response))?;
        Ok(Self::new(context, protocol, token))
    }

    pub fn new(context: &'a ServerContext, protocol: ProtocolContext, token: Token) -> Self {
        Self { context, protocol, token, renews_token: false, retained_bytes: AtomicUsize::new(0) }
    }

    /// Returns a caller for the first user, with its own session and a new token per call if the server allows both.
    pub async fn open_as_first_user(
        context: &'a ServerContext,
        template_protocol: &ProtocolContext,
    ) -> Result<Self, NoVerdict> {
        let valid_token = &context.get_authentication()?.token;
        if let (Ok(fresh_token), Ok(caller)) = (
            context.tokens().issue_token("a valid token", |_| ()),
            Self::open_with_token(context, template_protocol, valid_token.clone()).await,
        ) {
            let listing = RpcCall::without_params("tools/list");
            if caller.protocol.session.is_none()
                || context.mcp.send_call(&caller.protocol, &listing, Some(&fresh_token)).await.has_result()
            {
                return Ok(Self { renews_token: true, ..caller });
            }
        }
        Ok(Self::new(context, template_protocol.clone(), valid_token.clone()))
    }

    async fn send_with_token(&self, call: &RpcCall, token: &Token) -> HttpResponse {
        let request = self.context.mcp.build_request(&self.protocol, call).bearer(token);
        let mut response = self.context.mcp.send(request.with_full_response_body()).await;
        if self.retained_bytes.fetch_add(response.body.len(), Ordering::Relaxed) >= MAX_RETAINED_RESPONSE_BYTES {
            response.truncate_body();
        }
        response
    }

    /// Sends `call`. For the first user, retries up to three times with the additional scopes that a 403 names.
    pub async fn call_with_step_up(&self, call: &RpcCall) -> CallResult {
        let fresh_token =
            self.renews_token.then(|| self.context.tokens().issue_token("a valid token", |_| ()).ok()).flatten();
        let mut response = self.send_with_token(call, fresh_token.as_ref().unwrap_or(&self.token)).await;
        let mut scopes =
            self.context.get_authentication().map(|authentication| authentication.scopes.clone()).unwrap_or_default();
        let is_first_user = self
            .context
            .get_authentication()
            .is_ok_and(|authentication| authentication.token.value() == self.token.value());
        for _ in 0..3 {
            if !(is_first_user && response.has_status(403) && extend_scopes(&mut scopes, response.challenge().scopes()))
            {
                break;
            }
            let Ok((step_up_token, _)) = acquire_token_with_scopes(self.context.tokens(), &scopes).await else { break };
            response = self.send_with_token(call, &step_up_token).await;
        }
        CallResult { call: call.clone(), response, traffic_range: None, attributed_request_count: 0 }
    }

    pub async fn call_concurrently(&self, calls: Vec<&RpcCall>) -> Vec<CallResult> {
        let mut call_results = Vec::new();
        // Batching limits memory use, because each response may be large.
        for batch in calls.chunks(16) {
            call_results
                .extend(join_all(batch.iter().map(|call| self.call_with_step_up(call)).collect::<Vec<_>>()).await);
        }
        call_results
    }

    /// Calls `operation` and records its upstream traffic. If there is none, retries with the optional arguments.
    pub async fn call_and_record_traffic(
        &self,
        mock: &MockServices,
        background_traffic: &BackgroundTraffic,
        operation: &ListedOperation,
    ) -> CallResult {
        let start_index = mock.upstream().request_count();
        let count_attributed_requests =
            || background_traffic.count_attributed_requests(&mock.upstream().get_requests_since(start_index));
        let mut call_result = self.call_with_step_up(&operation.call).await;
        if let Some(call_with_optional_arguments) = operation
            .call_with_optional_arguments
            .as_ref()
            .filter(|_| count_attributed_requests() == 0 && !call_result.response.is_inconclusive())
        {
            let second_result = self.call_with_step_up(call_with_optional_arguments).await;
            if second_result.response.has_result() || count_attributed_requests() > 0 {
                call_result = second_result;
            }
        }
        CallResult {
            traffic_range: Some(start_index..mock.upstream().request_count()),
            attributed_request_count: count_attributed_requests(),
            ..call_result
        }
    }
}
