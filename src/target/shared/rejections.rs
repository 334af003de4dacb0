//! A sample of the MCP server's rejection responses, shared by the challenge and token suites.

use std::sync::Arc;

use futures_util::future::{join, join_all, join3};

use super::{get_and_delete::get_sessionless_responses, token_attempts::get_token_attempts};
use crate::{
    http::HttpRequest,
    model::{AudienceDefect, SignatureDefect, TimeDefect, TokenDefect, TokenTypeDefect},
    target::{
        context::ServerContext,
        results::token_attempts::{RejectionResponses, TokenAttempt},
        target_operation::TargetOperation,
    },
    verdict::NoVerdict,
};

const MALFORMED_HEADERS: [&[&str]; 6] =
    [&[""], &["Bearer"], &["Bearer a b"], &["Bearer \"é\""], &["no-scheme"], &["Bearer one", "Bearer two"]];
const OTHER_SCHEME_HEADERS: [&[&str]; 3] =
    [&["Basic dXNlcjpwYXNz"], &["Digest username=\"user\""], &["ApiKey 0123456789"]];

pub async fn get_rejection_responses(context: &ServerContext) -> Result<Arc<RejectionResponses>, NoVerdict> {
    let operations = context.get_primary_operations()?;
    let collect_responses = || async {
        let unverifiable_tokens =
            [TokenDefect::Kind(TokenTypeDefect::Junk), TokenDefect::Signature(SignatureDefect::Foreign)];
        let invalid_claim_tokens =
            [TokenDefect::Time(TimeDefect::Expired), TokenDefect::Audience(AudienceDefect::OtherService)];
        let token_attempts =
            join(collect_attempts(context, unverifiable_tokens), collect_attempts(context, invalid_claim_tokens));
        let header_attempts = join(
            send_authorization_headers(context, operations[0], &MALFORMED_HEADERS),
            send_authorization_headers(context, operations[0], &OTHER_SCHEME_HEADERS),
        );
        let ((unverifiable_tokens, invalid_claim_tokens), (malformed_headers, other_schemes), get_and_delete) =
            join3(token_attempts, header_attempts, get_sessionless_responses(context)).await;
        let get_and_delete = get_and_delete.map(|sessionless| sessionless.0.clone()).unwrap_or_default();
        let unauthenticated = operations.iter().map(|operation| operation.unauthenticated_response.clone()).collect();
        RejectionResponses {
            unauthenticated,
            unverifiable_tokens,
            invalid_claim_tokens,
            get_and_delete,
            malformed_headers,
            other_schemes,
        }
    };
    Ok(context.shared.rejections.get_or_compute(collect_responses).await)
}

async fn collect_attempts(context: &ServerContext, defects: [TokenDefect; 2]) -> Vec<TokenAttempt> {
    join_all(defects.map(|defect| get_token_attempts(context, defect)))
        .await
        .into_iter()
        .flatten()
        .filter(|attempts| !attempts.has_second_defect)
        .flat_map(|attempts| [&attempts.primary_attempts[..], &attempts.secondary_attempts].concat())
        .collect()
}

async fn send_authorization_headers(
    context: &ServerContext,
    operation: &TargetOperation,
    variants: &[&[&str]],
) -> Vec<TokenAttempt> {
    let mut attempts = Vec::new();
    for values in variants {
        let modify_request = |request: HttpRequest| {
            let request = values.iter().fold(request, |request, value| request.append_header("Authorization", *value));
            request.with_label_suffix(format_args!(
                "with Authorization {}",
                values.iter().map(|value| format!("{value:?}")).collect::<Vec<_>>().join(" and ")
            ))
        };
        attempts.push(async move {
            TokenAttempt {
                response: operation.send_modified(&context.mcp, modify_request).await,
                operation: operation.clone(),
                is_malformed: true,
            }
        });
    }
    join_all(attempts).await
}
