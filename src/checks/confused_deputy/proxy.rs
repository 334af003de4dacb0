//! An OAuth proxy under test, and the flows that the checks of this suite start at it.

use std::sync::Arc;

use url::Url;

use crate::{
    catalog::CheckId,
    checks::common::issuers::evaluate_issuers_with_context,
    model::Severity,
    oauth::{AuthorizationFlow, Browser, FlowState, Page, RegisteredClient},
    target::ServerContext,
    tokens::{AuthServer, ControlFlowResult},
    verdict::{CheckOutput, EvidenceCollector, NoVerdict},
};

/// An authorization server whose control flow redirected to an upstream authorization server.
#[derive(Clone)]
pub struct OAuthProxy<'a> {
    pub context: &'a ServerContext,
    pub server: AuthServer<'a>,
    pub control: Arc<ControlFlowResult>,
    /// The URL of the control flow's upstream authorization request.
    pub upstream_url: Url,
    /// The number of steps in the control flow before the upstream authorization request.
    pub upstream_step_index: usize,
}

pub async fn evaluate_proxies(
    context: &ServerContext,
    summary: &str,
    evaluate: impl AsyncFn(&OAuthProxy, &mut EvidenceCollector) -> Result<(), NoVerdict>,
) -> CheckOutput {
    evaluate_issuers_with_context(context, summary, async move |context, server, evidence| {
        evaluate(&OAuthProxy::from_server(context, server).await?, evidence).await
    })
    .await
}

impl<'a> OAuthProxy<'a> {
    pub async fn from_server(context: &'a ServerContext, server: &'a AuthServer<'a>) -> Result<Self, NoVerdict> {
        let control = server.get_control_flow().await?;
        let Some((upstream_url, upstream_step_index)) = control.flow.upstream_request.clone() else {
            control.get_code_response()?;
            return Err(NoVerdict::not_applicable(
                "The authorization server is not a proxy: its flow does not redirect to an upstream authorization server",
            ));
        };
        Ok(Self { context, server: server.clone(), control, upstream_url, upstream_step_index })
    }

    pub fn has_login(&self) -> bool {
        self.control.flow.has_submitted_password()
    }

    /// Returns this proxy for the victim, who has the other account if the proxy has a login and two are given.
    pub fn for_victim(&self) -> Self {
        let server = self.server.for_other_account().filter(|_| self.has_login());
        Self { server: server.unwrap_or_else(|| self.server.clone()), ..self.clone() }
    }

    /// Returns why an acceptance in the victim's browser proves nothing: a proxy may bind a step to the account.
    pub fn find_shared_account_reason(&self) -> Option<NoVerdict> {
        (self.has_login() && self.server.for_other_account().is_none()).then(|| {
            NoVerdict::inconclusive("The proxy continued one browser's flow in another, but both used the same account")
                .with_hint("Give a different user's account with --second-username-env and --second-password-env")
        })
    }

    /// Returns `client`, or a new client like it if the proxy may have stored an approval with the account.
    pub async fn get_unapproved_client(&self, client: &RegisteredClient) -> Result<RegisteredClient, NoVerdict> {
        if !self.has_login() {
            return Ok(client.clone());
        }
        let mut metadata = self.server.build_client_metadata(&client.redirect_uri);
        if client.client.secret.is_some() {
            metadata["token_endpoint_auth_method"] = self.server.get_secret_auth_method().into();
        }
        self.server.register_with_metadata(metadata, &self.server.scopes()).await
    }

    /// Returns a browser that has approved nothing, and is logged in if the proxy has a login before its consent page.
    pub async fn open_new_browser(&self) -> Result<Browser, NoVerdict> {
        if !self.has_login() {
            return Ok(Browser::default());
        }
        let client = self.get_unapproved_client(&self.control.client).await?;
        Ok(self.open_consent_page(&client, "").await?.0.build_logged_in_browser())
    }

    /// Returns the pages that the control flow approved before the upstream redirect, without login pages.
    pub fn get_consent_pages(&self) -> Result<Vec<&Page>, NoVerdict> {
        let steps = &self.control.flow.steps[..self.upstream_step_index];
        let pages: Vec<_> =
            steps.iter().filter_map(|step| step.page.as_deref()).filter(|page| !page.is_login_only()).collect();
        if pages.is_empty() {
            Err(NoVerdict::blocked_by(CheckId::CONFUSED_DEPUTY_CONSENT, "The proxy shows no consent page"))
        } else {
            Ok(pages)
        }
    }

    pub async fn start_flow(
        &self,
        client: &RegisteredClient,
        browser: Browser,
        label_suffix: &str,
    ) -> AuthorizationFlow {
        self.server
            .start_flow(
                self.server.build_authorization_request(client).with_parameters(label_suffix, |parameters| parameters),
                browser,
            )
            .await
    }

    /// Starts a flow in a new browser, and stops at its first consent page.
    pub async fn open_consent_page(
        &self,
        client: &RegisteredClient,
        label_suffix: &str,
    ) -> Result<(AuthorizationFlow, Arc<Page>), NoVerdict> {
        self.get_consent_pages()?;
        let flow = self.start_flow(client, Browser::default(), label_suffix).await;
        match flow.state.clone() {
            FlowState::Page(page) if flow.obstacle.is_none() => Ok((flow, page)),
            FlowState::UpstreamIssuer(_) => Err(NoVerdict::blocked_by(
                CheckId::CONFUSED_DEPUTY_CONSENT,
                "The proxy showed no consent page to a new browser",
            )),
            _ => Err(flow.get_failure_reason()),
        }
    }

    /// Starts and approves a new flow. Returns the flow and the URL of its upstream authorization request.
    pub async fn start_approved_flow(
        &self,
        client: &RegisteredClient,
        label_suffix: &str,
    ) -> Result<(AuthorizationFlow, Url), NoVerdict> {
        let mut flow = self.start_flow(client, Browser::default(), label_suffix).await;
        self.server.approve_pages(&mut flow).await;
        let FlowState::UpstreamIssuer(url) = flow.state.clone() else { return Err(flow.get_failure_reason()) };
        Ok((flow, url))
    }

    /// Asserts that `flow`, which the user has not approved, produced neither an upstream redirect nor a code.
    pub fn assert_no_upstream_redirect(
        &self,
        flow: &AuthorizationFlow,
        summary: &str,
        evidence: &mut EvidenceCollector,
    ) {
        const EXPECTED: &str = "no redirect to the upstream authorization server";
        if flow.upstream_request.is_some() || flow.get_code().is_some() {
            evidence.record_observed_violation(summary, flow.build_evidence(EXPECTED)).with_severity(Severity::High);
        } else if flow.obstacle.is_some() {
            evidence.record_no_verdict(flow.get_failure_reason());
        } else if flow.last_response().is_inconclusive() {
            evidence.record_inconclusive(flow.last_response());
        } else {
            evidence.record_pass_with_control(
                flow.last_response(),
                EXPECTED,
                Some(&self.control.flow.steps[self.upstream_step_index - 1].response),
            );
        }
    }
}
