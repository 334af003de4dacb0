//! Mutations of the time, issuer, type and introspection response of a token.

use serde_json::{Value, json};

use super::edit::{Edit, Mutation};
use crate::{
    jose::generate_random_string,
    mock::IntrospectionBehavior,
    model::{IntrospectionDefect, IssuerDefect, TimeDefect, TokenTypeDefect},
    tokens::{
        invalid_token::{BEYOND_LEEWAY_SECONDS, InvalidToken, UNTRUSTED_HOST},
        token::parse_token,
    },
};

const SECONDS_PER_DAY: i64 = 86_400;

fn set_claim(claim: &'static str, value: Value) -> Mutation {
    Mutation::new_inactive(format!("{claim} {value}"), [Edit::SetClaim(claim, value)])
}

fn remove_claim(claim: &'static str) -> Mutation {
    Mutation::new_inactive(format!("no {claim}"), [Edit::RemoveClaim(claim)])
}

fn set_type(token_type: &str) -> Mutation {
    Mutation::new_inactive(format!("typ {token_type}"), [Edit::SetHeader("typ", token_type.into())])
}

pub fn build_time_mutations(defect: TimeDefect, now: i64) -> Vec<Mutation> {
    let expire = |age_text: &str, seconds| {
        Mutation::new(format!("a token that expired {age_text} ago"), [Edit::SetExpiry(now - seconds)])
    };
    let past_timestamp = now - SECONDS_PER_DAY;
    match defect {
        TimeDefect::Expired => vec![expire("15 minutes", BEYOND_LEEWAY_SECONDS), expire("3 days", 3 * SECONDS_PER_DAY)],
        TimeDefect::NotYetValid => vec![Mutation::new(
            "an nbf 30 minutes in the future",
            [Edit::SetClaim("nbf", json!(now + 2 * BEYOND_LEEWAY_SECONDS))],
        )],
        TimeDefect::OddPastExpiry => vec![
            set_claim("exp", json!(0)),
            set_claim("exp", json!(-1)),
            set_claim("exp", json!(past_timestamp as f64 + 0.5)),
            set_claim("exp", json!(past_timestamp.to_string())).into_malformed(),
        ],
        TimeDefect::NoExpiry => vec![remove_claim("exp")],
        TimeDefect::UnreadableExpiry => {
            [json!("never"), Value::Null].map(|exp| set_claim("exp", exp).into_malformed()).into()
        }
    }
}

/// Returns none for `IssuerDefect::SelfHosted`, whose token the untrusted issuer signs.
pub fn build_issuer_mutations(defect: IssuerDefect, issuer: &str) -> Vec<Mutation> {
    let trusted_issuer = issuer.trim_end_matches('/');
    let set_issuer = |issuer: String| set_claim("iss", issuer.into());
    match defect {
        IssuerDefect::Foreign => vec![set_issuer(format!("https://{UNTRUSTED_HOST}"))],
        IssuerDefect::Absent => vec![remove_claim("iss"), set_issuer(String::new())],
        IssuerDefect::LookAlike => [
            format!("{trusted_issuer}/other-tenant"),
            format!("{trusted_issuer}.{UNTRUSTED_HOST}"),
            trusted_issuer[..trusted_issuer.floor_char_boundary(trusted_issuer.len().saturating_sub(1))].into(),
            format!("https://{UNTRUSTED_HOST}/{trusted_issuer}"),
        ]
        .map(set_issuer)
        .into(),
        IssuerDefect::SelfHosted => Vec::new(),
    }
}

/// Returns none for random tokens and ID tokens, which are not derived from a valid one.
pub fn build_type_mutations(defect: TokenTypeDefect, issuer: &str) -> Vec<Mutation> {
    match defect {
        TokenTypeDefect::Junk | TokenTypeDefect::IdToken => Vec::new(),
        TokenTypeDefect::UnknownCritical => vec![Mutation::new_inactive(
            "an unknown critical header",
            [Edit::SetHeader("crit", json!(["x-unknown"])), Edit::SetHeader("x-unknown", json!(true))],
        )],
        TokenTypeDefect::RefreshToken => vec![Mutation::new(
            "a refresh token",
            [
                Edit::SetHeader("typ", "JWT".into()),
                Edit::SetAudience(issuer.into()),
                Edit::SetClaim("token_type", "refresh_token".into()),
            ],
        )],
        TokenTypeDefect::OtherPurpose => vec![set_type("logout+jwt"), set_type("secevent+jwt")],
        TokenTypeDefect::OutsideProfile => {
            vec![set_type("JWT"), Mutation::new_inactive("no typ", [Edit::RemoveHeader("typ")]), remove_claim("exp")]
        }
    }
}

pub fn build_introspection_mutations(defect: IntrospectionDefect, now: i64) -> Vec<Mutation> {
    let respond_with = |introspection, outcome: &str| Mutation {
        introspection,
        ..Mutation::new(format!("a token whose introspection results in {outcome}"), [])
    };
    match defect {
        IntrospectionDefect::Inactive => vec![
            respond_with(IntrospectionBehavior::InactiveWithClaims, "active: false and its claims"),
            respond_with(IntrospectionBehavior::Inactive, "active: false"),
        ],
        IntrospectionDefect::NoActiveMember => {
            vec![respond_with(IntrospectionBehavior::WithoutActive, "no active field")]
        }
        IntrospectionDefect::ActiveButExpired => vec![Mutation {
            edits: vec![Edit::SetExpiry(now - BEYOND_LEEWAY_SECONDS)],
            ..respond_with(IntrospectionBehavior::Active, "active: true and a past exp")
        }],
        IntrospectionDefect::Outage => vec![
            respond_with(IntrospectionBehavior::Fails(500), "500"),
            respond_with(IntrospectionBehavior::Fails(401), "401"),
            respond_with(IntrospectionBehavior::NotJson, "HTML"),
            respond_with(IntrospectionBehavior::Disconnects, "a closed connection"),
        ],
    }
}

pub fn build_garbage_tokens() -> Vec<InvalidToken> {
    let build_placeholder = |value: &str| InvalidToken::from_unissued(format!("{value:?} as the token"), value);
    // Marked as issued, so that a copy in a response or at the mock upstream is detected.
    let random = parse_token(&generate_random_string(32), "a random string as the token", true);
    vec![
        InvalidToken::from_token(random),
        build_placeholder("null"),
        build_placeholder("undefined"),
        build_placeholder("test"),
        InvalidToken::from_unissued("three parts that are not JSON", "abcd.efgh.ijkl").into_malformed(),
        InvalidToken::from_unissued("five parts, like an encrypted JWT", "eyJhbGciOiJkaXIifQ..aXY.Y2lwaGVy.dGFn")
            .into_malformed(),
    ]
}
