//! The control: a valid authorization flow against which each invalid one is evaluated.

use std::sync::{Arc, atomic::Ordering};

use super::{
    registration::{LOOPBACK_REDIRECT_URI, build_untrusted_redirect_uri},
    server::AuthServer,
    state::{ControlFlowResult, TokenGrant},
};
use crate::{
    catalog::CheckId,
    http::HttpResponse,
    oauth::{AuthorizationFlow, AuthorizationRequest, Browser, FlowState, RegisteredClient, describe_error},
    verdict::NoVerdict,
};

impl TokenGrant {
    pub fn new(flow: AuthorizationFlow, token_response: Option<HttpResponse>) -> Result<Self, NoVerdict> {
        let response = token_response.ok_or_else(|| flow.get_failure_reason())?;
        match response.get_access_token() {
            Some(token) => Ok(Self { flow, response, token }),
            None if response.is_inconclusive() => Err(NoVerdict::from_inconclusive_response(&response)),
            None => {
                Err(NoVerdict::inconclusive(format!("The code flow returned no token: {}", describe_error(&response)))
                    .with_evidence(&response, "200 and an access token"))
            }
        }
    }
}

/// The code-flow check reports a failed control flow. Other checks refer to that check.
fn mark_blocked_by_code_flow(reason: NoVerdict) -> NoVerdict {
    if reason.skip.is_some() {
        reason
    } else {
        NoVerdict::blocked_by(CheckId::AUTHORIZATION_SERVER_CODE_FLOW, reason.reason)
    }
}

impl ControlFlowResult {
    /// A proxy that forwards the client's redirect URI leaves codes and tokens to the mock issuer.
    pub fn require_own_response(&self) -> Result<(), NoVerdict> {
        if self.flow.last_response().is_from_mock { Err(NoVerdict::decided_by_mock()) } else { Ok(()) }
    }

    pub fn get_grant(&self) -> Result<TokenGrant, NoVerdict> {
        self.require_own_response()?;
        TokenGrant::new(self.flow.clone(), self.token_response.clone()).map_err(mark_blocked_by_code_flow)
    }

    /// Returns the response that delivered the authorization code.
    pub fn get_code_response(&self) -> Result<&HttpResponse, NoVerdict> {
        self.require_own_response()?;
        self.flow
            .get_code()
            .map(|_| self.flow.last_response())
            .ok_or_else(|| mark_blocked_by_code_flow(self.flow.get_failure_reason()))
    }

    /// Confirms that `rejected_flow` got no code because of its difference from this control flow. A login page may
    /// precede or follow validation, so if the control flow stopped at one, only an error counts as a rejection.
    pub fn confirm_rejection(&self, rejected_flow: &AuthorizationFlow) -> Result<&HttpResponse, NoVerdict> {
        let is_control_blocked = self.flow.get_blocking_reason().is_some_and(|reason| reason.skip.is_some());
        match (&rejected_flow.state, rejected_flow.get_blocking_reason()) {
            (_, None) if is_control_blocked => Ok(self.flow.last_response()),
            (_, None) => self.get_code_response(),
            (FlowState::Page(page), _) if !page.is_interactive => self.get_code_response(),
            (_, Some(reason)) => Err(reason),
        }
    }
}

impl AuthServer<'_> {
    /// Returns the control flow of a native client with a loopback redirect URI.
    pub async fn get_control_flow(&self) -> Result<Arc<ControlFlowResult>, NoVerdict> {
        // The checks read this flow's pages and cookies, so it shares no browser with another flow.
        let run_in_new_browser = || async {
            let client = self.register_client(LOOPBACK_REDIRECT_URI).await?;
            let run_flow = || self.run_flow_in_browser(self.build_authorization_request(&client), Browser::default());
            let mut flow = run_flow().await;
            let has_reached_mock =
                flow.upstream_request.as_ref().is_some_and(|(url, _)| self.oauth.is_mock_url(url.as_str()));
            // A proxy may admit only the users on a list.
            if has_reached_mock && flow.get_code().is_none() {
                self.results.requires_first_user.store(true, Ordering::Relaxed);
                flow = run_flow().await;
            }
            Ok(Arc::new(ControlFlowResult { token_response: self.redeem_code(&flow).await, client, flow }))
        };
        Arc::unwrap_or_clone(self.results.native_control.get_or_compute(run_in_new_browser).await)
    }

    /// Returns the flow of a second client with the same name, and an HTTPS redirect URI if the issuer accepts one.
    pub async fn get_second_control_flow(&self) -> Result<Arc<ControlFlowResult>, NoVerdict> {
        let run_second_flow = || async {
            match self.register_and_run_flow(&build_untrusted_redirect_uri("client")).await {
                Ok(control) if control.flow.get_code().is_some() || control.flow.get_blocking_reason().is_some() => {
                    Ok(control)
                }
                _ => self.register_and_run_flow(&format!("{LOOPBACK_REDIRECT_URI}-other")).await,
            }
        };
        self.get_control_flow().await?;
        Arc::unwrap_or_clone(self.results.second_control.get_or_compute(run_second_flow).await)
    }

    /// Returns a client with the control client's metadata, except that it requested a client secret.
    pub async fn get_confidential_client(&self) -> Result<RegisteredClient, NoVerdict> {
        let mut metadata = self.build_client_metadata(LOOPBACK_REDIRECT_URI);
        metadata["token_endpoint_auth_method"] = self.get_secret_auth_method().into();
        let register = || self.register_with_metadata(metadata, self.oauth.scopes);
        Arc::unwrap_or_clone(self.results.confidential_client.get_or_compute(register).await)
    }

    /// Returns the confidential client, if it received a client secret.
    pub async fn get_client_with_secret(&self) -> Option<RegisteredClient> {
        self.get_confidential_client().await.ok().filter(|registered| registered.client.secret.is_some())
    }

    /// Returns the confidential client's flow, if the client has a secret and received an access token.
    pub async fn get_confidential_control_flow(&self) -> Option<Arc<ControlFlowResult>> {
        let client = self.get_client_with_secret().await?;
        let flow = self.results.confidential_control.get_or_compute(|| self.run_control_flow(client)).await;
        Arc::unwrap_or_clone(flow).ok().filter(|control| control.get_grant().is_ok())
    }

    async fn register_and_run_flow(&self, redirect_uri: &str) -> Result<Arc<ControlFlowResult>, NoVerdict> {
        self.run_control_flow(self.register_client(redirect_uri).await?).await
    }

    async fn run_control_flow(&self, client: RegisteredClient) -> Result<Arc<ControlFlowResult>, NoVerdict> {
        let flow = self.run_flow(self.build_authorization_request(&client)).await;
        Ok(Arc::new(ControlFlowResult { token_response: self.redeem_code(&flow).await, client, flow }))
    }

    /// Sends the token request for the authorization code of `flow`. Returns `None` if there is no usable code.
    pub async fn redeem_code(&self, flow: &AuthorizationFlow) -> Option<HttpResponse> {
        let request = &flow.request;
        let label = format!("a token request {}", request.label_suffix);
        Some(
            self.send_token_request(
                &request.client,
                &request.build_code_exchange_form(&flow.get_code().filter(|_| flow.obstacle.is_none())?),
                label.trim_end(),
            )
            .await,
        )
    }

    pub async fn obtain_grant(&self, request: AuthorizationRequest) -> Result<TokenGrant, NoVerdict> {
        let flow = self.run_flow(request).await;
        let token_response = self.redeem_code(&flow).await;
        TokenGrant::new(flow, token_response)
    }

    pub async fn send_refresh_request(&self, grant: &TokenGrant, refresh_token: &str, label: &str) -> HttpResponse {
        let request = &grant.flow.request;
        self.send_token_request(&request.client, &request.build_refresh_form(refresh_token), label).await
    }
}
