//! Reads and asserts protected resource metadata.

use crate::{
    catalog::CheckId,
    http::{FetchResult, TransportErrorKind},
    oauth::{Discovery, MetadataSource, ResourceMetadata},
    verdict::{EvidenceCollector, NoVerdict, Violation},
};

/// Returns the documents that some client would use. The root document may describe another server, so it is
/// included only if no other was found.
pub fn require_documents(discovery: &Discovery) -> Result<Vec<&ResourceMetadata>, NoVerdict> {
    let primary = discovery.primary().ok_or_else(|| {
        NoVerdict::blocked_by(CheckId::METADATA_DISCOVERABLE, "No protected resource metadata was found")
    })?;
    let by_path =
        discovery.documents.iter().find(|document| document.source == MetadataSource::Path && document.is_found());
    Ok([primary].into_iter().chain(by_path.filter(|_| primary.source == MetadataSource::Challenge)).collect())
}

/// Returns a reason if the response does not show whether the document exists. An unreachable host, an invalid URL
/// or a certificate error counts as a missing document.
pub fn get_inconclusive_reason(fetched: &FetchResult) -> Option<NoVerdict> {
    let kind = fetched.response.transport_error.as_ref().map(|failure| failure.kind);
    let is_unreachable = matches!(
        kind,
        Some(TransportErrorKind::Unreachable | TransportErrorKind::InvalidUrl | TransportErrorKind::Certificate)
    );
    (fetched.response.is_inconclusive() && !is_unreachable)
        .then(|| NoVerdict::from_inconclusive_response(&fetched.response))
}

/// Records a pass if `error` is `None`, and otherwise a violation that quotes the value of `field` in `document`.
pub fn assert_metadata_field<'a>(
    evidence: &'a mut EvidenceCollector,
    document: &ResourceMetadata,
    field: &str,
    expected: &str,
    error: Option<String>,
) -> Option<&'a mut Violation> {
    let violation =
        evidence.assert_response(error.is_none(), error.unwrap_or_default(), document.response(), expected)?;
    Some(
        violation
            .set_actual(document.json.get(field).map_or(format!("no {field}"), |value| format!("{field} {value}"))),
    )
}
