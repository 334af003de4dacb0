//! Fetches public documents, each once per run.

use std::sync::Arc;

use futures_util::future::join_all;

use super::discovery::{IssuerMetadata, parse_json_with_any_field};
use crate::{
    http::{AsyncCache, FetchResult, HttpClient},
    syntax::well_known,
    text::truncate_text,
};

/// Returns the address at which this machine reaches a URL, if that differs from the URL.
pub type UrlRewriter = Box<dyn Fn(&str) -> Option<String> + Send + Sync>;

pub struct DocumentFetcher {
    http: Arc<HttpClient>,
    to_local_url: UrlRewriter,
    cache: AsyncCache<String, FetchResult>,
}

impl DocumentFetcher {
    pub fn new(http: Arc<HttpClient>, to_local_url: UrlRewriter) -> Self {
        Self { http, to_local_url, cache: AsyncCache::default() }
    }

    pub async fn fetch_document(&self, url: &str) -> FetchResult {
        let send_request = || async {
            let local_url = (self.to_local_url)(url);
            FetchResult { url: url.into(), ..self.http.fetch_document(local_url.as_deref().unwrap_or(url)).await }
        };
        self.cache.get_or_init(url.into(), send_request).await
    }

    pub async fn fetch_issuer_metadata(&self, name: &str) -> IssuerMetadata {
        let urls = well_known::build_issuer_metadata_urls(name);
        let attempts = join_all(urls.iter().map(|url| self.fetch_document(url))).await;
        let parse_metadata = |(index, fetched): (usize, &FetchResult)| {
            Some((index, parse_json_with_any_field(&fetched.response, &["issuer", "token_endpoint"])))
                .filter(|(_, json)| !json.is_null())
        };
        let (metadata_index, metadata) = attempts.iter().enumerate().find_map(parse_metadata).unzip();

        IssuerMetadata {
            name: truncate_text(name, 2000),
            attempts,
            metadata_index,
            metadata: metadata.unwrap_or_default(),
        }
    }
}
