//! Acquires tokens with the authorization code flow, from an MCP server that is a proxy or has its own issuer.

use super::client_credentials::parse_token_response;
use crate::{
    http::HttpResponse,
    mock::{Endpoint, MockServices, RequestHandler},
    oauth::{AuthorizationFlow, IssuerMetadata, RegisteredClient},
    tokens::{
        auth_server::{
            registration::LOOPBACK_REDIRECT_URI,
            server::AuthServer,
            state::{TokenGrant, TokenSourceClient},
        },
        oauth_context::OAuthContext,
        outbound::{Diagnosis, diagnose_outbound_requests},
        token::{AcquiredToken, FIRST_USER, SECOND_USER, TokenRequest, extend_scopes},
    },
    verdict::NoVerdict,
};

/// Returns a listed issuer to get tokens from, for a server that rejects the mock issuer's tokens.
pub fn find_code_flow_issuer(oauth: OAuthContext<'_>) -> Option<&IssuerMetadata> {
    let issuers = &oauth.discovery.issuers;

    let is_usable = |issuer: &&IssuerMetadata| {
        !oauth.is_mock_issuer(issuer)
            && (issuer.get_endpoint("registration_endpoint").is_some() || issuer.supports_client_metadata_documents())
            && AuthServer::for_probing(oauth, issuer).is_ok()
    };
    issuers.iter().find(is_usable)
}

pub async fn acquire_by_code_flow(
    oauth: OAuthContext<'_>,
    issuer: &IssuerMetadata,
    token_request: &TokenRequest,
) -> Result<AcquiredToken, NoVerdict> {
    let diagnose = |reason| diagnose_flow(oauth, reason);
    let (flow, token_response) = run_code_flow(oauth, issuer, token_request).await.map_err(diagnose)?;
    flow.get_login_error().map_or(Ok(()), Err)?;
    let grant = TokenGrant::new(flow, token_response).map_err(diagnose)?;
    parse_token_response(&grant.response, &token_request.description, token_request.get_explicit_scopes())
}

pub async fn acquire_grant(
    oauth: OAuthContext<'_>,
    issuer: &IssuerMetadata,
    token_request: &TokenRequest,
) -> Result<TokenGrant, NoVerdict> {
    let (flow, token_response) = run_code_flow(oauth, issuer, token_request).await?;
    TokenGrant::new(flow, token_response)
}

/// Returns the authorization flow, and the response to its token request if the flow ended with a code.
pub async fn run_code_flow(
    oauth: OAuthContext<'_>,
    issuer: &IssuerMetadata,
    token_request: &TokenRequest,
) -> Result<(AuthorizationFlow, Option<HttpResponse>), NoVerdict> {
    let server = AuthServer::for_probing(oauth, issuer)?.for_token_request(token_request);
    let client = get_client_for_scopes(oauth, &server, &token_request.scopes).await?;
    let run_flow = async || {
        let request = (server.build_authorization_request(&client)).with_parameters("", |fields| {
            fields.with("resource", &token_request.audience).with_scopes(&token_request.scopes)
        });
        let flow = server.run_flow(request).await;
        let reached_mock_issuer =
            flow.upstream_request.as_ref().is_some_and(|(url, _)| oauth.is_mock_url(url.as_str()));
        let used_second_account = token_request.subject == SECOND_USER && server.has_logged_in();
        if token_request.subject != FIRST_USER && !reached_mock_issuer && !used_second_account {
            return Err(NoVerdict::inconclusive("The issuer authenticates users without the mock issuer"));
        }
        let token_response = server.redeem_code(&flow).await;
        Ok((flow, token_response))
    };
    match Box::pin(run_flow()).await? {
        // An issuer with an embedded database may return 500 while another request holds a lock.
        (_, Some(response)) if response.has_status(500) => Box::pin(run_flow()).await,
        result => Ok(result),
    }
}

/// A client may request only the scopes that it registered, so new `scopes` from a 403 need a new client.
async fn get_client_for_scopes(
    oauth: OAuthContext<'_>,
    server: &AuthServer<'_>,
    scopes: &[String],
) -> Result<RegisteredClient, NoVerdict> {
    let mut known_scopes = server.scopes();
    extend_scopes(&mut known_scopes, scopes.iter().cloned().chain(oauth.discovery.scopes()));
    let register = || server.register_with_metadata(server.build_client_metadata(LOOPBACK_REDIRECT_URI), &known_scopes);
    let shared_client = server
        .results
        .token_source_client
        .get_or_compute(|| async { TokenSourceClient { registered: register().await, scopes: known_scopes.clone() } })
        .await;
    if scopes.iter().all(|scope| shared_client.scopes.contains(scope)) {
        shared_client.registered.clone()
    } else {
        register().await
    }
}

fn diagnose_flow(oauth: OAuthContext<'_>, flow_error: NoVerdict) -> NoVerdict {
    let mut reason = format!(
        "The MCP server rejects the mock issuer's tokens, and its own issuer returned no token. {}",
        flow_error.reason
    );
    let requests = oauth.mock.map(MockServices::list_requests).unwrap_or_default();
    let has_reached = |endpoint| requests.iter().any(|request| request.handler == RequestHandler::Issuer(endpoint));
    let has_left_server = has_reached(Endpoint::Authorization);
    let hint = match diagnose_outbound_requests(&requests, oauth.options).filter(|_| has_left_server) {
        Some(Diagnosis { cause, remedy }) => {
            reason += &format!(". Before that, {cause}");
            remedy
        }
        None if has_reached(Endpoint::Token) => "The mock issuer issued a token to the proxy; use --provider, --scope, --audience or --claim to match what the proxy expects".into(),
        None if has_left_server => "The proxy sent the mock issuer no token request; check that its HTTP client uses HTTPS_PROXY, or set its token URL with --env 'NAME={token_url}'".into(),
        None => flow_error.hint.unwrap_or("Read the server's output for the reason, or pass a token with --token-env".into()),
    };
    NoVerdict { evidence: flow_error.evidence, ..NoVerdict::inconclusive(reason).with_hint(hint) }
}
