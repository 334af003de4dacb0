//! Selects the profile of each issuer that the user or the server's metadata names.

use std::sync::Arc;

use super::{
    routes::{IssuerRoutes, get_default_issuer},
    state::MockIssuer,
};
use crate::mock::{
    address::{is_loopback_url, parse_base_url},
    error::MockError,
    options::MockOptions,
    provider::{
        profile::Profile,
        registry::{find_profile_by_name, select_profile_for_issuer},
    },
};

/// Returns the profile that `options.provider` names.
pub fn find_chosen_profile(options: &MockOptions) -> Result<Option<&'static Profile>, MockError> {
    let find_profile =
        |name: &String| find_profile_by_name(name).ok_or_else(|| MockError::UnknownProvider { name: name.clone() });
    options.provider.as_ref().map(find_profile).transpose()
}

/// Returns the issuer to impersonate before the server starts.
pub fn find_initial_issuer(options: &MockOptions, chosen_profile: Option<&Profile>) -> Option<String> {
    let get_provider_issuer = || get_default_issuer(chosen_profile.filter(|_| options.is_explicit_interception())?);
    options.intercept.as_ref()?.issuer.clone().or_else(get_provider_issuer)
}

impl MockIssuer {
    pub fn impersonate_issuer(&self, name: &str) -> Result<(), MockError> {
        let intercept = self.options.intercept.as_ref().ok_or(MockError::InterceptionRequired)?;
        let mut directory = self.directory.lock();
        // A server may use the mock issuer directly and have only its upstream URLs hard-coded.
        let routes = if directory.local.has_name(name) {
            directory.local.clone()
        } else if is_loopback_url(&parse_base_url("the issuer", name)?) {
            let reason = "requests to loopback bypass the proxy, so point the server at the mock issuer with --env NAME={issuer}";
            return Err(MockError::invalid_setting("the issuer", name, reason));
        } else if directory.has_declared_issuer() {
            Arc::new(IssuerRoutes::new(name, select_profile_for_issuer(name), &[])?)
        } else {
            let profile = find_chosen_profile(&self.options)?.unwrap_or_else(|| select_profile_for_issuer(name));
            Arc::new(IssuerRoutes::new(name, profile, &intercept.endpoints)?)
        };
        directory.declare_issuer(routes);
        drop(directory);
        self.apply_primary_algorithm();
        Ok(())
    }
}
