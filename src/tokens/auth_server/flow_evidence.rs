//! Converts an authorization flow to evidence, or to the reason that it has no code.

use crate::{
    catalog::CheckId,
    oauth::{AuthorizationFlow, FlowObstacle, FlowState, LoginFailure, describe_error},
    tokens::token::SECOND_USER,
    verdict::{Evidence, NoVerdict, build_evidence},
};

/// Returns the options that give the account of `user`.
pub fn get_account_options(user: &str) -> &'static str {
    if user == SECOND_USER {
        "--second-username-env and --second-password-env"
    } else {
        "--username-env and --password-env"
    }
}

pub fn describe_login_failure(failure: &LoginFailure, user: &str) -> NoVerdict {
    let options = get_account_options(user);
    let token_option = if user == SECOND_USER { "--second-user-token-env" } else { "--token-env" };
    let check_values = format!("Check the values of the variables that {options} name");
    let use_token = format!("Remove {options}, and get a token in a browser for {token_option}");
    let (cause, hint) = match failure {
        LoginFailure::PasswordRejected => ("the issuer rejected the user name or the password".into(), check_values),
        LoginFailure::UsernameRejected => ("the issuer rejected the user name".into(), check_values),
        LoginFailure::ErrorResponse(error) => {
            (format!("the login form resulted in {error}"), format!("{check_values}, and the issuer's log"))
        }
        LoginFailure::OtherOrigin(origin) => {
            (format!("the login form involves {origin}, which is not the issuer's origin"), use_token)
        }
        LoginFailure::Cleartext => {
            ("the login form uses plain http".into(), "Serve the issuer over https or on loopback".into())
        }
        LoginFailure::PasswordInUrl => {
            ("the login form would put the password in a URL".into(), "Give the login form method=\"post\"".into())
        }
        LoginFailure::Unsupported(location) => (format!("the code flow leads to {location}"), use_token),
    };
    let account = if user == SECOND_USER { "second account" } else { "test account" };
    NoVerdict::inconclusive(format!("The {account} could not log in: {cause}")).with_hint(hint)
}

fn describe_obstacle(obstacle: &FlowObstacle, user: &str) -> NoVerdict {
    match obstacle {
        FlowObstacle::NoAccount => NoVerdict::not_tested(
            "The code flow leads to a login page",
            format!("Pass a test account with {}", get_account_options(user)),
        ),
        FlowObstacle::LoginNotAttempted => {
            NoVerdict::not_tested("The code flow leads to a login page that the test account is not for", "")
        }
        FlowObstacle::LoginFailed(failure) => {
            let NoVerdict { reason, hint, .. } = describe_login_failure(failure, user);
            NoVerdict { hint, ..NoVerdict::blocked_by(CheckId::AUTHORIZATION_SERVER_CODE_FLOW, reason) }
        }
        &FlowObstacle::RevokesValidToken { has_second_account } => NoVerdict::not_tested(
            "The issuer keeps one token per user, so another token would revoke the valid token",
            if has_second_account {
                String::new()
            } else {
                format!("Pass another account with {}", get_account_options(SECOND_USER))
            },
        ),
    }
}

impl AuthorizationFlow {
    /// Builds evidence that contains every HTTP exchange of the flow.
    pub fn build_evidence(&self, expected: &str) -> Evidence {
        let mut evidence = build_evidence(self.last_response(), expected);
        evidence.observation.exchanges = self.steps.iter().map(|step| step.response.to_exchange()).collect();
        evidence
    }

    /// Describes the page or host at which the flow has stopped.
    pub(super) fn describe_blocking_location(&self) -> Option<String> {
        match &self.state {
            FlowState::Page(page) => {
                Some(page.approval.as_ref().err().map_or("too many pages".into(), ToString::to_string))
            }
            FlowState::UpstreamIssuer(url) | FlowState::DisallowedHost(url) => {
                Some(format!("{}, which is not probed", url.origin().ascii_serialization()))
            }
            FlowState::Failed | FlowState::RedirectUri(_) => None,
        }
    }

    /// Returns the inconclusive result of a token request whose flow stopped at a login.
    pub fn get_login_error(&self) -> Option<NoVerdict> {
        let is_at_login = matches!(self.obstacle, Some(FlowObstacle::NoAccount | FlowObstacle::LoginFailed(_)));
        Some(NoVerdict { skip: None, blocking_check_id: None, ..self.get_blocking_reason().filter(|_| is_at_login)? })
    }

    /// Returns the reason that the flow has no usable code, unless that reason is a rejection by the server.
    pub fn get_blocking_reason(&self) -> Option<NoVerdict> {
        if let Some(obstacle) = &self.obstacle {
            return Some(describe_obstacle(obstacle, self.user).with_evidence(self.last_response(), "a code"));
        }
        if self.last_response().is_inconclusive() {
            return Some(NoVerdict::from_inconclusive_response(self.last_response()));
        }
        let location = self.describe_blocking_location()?;
        let hint = match self.state {
            FlowState::Page(_) => "Complete that page in a browser with --login, or pass a token with --token-env",
            _ => "Launch the server with `-- COMMAND`, so that the mock issuer replaces that host",
        };
        Some(
            NoVerdict::not_tested(format!("The code flow leads to {location}"), hint)
                .with_evidence(self.last_response(), "a code"),
        )
    }

    /// Returns the reason that the flow has no code.
    pub fn get_failure_reason(&self) -> NoVerdict {
        self.get_blocking_reason().unwrap_or_else(|| {
            let response = self.last_response();
            let outcome = match self.state {
                FlowState::Failed if response.is_redirect() => "too many redirects".into(),
                _ => describe_error(response),
            };
            NoVerdict::inconclusive(format!(
                "The code flow returned no code: {} resulted in {outcome}",
                response.request.label
            ))
            .with_evidence(response, "a code")
        })
    }
}
