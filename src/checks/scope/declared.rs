//! Checks the scope rules that the operator declares with `--tool-scope` and `--scope-implies`.

use crate::{
    mcp::ResponseClass,
    model::Severity,
    target::{
        ServerContext, TokenAttempt, build_tool_operations, exclude_scopes, get_base_scopes, get_scope_operations,
        get_tool_scope_attempts, repeat_control_requests, send_with_exact_scopes,
    },
    tokens::extend_scopes,
    verdict::{Cause, CheckOutput, EvidenceCollector, NoVerdict},
};

pub async fn check_per_tool(context: &ServerContext) -> CheckOutput {
    context.require_protected_server()?;
    let mut evidence = EvidenceCollector::default();
    for attempts in &get_tool_scope_attempts(context).await.0 {
        let Ok(attempts) = attempts.as_ref().inspect_err(|reason| evidence.record_no_verdict((*reason).clone())) else {
            continue;
        };
        for attempt @ TokenAttempt { operation, response, .. } in attempts {
            let summary = format!(
                "The MCP server does not reject {}, although a declared scope is missing",
                response.request.describe()
            );
            if let Some(violation) = evidence.assert_response(
                attempt.classify_response() == ResponseClass::Rejected,
                summary,
                response,
                "403",
            ) {
                violation
                    .with_severity(Severity::High)
                    .with_control(operation.control.as_ref())
                    .with_cause(operation.get_acceptance_cause(&context.mcp, Cause::AcceptedWithoutScope).await);
            }
        }
    }
    repeat_control_requests(context, [context.get_first_primary_operation()?], &mut evidence).await;
    evidence.build_verdict_or(
        "The MCP server required each declared scope of each tool",
        NoVerdict::not_tested("No tool's scopes are declared", "Pass --tool-scope TOOL=SCOPES"),
    )
}

pub async fn check_hierarchy(context: &ServerContext) -> CheckOutput {
    context.require_protected_server()?;
    let mut evidence = EvidenceCollector::default();
    for (broad, narrower) in &context.options.scope_hierarchy {
        let mut operations = get_scope_operations(context).await?.get_accepted_operations();
        let mut all_required_scopes = get_base_scopes(context)?;
        for (tool, required_scopes) in context
            .options
            .tool_scopes
            .iter()
            .filter(|(_, required_scopes)| required_scopes.iter().any(|scope| narrower.contains(scope)))
        {
            operations.extend(build_tool_operations(context, tool, required_scopes).await?.0);
            extend_scopes(&mut all_required_scopes, required_scopes.iter().cloned());
        }
        let mut scopes = exclude_scopes(context, &all_required_scopes, narrower);
        // A real authorization server grants its default scopes if none is requested.
        if scopes.is_empty() && context.tokens().get_trusted_mock_issuer().is_err() {
            scopes = get_base_scopes(context)?;
        }
        // The broad scope can be tested only on operations that are rejected without the narrower scopes.
        let rejected_attempts = send_with_exact_scopes(context, &operations, &scopes)
            .await?
            .into_iter()
            .filter(|attempt| attempt.classify_response() == ResponseClass::Rejected);
        let operations: Vec<_> = rejected_attempts.map(|attempt| attempt.operation).collect();
        scopes.push(broad.clone());
        for attempt in send_with_exact_scopes(context, &operations, &scopes).await? {
            let summary = format!(
                "The MCP server does not accept scope `{broad}` in place of `{}`, which --scope-implies declares that it includes",
                narrower.join(" ")
            );
            if let Some(violation) = evidence.assert_response(
                attempt.classify_response() == ResponseClass::Accepted,
                summary,
                &attempt.response,
                "the operation to run",
            ) {
                violation.with_control(attempt.operation.control.as_ref());
            }
        }
    }
    let reason = if context.options.scope_hierarchy.is_empty() {
        "No scope hierarchy is declared"
    } else {
        "No tested operation requires the narrower scopes"
    };
    evidence.build_verdict_or(
        "The MCP server accepted each broad scope in place of its narrower scopes",
        NoVerdict::not_tested(
            reason,
            "Pass --scope-implies BROAD=NARROWER, and --tool-scope for a tool that needs them",
        ),
    )
}
