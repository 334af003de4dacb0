//! Checks of cross-origin access to the authorization endpoint and its pages.

use crate::{
    checks::common::issuers::{evaluate_framing, evaluate_issuers},
    http::HttpRequest,
    oauth::FlowStep,
    target::ServerContext,
    tokens::build_untrusted_page_url,
    verdict::{Cause, CheckOutput},
};

pub async fn check_browser_safety(context: &ServerContext) -> CheckOutput {
    evaluate_issuers(
        context,
        "Other sites can neither frame nor read the authorization pages",
        async |server, evidence| {
            let control = server.get_control_flow().await?;
            let origin = build_untrusted_page_url().origin().ascii_serialization();
            let request =
                HttpRequest::get(server.build_authorization_url(&server.build_authorization_request(&control.client)))
                    .header("Origin", &origin);
            let response =
                server.send_request(request.with_label("an authorization request from an untrusted origin")).await;
            let allowed_origin = response
                .header("access-control-allow-origin")
                .filter(|allowed_origin| ["*", &origin].contains(allowed_origin));
            if let Some(violation) = evidence.assert_response(
                allowed_origin.is_none(),
                "The authorization endpoint allows cross-origin reads (CORS)",
                &response,
                "no CORS",
            ) {
                violation
                    .set_actual(format!("Access-Control-Allow-Origin: {}", allowed_origin.unwrap_or_default()))
                    .with_cause(Cause::Independent);
            }
            control.flow.pages().filter(|page| page.is_interactive).for_each(|page| evaluate_framing(page, evidence));
            for FlowStep { navigation, response, .. } in &control.flow.steps {
                let is_cross_origin =
                    response.location().is_some_and(|location| location.origin() != navigation.url.origin());
                if navigation.form.is_some() && matches!(response.status, Some(307 | 308)) && is_cross_origin {
                    // The requirement concerns only forms with credentials.
                    evidence
                        .record_violation(
                            "The authorization server's redirect makes the browser resubmit a form to another origin",
                            response,
                            "303",
                        )
                        .with_cause(Cause::Independent)
                        .set_warn_only_if(navigation.password_field.is_none());
                }
            }
            control.get_code_response().map(drop)
        },
    )
    .await
}
