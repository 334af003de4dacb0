//! Issues a token for the `token` command.

use std::sync::Arc;

use crate::{
    catalog::CheckDefinition,
    config::{RunPlan, build_mock_options},
    http::HttpClient,
    mock::MockServices,
    tokens::{OfflineToken, build_offline_token},
    verdict::NoVerdict,
};

/// Issues the valid token, or the first invalid token of `check`, with the keys of a mock issuer in another process.
pub async fn issue_offline_token(plan: &RunPlan, check: Option<&CheckDefinition>) -> Result<OfflineToken, String> {
    let url = plan
        .settings
        .resource
        .as_deref()
        .ok_or("--resource is required: the URL of the server that the token is for")?;
    let mock_options = build_mock_options(&plan.settings);
    // With newly generated keys, the server would reject the token for its signature and not for its defect.
    if !mock_options.keys_file.as_ref().is_some_and(|path| path.exists()) {
        return Err(
            "the mock issuer has no keys yet; start `mcp-authproof serve` first, with the same --listen and --keys"
                .into(),
        );
    }
    let mock = Arc::new(MockServices::new_offline(mock_options).map_err(|error| error.to_string())?);
    let http = HttpClient::new(plan.build_http_options(url, None), Arc::default())?;
    let format_error = |reason: NoVerdict| {
        let subject = check.map_or(String::new(), |check| format!(" for {}", check.id));
        let hint = reason.hint.map(|hint| format!(". {hint}")).unwrap_or_default();
        format!("cannot issue a token{subject}. {}{hint}", reason.reason)
    };
    let defect = check
        .map(|check| check.token_defect.ok_or("The check sends a sequence of requests, not a single invalid token"));
    let defect = defect.transpose().map_err(|reason| format_error(NoVerdict::manual(reason)))?;
    build_offline_token(&plan.build_server_options(url), Arc::new(http), mock, defect).await.map_err(format_error)
}
