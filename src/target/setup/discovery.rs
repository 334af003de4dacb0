//! Fetches the metadata that a client would discover.

use futures_util::future::join_all;

use super::client::ServerClient;
use crate::{
    oauth::{Discovery, IssuerMetadata, MAX_ISSUERS, MetadataSource, ResourceMetadata, get_metadata_urls},
    options::ServerOptions,
    syntax::{uri::RawUri, well_known},
    target::stages::UnauthenticatedResults,
};

fn get_well_known_urls(options: &ServerOptions) -> Vec<(MetadataSource, String)> {
    let root = well_known::build_root_metadata_url(&options.endpoint());
    let mut paths = well_known::build_resource_metadata_urls(&options.endpoint());
    if options.address().path != options.endpoint().path {
        paths.extend(well_known::build_resource_metadata_urls(&options.address()));
    }
    paths
        .into_iter()
        .filter(|url| *url != root)
        .map(|url| (MetadataSource::Path, url))
        .chain([(MetadataSource::Root, root.clone())])
        .collect()
}

/// Fetches the documents whose URLs are known before the server's first response.
pub async fn prefetch_metadata(client: &ServerClient) {
    let configured_issuer_urls = client
        .options
        .issuer
        .iter()
        .filter(|_| client.options.interception.is_none())
        .flat_map(|issuer| well_known::build_issuer_metadata_urls(issuer));
    let urls: Vec<_> =
        get_well_known_urls(&client.options).into_iter().map(|(_, url)| url).chain(configured_issuer_urls).collect();
    join_all(urls.iter().map(|url| client.documents.fetch_document(url))).await;
}

pub async fn fetch_resource_metadata(client: &ServerClient, unauthenticated: &UnauthenticatedResults) -> Discovery {
    let metadata_urls = get_metadata_urls(unauthenticated.rejections().map(|attempt| &attempt.response));
    // A relative `resource_metadata` URL is a violation, but the document it resolves to can still be checked.
    let resolve_url = |metadata_url: String| match RawUri::parse(&metadata_url) {
        Some(_) => Some(metadata_url),
        None => Some(url::Url::parse(client.options.public_url()).ok()?.join(&metadata_url).ok()?.into()),
    };
    let sources = metadata_urls
        .into_iter()
        .filter_map(|(metadata_url, _)| Some((MetadataSource::Challenge, resolve_url(metadata_url)?)));
    let fetch_document = |(source, url): (MetadataSource, String)| async move {
        ResourceMetadata::from_fetch_result(source, client.documents.fetch_document(&url).await)
    };
    let sources: Vec<_> = sources.chain(get_well_known_urls(&client.options)).collect();
    Discovery { documents: join_all(sources.into_iter().map(fetch_document)).await, issuers: Vec::new() }
}

/// Without protected resource metadata, returns the server's origin if that is an issuer, as in MCP 2025-03-26.
pub async fn fetch_listed_issuers(client: &ServerClient, discovery: &Discovery) -> Vec<IssuerMetadata> {
    if discovery.primary().is_none() {
        let issuer = client.documents.fetch_issuer_metadata(&client.options.endpoint().origin()).await;
        let is_own_issuer =
            issuer.get_endpoint("authorization_endpoint").is_some_and(|url| client.http.is_on_target(url));
        return Vec::from_iter(is_own_issuer.then_some(issuer));
    }
    let listed = discovery.listed_issuers();
    join_all(listed.iter().take(MAX_ISSUERS).map(|name| client.documents.fetch_issuer_metadata(name))).await
}
