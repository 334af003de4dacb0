//! Decides where a test account may be sent, and whether the issuer accepted it.

use url::Url;

use super::{server::AuthServer, state::LoginStatus};
use crate::{
    model::Mode,
    oauth::{AuthorizationFlow, FlowState, LoginFailure, Navigation, describe_error},
    options::Account,
    syntax::uri::RawUri,
    tokens::token::{FIRST_USER, SECOND_USER},
};

impl<'a> AuthServer<'a> {
    /// Returns the account that the options give for `user`.
    pub fn get_account(&self, user: &str) -> Option<&'a Account> {
        let credentials = &self.oauth.options.credentials;
        if user == SECOND_USER { credentials.second_account.as_ref() } else { credentials.account.as_ref() }
    }

    /// Returns this server for the other of the two accounts, if both are given.
    pub fn for_other_account(&self) -> Option<Self> {
        let (first, second) = self.get_account(FIRST_USER).zip(self.get_account(SECOND_USER))?;
        let other_user = if self.user == SECOND_USER { FIRST_USER } else { SECOND_USER };
        (first.username != second.username).then(|| Self { user: other_user, ..self.clone() })
    }

    pub fn has_logged_in(&self) -> bool {
        matches!(self.oauth.state.get_account_state(self.user).get_status(), LoginStatus::Accepted)
    }

    /// Whether the accounts belong to this issuer: the one that `--issuer` names for an audit or a login, or else the
    /// first listed issuer that is not a mock service.
    pub(super) fn is_account_issuer(&self) -> bool {
        let options = self.oauth.options;
        let named_issuer = options.issuer.clone().filter(|_| options.mode == Mode::Audit || options.credentials.login);
        let find_listed_issuer =
            || self.oauth.discovery.listed_issuers().into_iter().find(|issuer| !self.oauth.is_mock_url(issuer));
        (named_issuer.or_else(find_listed_issuer))
            .is_some_and(|issuer| issuer.trim_end_matches('/') == self.issuer.name.trim_end_matches('/'))
    }

    /// Returns an error unless `navigation` may carry a user name and a password.
    pub(super) fn validate_login_target(&self, navigation: &Navigation) -> Result<(), LoginFailure> {
        let url = &navigation.url;
        let is_issuer_origin = Url::parse(&self.issuer.name).is_ok_and(|issuer| issuer.origin() == url.origin());
        // With `--resource`, a request for the public origin is sent to the tested address.
        let is_secure = RawUri::parse_http(url.as_str()).is_some_and(|uri| uri.is_secure())
            && (!self.oauth.http.is_on_target(url.as_str()) || self.oauth.options.address().is_secure());
        if !is_issuer_origin || self.oauth.is_mock_url(url.as_str()) {
            Err(LoginFailure::OtherOrigin(url.origin().ascii_serialization()))
        } else if !is_secure {
            Err(LoginFailure::Cleartext)
        } else if navigation.password_field.is_some() && navigation.form.is_none() {
            Err(LoginFailure::PasswordInUrl)
        } else {
            Ok(())
        }
    }
}

/// Classifies `flow` after the submission of a login form. Once the account `was_accepted`, an error concerns the
/// authorization request and not the account.
pub(super) fn find_login_failure(flow: &AuthorizationFlow, was_accepted: bool) -> Option<LoginFailure> {
    let response = flow.last_response();
    let is_denied = flow.get_callback_parameters().is_some_and(|fields| fields.get("error") == Some("access_denied"));
    match &flow.state {
        _ if flow.login_form().is_some() || response.has_status(401) => Some(LoginFailure::PasswordRejected),
        _ if was_accepted => None,
        FlowState::Page(page) => page.approval.as_ref().err().map(|obstacle| {
            LoginFailure::Unsupported(if page.is_interactive {
                "a page that asks for further input".into()
            } else {
                obstacle.to_string()
            })
        }),
        FlowState::Failed => Some(LoginFailure::ErrorResponse(describe_error(response))),
        FlowState::RedirectUri(_) if is_denied => Some(LoginFailure::PasswordRejected),
        FlowState::RedirectUri(_) | FlowState::UpstreamIssuer(_) | FlowState::DisallowedHost(_) => None,
    }
}
