//! Checks that TLS protects tokens and metadata in transit.

use crate::{
    http::HttpResponse,
    jose::get_unix_time,
    syntax::uri::RawUri,
    target::ServerContext,
    verdict::{CheckOutput, EvidenceCollector, NoVerdict},
};

const MIN_REMAINING_DAYS: i64 = 7;

pub async fn check_https(context: &ServerContext) -> CheckOutput {
    const EXPECTED: &str = "an https URL";
    let is_plain_http = |url: &str| RawUri::parse_http(url).is_some_and(|uri| !uri.is_secure());
    let mut evidence = EvidenceCollector::default();
    let (endpoint, first_response) = (context.options.public_url(), &context.unauthenticated.attempts[0].response);
    if is_plain_http(endpoint) {
        evidence
            .record_violation(
                "The MCP endpoint uses plain http, so tokens are sent unencrypted",
                first_response,
                EXPECTED,
            )
            .set_actual(endpoint);
    } else if context.endpoint().is_https() && context.address().is_https() {
        evidence.record_pass(first_response, EXPECTED);
    }
    for metadata in context.discovery.documents.iter().filter(|_| !is_plain_http(endpoint)) {
        let fetched_urls = metadata
            .fetched
            .redirects
            .iter()
            .chain([metadata.response()])
            .map(|response| response.request.url.as_str());
        let links = metadata
            .json
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| name.starts_with("resource_"))
            .filter_map(|(_, link)| link.as_str());
        for url in fetched_urls.filter(|url| is_plain_http(url)).take(1) {
            evidence
                .record_violation("The metadata is fetched over plain http", metadata.response(), EXPECTED)
                .set_actual(url);
        }
        for url in links.filter(|url| is_plain_http(url)) {
            evidence
                .record_violation("The metadata links to a page over plain http", metadata.response(), EXPECTED)
                .set_actual(url)
                .set_warn_only();
        }
    }
    evidence.build_verdict_or("The endpoint and its metadata use https", build_no_tls_reason(context))
}

fn build_no_tls_reason(context: &ServerContext) -> NoVerdict {
    match context.endpoint() {
        uri if uri.is_https() => NoVerdict::not_tested(
            "The MCP server was tested at a plain http address",
            "Audit the server's public URL too",
        ),
        uri if uri.is_loopback() => NoVerdict::not_applicable("Plain http is allowed on loopback"),
        _ => NoVerdict::not_applicable("The endpoint has no TLS"),
    }
}

pub async fn check_certificate(context: &ServerContext) -> CheckOutput {
    if !context.address().is_https() {
        return Err(build_no_tls_reason(context));
    }
    let mut responses = context.unauthenticated.attempts.iter().map(|attempt| &attempt.response);
    let (response, der) = responses.find_map(|response| Some((response, response.certificate.as_ref()?))).ok_or_else(|| {
        NoVerdict::not_tested(
            "The certificate's chain and host name are valid, but its validity period cannot be read through a proxy",
            "Run without --proxy",
        )
    })?;
    let (_, certificate) = x509_parser::parse_x509_certificate(der).map_err(|error| {
        NoVerdict::inconclusive(format!("The certificate's validity period cannot be read: {error}"))
    })?;
    let validity = certificate.validity();
    let get_days_to_expiry = |from_timestamp: i64| (validity.not_after.timestamp() - from_timestamp) / 86_400;
    let (days_left, lifetime_days) =
        (get_days_to_expiry(get_unix_time()), get_days_to_expiry(validity.not_before.timestamp()));
    // A short-lived certificate is always close to expiry, so it is overdue only in the last quarter of its lifetime.
    let is_overdue = days_left < MIN_REMAINING_DAYS && days_left * 4 < lifetime_days;
    let mut evidence = EvidenceCollector::default();
    if let Some(violation) = evidence.assert_response(
        !is_overdue,
        format!("The certificate expires within {MIN_REMAINING_DAYS} days"),
        response,
        "a renewed certificate",
    ) {
        violation.set_actual(format!("a certificate valid until {}", validity.not_after)).set_warn_only();
    }
    evidence.build_verdict(format!(
        "The certificate's chain and host name are valid, and it expires on {}",
        validity.not_after
    ))
}

/// Builds the verdict for a run that could not start because the server's certificate is invalid.
pub fn report_invalid_certificate(response: &HttpResponse) -> CheckOutput {
    let mut evidence = EvidenceCollector::default();
    let cause = response.transport_error.as_ref().map(ToString::to_string).unwrap_or_default();
    evidence.record_violation(
        format!("The MCP server's certificate prevents clients from connecting: {cause}"),
        response,
        "a valid certificate for this host name",
    );
    evidence.build_verdict("")
}
