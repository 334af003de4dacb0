//! The issuers that the mock issuer acts as, and which of them is primary.

use std::sync::Arc;

use super::routes::{IssuerRoutes, Route, RouteSet};

const MAX_DETECTED_ISSUERS: usize = 32;

pub struct IssuerDirectory {
    /// The issuer on the main port of the mock services.
    pub local: Arc<IssuerRoutes>,
    /// The issuers that the user or the server's metadata named, in order.
    declared: Vec<Arc<IssuerRoutes>>,
    /// The issuers that were inferred from the server's requests.
    detected: Vec<Arc<IssuerRoutes>>,
    /// The first issuer at which the server redeemed an authorization code.
    login_issuer: Option<Arc<IssuerRoutes>>,
    /// The name of the issuer that the current token shape selects.
    pub selected_name: Option<String>,
}

impl IssuerDirectory {
    pub fn new(local: IssuerRoutes) -> IssuerDirectory {
        let local = Arc::new(local);
        IssuerDirectory { local, declared: Vec::new(), detected: Vec::new(), login_issuer: None, selected_name: None }
    }

    /// The issuer of the tokens that the tool builds.
    pub fn get_primary(&self) -> Arc<IssuerRoutes> {
        let selected =
            self.selected_name.as_ref().and_then(|name| self.list_all().find(|issuer| issuer.has_name(name)));
        selected.unwrap_or(self.default_primary()).clone()
    }

    /// The primary issuer unless a token shape selects another.
    pub fn default_primary(&self) -> &Arc<IssuerRoutes> {
        self.declared.first().or(self.login_issuer.as_ref()).unwrap_or(&self.local)
    }

    pub fn has_declared_issuer(&self) -> bool {
        !self.declared.is_empty()
    }

    pub fn declare_issuer(&mut self, issuer: Arc<IssuerRoutes>) {
        self.detected.retain(|detected| !detected.has_name(&issuer.name));
        if !self.declared.iter().any(|declared| declared.has_name(&issuer.name)) {
            self.declared.push(issuer);
        }
    }

    pub fn record_detected_issuer(&mut self, issuer: &Arc<IssuerRoutes>) {
        if self.detected.len() < MAX_DETECTED_ISSUERS && !self.list_all().any(|known| known.has_name(&issuer.name)) {
            self.detected.push(issuer.clone());
        }
    }

    pub fn record_login(&mut self, issuer: &Arc<IssuerRoutes>) {
        self.login_issuer.get_or_insert_with(|| issuer.clone());
    }

    pub fn list_all(&self) -> impl Iterator<Item = &Arc<IssuerRoutes>> {
        self.declared.iter().chain([&self.local]).chain(&self.detected)
    }

    /// The issuers that the server is known to use for its callers' tokens, as opposed to one that it only contacted.
    pub fn list_confirmed(&self) -> Vec<Arc<IssuerRoutes>> {
        let others = self.declared.iter().chain(&self.login_issuer).chain([&self.local]).cloned();
        [self.get_primary()].into_iter().chain(others).collect()
    }

    pub fn find_confirmed_route(&self, host: &str, path: &str) -> Option<Route> {
        search_issuers(&self.list_confirmed(), host, path)
    }

    pub fn find_detected_route(&self, host: &str, path: &str) -> Option<Route> {
        search_issuers(&self.detected, host, path)
    }
}

fn search_issuers(issuers: &[Arc<IssuerRoutes>], host: &str, path: &str) -> Option<Route> {
    let search_set = |set| issuers.iter().find_map(|issuer| issuer.find_route(set, Some(host), path));
    search_set(RouteSet::Specific).or_else(|| search_set(RouteSet::Fallback))
}
