//! Converts a requirement's `DOCUMENT#SECTION` reference to a label and a URL.

use crate::model::{Revision, Source};

const MCP_SITE: &str = "https://modelcontextprotocol.io";

pub fn build_source_link(reference: &str, revision: Revision) -> Source {
    let (document, section) = reference.split_once('#').unwrap_or((reference, ""));
    let (label, url) = match (document, document.strip_prefix("rfc")) {
        (_, Some(number)) => (
            format!("RFC {number} §{section}"),
            format!("https://www.rfc-editor.org/rfc/rfc{number}#section-{section}"),
        ),
        ("oauth", _) => (
            format!("OAuth 2.1 §{section}"),
            format!("https://datatracker.ietf.org/doc/html/draft-ietf-oauth-v2-1-13#section-{section}"),
        ),
        ("cors", _) => ("Fetch, CORS protocol".into(), format!("https://fetch.spec.whatwg.org/#{section}")),
        _ => build_mcp_link(document, section, revision.max(get_first_revision_with_section(section))),
    };
    Source { label, url }
}

fn get_first_revision_with_section(section: &str) -> Revision {
    match section {
        "scope-selection-strategy"
        | "scope-challenge-handling"
        | "client-id-metadata-documents"
        | "localhost-redirect-uri-risks"
        | "authorization-server-abuse-protection" => Revision::November2025,
        "authorization-response-validation" | "refresh-tokens" | "server-validation" => Revision::July2026,
        _ => Revision::June2025,
    }
}

/// 2026-07-28 split the authorization and transport pages, and renamed some sections.
fn build_mcp_link(document: &str, section: &str, revision: Revision) -> (String, String) {
    let has_split_pages = revision == Revision::July2026;
    let (revision, title, page) = match document {
        "practices" => (revision, "Security best practices", ""),
        "tasks" => (Revision::November2025, "Tasks", "utilities/tasks"),
        "mrtr" => (Revision::July2026, "Multi round-trip requests", "patterns/mrtr"),
        "sessions" => (revision.min(Revision::November2025), "Transports", "transports"),
        "transports" if has_split_pages => (revision, "Streamable HTTP", "transports/streamable-http"),
        "transports" => (revision, "Transports", "transports"),
        "discovery" if has_split_pages => (revision, "Authorization", "authorization/authorization-server-discovery"),
        "registration" if has_split_pages => (revision, "Authorization", "authorization/client-registration"),
        "security" if has_split_pages => (revision, "Authorization", "authorization/security-considerations"),
        _ => (revision, "Authorization", "authorization"),
    };
    let section = match section {
        "session-hijacking" if has_split_pages => "state-handle-hijacking",
        "security-warning" if has_split_pages => "security-&-endpoint",
        other => other,
    };
    let url = match document {
        "practices" => format!("{MCP_SITE}/docs/{revision}/tutorials/security/security_best_practices#{section}"),
        _ => format!("{MCP_SITE}/specification/{revision}/basic/{page}#{section}"),
    };
    (format!("MCP {revision}, {title}, {}", section.replace('-', " ")), url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_to_section_location_for_each_revision() {
        let url = |reference, revision| build_source_link(reference, revision).url;
        assert!(
            url("security#token-theft", Revision::June2025).ends_with("2025-06-18/basic/authorization#token-theft")
        );
        assert!(url("security#token-theft", Revision::July2026).ends_with("/security-considerations#token-theft"));
        assert!(url("authorization#refresh-tokens", Revision::June2025).contains("2026-07-28"));
        assert_eq!(build_source_link("rfc9728#3.3", Revision::June2025).label, "RFC 9728 §3.3");
    }
}
