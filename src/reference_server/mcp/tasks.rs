//! Tool calls run as tasks, each visible to one user.

use serde_json::{Value, json};

use super::{call_context::CallContext, error::RpcError, records::Task, tools};
use crate::reference_server::{behaviors::TransportFault::*, random::generate_random_id};

/// The only revision whose core specification includes tasks.
pub const REVISION: &str = "2025-11-25";

pub fn is_supported(call: &CallContext) -> bool {
    call.request.header("mcp-protocol-version") == Some(REVISION)
}

pub async fn start_task(call: &CallContext<'_>) -> Result<Value, RpcError> {
    let result = tools::call_tool(call).await?;
    let (id, now) = (generate_random_id(), jiff::Timestamp::now().to_string());
    let state = json!({ "taskId": id, "status": "working", "createdAt": now, "lastUpdatedAt": now, "ttl": null });
    call.server.tasks.insert(id, Task { owner: call.caller.user.clone(), state: state.clone(), result });
    Ok(json!({ "task": state }))
}

pub fn list_tasks(call: &CallContext) -> Value {
    let tasks = call.server.tasks.lock();
    let visible_tasks =
        tasks.values().filter(|task| task.owner == call.caller.user || call.server.behaviors.has(TaskListUnfiltered));
    json!({ "tasks": visible_tasks.map(|task| &task.state).collect::<Vec<_>>() })
}

/// Handles `tasks/get`, `tasks/result` and `tasks/cancel`.
pub fn handle_task_method(call: &CallContext) -> Result<Value, RpcError> {
    let mut tasks = call.server.tasks.lock();
    let is_unchecked = call
        .server
        .behaviors
        .is_any_triggered([(TasksUnowned, true), (TaskResultUnowned, call.message.method() == "tasks/result")]);
    let task = tasks
        .get_mut(call.message.params()["taskId"].as_str().unwrap_or_default())
        .filter(|task| task.owner == call.caller.user || is_unchecked)
        .ok_or_else(|| RpcError::invalid_params("No such task"))?;
    match (call.message.method(), task.state["status"].as_str()) {
        ("tasks/get", _) => Ok(task.state.clone()),
        ("tasks/result", Some("working" | "completed")) => {
            task.state["status"] = "completed".into();
            Ok(task.result.clone())
        }
        ("tasks/cancel", Some("working")) => {
            task.state["status"] = "cancelled".into();
            Ok(task.state.clone())
        }
        _ => Err(RpcError::invalid_params("The task has ended")),
    }
}
