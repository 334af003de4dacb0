//! Reads the user's secrets from environment variables, and collects the values to redact.

use std::{env, fs};

use http::{HeaderName, HeaderValue, header::AUTHORIZATION};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::{
    config::{
        settings::Settings,
        text_file::read_text,
        values::{KeyValue, to_tuples},
    },
    options::{Account, Credentials},
    redact::{find_secret_fields, is_random_text, is_secret},
};

/// The minimum length of a value that is only inferred to be secret. Shorter values are flags and ordinary words.
const MIN_INFERRED_SECRET_LENGTH: usize = 8;
const MIN_INHERITED_SECRET_LENGTH: usize = 6;

pub fn read_credentials(settings: &Settings) -> Result<Credentials, String> {
    let read_optional_token =
        |option, variable: &Option<String>| variable.as_ref().map(|name| read_token(option, name)).transpose();
    let client_secret = settings.client_secret_env.as_ref().map(|name| read_variable("--client-secret-env", name));
    Ok(Credentials {
        token: read_optional_token("--token-env", &settings.token_env)?,
        client_id: settings.client_id.clone(),
        client_secret: client_secret.transpose()?,
        token_parameters: to_tuples(&settings.token_param),
        login: settings.login,
        account: read_account("--", &settings.username_env, &settings.password_env)?,
        second_account: read_account("--second-", &settings.second_username_env, &settings.second_password_env)?,
        redirect_uri: settings.redirect_uri.clone(),
        expired_token: read_optional_token("--expired-token-env", &settings.expired_token_env)?,
        other_audience_token: read_optional_token("--foreign-token-env", &settings.foreign_token_env)?,
        second_user_token: read_optional_token("--second-user-token-env", &settings.second_user_token_env)?,
    })
}

/// `option_prefix` precedes `username-env` and `password-env` in the option names.
fn read_account(
    option_prefix: &str,
    username: &Option<String>,
    password: &Option<String>,
) -> Result<Option<Account>, String> {
    let (username_option, password_option) =
        (format!("{option_prefix}username-env"), format!("{option_prefix}password-env"));
    match (username, password) {
        (None, None) => Ok(None),
        (Some(username), Some(password)) => Ok(Some(Account {
            username: read_variable(&username_option, username)?,
            password: read_variable(&password_option, password)?,
        })),
        _ => Err(format!("{username_option} and {password_option} must be given together")),
    }
}

pub fn read_headers(settings: &Settings) -> Result<Vec<(String, String)>, String> {
    let read_header = |pair: &KeyValue| match HeaderName::try_from(&pair.name) {
        Ok(AUTHORIZATION) => Err("--header-env cannot set Authorization, which is under test; use --token-env".into()),
        Ok(_) => Ok((pair.name.clone(), read_variable("--header-env", &pair.value)?)),
        Err(_) => Err("--header-env takes HEADER=VARIABLE, and HEADER is not a valid header name".into()),
    };
    settings.header_env.iter().map(read_header).collect()
}

fn read_token(option: &str, variable: &str) -> Result<String, String> {
    let value = read_variable(option, variable)?;
    match value.split_whitespace().collect::<Vec<_>>()[..] {
        [scheme, token] if scheme.eq_ignore_ascii_case("bearer") => Some(token),
        [token] if !token.eq_ignore_ascii_case("bearer") => Some(token),
        _ => None,
    }
    .filter(|token| token.is_ascii() && !token.contains(['"', '\'']))
    .map(String::from)
    .ok_or_else(|| {
        format!("the variable that {option} names must contain only the token, without quotes or other text")
    })
}

fn read_variable(option: &str, variable: &str) -> Result<String, String> {
    let Some(value) = env::var_os(variable) else {
        return Err(match is_safe_to_show(variable) {
            true => format!("{option} names the variable {variable}, which is not set"),
            false => format!("{option} names a variable that is not set; give the variable's name, not its value"),
        });
    };
    match value.to_str().map(str::trim).filter(|value| HeaderValue::from_bytes(value.as_bytes()).is_ok()) {
        Some("") => Err(format!("{option} names the variable {variable}, which is empty")),
        Some(value) => Ok(value.into()),
        None => Err(format!(
            "{option} names the variable {variable}, which contains a line break or another control character"
        )),
    }
}

/// Whether `name` is certainly a variable name, and not a secret that was passed by mistake.
fn is_safe_to_show(name: &str) -> bool {
    let is_word = |word: &str| {
        let letters = word.trim_end_matches(|character: char| character.is_ascii_digit());
        word.len() <= 16 && letters.bytes().all(|letter| letter.is_ascii_uppercase())
    };
    name.starts_with(|first: char| first.is_ascii_uppercase())
        && name.split('_').all(is_word)
        && !env::vars_os().any(|(_, value)| value == name)
}

pub fn collect_secrets(settings: &Settings, credentials: &Credentials, headers: &[(String, String)]) -> Vec<String> {
    let Credentials { token, client_secret, expired_token, other_audience_token, second_user_token, .. } =
        credentials.clone();
    let mut secrets: Vec<_> =
        [token, client_secret, expired_token, other_audience_token, second_user_token].into_iter().flatten().collect();
    secrets
        .extend(credentials.account.iter().chain(&credentials.second_account).map(|account| account.password.clone()));
    for (_, value) in headers {
        // A server may echo a credential without its authentication scheme.
        let credential = value.rsplit(' ').next().filter(|last| last.len() >= MIN_INFERRED_SECRET_LENGTH);
        secrets.extend(credential.into_iter().chain([value.as_str()]).map(String::from));
    }
    for pair in settings.env.iter().chain(&settings.token_param).chain(&settings.claim) {
        secrets.extend(find_secret(&pair.name, &pair.value));
    }
    secrets.extend(settings.proxy.as_deref().and_then(find_url_credential));
    let issuer = settings.issuer.as_deref().and_then(|issuer| Url::parse(issuer).ok());
    secrets.extend(issuer.iter().flat_map(Url::query_pairs).filter_map(|(name, value)| find_secret(&name, &value)));
    secrets.extend(settings.call.iter().filter_map(|call| call.arguments.as_ref()).flat_map(find_secret_fields));
    if !settings.command.is_empty() {
        secrets.extend(find_argument_secrets(&settings.command));
        secrets.extend(find_inherited_secrets().chain(find_dotenv_secrets()));
    }
    secrets
}

/// Returns `value` if it is a secret, or its password if it is a URL.
fn find_secret(name: &str, value: &str) -> Option<String> {
    if is_secret(name, value) { Some(value.into()) } else { find_url_credential(value) }
}

/// Finds the values of options such as `--api-key VALUE` and `--password=VALUE`.
fn find_argument_secrets(command: &[String]) -> impl Iterator<Item = String> {
    command.windows(2).filter_map(|pair| match pair[1].split_once('=') {
        Some((name, value)) if name.starts_with('-') => find_secret(name, value),
        _ if pair[0].starts_with('-') && !pair[1].starts_with('-') => find_secret(&pair[0], &pair[1]),
        _ => find_url_credential(&pair[1]),
    })
}

/// Finds the secrets in the environment variables that a launched server inherits and may print.
fn find_inherited_secrets() -> impl Iterator<Item = String> {
    let variables = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    // The shell keeps the working directory in `PWD`.
    let secrets = variables.filter(|(name, _)| name != "PWD").filter_map(|(name, value)| find_secret(&name, &value));
    secrets.filter(|secret| secret.len() >= MIN_INHERITED_SECRET_LENGTH)
}

/// Finds the secrets that a launched server may load from `.env*` files in the working directory.
fn find_dotenv_secrets() -> impl Iterator<Item = String> {
    const MAX_DOTENV_BYTES: u64 = 1 << 20;
    let entries = fs::read_dir(".").into_iter().flatten().flatten();
    let paths =
        entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(".env")).map(|entry| entry.path());
    let files =
        paths.filter(|path| fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() <= MAX_DOTENV_BYTES));
    let texts: Vec<_> = files.filter_map(|path| read_text(&path).ok()).collect();
    let variables: Vec<_> = texts.iter().flat_map(|text| dotenvy::from_read_iter(text.as_bytes()).flatten()).collect();
    let secrets = variables.into_iter().filter_map(|(name, value)| {
        find_secret(&name, &value).or((is_random_text(&value) && !value.contains("://")).then_some(value))
    });
    secrets.filter(|secret| secret.len() >= MIN_INHERITED_SECRET_LENGTH)
}

fn find_url_credential(url: &str) -> Option<String> {
    Some(percent_decode_str(Url::parse(url).ok()?.password()?).decode_utf8_lossy().into_owned())
}
