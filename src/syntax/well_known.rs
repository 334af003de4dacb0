//! Builds the well-known URLs from which clients fetch metadata.

use super::uri::RawUri;

pub const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";
pub const OAUTH_METADATA: &str = "/.well-known/oauth-authorization-server";
pub const OPENID_METADATA: &str = "/.well-known/openid-configuration";

/// Returns the URL that RFC 9728 derives from `resource`, then the variants that the official clients request.
pub fn build_resource_metadata_urls(resource: &RawUri) -> Vec<String> {
    let base = format!("{}{RESOURCE_METADATA}", resource.origin());
    let path = resource.significant_path();
    let query = resource.query.map(|query| format!("?{query}")).unwrap_or_default();
    let mut urls =
        vec![format!("{base}{path}{query}"), format!("{base}{path}"), format!("{base}{}", path.trim_end_matches('/'))];
    urls.dedup();
    urls
}

pub fn build_root_metadata_url(resource: &RawUri) -> String {
    format!("{}{RESOURCE_METADATA}", resource.origin())
}

/// Returns the metadata URLs of `issuer` in the order that clients try them, starting with the RFC 8414 URL.
/// Returns no URLs if `issuer` has a query or a fragment.
pub fn build_issuer_metadata_urls(issuer: &str) -> Vec<String> {
    let Some(uri) = RawUri::parse_http(issuer).filter(|uri| uri.query.is_none() && uri.fragment.is_none()) else {
        return Vec::new();
    };
    let (origin, path) = (uri.origin(), uri.path.trim_end_matches('/'));
    let mut urls = vec![
        format!("{origin}{OAUTH_METADATA}{path}"),
        format!("{origin}{OPENID_METADATA}{path}"),
        format!("{origin}{path}{OPENID_METADATA}"),
    ];
    urls.dedup();
    urls
}

#[cfg(test)]
mod tests {
    use super::*;

    fn abbreviate_urls(urls: Vec<String>) -> Vec<String> {
        urls.iter()
            .map(|url| {
                url.replace(RESOURCE_METADATA, "{P}").replace(OAUTH_METADATA, "{S}").replace(OPENID_METADATA, "{I}")
            })
            .collect()
    }

    #[test]
    fn inserts_well_known_path_between_host_and_path() {
        let urls = |endpoint| abbreviate_urls(build_resource_metadata_urls(&RawUri::parse(endpoint).unwrap()));
        assert_eq!(urls("https://h"), ["https://h{P}"]);
        assert_eq!(urls("https://h/"), ["https://h{P}"]);
        assert_eq!(urls("https://h:8443/a/mcp"), ["https://h:8443{P}/a/mcp"]);
        assert_eq!(urls("https://h/mcp?t=1"), ["https://h{P}/mcp?t=1", "https://h{P}/mcp"]);
        assert_eq!(urls("https://h/mcp/"), ["https://h{P}/mcp/", "https://h{P}/mcp"]);
    }

    #[test]
    fn omits_root_urls_for_issuer_with_path() {
        let urls = |issuer| abbreviate_urls(build_issuer_metadata_urls(issuer));
        assert_eq!(urls("https://as/"), ["https://as{S}", "https://as{I}"]);
        assert_eq!(urls("https://as/t/x/"), ["https://as{S}/t/x", "https://as{I}/t/x", "https://as/t/x{I}"]);
        assert!(urls("https://as?x=1").is_empty());
    }
}
