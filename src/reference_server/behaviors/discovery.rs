//! Faults in authorization discovery.

use strum::{EnumIter, EnumMessage, IntoStaticStr};

/// Faults in a 401 and its challenge.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, EnumIter, EnumMessage, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum ChallengeFault {
    /// Has no authorization at all
    Open,
    /// Compares the bearer token with one fixed API key
    StaticKey,
    /// Is its own authorization server and has no resource metadata, as in the 2025-03-26 revision
    #[strum(serialize = "scheme-2025-03-26")]
    Scheme20250326,
    /// Returns 403 for a request without a token
    #[strum(serialize = "anonymous-403")]
    Anonymous403,
    /// Redirects a request without a token to a login page
    AnonymousRedirect,
    /// Returns 200 and a JSON-RPC error for a request without a token
    #[strum(serialize = "anonymous-200")]
    Anonymous200,
    /// Returns 500 for an invalid token
    #[strum(serialize = "bad-token-500")]
    BadToken500,
    /// Returns 403 for an invalid token
    #[strum(serialize = "bad-token-403")]
    BadToken403,
    /// Returns 200 and a JSON-RPC error for an invalid token
    #[strum(serialize = "bad-token-200")]
    BadToken200,
    /// Returns 200 and a JSON-RPC error for an invalid token on tools/call, and 401 otherwise
    CallsRefuseAsErrors,
    /// Has no sessions, and authenticates only POST requests
    OnlyPostGuarded,
    /// Sends 401 without WWW-Authenticate
    NoChallenge,
    /// Sends WWW-Authenticate only if the request has no token
    NoChallengeForBadToken,
    /// Sends WWW-Authenticate only for POST
    NoChallengeOnGet,
    /// Simulates a gateway that renames WWW-Authenticate
    RenamedChallenge,
    /// Challenges with Basic instead of Bearer
    BasicChallenge,
    /// Sends a Bearer challenge without parameters
    BareBearer,
    /// Does not quote the resource_metadata URL
    UnquotedPointer,
    /// Does not quote the resource_metadata URL in its 403s
    UnquotedPointerInScopeRefusal,
    /// Separates the challenge's parameters with spaces
    MissingCommas,
    /// Repeats realm in one challenge
    RepeatedParameter,
    /// Copies a message with quotes into error_description, unescaped
    UnescapedQuotes,
    /// Copies a message with quotes into error_description, escaped
    EscapedQuotes,
    /// Puts a non-ASCII dash in error_description
    NonAsciiDescription,
    /// Writes spaces around each = of the challenge
    SpacesAroundEquals,
    /// Sends resource_metadata only if the request has no token, under 2025-06-18
    NoPointerForBadToken,
    /// Sends a resource_metadata URL that returns 404
    DeadPointer,
    /// Sends resource_metadata as a relative URL
    RelativePointer,
    /// Simulates a gateway that prepends a challenge whose resource_metadata URL returns 404
    TwoPointers,
    /// Sets resource_metadata to the URL of authorization server metadata
    PointerToIssuerMetadata,
    /// Sends error="invalid_token" for a request without a token
    ErrorWhenAnonymous,
    /// Rejects a token without an error code
    NoErrorCode,
    /// Rejects a token with error="unauthorized"
    WrongErrorCode,
    /// Sends an empty scope in the challenge
    EmptyChallengeScope,
    /// Returns 500 for a malformed Authorization header
    #[strum(serialize = "malformed-credentials-500")]
    MalformedCredentials500,
    /// Returns 403 for a malformed Authorization header
    #[strum(serialize = "malformed-credentials-403")]
    MalformedCredentials403,
    /// Has CORS but does not expose WWW-Authenticate
    CorsHidesChallenge,
    /// Adds CORS headers only after authentication
    CorsMissingOnRefusals,
    /// Requires a token for the CORS preflight
    PreflightNeedsToken,
    /// Does not allow the Authorization header in the preflight
    PreflightOmitsAuthorization,
}

/// Faults in the protected resource metadata and its `resource` value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, EnumIter, EnumMessage, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum MetadataFault {
    /// Publishes no metadata and sends no resource_metadata
    NoMetadata,
    /// Requires a token for the metadata
    MetadataNeedsToken,
    /// Serves a single-page app at the metadata URL
    MetadataIsWebPage,
    /// Serves the metadata below /mcp, under 2025-06-18
    MetadataUnderMountPath,
    /// Serves the metadata as text/plain
    MetadataAsText,
    /// Redirects the metadata URL
    MetadataRedirects,
    /// Omits authorization_servers
    NoAuthorizationServers,
    /// Lists no authorization server
    EmptyAuthorizationServers,
    /// Publishes authorization_servers as a string
    AuthorizationServersAsString,
    /// Lists authorization servers as objects
    AuthorizationServersAsObjects,
    /// Publishes scopes_supported as a string
    ScopesAsString,
    /// Writes unset fields as null
    NullMembers,
    /// Writes unset lists as empty arrays
    EmptyLists,
    /// Omits resource_name
    NoResourceName,
    /// Lists "none" among its signing algorithms
    SigningAlgorithmNone,
    /// Publishes signed_metadata with alg none
    UnsignedSignedMetadata,
    /// Lists offline_access among its scopes
    OfflineAccess,
    /// Lists "query" among its bearer methods
    AdvertisesQueryTokens,
    /// Lists an authorization server that has no metadata
    DeadIssuer,
    /// Lists the token endpoint in place of the issuer
    TokenEndpointAsIssuer,
    /// Lists the issuer with an extra trailing slash
    IssuerTrailingSlash,

    /// Omits resource
    NoResource,
    /// Publishes resource as a relative URL
    RelativeResource,
    /// Advertises its internal http address as the resource
    InternalResource,
    /// Advertises a resource with a fragment
    ResourceFragment,
    /// Advertises a resource with a query
    ResourceQuery,
    /// Advertises its endpoint with an extra trailing slash
    ResourceTrailingSlash,
    /// Advertises its origin with an extra trailing slash in the root metadata
    OriginTrailingSlash,
    /// Advertises a resource whose scheme is in upper case
    UpperCaseResource,
    /// Advertises the resource of another path on its origin
    OtherMountResource,
    /// Advertises its origin in the endpoint's own metadata
    OriginAsResource,
    /// Links to correct metadata in the challenge, but serves a stale copy at the well-known URL
    StaleWellKnown,
    /// Builds resource_metadata and resource from X-Forwarded-Host
    UrlsFromForwardedHost,
    /// Advertises its origin but expects its endpoint as the audience
    AudienceDiffersFromResource,
}
