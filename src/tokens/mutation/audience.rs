//! Mutations after which the `aud` claim does not identify the MCP server.

use serde_json::{Value, json};

use super::edit::{Edit, Mutation};
use crate::{model::AudienceDefect, syntax::uri::RawUri, tokens::invalid_token::UNTRUSTED_HOST};

pub struct AudienceNames<'a> {
    /// The valid token's audience.
    pub server_audience: &'a str,
    pub endpoint: RawUri<'a>,
    pub issuer: String,
    pub client_id: &'a str,
    pub upstream_url: String,
    /// Whether a name identifies the MCP server, so that it cannot serve as another audience.
    pub is_server_audience: &'a dyn Fn(&str) -> bool,
}

pub fn get_other_service_url() -> String {
    format!("https://{UNTRUSTED_HOST}/api")
}

pub fn build_audience_mutations(defect: AudienceDefect, names: &AudienceNames) -> Vec<Mutation> {
    let other_service = get_other_service_url();
    let uri = RawUri::parse_http(names.server_audience).unwrap_or(names.endpoint);
    let exclude_server = |candidates: Vec<String>| -> Vec<Value> {
        candidates.into_iter().filter(|candidate| !(names.is_server_audience)(candidate)).map(Value::from).collect()
    };
    let other_tenants =
        exclude_server(build_query_variants(&RawUri { query: uri.query.or(names.endpoint.query), ..uri }));
    let audiences = match defect {
        AudienceDefect::Absent => {
            let without_audience = || Mutation::new("no aud", [Edit::RemoveClaim("aud")]);
            return vec![without_audience(), name_server_as_party(without_audience(), names.server_audience)];
        }
        AudienceDefect::Empty => vec![json!(""), json!([]), Value::Null],
        AudienceDefect::OtherService => vec![other_service.into()],
        AudienceDefect::ArrayWithoutServer => vec![json!([other_service, "urn:example:other"]), json!([other_service])],
        AudienceDefect::Wildcard => vec![json!("*"), format!("{}://*", uri.scheme).into(), json!(".*")],
        AudienceDefect::Issuer => {
            exclude_server(vec![names.issuer.clone(), format!("{}/userinfo", names.issuer.trim_end_matches('/'))])
        }
        AudienceDefect::ClientId => exclude_server(vec![names.client_id.into()]),
        AudienceDefect::Upstream => exclude_server(vec![names.upstream_url.clone()]),
        // If the audience is a bare origin, every path on that origin belongs to the MCP server.
        AudienceDefect::SiblingPath if uri.significant_path().is_empty() => Vec::new(),
        AudienceDefect::SiblingPath => append_array_form(exclude_server(build_sibling_paths(&uri))),
        AudienceDefect::LookAlikePath => {
            append_array_form(exclude_server(build_look_alike_paths(names.server_audience, &uri)))
        }
        AudienceDefect::LookAlikeOrigin => exclude_server(build_look_alike_origins(&uri)),
        AudienceDefect::NearMiss => [other_tenants.clone(), exclude_server(build_near_miss_uris(&uri))].concat(),
    };
    let build_mutation = |audience: Value| Mutation {
        is_malformed: audience.is_null(),
        // URL normalization often ignores these differences, and they rarely name another resource.
        is_warning_only: defect == AudienceDefect::NearMiss && !other_tenants.contains(&audience),
        ..Mutation::new(format!("aud {audience}"), [Edit::SetAudience(audience)])
    };
    let with_server_as_party = (defect == AudienceDefect::OtherService)
        .then(|| name_server_as_party(build_mutation(audiences[0].clone()), names.server_audience));
    audiences.into_iter().map(build_mutation).chain(with_server_as_party).collect()
}

/// A verifier may fall back from `aud` to a claim that names the client, whose ID another client can often choose.
fn name_server_as_party(mut mutation: Mutation, server_audience: &str) -> Mutation {
    mutation.description += ", and the server's audience in azp, client_id, appid and cid";
    mutation
        .edits
        .extend(["azp", "client_id", "appid", "cid"].map(|claim| Edit::SetClaim(claim, server_audience.into())));
    mutation
}

/// Appends the first audience as an array, because verifiers often compare arrays less strictly.
fn append_array_form(mut audiences: Vec<Value>) -> Vec<Value> {
    audiences.extend(audiences.first().map(|first| json!([first])));
    audiences
}

/// Returns another service's URI on the same origin, and `uri` with each path segment replaced in turn.
fn build_sibling_paths(uri: &RawUri) -> Vec<String> {
    const MAX_SEGMENTS: usize = 6;
    let segments: Vec<_> = uri.path.split('/').collect();
    let replace_segment = |index: usize| {
        let mut segments = segments.clone();
        let other = build_similar_value(segments[index]);
        segments[index] = &other;
        RawUri { path: &segments.join("/"), ..*uri }.to_string()
    };
    let replaced = (1..segments.len()).filter(|_| segments.len() > 2).take(MAX_SEGMENTS).map(replace_segment);
    [format!("{}/other-service", uri.origin())].into_iter().chain(replaced).collect()
}

/// A different value of the same shape as `value`, since the server may match it against a pattern.
fn build_similar_value(value: &str) -> String {
    let replace = |character| match character {
        '0' => '1',
        '1'..='9' => '0',
        'a' => 'b',
        'b'..='z' => 'a',
        'A' => 'B',
        'B'..='Z' => 'A',
        other => other,
    };
    value.chars().map(replace).collect()
}

/// `uri` with the value of each query parameter replaced in turn, as another tenant's would be.
fn build_query_variants(uri: &RawUri) -> Vec<String> {
    const MAX_PARAMETERS: usize = 6;
    let query = uri.query.unwrap_or_default();
    let replace_value = |(index, pair): (usize, &str)| {
        let (name, value) = pair.split_once('=').filter(|(_, value)| !value.is_empty())?;
        let replaced = format!("{name}={}", build_similar_value(value));
        let mut pairs: Vec<_> = query.split('&').collect();
        pairs[index] = &replaced;
        Some(RawUri { query: Some(&pairs.join("&")), ..*uri }.to_string())
    };
    query.split('&').enumerate().filter_map(replace_value).take(MAX_PARAMETERS).collect()
}

fn build_look_alike_paths(server_audience: &str, uri: &RawUri) -> Vec<String> {
    let base = if RawUri::parse_http(server_audience).is_some() {
        RawUri { query: None, fragment: None, ..*uri }.to_string()
    } else {
        server_audience.into()
    };
    let base = base.trim_end_matches('/');
    if base == uri.origin() {
        return Vec::new();
    }
    let shortened = &base[..base.floor_char_boundary(base.len().saturating_sub(1))];
    let is_parent = shortened.ends_with('/');
    [format!("{base}-admin"), format!("{base}/admin")]
        .into_iter()
        .chain((!is_parent).then(|| shortened.into()))
        .collect()
}

fn build_look_alike_origins(uri: &RawUri) -> Vec<String> {
    let with_host = |host: &str| RawUri { host, ..*uri }.to_string();
    let with_port = |port: &str| RawUri { port: Some(port), ..*uri }.to_string();
    let name = uri.host.trim_matches(['[', ']']).replace(':', "-");
    let port = uri.port_or_default();
    let other_port = port.parse::<u16>().map_or(8443, |port| port ^ 1).to_string();
    let address = uri.address();
    vec![
        with_host(UNTRUSTED_HOST),
        with_host(&format!("{name}.{UNTRUSTED_HOST}")),
        with_host(&format!("other.{name}")),
        format!("{}.{UNTRUSTED_HOST}{}", uri.origin(), uri.path),
        RawUri { user: Some(&address), host: UNTRUSTED_HOST, port: None, ..*uri }.to_string(),
        with_port(&other_port),
        with_port(&port[..port.len().saturating_sub(1).max(1)]),
        RawUri { scheme: if uri.is_https() { "http" } else { "https" }, ..*uri }.to_string(),
        format!("https://{UNTRUSTED_HOST}/?resource={uri}"),
    ]
}

fn build_near_miss_uris(uri: &RawUri) -> Vec<String> {
    let upper_case = uri.path.to_uppercase();
    vec![
        RawUri { query: Some("tenant=other"), ..*uri }.to_string(),
        RawUri { fragment: Some("other"), ..*uri }.to_string(),
        RawUri { path: &upper_case, ..*uri }.to_string(),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replaces_each_query_value_in_turn() {
        let variants = build_query_variants(&RawUri::parse("https://h/mcp?tenant=a&debug&id=X7").unwrap());
        assert_eq!(variants, ["https://h/mcp?tenant=b&debug&id=X7", "https://h/mcp?tenant=a&debug&id=A0"]);
    }

    #[test]
    fn builds_sibling_for_each_path_segment() {
        let build_siblings = |url| build_sibling_paths(&RawUri::parse(url).unwrap());
        assert_eq!(build_siblings("https://h/mcp"), ["https://h/other-service"]);
        assert_eq!(build_siblings("https://h/acme-7/mcp")[1..], ["https://h/baaa-0/mcp", "https://h/acme-7/aaa"]);
    }
}
