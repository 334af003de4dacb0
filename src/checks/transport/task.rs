//! Checks that a user cannot access another user's task.

use serde_json::json;

use crate::{
    http::{Era, RpcResponse},
    mcp::{RpcCall, is_rejection},
    model::Severity,
    target::{ServerContext, TargetOperation, get_inventory},
    tokens::acquire_second_user_token,
    verdict::{Cause, CheckOutput, EvidenceCollector, NoVerdict},
};

pub async fn check_task_owner(context: &ServerContext) -> CheckOutput {
    let authentication = context.require_protected_server()?;
    let offers_tasks = authentication.handshakes[0].capabilities()["tasks"]["requests"]["tools"]["call"].is_object();
    let protocol = authentication
        .get_protocol(Era::Legacy)
        .filter(|_| offers_tasks)
        .ok_or_else(|| NoVerdict::not_applicable("The MCP server does not run tools as tasks"))?;
    let inventory = get_inventory(context).await?;
    let task_operation = inventory.operations.iter().find(|task_operation| task_operation.runs_as_task);
    let mut start_call = task_operation
        .ok_or_else(|| {
            NoVerdict::not_tested(
                "No tool that may be called runs as a task",
                "Name a tool that runs as a task with --call",
            )
        })?
        .call
        .clone();
    let second_user_token = acquire_second_user_token(context.tokens()).await?;
    start_call.params["task"] = json!({"ttl": 60_000});
    let start_response = context.mcp.send_call(protocol, &start_call, Some(&authentication.token)).await;
    let task_id = start_response.result()["task"]["taskId"].take();
    if !task_id.is_string() {
        return Err(
            NoVerdict::inconclusive("The MCP server did not start a task").with_evidence(&start_response, "a task")
        );
    }
    let handshake = context.mcp.open_session(protocol, Some(&second_user_token)).await;
    let second_user_protocol = handshake.protocol.as_ref().ok_or_else(|| {
        NoVerdict::inconclusive("The MCP server did not open a session for the second user")
            .with_evidence(&handshake.response, "200 and a result")
    })?;

    let build_task_call = |method| RpcCall::new(method, json!({"taskId": task_id}));
    let send_as_second_user = async |call: RpcCall| {
        let request =
            context.mcp.build_request(second_user_protocol, &call).bearer(&second_user_token).with_full_response_body();
        (context.mcp.send(request).await, call.method)
    };
    let mut responses = vec![
        send_as_second_user(RpcCall::without_params("tasks/list")).await,
        send_as_second_user(build_task_call("tasks/get")).await,
    ];
    // A task cannot be cancelled once its result has been read, nor read once cancelled.
    let second_task_id =
        context.mcp.send_call(protocol, &start_call, Some(&authentication.token)).await.result()["task"]["taskId"]
            .take();
    let cancelled_task_id = if second_task_id.is_string() { &second_task_id } else { &task_id };
    responses.push(send_as_second_user(build_task_call("tasks/result")).await);
    responses.push(send_as_second_user(RpcCall::new("tasks/cancel", json!({"taskId": cancelled_task_id}))).await);
    let control = context.mcp.send_call(protocol, &build_task_call("tasks/get"), Some(&authentication.token)).await;
    let operation =
        TargetOperation::new(second_user_protocol.clone(), build_task_call("tasks/get"), start_response, None);
    let cause = operation.get_acceptance_cause(&context.mcp, Cause::Independent).await;
    let mut evidence = EvidenceCollector::default();
    for (response, method) in responses {
        let is_tool_error = matches!(response.rpc_response, RpcResponse::ToolError(_)) && !is_rejection(&response);
        let exposes_task = (response.has_result() || (method == "tasks/result" && is_tool_error))
            && (method != "tasks/list" || response.body.contains(&task_id.to_string()));
        if let Some(violation) = evidence.assert_response(
            !exposes_task,
            format!("The MCP server gives access to another user's task through {method}"),
            &response,
            "an error, or a list without the task",
        ) {
            violation.with_severity(Severity::High).with_control(&control).with_cause(cause.clone());
        }
    }
    if !control.has_result() && context.mcp.sessions.is_limited() {
        evidence.record_no_verdict(NoVerdict::for_session_limit());
    } else if !control.has_result() {
        evidence.record_no_verdict(
            NoVerdict::inconclusive("The MCP server did not return the task to its owner either")
                .with_evidence(&control, "the task"),
        );
    }
    evidence.build_verdict("The MCP server gave access to the task only to its owner")
}
