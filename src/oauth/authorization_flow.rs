//! The steps and the state of one authorization code flow.

use std::sync::Arc;

use url::Url;

use super::{
    browser::{login_form::LoginForm, navigation::Navigation, page::Page, user_agent::Browser},
    client::{AuthorizationRequest, FormParameters},
};
use crate::{http::HttpResponse, text::truncate_text};

#[derive(Clone)]
pub struct AuthorizationFlow {
    pub request: AuthorizationRequest,
    pub browser: Browser,
    /// Never empty after `start_flow`.
    pub steps: Vec<FlowStep>,
    pub state: FlowState,
    /// The first request to an upstream authorization server, and the number of steps before it.
    pub upstream_request: Option<(Url, usize)>,
    /// The user at the mock issuer, who also selects the account for a login form.
    pub user: &'static str,
    pub obstacle: Option<FlowObstacle>,
}

/// Why the run did not continue a flow, or does not redeem its code.
#[derive(Clone)]
pub enum FlowObstacle {
    /// The flow reached a login form, and the user has no account.
    NoAccount,
    /// The flow reached a login form at which the run does not use the account.
    LoginNotAttempted,
    LoginFailed(LoginFailure),
    /// The issuer keeps one token per user, and the flow's user owns the valid token.
    RevokesValidToken {
        has_second_account: bool,
    },
}

/// Why an account could not be used.
#[derive(Clone)]
pub enum LoginFailure {
    PasswordRejected,
    UsernameRejected,
    /// The origin that would receive the account, which is not the issuer's.
    OtherOrigin(String),
    Cleartext,
    PasswordInUrl,
    /// The description of a page or host that the user agent cannot pass.
    Unsupported(String),
    /// The description of the response to the login form.
    ErrorResponse(String),
}

#[derive(Clone)]
pub struct FlowStep {
    pub navigation: Navigation,
    pub response: HttpResponse,
    pub page: Option<Arc<Page>>,
}

/// The current state of a flow. The URL in a variant has not been requested.
#[derive(Clone)]
pub enum FlowState {
    /// Redirected to a client's redirect URI.
    RedirectUri(Url),
    /// Redirected to an upstream authorization server, with a `client_id` other than the flow's.
    UpstreamIssuer(Url),
    /// Redirected to a host that the run is not permitted to probe.
    DisallowedHost(Url),
    Page(Arc<Page>),
    /// Ended with an error or a redirect loop.
    Failed,
}

/// Whether `url` equals `redirect_uri`, ignoring additional query parameters.
pub fn matches_redirect_uri(url: &Url, redirect_uri: &str) -> bool {
    let get_location = |url: &Url| {
        (url.scheme().to_owned(), url.host().map(|host| host.to_owned()), url.port(), url.path().to_owned())
    };
    Url::parse(redirect_uri).is_ok_and(|uri| {
        get_location(&uri) == get_location(url)
            && uri.query_pairs().all(|pair| url.query_pairs().any(|sent| sent == pair))
    })
}

impl AuthorizationFlow {
    pub fn last_response(&self) -> &HttpResponse {
        &self.steps.last().expect("a flow starts with a request").response
    }

    pub fn pages(&self) -> impl Iterator<Item = &Arc<Page>> {
        self.steps.iter().filter_map(|step| step.page.as_ref())
    }

    /// Returns the login form of the page at which the flow has stopped.
    pub fn login_form(&self) -> Option<&LoginForm> {
        let FlowState::Page(page) = &self.state else { return None };
        page.login_form.as_ref()
    }

    pub fn has_submitted_password(&self) -> bool {
        self.steps.iter().any(|step| step.navigation.password_field.is_some())
    }

    /// Returns a browser with the cookies of the flow's login, without those of the consent page that follows it.
    pub fn build_logged_in_browser(&self) -> Browser {
        let is_consent_page = |step: &FlowStep| {
            step.navigation.password_field.is_none() && step.page.as_ref().is_some_and(|page| !page.is_login_only())
        };
        let mut browser = Browser::default();
        for step in self.steps.iter().take_while(|step| !is_consent_page(step)) {
            browser.store_cookies(&step.navigation.url, &step.response);
        }
        browser
    }

    /// Returns the query and fragment parameters, if the flow reached a redirect URI.
    pub fn get_callback_parameters(&self) -> Option<FormParameters> {
        let FlowState::RedirectUri(url) = &self.state else { return None };
        let fragment = url::form_urlencoded::parse(url.fragment().unwrap_or_default().as_bytes());
        Some(url.query_pairs().chain(fragment).collect())
    }

    pub fn get_code(&self) -> Option<String> {
        self.get_callback_parameters()?.get("code").filter(|code| !code.is_empty()).map(String::from)
    }

    /// Returns a copy of the flow that `user` continues in `browser`.
    pub fn with_browser(&self, browser: Browser, user: &'static str) -> Self {
        Self { browser, user, ..self.clone() }
    }
}

/// Formats the status of `response`, and the OAuth error in its body or redirect URL.
pub fn describe_error(response: &HttpResponse) -> String {
    let get_error_field = |name: &str| match response.location() {
        Some(location) => FormParameters::from_query(&location).get(name).map(String::from),
        None => response.json()[name].as_str().map(String::from),
    };
    let Some(error) = get_error_field("error") else { return response.describe() };
    let description =
        get_error_field("error_description").map(|description| format!(", {:?}", truncate_text(&description, 120)));
    format!(
        "{} and {}{}",
        response.status.unwrap_or_default(),
        truncate_text(&error, 60),
        description.unwrap_or_default()
    )
}
