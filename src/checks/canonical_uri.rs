//! Checks that the `resource` in the protected resource metadata is the MCP server's canonical URI.

use futures_util::future::join_all;

use super::common::{
    headers::build_forwarded_host_headers,
    metadata::{assert_metadata_field, require_documents},
    token_assertions::require_resource_audience,
};
use crate::{
    catalog::CheckId,
    http::HttpRequest,
    oauth::{MetadataSource, ResourceMetadata},
    syntax::uri::{RawUri, UriMatch},
    target::ServerContext,
    tokens::UNTRUSTED_HOST,
    verdict::{Cause, CheckOutput, EvidenceCollector, NoVerdict},
};

list_checks! {
    "canonical-uri.absolute" => check_absolute;
    "canonical-uri.https" => check_https;
    "canonical-uri.no-fragment" => check_no_fragment;
    "canonical-uri.no-query" => check_no_query;
    "canonical-uri.no-trailing-slash" => check_no_trailing_slash;
    "canonical-uri.lower-case" => check_lower_case;
    "canonical-uri.matches-endpoint" => check_matches_endpoint;
    "canonical-uri.matches-well-known" => check_matches_well_known;
    "canonical-uri.forwarded-headers" => check_forwarded_headers;
    "canonical-uri.accepted-as-audience" => check_accepted_as_audience;
}

fn get_resource_uris(context: &ServerContext) -> Result<Vec<(&ResourceMetadata, RawUri<'_>)>, NoVerdict> {
    let documents = require_documents(&context.discovery)?.into_iter();
    let resource_uris: Vec<_> =
        documents.filter_map(|document| Some((document, RawUri::parse(document.resource()?)?))).collect();
    if resource_uris.is_empty() {
        return Err(NoVerdict::blocked_by(CheckId::CANONICAL_URI_ABSOLUTE, "The metadata has no valid resource URL"));
    }
    Ok(resource_uris)
}

/// Records a violation for each metadata document whose `resource` satisfies `is_invalid`.
fn evaluate_resource_uris(
    context: &ServerContext,
    expected: &str,
    error_suffix: &str,
    is_invalid: impl Fn(&RawUri) -> bool,
) -> CheckOutput {
    let mut evidence = EvidenceCollector::default();
    for (document, uri) in get_resource_uris(context)? {
        assert_metadata_field(
            &mut evidence,
            document,
            "resource",
            expected,
            is_invalid(&uri).then(|| format!("The metadata's resource {error_suffix}")),
        );
    }
    evidence.build_verdict(format!("The metadata's resource is {expected}"))
}

async fn check_absolute(context: &ServerContext) -> CheckOutput {
    let mut evidence = EvidenceCollector::default();
    for document in require_documents(&context.discovery)? {
        let error = match document.resource() {
            Some(resource) => RawUri::parse(resource)
                .is_none()
                .then(|| format!("The metadata's resource {resource:?} is not an absolute URL")),
            None => Some("The metadata has no resource string".into()),
        };
        assert_metadata_field(&mut evidence, document, "resource", "an absolute URL", error);
    }
    evidence.build_verdict("The metadata's resource is an absolute URL")
}

async fn check_https(context: &ServerContext) -> CheckOutput {
    if get_resource_uris(context)?.iter().all(|(_, uri)| uri.is_secure() && !uri.is_https()) {
        return Err(NoVerdict::not_applicable("Plain http is allowed on loopback"));
    }
    evaluate_resource_uris(context, "an https URL", "is not an https URL", |uri| !uri.is_secure())
}

async fn check_no_fragment(context: &ServerContext) -> CheckOutput {
    evaluate_resource_uris(context, "a URL without a fragment", "has a fragment", |uri| uri.fragment.is_some())
}

async fn check_no_query(context: &ServerContext) -> CheckOutput {
    let is_unnecessary = |uri: &RawUri| uri.query.is_some() && context.endpoint().query.is_none();
    evaluate_resource_uris(
        context,
        "a URL without an unnecessary query",
        "has a query that the endpoint does not have",
        is_unnecessary,
    )
}

async fn check_no_trailing_slash(context: &ServerContext) -> CheckOutput {
    let is_unnecessary =
        |uri: &RawUri| uri.path.ends_with('/') && (uri.path == "/" || uri.path != context.endpoint().path);
    evaluate_resource_uris(
        context,
        "a URL without an unnecessary trailing slash",
        "has an unnecessary trailing slash",
        is_unnecessary,
    )
}

fn has_upper_case_origin(uri: &RawUri) -> bool {
    uri.origin().contains(char::is_uppercase)
}

async fn check_lower_case(context: &ServerContext) -> CheckOutput {
    evaluate_resource_uris(
        context,
        "a URL with a lower-case scheme and host",
        "has upper-case letters in its scheme or host",
        has_upper_case_origin,
    )
}

fn evaluate_endpoint_match(
    context: &ServerContext,
    is_source_included: impl Fn(MetadataSource) -> bool,
    not_applicable_reason: &str,
) -> CheckOutput {
    let endpoint = context.endpoint();
    // Normalize the endpoint: letter case or a default port in the user's URL is not a fault of the server.
    let (scheme, host) = (endpoint.scheme.to_lowercase(), endpoint.host.to_lowercase());
    let port = endpoint.port.filter(|port| *port != RawUri { port: None, ..endpoint }.port_or_default());
    let canonical = RawUri { scheme: &scheme, host: &host, port, ..endpoint };
    let mut evidence = EvidenceCollector::default();
    for (document, uri) in
        get_resource_uris(context)?.into_iter().filter(|(document, _)| is_source_included(document.source))
    {
        let uri_match = uri.match_endpoint(if uri.origin() == endpoint.origin() { &endpoint } else { &canonical });
        let error = match uri_match {
            UriMatch::Identical | UriMatch::Broader if document.source == MetadataSource::Root => {
                if !uri.significant_path().is_empty() {
                    context.add_note("The metadata at the root well-known URL has a resource with a path. The official clients accept that; RFC 9728 does not.");
                }
                None
            }
            UriMatch::Identical => None,
            UriMatch::Equivalent => Some(format!(
                "The metadata's resource {uri} has an origin equivalent but not identical to the endpoint's; strict clients reject it"
            )),
            UriMatch::Broader => {
                Some(format!("The metadata's resource {uri} is broader than the endpoint; strict clients reject it"))
            }
            UriMatch::Different => Some(format!(
                "The metadata's resource {uri} is not the endpoint {canonical}, so clients reject the metadata"
            )),
        };
        if let Some(violation) =
            assert_metadata_field(&mut evidence, document, "resource", &canonical.to_string(), error)
        {
            let is_case_mismatch = uri_match == UriMatch::Equivalent && has_upper_case_origin(&uri);
            violation.set_warn_only_if(uri_match != UriMatch::Different).with_cause(if is_case_mismatch {
                Cause::Unspecified
            } else {
                Cause::ResourceMismatch
            });
        }
    }
    evidence.build_verdict_or(
        "The metadata's resource matches the endpoint",
        NoVerdict::not_applicable(not_applicable_reason),
    )
}

async fn check_matches_endpoint(context: &ServerContext) -> CheckOutput {
    evaluate_endpoint_match(
        context,
        |source| source == MetadataSource::Challenge,
        "No challenge has a resource_metadata URL that returns the metadata",
    )
}

async fn check_matches_well_known(context: &ServerContext) -> CheckOutput {
    evaluate_endpoint_match(
        context,
        |source| source != MetadataSource::Challenge,
        "Clients do not use a well-known URL to get this server's metadata",
    )
}

async fn check_forwarded_headers(context: &ServerContext) -> CheckOutput {
    if !context.options.forge_host {
        return Err(NoVerdict::not_tested("A spoofed host header can change a server's state", "Pass --forge-host"));
    }
    let documents = require_documents(&context.discovery)?
        .into_iter()
        .filter(|document| context.http.is_on_target(&document.fetched.url));
    let mut base_requests: Vec<_> =
        documents.take(1).map(|document| HttpRequest::get(&document.response().request.url)).collect();
    base_requests.extend(context.get_first_primary_operation().map(|operation| operation.build_request(&context.mcp)));
    let mut spoofed_requests = Vec::new();
    for (name, value) in build_forwarded_host_headers(context.endpoint().scheme) {
        let label_suffix = format!("with {name}: {value}");
        spoofed_requests.extend(
            base_requests
                .iter()
                .map(|request| context.mcp.send(request.clone().header(name, &value).with_label_suffix(&label_suffix))),
        );
    }
    let mut evidence = EvidenceCollector::default();
    for response in join_all(spoofed_requests).await {
        let advertised_urls = [
            response.challenge().get_bearer_value("resource_metadata").unwrap_or_default(),
            &response.json()["resource"].to_string(),
        ]
        .join(" ");
        let summary = "The MCP server advertises a host taken from a forwarding header; a cache can serve that response to other clients";
        if let Some(violation) = evidence.assert_response(
            !advertised_urls.contains(UNTRUSTED_HOST),
            summary,
            &response,
            "the same URLs as without the header",
        ) {
            violation.set_actual(advertised_urls.replace(" null", "").trim());
        }
    }
    evidence.build_verdict("The MCP server's advertised URLs ignored the spoofed host")
}

async fn check_accepted_as_audience(context: &ServerContext) -> CheckOutput {
    get_resource_uris(context)?;
    let operation = context.get_first_primary_operation()?;
    require_resource_audience(context)?;
    let authentication = context.get_authentication()?;
    if context.options.audience.is_some() && Some(authentication.audience.as_str()) != context.discovery.resource() {
        return Err(NoVerdict::not_applicable("The issuer is declared to map the resource to another audience"));
    }
    let mut evidence = EvidenceCollector::default();
    match (&authentication.advertised_resource_rejection, &operation.control) {
        (Some(rejection), control) => {
            let summary = format!(
                "The MCP server rejects a token for the resource that it advertises, and accepts one for {}",
                authentication.audience
            );
            if let Some(violation) = evidence.assert_response(false, summary, rejection, "200 and a result") {
                violation.with_control(control.as_ref());
            }
        }
        (None, Some(control)) => evidence.record_pass(control, "200 and a result"),
        (None, None) => {}
    }
    evidence.build_verdict("The MCP server accepted a token for the advertised resource")
}
