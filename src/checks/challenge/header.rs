//! Checks of the syntax and parameters of the `WWW-Authenticate` header.

use super::status::build_no_rejection_reason;
use crate::{
    catalog::CheckId,
    checks::common::{headers::format_challenge_header, metadata::get_inconclusive_reason},
    http::HttpResponse,
    mcp::ResponseClass,
    oauth::{MetadataSource, ResourceMetadata, get_metadata_urls},
    syntax::uri::RawUri,
    target::{RejectionResponses, ServerContext, get_rejection_responses, get_scope_rejections},
    verdict::{Cause, CheckOutput, EvidenceCollector, NoVerdict},
};

const HEADER_NAME: &str = "www-authenticate";

fn has_challenge_header(response: &HttpResponse) -> bool {
    response.header_values(HEADER_NAME).any(|line| !line.trim().is_empty())
}

fn has_bearer_challenge(response: &&HttpResponse) -> bool {
    matches!(response.status, Some(401 | 403))
        && response.challenge().bearer_challenges().any(|bearer_challenge| !bearer_challenge.parameters.is_empty())
}

/// Returns the reason why `responses` contain no Bearer challenge, with the id of the check that reports it.
fn build_no_challenge_reason<'a>(
    context: &ServerContext,
    responses: impl Iterator<Item = &'a HttpResponse>,
    status_check_id: CheckId,
) -> NoVerdict {
    let unauthorized: Vec<_> = responses.filter(|response| response.has_status(401)).collect();
    let cause = match unauthorized.iter().any(|response| has_challenge_header(response)) {
        true if context.discovery.requires_dpop() => return build_no_rejection_reason(context),
        true => CheckId::CHALLENGE_BEARER,
        false if unauthorized.is_empty() => status_check_id,
        false => CheckId::CHALLENGE_HEADER,
    };
    NoVerdict::blocked_by(cause, "The MCP server sent no valid Bearer challenge")
}

fn build_no_challenge_reason_for_all(context: &ServerContext, rejections: &RejectionResponses) -> NoVerdict {
    build_no_challenge_reason(context, rejections.iter_responses(), CheckId::CHALLENGE_ANONYMOUS)
}

/// Returns the 401 responses and the insufficient-scope 403 responses that have a `WWW-Authenticate` header.
async fn get_challenge_responses(context: &ServerContext, rejections: &RejectionResponses) -> Vec<HttpResponse> {
    let forbidden = get_scope_rejections(context).await.unwrap_or_default();
    rejections.iter_unauthorized_responses().cloned().chain(forbidden).filter(has_challenge_header).collect()
}

/// Records a pass if `error` is `None`, and otherwise a violation with `error` as its message.
fn assert_challenge(
    evidence: &mut EvidenceCollector,
    response: &HttpResponse,
    expected: &str,
    error: Option<String>,
    is_warning_only: bool,
) {
    if let Some(violation) = evidence.assert_response(error.is_none(), error.unwrap_or_default(), response, expected) {
        violation.set_actual(format_challenge_header(response)).set_warn_only_if(is_warning_only);
    }
}

pub async fn check_header(context: &ServerContext) -> CheckOutput {
    let rejections = get_rejection_responses(context).await?;
    let mut evidence = EvidenceCollector::default();
    let is_always_absent = !rejections.iter_unauthorized_responses().any(has_challenge_header);
    for response in rejections.iter_unauthorized_responses() {
        let summary = match response.headers.iter().find(|(name, _)| name != HEADER_NAME && name.ends_with(HEADER_NAME))
        {
            Some((renamed_header, _)) => {
                format!("A gateway has renamed the WWW-Authenticate header to {renamed_header}, which no client reads")
            }
            None if is_always_absent => "The MCP server's 401 responses have no WWW-Authenticate header".into(),
            None => {
                format!(
                    "The MCP server's 401 response to {} has no WWW-Authenticate header",
                    response.request.describe()
                )
            }
        };
        if let Some(violation) =
            evidence.assert_response(has_challenge_header(response), summary, response, "a WWW-Authenticate header")
        {
            violation.set_actual("401 without that header").with_cause(if is_always_absent {
                Cause::ChallengeAlwaysAbsent
            } else {
                Cause::Unspecified
            });
        }
    }
    evidence.build_verdict_or(
        "Each 401 response had a WWW-Authenticate header",
        build_no_challenge_reason_for_all(context, &rejections),
    )
}

pub async fn check_bearer(context: &ServerContext) -> CheckOutput {
    let rejections = get_rejection_responses(context).await?;
    let mut evidence = EvidenceCollector::default();
    for response in rejections
        .iter_unauthorized_responses()
        .filter(|response| has_challenge_header(response) && !context.discovery.requires_dpop())
    {
        let error = match response.challenge().bearer_challenges().next() {
            _ if has_bearer_challenge(&response) => None,
            Some(_) => Some("The MCP server's Bearer challenge has no parameter".into()),
            None => Some("The MCP server's challenge does not offer the Bearer scheme".into()),
        };
        assert_challenge(&mut evidence, response, "Bearer and at least one parameter", error, false);
    }
    evidence.build_verdict_or(
        "Each challenge offered Bearer with a parameter",
        build_no_challenge_reason_for_all(context, &rejections),
    )
}

pub async fn check_grammar(context: &ServerContext) -> CheckOutput {
    let rejections = get_rejection_responses(context).await?;
    let mut evidence = EvidenceCollector::default();
    for response in &get_challenge_responses(context, &rejections).await {
        let defects = response.challenge().defects;
        let defect_messages: Vec<_> = defects.iter().take(5).map(ToString::to_string).collect();
        let error = (!defects.is_empty())
            .then(|| format!("The MCP server's challenge has invalid syntax: {}", defect_messages.join("; ")));
        // MCP clients send only bearer tokens, so they never receive the response to other credentials.
        let is_non_bearer_request = response.request.token().is_none()
            && response.request.headers.iter().any(|(name, _)| name == "Authorization");
        let is_warning_only = is_non_bearer_request || defects.iter().all(|defect| defect.is_tolerated());
        assert_challenge(&mut evidence, response, "a header that conforms to RFC 9110 §11", error, is_warning_only);
    }
    evidence
        .build_verdict_or("Each challenge had valid syntax", build_no_challenge_reason_for_all(context, &rejections))
}

pub async fn check_characters(context: &ServerContext) -> CheckOutput {
    let rejections = get_rejection_responses(context).await?;
    let mut evidence = EvidenceCollector::default();
    for response in get_challenge_responses(context, &rejections).await.iter().filter(has_bearer_challenge) {
        let challenge = response.challenge();
        // An unescaped quote is a syntax error, which `challenge.grammar` reports.
        let is_well_quoted = challenge.defects.iter().all(|defect| defect.is_tolerated());
        for name in ["scope", "error", "error_description", "error_uri"] {
            let value = challenge.get_bearer_value(name).unwrap_or_default();
            let unprintable = value.chars().find(|character| !(' '..='~').contains(character));
            let escaped = value.chars().find(|character| is_well_quoted && "\"\\".contains(*character));
            let error = unprintable.or(escaped).map(|character| {
                format!("The challenge's {name} parameter contains the invalid character {character:?}")
            });
            let is_warning_only = unprintable.is_none() && name == "error_description";
            assert_challenge(
                &mut evidence,
                response,
                "printable ASCII without quotes or backslashes",
                error,
                is_warning_only,
            );
        }
    }
    evidence.build_verdict_or(
        "Each challenge parameter contained only allowed ASCII characters",
        build_no_challenge_reason_for_all(context, &rejections),
    )
}

pub async fn check_pointer(context: &ServerContext) -> CheckOutput {
    let rejections = get_rejection_responses(context).await?;
    let mut evidence = EvidenceCollector::default();
    for response in rejections.iter_unauthorized_responses().filter(has_bearer_challenge) {
        let is_absent = response.challenge().get_bearer_value("resource_metadata").is_none();
        let error =
            is_absent.then(|| format!("The challenge for {} has no resource_metadata", response.request.describe()));
        assert_challenge(&mut evidence, response, "a resource_metadata parameter", error, false);
    }
    evidence.build_verdict_or(
        "Each challenge had resource_metadata",
        build_no_challenge_reason_for_all(context, &rejections),
    )
}

pub async fn check_pointer_works(context: &ServerContext) -> CheckOutput {
    const EXPECTED: &str = "one absolute URL that serves the protected resource metadata";
    let rejections = get_rejection_responses(context).await?;
    let mut evidence = EvidenceCollector::default();
    let is_rewritten = context.endpoint().significant_path() != context.address().significant_path();
    for (url, response) in get_metadata_urls(get_challenge_responses(context, &rejections).await.iter()) {
        if RawUri::parse_http(&url).is_none() {
            let summary =
                format!("The challenge's resource_metadata is {url:?}, which is not an absolute http or https URL");
            evidence
                .record_violation(summary, response, EXPECTED)
                .set_actual(format_challenge_header(response))
                .with_cause(Cause::InvalidMetadataUrl);
            continue;
        }
        let document = ResourceMetadata::from_fetch_result(
            MetadataSource::Challenge,
            context.documents.fetch_document(&url).await,
        );
        if let Some(no_verdict) = get_inconclusive_reason(&document.fetched) {
            evidence.record_no_verdict(no_verdict);
        } else if document.response().has_status(404) && is_rewritten && context.http.is_on_target(&url) {
            let reason =
                format!("A gateway rewrites this server's paths, so {url} can be tested only through the gateway");
            evidence.record_no_verdict(NoVerdict::not_tested(reason, "Audit the public URL"));
        } else if !document.is_found() {
            let summary = format!("The challenge's resource_metadata URL {url} returned {}", document.format_error());
            evidence.record_violation(summary, document.response(), EXPECTED).with_cause(Cause::InvalidMetadataUrl);
        } else if response.challenge().get_bearer_values("resource_metadata").any(|other| other != url) {
            let summary =
                "The challenge has two different resource_metadata URLs, and clients differ in which one they use";
            evidence
                .record_violation(summary, response, EXPECTED)
                .set_actual(format_challenge_header(response))
                .set_warn_only();
        } else {
            evidence.record_pass(document.response(), EXPECTED);
        }
    }
    evidence.build_verdict_or(
        "The resource_metadata URL returned the metadata",
        NoVerdict::not_applicable("No challenge has a resource_metadata parameter"),
    )
}

pub async fn check_no_error_when_anonymous(context: &ServerContext) -> CheckOutput {
    let rejections = get_rejection_responses(context).await?;
    let mut evidence = EvidenceCollector::default();
    let basic_scheme_responses = rejections.other_schemes.iter().take(1).map(|attempt| &attempt.response);
    for response in rejections.unauthenticated.iter().chain(basic_scheme_responses).filter(has_bearer_challenge) {
        let challenge = response.challenge();
        let error_parameter = ["error", "error_description", "error_uri"]
            .into_iter()
            .find(|name| challenge.get_bearer_value(name).is_some());
        let error = error_parameter
            .map(|name| format!("The MCP server's challenge includes {name} although the request had no bearer token"));
        assert_challenge(&mut evidence, response, "a challenge without error details", error, false);
    }
    evidence.build_verdict_or(
        "The challenge had no error details",
        build_no_challenge_reason(context, rejections.unauthenticated.iter(), CheckId::CHALLENGE_ANONYMOUS),
    )
}

pub async fn check_invalid_token_error(context: &ServerContext) -> CheckOutput {
    let rejections = get_rejection_responses(context).await?;
    let mut evidence = EvidenceCollector::default();
    let rejected_responses: Vec<_> = rejections
        .iter_invalid_token_attempts()
        .filter(|attempt| !attempt.is_malformed && attempt.classify_response() != ResponseClass::Accepted)
        .map(|attempt| &attempt.response)
        .collect();
    for response in
        rejected_responses.iter().copied().filter(|response| response.has_status(401)).filter(has_bearer_challenge)
    {
        let error = match response.challenge().get_bearer_value("error") {
            Some("invalid_token") => None,
            Some(other) => {
                Some(format!("The MCP server rejects an invalid token with error {other:?} instead of invalid_token"))
            }
            None => Some("The MCP server rejects an invalid token without an error parameter in the challenge".into()),
        };
        assert_challenge(&mut evidence, response, "error=\"invalid_token\"", error, false);
    }
    let fallback = if rejected_responses.is_empty() {
        build_no_rejection_reason(context)
    } else {
        build_no_challenge_reason(context, rejected_responses.into_iter(), CheckId::CHALLENGE_BAD_TOKEN)
    };
    evidence.build_verdict_or("Each challenge for an invalid token had error=\"invalid_token\"", fallback)
}

pub async fn check_scope(context: &ServerContext) -> CheckOutput {
    let unauthenticated_responses: Vec<_> =
        context.get_primary_operations()?.iter().map(|operation| &operation.unauthenticated_response).collect();
    let has_scopes = !context.discovery.scopes().is_empty()
        || context.get_authentication().is_ok_and(|authentication| !authentication.scopes.is_empty());
    if !has_scopes && context.unauthenticated.get_challenge_scopes().is_empty() {
        return Err(NoVerdict::not_applicable("The MCP server advertises no scopes"));
    }
    let mut evidence = EvidenceCollector::default();
    for response in unauthenticated_responses.iter().copied().filter(has_bearer_challenge) {
        let error = response.challenge().scopes().is_empty().then(|| {
            "The MCP server's challenge has no scope parameter, so clients request every scope in scopes_supported"
                .into()
        });
        assert_challenge(&mut evidence, response, "a scope parameter", error, false);
    }
    evidence.build_verdict_or(
        "The challenge had a scope parameter",
        build_no_challenge_reason(context, unauthenticated_responses.into_iter(), CheckId::CHALLENGE_ANONYMOUS),
    )
}
