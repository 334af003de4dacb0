//! The order of the setup stages.

use std::sync::Arc;

use futures_util::future::join;

use super::{
    authentication::{authenticate, get_initial_scopes},
    client::ServerClient,
    discovery::{fetch_listed_issuers, fetch_resource_metadata, prefetch_metadata},
    endpoint::{find_endpoint_redirect, require_mcp_endpoint, require_response, wait_until_ready},
    error::SetupError,
    interception::{build_proxy_ignored_error, has_used_proxy, impersonate_listed_issuers},
    operation_selection::build_operations_without_control,
    token_shapes::authenticate_with_other_shapes,
    unauthenticated::{call_hidden_operations, call_listed_operations_without_token, send_unauthenticated_requests},
};
use crate::{
    catalog::CheckId,
    http::HttpClient,
    mock::MockServices,
    oauth::Discovery,
    options::ServerOptions,
    target::{
        context::ServerContext,
        control_log::ControlLog,
        results::shared_results::SharedResults,
        stages::{Authentication, UnauthenticatedResults},
        target_operation::TargetOperation,
    },
    tokens::{TokenSource, ValidToken, find_code_flow_issuer},
    verdict::NoVerdict,
};

/// The result of discovery and authentication.
struct Authorization {
    discovery: Discovery,
    source: TokenSource,
    authentication: Result<Authentication, NoVerdict>,
    operations: Vec<TargetOperation>,
}

impl Authorization {
    fn has_primary_operation(&self) -> bool {
        self.operations.iter().any(|operation| operation.is_primary)
    }
}

pub async fn build_context(
    options: ServerOptions,
    http: Arc<HttpClient>,
    mock: Option<Arc<MockServices>>,
) -> Result<ServerContext, SetupError> {
    let mut client = ServerClient::new(options, http, mock);
    wait_until_ready(&client).await;
    let mut unauthenticated = join(send_unauthenticated_requests(&client), prefetch_metadata(&client)).await.0;
    if let Some(url) = find_endpoint_redirect(&client).await {
        client = client.with_endpoint(url);
        unauthenticated = send_unauthenticated_requests(&client).await;
    }
    require_response(&client, &unauthenticated)?;
    let mut authorization = discover_and_authenticate(&client, &unauthenticated).await;
    // A router may redirect only after the authorization check has accepted the request.
    if let Some(url) = find_endpoint_redirect(&client).await {
        client = client.with_endpoint(url);
        unauthenticated = send_unauthenticated_requests(&client).await;
        authorization = discover_and_authenticate(&client, &unauthenticated).await;
    }
    // Tools are called only after the server has sent an outbound request through the intercepting proxy.
    if client.options.is_isolated() && !authorization.has_primary_operation() && has_used_proxy(&client) {
        for handshake in &unauthenticated.handshakes {
            unauthenticated.attempts.extend(call_listed_operations_without_token(&client, handshake).await);
        }
        authorization = discover_and_authenticate(&client, &unauthenticated).await;
    }
    let is_testable = authorization.authentication.is_ok() && authorization.has_primary_operation();
    // A server that issues its own tokens needs no outbound request to reject one.
    let validates_remotely = !matches!(authorization.source, TokenSource::CodeFlow(_));
    if client.options.is_isolated() && !is_testable && validates_remotely && !has_used_proxy(&client) {
        return Err(build_proxy_ignored_error());
    }
    if let (false, Ok(authentication)) = (authorization.has_primary_operation(), &authorization.authentication)
        && let Some(attempts) = call_hidden_operations(&client, &unauthenticated, authentication).await
    {
        unauthenticated.attempts.extend(attempts);
        authorization = discover_and_authenticate(&client, &unauthenticated).await;
    }
    client.mock.iter().for_each(|mock| mock.freeze_validation_endpoints());
    let context = assemble_context(client, unauthenticated, authorization);
    require_mcp_endpoint(&context).await?;
    Ok(context)
}

async fn discover_and_authenticate(client: &ServerClient, unauthenticated: &UnauthenticatedResults) -> Authorization {
    let discovery = fetch_resource_metadata(client, unauthenticated).await;
    impersonate_listed_issuers(client, &discovery);
    let mut source = TokenSource::from_options(&client.options, client.mock.as_ref());
    let scopes = get_initial_scopes(client, unauthenticated, &discovery, &source);
    if let Some(mock) = &client.mock {
        // For a proxy whose upstream request names no audience or scope.
        mock.set_default_grant(&mock.upstream_url(), &scopes);
    }
    let (issuers, mut result) =
        join(fetch_listed_issuers(client, &discovery), authenticate(client, unauthenticated, &discovery, &source))
            .await;
    let discovery = Discovery { issuers, ..discovery };
    if let (Err(_), TokenSource::MockIssuer(_)) = (&result, &source)
        && let Some(issuer) = find_code_flow_issuer(client.oauth(&discovery, &scopes))
    {
        source = TokenSource::CodeFlow(Box::new(issuer.clone()));
        result = authenticate(client, unauthenticated, &discovery, &source).await;
    }
    if result.as_ref().is_err_and(|reason| reason.skip.is_none())
        && let Some((accepted_source, accepted)) =
            authenticate_with_other_shapes(client, unauthenticated, &discovery, &source).await
    {
        (source, result) = (accepted_source, Ok(accepted));
    }
    let (authentication, operations) = match result {
        Ok((authentication, operations)) => (Ok(authentication), operations),
        Err(diagnosis) => (Err(diagnosis), build_operations_without_control(unauthenticated)),
    };
    Authorization { discovery, source, authentication, operations }
}

fn assemble_context(
    client: ServerClient,
    unauthenticated: UnauthenticatedResults,
    authorization: Authorization,
) -> ServerContext {
    let Authorization { discovery, source, authentication, operations } = authorization;
    let valid_token = match &authentication {
        Ok(Authentication { token, audience, scopes, .. }) => {
            Ok(ValidToken { token: token.clone(), audience: audience.clone(), scopes: scopes.clone() })
        }
        Err(reason) if reason.skip.is_some() => Err(reason.clone()),
        Err(_) => Err(NoVerdict::blocked_by(
            CheckId::TOKEN_GOOD,
            "The MCP server accepted no valid token, so a rejection would prove nothing",
        )),
    };
    let scopes = valid_token.as_ref().map_or_else(
        |_| get_initial_scopes(&client, &unauthenticated, &discovery, &source),
        |valid| valid.scopes.clone(),
    );
    let has_called_operation = unauthenticated.attempts.iter().any(|attempt| attempt.call.names_existing_item());
    let ServerClient { options, http, mcp, mock, documents, oauth_state, annotations } = client;
    ServerContext {
        idle_upstream_request_count: mock
            .as_ref()
            .filter(|_| !has_called_operation)
            .map_or(0, |mock| mock.upstream().request_count()),
        options,
        http,
        mcp,
        mock,
        documents,
        unauthenticated,
        discovery,
        token_source: source,
        authentication,
        valid_token,
        scopes,
        operations,
        controls: ControlLog::default(),
        shared: SharedResults::default(),
        annotations,
        oauth_state,
    }
}
