//! Checks the character set and predictability of session ids.

use futures_util::future::join_all;

use crate::{
    checks::common::predictability::detect_predictable_pattern,
    http::HttpResponse,
    jose::get_unix_time,
    mcp::SESSION_HEADER,
    target::ServerContext,
    verdict::{CheckOutput, EvidenceCollector, NoVerdict},
};

const SAMPLE_COUNT: usize = 5;

pub async fn check_session_id_characters(context: &ServerContext) -> CheckOutput {
    let authentication = context.require_protected_server()?;
    let id = authentication.require_session()?.session.as_deref().unwrap_or_default();
    let mut evidence = EvidenceCollector::default();
    let is_visible = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_graphic());
    if let Some(violation) = evidence.assert_response(
        is_visible,
        "The MCP server's session id is empty or contains characters other than visible ASCII",
        &authentication.handshakes[0].response,
        "characters from 0x21 to 0x7E",
    ) {
        violation.set_actual(format!("{id:?}"));
    }
    evidence.build_verdict("The session id contains only visible ASCII characters")
}

pub async fn check_session_id_random(context: &ServerContext) -> CheckOutput {
    let authentication = context.require_protected_server()?;
    let sessionless_protocol = authentication.require_session()?.without_session();
    let handshake_call = sessionless_protocol.build_handshake_call();
    // Another user's ids may have another prefix, which would hide a sequence.
    let used_valid_token = |response: &HttpResponse| {
        response.request.token().is_some_and(|token| token.value() == authentication.token.value())
    };
    let mut responses: Vec<_> =
        context.mcp.sessions.handshake_responses().into_iter().filter(used_valid_token).take(SAMPLE_COUNT).collect();
    let additional_handshakes = (responses.len()..SAMPLE_COUNT)
        .map(|_| context.mcp.send_call(&sessionless_protocol, &handshake_call, Some(&authentication.token)));
    responses.extend(join_all(additional_handshakes).await);
    let ids: Vec<_> = responses
        .iter()
        .filter(|response| response.has_result())
        .filter_map(|response| response.header(SESSION_HEADER))
        .collect();
    if ids.len() < 3 {
        return Err(NoVerdict::inconclusive("The MCP server did not open enough sessions to compare their ids")
            .with_evidence(&responses[SAMPLE_COUNT - 1], "a new session"));
    }
    let mut evidence = EvidenceCollector::default();
    let pattern = detect_predictable_pattern(&ids, get_unix_time());
    let summary =
        pattern.map(|(description, _)| format!("The MCP server's session ids {description}")).unwrap_or_default();
    if let Some(violation) = evidence.assert_response(
        pattern.is_none(),
        summary,
        &authentication.handshakes[0].response,
        "ids that share no pattern",
    ) {
        violation.set_actual(ids.join(", ")).set_warn_only_if(pattern.is_some_and(|(_, is_conclusive)| !is_conclusive));
    }
    evidence.build_verdict(format!("The {} sampled session ids showed no predictable pattern", ids.len()))
}
