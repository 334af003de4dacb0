//! JSON-RPC calls.

use serde_json::{Value, json};

use crate::text::truncate_text;

/// The name of a tool, prompt or resource that no server has, so that requesting it has no side effects.
pub const NONEXISTENT_NAME: &str = "no-such-name-0f3a";

#[derive(Debug, Clone, PartialEq)]
pub struct RpcCall {
    pub method: &'static str,
    pub params: Value,
    /// Arguments that 2026-07-28 mirrors into `Mcp-Param-…` headers.
    pub header_arguments: Vec<(String, String)>,
}

impl RpcCall {
    pub fn new(method: &'static str, params: Value) -> Self {
        Self { method, params, header_arguments: Vec::new() }
    }

    pub fn without_params(method: &'static str) -> Self {
        Self::new(method, json!({}))
    }

    /// The name of the tool or prompt, or the URI of the resource.
    pub fn item_name(&self) -> Option<&str> {
        self.params["name"].as_str().or(self.params["uri"].as_str())
    }

    /// Whether the call targets a tool, resource or prompt other than `NONEXISTENT_NAME`.
    pub fn names_existing_item(&self) -> bool {
        self.item_name().is_some_and(|item_name| !item_name.contains(NONEXISTENT_NAME))
    }

    pub fn is_handshake(&self) -> bool {
        matches!(self.method, "initialize" | "server/discover")
    }

    pub fn format_label(&self) -> String {
        self.item_name()
            .map_or(self.method.into(), |item_name| format!("{} {}", self.method, truncate_text(item_name, 80)))
    }

    pub fn for_unknown_tool() -> Self {
        Self::new("tools/call", json!({"name": NONEXISTENT_NAME, "arguments": {}}))
    }

    /// Builds the calls that have no side effects on any server.
    pub fn build_side_effect_free_calls(capabilities: &Value) -> Vec<Self> {
        let listings = [("resources", "resources/list"), ("prompts", "prompts/list")];
        let supported_listings = listings.into_iter().filter(|(capability, _)| capabilities[capability].is_object());
        [Self::without_params("tools/list"), Self::for_unknown_tool()]
            .into_iter()
            .chain(supported_listings.map(|(_, method)| Self::without_params(method)))
            .collect()
    }

    pub fn build_completion(capabilities: &Value, reference: &Value, argument: &str) -> Option<Self> {
        let params = json!({"ref": reference, "argument": {"name": argument, "value": "a"}});
        capabilities["completions"].is_object().then(|| Self::new("completion/complete", params))
    }

    pub fn build_subscription(capabilities: &Value, params: &Value) -> Option<Self> {
        (capabilities["resources"]["subscribe"] == true).then(|| Self::new("resources/subscribe", params.clone()))
    }

    /// Returns a display name, such as `tool search`.
    pub fn format_name(&self) -> String {
        let (kind, _) = self.method.split_once('/').unwrap_or_default();
        let get_completion_target = || self.params["ref"]["name"].as_str().or(self.params["ref"]["uri"].as_str());
        format!(
            "{} {}",
            kind.trim_end_matches('s'),
            truncate_text(self.item_name().or_else(get_completion_target).unwrap_or_default(), 120)
        )
    }
}
