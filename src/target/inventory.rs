//! The server's tools, resources and prompts, and which of them a run may use.

use std::collections::HashSet;

use futures_util::future::join4;
use serde_json::{Value, json};

use crate::{
    http::{HttpResponse, Token},
    mcp::{
        ArgumentBudget, HandshakeResult, ListedOperation, McpClient, ProtocolContext, RpcCall, Tool, parse_prompt,
        parse_resource, parse_template, reached_handler,
    },
    options::ServerOptions,
    text::{compute_digest, truncate_text},
    verdict::NoVerdict,
};

const MAX_PAGES: usize = 500;
const MAX_LISTED_ITEMS: usize = 10_000;
const MAX_TOOLS: usize = 1000;
const MAX_ARGUMENT_BYTES: usize = 8 << 20;
/// Applies separately to resources, templates and prompts.
const MAX_NON_TOOL_OPERATIONS: usize = 1000;

#[derive(Default)]
pub struct Inventory {
    /// The operations that may be called: user-specified tools, read-only tools, resources and prompts.
    pub operations: Vec<ListedOperation>,
    /// The name of each operation that is not called, and the reason.
    pub excluded: Vec<(String, String)>,
    /// The names in `excluded` that were excluded only because of a limit.
    pub dropped: Vec<String>,
    /// The reason that a listing is incomplete.
    pub incomplete_reason: Option<NoVerdict>,
}

impl Inventory {
    pub async fn fetch(
        mcp: &McpClient,
        options: &ServerOptions,
        handshake: &HandshakeResult,
        token: Option<&Token>,
    ) -> Self {
        let mut inventory = Self::default();

        let Some(protocol) = handshake.protocol.as_ref().filter(|_| options.auto_calls || !options.calls.is_empty())
        else {
            return inventory;
        };
        let capabilities = handshake.capabilities();
        let should_list = |capability: &str| options.auto_calls && capabilities[capability].is_object();
        let lister = ListingClient { mcp, protocol, token };
        // An entry takes far less memory as text than as calls, and few entries of a long listing are called.
        let as_text = |item: &Value| Some(item.to_string());
        let (tools, resources, templates, prompts) = join4(
            lister.fetch_listing(true, "tools/list", "tools", Tool::from_json),
            lister.fetch_listing(should_list("resources"), "resources/list", "resources", as_text),
            lister.fetch_listing(should_list("resources"), "resources/templates/list", "resourceTemplates", as_text),
            lister.fetch_listing(should_list("prompts"), "prompts/list", "prompts", as_text),
        )
        .await;
        inventory.add_tools(options, &tools.items);
        inventory.incomplete_reason = tools
            .incomplete_reason
            .or(resources.incomplete_reason)
            .or(templates.incomplete_reason)
            .or(prompts.incomplete_reason);
        inventory.add_operations(&resources.items, |item| parse_resource(item, &capabilities));
        inventory.add_operations(&templates.items, |item| parse_template(item, &capabilities));
        inventory.add_operations(&prompts.items, |item| parse_prompt(item, &capabilities));
        inventory
    }

    fn add_tools(&mut self, options: &ServerOptions, tools: &[Tool]) {
        for (name, configured_arguments) in &options.calls {
            let unlisted = Tool::from_name(name);
            let tool = tools.iter().find(|tool| tool.name == *name).unwrap_or(&unlisted);
            // A user-specified tool may have side effects, so a budget of 0 prevents argument variants.
            self.operations.push(ListedOperation {
                is_user_specified: true,
                ..tool.build_operation(configured_arguments.as_ref(), &mut ArgumentBudget(0))
            });
        }
        // A name that is listed twice is safe only if both entries are marked read-only.
        let unsafe_names: HashSet<_> = tools.iter().filter(|tool| !tool.is_read_only).map(|tool| &tool.name).collect();
        let mut seen: HashSet<_> = options.calls.iter().map(|(name, _)| name).collect();
        let (mut budget, mut branch_budget) =
            (ArgumentBudget(MAX_ARGUMENT_BYTES), ArgumentBudget(MAX_ARGUMENT_BYTES / 4));
        for tool in tools.iter().filter(|tool| seen.insert(&tool.name)) {
            let reason = if !options.auto_calls {
                "not selected; allow it with --call".into()
            } else if unsafe_names.contains(&tool.name) {
                "not marked read-only; allow it with --call".into()
            } else if self.operations.len() - options.calls.len() == MAX_TOOLS {
                format!("exceeds the limit of {MAX_TOOLS}")
            } else if budget.0 == 0 {
                format!("exceeds the limit of {} MiB of arguments", MAX_ARGUMENT_BYTES >> 20)
            } else {
                let operation = self.operations.push_mut(tool.build_operation(None, &mut branch_budget));
                operation.call_with_optional_arguments =
                    operation.call_with_optional_arguments.take().filter(|call| budget.try_reserve(call));
                budget.try_reserve(&operation.call);
                continue;
            };
            let name = format!("tool {}", truncate_text(&tool.name, 120));
            if options.auto_calls && !unsafe_names.contains(&tool.name) {
                self.dropped.push(name.clone());
            }
            self.excluded.push((name, reason));
        }
    }

    fn add_operations(&mut self, items: &[String], parse_item: impl Fn(&Value) -> Option<ListedOperation>) {
        let mut operations = items.iter().filter_map(|item| parse_item(&serde_json::from_str(item).ok()?));
        self.operations.extend(operations.by_ref().take(MAX_NON_TOOL_OPERATIONS));
        for name in operations.map(|operation| operation.call.format_name()) {
            self.dropped.push(name.clone());
            self.excluded.push((name, format!("exceeds the limit of {MAX_NON_TOOL_OPERATIONS}")));
        }
    }
}

struct ListingClient<'a> {
    mcp: &'a McpClient,
    protocol: &'a ProtocolContext,
    token: Option<&'a Token>,
}

struct Listing<T> {
    items: Vec<T>,
    incomplete_reason: Option<NoVerdict>,
}

impl ListingClient<'_> {
    async fn fetch_listing<T>(
        &self,
        is_enabled: bool,
        method: &'static str,
        field: &str,
        parse_item: impl Fn(&Value) -> Option<T>,
    ) -> Listing<T> {
        /// The maximum total size of all pages.
        const MAX_LISTING_BYTES: usize = 8 * 1024 * 1024;
        let mut listing = Listing { items: Vec::new(), incomplete_reason: None };
        let mut next_params = is_enabled.then(|| json!({}));
        let (mut page_count, mut byte_count) = (0, 0);
        let mut page_digests = HashSet::new();
        while let Some(params) = next_params.take() {
            let has_empty_cursor = params["cursor"] == "";
            let response = self.fetch_page(RpcCall::new(method, params)).await;
            let page = response.result();
            // An empty cursor is valid, but some servers end a listing with it and then reject it or start again.
            let is_repeated = !page_digests.insert(compute_digest(&page[field].to_string()));
            if has_empty_cursor && !response.is_inconclusive() && (is_repeated || !response.has_result()) {
                break;
            }
            listing.items.extend(
                page[field].as_array().into_iter().flatten().take(MAX_LISTED_ITEMS + 1).filter_map(&parse_item),
            );
            (page_count, byte_count) = (page_count + 1, byte_count + response.body.len());
            next_params = page["nextCursor"].as_str().map(|cursor| json!({"cursor": cursor}));
            // A rejection or "method not found" on the first page means that this caller has nothing to list.
            if response.is_inconclusive()
                || (page_count > 1 && !response.has_result())
                || (response.is_success() && !reached_handler(&response) && page.is_null())
            {
                listing.incomplete_reason = Some(NoVerdict::from_inconclusive_response(&response));
            } else if listing.items.len() > MAX_LISTED_ITEMS
                || (next_params.is_some() && (page_count >= MAX_PAGES || byte_count > MAX_LISTING_BYTES))
            {
                let reason =
                    format!("{method} exceeds the limit of {MAX_PAGES} pages, {MAX_LISTED_ITEMS} entries or 8 MiB");
                (listing.incomplete_reason, next_params) = (Some(NoVerdict::inconclusive(reason)), None);
            }
        }
        listing
    }

    async fn fetch_page(&self, call: RpcCall) -> HttpResponse {
        self.mcp.send(self.mcp.build_request(self.protocol, &call).bearer(self.token).with_full_response_body()).await
    }
}
