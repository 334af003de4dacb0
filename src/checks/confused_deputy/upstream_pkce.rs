//! Checks that the proxy protects its upstream authorization code.

use super::proxy::evaluate_proxies;
use crate::{oauth::FormParameters, target::ServerContext, verdict::CheckOutput};

pub async fn check_upstream_pkce(context: &ServerContext) -> CheckOutput {
    evaluate_proxies(context, "The proxy uses PKCE at the upstream authorization server", async |proxy, evidence| {
        let parameters = FormParameters::from_query(&proxy.upstream_url);
        // RFC 9700 lets a confidential OpenID Connect client use `nonce` instead.
        let is_protected = parameters.get("code_challenge").or(parameters.get("nonce")).is_some();
        let response = &proxy.control.flow.steps[proxy.upstream_step_index - 1].response;
        let summary = "The proxy's upstream authorization request has neither code_challenge nor nonce";
        if let Some(violation) = evidence.assert_response(is_protected, summary, response, "a code_challenge") {
            violation.set_actual("no code_challenge");
        }
        Ok(())
    })
    .await
}
