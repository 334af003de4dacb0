//! The expiry checks that cannot be declared as a token defect in the catalog.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep};

use super::common::token_assertions::assert_rejected_with_401;
use crate::{
    catalog::CheckId,
    http::{HttpRequest, HttpResponse, Token},
    jose::get_unix_time,
    mcp::ResponseClass,
    target::{ServerContext, TargetOperation, TokenAttempt, repeat_control_requests},
    tokens::{BEYOND_LEEWAY_SECONDS, acquire_renewed_token, acquire_short_lived_token},
    verdict::{CheckOutput, EvidenceCollector, NoVerdict, Verdict},
};

list_checks! {
    "expiry.reused" => check_reused;
    "expiry.before-scope" => check_before_scope;
}

/// Limits the polling interval, because the server's clock may not be aligned with the local clock.
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(300);
/// How long to wait for the server to reject a token whose `exp` is at the limit of its leeway.
const EXPIRY_TIMEOUT: Duration = Duration::from_secs(20);
/// Seconds added to the lifetime of successive tokens, until every primary operation accepts one before it expires.
const LIFETIME_MARGINS_SECONDS: [i64; 5] = [0, 1, 2, 4, 8];
/// A cache and a verifier may round `exp` in different directions.
const EXP_ROUNDING_WAIT: Duration = Duration::from_millis(1100);
/// "A few minutes" of leeway are permitted.
const MAX_LEEWAY_SECONDS: i64 = 6 * 60;
const MAX_EXPIRY_WAIT_SECONDS: i64 = 2 * 60 * 60;
/// The lifetimes, in seconds, tried for a proxy's upstream token until one is still valid after the code flow.
const UPSTREAM_LIFETIMES: [u64; 3] = [2, 5, 15];
/// A longer pause for a rate limit lets the token expire before its first use, or a server's cache entry before its reuse.
const MAX_PAUSE: Duration = Duration::from_secs(2);
const MAX_REUSE_ATTEMPTS: usize = 4;
const NO_TOKEN_ACCEPTED: &str = "The MCP server accepted no token that was about to expire";

async fn check_before_scope(context: &ServerContext) -> CheckOutput {
    let (operation, mock) = (context.get_first_primary_operation()?, context.tokens().get_trusted_mock_issuer()?);
    if context.get_authentication()?.scopes.is_empty() {
        return Err(NoVerdict::not_applicable("The MCP server advertises no scopes"));
    }
    let token = context.tokens().issue_token("an expired token without scopes", |jwt| {
        jwt.set_expiry(get_unix_time() - BEYOND_LEEWAY_SECONDS);
        mock.set_scopes(jwt, &[]);
    })?;
    let attempt = TokenAttempt {
        response: operation.send_with_token(&context.mcp, &token).await,
        operation: operation.clone(),
        is_malformed: false,
    };
    let mut evidence = EvidenceCollector::default();
    if attempt.response.has_status(403) {
        // The cause is unspecified, so any violation of expiry.expired is the root cause of this one.
        evidence.record_violation(
            "The MCP server treats an expired token as having insufficient scope",
            &attempt.response,
            "401",
        );
    } else {
        assert_rejected_with_401(context, &[attempt], &mut evidence).await;
    }
    evidence.build_verdict("The MCP server returned 401 for an expired token without scopes")
}

async fn send_immediately(context: &ServerContext, operation: &TargetOperation, token: &Token) -> HttpResponse {
    operation.send_modified(&context.mcp, |request: HttpRequest| request.bearer(token).with_immediate_priority()).await
}

fn is_accepted(operation: &TargetOperation, response: &HttpResponse) -> Result<bool, NoVerdict> {
    match operation.classify_response(response) {
        ResponseClass::Inconclusive => Err(NoVerdict::from_inconclusive_response(response)),
        response_class => Ok(response_class == ResponseClass::Accepted),
    }
}

/// Whether the server accepts a newly issued token that expires at `exp`.
async fn is_fresh_token_accepted(
    context: &ServerContext,
    operation: &TargetOperation,
    exp: i64,
) -> Result<bool, NoVerdict> {
    let token = context.tokens().issue_token("a fresh token near its expiry", |jwt| jwt.set_expiry(exp))?;
    is_accepted(operation, &send_immediately(context, operation, &token).await)
}

/// Finds by binary search the earliest `exp` that the server accepts, which depends on its clock and leeway.
async fn find_earliest_accepted_exp(context: &ServerContext, operation: &TargetOperation) -> Result<i64, NoVerdict> {
    // Most servers have no leeway.
    let has_leeway = is_fresh_token_accepted(context, operation, get_unix_time() - 2).await?;
    let (mut rejected_exp, mut accepted_exp) = if has_leeway {
        (get_unix_time() - BEYOND_LEEWAY_SECONDS, get_unix_time() - 2)
    } else {
        (get_unix_time() - 2, get_unix_time() + 2)
    };
    if has_leeway && is_fresh_token_accepted(context, operation, rejected_exp).await? {
        return Err(NoVerdict::blocked_by(
            CheckId::EXPIRY_EXPIRED,
            "The MCP server accepts expired tokens even on first use",
        ));
    }
    if !has_leeway && !is_fresh_token_accepted(context, operation, accepted_exp).await? {
        accepted_exp = get_unix_time() + BEYOND_LEEWAY_SECONDS;
    }
    while accepted_exp - rejected_exp > 1 {
        let middle_exp = rejected_exp.midpoint(accepted_exp);
        *(if is_fresh_token_accepted(context, operation, middle_exp).await? {
            &mut accepted_exp
        } else {
            &mut rejected_exp
        }) = middle_exp;
    }
    Ok(accepted_exp)
}

/// Sends `token` to every primary operation, in new sessions. Returns an error unless all of them accept it.
async fn send_to_primary_operations(
    context: &ServerContext,
    token: &Token,
) -> Result<Vec<(TargetOperation, HttpResponse)>, NoVerdict> {
    let send_to_operation = |primary_operation: TargetOperation| async move {
        let operation = match primary_operation.protocol.session {
            Some(_) => {
                primary_operation
                    .open_new_session(&context.mcp, |request| request.bearer(token).with_immediate_priority())
                    .await?
            }
            None => primary_operation,
        };
        let response = send_immediately(context, &operation, token).await;
        if operation.classify_response(&response) != ResponseClass::Accepted {
            return Err(NoVerdict::inconclusive(NO_TOKEN_ACCEPTED).with_evidence(&response, "200 and a result"));
        }
        Ok((operation, response))
    };
    let requests = Vec::from_iter(context.get_primary_operations()?.into_iter().cloned().map(send_to_operation));
    if !context.mcp.sessions.is_exclusive() {
        return join_all(requests).await.into_iter().collect();
    }
    // The operation in a session is the last, so no later handshake ends its session.
    let mut accepted_requests = Vec::new();
    for request in requests {
        accepted_requests.push(request.await?);
    }
    Ok(accepted_requests)
}

/// Repeats the test if a rate limit interrupts it, once the other checks have stopped using up the limit.
async fn check_reused(context: &ServerContext) -> CheckOutput {
    // The valid token expires only once.
    let is_repeatable = !context.options.wait_for_expiry || context.tokens().get_trusted_mock_issuer().is_ok();
    for _ in 0..MAX_REUSE_ATTEMPTS {
        let earlier_pauses = context.http.pauses.get_total_duration();
        let output = Box::pin(test_token_reuse(context)).await;
        let was_paused = context.http.pauses.get_total_duration() > earlier_pauses + MAX_PAUSE;
        if !was_paused || !is_repeatable || matches!(output, Ok(Verdict::Violated(_))) {
            return output;
        }
        context.http.wait_until_drained().await;
    }
    Err(NoVerdict::not_tested(
        "A rate limit interrupted each attempt to reuse a token just after its expiry",
        "Raise the rate limit to at least 30 requests in one window",
    ))
}

async fn test_token_reuse(context: &ServerContext) -> CheckOutput {
    let operations = context.get_primary_operations()?;
    if context.tokens().get_trusted_mock_issuer().is_err() {
        return check_issued_token_expiry(context, operations[0]).await;
    }
    let mut exp = find_earliest_accepted_exp(context, operations[0]).await?;
    let mut last_attempt_at = get_unix_time();
    let (mut reason, mut total_margin) = (NoVerdict::inconclusive(NO_TOKEN_ACCEPTED), 0);
    for margin in LIFETIME_MARGINS_SECONDS {
        total_margin += margin.unsigned_abs();
        // The earliest accepted `exp` advances with the clock, and a slow server needs a longer lifetime.
        (exp, last_attempt_at) = (exp + (get_unix_time() - last_attempt_at) + margin, get_unix_time());
        let token = context.tokens().issue_token("a token about to expire", |jwt| jwt.set_expiry(exp))?;
        match send_to_primary_operations(context, &token).await {
            Ok(accepted_requests) => {
                if context.mcp.sessions.is_exclusive() {
                    // Polling before the expiry would open a session, which may end that of the token.
                    sleep(Duration::from_secs(total_margin) + EXP_ROUNDING_WAIT).await;
                }
                wait_until_fresh_token_is_rejected(context, &operations, exp).await?;
                let token = token.with_description(
                    "a token that was accepted earlier, after an unused token with the same exp was rejected",
                );
                return evaluate_token_reuse(context, &token, accepted_requests).await;
            }
            Err(latest_reason) => reason = latest_reason,
        }
    }
    Err(reason)
}

async fn wait_until_fresh_token_is_rejected(
    context: &ServerContext,
    operations: &[&TargetOperation],
    exp: i64,
) -> Result<(), NoVerdict> {
    let deadline = Instant::now() + EXPIRY_TIMEOUT;
    for operation in operations.iter().filter(|operation| !operation.is_in_session()) {
        while is_fresh_token_accepted(context, operation, exp).await? {
            if Instant::now() > deadline {
                return Err(NoVerdict::blocked_by(
                    CheckId::EXPIRY_EXPIRED,
                    "The MCP server also accepted an unused token with the same exp, so token reuse cannot be tested",
                ));
            }
            let ms_to_next_second = 1000 - jiff::Timestamp::now().subsec_millisecond().unsigned_abs();
            sleep(MAX_POLL_INTERVAL.min(Duration::from_millis(u64::from(ms_to_next_second) + 5))).await;
        }
    }
    Ok(())
}

async fn evaluate_token_reuse(
    context: &ServerContext,
    token: &Token,
    accepted_requests: Vec<(TargetOperation, HttpResponse)>,
) -> CheckOutput {
    let resend_token = |(mut operation, first_response): (TargetOperation, HttpResponse)| async move {
        let mut response = send_immediately(context, &operation, token).await;
        if operation.classify_response(&response) == ResponseClass::Accepted {
            sleep(EXP_ROUNDING_WAIT).await;
            response = send_immediately(context, &operation, token).await;
        }
        operation.control = Some(first_response);
        TokenAttempt { operation, response, is_malformed: false }
    };
    let mut evidence = EvidenceCollector::default();
    for attempt in join_all(accepted_requests.into_iter().map(resend_token)).await {
        // A server may end a session when its token expires.
        if !(attempt.operation.is_in_session() && attempt.response.has_status(404)) {
            attempt.assert_rejected_with_401(&mut evidence);
        }
    }
    repeat_control_requests(context, [context.get_first_primary_operation()?], &mut evidence).await;
    evidence.build_verdict("The MCP server accepted the token while it was valid, and rejected it after it expired")
}

/// A token from an OAuth proxy that expires within seconds and has been accepted once, with its expiry time.
async fn acquire_accepted_short_lived_token(
    context: &ServerContext,
    operation: &TargetOperation,
) -> Result<Option<(Token, i64)>, NoVerdict> {
    for lifetime_seconds in UPSTREAM_LIFETIMES {
        let Some((token, exp)) = Box::pin(acquire_short_lived_token(context.tokens(), lifetime_seconds)).await else {
            break;
        };
        if is_accepted(operation, &send_immediately(context, operation, &token).await)? {
            return Ok(Some((token, exp)));
        }
    }
    Ok(None)
}

fn get_valid_token_expiry(context: &ServerContext) -> Result<(Token, i64), NoVerdict> {
    let token = context.get_authentication()?.token.clone();
    if !context.options.wait_for_expiry {
        return Err(NoVerdict::not_tested("This check requires the valid token to expire", "Pass --wait-for-expiry"));
    }
    let exp = token.claim("exp").and_then(|exp| exp.as_f64()).map(|exp| exp as i64);
    let exp = exp.filter(|exp| exp - get_unix_time() <= MAX_EXPIRY_WAIT_SECONDS).ok_or_else(|| {
        NoVerdict::inconclusive("The valid token has no exp within two hours")
            .with_hint("Use a short-lived JWT, or omit --wait-for-expiry")
    })?;
    Ok((token, exp))
}

/// Waits for a real token to expire. Used if the server does not trust tokens signed by the mock issuer.
async fn check_issued_token_expiry(context: &ServerContext, operation: &TargetOperation) -> CheckOutput {
    context.get_authentication()?;
    let (token, exp) = acquire_accepted_short_lived_token(context, operation)
        .await?
        .map_or_else(|| get_valid_token_expiry(context), Ok)?;
    let token = token.with_description("a token that was accepted earlier and has since expired");
    let remaining_ms = exp.saturating_mul(1000) - jiff::Timestamp::now().as_millisecond();
    sleep(Duration::from_millis(remaining_ms.max(0).unsigned_abs() + 5)).await;
    let mut response = operation.send_with_token(&context.mcp, &token).await;
    let tolerated_seconds = if context.options.wait_for_expiry { MAX_LEEWAY_SECONDS } else { 0 };
    while is_accepted(operation, &response)? && get_unix_time() <= exp + tolerated_seconds {
        sleep(EXP_ROUNDING_WAIT).await;
        response = operation.send_with_token(&context.mcp, &token).await;
    }
    if is_accepted(operation, &response)? && !context.options.wait_for_expiry {
        return Err(NoVerdict::not_tested(
            "The MCP server accepted a token one second after it expired, which is within the permitted clock leeway",
            "Pass --wait-for-expiry, which waits up to six minutes for a rejection",
        ));
    }
    let mut evidence = EvidenceCollector::default();
    TokenAttempt { operation: operation.clone(), response, is_malformed: false }
        .assert_rejected_with_401(&mut evidence);
    if let Ok(renewed_token) = acquire_renewed_token(context.tokens()).await {
        let control = operation.send_with_token(&context.mcp, &renewed_token).await;
        if !is_accepted(operation, &control)? {
            evidence.record_no_verdict(
                NoVerdict::inconclusive("The MCP server also rejected a new token")
                    .with_evidence(&control, "200 and a result"),
            );
        }
    }
    evidence.build_verdict(format!(
        "The MCP server accepted the token while it was valid, and rejected it {} s after its exp",
        get_unix_time() - exp
    ))
}
