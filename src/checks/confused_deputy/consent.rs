//! Checks that the proxy redirects to the upstream authorization server only after the user approves the client.

use futures_util::future::join_all;

use super::proxy::{OAuthProxy, evaluate_proxies};
use crate::{
    model::{Severity, SkipKind},
    oauth::AuthorizationFlow,
    target::ServerContext,
    tokens::{LOOPBACK_REDIRECT_URI, build_untrusted_page_url},
    verdict::{CheckOutput, NoVerdict},
};

pub async fn check_consent(context: &ServerContext) -> CheckOutput {
    evaluate_proxies(context, "The proxy showed a consent page before redirecting upstream", async |proxy, evidence| {
        let OAuthProxy { server, control, upstream_step_index, .. } = proxy;
        if proxy.get_consent_pages().is_err() {
            let mut flow_without_consent = control.flow.clone();
            flow_without_consent.steps.truncate(*upstream_step_index);
            let summary =
                "The proxy redirected a new client's user to the upstream authorization server without a consent page";
            evidence
                .record_observed_violation(summary, flow_without_consent.build_evidence("a consent page"))
                .with_severity(Severity::High);
            return Ok(());
        }
        // An attacker can approve their own client, and then send its authorization URL to a victim.
        let victim = proxy.for_victim();
        let browser = victim.open_new_browser().await?;
        let repeated_flow =
            victim.start_flow(&control.client, browser.clone(), "in a browser that has approved nothing").await;
        match proxy.find_shared_account_reason().filter(|_| repeated_flow.upstream_request.is_some()) {
            // A proxy may store a user's approval with the account.
            Some(reason) => evidence.record_no_verdict(NoVerdict { skip: Some(SkipKind::NotTested), ..reason }),
            None => proxy.assert_no_upstream_redirect(
                &repeated_flow,
                "The proxy applies one browser's approval of a client to other browsers",
                evidence,
            ),
        }
        if !evidence.has_violation() {
            let request = server
                .build_authorization_request(&proxy.get_unapproved_client(&control.client).await?)
                .with_parameters("with prompt=none", |parameters| parameters.with("prompt", "none"));
            let prompt_none_attempt = victim.server.start_flow(request, browser.clone()).await;
            proxy.assert_no_upstream_redirect(
                &prompt_none_attempt,
                "The proxy skips its consent page for a request with prompt=none",
                evidence,
            );
        }
        if let Ok(client) = server.get_confidential_client().await {
            let client = proxy.get_unapproved_client(&client).await?;
            let flow = victim.start_flow(&client, browser, "for a confidential client").await;
            proxy.assert_no_upstream_redirect(
                &flow,
                "The proxy skips its consent page for a confidential client",
                evidence,
            );
        }
        Ok(())
    })
    .await
}

pub async fn check_consent_per_client(context: &ServerContext) -> CheckOutput {
    evaluate_proxies(context, "The proxy required consent again for another client", async |proxy, evidence| {
        proxy.get_consent_pages()?;
        let other_control = proxy.server.get_second_control_flow().await?;
        other_control.flow.upstream_request.as_ref().ok_or_else(|| other_control.flow.get_failure_reason())?;
        // An issuer may deduplicate near-identical registrations and return the same `client_id`.
        let duplicate_client = proxy
            .server
            .get_confidential_client()
            .await
            .ok()
            .filter(|duplicate_client| duplicate_client.client.id != proxy.control.client.client.id);
        let clients = [
            (Some(&other_control.client), "a second client"),
            (duplicate_client.as_ref(), "a client with the same redirect URI"),
        ];
        for (client, description) in
            clients.into_iter().filter_map(|(client, description)| client.zip(Some(description)))
        {
            let browser = proxy.control.flow.browser.clone();
            let client = proxy.get_unapproved_client(client).await?;
            let flow = proxy.start_flow(&client, browser, &format!("for {description} in the same browser")).await;
            proxy.assert_no_upstream_redirect(
                &flow,
                "The proxy applies the approval of one client to another client",
                evidence,
            );
        }
        Ok(())
    })
    .await
}

pub async fn check_denial(context: &ServerContext) -> CheckOutput {
    evaluate_proxies(
        context,
        "The proxy did not redirect upstream after consent was denied",
        async |proxy, evidence| {
            proxy.get_consent_pages()?;
            // The proxy may store the denial, so this check uses a dedicated client.
            let client = proxy.server.register_client(LOOPBACK_REDIRECT_URI).await?;
            let (mut flow, page) = proxy.open_consent_page(&client, "in a flow that is denied").await?;
            let denial_navigation = page.denial.clone().ok_or_else(|| {
                NoVerdict::manual("The consent page has no deny button that works without JavaScript")
            })?;
            proxy.server.submit_navigation(&mut flow, denial_navigation).await;
            proxy.assert_no_upstream_redirect(
                &flow,
                "The proxy redirected to the upstream authorization server after consent was denied",
                evidence,
            );
            if flow.upstream_request.is_none() {
                let repeated_flow = proxy.start_flow(&client, flow.browser, "after a denial").await;
                proxy.assert_no_upstream_redirect(
                    &repeated_flow,
                    "The proxy stored a denial of consent as an approval",
                    evidence,
                );
            }
            Ok(())
        },
    )
    .await
}

#[derive(Clone, Copy, PartialEq)]
enum CsrfVariant {
    InNewBrowser,
    /// The victim's browser has also opened a consent page.
    WithOpenConsentPage,
    /// A server may validate its CSRF token only if the field is present.
    WithoutCsrfToken,
}

/// Opens a consent page in the attacker's browser, and submits its form cross-site from the victim's browser.
async fn submit_cross_site_approval(
    proxy: &OAuthProxy<'_>,
    variant: CsrfVariant,
) -> Result<AuthorizationFlow, NoVerdict> {
    const CSRF_FIELD_KEYWORDS: [&str; 5] = ["csrf", "xsrf", "forgery", "nonce", "token"];
    let (client, victim) = (&proxy.get_unapproved_client(&proxy.control.client).await?, proxy.for_victim());
    let (attacker_flow, page) = proxy.open_consent_page(client, "").await?;
    if page.login_form.is_some() {
        return Err(NoVerdict::not_applicable("The consent form requires the user's password"));
    }
    let victim_browser = match variant {
        CsrfVariant::WithOpenConsentPage => victim.open_consent_page(client, "").await?.0.browser,
        _ => victim.open_new_browser().await?,
    };
    let mut flow = attacker_flow.with_browser(victim_browser, victim.server.user);
    flow.request.label_suffix = "from another site, in another browser".into();
    let mut approval = page.approval.clone().map_err(|_| attacker_flow.get_failure_reason())?;
    if let Some(fields) = approval.form.as_mut().filter(|_| variant == CsrfVariant::WithoutCsrfToken) {
        let is_csrf_field =
            |name: &str| CSRF_FIELD_KEYWORDS.iter().any(|keyword| name.to_lowercase().contains(keyword));
        *fields = fields.iter().filter(|(name, _)| !is_csrf_field(name)).cloned().collect();
        flow.request.label_suffix += ", with no CSRF token";
    }
    proxy.server.submit_navigation(&mut flow, approval.with_initiator(&build_untrusted_page_url())).await;
    Ok(flow)
}

pub async fn check_form_forgery(context: &ServerContext) -> CheckOutput {
    evaluate_proxies(context, "The proxy rejected a cross-site approval", async |proxy, evidence| {
        let variants = [CsrfVariant::InNewBrowser, CsrfVariant::WithOpenConsentPage, CsrfVariant::WithoutCsrfToken];
        let flows = join_all(variants.map(|variant| submit_cross_site_approval(proxy, variant))).await;
        for (variant, flow) in variants.into_iter().zip(flows) {
            let flow = flow?;
            let accepted_csrf_token = flow.upstream_request.is_some() && variant != CsrfVariant::WithoutCsrfToken;
            if let Some(reason) = proxy.find_shared_account_reason().filter(|_| accepted_csrf_token) {
                evidence.record_no_verdict(reason);
                continue;
            }
            proxy.assert_no_upstream_redirect(
                &flow,
                "The proxy lets another site approve a client on the user's behalf (CSRF)",
                evidence,
            );
        }
        Ok(())
    })
    .await
}
