//! The scopes that the proxy grants.

use crate::reference_server::auth::scopes::{ADMIN, BASIC, EXPORT};

pub const SCOPES: [&str; 5] = [BASIC, EXPORT[0], EXPORT[1], ADMIN, PROFILE];
pub const PROFILE: &str = "profile";

pub fn split_scopes(list: &str) -> Vec<String> {
    list.split_whitespace().map(String::from).collect()
}
