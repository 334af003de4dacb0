//! The ids of the checks that code refers to.

/// The id of a check in the catalog.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CheckId(pub(super) &'static str);

impl CheckId {
    pub fn as_str(self) -> &'static str {
        self.0
    }
}

macro_rules! define_check_ids {
    ($($name:ident = $id:literal;)*) => {
        impl CheckId {
            $(pub const $name: Self = Self($id);)*
            #[cfg(test)]
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

define_check_ids! {
    AUTHORIZATION_SERVER_CODE_FLOW = "authorization-server.code-flow";
    AUTHORIZATION_SERVER_REFRESH_FLOW = "authorization-server.refresh-flow";
    AUTHORIZATION_SERVER_MEMBERS = "authorization-server.members";
    AUTHORIZATION_SERVER_REGISTRATION_REPLY = "authorization-server.registration-reply";
    CANONICAL_URI_ABSOLUTE = "canonical-uri.absolute";
    CHALLENGE_ANONYMOUS = "challenge.anonymous";
    CHALLENGE_BAD_TOKEN = "challenge.bad-token";
    CHALLENGE_BEARER = "challenge.bearer";
    CHALLENGE_HEADER = "challenge.header";
    CONFUSED_DEPUTY_CONSENT = "confused-deputy.consent";
    EXPIRY_EXPIRED = "expiry.expired";
    METADATA_AUTHORIZATION_SERVERS = "metadata.authorization-servers";
    METADATA_DISCOVERABLE = "metadata.discoverable";
    METADATA_ISSUER_RESOLVES = "metadata.issuer-resolves";
    SCOPE_ERROR = "scope.error";
    SCOPE_STATUS = "scope.status";
    TOKEN_GOOD = "token.good";
    TOKEN_JUNK = "token.junk";
    TOKEN_NO_CRASH = "token.no-crash";
    TOKEN_OTHER_SCHEMES = "token.other-schemes";
    TRANSPORT_ANONYMOUS_CALLS = "transport.anonymous-calls";
    TRANSPORT_CERTIFICATE = "transport.certificate";
    TRANSPORT_ORIGIN = "transport.origin";
    TRANSPORT_SESSION_IS_NO_CREDENTIAL = "transport.session-is-no-credential";
}
