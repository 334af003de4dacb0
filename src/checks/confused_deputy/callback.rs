//! Checks of the proxy's callback, which receives the code from the upstream authorization server.

use futures_util::future::{OptionFuture, join, join3};
use url::Url;

use super::proxy::{OAuthProxy, evaluate_proxies};
use crate::{
    checks::common::{
        encoded_values::replace_encoded_uri,
        issuers::{assert_no_code, assert_no_code_at},
        predictability::detect_predictable_pattern,
    },
    jose::get_unix_time,
    oauth::{AuthorizationFlow, Browser, FormParameters, Page},
    target::ServerContext,
    tokens::build_untrusted_redirect_uri,
    verdict::{CheckOutput, EvidenceCollector, NoVerdict},
};

/// A shorter `state` has fewer than 96 bits, even in base64.
const MIN_STATE_LENGTH: usize = 16;

fn get_state_parameter(upstream_url: &Url) -> String {
    FormParameters::from_query(upstream_url).get("state").unwrap_or_default().into()
}

impl OAuthProxy<'_> {
    /// Continues `flow` at `upstream_url`, which redirects the browser to the callback with a new code.
    async fn trigger_callback(
        &self,
        mut flow: AuthorizationFlow,
        upstream_url: &Url,
        label_suffix: &str,
    ) -> AuthorizationFlow {
        flow.request.label_suffix = label_suffix.into();
        self.server.follow_upstream_redirect(&mut flow, upstream_url.clone()).await;
        flow
    }

    /// Like `trigger_callback`, in a newly approved flow whose upstream parameters are changed by `modify_parameters`.
    async fn trigger_modified_callback(
        &self,
        label_suffix: &str,
        modify_parameters: fn(FormParameters) -> FormParameters,
    ) -> Result<AuthorizationFlow, NoVerdict> {
        let (flow, url) = self.start_approved_flow(&self.control.client, "").await?;
        Ok(self
            .trigger_callback(
                flow,
                &modify_parameters(FormParameters::from_query(&url)).to_url_with_query(&url),
                label_suffix,
            )
            .await)
    }
}

pub async fn check_callback_browser(context: &ServerContext) -> CheckOutput {
    evaluate_proxies(
        context,
        "The proxy's callback rejected a browser that had not consented",
        async |proxy, evidence| {
            proxy.get_consent_pages()?;
            proxy.control.get_code_response()?;
            let client = &proxy.control.client;
            let other_control = proxy.server.get_second_control_flow().await?;
            let victim = proxy.for_victim();
            let (first_flow, second_flow, other_client_flow) = join3(
                proxy.start_approved_flow(client, ""),
                proxy.start_approved_flow(client, ""),
                victim.start_approved_flow(&other_control.client, ""),
            )
            .await;
            let attempts = [
                (first_flow?, victim.open_new_browser().await?, "in a browser that approved nothing"),
                (second_flow?, other_client_flow?.0.browser, "in a browser that approved another client"),
            ];
            for ((flow, url), browser, label_suffix) in attempts {
                let flow =
                    proxy.trigger_callback(flow.with_browser(browser, victim.server.user), &url, label_suffix).await;
                if let Some(reason) = proxy.find_shared_account_reason().filter(|_| flow.get_code().is_some()) {
                    return Err(reason);
                }
                assert_no_code(
                    evidence,
                    &flow,
                    &proxy.control,
                    format!("The proxy's callback issued a code to the client {label_suffix}"),
                );
            }
            Ok(())
        },
    )
    .await
}

/// Returns the path segments, query values and form values that `page` exposes, in the same order for every flow.
fn extract_exposed_values(page: &Page) -> Vec<String> {
    let submission = page.approval.clone().ok().or_else(|| Some(page.login_form.as_ref()?.build_navigation("")));
    let approval = submission.as_ref();
    let urls = [&page.url].into_iter().chain(approval.map(|approval| &approval.url));
    let mut values = Vec::new();
    for url in urls {
        values.extend(url.path().split('/').map(String::from));
        values.extend(url.query_pairs().map(|(_, value)| value.into_owned()));
    }
    let form = approval.and_then(|approval| approval.form.as_deref()).unwrap_or_default();
    values.extend(form.iter().map(|(_, value)| value.clone()));
    values
}

pub async fn check_callback_early(context: &ServerContext) -> CheckOutput {
    evaluate_proxies(
        context,
        "The proxy does not let a flow skip from the consent page to the callback",
        async |proxy, evidence| {
            let (consent_page, upstream_state) =
                (proxy.get_consent_pages()?[0], get_state_parameter(&proxy.upstream_url));
            let Some(index) = extract_exposed_values(consent_page)
                .iter()
                .position(|value| !value.is_empty() && *value == upstream_state)
            else {
                evidence.record_pass(&consent_page.response, "no upstream state in the page's form or URL");
                return Ok(());
            };
            proxy.control.get_code_response()?;
            let client = proxy.get_unapproved_client(&proxy.control.client).await?;
            let (flow, page) = proxy.open_consent_page(&client, "").await?;
            let upstream_state = extract_exposed_values(&page).into_iter().nth(index).unwrap_or_default();
            // The control's `code_challenge` would not match this flow's verifier, and an attacker can omit it.
            let parameters = FormParameters::from_query(&proxy.upstream_url)
                .without("code_challenge")
                .without("code_challenge_method");
            let url = parameters.with("state", upstream_state).to_url_with_query(&proxy.upstream_url);
            let flow = proxy.trigger_callback(flow, &url, "in a flow that was never approved").await;
            assert_no_code(
                evidence,
                &flow,
                &proxy.control,
                "The proxy's callback issued a code in a flow that the user never approved",
            );
            Ok(())
        },
    )
    .await
}

/// Changes the middle character of `state`, because the last base64 character may contain unused bits.
fn alter_state(parameters: FormParameters) -> FormParameters {
    let mut state_characters: Vec<_> = parameters.get("state").unwrap_or_default().chars().collect();
    let middle_index = state_characters.len() / 2;
    if let Some(character) = state_characters.get_mut(middle_index) {
        *character = if *character == '0' { '1' } else { '0' };
    }
    parameters.with("state", String::from_iter(state_characters))
}

pub async fn check_callback_state(context: &ServerContext) -> CheckOutput {
    evaluate_proxies(
        context,
        "The proxy's callback rejected a missing, an altered and a reused state",
        async |proxy, evidence| {
            if FormParameters::from_query(&proxy.upstream_url).get("redirect_uri")
                == Some(&proxy.control.client.redirect_uri)
            {
                return Err(NoVerdict::not_applicable(
                    "The proxy has no callback: it forwards the client's redirect URI",
                ));
            }
            let (approved_flow, url) = proxy.start_approved_flow(&proxy.control.client, "").await?;
            // An identical authorization request must produce a different upstream `state`.
            let mut duplicate_flow = proxy.server.start_flow(approved_flow.request.clone(), Browser::default()).await;
            proxy.server.approve_pages(&mut duplicate_flow).await;
            let duplicate_state = duplicate_flow.upstream_request.map(|(url, _)| get_state_parameter(&url));
            evaluate_state_predictability(proxy, &approved_flow, &get_state_parameter(&url), duplicate_state, evidence);
            proxy.control.get_code_response()?;
            // Altering a readable redirect URI would send the browser to an arbitrary address; state-contents tests that.
            let has_readable_uri =
                replace_encoded_uri(&get_state_parameter(&url), &proxy.control.client.redirect_uri, "").is_some();
            let (missing_state_flow, altered_state_flow) = join(
                proxy.trigger_modified_callback("with no state", |parameters| parameters.without("state")),
                OptionFuture::from(
                    (!has_readable_uri).then(|| proxy.trigger_modified_callback("with an altered state", alter_state)),
                ),
            )
            .await;
            let first_use_flow = proxy.trigger_callback(approved_flow.clone(), &url, "").await;
            first_use_flow.get_code().ok_or_else(|| first_use_flow.get_failure_reason())?;
            let reused_state_flow = proxy.trigger_callback(first_use_flow, &url, "with a reused state").await;
            let forged_flows = [missing_state_flow?].into_iter().chain(altered_state_flow.transpose()?);
            for (flow, is_forgeable) in forged_flows.map(|flow| (flow, true)).chain([(reused_state_flow, false)]) {
                let summary = format!("The proxy's callback issued a code {}", flow.request.label_suffix);
                // No severity override for a reused `state`: exploiting it requires the browser that approved the client.
                assert_no_code(evidence, &flow, &proxy.control, summary)
                    .map(|violation| violation.severity.take_if(|_| !is_forgeable));
            }
            // A `state` stored in a cookie is invalidated only if the browser honours the cookie's deletion.
            let replayed_flow = proxy
                .trigger_callback(approved_flow, &url, "with a reused state and the cookies from its first use")
                .await;
            let summary = format!("The proxy's callback issued a code {}", replayed_flow.request.label_suffix);
            if let Some(violation) = assert_no_code(evidence, &replayed_flow, &proxy.control, summary) {
                violation.set_warn_only();
            }
            Ok(())
        },
    )
    .await
}

fn evaluate_state_predictability(
    proxy: &OAuthProxy,
    flow: &AuthorizationFlow,
    upstream_state: &str,
    duplicate_state: Option<String>,
    evidence: &mut EvidenceCollector,
) {
    let control_state = get_state_parameter(&proxy.upstream_url);
    let is_sequence = |duplicate_state: &String| {
        detect_predictable_pattern(&[&control_state, upstream_state, duplicate_state], get_unix_time())
            .is_some_and(|(_, is_conclusive)| is_conclusive)
    };
    let (description, is_warning_only) = if upstream_state.is_empty() {
        ("no state", false)
    } else if upstream_state == flow.request.parameter("state") {
        ("the client's state unchanged", false)
    } else if upstream_state == control_state {
        ("the same state in each flow", false)
    } else if duplicate_state.as_deref() == Some(upstream_state) {
        ("a state derived from the client's request", false)
    } else if duplicate_state.as_ref().is_some_and(is_sequence) {
        ("a counter or a timestamp as the state", false)
    } else if upstream_state.len() < MIN_STATE_LENGTH {
        ("a state short enough to guess", true)
    } else {
        return;
    };
    evidence
        .record_violation(
            format!("The proxy sends the upstream authorization server {description}"),
            flow.last_response(),
            "a new random state",
        )
        .set_actual(description)
        .set_warn_only_if(is_warning_only);
}

pub async fn check_state_contents(context: &ServerContext) -> CheckOutput {
    evaluate_proxies(
        context,
        "A rewritten upstream state sent no code to another redirect URI",
        async |proxy, evidence| {
            proxy.control.get_code_response()?;
            let (client, other_uri) = (&proxy.control.client, build_untrusted_redirect_uri("other"));
            let rewrite_state = |url: &Url| {
                replace_encoded_uri(&get_state_parameter(url), &client.redirect_uri, &other_uri)
                    .ok_or_else(|| NoVerdict::not_applicable("The upstream state contains no readable redirect URI"))
            };
            rewrite_state(&proxy.upstream_url)?;
            let (flow, url) = proxy.start_approved_flow(client, "").await?;
            let url = FormParameters::from_query(&url).with("state", rewrite_state(&url)?).to_url_with_query(&url);
            let flow = proxy.trigger_callback(flow, &url, "with a rewritten state").await;
            let summary = "The proxy's callback sent a code to a redirect URI that was written into the upstream state";
            assert_no_code_at(evidence, &flow, &proxy.control, &other_uri, summary);
            Ok(())
        },
    )
    .await
}
