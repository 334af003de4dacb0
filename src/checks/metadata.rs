//! Checks that the protected resource metadata is discoverable, is well formed, and lists working issuers.

use futures_util::future::{join, join_all};
use serde_json::Value;

use super::common::metadata::{assert_metadata_field, get_inconclusive_reason, require_documents};
use crate::{
    catalog::CheckId,
    http::{HttpRequest, HttpResponse, extract_strings},
    jose::UnsignedJwt,
    oauth::{IssuerMetadata, MAX_ISSUERS, MetadataSource, ResourceMetadata},
    syntax::{uri::RawUri, well_known},
    target::ServerContext,
    verdict::{Cause, CheckOutput, EvidenceCollector, NoVerdict},
};

list_checks! {
    "metadata.discoverable" => check_discoverable;
    "metadata.well-known" => check_well_known;
    "metadata.response" => check_response;
    "metadata.authorization-servers" => check_authorization_servers;
    "metadata.member-types" => check_member_types;
    "metadata.recommended-members" => check_recommended_members;
    "metadata.signing" => check_signing;
    "metadata.no-offline-access" => check_no_offline_access;
    "metadata.issuer-resolves" => check_issuer_resolves;
    "metadata.issuer-identical" => check_issuer_identical;
}

const ARRAY_FIELDS: [&str; 5] = [
    "scopes_supported",
    "bearer_methods_supported",
    "resource_signing_alg_values_supported",
    "authorization_details_types_supported",
    "dpop_signing_alg_values_supported",
];
const STRING_FIELDS: [&str; 6] = [
    "jwks_uri",
    "resource_name",
    "resource_documentation",
    "resource_policy_uri",
    "resource_tos_uri",
    "signed_metadata",
];
const BOOLEAN_FIELDS: [&str; 2] = ["tls_client_certificate_bound_access_tokens", "dpop_bound_access_tokens_required"];

async fn check_discoverable(context: &ServerContext) -> CheckOutput {
    let mut evidence = EvidenceCollector::default();
    if let Some(document) = context.discovery.primary() {
        evidence.record_pass(document.response(), "the metadata");
        return evidence.build_verdict(format!("The metadata is at {}", document.fetched.url));
    }
    let documents = &context.discovery.documents;
    if let Some(no_verdict) = documents.iter().find_map(|document| get_inconclusive_reason(&document.fetched)) {
        return Err(no_verdict);
    }
    let (summary, cause) = if context.get_primary_operations().is_err() {
        ("The MCP server is unprotected and publishes no metadata", Cause::Unprotected)
    } else if documents.iter().any(|document| document.source == MetadataSource::Challenge) {
        (
            "The metadata is at neither the challenge's resource_metadata URL nor a well-known URL",
            Cause::InvalidMetadataUrl,
        )
    } else if detect_legacy_authorization(context).await.is_some() {
        (
            "The MCP server follows the 2025-03-26 specification: it is its own authorization server, and publishes no protected resource metadata",
            Cause::Independent,
        )
    } else if context.get_authentication().is_ok() {
        (
            "The MCP server accepts tokens but publishes no metadata, so clients cannot discover its authorization server",
            Cause::Independent,
        )
    } else {
        (
            "The MCP server requires credentials but publishes no OAuth metadata: it probably uses a static key, which MCP clients cannot obtain",
            Cause::Independent,
        )
    };
    for document in documents {
        evidence
            .record_violation(summary, document.response(), "200 and the protected resource metadata")
            .set_actual(document.format_error())
            .with_cause(cause.clone());
    }
    evidence.build_verdict("")
}

async fn check_well_known(context: &ServerContext) -> CheckOutput {
    require_documents(&context.discovery)?;
    let endpoint = context.endpoint();
    let resource = context.discovery.get_resource_for(&endpoint).and_then(RawUri::parse).unwrap_or(endpoint);
    let urls = well_known::build_resource_metadata_urls(&resource);
    let fetched = join_all(urls.iter().map(|url| context.documents.fetch_document(url))).await;
    let documents: Vec<_> =
        fetched.into_iter().map(|fetched| ResourceMetadata::from_fetch_result(MetadataSource::Path, fetched)).collect();
    let document = documents.iter().find(|document| document.is_found()).unwrap_or(&documents[0]);
    let mut evidence = EvidenceCollector::default();
    let summary = format!("The metadata is not served at {}", urls[0]);
    if let Some(violation) =
        evidence.assert_response(document.is_found(), summary, document.response(), "200 and the metadata")
    {
        violation.set_actual(document.format_error());
    }
    evidence.build_verdict(format!("The metadata is at {}", document.fetched.url))
}

async fn check_response(context: &ServerContext) -> CheckOutput {
    const EXPECTED: &str = "200 with application/json";
    let mut evidence = EvidenceCollector::default();
    for document in require_documents(&context.discovery)? {
        let response = document.response();
        let summary = format!(
            "The metadata response has status {} and media type {:?}",
            response.status.unwrap_or_default(),
            response.media_type()
        );
        evidence.assert_response(
            response.has_status(200) && response.media_type() == "application/json",
            summary,
            response,
            EXPECTED,
        );
        if let Some(redirect) = document.fetched.redirects.first() {
            evidence
                .record_violation(
                    "The metadata URL returns a redirect, which not every client follows",
                    redirect,
                    EXPECTED,
                )
                .set_warn_only();
        }
    }
    evidence.build_verdict("The metadata response has status 200 and media type application/json")
}

async fn check_authorization_servers(context: &ServerContext) -> CheckOutput {
    const FIELD: &str = "authorization_servers";
    let mut evidence = EvidenceCollector::default();
    for document in require_documents(&context.discovery)? {
        let is_issuer =
            |entry: &Value| entry.as_str().is_some_and(|name| !well_known::build_issuer_metadata_urls(name).is_empty());
        let error = match &document.json[FIELD] {
            Value::Array(entries) if !entries.is_empty() => entries
                .iter()
                .find(|entry| !is_issuer(entry))
                .map(|entry| format!("The metadata lists {entry} in {FIELD}, which is not a valid issuer URL")),
            Value::Array(_) | Value::Null => Some("The metadata lists no authorization server".into()),
            _ => Some(format!("The metadata field {FIELD} is not an array")),
        };
        assert_metadata_field(
            &mut evidence,
            document,
            FIELD,
            "an array of one or more URLs, without query or fragment",
            error,
        );
    }
    evidence.build_verdict("The metadata lists at least one authorization server")
}

async fn check_member_types(context: &ServerContext) -> CheckOutput {
    let mut evidence = EvidenceCollector::default();
    for document in require_documents(&context.discovery)? {
        evidence.record_pass(document.response(), "fields with the correct types");
        for (name, value) in document.json.as_object().into_iter().flatten() {
            let (expected, has_expected_type) = match name.as_str() {
                name if ARRAY_FIELDS.contains(&name) => {
                    ("an array of strings", value.as_array().is_some_and(|items| items.iter().all(Value::is_string)))
                }
                name if STRING_FIELDS.contains(&name) => ("a string", value.is_string()),
                name if BOOLEAN_FIELDS.contains(&name) => ("true or false", value.is_boolean()),
                _ => continue,
            };
            let is_empty = value.is_null()
                || (value.as_array().is_some_and(Vec::is_empty)
                    && has_expected_type
                    && name != "bearer_methods_supported");
            let error = if is_empty {
                Some(format!("The metadata field {name} is {value}, but should be omitted if it has no value"))
            } else {
                (!has_expected_type).then(|| format!("The metadata field {name} is not {expected}"))
            };
            assert_metadata_field(&mut evidence, document, name, expected, error)
                .map(|violation| violation.set_warn_only_if(is_empty));
        }
    }
    evidence.build_verdict("Each metadata field has the correct type")
}

async fn check_recommended_members(context: &ServerContext) -> CheckOutput {
    let mut evidence = EvidenceCollector::default();
    let document = require_documents(&context.discovery)?[0];
    for field in ["scopes_supported", "resource_name"] {
        // A field may appear only with a language tag, as in `resource_name#fr`.
        let is_present =
            document.json.as_object().into_iter().flatten().any(|(name, _)| name.split('#').next() == Some(field));
        assert_metadata_field(
            &mut evidence,
            document,
            field,
            field,
            (!is_present).then(|| format!("The metadata has no {field}")),
        );
    }
    evidence.build_verdict("The metadata has scopes_supported and resource_name")
}

async fn check_signing(context: &ServerContext) -> CheckOutput {
    const ALGORITHMS_FIELD: &str = "resource_signing_alg_values_supported";
    let mut evidence = EvidenceCollector::default();
    for document in require_documents(&context.discovery)? {
        let mut assert_field = |field: &str, expected: &str, is_valid: &dyn Fn(&Value) -> bool| {
            if let Some(value) = document.json.get(field).filter(|value| !value.is_null()) {
                assert_metadata_field(
                    &mut evidence,
                    document,
                    field,
                    expected,
                    (!is_valid(value)).then(|| format!("The metadata field {field} is not {expected}")),
                );
            }
        };
        assert_field("jwks_uri", "an https URL", &|url| {
            url.as_str().and_then(RawUri::parse).is_some_and(|uri| uri.is_secure())
        });
        assert_field(ALGORITHMS_FIELD, "a list without \"none\"", &|list| {
            !extract_strings(list).iter().any(|algorithm| algorithm == "none")
        });
        assert_field("signed_metadata", "a signed JWT with iss", &|jwt| {
            jwt.as_str().is_some_and(is_signed_with_issuer)
        });
    }
    evidence.build_verdict_or(
        "The metadata's signing fields are valid",
        NoVerdict::not_applicable("The metadata has no signing fields"),
    )
}

fn is_signed_with_issuer(jwt: &str) -> bool {
    UnsignedJwt::parse(jwt).is_some_and(|parsed_jwt| {
        let algorithm = parsed_jwt.header.get("alg").and_then(Value::as_str).unwrap_or("none");
        !algorithm.eq_ignore_ascii_case("none") && !jwt.ends_with('.') && parsed_jwt.claims.contains_key("iss")
    })
}

async fn check_no_offline_access(context: &ServerContext) -> CheckOutput {
    const EXPECTED: &str = "scopes without offline_access";
    let has_offline_access = |scopes: Vec<String>| scopes.iter().any(|scope| scope == "offline_access");
    let mut evidence = EvidenceCollector::default();
    for document in require_documents(&context.discovery)? {
        let error = has_offline_access(extract_strings(&document.json["scopes_supported"]))
            .then(|| "The metadata lists offline_access in scopes_supported".into());
        assert_metadata_field(&mut evidence, document, "scopes_supported", EXPECTED, error);
    }
    for response in context.unauthenticated.rejections().map(|attempt| &attempt.response) {
        evidence.assert_response(
            !has_offline_access(response.challenge().scopes()),
            "The MCP server's challenge includes the scope offline_access",
            response,
            EXPECTED,
        );
    }
    evidence.build_verdict("Neither the metadata nor the challenge includes offline_access")
}

/// Returns the listed issuers whose metadata is evidence. Records no verdict for one that the mock issuer impersonates.
fn get_listed_issuers<'a>(
    context: &'a ServerContext,
    evidence: &mut EvidenceCollector,
) -> Result<Vec<&'a IssuerMetadata>, NoVerdict> {
    require_documents(&context.discovery)?;
    let issuers: Vec<_> = context.discovery.issuers.iter().filter(|issuer| !issuer.attempts.is_empty()).collect();
    if issuers.is_empty() {
        return Err(NoVerdict::blocked_by(
            CheckId::METADATA_AUTHORIZATION_SERVERS,
            "The metadata lists no authorization server",
        ));
    }
    let (impersonated, others): (Vec<_>, Vec<_>) =
        issuers.into_iter().partition(|issuer| context.oauth().is_impersonated_on_demand(issuer));
    for issuer in impersonated {
        evidence.record_no_verdict(NoVerdict::not_tested(
            format!("The mock issuer impersonates {}, so its real metadata was not fetched", issuer.name),
            "Audit the deployed server",
        ));
    }
    Ok(others)
}

async fn check_issuer_resolves(context: &ServerContext) -> CheckOutput {
    const EXPECTED: &str = "200 and the authorization server's metadata";
    let mut evidence = EvidenceCollector::default();
    for issuer in get_listed_issuers(context, &mut evidence)? {
        match (issuer.metadata_fetch(), issuer.attempts.iter().find_map(get_inconclusive_reason)) {
            (Some(fetch_result), _) => evidence.record_pass(&fetch_result.response, EXPECTED),
            (None, Some(no_verdict)) => evidence.record_no_verdict(no_verdict),
            (None, None) => issuer.attempts.iter().for_each(|attempt| {
                let summary = match &attempt.response.transport_error {
                    Some(transport_error) => {
                        format!(
                            "The metadata of authorization server {} cannot be fetched: {transport_error}",
                            issuer.name
                        )
                    }
                    None => format!("The authorization server {} publishes no metadata", issuer.name),
                };
                evidence.record_violation(summary, &attempt.response, EXPECTED);
            }),
        }
    }
    let issuer_count = context.discovery.listed_issuers().len();
    if issuer_count > MAX_ISSUERS {
        evidence.record_no_verdict(NoVerdict::inconclusive(format!(
            "The metadata lists {issuer_count} authorization servers, but at most {MAX_ISSUERS} are resolved"
        )));
    }
    evidence.build_verdict("Each listed authorization server publishes its metadata")
}

async fn check_issuer_identical(context: &ServerContext) -> CheckOutput {
    let mut evidence = EvidenceCollector::default();
    for issuer in get_listed_issuers(context, &mut evidence)? {
        let Some(fetch_result) = issuer.metadata_fetch() else { continue };
        let (listed_issuer, metadata_issuer) = (&issuer.name, &issuer.metadata["issuer"]);
        let differs_by_trailing_slash = metadata_issuer.as_str().is_some_and(|metadata_issuer| {
            metadata_issuer.trim_end_matches('/') == listed_issuer.trim_end_matches('/')
        });
        let detail = if differs_by_trailing_slash {
            ": they differ by a trailing slash, and clients compare them as strings"
        } else {
            ""
        };
        let summary = format!(
            "The metadata lists {listed_issuer:?}, but that authorization server's issuer is {metadata_issuer}{detail}"
        );
        if let Some(violation) = evidence.assert_response(
            metadata_issuer == listed_issuer,
            summary,
            &fetch_result.response,
            &format!("issuer {listed_issuer:?}"),
        ) {
            violation.set_actual(format!("issuer {metadata_issuer}"));
        }
    }
    evidence.build_verdict_or(
        "Each entry of authorization_servers equals the issuer in that server's metadata",
        NoVerdict::blocked_by(CheckId::METADATA_ISSUER_RESOLVES, "No authorization server's metadata was found"),
    )
}

/// Returns a response that indicates the 2025-03-26 scheme, where the server's origin is its authorization server.
async fn detect_legacy_authorization(context: &ServerContext) -> Option<HttpResponse> {
    let origin = context.endpoint().origin();
    let paths =
        ["/authorize", "/no-such-page-0f3a"].map(|path| context.http.send(HttpRequest::get(format!("{origin}{path}"))));
    let (issuer, pages) = join(context.documents.fetch_issuer_metadata(&origin), join_all(paths)).await;
    let has_default_endpoints =
        pages[0].status != pages[1].status && !pages[0].is_inconclusive() && !pages[0].has_status(404);
    issuer
        .metadata_fetch()
        .map(|fetched| fetched.response.clone())
        .or_else(|| has_default_endpoints.then(|| pages[0].clone()))
}
