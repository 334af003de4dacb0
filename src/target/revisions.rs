//! The protocol revisions that the server supports.

use clap::ValueEnum;

use super::context::ServerContext;
use crate::{http::Era, mcp::is_rejection, model::Revision};

/// The revision that the server negotiated in `era`, if it completed a handshake.
pub fn get_negotiated_revision(context: &ServerContext, era: Era) -> Option<Revision> {
    let mut protocols = context.handshakes().filter_map(|handshake| handshake.protocol.as_ref());
    let version = &protocols.find(|protocol| protocol.era == era)?.version;
    Some(match era {
        Era::Modern => Revision::July2026,
        Era::Legacy => Revision::from_str(version, false).unwrap_or(Revision::June2025).min(Revision::November2025),
    })
}

/// Returns the newest revision that the server supports, if it could be determined.
pub fn get_newest_revision(context: &ServerContext) -> Option<Revision> {
    let is_modern_support_unknown = context.authentication.is_err()
        && context
            .unauthenticated
            .get_handshake_attempt(Era::Modern)
            .is_some_and(|attempt| is_rejection(&attempt.response));
    get_negotiated_revision(context, Era::Modern)
        .or(get_negotiated_revision(context, Era::Legacy).filter(|_| !is_modern_support_unknown))
}
