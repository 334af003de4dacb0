//! What a page's Content Security Policy and X-Frame-Options allow.

use url::Url;

use super::page::Page;

/// The source list of each policy that has this directive. Every policy is enforced.
fn parse_source_lists<'a>(policies: impl Iterator<Item = &'a str>, directive: &str) -> Vec<Vec<&'a str>> {
    let sources = |policy: &'a str| {
        policy.split(';').find_map(|part| {
            let mut words = part.split_whitespace();
            words.next()?.eq_ignore_ascii_case(directive).then(|| words.collect())
        })
    };
    policies.flat_map(|header| header.split(',')).filter_map(sources).collect()
}

impl Page {
    fn get_header_policies(&self) -> impl Iterator<Item = &str> {
        self.response.header_values("content-security-policy")
    }

    /// Whether a page at `parent_url` may frame this one. Browsers ignore both protections in a meta tag.
    pub fn may_be_framed_by(&self, parent_url: &Url) -> bool {
        let lists = parse_source_lists(self.get_header_policies(), "frame-ancestors");
        if !lists.is_empty() {
            return lists.iter().all(|sources| self.allows_url(sources, parent_url));
        }
        let mut options = self.response.header_values("x-frame-options").flat_map(|header| header.split(','));
        !options.any(|option| ["deny", "sameorigin"].contains(&&*option.trim().to_ascii_lowercase()))
    }

    /// Returns the `form-action` directive that blocks a form on this page from redirecting to `url`.
    pub fn find_blocking_form_action(&self, url: &Url) -> Option<String> {
        let policies = self.get_header_policies().chain(self.meta_policies.iter().map(String::as_str));
        let blocking =
            parse_source_lists(policies, "form-action").into_iter().find(|sources| !self.allows_url(sources, url))?;
        Some(format!("form-action {}", blocking.join(" ")))
    }

    fn allows_url(&self, sources: &[&str], url: &Url) -> bool {
        sources.iter().any(|source| self.matches_source(&source.to_ascii_lowercase(), url))
    }

    /// Ignores the path of `source`, as browsers do after a redirect.
    fn matches_source(&self, source: &str, url: &Url) -> bool {
        let has_scheme = |scheme: &str| url.scheme() == scheme || (scheme, url.scheme()) == ("http", "https");
        match (source, source.strip_suffix(':')) {
            ("*", _) => return has_scheme("http"),
            ("'self'", _) => return url.origin() == self.url.origin(),
            (_, Some(scheme)) => return has_scheme(scheme),
            _ => {}
        }
        let (scheme, rest) = source.split_once("://").unwrap_or((self.url.scheme(), source));
        let address = rest.split('/').next().unwrap_or_default();
        let (host, port) = address.rsplit_once(':').map_or((address, None), |(host, port)| (host, Some(port)));
        let actual_host = url.host_str().unwrap_or_default();
        has_scheme(scheme)
            && host.strip_prefix('*').map_or(host == actual_host, |suffix| actual_host.ends_with(suffix))
            && match port {
                None => url.port().is_none(),
                Some(port) => port == "*" || port.parse().ok() == url.port_or_known_default(),
            }
    }
}
