//! Builds and asserts invalid token requests.

use crate::{
    http::HttpResponse,
    jose::generate_random_string,
    model::Severity,
    oauth::{AuthorizationFlow, Client, FormParameters, RegisteredClient, describe_error},
    tokens::AuthServer,
    verdict::{EvidenceCollector, NoVerdict, Violation},
};

/// Asserts that an invalid token request returned no access token. `control` is the response to a valid request.
pub fn assert_no_token<'a>(
    evidence: &'a mut EvidenceCollector,
    response: &HttpResponse,
    control: &HttpResponse,
    summary: impl AsRef<str>,
) -> Option<&'a mut Violation> {
    const EXPECTED: &str = "400 and invalid_grant";
    if response.get_access_token().is_some() {
        return Some(
            evidence
                .record_violation(summary, response, EXPECTED)
                .with_severity(Severity::High)
                .set_actual("200 and an access token"),
        );
    } else if response.is_inconclusive() {
        evidence.record_inconclusive(response);
    } else {
        evidence.record_pass_with_control(response, EXPECTED, Some(control));
    }
    None
}

/// Returns two copies of the confidential `client`, with a wrong secret and with none, each with a description.
pub fn build_clients_with_invalid_secret(client: &Client) -> [(Client, &'static str); 2] {
    [(Some(generate_random_string(24)), "a wrong client secret"), (None, "no client secret")]
        .map(|(secret, description)| (Client { secret, ..client.clone() }, description))
}

/// Like `EvidenceCollector::assert_response`, but reports the response's OAuth error as the actual value.
pub fn assert_oauth_response<'a>(
    evidence: &'a mut EvidenceCollector,
    is_valid: bool,
    summary: impl AsRef<str>,
    response: &HttpResponse,
    expected: &str,
) -> Option<&'a mut Violation> {
    evidence
        .assert_response(is_valid, summary, response, expected)
        .map(|violation| violation.set_actual(describe_error(response)))
}

/// Runs a new flow for `client`. Returns the flow and the token request parameters for its unredeemed code.
pub async fn request_new_code(
    server: &AuthServer<'_>,
    client: &RegisteredClient,
) -> Result<(AuthorizationFlow, FormParameters), NoVerdict> {
    let flow = server.run_flow(server.build_authorization_request(client)).await;
    let redemption = flow.request.build_code_exchange_form(&flow.get_code().ok_or_else(|| flow.get_failure_reason())?);
    Ok((flow, redemption))
}
