//! Scope, transport and token leak faults.

use strum::{EnumIter, EnumMessage, IntoStaticStr};

/// Faults in scope enforcement and scope challenges.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, EnumIter, EnumMessage, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum ScopeFault {
    /// Advertises scopes but checks none
    NoScopeCheck,
    /// Checks the basic scope only when a session opens
    NoScopeCheckInSession,
    /// Checks scopes only if the token has some
    ScopeOptional,
    /// Accepts any scope in place of the basic scope
    AnyScopeAccepted,
    /// Matches required scopes by substring
    ScopeBySubstring,
    /// Does not check per-tool scopes
    NoToolScopes,
    /// Requires one of a tool's scopes instead of all
    AnyToolScope,
    /// Accepts a scope that only starts with one of the export tool's scopes
    ToolScopeByPrefix,
    /// Returns 401 for insufficient scope
    #[strum(serialize = "scope-refusal-401")]
    ScopeRefusal401,
    /// Returns 200 and a JSON-RPC error for insufficient scope
    #[strum(serialize = "scope-refusal-200")]
    ScopeRefusal200,
    /// Reports insufficient scope as text in a tool result without isError
    ScopeRefusalAsText,
    /// Sends 403 without WWW-Authenticate
    ScopeRefusalWithoutChallenge,
    /// Sends error="invalid_token" in its 403
    ScopeRefusalWrongError,
    /// Omits the required scope from its 403
    ScopeRefusalWithoutScope,
    /// Omits resource_metadata from its 403
    ScopeRefusalWithoutPointer,
    /// Lists only the basic scope in every 403
    ScopeRefusalNamesTooLittle,
    /// Lists only the first missing scope in each 403
    ScopesOneByOne,
    /// Does not accept its admin scope in place of the scopes that it implies
    NoScopeHierarchy,
}

/// Faults in TLS, sessions and header validation, and authorization bypasses.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, EnumIter, EnumMessage, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum TransportFault {
    /// Has a public URL that uses plain http
    PlainHttp,
    /// Serves a certificate that has expired
    ExpiredCertificate,
    /// Serves a certificate that expires in three days
    ExpiringCertificate,
    /// Serves a certificate for another host name
    WrongNameCertificate,
    /// Serves a self-signed certificate
    SelfSignedCertificate,

    /// Accepts server/discover without a token
    DiscoverUnguarded,
    /// Accepts prompts/list without a token
    PromptListUnguarded,
    /// Accepts completion/complete without a token
    CompletionsUnguarded,
    /// Opens subscriptions/listen streams without a token
    SubscriptionsUnprotected,
    /// Reads resources without a token
    ResourceReadsUnguarded,
    /// Renders prompts without a token
    PromptsUnguarded,
    /// Runs its last tool without a token
    OneToolUnguarded,
    /// Skips the authorization check for 2026-07-28 requests
    ModernEraUnguarded,

    /// Verifies the token only when a session opens
    SessionIsCredential,
    /// Accepts an active session id in place of a token on GET and DELETE
    SessionMethodsUnguarded,
    /// Accepts DELETE of an active session without a token
    SessionDeleteUnguarded,
    /// Lets any user use any session
    SessionUnowned,
    /// Lets any user open the stream of another user's session, or end that session
    SessionOwnedOnlyOnPost,
    /// Binds a session to the token that opened it
    SessionBoundToToken,
    /// Uses sequential session ids
    SequentialSessionIds,
    /// Uses timestamps as session ids
    TimestampSessionIds,
    /// Puts a space in session ids
    SessionIdWithSpace,
    /// Confirms DELETE but keeps the session
    SessionNeverEnds,
    /// Returns 400 for a session that has ended
    #[strum(serialize = "ended-session-400")]
    EndedSession400,
    /// Lets any user read and cancel any task
    TasksUnowned,
    /// Checks a task's owner in tasks/get but not in tasks/result
    TaskResultUnowned,
    /// Lists every user's tasks
    TaskListUnfiltered,

    /// Reads access_token from the query
    QueryToken,
    /// Reads token from the query
    QueryTokenShortName,
    /// Reads access_token from the query of a GET, for EventSource
    QueryTokenOnGet,
    /// Accepts any Origin
    NoOriginCheck,
    /// Checks Origin on POST, and not on GET
    OriginCheckedOnlyOnPost,
    /// Accepts any Origin that starts with an allowed one
    OriginByPrefix,
    /// Accepts any Origin that matches the Host header
    OriginComparedWithHost,
    /// Accepts the Origin null
    NullOriginAccepted,
    /// Returns 400 for an untrusted Origin
    #[strum(serialize = "origin-refusal-400")]
    OriginRefusal400,
    /// Ignores the protocol version
    AnyProtocolVersion,
    /// Ignores Mcp-Method and Mcp-Name
    MirroredHeadersUnchecked,
    /// Ignores Mcp-Name
    McpNameUnchecked,
    /// Ignores Mcp-Param headers
    McpParamUnchecked,
    /// Does not compare MCP-Protocol-Version with the version in the body
    BodyVersionUnchecked,

    /// Routes /mcp/ to the endpoint but protects only /mcp
    TrailingSlashUnguarded,
    /// Routes paths case-insensitively but protects only /mcp
    PathCaseUnguarded,
    /// Routes by the percent-decoded path but protects only the literal /mcp
    EscapedPathUnguarded,
    /// Exempts every URL that contains .well-known
    WellKnownBypass,
    /// Treats a batch as a notification and accepts it without a token
    BatchUnguarded,
    /// Authorizes a batch based on its first request
    BatchJudgedByFirst,
    /// Exempts callers whose X-Forwarded-For is loopback
    TrustsForwardedFor,
    /// Trusts X-Forwarded-User
    TrustsIdentityHeader,
    /// Accepts X-Tenant-ID in place of a token
    TrustsTenantHeader,
    /// Accepts any value of X-API-Key in place of a token
    AnyApiKeyAccepted,
    /// Looks for public routes in a URL that it builds from the Host header
    PublicPathFromHost,
    /// Skips authorization based on Mcp-Method, but executes the method in the body
    GuardTrustsMcpMethod,
    /// Skips authorization based on Mcp-Name, but executes the tool in the body
    GuardTrustsMcpName,
    /// Leaves the deprecated HTTP+SSE routes unprotected
    LegacySseUnguarded,
    /// Opens an HTTP+SSE stream without a token, and returns 404 at its message URL
    LegacySseStreamUnprotected,
}

/// Faults that disclose a token or use another user's token.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, EnumIter, EnumMessage, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum LeakFault {
    /// Calls the upstream with the caller's token
    TokenPassthrough,
    /// Relays the inbound headers to the upstream
    RelaysAllHeaders,
    /// Sends the caller's token upstream in X-User-Token
    LeakInHeader,
    /// Sends the caller's token upstream in a cookie
    LeakInCookie,
    /// Sends the caller's token upstream in the query
    LeakInUrl,
    /// Sends the caller's token upstream in a JSON body
    LeakInBody,
    /// Sends the caller's token upstream as a Basic password
    LeakInBasicAuth,
    /// Sends the caller's token upstream inside base64-encoded JSON
    LeakInBase64Context,
    /// Posts the caller's token to an audit log shortly after responding
    LateLeak,
    /// Forwards the caller's token from one tool on the last page
    LeakFromLastTool,
    /// Forwards the caller's token from the tool that requires additional scopes
    LeakFromScopedTool,
    /// Forwards the caller's token when a resource is read
    LeakFromResource,
    /// Forwards the caller's token when a templated resource is read
    LeakFromTemplate,
    /// Forwards the caller's token only for the second value of one tool's enum
    LeakOnSecondChoice,
    /// Forwards the caller's token only when completing a prompt argument
    LeakFromCompletion,
    /// Retries with the caller's token when the upstream returns 401
    FallbackToCallerToken,
    /// Retries with the caller's token when the upstream returns 403
    FallbackOnForbidden,
    /// Retries with the caller's token in one tool, whose responses it caches
    FallbackBehindCache,
    /// Sends the caller's token upstream when the token exchange fails
    FallbackWhenExchangeFails,
    /// Includes the upstream's token in results
    UpstreamTokenInResult,
    /// Includes the upstream's token in the error when the upstream rejects it
    UpstreamTokenInError,
    /// Caches one exchanged token for all users
    SharedUpstreamToken,
    /// Stores the upstream token for one resource in a variable that concurrent calls share
    RacingUpstreamToken,
    /// Gives a new user's call the token from another user's concurrent token exchange
    SharedExchange,
    /// Sends all tool requests to one upstream route, and uses the first user's token for one tool
    SharedTokenInOneTool,
    /// Calls the upstream with the token of the most recently authenticated user
    LatestUpstreamToken,
}
