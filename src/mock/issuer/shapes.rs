//! The legal token formats to try when the server rejects the first valid token.

use serde_json::{Value, json};

use super::routes::IssuerRoutes;
use crate::{
    mock::{
        options::MockOptions,
        provider::{profile::TokenTemplate, scopes::ListFormat},
    },
    model::ScopeClaim,
};

const SCOPE_CLAIMS: [(&str, ListFormat); 4] = [
    ("scope", ListFormat::String),
    ("scp", ListFormat::String),
    ("scp", ListFormat::Array),
    ("scope", ListFormat::Array),
];

/// A legal format of the valid token. The default is the primary issuer's own format.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TokenShape {
    /// How the format differs from the default, such as `typ JWT, aud as an array`.
    pub description: String,
    pub(super) issuer_name: Option<String>,
    pub(super) client_id: Option<String>,
    pub(super) changes: TokenTemplate,
}

impl TokenShape {
    fn from_changes(description: impl Into<String>, changes: TokenTemplate) -> TokenShape {
        TokenShape { description: description.into(), changes, ..TokenShape::default() }
    }

    fn combine(&self, other: &TokenShape) -> TokenShape {
        let descriptions = [self.description.as_str(), &other.description];
        let remove = [self.changes.remove.clone(), other.changes.remove.clone()].concat();
        TokenShape {
            description: descriptions.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join(", "),
            issuer_name: other.issuer_name.clone().or(self.issuer_name.clone()),
            client_id: other.client_id.clone().or(self.client_id.clone()),
            changes: TokenTemplate { remove, ..self.changes.clone().with_changes(&other.changes) },
        }
    }
}

/// Applies `changes` and then the user's `options` to the access token template of `issuer`.
pub fn resolve_template(issuer: &IssuerRoutes, changes: &TokenTemplate, options: &MockOptions) -> TokenTemplate {
    let mut template = issuer.profile.access_token.clone().with_changes(changes);
    template.header.retain(|_, value| !value.is_null());
    template.opaque = Some(options.token_format.opaque || template.opaque == Some(true));
    if let Some(scope_claim) = options.get_explicit_scope_claim() {
        let (name, format) = match scope_claim {
            ScopeClaim::Scope => ("scope", ListFormat::String),
            ScopeClaim::Scp => ("scp", ListFormat::String),
            ScopeClaim::ScpArray => ("scp", ListFormat::Array),
        };
        template.scope_claims = Some([(name.to_owned(), format)].into());
    }
    if options.audience.is_some() && !issuer.profile.audience.is_ignored {
        let is_array = template.claims.get("aud").is_some_and(Value::is_array);
        template.claims.insert("aud".into(), if is_array { json!(["{audience}"]) } else { json!("{audience}") });
        template.binds_by_application = Some(false);
    }
    template
}

/// Lists the shapes other than the default, the most probable first, without two that give the same token.
///
/// `other_issuers` were listed or contacted by the server, and `client_id` is one that it authenticated with.
pub fn list_shapes(
    primary: &IssuerRoutes,
    other_issuers: &[&IssuerRoutes],
    client_id: Option<&str>,
    options: &MockOptions,
) -> Vec<TokenShape> {
    let mut shapes = Vec::new();
    for issuer in other_issuers {
        let base = TokenShape {
            description: format!("issued by {}", issuer.name),
            issuer_name: Some(issuer.name.clone()),
            ..TokenShape::default()
        };
        shapes.extend(list_profile_shapes(issuer, options).iter().map(|shape| base.combine(shape)));
    }
    let profile_shapes = list_profile_shapes(primary, options);
    shapes.splice(..0, profile_shapes.iter().skip(1).cloned());
    if let Some(client_id) = client_id {
        let description = format!("issued to the client {client_id}");
        let base = TokenShape { description, client_id: Some(client_id.into()), ..TokenShape::default() };
        let client_shapes: Vec<_> =
            profile_shapes[..1].iter().chain(&shapes).map(|shape| shape.combine(&base)).collect();
        shapes.extend(client_shapes);
    }
    shapes.extend(list_spelling_shapes(primary, options));
    shapes
}

/// The first is the default shape.
fn list_profile_shapes(issuer: &IssuerRoutes, options: &MockOptions) -> Vec<TokenShape> {
    let shapes =
        issuer.profile.shapes.iter().map(|changes| TokenShape::from_changes(&changes.description, changes.clone()));
    remove_duplicates([TokenShape::default()].into_iter().chain(shapes), issuer, options)
}

/// Every combination of `typ`, `aud` type and scope claim, ordered by the number of changes.
fn list_spelling_shapes(issuer: &IssuerRoutes, options: &MockOptions) -> Vec<TokenShape> {
    let template = resolve_template(issuer, &TokenTemplate::default(), options);
    let build_field = |name: &str, value| [(name.to_owned(), value)].into_iter().collect();
    let typ_shapes =
        [("typ JWT", json!("JWT")), ("typ at+jwt", json!("at+jwt")), ("no typ", Value::Null)].map(|(text, typ)| {
            TokenShape::from_changes(
                text,
                TokenTemplate { header: build_field("typ", typ), ..TokenTemplate::default() },
            )
        });
    let audience_shape = template.claims.get("aud").map(|audience| {
        let (text, audience) = match audience.get(0) {
            Some(first) => ("aud as a string", first.clone()),
            None => ("aud as an array", json!([audience])),
        };
        TokenShape::from_changes(
            text,
            TokenTemplate { claims: build_field("aud", audience), ..TokenTemplate::default() },
        )
    });
    let scope_shapes = SCOPE_CLAIMS.map(|(name, format)| {
        let text = format!("{name} as {}", if format == ListFormat::Array { "an array" } else { "a string" });
        let scope_claims = Some([(name.to_owned(), format)].into());
        TokenShape::from_changes(text, TokenTemplate { scope_claims, ..TokenTemplate::default() })
    });
    // An opaque token has no header, and the provider's response fixes how its scopes are written.
    let dimensions: &[&[TokenShape]] = if template.opaque == Some(true) {
        &[audience_shape.as_slice()]
    } else {
        &[&typ_shapes, audience_shape.as_slice(), &scope_shapes]
    };
    let mut shapes = vec![(0, TokenShape::default())];
    for dimension in dimensions {
        let extend_shape = |(count, shape): (usize, TokenShape)| {
            dimension.iter().map(move |change| (count + 1, shape.combine(change)))
        };
        shapes.extend(shapes.clone().into_iter().flat_map(extend_shape));
    }
    shapes.sort_by_key(|(change_count, _)| *change_count);
    remove_duplicates(shapes.into_iter().map(|(_, shape)| shape), issuer, options).split_off(1)
}

fn remove_duplicates(
    shapes: impl Iterator<Item = TokenShape>,
    issuer: &IssuerRoutes,
    options: &MockOptions,
) -> Vec<TokenShape> {
    let mut seen = Vec::new();
    let is_new = |shape: &TokenShape| {
        let template = resolve_template(issuer, &shape.changes, options);
        let mut claims = template.claims.clone();
        // `iss` is compared by value, and the other claims as templates.
        let name = claims.get("iss").and_then(|name| issuer.variables.render(name));
        claims.insert("iss".into(), name.unwrap_or(issuer.name.as_str().into()));
        claims.extend(options.token_format.extra_claims.clone());
        let key = (template.opaque, template.list_scope_claims(), template.header, claims);
        !seen.contains(&key) && {
            seen.push(key);
            true
        }
    };
    shapes.filter(is_new).collect()
}
