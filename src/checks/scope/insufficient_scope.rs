//! Checks the response to a token with insufficient scope, and the step-up authorization that follows it.

use std::sync::Arc;

use futures_util::future::join_all;

use crate::{
    catalog::CheckId,
    checks::common::{headers::format_challenge_header, metadata::require_documents},
    http::{Era, HttpResponse},
    mcp::reached_handler,
    oauth::get_metadata_urls,
    target::{
        ServerContext, StepUpSequence, StepUpSequences, TargetOperation, get_insufficient_scope_attempts,
        get_scope_operations, get_scope_rejections, send_to_operations,
    },
    tokens::{acquire_token_with_scopes, extend_scopes},
    verdict::{Cause, CheckOutput, EvidenceCollector, NoVerdict},
};

/// The number of challenges for one operation after which a client would stop retrying.
const MAX_STEP_UP_CHALLENGES: usize = 4;

pub async fn check_status(context: &ServerContext) -> CheckOutput {
    let mut evidence = EvidenceCollector::default();
    for response in get_scope_rejections(context).await? {
        let summary = format!(
            "The MCP server responds to insufficient scope with {}, so clients do not request more scopes",
            response.describe()
        );
        evidence.assert_response(response.has_status(403), summary, &response, "403");
    }
    evidence.build_verdict("The MCP server returned 403 for each token with insufficient scope")
}

/// Evaluates the parameter `name` in the Bearer challenge of each 403 response.
async fn evaluate_challenge_parameter(
    context: &ServerContext,
    name: &str,
    expected: &str,
    is_valid: impl Fn(&str) -> bool,
) -> CheckOutput {
    let forbidden_responses: Vec<_> =
        get_scope_rejections(context).await?.into_iter().filter(|response| response.has_status(403)).collect();
    let mut evidence = EvidenceCollector::default();
    let mut fallback_reason =
        NoVerdict::blocked_by(CheckId::SCOPE_STATUS, "The MCP server never returned 403 for insufficient scope");
    for response in forbidden_responses {
        let challenge = response.challenge();
        if challenge.bearer_challenges().next().is_some() {
            if let Some(violation) = evidence.assert_response(
                challenge.get_bearer_value(name).is_some_and(&is_valid),
                format!("The MCP server's 403 challenge lacks {expected}"),
                &response,
                expected,
            ) {
                violation.set_actual(format_challenge_header(&response)).with_cause(Cause::Independent);
            }
        } else if name == "error" {
            evidence
                .record_violation("The MCP server's 403 response has no Bearer challenge", &response, expected)
                .with_cause(Cause::ChallengeAlwaysAbsent);
        } else {
            fallback_reason =
                NoVerdict::blocked_by(CheckId::SCOPE_ERROR, "The MCP server's 403 response has no Bearer challenge");
        }
    }
    evidence.build_verdict_or(format!("Each 403 challenge from the MCP server had {expected}"), fallback_reason)
}

pub async fn check_error(context: &ServerContext) -> CheckOutput {
    evaluate_challenge_parameter(context, "error", "error=\"insufficient_scope\"", |error_code| {
        error_code == "insufficient_scope"
    })
    .await
}

pub async fn check_names_scope(context: &ServerContext) -> CheckOutput {
    evaluate_challenge_parameter(context, "scope", "a scope parameter", |scope| !scope.trim().is_empty()).await
}

pub async fn check_pointer(context: &ServerContext) -> CheckOutput {
    require_documents(&context.discovery)?;
    if get_metadata_urls(context.unauthenticated.rejections().map(|attempt| &attempt.response)).is_empty() {
        return Err(NoVerdict::not_applicable(
            "The MCP server's 401 challenges have no resource_metadata parameter either, so clients use the well-known URL",
        ));
    }
    evaluate_challenge_parameter(context, "resource_metadata", "a resource_metadata parameter", |_| true).await
}

async fn run_step_up(
    context: &ServerContext,
    operation: &TargetOperation,
    mut scopes: Vec<String>,
    mut last_response: HttpResponse,
) -> Result<StepUpSequence, NoVerdict> {
    let mut challenges = Vec::new();
    while last_response.has_status(403)
        && !last_response.challenge().scopes().is_empty()
        && challenges.len() < MAX_STEP_UP_CHALLENGES
    {
        challenges.push(last_response.clone());
        if !extend_scopes(&mut scopes, last_response.challenge().scopes()) {
            break;
        }
        last_response = send_with_scopes(context, operation, &scopes).await?;
    }
    Ok(StepUpSequence { challenges, last_response, scopes })
}

async fn send_with_scopes(
    context: &ServerContext,
    operation: &TargetOperation,
    scopes: &[String],
) -> Result<HttpResponse, NoVerdict> {
    let (token, granted) = acquire_token_with_scopes(context.tokens(), scopes).await?;
    if scopes.iter().any(|scope| !granted.contains(scope)) {
        return Err(NoVerdict::not_tested(
            "The authorization server did not grant the scopes that the 403 challenge named",
            context.tokens().get_mock_issuer_hint(),
        ));
    }
    Ok(send_to_operations(context, std::slice::from_ref(operation), &token).await.remove(0).response)
}

/// Runs step-up as a client would: first for the server-wide scopes, then from those for each listed operation.
async fn get_step_up_sequences(context: &ServerContext) -> Result<Arc<StepUpSequences>, NoVerdict> {
    get_scope_rejections(context).await?;
    // The rules on challenges are strictest in the newest era.
    let modern_operation = context
        .get_primary_operations()?
        .into_iter()
        .find(|primary_operation| primary_operation.protocol.era == Era::Modern);
    let (scope_operations, primary_operation) =
        (get_scope_operations(context).await?, modern_operation.unwrap_or(context.get_first_primary_operation()?));
    let run_sequences = || async {
        let server_attempts = get_insufficient_scope_attempts(context).await.ok();
        let first_response = server_attempts
            .iter()
            .flat_map(|scope_attempts| scope_attempts.iter_token_attempts())
            .find(|attempt| attempt.operation.is_same_call(primary_operation))
            .map(|attempt| attempt.response.clone());
        let initial_sequence = match first_response {
            Some(first_response) => Some(run_step_up(context, primary_operation, Vec::new(), first_response).await),
            None => None,
        };
        let base_scopes = initial_sequence
            .iter()
            .flatten()
            .find(|initial_sequence| reached_handler(&initial_sequence.last_response))
            .map(|initial_sequence| &initial_sequence.scopes);
        let operation_step_up = |operation: TargetOperation| async move {
            let base_scopes = base_scopes?;
            Some(
                async {
                    run_step_up(
                        context,
                        &operation,
                        base_scopes.clone(),
                        send_with_scopes(context, &operation, base_scopes).await?,
                    )
                    .await
                }
                .await,
            )
        };
        let is_secondary_operation = |operation: &&TargetOperation| {
            operation.protocol.era == primary_operation.protocol.era
                && operation.call.names_existing_item()
                && operation.call != primary_operation.call
        };
        let operation_step_up = join_all(
            scope_operations
                .0
                .iter()
                .filter(is_secondary_operation)
                .cloned()
                .map(operation_step_up)
                .collect::<Vec<_>>(),
        )
        .await;
        StepUpSequences(initial_sequence.into_iter().chain(operation_step_up.into_iter().flatten()).collect())
    };
    Ok(context.shared.step_up_sequences.get_or_compute(run_sequences).await)
}

/// Applies `evaluate_sequence` to each step-up sequence that has at least one challenge.
async fn evaluate_step_up_sequences(
    context: &ServerContext,
    pass_summary: &str,
    evaluate_sequence: impl Fn(&StepUpSequence, &mut EvidenceCollector),
) -> CheckOutput {
    let mut evidence = EvidenceCollector::default();
    let mut fallback_reason = NoVerdict::not_applicable("No 403 challenge named a scope to request");
    for sequence in &get_step_up_sequences(context).await?.0 {
        match sequence {
            Ok(sequence) if !sequence.challenges.is_empty() => evaluate_sequence(sequence, &mut evidence),
            Ok(_) => {}
            Err(reason) => fallback_reason = reason.clone(),
        }
    }
    evidence.build_verdict_or(pass_summary, fallback_reason)
}

pub async fn check_step_up(context: &ServerContext) -> CheckOutput {
    evaluate_step_up_sequences(
        context,
        "The MCP server accepted a token with the scopes that its 403 challenges named",
        |sequence, evidence| {
            let summary = format!(
                "The MCP server still rejects {}, which has the scopes that its 403 challenge named",
                sequence.last_response.request.describe()
            );
            if let Some(violation) = evidence.assert_response(
                reached_handler(&sequence.last_response),
                summary,
                &sequence.last_response,
                "the operation to run",
            ) {
                violation.set_actual(format_challenge_header(&sequence.last_response));
            }
        },
    )
    .await
}

pub async fn check_one_challenge(context: &ServerContext) -> CheckOutput {
    evaluate_step_up_sequences(
        context,
        "The MCP server named all required scopes in the first 403 challenge of each operation",
        |sequence, evidence| {
            let (first_response, latest_response) =
                (&sequence.challenges[0], &sequence.challenges[sequence.challenges.len() - 1]);
            let is_single = first_response.challenge().scopes() == latest_response.challenge().scopes();
            let summary = format!(
                "The MCP server sends {} successive challenges to name the scopes for {}",
                sequence.challenges.len(),
                sequence.last_response.request.label
            );
            if let Some(violation) =
                evidence.assert_response(is_single, summary, latest_response, "every required scope in the first 403")
            {
                violation.set_actual(format_challenge_header(latest_response));
            }
        },
    )
    .await
}
