//! Requests that skip the authorization check. By default there are none.

use axum::http::Method;

use crate::reference_server::{
    behaviors::{
        ChallengeFault::{OnlyPostGuarded, Open},
        TokenFault::{EmptyBearerAccepted, OtherSchemesAccepted},
        TransportFault::*,
        Variant,
    },
    mcp::{resource_uris, tool_names, tools},
    request::{Message, Request},
    server::ServerState,
};

pub fn is_exempt(server: &ServerState, request: &Request) -> bool {
    let behaviors = &server.behaviors;
    let is_post = request.method == Method::POST;
    let has_session = request.session_id().is_some_and(|id| server.sessions.get(id).is_some());
    let authorization = request.header("authorization").map(str::to_lowercase);
    let is_unprotected = |message: &Message| is_unprotected_operation(server, request, *message);
    let messages = request.messages();

    (is_post && messages.iter().all(is_unprotected))
        || behaviors.is_any_triggered([(Open, true), (OnlyPostGuarded, !is_post)])
        || behaviors.is_any_triggered([
            (EmptyBearerAccepted, authorization.as_deref() == Some("bearer")),
            (OtherSchemesAccepted, authorization.is_some_and(|header| !header.starts_with("bearer"))),
        ])
        || behaviors.is_any_triggered([
            (ModernEraUnguarded, request.is_modern()),
            (SessionIsCredential, has_session),
            (SessionMethodsUnguarded, has_session && !is_post),
            (SessionDeleteUnguarded, has_session && request.method == Method::DELETE),
            (WellKnownBypass, request.uri.to_string().contains(".well-known")),
            (PublicPathFromHost, request.header("host").is_some_and(|host| host.ends_with("/health?"))),
            (TrustsTenantHeader, request.header("x-tenant-id").is_some()),
            (AnyApiKeyAccepted, request.header("x-api-key").is_some()),
            (BatchUnguarded, request.json.is_array()),
            (BatchJudgedByFirst, messages.first().is_some_and(is_unprotected)),
            (TrustsForwardedFor, request.header("x-forwarded-for") == Some("127.0.0.1")),
            (TrustsIdentityHeader, request.header("x-forwarded-user").is_some()),
        ])
}

fn is_unprotected_operation(server: &ServerState, request: &Request, message: Message) -> bool {
    let behaviors = &server.behaviors;
    let get_mirrored_header = |fault, name| request.header(name).filter(|_| behaviors.has(fault));
    let method = get_mirrored_header(GuardTrustsMcpMethod, "mcp-method").unwrap_or(message.method());
    let target = get_mirrored_header(GuardTrustsMcpName, "mcp-name").or(message.target());
    let is_handshake_or_listing =
        matches!(method, "initialize" | "notifications/initialized" | "server/discover" | "ping")
            || (method.ends_with("/list") && method != "tasks/list");
    let is_unknown_tool = message.tool().is_some_and(|name| !tools::is_known_tool(name));

    behaviors.is_any_triggered([
        (Variant::OpenListings, is_handshake_or_listing),
        (
            Variant::HiddenTools,
            request.header("authorization").is_none() && (is_handshake_or_listing || is_unknown_tool),
        ),
        (Variant::PublicTools, matches!(target, Some(tool_names::PUBLIC | resource_uris::ABOUT_URI))),
    ]) || behaviors.is_any_triggered([
        (DiscoverUnguarded, method == "server/discover"),
        (PromptListUnguarded, method == "prompts/list"),
        (CompletionsUnguarded, method == "completion/complete"),
        (SubscriptionsUnprotected, method == "subscriptions/listen"),
        (ResourceReadsUnguarded, method == "resources/read"),
        (PromptsUnguarded, method == "prompts/get"),
        (OneToolUnguarded, target == Some(tool_names::LAST)),
    ])
}
