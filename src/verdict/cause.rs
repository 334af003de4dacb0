//! The cause of a violation, by which one check's finding explains another's.

use std::sync::Arc;

use http::Method;

use crate::{
    http::{Era, HttpRequest},
    mcp::SESSION_HEADER,
};

#[derive(Debug, Clone, PartialEq)]
pub enum Cause {
    /// Any finding of a check in `same_cause_as` explains the violation.
    Unspecified,
    /// No other finding explains the violation.
    Independent,
    /// At one route, or at any for `None`.
    AcceptedInvalidToken(Option<Route>),
    /// `in_session` is whether the request used an authenticated caller's session, or `None` for either.
    AcceptedUnauthenticated {
        in_session: Option<bool>,
    },
    AcceptedWithoutScope,
    /// The operation accepts a request without a token, so it accepts any other too.
    NeedsNoToken,
    /// No operation of the server requires a token.
    Unprotected,
    /// A modified path, header or body avoids the authorization check.
    AuthorizationBypass,
    RejectedWithStatus(Option<u16>),
    ChallengeAlwaysAbsent,
    InvalidMetadataUrl,
    /// The metadata's `resource` is not the endpoint.
    ResourceMismatch,
    FrameablePage,
}

/// Identifies the code path of a request. A server may validate tokens differently on each.
#[derive(Debug, Clone, PartialEq)]
pub struct Route {
    operation: (Method, Option<&'static str>, Option<Arc<str>>),
    is_in_session: bool,
    is_modern_call: bool,
}

impl Route {
    pub fn from_request(request: &HttpRequest) -> Self {
        Self {
            operation: (request.method.clone(), request.rpc_method, request.item_name.clone()),
            is_in_session: request.has_header(SESSION_HEADER),
            is_modern_call: request.era == Some(Era::Modern) && request.rpc_method.is_some(),
        }
    }

    /// A legacy request outside a session passes only through code that the operation's other routes also use.
    fn is_covered_by(&self, other: &Self) -> bool {
        self == other || (self.operation == other.operation && !self.is_in_session && !self.is_modern_call)
    }
}

impl Cause {
    pub fn is_explained_by(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Independent, _) => false,
            (Self::Unspecified, _)
            | (Self::AcceptedInvalidToken(None), Self::AcceptedInvalidToken(_))
            | (Self::AcceptedUnauthenticated { in_session: None }, Self::AcceptedUnauthenticated { .. }) => true,
            (Self::AcceptedInvalidToken(Some(route)), Self::AcceptedInvalidToken(Some(other))) => {
                route.is_covered_by(other)
            }
            _ => self == other,
        }
    }
}
