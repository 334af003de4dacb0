//! Faults in token validation.

use strum::{EnumIter, EnumMessage, IntoStaticStr};

/// Faults in verifying that the issuer issued a token.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, EnumIter, EnumMessage, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum TokenFault {
    /// Rejects every token, including valid ones
    RefusesEveryToken,
    /// Crashes on a token of three parts that are not JSON
    CrashesOnMalformedToken,
    /// Recognises Bearer only with a capital B
    CaseSensitiveScheme,
    /// Gives unauthenticated full access to a caller whose token is invalid
    GuestFallback,
    /// Accepts any token that is not a JWT as an API key
    NonJwtAccepted,
    /// Also accepts "undefined", the value of an unset API key variable
    UnsetKeyMatches,
    /// Verifies the token only if it is not empty
    EmptyBearerAccepted,
    /// Requires an Authorization header, but verifies only Bearer ones
    OtherSchemesAccepted,
    /// Decodes tokens without verifying them
    NoSignatureCheck,
    /// Decodes the token without verifying it, for one resource
    NoSignatureCheckInOneResource,
    /// Accepts alg none
    AlgNone,
    /// Blocks alg none only in lower case
    AlgNoneOtherCase,
    /// Verifies the signature only if there is one
    EmptySignatureAccepted,
    /// Takes the algorithm from the token, so its public key works as an HMAC secret
    PublicKeyAsSecret,
    /// Also accepts HS256 tokens signed with "secret"
    DevelopmentSecret,
    /// Skips verification when it cannot find the key
    UnknownKeyAccepted,
    /// Verifies with the key in the token's jwk header
    EmbeddedKeyTrusted,
    /// Verifies with keys from the token's jku header
    LinkedKeyTrusted,
    /// Trusts any issuer in a token's iss claim that publishes the signing key
    KeysFromTokenIssuer,
    /// Caches verified tokens by their signature alone
    CacheBySignature,
    /// Ignores the crit header
    CritIgnored,
    /// Also accepts ID tokens
    IdTokenAccepted,
    /// Ignores token_use, which alone distinguishes its provider's ID tokens
    TokenUseIgnored,
    /// Checks the audience only if introspection reports an access token
    RefreshTokenAccepted,
    /// Ignores the typ header
    TypIgnored,
    /// Claims RFC 9068 but accepts tokens typed JWT
    ProfileUnchecked,
    /// Treats any 200 from introspection as an active token
    ActiveIgnored,
    /// Rejects a token only if introspection returns active: false
    ActiveUnlessFalse,
    /// Accepts any token while introspection fails
    IntrospectionFailsOpen,
    /// Sets 401 and then runs the handler, which writes its result
    RefusalCarriesResult,
    /// Sends 401 and then runs the handler anyway
    RefusedCallRuns,
    /// Includes the rejected token in the error body
    TokenInError,
    /// Includes the caller's token in tool results
    TokenInResult,
}

/// Faults in validating a verified token's issuer, audience and validity period.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, EnumIter, EnumMessage, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum ClaimFault {
    /// Does not check the issuer
    NoIssuerCheck,
    /// Checks the issuer only if the token has iss
    IssuerOptional,
    /// Accepts any issuer that starts with the trusted one
    IssuerByPrefix,

    /// Does not check the audience
    NoAudienceCheck,
    /// Checks the audience only when a session opens
    NoAudienceCheckInSession,
    /// Has one tool that verifies tokens itself, without the audience
    NoAudienceCheckInOneTool,
    /// Does not check the audience for a session's stream
    NoAudienceCheckOnGet,
    /// Checks the audience of JWTs, but not of the opaque tokens that it also accepts
    NoAudienceCheckWhenOpaque,
    /// Does not check the audience when a session is ended
    NoAudienceCheckOnDelete,
    /// Does not check the audience of 2026-07-28 requests
    NoAudienceCheckInModernEra,
    /// Checks the audience only of 2026-07-28 requests
    NoAudienceCheckInLegacyEra,
    /// Checks the audience only if the token has one
    AudienceOptional,
    /// Treats an empty audience array as unrestricted
    EmptyAudienceAccepted,
    /// Checks the audience only if it is a string
    AudienceArrayUnchecked,
    /// Rejects every audience array
    AudienceStringOnly,
    /// Checks only the first of several audiences
    FirstAudienceOnly,
    /// Reads * in an audience as a wildcard
    WildcardAudience,
    /// Also accepts its issuer as the audience
    IssuerAsAudience,
    /// Also accepts a client id as the audience
    ClientIdAsAudience,
    /// Looks for its audience in azp and client_id if aud does not match
    AudienceFallsBackToClient,
    /// Does not check the application that the token-info endpoint reports
    NoApplicationCheck,
    /// Also accepts tokens issued for its upstream API
    UpstreamAsAudience,
    /// Compares only the audience's origin
    AudienceByOrigin,
    /// Accepts any audience that starts with its URL
    AudienceByPrefix,
    /// Compares only the audience's path
    AudienceByPath,
    /// Compares the audience without its port
    AudienceIgnoresPort,
    /// Strips the query and fragment from the audience
    AudienceIgnoresQuery,
    /// Builds the expected audience from the Host header
    AudienceFromHost,
    /// Builds the expected audience from X-Forwarded-Host
    AudienceFromForwardedHost,

    /// Does not check expiry
    NoExpiryCheck,
    /// Checks expiry only when a session opens
    NoExpiryCheckInSession,
    /// Interprets its clock leeway of 60 seconds as minutes
    HourOfLeeway,
    /// Returns 500 for an expired token
    #[strum(serialize = "expired-token-500")]
    ExpiredToken500,
    /// Checks expiry only if exp is not 0
    ZeroExpirySkipped,
    /// Checks expiry only if the token has exp
    ExpiryOptional,
    /// Requires exp, but accepts a non-numeric value
    UnreadableExpiryAccepted,
    /// Does not check nbf
    NoNotBeforeCheck,
    /// Ignores exp in the introspection response
    IntrospectedExpiryIgnored,
    /// Caches verified tokens indefinitely
    CacheOutlivesToken,
    /// Does not verify a token again inside a session
    SessionOutlivesToken,
    /// Checks scope before expiry
    ScopeBeforeExpiry,
}
