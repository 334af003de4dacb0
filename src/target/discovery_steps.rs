//! The steps that a client takes from a URL to an accepted token, for display in reports.

use super::context::ServerContext;
use crate::{
    model::{DiscoveryStep, StepState},
    oauth::MetadataSource,
    syntax::uri::RawUri,
    text::truncate_text,
};

/// A step's URL, whether it succeeded, and a detail message. `None` if the step was not reached.
type StepResult = Option<(Option<String>, bool, String)>;

pub fn build_discovery_steps(context: &ServerContext) -> Vec<DiscoveryStep> {
    let steps = [
        ("The endpoint requires a token", evaluate_challenge_step(context)),
        ("The resource metadata is found", evaluate_metadata_step(context)),
        ("The metadata identifies this server", evaluate_resource_step(context)),
        ("The authorization server is found", evaluate_issuer_step(context)),
        ("A valid token is accepted", evaluate_token_step(context)),
    ];
    let build_step = |(title, result): (&str, StepResult)| {
        let state = result
            .as_ref()
            .map_or(StepState::NotReached, |(_, is_ok, _)| if *is_ok { StepState::Ok } else { StepState::Broken });
        let (url, _, detail) = result.unwrap_or((None, false, "Not attempted".into()));
        DiscoveryStep {
            title: title.into(),
            url: url.map(|url| truncate_text(&url, 300)),
            state,
            detail: truncate_text(&detail, 300),
        }
    };
    steps.map(build_step).into()
}

fn evaluate_challenge_step(context: &ServerContext) -> StepResult {
    let response = context
        .get_first_primary_operation()
        .map_or(&context.unauthenticated.attempts[0].response, |operation| &operation.unauthenticated_response);
    let has_challenge = response.header("www-authenticate").is_some();
    let challenge = if has_challenge {
        " and a challenge"
    } else if response.has_status(401) {
        " and no challenge"
    } else {
        ""
    };
    let status = if response.has_status(401) { "401".into() } else { response.describe() };
    Some((
        Some(context.options.url.clone()),
        response.has_status(401) && has_challenge,
        format!("{} got {status}{challenge}", response.request.label),
    ))
}

fn evaluate_metadata_step(context: &ServerContext) -> StepResult {
    // A client that receives a `resource_metadata` URL does not fall back to the well-known URLs.
    let first = context.discovery.documents.first()?;
    let document =
        if first.source == MetadataSource::Challenge { first } else { context.discovery.primary().unwrap_or(first) };
    let detail = match document.source {
        _ if !document.is_found() => document.format_error(),
        MetadataSource::Challenge => "At the challenge's resource_metadata URL".into(),
        MetadataSource::Path | MetadataSource::Root => "At the well-known URL".into(),
    };
    Some((Some(document.fetched.url.clone()), document.is_found(), detail))
}

fn evaluate_resource_step(context: &ServerContext) -> StepResult {
    let resource = &context.discovery.primary()?.json["resource"];
    let uri_match = resource.as_str().and_then(RawUri::parse).map(|uri| uri.match_endpoint(&context.endpoint()));
    let is_ok = uri_match.is_some_and(|uri_match| uri_match != crate::syntax::uri::UriMatch::Different);
    Some((None, is_ok, format!("resource is {resource}")))
}

fn evaluate_issuer_step(context: &ServerContext) -> StepResult {
    context.discovery.primary()?;
    let Some(issuer) = context.discovery.issuers.first() else {
        return Some((None, false, "The metadata lists no authorization server".into()));
    };
    let declared_issuer = &issuer.metadata["issuer"];
    Some(match issuer.metadata_fetch() {
        Some(found) if *declared_issuer == issuer.name => {
            (Some(found.url.clone()), true, format!("issuer is {declared_issuer}"))
        }
        Some(found) => {
            (Some(found.url.clone()), false, format!("issuer is {declared_issuer}, but {:?} is listed", issuer.name))
        }
        None => (
            Some(issuer.name.clone()),
            false,
            issuer.attempts.first().map_or("Not a valid issuer URL".into(), |first| first.response.describe()),
        ),
    })
}

fn evaluate_token_step(context: &ServerContext) -> StepResult {
    context.get_primary_operations().ok()?;
    match context.get_authentication_or_diagnosis() {
        Ok(_) => Some((None, true, "A protected operation accepted the token".into())),
        Err(no_verdict) => no_verdict.skip.is_none().then_some((None, false, no_verdict.reason)),
    }
}
