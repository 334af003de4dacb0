//! Checks of the cookies that a proxy sets during its authorization flow.

use url::Url;

use super::proxy::{OAuthProxy, evaluate_proxies};
use crate::{
    oauth::{Browser, Cookie, is_storable, parse_set_cookies},
    target::ServerContext,
    text::truncate_text,
    verdict::{CheckOutput, NoVerdict},
};

fn get_missing_protections(cookie: &Cookie, url: &Url) -> Vec<&'static str> {
    let is_https = url.scheme() == "https";
    let protections = [
        ("HttpOnly", cookie.http_only() == Some(true)),
        ("SameSite", cookie.same_site().is_some_and(|same_site| !same_site.is_none())),
        ("Secure", !is_https || cookie.secure() == Some(true)),
        ("the __Host- prefix", !is_https || cookie.name().starts_with("__Host-")),
    ];
    protections.into_iter().filter(|(_, is_present)| !is_present).map(|(name, _)| name).collect()
}

fn is_unprotected(cookie: &Cookie, url: &Url) -> bool {
    is_storable(cookie, url) && !get_missing_protections(cookie, url).is_empty()
}

/// Returns whether dropping the unprotected cookies changes the code issuance, upstream redirect or stored consent.
async fn depends_on_unprotected_cookies(proxy: &OAuthProxy<'_>) -> Result<bool, NoVerdict> {
    let (client, control_flow) = (&proxy.control.client, &proxy.control.flow);
    let browser = proxy.open_new_browser().await?.with_cookie_filter(is_unprotected);
    let filtered_flow =
        proxy.server.run_flow_in_browser(proxy.server.build_authorization_request(client), browser).await;
    if filtered_flow.obstacle.is_some() {
        // The flow stopped at a login, so the effect of the cookies is unknown.
        return Ok(false);
    }
    let is_consent_stored =
        async |browser: &Browser| proxy.start_flow(client, browser.clone(), "").await.upstream_request.is_some();
    Ok((
        filtered_flow.get_code().is_some(),
        filtered_flow.upstream_request.is_some(),
        is_consent_stored(&filtered_flow.browser).await,
    ) != (control_flow.get_code().is_some(), true, is_consent_stored(&control_flow.browser).await))
}

pub async fn check_cookies(context: &ServerContext) -> CheckOutput {
    evaluate_proxies(
        context,
        "Each cookie that the proxy sets during the flow is protected",
        async |proxy, evidence| {
            const EXPECTED: &str = "HttpOnly and SameSite, and over https Secure and __Host-";
            proxy.get_consent_pages()?;
            let steps = proxy
                .control
                .flow
                .steps
                .iter()
                // The cookies of a login are not those of the consent.
                .skip_while(|step| proxy.has_login() && step.page.as_ref().is_none_or(|page| page.is_login_only()))
                .filter(|step| step.navigation.url.origin() != proxy.upstream_url.origin());
            let set_cookies =
                steps.flat_map(|step| parse_set_cookies(&step.response).map(move |cookie| (cookie, step)));
            let cookies: Vec<_> =
                set_cookies.filter(|(cookie, step)| is_storable(cookie, &step.navigation.url)).collect();
            if cookies.is_empty() {
                return Err(NoVerdict::not_applicable("The proxy sets no cookies"));
            }
            let has_unprotected_cookie =
                cookies.iter().any(|(cookie, step)| is_unprotected(cookie, &step.navigation.url));
            let affects_flow = has_unprotected_cookie && depends_on_unprotected_cookies(proxy).await?;
            for (cookie, step) in &cookies {
                let missing_attributes = get_missing_protections(cookie, &step.navigation.url);
                let actual = format!("{} without {}", truncate_text(cookie.name(), 60), missing_attributes.join(", "));
                if let Some(violation) = evidence.assert_response(
                    missing_attributes.is_empty(),
                    format!("The proxy sets the cookie {actual}"),
                    &step.response,
                    EXPECTED,
                ) {
                    violation.set_actual(actual).set_warn_only_if(!affects_flow);
                }
            }
            Ok(())
        },
    )
    .await
}
