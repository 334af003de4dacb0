//! Checks of authorization server metadata. They read the discovery results and send no requests.

use crate::{
    checks::common::issuers::get_external_issuers,
    http::{HttpResponse, extract_strings},
    oauth::{CLIENT_METADATA_SUPPORTED_FIELD, IssuerMetadata},
    syntax::uri::RawUri,
    target::ServerContext,
    text::truncate_text,
    verdict::{CheckOutput, EvidenceCollector, NoVerdict},
};

fn evaluate_issuer_metadata(
    context: &ServerContext,
    summary: &str,
    evaluate: impl Fn(&IssuerMetadata, &HttpResponse, &mut EvidenceCollector),
) -> CheckOutput {
    let mut evidence = EvidenceCollector::default();
    for (issuer, response) in get_external_issuers(context)? {
        evaluate(issuer, response, &mut evidence);
    }
    evidence.build_verdict_or(summary, NoVerdict::not_applicable("No issuer supports the authorization code flow"))
}

/// Records a pass if `is_valid`, and otherwise a violation that quotes the value of the metadata field.
fn assert_metadata_field(
    evidence: &mut EvidenceCollector,
    issuer: &IssuerMetadata,
    response: &HttpResponse,
    field: &str,
    is_valid: bool,
    expected: &str,
) {
    let truncated_value = issuer.metadata.get(field).map(|value| truncate_text(&value.to_string(), 200));
    let actual = truncated_value.map_or(format!("no {field}"), |value| format!("{field} {value}"));
    if let Some(violation) = evidence.assert_response(
        is_valid,
        format!("The metadata of issuer {} has {actual}", issuer.name),
        response,
        expected,
    ) {
        violation.set_actual(actual);
    }
}

pub async fn check_rfc8414(context: &ServerContext) -> CheckOutput {
    evaluate_issuer_metadata(context, "Each issuer has metadata at its RFC 8414 URL", |issuer, _, evidence| {
        let summary = format!("The issuer {} publishes only OpenID Connect metadata", issuer.name);
        evidence.assert_response(
            issuer.metadata_index == Some(0),
            summary,
            &issuer.attempts[0].response,
            "200 and the metadata",
        );
    })
}

pub async fn check_members(context: &ServerContext) -> CheckOutput {
    evaluate_issuer_metadata(
        context,
        "Each issuer's metadata is JSON with the required fields",
        |issuer, response, evidence| {
            let is_json = response.has_status(200) && response.media_type() == "application/json";
            let summary = format!("The metadata of issuer {} is returned as {}", issuer.name, response.describe());
            evidence.assert_response(is_json, summary, response, "200 with application/json");

            let code_endpoint = issuer.has_code_flow().then_some("authorization_endpoint");
            for field in ["token_endpoint"].into_iter().chain(code_endpoint) {
                let is_url = issuer.get_endpoint(field).and_then(RawUri::parse_http).is_some();
                assert_metadata_field(evidence, issuer, response, field, is_url, "an absolute URL");
            }
            let response_types = issuer.metadata["response_types_supported"].as_array();
            let has_code = response_types
                .is_some_and(|response_types| response_types.contains(&"code".into()) || !issuer.has_code_flow());
            assert_metadata_field(
                evidence,
                issuer,
                response,
                "response_types_supported",
                has_code,
                "a list with \"code\"",
            );
        },
    )
}

pub async fn check_https(context: &ServerContext) -> CheckOutput {
    evaluate_issuer_metadata(
        context,
        "Each issuer's URLs use https or a loopback host",
        |issuer, response, evidence| {
            let fields = issuer.metadata.as_object().into_iter().flatten();
            let urls = fields
                .filter(|(name, _)| ["issuer", "jwks_uri"].contains(&name.as_str()) || name.ends_with("_endpoint"));
            evidence.record_pass(response, "https URLs");
            for (field, uri) in urls.filter_map(|(name, value)| Some((name, RawUri::parse(value.as_str()?)?))) {
                assert_metadata_field(evidence, issuer, response, field, uri.is_secure(), "an https URL");
                if field == "issuer" {
                    let has_no_query_or_fragment = uri.query.or(uri.fragment).is_none();
                    assert_metadata_field(
                        evidence,
                        issuer,
                        response,
                        field,
                        has_no_query_or_fragment,
                        "no query or fragment",
                    );
                }
            }
        },
    )
}

/// Validates a metadata field for each issuer that supports the authorization code flow.
fn evaluate_code_flow_field(
    context: &ServerContext,
    summary: &str,
    field: &str,
    expected: &str,
    is_valid: fn(&serde_json::Value) -> bool,
) -> CheckOutput {
    evaluate_issuer_metadata(context, summary, |issuer, response, evidence| {
        if issuer.has_code_flow() {
            assert_metadata_field(evidence, issuer, response, field, is_valid(&issuer.metadata[field]), expected);
        }
    })
}

pub async fn check_s256_advertised(context: &ServerContext) -> CheckOutput {
    evaluate_code_flow_field(
        context,
        "Each issuer advertises S256",
        "code_challenge_methods_supported",
        "a list with \"S256\"",
        |methods| methods.is_array() && extract_strings(methods).contains(&"S256".into()),
    )
}

pub async fn check_registration_offered(context: &ServerContext) -> CheckOutput {
    evaluate_code_flow_field(
        context,
        "Each issuer advertises dynamic client registration",
        "registration_endpoint",
        "an absolute URL",
        |url| url.as_str().and_then(RawUri::parse_http).is_some(),
    )
}

pub async fn check_documents_offered(context: &ServerContext) -> CheckOutput {
    let summary = "Each issuer advertises client ID metadata documents";
    evaluate_code_flow_field(context, summary, CLIENT_METADATA_SUPPORTED_FIELD, "true", |flag| *flag == true)
}
