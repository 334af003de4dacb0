//! Checks each client authentication method that the token endpoint advertises.

use futures_util::future::join_all;

use super::token_requests::{
    assert_no_token, assert_oauth_response, build_clients_with_invalid_secret, request_new_code,
};
use crate::{
    checks::common::issuers::evaluate_issuers,
    http::{HttpResponse, extract_strings},
    oauth::{Client, RegisteredClient},
    target::ServerContext,
    tokens::{AuthServer, LOOPBACK_REDIRECT_URI},
    verdict::{Cause, CheckOutput, NoVerdict},
};

const SECRET_METHODS: [&str; 2] = ["client_secret_basic", "client_secret_post"];

pub async fn check_client_authentication(context: &ServerContext) -> CheckOutput {
    evaluate_issuers(
        context,
        "Each advertised client authentication method accepted only the correct secret",
        async |server, evidence| {
            let control_response = server.get_control_flow().await?.get_grant()?.response;
            let mut methods = extract_strings(&server.issuer.metadata["token_endpoint_auth_methods_supported"]);
            methods.retain(|method| SECRET_METHODS.contains(&method.as_str()));
            let attempts = join_all(methods.iter().map(|method| redeem_with_method(server, method))).await;
            let attempts: Vec<_> = attempts.into_iter().filter_map(Result::transpose).collect::<Result<_, _>>()?;
            if attempts.is_empty() {
                return Err(NoVerdict::not_applicable("No client could be registered for an advertised secret method"));
            }
            for MethodAttempts { method, with_correct_secret, with_wrong_secret } in attempts {
                if let Some(response) = with_wrong_secret {
                    let summary = format!("The authorization server accepted a wrong secret with {method}");
                    assert_no_token(evidence, &response, &with_correct_secret, summary);
                }
                let summary = format!("The authorization server advertises {method}, but rejected a correct request");
                let has_token = with_correct_secret.get_access_token().is_some();
                if let Some(violation) =
                    assert_oauth_response(evidence, has_token, summary, &with_correct_secret, "a token")
                {
                    violation.with_control(&control_response).with_cause(Cause::Independent);
                }
            }
            Ok(())
        },
    )
    .await
}

struct MethodAttempts<'a> {
    method: &'a str,
    with_correct_secret: HttpResponse,
    /// `None` for the method that `code-client` tests.
    with_wrong_secret: Option<HttpResponse>,
}

/// Redeems codes with `method`. Returns `None` if the issuer does not register a client for `method`.
async fn redeem_with_method<'a>(
    server: &AuthServer<'_>,
    method: &'a str,
) -> Result<Option<MethodAttempts<'a>>, NoVerdict> {
    let mut metadata = server.build_client_metadata(LOOPBACK_REDIRECT_URI);
    metadata["token_endpoint_auth_method"] = method.into();
    let is_registered_for_method = |registered: &RegisteredClient| {
        let registration = registered.response.as_ref().map(HttpResponse::json).unwrap_or_default();
        registered.client.secret.is_some() && registration["token_endpoint_auth_method"] == method
    };
    let is_default_method = method == server.get_secret_auth_method();
    let registration = match is_default_method {
        true => server.get_confidential_client().await,
        false => server.register_with_metadata(metadata, &server.scopes()).await,
    };
    let registered = match registration {
        Ok(registered) if is_registered_for_method(&registered) => registered,
        Err(reason) if reason.skip.is_none() => return Err(reason),
        _ => return Ok(None),
    };
    if is_default_method && let Some(control) = server.get_confidential_control_flow().await {
        return Ok(Some(MethodAttempts {
            method,
            with_correct_secret: control.get_grant()?.response,
            with_wrong_secret: None,
        }));
    }
    let redeem_as = async |client: Client, description: &str| {
        let (_, parameters) = request_new_code(server, &registered).await?;
        Ok::<_, NoVerdict>(
            server
                .send_token_request(&client, &parameters, format!("a token request with {method} and {description}"))
                .await,
        )
    };
    let [(wrong_client, description), _] = build_clients_with_invalid_secret(&registered.client);
    let with_correct_secret = redeem_as(registered.client.clone(), "the correct secret").await?;
    Ok(Some(MethodAttempts {
        method,
        with_correct_secret,
        with_wrong_secret: Some(redeem_as(wrong_client, description).await?),
    }))
}
