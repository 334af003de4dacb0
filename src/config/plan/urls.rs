//! Validates the URLs in the settings. A URL can contain a secret, so no error message quotes it.

use url::Url;

use crate::{config::settings::Settings, syntax::uri::RawUri};

pub fn validate_urls(settings: &Settings) -> Result<(), String> {
    let urls =
        [("the server's URL", &settings.url), ("--resource", &settings.resource), ("--issuer", &settings.issuer)];
    for (name, url) in urls {
        url.iter().try_for_each(|url| validate_web_url(name, url))?;
    }
    settings.allowed_origin.iter().try_for_each(|origin| match RawUri::parse(origin) {
        Some(uri) if uri.origin() == *origin => Ok(()),
        _ => Err("--allowed-origin must be a scheme and a host with no path, such as https://app.example.com"),
    })?;
    // Only the proxy URL may contain a password, since no other option can supply it.
    settings.proxy.iter().try_for_each(|proxy| parse_url("--proxy", proxy).map(drop))
}

pub fn validate_web_url(name: &str, text: &str) -> Result<(), String> {
    match parse_url(name, text)?.user {
        Some(_) => Err(format!("{name} must not contain a user name or password; see --token-env and --header-env")),
        None => Ok(()),
    }
}

/// `Url` normalizes malformed input, and `RawUri` does not validate hosts and ports, so `text` must parse as both.
fn parse_url<'a>(name: &str, text: &'a str) -> Result<RawUri<'a>, String> {
    let message = match (RawUri::parse_http(text), Url::parse(text)) {
        (Some(uri), Ok(_)) if uri.fragment.is_none() => return Ok(uri),
        (Some(_), Ok(_)) => "must not have a #fragment".into(),
        (Some(_), Err(error)) => format!("is not a URL: {error}"),
        (None, _) => match RawUri::parse_http(&format!("http://{text}")).filter(|_| !text.contains(":/")) {
            Some(uri) => {
                format!("has no scheme; start it with {}://", if uri.is_loopback() { "http" } else { "https" })
            }
            None => "is not an absolute http or https URL, such as https://mcp.example.com/mcp".into(),
        },
    };
    Err(format!("{name} {message}"))
}
