//! The embedded profiles.

use std::sync::LazyLock;

use super::{profile::Profile, template::matches_pattern};

macro_rules! embed_profiles {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../providers/", $name, ".toml")))),*]
    };
}

/// The first profile that matches a URL is used, so those with broad patterns are last.
const SOURCES: &[(&str, &str)] = &embed_profiles![
    "generic",
    "google",
    "entra-v2",
    "entra-v1",
    "github",
    "atlassian",
    "auth0",
    "okta",
    "cognito",
    "workos",
    "supabase",
    "hydra",
    "keycloak",
    "gitlab",
    "clerk"
];

static GENERIC: LazyLock<Profile> = LazyLock::new(|| parse_profile(&SOURCES[0]));
static PROVIDERS: LazyLock<Vec<Profile>> = LazyLock::new(|| SOURCES[1..].iter().map(parse_profile).collect());

fn parse_profile(&(name, source): &(&'static str, &str)) -> Profile {
    let profile = toml::from_str(source).unwrap_or_else(|error| panic!("providers/{name}.toml is invalid: {error}"));
    Profile { name, ..profile }
}

/// Returns the valid values of `MockOptions::provider`, sorted.
pub fn list_provider_names() -> Vec<&'static str> {
    let mut names: Vec<_> = SOURCES.iter().map(|(name, _)| *name).collect();
    names.sort_unstable();
    names
}

pub fn get_generic_profile() -> &'static Profile {
    &GENERIC
}

/// Returns every profile except the generic one.
pub fn list_provider_profiles() -> &'static [Profile] {
    &PROVIDERS
}

pub fn find_profile_by_name(name: &str) -> Option<&'static Profile> {
    PROVIDERS.iter().chain([&*GENERIC]).find(|profile| profile.name == name)
}

pub fn select_profile_for_issuer(issuer: &str) -> &'static Profile {
    PROVIDERS.iter().find(|profile| matches_issuer(profile, issuer)).unwrap_or(&GENERIC)
}

pub fn matches_issuer(profile: &Profile, issuer: &str) -> bool {
    let issuer = issuer.trim_end_matches('/').to_ascii_lowercase();
    profile.issuers.iter().any(|pattern| matches_pattern(pattern, &issuer))
}
