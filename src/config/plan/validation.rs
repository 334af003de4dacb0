//! Rejects incompatible option combinations. Ignoring an option would let the user believe that it took effect.

use crate::{
    config::{settings::Settings, targets::ListedTarget},
    model::Mode,
    syntax::uri::RawUri,
};

/// An option's name, and whether it was given.
type OptionPresence = (&'static str, bool);

pub fn validate_option_combinations(settings: &Settings, mode: Mode) -> Result<(), String> {
    if settings.command.first().and_then(|program| program.split_once('=')).is_some_and(|(name, _)| !name.contains('/'))
    {
        return Err("the server command runs without a shell; set environment variables with --env NAME=VALUE".into());
    }
    validate_mode_options(settings, mode)?;
    validate_batch_options(settings)?;
    validate_credential_options(settings, mode)
}

fn reject_options_if(options: &[OptionPresence], condition: bool, message: &str) -> Result<(), String> {
    options
        .iter()
        .find(|(_, is_given)| condition && *is_given)
        .map_or(Ok(()), |(name, _)| Err(format!("{name} {message}")))
}

fn validate_mode_options(settings: &Settings, mode: Mode) -> Result<(), String> {
    let launch_options = [
        ("--intercept", settings.intercept),
        ("--no-intercept", settings.no_intercept),
        ("--env", !settings.env.is_empty()),
    ];
    reject_options_if(&launch_options, mode != Mode::Launch, "needs a server command, after `--`")?;
    reject_options_if(
        &[("--issuer-endpoint", !settings.issuer_endpoint.is_empty())],
        settings.get_interception().is_none(),
        "needs a launched server whose requests are intercepted",
    )?;
    reject_options_if(
        &[("--proxy", settings.proxy.is_some()), ("--no-intercept", settings.no_intercept)],
        settings.intercept,
        "cannot be used with --intercept",
    )?;
    reject_options_if(&[("--advertise", settings.advertise.is_some())], settings.listen.is_none(), "needs --listen")?;
    let mock_options = [
        ("--keys", settings.keys.is_some()),
        ("--lab-https", settings.lab_https),
        ("--open-lab", settings.open_lab),
        ("--provider", settings.provider.is_some()),
        ("--algorithm", settings.algorithm.is_some()),
        ("--opaque-tokens", settings.opaque_tokens),
        ("--scope-claim", settings.scope_claim.is_some()),
        ("--issuer-path", settings.issuer_path.is_some()),
        ("--claim", !settings.claim.is_empty()),
        ("upstream-reply", !settings.upstream_reply.is_empty()),
    ];
    reject_options_if(
        &mock_options,
        mode == Mode::Audit,
        "configures the mock services, which an audit does not use; add a server command or --listen",
    )
}

fn validate_batch_options(settings: &Settings) -> Result<(), String> {
    let single_server_options = [
        ("a URL", settings.url.is_some()),
        ("a server command", !settings.command.is_empty()),
        ("--listen", settings.listen.is_some()),
        ("--resource", settings.resource.is_some()),
        ("--name", settings.name.is_some()),
        ("--login", settings.login),
        ("--baseline", settings.baseline.is_some()),
        ("--write-baseline", settings.write_baseline.is_some()),
    ];
    reject_options_if(
        &single_server_options,
        settings.targets.is_some(),
        "applies to a single server, and cannot be used with --targets",
    )?;
    let batch_options = [
        ("--out-dir", settings.out_dir.is_some()),
        ("--shard", settings.shard.is_some()),
        ("--resume", settings.resume),
        ("--per-host", settings.per_host.is_some()),
    ];
    reject_options_if(&batch_options, settings.targets.is_none(), "needs --targets")?;
    reject_options_if(&[("--resume", settings.resume)], settings.out_dir.is_none(), "needs --out-dir")
}

fn validate_credential_options(settings: &Settings, mode: Mode) -> Result<(), String> {
    let secret_option = [("--client-secret-env", settings.client_secret_env.is_some())];
    reject_options_if(&secret_option, settings.client_id.is_none(), "needs --client-id")?;
    reject_options_if(
        &secret_option,
        settings.issuer.is_none(),
        "needs --issuer, because the secret is sent only to that issuer",
    )?;
    reject_options_if(&[("--token-env", settings.token_env.is_some())], settings.login, "cannot be used with --login")?;
    reject_options_if(&[("--redirect-uri", settings.redirect_uri.is_some())], !settings.login, "needs --login")?;

    reject_options_if(
        &[("--second-username-env", settings.second_username_env.is_some())],
        settings.username_env.is_none(),
        "needs --username-env",
    )?;
    let runs_code_flow = settings.login || settings.probe_issuer || mode != Mode::Audit;
    reject_options_if(
        &[("--username-env", settings.username_env.is_some())],
        !runs_code_flow,
        "needs --login or --probe-issuer in an audit",
    )?;

    let requests_token = settings.client_secret_env.is_some() || settings.login;
    let token_request_options =
        [("--client-id", settings.client_id.is_some()), ("--token-param", !settings.token_param.is_empty())];
    reject_options_if(&token_request_options, !requests_token, "needs --client-secret-env or --login")?;

    let has_valid_token = requests_token || settings.token_env.is_some() || mode != Mode::Audit;
    let control_dependent_options =
        [list_additional_token_options(settings).as_slice(), &[("--wait-for-expiry", settings.wait_for_expiry)]]
            .concat();
    reject_options_if(
        &control_dependent_options,
        !has_valid_token,
        "also needs a valid token: use --token-env, --login or client credentials",
    )
}

fn list_additional_token_options(settings: &Settings) -> [OptionPresence; 3] {
    [
        ("--expired-token-env", settings.expired_token_env.is_some()),
        ("--foreign-token-env", settings.foreign_token_env.is_some()),
        ("--second-user-token-env", settings.second_user_token_env.is_some()),
    ]
}

/// Rejects credentials if `targets` spans several origins, so that one server's credentials never reach another.
pub fn validate_single_origin_credentials(settings: &Settings, targets: &[ListedTarget]) -> Result<(), String> {
    let uris: Vec<_> = targets.iter().filter_map(|target| RawUri::parse(&target.url)).collect();
    let has_several_origins = uris.windows(2).any(|pair| !pair[0].has_same_origin(&pair[1]));
    let credentials = [
        ("--token-env", settings.token_env.is_some()),
        ("--client-secret-env", settings.client_secret_env.is_some()),
        ("--header-env", !settings.header_env.is_empty()),
        ("--password-env", settings.password_env.is_some()),
    ];
    let message = "would send one server's credentials to the other origins in --targets; test that server separately";
    reject_options_if(&credentials, has_several_origins, message)
}
