//! Checks of the consent page's content and security headers.

use std::sync::Arc;

use super::proxy::{OAuthProxy, evaluate_proxies};
use crate::{
    checks::common::issuers::evaluate_framing,
    oauth::{AuthorizationFlow, FlowState, FormParameters, Page},
    syntax::uri::RawUri,
    target::ServerContext,
    tokens::{CLIENT_NAME, LOOPBACK_REDIRECT_URI, build_untrusted_redirect_uri},
    verdict::{CheckOutput, NoVerdict},
};

const ELEMENT_ID_PREFIX: &str = "authproof-";

pub async fn check_page_content(context: &ServerContext) -> CheckOutput {
    evaluate_proxies(
        context,
        "The consent page shows the client name, the scopes and the redirect URI",
        async |proxy, evidence| {
            let pages = proxy.get_consent_pages()?;
            let is_shown = |text: &str| pages.iter().any(|page| page.text.contains(text));
            let mut assert_shown = |description: &str, text: &str, is_warning_only: bool| {
                let summary = format!("The consent page does not show {description}");
                if let Some(violation) = evidence.assert_response(
                    is_shown(text),
                    summary,
                    &pages[0].response,
                    &format!("{text:?} in its text"),
                ) {
                    violation.set_actual("a page without that text").set_warn_only_if(is_warning_only);
                }
            };
            assert_shown("the client's name", CLIENT_NAME, false);
            let redirect_uri = &proxy.control.client.redirect_uri;
            assert_shown(
                "the full redirect URI",
                redirect_uri,
                RawUri::parse(redirect_uri).is_some_and(|uri| is_shown(uri.host)),
            );
            for scope in
                FormParameters::from_query(&proxy.upstream_url).get("scope").unwrap_or_default().split([' ', ','])
            {
                // A scope that is a URI, such as `api://APP/read`, may be shown by its last segment.
                assert_shown(
                    &format!("the upstream scope {scope} by name"),
                    scope.trim_end_matches('/').rsplit('/').next().unwrap_or(scope),
                    true,
                );
            }
            Ok(())
        },
    )
    .await
}

/// Returns markup that closes a quoted attribute and creates an element whose `id` contains `field`.
/// It contains no space, which would terminate a URI.
fn build_markup(field: &str) -> String {
    format!("'id='{ELEMENT_ID_PREFIX}{field}'\"></title></script><i/id={ELEMENT_ID_PREFIX}{field}></i>")
}

pub async fn check_page_escaping(context: &ServerContext) -> CheckOutput {
    evaluate_proxies(context, "The consent page did not render client-supplied markup", async |proxy, evidence| {
        let OAuthProxy { server, control, .. } = proxy;
        proxy.get_consent_pages()?;
        let append_markup = |uri: &str, field| format!("{uri}?x={}", build_markup(field));
        let mut metadata_with_markup =
            server.build_client_metadata(&append_markup(&control.client.redirect_uri, "redirect_uri"));
        for field in ["client_uri", "logo_uri"] {
            metadata_with_markup[field] = append_markup(&build_untrusted_redirect_uri("client"), field).into();
        }
        let request_with_markup = server
            .build_authorization_request(&proxy.get_unapproved_client(&control.client).await?)
            .with_parameters("with markup in its state", |parameters| parameters.with("state", build_markup("state")));
        let browser = proxy.open_new_browser().await?;
        let mut flows = vec![server.start_flow(request_with_markup, browser.clone()).await];
        // Many servers correctly reject such URIs, at registration or later.
        if let Ok(client) = server.register_with_metadata(metadata_with_markup, &server.scopes()).await {
            flows.push(proxy.start_flow(&client, browser, "for a client with markup in its URIs").await);
        }
        let client_name_page = open_page_with_markup_in_name(proxy).await;
        for page in client_name_page.iter().chain(flows.iter().flat_map(AuthorizationFlow::pages)) {
            let field = page.element_ids.iter().find_map(|id| id.strip_prefix(ELEMENT_ID_PREFIX));
            let summary = format!("The consent page renders markup from the client's {}", field.unwrap_or_default());
            if let Some(violation) =
                evidence.assert_response(field.is_none(), summary, &page.response, "escaped markup")
            {
                violation
                    .set_actual(format!("an element with the id {ELEMENT_ID_PREFIX}{}", field.unwrap_or_default()));
            }
        }
        client_name_page.map(drop)
    })
    .await
}

async fn open_page_with_markup_in_name(proxy: &OAuthProxy<'_>) -> Result<Arc<Page>, NoVerdict> {
    let mut metadata = proxy.server.build_client_metadata(LOOPBACK_REDIRECT_URI);
    metadata["client_name"] = format!("Authproof{}", build_markup("name")).into();
    let client = match proxy.server.register_with_metadata(metadata, &proxy.server.scopes()).await {
        Err(NoVerdict { skip: Some(_), evidence: Some(rejection), .. }) if rejection.status == Some(400) => {
            return Err(NoVerdict {
                evidence: Some(rejection),
                ..NoVerdict::not_applicable("The proxy rejects a client_name that contains markup")
            });
        }
        client => client?,
    };
    Ok(proxy.open_consent_page(&client, "for a client with markup in its name").await?.1)
}

pub async fn check_framing(context: &ServerContext) -> CheckOutput {
    evaluate_proxies(context, "The consent page forbids framing", async |proxy, evidence| {
        proxy.get_consent_pages()?.into_iter().for_each(|page| evaluate_framing(page, evidence));
        Ok(())
    })
    .await
}

pub async fn check_form_action(context: &ServerContext) -> CheckOutput {
    evaluate_proxies(context, "No form-action directive blocks the redirects after approval", async |proxy, evidence| {
        proxy.get_consent_pages()?;
        let flow = &proxy.control.flow;
        for (index, step) in flow.steps[..proxy.upstream_step_index].iter().enumerate() {
            let Some(page) = step.page.as_ref().filter(|page| !page.is_login_only()) else { continue };
            // `form-action` applies to every request up to the first response that is not a redirect.
            let later_steps = &flow.steps[index + 1..];
            let final_step_index = later_steps.iter().position(|step| !step.response.is_redirect());
            let mut urls: Vec<_> =
                later_steps.iter().take(final_step_index.map_or(usize::MAX, |step_index| step_index + 1)).map(|step| &step.navigation.url).collect();
            if let (None, FlowState::RedirectUri(url) | FlowState::DisallowedHost(url)) = (final_step_index, &flow.state) {
                urls.push(url);
            }
            let is_form = page.login_form.is_some() || page.approval.as_ref().is_ok_and(|approval| approval.is_form);
            match urls.into_iter().filter(|_| is_form).find_map(|url| Some((url, page.find_blocking_form_action(url)?))) {
                None => evidence.record_pass(&page.response, "no form-action directive that blocks the redirect"),
                Some((url, directive)) => {
                    let summary = format!(
                        "The consent page's form-action directive makes Chrome block the redirect to {} after approval",
                        url.origin().ascii_serialization()
                    );
                    evidence
                        .record_violation(summary, &page.response, "no form-action directive that blocks the redirect")
                        .set_actual(directive);
                }
            }
        }
        Ok(())
    })
    .await
}
