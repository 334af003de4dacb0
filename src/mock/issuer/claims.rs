//! Builds and edits tokens in the claims that one issuer's profile uses.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::routes::IssuerRoutes;
use crate::{
    jose::{Grant, SigningKey, UnsignedJwt, generate_random_string, get_unix_time},
    mock::provider::{
        profile::TokenTemplate,
        scopes::{ListFormat, parse_list},
        template::{SUBJECT_VARIABLES, Variables, uses_any_variable},
    },
};

/// Some verifiers reject an `iat` that is in the future by their clock.
const IAT_BACKDATE_SECONDS: i64 = 60;
/// Claims that always carry scopes. Any other does only if it shares a value with them.
const SCOPE_CLAIMS: [&str; 4] = ["scope", "scp", "scopes", "permissions"];
const APPLICATION_CLAIMS: [&str; 4] = ["client_id", "azp", "appid", "cid"];

/// An issuer's token format, after the token shape and the user's options are applied.
pub struct TokenBuilder<'a> {
    pub issuer: Arc<IssuerRoutes>,
    pub template: TokenTemplate,
    /// The values of `--claim`.
    pub extra_claims: &'a Map<String, Value>,
}

impl TokenBuilder<'_> {
    pub fn is_opaque(&self) -> bool {
        self.template.opaque == Some(true)
    }

    /// The `iss` claim, which a token shape may spell differently from the issuer's URL.
    pub fn get_issuer_claim(&self) -> String {
        let template = self.template.claims.get("iss").and_then(Value::as_str);
        template.and_then(|text| self.issuer.variables.render_text(text)).unwrap_or_else(|| self.issuer.name.clone())
    }

    pub fn build_access_token(
        &self,
        key: &SigningKey,
        grant: &Grant,
        client_id: &str,
        lifetime_seconds: u64,
    ) -> UnsignedJwt {
        let (mut jwt, variables) = self.build_base_token(key, grant, client_id, lifetime_seconds);
        jwt.header.extend(variables.render_fields(&self.template.header));
        jwt.claims.extend(variables.render_fields(&self.template.claims));
        self.write_scope_claims(&mut jwt, &self.issuer.profile.scopes.to_claim_values(&grant.scopes));
        jwt.claims.extend(self.extra_claims.clone());
        jwt
    }

    pub fn build_id_token(
        &self,
        key: &SigningKey,
        grant: &Grant,
        client_id: &str,
        lifetime_seconds: u64,
    ) -> UnsignedJwt {
        let (mut jwt, variables) = self.build_base_token(key, grant, client_id, lifetime_seconds);
        jwt.header.insert("typ".into(), "JWT".into());
        jwt.claims.insert("aud".into(), client_id.into());
        jwt.claims.extend(variables.render_fields(&self.issuer.profile.id_token_claims));
        for (name, value) in self.extra_claims {
            let value = match name.as_str() {
                "token_use" => "id".into(),
                "typ" => "ID".into(),
                "aud" | "client_id" | "appid" | "cid" => continue,
                _ if carries_scopes(name, value, &grant.scopes) => continue,
                _ => value.clone(),
            };
            jwt.claims.insert(name.clone(), value);
        }
        jwt
    }

    /// Returns the header and claims that every token has, and the variables for the profile's templates.
    fn build_base_token(
        &self,
        key: &SigningKey,
        grant: &Grant,
        client_id: &str,
        lifetime_seconds: u64,
    ) -> (UnsignedJwt, Variables) {
        let now = get_unix_time();
        let header = build_object([("alg", json!(key.algorithm())), ("kid", key.key_id().into())]);
        let claims = build_object([
            ("iss", self.get_issuer_claim().into()),
            ("sub", grant.subject.as_str().into()),
            ("jti", generate_random_string(16).into()),
            ("iat", (now - IAT_BACKDATE_SECONDS).into()),
            ("exp", now.saturating_add_unsigned(lifetime_seconds).into()),
        ]);
        let variables = (self.issuer.variables.clone().with_claims(&claims).with_subject(&grant.subject))
            .with("kid", key.key_id())
            .with("audience", grant.audience.as_str())
            .with("client_id", client_id)
            .with("api_id", self.issuer.profile.scopes.derive_api_id(&grant.scopes, client_id));
        (UnsignedJwt { header, claims }, variables)
    }

    pub fn set_scopes(&self, jwt: &mut UnsignedJwt, scopes: &[String]) {
        let old_scopes = list_claimed_scopes(&jwt.claims);
        let scopes = self.issuer.profile.scopes.to_claim_values(scopes);
        for (name, value) in &mut jwt.claims {
            if SCOPE_CLAIMS.contains(&name.as_str()) {
                *value = ListFormat::from_value(value).format_list(&scopes);
            } else if self.extra_claims.get(name).is_some_and(|extra| carries_scopes(name, extra, &old_scopes)) {
                let other_items = parse_list(value).into_iter().filter(|item| !old_scopes.contains(item));
                let items: Vec<_> = other_items.chain(scopes.iter().cloned()).collect();
                *value = ListFormat::from_value(value).format_list(&items);
            }
        }
        jwt.claims.retain(|name, _| !scopes.is_empty() || !SCOPE_CLAIMS.contains(&name.as_str()));
        self.write_scope_claims(jwt, &scopes);
    }

    fn write_scope_claims(&self, jwt: &mut UnsignedJwt, scopes: &[String]) {
        for (name, format) in self.template.list_scope_claims().into_iter().filter(|_| !scopes.is_empty()) {
            jwt.claims.entry(name).or_insert_with(|| format.format_list(scopes));
        }
    }

    pub fn set_audience(&self, jwt: &mut UnsignedJwt, audience: Value) {
        let old_audience = jwt.claims.get("aud").cloned().unwrap_or_default();
        let old_values = parse_list(&old_audience);
        for (name, value) in &mut jwt.claims {
            let is_copy = value.as_str().is_some_and(|text| old_values.iter().any(|old_value| old_value == text));
            if is_copy && self.extra_claims.contains_key(name) && !APPLICATION_CLAIMS.contains(&name.as_str()) {
                *value = audience.clone();
            }
        }
        let is_wrapped = old_audience.is_array() && audience.is_string();
        jwt.claims.insert("aud".into(), if is_wrapped { json!([audience]) } else { audience });
    }

    pub fn set_application(&self, jwt: &mut UnsignedJwt, client_id: &str) {
        let variables = self.issuer.variables.clone().with("client_id", client_id).with("api_id", client_id);
        self.render_dependent_claims(jwt, &variables, &["client_id", "api_id"]);
        for (_, value) in jwt.claims.iter_mut().filter(|(name, _)| APPLICATION_CLAIMS.contains(&name.as_str())) {
            *value = client_id.into();
        }
    }

    pub fn set_subject(&self, jwt: &mut UnsignedJwt, subject: &str) {
        self.render_dependent_claims(jwt, &self.issuer.variables.clone().with_subject(subject), &SUBJECT_VARIABLES);
        jwt.claims.insert("sub".into(), subject.into());
    }

    /// Renders each claim again whose template uses one of `changed_names`.
    fn render_dependent_claims(&self, jwt: &mut UnsignedJwt, variables: &Variables, changed_names: &[&str]) {
        let mut templates = self.template.claims.clone();
        templates.retain(|_, template| uses_any_variable(template, changed_names));
        jwt.claims.extend(variables.render_fields(&templates));
    }
}

fn carries_scopes(name: &str, value: &Value, scopes: &[String]) -> bool {
    SCOPE_CLAIMS.contains(&name) || parse_list(value).iter().any(|item| scopes.contains(item))
}

fn build_object<const N: usize>(pairs: [(&str, Value); N]) -> Map<String, Value> {
    pairs.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

/// Returns the scopes in the `scope` or `scp` claim.
pub fn list_claimed_scopes(claims: &Map<String, Value>) -> Vec<String> {
    claims.get("scope").or(claims.get("scp")).map(parse_list).unwrap_or_default()
}

pub fn find_application(claims: &Map<String, Value>) -> Option<&str> {
    APPLICATION_CLAIMS.iter().find_map(|name| claims.get(*name)?.as_str())
}

/// Returns the variables for a response that describes the token with `claims`.
pub fn build_response_variables(issuer: &IssuerRoutes, claims: &Map<String, Value>) -> Variables {
    let scopes = list_claimed_scopes(claims);
    let mut variables = issuer.variables.clone().with("scopes", scopes.clone());
    if let Some(subject) = claims.get("sub").and_then(Value::as_str) {
        variables = variables.with_subject(subject);
    }
    let derived_values = [
        ("scope", Some(scopes.join(" ").into())),
        ("client_id", find_application(claims).map(Value::from)),
        (
            "audiences",
            claims.get("aud").map(|audience| if audience.is_array() { audience.clone() } else { json!([audience]) }),
        ),
        ("expires_in", claims.get("exp").and_then(Value::as_i64).map(|exp| exp.saturating_sub(get_unix_time()).into())),
    ];
    let derived_values = derived_values.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
    variables.with_claims(claims).with_claims(&derived_values.collect())
}
