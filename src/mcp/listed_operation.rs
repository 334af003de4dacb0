//! Builds calls for the tools, resources and prompts that a server lists.

use serde_json::{Map, Value, json};

use super::{arguments, call::RpcCall};

const MAX_COMPLETIONS_PER_PROMPT: usize = 4;

pub struct ListedOperation {
    pub call: RpcCall,
    /// The same call with its optional arguments too, if it has any.
    pub call_with_optional_arguments: Option<RpcCall>,
    /// Calls that may reach other code paths: argument variants, completions and subscriptions.
    pub branch_calls: Vec<RpcCall>,
    /// Whether the user specified it with `--call`.
    pub is_user_specified: bool,
    pub runs_as_task: bool,
}

/// A listed tool. Its schema stays text until it is needed, since that is far smaller.
#[derive(Default)]
pub struct Tool {
    pub name: String,
    pub is_read_only: bool,
    schema: String,
    runs_as_task: bool,
}

/// The remaining bytes of memory for generated arguments. A small schema can require large arguments.
pub struct ArgumentBudget(pub usize);

impl ArgumentBudget {
    pub fn try_reserve(&mut self, call: &RpcCall) -> bool {
        self.0 = self.0.saturating_sub(estimate_size(&call.params));
        self.0 > 0
    }
}

fn estimate_size(value: &Value) -> usize {
    /// The size of a map's first node.
    const OBJECT_OVERHEAD_BYTES: usize = 640;
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(estimate_size).sum(),
            Value::Object(fields) => {
                OBJECT_OVERHEAD_BYTES
                    + fields.iter().map(|(name, field)| name.len() + estimate_size(field)).sum::<usize>()
            }
            _ => 0,
        }
}

impl ListedOperation {
    fn from_call(call: RpcCall) -> Self {
        Self {
            call,
            call_with_optional_arguments: None,
            branch_calls: Vec::new(),
            is_user_specified: false,
            runs_as_task: false,
        }
    }
}

impl Tool {
    pub fn from_json(tool: &Value) -> Option<Self> {
        Some(Self {
            name: tool["name"].as_str()?.into(),
            is_read_only: tool["annotations"]["readOnlyHint"] == true,
            schema: tool["inputSchema"].to_string(),
            runs_as_task: matches!(tool["execution"]["taskSupport"].as_str(), Some("optional" | "required")),
        })
    }

    pub fn from_name(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Builds the tool's calls, with as many branch calls as fit in `budget`.
    pub fn build_operation(
        &self,
        configured_arguments: Option<&Map<String, Value>>,
        budget: &mut ArgumentBudget,
    ) -> ListedOperation {
        let schema = &serde_json::from_str(&self.schema).unwrap_or_default();
        let build_call = |arguments: Value| RpcCall {
            header_arguments: arguments::build_mirrored_headers(schema, &arguments),
            ..RpcCall::new("tools/call", json!({"name": self.name, "arguments": arguments}))
        };
        let base_call = build_call(configured_arguments.map_or_else(
            || arguments::build_arguments(schema, false),
            |configured_arguments| configured_arguments.clone().into(),
        ));
        let full_call = configured_arguments
            .is_none()
            .then(|| build_call(arguments::build_arguments(schema, true)))
            .filter(|full_call| *full_call != base_call);
        let variants =
            (budget.0 > 0).then(|| arguments::build_argument_variants(schema)).into_iter().flatten().map(build_call);
        let mut branches: Vec<_> = full_call
            .iter()
            .cloned()
            .chain(variants)
            .filter(|branch| *branch != base_call && budget.try_reserve(branch))
            .collect();
        branches.dedup();
        ListedOperation {
            call: base_call,
            call_with_optional_arguments: full_call,
            branch_calls: branches,
            is_user_specified: false,
            runs_as_task: self.runs_as_task,
        }
    }
}

pub fn parse_resource(resource: &Value, capabilities: &Value) -> Option<ListedOperation> {
    let params = json!({"uri": resource["uri"].as_str()?});
    let branches = Vec::from_iter(RpcCall::build_subscription(capabilities, &params));
    Some(ListedOperation {
        branch_calls: branches,
        ..ListedOperation::from_call(RpcCall::new("resources/read", params))
    })
}

pub fn parse_template(template: &Value, capabilities: &Value) -> Option<ListedOperation> {
    let template = template["uriTemplate"].as_str()?;
    let variable = template
        .split(['{', '}'])
        .nth(1)
        .unwrap_or_default()
        .trim_matches(|character: char| "+#./;?&*".contains(character));
    let completion =
        RpcCall::build_completion(capabilities, &json!({"type": "ref/resource", "uri": template}), variable);
    let call = RpcCall::new("resources/read", json!({"uri": arguments::expand_template(template)}));
    Some(ListedOperation { branch_calls: Vec::from_iter(completion), ..ListedOperation::from_call(call) })
}

pub fn parse_prompt(prompt: &Value, capabilities: &Value) -> Option<ListedOperation> {
    let (name, declared) = (prompt["name"].as_str()?, || prompt["arguments"].as_array().into_iter().flatten());
    let required = declared().filter(|argument| argument["required"] == true);
    let arguments: Map<_, _> = required
        .filter_map(|argument| Some((argument["name"].as_str()?.into(), arguments::PLACEHOLDER_ARGUMENT.into())))
        .collect();
    let reference = json!({"type": "ref/prompt", "name": name});
    let completion = |argument: &Value| RpcCall::build_completion(capabilities, &reference, argument["name"].as_str()?);
    let call = RpcCall::new("prompts/get", json!({"name": name, "arguments": arguments}));
    Some(ListedOperation {
        branch_calls: declared().take(MAX_COMPLETIONS_PER_PROMPT).filter_map(completion).collect(),
        ..ListedOperation::from_call(call)
    })
}
