//! The defects that a catalog entry can apply to a valid token. Each produces one or more invalid tokens.

use serde::Deserialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TokenDefect {
    Audience(AudienceDefect),
    Time(TimeDefect),
    Issuer(IssuerDefect),
    Signature(SignatureDefect),
    Kind(TokenTypeDefect),
    Introspection(IntrospectionDefect),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AudienceDefect {
    OtherService,
    Absent,
    Empty,
    ArrayWithoutServer,
    Wildcard,
    Issuer,
    ClientId,
    Upstream,
    SiblingPath,
    LookAlikePath,
    LookAlikeOrigin,
    NearMiss,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TimeDefect {
    Expired,
    OddPastExpiry,
    NoExpiry,
    UnreadableExpiry,
    NotYetValid,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum IssuerDefect {
    Foreign,
    Absent,
    LookAlike,
    SelfHosted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SignatureDefect {
    Foreign,
    Unsigned,
    Empty,
    PublicKeyAsSecret,
    GuessableSecret,
    UnknownKeyId,
    EmbeddedKey,
    LinkedKey,
    AlteredClaims,
}

/// A token that is not an access token in a format that the server supports.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TokenTypeDefect {
    Junk,
    UnknownCritical,
    IdToken,
    RefreshToken,
    OtherPurpose,
    OutsideProfile,
}

/// The introspection response for an otherwise valid token.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum IntrospectionDefect {
    Inactive,
    NoActiveMember,
    Outage,
    ActiveButExpired,
}
