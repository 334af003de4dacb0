//! Acquires tokens for `--login`: with a test account, or through a login for which the user is prompted at most once.

use std::time::Duration;

use super::client_credentials::{
    add_token_parameters, fetch_token_issuer_metadata, get_secure_endpoint, parse_token_response,
};
use crate::{
    http::HttpResponse,
    oauth::{
        AuthorizationRequest, Browser, CallbackListener, Client, FlowState, FormParameters, IssuerMetadata,
        RegisteredClient,
    },
    text::truncate_text,
    tokens::{
        auth_server::{registration::LOOPBACK_REDIRECT_URI, server::AuthServer, state::LoginSession},
        oauth_context::OAuthContext,
        token::{AcquiredToken, SECOND_USER, TokenRequest},
    },
    verdict::NoVerdict,
};

const LOGIN_TIMEOUT: Duration = Duration::from_secs(300);
const EXAMPLE_REDIRECT_URI: &str = "http://127.0.0.1:8765/callback";

pub async fn acquire_by_login(
    oauth: OAuthContext<'_>,
    token_request: &TokenRequest,
) -> Result<AcquiredToken, NoVerdict> {
    let issuer = fetch_login_issuer(oauth).await?;
    let server = AuthServer::new(oauth, &issuer, true).map_err(|reason| NoVerdict::inconclusive(reason.reason))?;
    let server = server.for_token_request(token_request);
    get_secure_endpoint(&issuer, "authorization_endpoint")?;
    let login = Login { token_endpoint: get_secure_endpoint(&issuer, "token_endpoint")?, server, token_request };
    let mut session = oauth.state.login_session.lock().await;
    let response = match &mut *session {
        Some(session) => login.acquire_next_token(session).await?,
        None => {
            let (new_session, response) = login.acquire_first_token().await?;
            *session = Some(new_session);
            response
        }
    };
    parse_token_response(&response, &token_request.description, token_request.get_explicit_scopes())
}

/// The MCP server controls the issuer list in its metadata, so a client secret is sent only to `--issuer`.
async fn fetch_login_issuer(oauth: OAuthContext<'_>) -> Result<IssuerMetadata, NoVerdict> {
    let listed_issuer = oauth.discovery.listed_issuers().into_iter().next();
    let (name, reason) = match oauth.options.credentials.client_secret {
        Some(_) => (oauth.options.issuer.clone(), "A client secret is sent only to an explicitly specified issuer"),
        None => (oauth.options.issuer.clone().or(listed_issuer), "The MCP server lists no issuer to log in to"),
    };
    fetch_token_issuer_metadata(
        oauth,
        &name.ok_or_else(|| NoVerdict::inconclusive(reason).with_hint("Pass --issuer URL"))?,
    )
    .await
}

struct Login<'a> {
    server: AuthServer<'a>,
    token_endpoint: &'a str,
    token_request: &'a TokenRequest,
}

impl Login<'_> {
    async fn acquire_first_token(&self) -> Result<(LoginSession, HttpResponse), NoVerdict> {
        let options = &self.server.oauth.options;
        if options.credentials.account.is_some() {
            let redirect_uri = options.credentials.redirect_uri.as_deref().unwrap_or(LOOPBACK_REDIRECT_URI);
            let client = self.get_or_register_client(redirect_uri).await?;
            let response = self.acquire_token_with_account(&client).await?;
            return Ok((LoginSession { client, refresh_token: None }, response));
        }
        let callback = CallbackListener::bind(options.credentials.redirect_uri.as_deref()).await.map_err(|error| {
            NoVerdict::inconclusive(format!("Cannot listen at the redirect URI: {error}"))
                .with_hint(format!("Pass --redirect-uri with an unused address such as {EXAMPLE_REDIRECT_URI}"))
        })?;
        let client = self.get_or_register_client(&callback.redirect_uri).await?;
        let request = self.build_authorization_request(&client);
        if let Some(callback_parameters) = self.authorize_without_prompt(&request).await? {
            return Ok((
                LoginSession { client, refresh_token: None },
                self.redeem_code(&request, &callback_parameters).await?,
            ));
        }
        (options.show_login_url)(self.server.build_authorization_url(&request).as_str());
        let callback_parameters =
            callback.wait_for_callback(request.parameter("state"), LOGIN_TIMEOUT).await.ok_or_else(|| {
                NoVerdict::inconclusive(format!("The login timed out after {} minutes", LOGIN_TIMEOUT.as_secs() / 60))
                    .with_hint("Open the URL in a browser on this machine, or pass a test account with --username-env and --password-env")
            })?;
        let response = self.redeem_code(&request, &callback_parameters).await?;
        Ok((LoginSession { client, refresh_token: response.get_refresh_token() }, response))
    }

    /// Runs a new flow. It never refreshes, since a refresh may revoke the earlier access token.
    async fn acquire_token_with_account(&self, client: &RegisteredClient) -> Result<HttpResponse, NoVerdict> {
        let flow = self.server.run_flow(self.build_authorization_request(client)).await;
        flow.get_login_error().map_or(Ok(()), Err)?;
        if self.server.user == SECOND_USER && !self.server.has_logged_in() {
            return Err(NoVerdict::inconclusive("The issuer showed no login form to the second user"));
        }
        let callback_parameters = flow.get_callback_parameters().filter(|_| flow.obstacle.is_none());
        let callback_parameters =
            callback_parameters.ok_or_else(|| NoVerdict { skip: None, ..flow.get_failure_reason() })?;
        self.redeem_code(&flow.request, &callback_parameters).await
    }

    async fn acquire_next_token(&self, session: &mut LoginSession) -> Result<HttpResponse, NoVerdict> {
        if self.server.oauth.options.credentials.account.is_some() {
            return self.acquire_token_with_account(&session.client).await;
        }
        let request = self.build_authorization_request(&session.client);
        let Some(refresh_token) = &session.refresh_token else {
            let callback_parameters = self.authorize_without_prompt(&request).await?;
            return self
                .redeem_code(
                    &request,
                    &callback_parameters.ok_or_else(|| NoVerdict::inconclusive("The issuer requires another login"))?,
                )
                .await;
        };
        let response = self
            .send_token_request(
                &request.client,
                request.build_refresh_form(refresh_token).with_scopes(&self.token_request.scopes),
            )
            .await;
        session.refresh_token = response.get_refresh_token().or(session.refresh_token.take());
        Ok(response)
    }

    async fn get_or_register_client(&self, redirect_uri: &str) -> Result<RegisteredClient, NoVerdict> {
        let credentials = &self.server.oauth.options.credentials;
        if let Some(id) = &credentials.client_id {
            let client = Client::new(id.clone(), credentials.client_secret.clone(), &self.server.issuer.metadata);
            return Ok(RegisteredClient { client, ..RegisteredClient::from_id(id, redirect_uri) });
        }
        self.server.register_client(redirect_uri).await.map_err(|reason| {
            let uri = credentials.redirect_uri.as_deref().unwrap_or(EXAMPLE_REDIRECT_URI);
            NoVerdict { evidence: reason.evidence, ..NoVerdict::inconclusive(reason.reason) }.with_hint(format!(
                "Register a public client for the code grant with the redirect URI {uri}, \
                 then pass --client-id ID --redirect-uri {uri}"
            ))
        })
    }

    fn build_authorization_request(&self, client: &RegisteredClient) -> AuthorizationRequest {
        self.server.build_authorization_request(client).with_parameters("", |fields| {
            let fields = fields.with("resource", &self.token_request.audience).with_scopes(&self.token_request.scopes);
            add_token_parameters(self.server.oauth, fields, self.token_request)
        })
    }

    /// Returns the callback parameters if redirects alone reach the redirect URI. Only the user may approve a page.
    async fn authorize_without_prompt(
        &self,
        request: &AuthorizationRequest,
    ) -> Result<Option<FormParameters>, NoVerdict> {
        let flow = self.server.start_flow(request.clone(), Browser::default()).await;
        if matches!(flow.state, FlowState::Failed)
            && flow.steps.len() == 1
            && (flow.last_response().has_status(400) || flow.last_response().is_inconclusive())
        {
            return Err(flow.get_failure_reason().with_hint("Check --client-id, --redirect-uri and --scope"));
        }
        Ok(flow.get_callback_parameters())
    }

    async fn redeem_code(
        &self,
        request: &AuthorizationRequest,
        callback_parameters: &FormParameters,
    ) -> Result<HttpResponse, NoVerdict> {
        let IssuerMetadata { name, metadata, .. } = self.server.issuer;
        let metadata_issuer =
            metadata["issuer"].as_str().filter(|declared| declared.trim_end_matches('/') == name.trim_end_matches('/'));
        let is_from_issuer = match callback_parameters.get("iss") {
            Some(iss) => iss == name || Some(iss) == metadata_issuer,
            None => metadata["authorization_response_iss_parameter_supported"] != true,
        };
        let reason = match callback_parameters.get("code") {
            None => {
                let error_fields = ["error", "error_description"]
                    .map(|name| truncate_text(callback_parameters.get(name).unwrap_or_default(), 120));
                format!("has no code; its error is {:?}", error_fields.join(" ").trim())
            }
            _ if callback_parameters.get("state") != request.parameters.get("state") => {
                "has a different state than the request".into()
            }
            _ if !is_from_issuer => format!("does not have {name} as its iss"),
            Some(code) => {
                self.server.oauth.http.secrets().add(code);
                return Ok(self.send_token_request(&request.client, request.build_code_exchange_form(code)).await);
            }
        };
        Err(NoVerdict::inconclusive(format!("The authorization response {reason}"))
            .with_hint("Check --issuer, --scope and --token-param"))
    }

    async fn send_token_request(&self, client: &Client, fields: FormParameters) -> HttpResponse {
        let oauth = self.server.oauth;
        client
            .post_with_auth_fallback(
                oauth.http,
                self.token_endpoint,
                &add_token_parameters(oauth, fields, self.token_request),
            )
            .await
    }
}
