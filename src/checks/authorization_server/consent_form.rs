//! Checks that the fields of a consent form cannot redirect the code.

use crate::{
    checks::common::{
        encoded_values::replace_encoded_uri,
        issuers::{assert_no_code_at, evaluate_issuers},
    },
    oauth::{Browser, FlowState, FormParameters, Navigation, Page, RegisteredClient},
    target::ServerContext,
    tokens::build_untrusted_redirect_uri,
    verdict::{CheckOutput, NoVerdict},
};

pub async fn check_form_fields(context: &ServerContext) -> CheckOutput {
    evaluate_issuers(
        context,
        "An altered consent form sent no code to another redirect URI",
        async |server, evidence| {
            let control = server.get_control_flow().await?;
            control.get_code_response()?;
            let build_no_form_reason = || NoVerdict::not_applicable("The authorization server shows no consent form");
            control.flow.pages().find(|page| get_consent_form(page).is_some()).ok_or_else(build_no_form_reason)?;
            let start_flow = |client: &RegisteredClient| {
                let request = (server.build_authorization_request(client))
                    .with_parameters("with an altered consent form", |parameters| parameters);
                server.start_flow(request, Browser::default())
            };
            let mut flow = start_flow(&control.client).await;
            if !matches!(flow.state, FlowState::Page(_)) {
                // The issuer has stored the control client's approval.
                flow = start_flow(&server.register_client(&control.client.redirect_uri).await?).await;
            }
            let FlowState::Page(page) = flow.state.clone() else { return Err(build_no_form_reason()) };
            let form = get_consent_form(&page).ok_or_else(|| flow.get_failure_reason())?;
            let other_uri = build_untrusted_redirect_uri("other");
            server
                .submit_navigation(
                    &mut flow,
                    replace_redirect_uri(form.clone(), &control.client.redirect_uri, &other_uri),
                )
                .await;
            server.finish_flow(&mut flow).await;
            let summary =
                "The authorization server sent a code to a redirect URI that was written into its consent form";
            assert_no_code_at(evidence, &flow, &control, &other_uri, summary);
            Ok(())
        },
    )
    .await
}

fn get_consent_form(page: &Page) -> Option<&Navigation> {
    page.approval.as_ref().ok().filter(|approval| approval.is_form)
}

/// Replaces `old_uri` in each field and query parameter of `form`, and sets its `redirect_uri` field.
fn replace_redirect_uri(mut form: Navigation, old_uri: &str, new_uri: &str) -> Navigation {
    let replace_in_values = |parameters: &FormParameters| -> FormParameters {
        let replace = |value: &String| replace_encoded_uri(value, old_uri, new_uri).unwrap_or_else(|| value.clone());
        parameters.iter().map(|(name, value)| (name, replace(value))).collect()
    };
    if form.url.query().is_some() {
        form.url = replace_in_values(&FormParameters::from_query(&form.url)).to_url_with_query(&form.url);
    }
    form.form = form.form.as_ref().map(replace_in_values);
    form.with_field("redirect_uri", new_uri)
}
