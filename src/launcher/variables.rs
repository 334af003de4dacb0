//! Passes the settings of the mock services to a server, as environment variables and placeholders.

use std::ffi::OsString;

use regex::Regex;

use super::{error::UnknownPlaceholder, port::ListenAddress};

/// Settings that are also exported under a conventional variable name.
const ALIASES: [(&str, &str); 2] = [("port", "PORT"), ("issuer", "MCP_CONFORMANCE_AUTH_SERVER_URL")];

/// Variables that hold a list, each with its separator.
const LIST_VARIABLES: [(&str, &str); 3] =
    [("NODE_OPTIONS", " "), ("JAVA_TOOL_OPTIONS", " "), ("PYTHONPATH", if cfg!(windows) { ";" } else { ":" })];

/// Builds the environment variables for `settings` and, if `url` is given, for the server's resource and port.
pub fn build_environment(settings: &[(&'static str, String)], url: Option<&str>) -> Vec<(String, String)> {
    let values = build_placeholders(settings, url);
    let prefixed = values.iter().map(|(name, value)| (format!("AUTHPROOF_{}", name.to_uppercase()), value.clone()));
    let aliases =
        ALIASES.iter().filter_map(|(name, alias)| Some((alias.to_string(), get_value(name, &values)?.into())));
    prefixed.chain(aliases).collect()
}

/// Prepends each value in `mock_variables` that is a list to the user's value, or else to the inherited one.
pub fn merge_list_variables(
    mock_variables: &[(String, String)],
    user_variables: &[(String, String)],
) -> Vec<(String, OsString)> {
    let merge_variable = |(name, mock_value): &(String, String)| {
        let (_, separator) = LIST_VARIABLES.iter().find(|(list_name, _)| list_name == name)?;
        let user_value = user_variables.iter().rfind(|(user_name, _)| user_name == name).map(|(_, value)| value.into());
        let mut merged = OsString::from(mock_value);
        if let Some(value) = user_value.or_else(|| std::env::var_os(name)).filter(|value| !value.is_empty()) {
            merged.extend([OsString::from(separator), value]);
        }
        Some((name.clone(), merged))
    };
    mock_variables.iter().filter_map(merge_variable).collect()
}

pub fn build_placeholders(settings: &[(&'static str, String)], url: Option<&str>) -> Vec<(&'static str, String)> {
    let resource = url.map(|url| ("resource", url.to_owned()));
    let port = url
        .and_then(|url| ListenAddress::from_url(url).ok())
        .map(|listen_address| ("port", listen_address.port().to_string()));
    resource.into_iter().chain(port).chain(settings.iter().cloned()).collect()
}

fn get_value<'a>(name: &str, values: &'a [(&str, String)]) -> Option<&'a str> {
    values.iter().find(|(known_name, _)| *known_name == name).map(|(_, value)| value.as_str())
}

/// Rejects a `{name}` that `substitute_placeholders` would leave unchanged. Ignores `${name}` and `{{name}}`, which
/// belong to other template languages.
pub fn validate_placeholders(
    command: &[String],
    env: &[(String, String)],
    values: &[(&str, String)],
) -> Result<(), UnknownPlaceholder> {
    let pattern = Regex::new(r"([$%{]?)\{([a-zA-Z][a-zA-Z0-9_-]*)\}").expect("the pattern is valid");
    let names: Vec<_> = values.iter().map(|(name, _)| *name).collect();
    let variable_inputs = env.iter().map(|(name, value)| (format!("--env {name}"), value, false));
    let arguments = command
        .iter()
        .map(|argument| ("the server command".into(), argument, argument.contains([' ', '\n', '(', ';'])));
    for (location, text, is_script) in variable_inputs.chain(arguments) {
        for captures in
            pattern.captures_iter(text).filter(|captures| captures[1].is_empty() && !names.contains(&&captures[2]))
        {
            let name = captures[2].to_owned();
            let normalized = name.to_lowercase().replace('-', "_");
            let suggestion = names.iter().find(|known_name| strsim::damerau_levenshtein(known_name, &normalized) <= 1);
            let hint = match suggestion {
                _ if name == "ca_file" => "it is set only with --lab-https or when requests are intercepted".into(),
                Some(known_name) if !is_script || name.contains('_') => format!("did you mean {{{known_name}}}"),
                // Braces in an inline script may be the script's own syntax.
                _ if is_script => continue,
                _ => format!("the placeholders are {{{}}}", names.join("}, {")),
            };
            return Err(UnknownPlaceholder { location, name, hint });
        }
    }
    Ok(())
}

/// Replaces each `{name}` that is in `values`. Other braces and a shell's `${name}` are unchanged.
pub fn substitute_placeholders(text: &str, values: &[(&str, String)]) -> String {
    let mut substituted = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('{') {
        substituted.push_str(before);
        let placeholder = (values.iter().filter(|_| !before.ends_with('$')))
            .find_map(|(name, value)| Some((value.as_str(), after.strip_prefix(name)?.strip_prefix('}')?)));
        let (replacement, remainder) = placeholder.unwrap_or(("{", after));
        substituted.push_str(replacement);
        rest = remainder;
    }
    substituted + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn substitutes_only_known_placeholders() {
        let values = build_placeholders(&[("issuer", "http://mock/{port}".into())], Some("http://h:81/mcp"));
        for (text, expected) in [
            ("{resource}:{port}{port}", "http://h:81/mcp:8181"),
            (r#"{"a":{"port":{port}}}"#, r#"{"a":{"port":81}}"#),
            ("${port} {other} {} { {port", "${port} {other} {} { {port"),
            ("{issuer}", "http://mock/{port}"),
        ] {
            assert_eq!(substitute_placeholders(text, &values), expected);
        }
    }

    #[test]
    fn rejects_unknown_placeholders_outside_inline_scripts() {
        let values = build_placeholders(&[("jwks_uri", "J".into())], Some("http://h:81/mcp"));
        let validate = |argument: &str, value: &str| {
            validate_placeholders(&[argument.into()], &[("A".into(), value.into())], &values)
                .map_err(|error| error.to_string())
        };
        assert!(
            validate("node", "{jwks_url}")
                .unwrap_err()
                .contains("--env A has the unknown placeholder {jwks_url}; did you mean {jwks_uri}")
        );
        assert!(validate("--keys={keys}", "").unwrap_err().contains("{resource}, {port}, {jwks_uri}"));
        assert!(validate("serve --keys {jwks_url}", "").is_err());
        assert_eq!(validate("print(f'{count}')", r#"${HOME} {{name}} {"a":{port}}"#), Ok(()));
    }

    #[test]
    fn prepends_preload_to_user_options() {
        let build_variables =
            |value: &str| ["NODE_OPTIONS", "HTTPS_PROXY"].map(|name| (name.to_owned(), value.to_owned()));
        let merged = merge_list_variables(&build_variables("mock"), &build_variables("user"));
        assert_eq!(merged, [("NODE_OPTIONS".to_owned(), "mock user".into())]);
    }

    #[test]
    fn converts_settings_to_environment_variables() {
        let list_variables = |url| -> Vec<_> {
            build_environment(&[("issuer", "I".into())], url)
                .iter()
                .map(|(name, value)| format!("{name}={value}"))
                .collect()
        };
        assert_eq!(list_variables(None), ["AUTHPROOF_ISSUER=I", "MCP_CONFORMANCE_AUTH_SERVER_URL=I"]);
        assert_eq!(
            list_variables(Some("HTTP://H"))[..4],
            ["AUTHPROOF_RESOURCE=HTTP://H", "AUTHPROOF_PORT=80", "AUTHPROOF_ISSUER=I", "PORT=80"]
        );
    }
}
