//! Conformant alternatives to the default behavior.

use strum::{EnumIter, EnumMessage, IntoStaticStr};

/// Behavior that must never fail a check. A few variants, modeled on real servers, still cause a warning.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, EnumIter, EnumMessage, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Variant {
    /// Supports only 2025-06-18 and 2025-11-25
    LegacyOnly,
    /// Supports only 2026-07-28
    ModernOnly,
    /// Supports only 2025-06-18
    #[strum(serialize = "only-2025-06-18")]
    Only20250618,
    /// Serves https, under its own CA
    Tls,
    /// Supports only HTTP/2, over TLS
    Http2Only,
    /// Has a tenant in the query of its URL
    TenantInQuery,
    /// Redirects /mcp to /mcp/ with 307
    EndpointRedirect,
    /// Redirects /mcp to /mcp/ with 307, after it has accepted the token
    EndpointRedirectAfterToken,
    /// Returns 403 to everyone after ten invalid tokens
    #[strum(serialize = "lockout-403")]
    Lockout403,
    /// Returns 401 to everyone after ten invalid tokens
    #[strum(serialize = "lockout-401")]
    Lockout401,
    /// Alternates between two replicas that share no sessions
    UnsharedSessions,
    /// Uses the empty string as the cursor of its second page of tools
    EmptyCursor,
    /// Ends its listing with an empty cursor, which leads back to the first page
    EmptyCursorEndsListing,
    /// Lists 1,003 read-only tools
    ManyTools,

    /// Validates tokens by introspection
    Introspection,
    /// Verifies JWTs itself, and introspects any other token
    JwtOrOpaque,
    /// Has an issuer whose tokens are opaque
    OpaqueTokens,
    /// Accepts tokens typed JWT or untyped, and does not claim RFC 9068
    PlainJwt,
    /// Accepts only tokens typed JWT or untyped
    PlainJwtOnly,
    /// Validates opaque tokens at a token-info endpoint, and checks their application
    TokenInfo,
    /// Reads scopes from permissions, which its provider's profile sets
    PermissionsClaim,
    /// Reads scopes from permissions, which --claim sets
    DeclaredPermissionsClaim,
    /// Checks a token's application instead of its audience, and requires token_use to be access
    TokenUseClaim,
    /// Requires token_use to be access, which --claim also sets
    DeclaredTokenUseClaim,
    /// Has an issuer that signs with ES256
    EcdsaTokens,
    /// Has an issuer that signs with EdDSA
    EddsaTokens,
    /// Reads scopes from scp, a string
    ScpClaim,
    /// Reads scopes from scp, an array
    ScpArray,
    /// Has an issuer with a path
    IssuerWithPath,
    /// Requires a tenant claim, as local policy
    TenantClaim,
    /// Expects a URN as the audience
    UrnAudience,
    /// Has a dedicated issuer, and accepts tokens without an audience
    DedicatedIssuer,
    /// Accepts its origin, a trailing slash and an upper-case scheme in the audience
    TolerantAudience,
    /// Allows no clock leeway
    NoLeeway,
    /// Allows 300 seconds of clock leeway
    LongLeeway,
    /// Caches each verified token until it expires
    VerificationCache,
    /// Also reads a token from a form body
    FormToken,
    /// Accepts only DPoP-bound tokens, and advertises that
    DpopOnly,

    /// Puts Negotiate and Basic challenges before Bearer
    SeveralChallenges,
    /// Sends a DPoP challenge on a line before Bearer
    SeveralChallengeLines,
    /// Writes the challenge in unusual case and order, with an unquoted value, an unknown parameter and no realm
    UnusualChallenge,
    /// Rejects requests with an empty response body
    EmptyRefusals,
    /// Rejects requests with an HTML response body
    HtmlRefusals,
    /// Returns 401 for malformed credentials
    #[strum(serialize = "malformed-credentials-401")]
    MalformedCredentials401,
    /// Sends no CORS headers
    NoCors,

    /// Serves metadata at the well-known URL, and sends no resource_metadata
    NoPointer,
    /// Serves metadata only at the resource_metadata URL, not at a well-known URL
    PointerOnly,
    /// Sends a resource_metadata URL with another host name
    PointerToOtherHost,
    /// Serves metadata only at the root, with its origin as the resource
    RootMetadata,
    /// Serves metadata only at the root, with its endpoint as the resource
    RootMetadataNamesEndpoint,
    /// Lists a second authorization server
    SeveralIssuers,
    /// Has unknown fields, a charset and no bearer_methods_supported in its metadata
    UnusualMetadata,

    /// Uses no scopes
    NoScopes,
    /// Lists its scopes in the metadata but not in the 401
    ScopesOnlyInMetadata,
    /// Lists its scopes only in a 403
    #[strum(serialize = "scopes-only-in-403")]
    ScopesOnlyIn403,
    /// Challenges for scopes that scopes_supported does not list
    UnlistedScopes,
    /// Omits already granted scopes from its 403
    OnlyMissingScopes,
    /// Also offers the scope *
    CatchAllScope,
    /// Lists only the tools that the token may call
    ToolsVaryByToken,

    /// Has no sessions
    NoSessions,
    /// Responds with event streams whose lines end in CRLF
    SseReplies,
    /// Pings the client during each tool call, and waits for the response
    PingsMidCall,
    /// Sends a stream's response headers only with its first event
    SilentStream,
    /// Returns 405 for GET and DELETE after authentication
    NoGetOrDelete,
    /// Returns 405 for GET and DELETE before authentication
    #[strum(serialize = "early-405")]
    Early405,
    /// Returns 403 for another user's session
    #[strum(serialize = "foreign-session-403")]
    ForeignSession403,
    /// Parses the body before authenticating
    BodyParsedFirst,
    /// Returns 307 for /mcp/ before authenticating
    SlashRedirect,
    /// Checks Origin after the token
    OriginAfterToken,
    /// Returns 421 for an unknown Host
    HostCheck,
    /// Accepts batches, subject to the authorization check
    Batches,
    /// Serves the deprecated HTTP+SSE routes, subject to the authorization check
    GuardedLegacySse,
    /// Returns 429 and Retry-After for a few requests
    BriefRateLimit,
    /// Returns a JSON-RPC rate limit error for a few authorized requests
    RateLimitAsError,
    /// Allows 100 requests in each second, and reports the remaining ones in RateLimit headers
    RateLimitWindow,
    /// Allows 100 requests in each second, and returns 429 without headers for the rest
    SilentRateLimit,
    /// Is behind a gateway that returns 503 for a burst of requests
    GatewayRateLimit,
    /// Returns 500 for its first two authorized requests
    StartsOnFirstRequest,
    /// Accepts the handshake and listings without a token, and ignores tokens there
    OpenListings,
    /// Has a public tool and resource in addition to protected ones
    PublicTools,
    /// Has a public tool that reports whether the request has credentials
    PublicToolNamesCaller,

    /// Calls the upstream with its own API key
    OwnApiKey,
    /// Calls the upstream with a client-credentials token
    ClientCredentials,
    /// Calls no upstream
    NoUpstream,
    /// Calls no API from its tools, but sends a policy request upstream for each caller
    PolicyLookups,
    /// Stores at most eight sessions, and evicts the oldest
    FewSessions,
    /// Stores only its newest session
    NewestSessionOnly,
    /// Allows one session, and returns 429 for another
    OneSession,
    /// Allows five sessions, and returns 503 for another
    FiveSessions,
    /// Allows ten sessions, and returns a JSON-RPC error for another
    TenSessions,
    /// Calls the upstream again shortly after each response, with the same user's token
    FollowUpCalls,
    /// Logs each tool call to the upstream, including rejected calls
    AuditLog,
    /// Has one tool that requires a token but no scope
    ScopelessTool,
    /// Rejects only operations that exist, and lists them only to a caller with a token
    HiddenTools,
}
