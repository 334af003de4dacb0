//! Acquires tokens from the real issuer with the client credentials grant.

use crate::{
    http::HttpResponse,
    oauth::{Client, FormParameters, IssuerMetadata, describe_error},
    syntax::uri::RawUri,
    tokens::{
        oauth_context::OAuthContext,
        token::{AcquiredToken, TokenPurpose, TokenRequest, get_claimed_scopes, parse_token},
    },
    verdict::NoVerdict,
};

/// Returns the user's client, and the metadata of `--issuer`, the only issuer that may receive its secret.
pub async fn get_user_client(oauth: OAuthContext<'_>) -> Result<(Client, IssuerMetadata), NoVerdict> {
    let credentials = &oauth.options.credentials;
    let issuer = fetch_token_issuer_metadata(oauth, oauth.options.issuer.as_deref().unwrap_or_default()).await?;
    let id = credentials.client_id.clone().unwrap_or_default();
    Ok((Client::new(id, credentials.client_secret.clone(), &issuer.metadata), issuer))
}

pub async fn fetch_token_issuer_metadata(oauth: OAuthContext<'_>, name: &str) -> Result<IssuerMetadata, NoVerdict> {
    let issuer = oauth.documents.fetch_issuer_metadata(name).await;
    if issuer.metadata_fetch().is_none() {
        let cause = issuer.attempts.first().map(|first| format!(": {}", first.response.describe())).unwrap_or_default();
        return Err(NoVerdict::inconclusive(format!("The issuer {} publishes no metadata{cause}", issuer.name))
            .with_hint("Check --issuer"));
    }
    Ok(issuer)
}

/// Adds the `--token-param` values. If `token_request` is for another resource, its audience overrides the
/// `audience` and `resource` values.
pub fn add_token_parameters(
    oauth: OAuthContext<'_>,
    fields: FormParameters,
    token_request: &TokenRequest,
) -> FormParameters {
    oauth.options.credentials.token_parameters.iter().fold(fields, |fields, (name, value)| {
        let is_overridden =
            ["audience", "resource"].contains(&name.as_str()) && token_request.purpose == TokenPurpose::OtherResource;
        fields.with(name, if is_overridden { &token_request.audience } else { value })
    })
}

pub async fn acquire_by_client_credentials(
    oauth: OAuthContext<'_>,
    token_request: &TokenRequest,
) -> Result<AcquiredToken, NoVerdict> {
    let (client, issuer) = get_user_client(oauth).await?;
    let endpoint = get_secure_endpoint(&issuer, "token_endpoint")?;
    let is_first_token = token_request.purpose == TokenPurpose::Initial;
    let is_other_audience = token_request.purpose == TokenPurpose::OtherResource;
    let fields =
        FormParameters::from_iter([("grant_type", "client_credentials"), ("resource", &token_request.audience)]);
    let mut fields = add_token_parameters(oauth, fields.with_scopes(&token_request.scopes), token_request);
    let mut response = client.post_with_auth_fallback(oauth.http, endpoint, &fields).await;
    // Some providers reject `resource`, or scopes that the tool inferred. The claims show what was granted.
    for optional_parameter in ["resource", "scope"] {
        let is_from_tool = optional_parameter == "resource" || (is_first_token && oauth.options.scopes.is_empty());
        if response.has_status(400)
            && is_from_tool
            && !is_other_audience
            && (optional_parameter == "scope") == (response.json()["error"] == "invalid_scope")
        {
            fields = fields.without(optional_parameter);
            response = client.post_with_auth_fallback(oauth.http, endpoint, &fields).await;
        }
    }
    let requested_scopes = fields.get("scope").map(|_| token_request.scopes.clone());
    parse_token_response(&response, &token_request.description, requested_scopes)
}

/// Returns the endpoint in the metadata `field`, unless the issuer URL is secure and the endpoint is not.
pub fn get_secure_endpoint<'a>(issuer: &'a IssuerMetadata, field: &str) -> Result<&'a str, NoVerdict> {
    let is_secure = |url: &str| RawUri::parse_http(url).is_some_and(|uri| uri.is_secure());
    let endpoint = issuer.get_endpoint(field).filter(|endpoint| is_secure(endpoint) || !is_secure(&issuer.name));
    endpoint.ok_or_else(|| NoVerdict::inconclusive(format!("The issuer's metadata has no HTTPS {field}")))
}

/// `requested_scopes` count as granted if neither the claims nor `response` state the scopes.
pub fn parse_token_response(
    response: &HttpResponse,
    description: &str,
    requested_scopes: Option<Vec<String>>,
) -> Result<AcquiredToken, NoVerdict> {
    let body = response.json();
    let Some(value) = body["access_token"].as_str().filter(|_| response.is_success()) else {
        return Err(NoVerdict::inconclusive(format!("The issuer returned no token: {}", describe_error(response)))
            .with_hint("Check the client ID, the client secret, --scope and --token-param")
            .with_evidence(response, "200 and an access token"));
    };
    let token = parse_token(value, description, true);
    let response_scopes = body["scope"].is_string().then(|| get_claimed_scopes(&body));
    // A proxy's token may have no scope claim because the proxy stores the scopes.
    let claims_with_scope =
        token.view.claims.as_ref().filter(|claims| claims.get("scope").or(claims.get("scp")).is_some());
    let scopes = claims_with_scope.map(get_claimed_scopes).or(response_scopes).or(requested_scopes);
    Ok(AcquiredToken { token, scopes })
}
