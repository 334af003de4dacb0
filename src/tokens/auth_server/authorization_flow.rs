//! Follows an authorization request to the client's redirect URI, one browser request at a time.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::{Arc, atomic::Ordering},
};

use url::Url;

use super::{login::find_login_failure, registration::REDIRECT_PATH_PREFIX, server::AuthServer, state::LoginStatus};
use crate::{
    http::{HttpRequest, HttpResponse},
    oauth::{
        AuthorizationFlow, AuthorizationRequest, Browser, FetchSite, FlowObstacle, FlowState, FlowStep, FormParameters,
        LoginFailure, LoginForm, Navigation, NavigationResult, matches_redirect_uri,
    },
    redact::{MASK, is_secret},
    tokens::token::{FIRST_USER, SECOND_USER},
};

/// The same limit as in browsers.
const MAX_REDIRECTS: usize = 20;
/// The maximum number of consecutive pages to approve, and of upstream redirects to follow in one flow.
const MAX_INTERACTIONS: usize = 6;

impl AuthServer<'_> {
    /// Sends `request`, logs in and follows redirects until a page, an upstream issuer, the redirect URI or an error.
    pub async fn start_flow(&self, request: AuthorizationRequest, browser: Browser) -> AuthorizationFlow {
        let start = Navigation::from_url(self.build_authorization_url(&request));
        let mut flow = AuthorizationFlow {
            request,
            browser,
            steps: Vec::new(),
            state: FlowState::Failed,
            upstream_request: None,
            user: self.user,
            obstacle: None,
        };
        self.navigate_and_log_in(&mut flow, start).await;
        flow
    }

    /// Runs the whole flow and approves every consent page. The flows of a user with an account share one login.
    pub async fn run_flow(&self, request: AuthorizationRequest) -> AuthorizationFlow {
        if self.get_account(self.user).is_none() || !self.is_account_issuer() {
            return self.run_flow_in_browser(request, Browser::default()).await;
        }
        let mut browser = self.oauth.state.get_account_state(self.user).browser.lock().await;
        let flow = self.run_flow_in_browser(request, browser.clone()).await;
        if self.has_logged_in() {
            *browser = flow.browser.clone();
        }
        flow
    }

    pub async fn run_flow_in_browser(&self, request: AuthorizationRequest, browser: Browser) -> AuthorizationFlow {
        let mut flow = self.start_flow(request, browser).await;
        self.finish_flow(&mut flow).await;
        flow
    }

    /// Follows the link or submits the form in `navigation`, then follows redirects.
    pub async fn submit_navigation(&self, flow: &mut AuthorizationFlow, navigation: Navigation) {
        if !self.stop_if_terminal(flow, &navigation.url) {
            self.navigate_and_log_in(flow, navigation).await;
        }
    }

    /// Approves each page, and stops before an upstream authorization server.
    pub async fn approve_pages(&self, flow: &mut AuthorizationFlow) {
        for _ in 0..MAX_INTERACTIONS {
            let FlowState::Page(page) = &flow.state else { return };
            match page.approval.clone() {
                Ok(approval) => self.submit_navigation(flow, approval).await,
                Err(_) if flow.obstacle.is_none() && flow.login_form().is_some() => Box::pin(self.log_in(flow)).await,
                Err(_) => return,
            }
        }
    }

    /// Sends `upstream_request` if its host is allowed, then follows redirects.
    pub async fn follow_upstream_redirect(&self, flow: &mut AuthorizationFlow, upstream_request: Url) {
        if self.is_allowed_url(&upstream_request) {
            self.navigate_and_log_in(flow, Navigation::from_url(upstream_request)).await;
        } else {
            flow.state = FlowState::DisallowedHost(upstream_request);
        }
    }

    pub async fn finish_flow(&self, flow: &mut AuthorizationFlow) {
        for _ in 0..MAX_INTERACTIONS {
            self.approve_pages(flow).await;
            let FlowState::UpstreamIssuer(url) = flow.state.clone() else { break };
            self.follow_upstream_redirect(flow, url).await;
        }
        if flow.obstacle.is_none() && self.get_account(flow.user).is_some() && self.is_account_issuer() {
            flow.obstacle = self.find_account_obstacle(flow);
        }
    }

    /// Returns why the finished `flow` of a user with an account must not be redeemed, or could not use that account.
    fn find_account_obstacle(&self, flow: &AuthorizationFlow) -> Option<FlowObstacle> {
        let owns_valid_token = flow.user != SECOND_USER && !self.replaces_valid_token;
        if flow.get_code().is_some() {
            return (owns_valid_token && self.oauth.state.revokes_previous_token()).then_some(
                FlowObstacle::RevokesValidToken { has_second_account: self.get_account(SECOND_USER).is_some() },
            );
        }
        let location = flow.describe_blocking_location().filter(|_| !self.has_logged_in())?;
        Some(FlowObstacle::LoginFailed(LoginFailure::Unsupported(location)))
    }

    async fn navigate_and_log_in(&self, flow: &mut AuthorizationFlow, navigation: Navigation) {
        self.follow_redirects(flow, navigation).await;
        if flow.login_form().is_some_and(|form| !form.grants_consent) {
            Box::pin(self.log_in(flow)).await;
        }
    }

    /// Submits the login form at which `flow` has stopped, or sets `flow.obstacle`.
    async fn log_in(&self, flow: &mut AuthorizationFlow) {
        let account_state = self.oauth.state.get_account_state(flow.user);
        let _guard = account_state.login_lock.lock().await;
        flow.obstacle = match (self.get_account(flow.user), account_state.get_status()) {
            (None, _) => Some(FlowObstacle::NoAccount),
            // A login without all of its cookies may fail, which would look like a wrong password.
            _ if !self.is_account_issuer() || flow.browser.has_cookie_filter() => Some(FlowObstacle::LoginNotAttempted),
            (_, LoginStatus::Failed(failure)) => Some(FlowObstacle::LoginFailed(failure)),
            (Some(account), status) => {
                let was_accepted = matches!(status, LoginStatus::Accepted);
                let result = self.submit_login_forms(flow, &account.username, was_accepted).await;
                *account_state.status.lock() = match &result {
                    Err(failure) => LoginStatus::Failed(failure.clone()),
                    Ok(()) if flow.has_submitted_password() => LoginStatus::Accepted,
                    Ok(()) => status,
                };
                result.err().map(FlowObstacle::LoginFailed)
            }
        };
    }

    /// Submits one form, or a user name form and then a password form unless the latter also grants consent.
    async fn submit_login_forms(
        &self,
        flow: &mut AuthorizationFlow,
        username: &str,
        was_accepted: bool,
    ) -> Result<(), LoginFailure> {
        let Some(mut form) = flow.login_form().cloned() else { return Ok(()) };
        if !form.takes_password() {
            self.submit_login_form(flow, &form, username).await?;
            form = match flow.login_form() {
                Some(next_form) if next_form.grants_consent => return Ok(()),
                Some(next_form) if next_form.takes_password() => next_form.clone(),
                Some(_) => return Err(LoginFailure::UsernameRejected),
                None => return find_login_failure(flow, was_accepted).map_or(Ok(()), Err),
            };
        }
        self.submit_login_form(flow, &form, username).await?;
        find_login_failure(flow, was_accepted).map_or(Ok(()), Err)
    }

    async fn submit_login_form(
        &self,
        flow: &mut AuthorizationFlow,
        form: &LoginForm,
        username: &str,
    ) -> Result<(), LoginFailure> {
        let navigation = form.build_navigation(username);
        if let Some(page_url) = &navigation.initiator {
            self.validate_login_target(&Navigation::from_url(page_url.clone()))?;
        }
        self.validate_login_target(&navigation)?;
        self.collect_secrets(&navigation);
        self.follow_redirects(flow, navigation).await;
        match flow.obstacle.take() {
            Some(FlowObstacle::LoginFailed(failure)) => Err(failure),
            _ => Ok(()),
        }
    }

    /// Sends `navigation`, with the password if it has a password field. The response's request has a mask instead.
    async fn send_navigation(
        &self,
        flow: &AuthorizationFlow,
        navigation: &Navigation,
    ) -> Result<HttpResponse, LoginFailure> {
        let label = format!("{} {} {}", get_method(navigation), navigation.url.path(), flow.request.label_suffix);
        let build_request =
            |navigation: &Navigation| flow.browser.build_request(navigation).with_label(label.trim_end());
        let Some(account) = self.get_account(flow.user).filter(|_| navigation.password_field.is_some()) else {
            let response = self.send_as_user(flow, build_request(navigation)).await;
            let is_own_form = navigation.form.is_some() && navigation.get_fetch_site() == FetchSite::SameOrigin;
            if self.may_omit_origin && is_own_form && response.has_status(403) {
                return Ok(self
                    .send_as_user(flow, build_request(&Navigation { initiator: None, ..navigation.clone() }))
                    .await);
            }
            return Ok(response);
        };
        // A 307 or 308 repeats the form at another URL.
        self.validate_login_target(navigation)?;
        let mut response =
            self.send_request(build_request(&navigation.with_password(&account.password)).at_most_once()).await;
        Arc::make_mut(&mut response.request).body = build_request(&navigation.with_password(MASK)).body;
        Ok(response)
    }

    async fn follow_redirects(&self, flow: &mut AuthorizationFlow, mut navigation: Navigation) {
        (flow.state, flow.obstacle) = (FlowState::Failed, None);
        for _ in 0..MAX_REDIRECTS {
            let mut response = match self.send_navigation(flow, &navigation).await {
                Ok(response) => response,
                Err(failure) => return flow.obstacle = Some(FlowObstacle::LoginFailed(failure)),
            };
            let navigation_result = flow.browser.handle_response(&navigation, &response);
            response.omit_page_after_password(&navigation);
            let page =
                if let NavigationResult::ShowPage(page) = &navigation_result { Some(page.clone()) } else { None };
            flow.steps.push(FlowStep { navigation, response, page });
            navigation = match navigation_result {
                NavigationResult::Redirect(next_navigation) => *next_navigation,
                NavigationResult::ShowPage(page) => {
                    page.approval.iter().for_each(|approval| self.collect_secrets(approval));
                    flow.state = FlowState::Page(page);
                    return;
                }
                NavigationResult::Stop => return,
            };
            self.collect_secrets(&navigation);
            if self.stop_if_terminal(flow, &navigation.url) {
                return;
            }
        }
    }

    async fn send_as_user(&self, flow: &AuthorizationFlow, request: HttpRequest) -> HttpResponse {
        let Some(mock) = self.oauth.mock.filter(|_| self.oauth.is_mock_url(&request.url)) else {
            return self.send_request(request).await;
        };
        let (name, subject) = mock.get_user_header(&self.get_mock_subject(flow));
        self.send_request(request.header(name, subject).with_immediate_priority()).await
    }

    /// A proxy may limit the tokens of one user, so each client of the checks gets its own user at the mock issuer.
    fn get_mock_subject(&self, flow: &AuthorizationFlow) -> String {
        if flow.user != FIRST_USER || self.is_token_source || self.results.requires_first_user.load(Ordering::Relaxed) {
            return flow.user.into();
        }
        let client_hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&flow.request.client.id);
        format!("{FIRST_USER}-{:08x}", client_hash as u32)
    }

    /// `HttpClient` collects the secrets in redirects, but not those in HTML pages.
    fn collect_secrets(&self, navigation: &Navigation) {
        const MIN_SECRET_LENGTH: usize = 8;
        let query = FormParameters::from_query(&navigation.url);
        let fields = query.iter().chain(navigation.form.iter().flat_map(|form| form.iter()));
        fields
            .filter(|(name, value)| (name == "code" || is_secret(name, value)) && value.len() >= MIN_SECRET_LENGTH)
            .for_each(|(_, value)| self.oauth.http.secrets().add(value));
    }

    /// Sets `flow.state` and returns true if `url` is a redirect URI, an upstream request or on a disallowed host.
    fn stop_if_terminal(&self, flow: &mut AuthorizationFlow, url: &Url) -> bool {
        let is_redirect_uri = url.path().starts_with(REDIRECT_PATH_PREFIX)
            || matches_redirect_uri(url, flow.request.parameter("redirect_uri"))
            || !matches!(url.scheme(), "http" | "https");
        flow.state = if is_redirect_uri {
            FlowState::RedirectUri(url.clone())
        } else if !self.follows_any_host && self.is_upstream_request(url, &flow.request) {
            flow.upstream_request.get_or_insert((url.clone(), flow.steps.len()));
            FlowState::UpstreamIssuer(url.clone())
        } else if !self.is_allowed_url(url) {
            FlowState::DisallowedHost(url.clone())
        } else {
            return false;
        };
        true
    }

    /// A hosted provider that delegates login to another host does not count as the MCP server's proxy.
    fn is_upstream_request(&self, url: &Url, request: &AuthorizationRequest) -> bool {
        let has_other_client =
            FormParameters::from_query(url).get("client_id").is_some_and(|id| id != request.client.id);
        let is_issuer_on_target = self.oauth.http.is_on_target(self.authorization_endpoint.as_str());
        let is_other_origin = url.origin() != self.authorization_endpoint.origin();
        has_other_client && is_other_origin && (is_issuer_on_target || self.oauth.is_mock_url(url.as_str()))
    }

    fn is_allowed_url(&self, url: &Url) -> bool {
        self.follows_any_host
            || url.origin() == self.authorization_endpoint.origin()
            || self.oauth.is_target_or_local(url.as_str())
    }
}

fn get_method(navigation: &Navigation) -> &'static str {
    if navigation.form.is_some() { "POST" } else { "GET" }
}
