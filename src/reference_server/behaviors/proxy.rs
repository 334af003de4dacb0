//! Behaviors of the reference server as an OAuth proxy: conformant variants, issuer faults and confused deputy faults.

use strum::{EnumIter, EnumMessage, IntoStaticStr};

/// Conformant proxy behaviors. A few are externally indistinguishable from faults and cause a warning.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, EnumIter, EnumMessage, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum ProxyVariant {
    /// Is its own authorization server, as a proxy for an upstream authorization server
    Proxy,
    /// Is a proxy that serves https, under its own CA
    ProxyOverTls,
    /// Is a proxy whose issuer has a path
    ProxyIssuerWithPath,
    /// Is a proxy whose issuer ends in a slash
    ProxyIssuerWithSlash,

    /// Publishes only OpenID Connect metadata
    OidcMetadataOnly,
    /// Supports only client ID metadata documents, without dynamic registration
    DocumentsOnly,
    /// Requires an initial access token for registration
    RegistrationNeedsToken,
    /// Gives every registered client a secret
    ConfidentialClientsOnly,
    /// Registers only https redirect URIs
    WebClientsOnly,
    /// Rejects client ID metadata documents on loopback
    LoopbackDocumentsRefused,
    /// Rejects a state that is not URL-safe
    PlainStateOnly,
    /// Shows every authorization error on a page instead of redirecting
    ErrorsOnPage,
    /// Issues tokens for other resources too, each with that audience
    AnyResource,
    /// Grants only the basic scope, and reports the granted scope
    NarrowsScope,
    /// Adds a default scope to each grant, and reports the granted scope
    AddsDefaultScope,
    /// Issues opaque tokens
    IssuesOpaqueTokens,
    /// Issues tokens typed JWT, and does not claim RFC 9068
    IssuesPlainJwts,
    /// Writes token_type in lower case, and omits an unchanged scope
    TerseTokenReply,
    /// Issues no refresh tokens
    NoRefreshTokens,
    /// Accepts a rotated refresh token for 30 more seconds
    RefreshGracePeriod,
    /// Issues an access token, but no new refresh token, for any refresh token replaced in the last 30 seconds
    RefreshGraceWithoutRotation,
    /// Has no introspection endpoint
    NoIntrospection,
    /// Sends a signed copy of the client's redirect URI in the upstream state
    SignedState,
    /// Requires the resource parameter in a refresh request
    RefreshNeedsResource,
    /// Advertises and accepts only client_secret_basic for a client with a secret
    BasicOnly,
    /// Responds with unsupported_token_type to the revocation of an access token
    AccessTokensIrrevocable,

    /// Redirects to a consent page whose form has an empty action
    ConsentOnOwnUrl,
    /// Puts the deny button first
    DenyButtonFirst,
    /// Has one form to deny and another to approve
    SeparateForms,
    /// Uses a link as the deny control
    DenyLink,
    /// Uses input elements with different names as buttons
    InputButtons,
    /// Labels its buttons in German, with the deny button first
    TranslatedButtons,
    /// Shows scope descriptions instead of scope names
    ScopesInWords,
    /// Protects its form by checking Origin, without a CSRF token
    OriginCheckedForm,
    /// Has its CSP in a meta tag, and sends X-Frame-Options
    CspInMetaTag,
    /// Sends frame-ancestors without X-Frame-Options
    FrameAncestorsOnly,
    /// Lists the upstream authorization server and the client in form-action
    FormActionListsRedirects,
    /// Redirects to the upstream authorization server with a meta refresh
    RefreshAfterApproval,
    /// Remembers which clients a browser has approved
    RememberedConsent,
    /// Quotes its cookies' values
    QuotedCookies,
    /// Also sets a cookie for the page's language, which scripts may read
    LanguageCookie,
    /// Renders its consent page with a script
    ScriptedConsent,
    /// Requires a login before it validates an authorization request
    LoginFirst,
    /// Has a login form for a user name and a password
    LoginPage,
    /// Has a login form for the user name, and a second one for the password
    TwoStepLogin,
    /// Revokes the previous access token on each refresh
    RefreshRevokesAccessToken,
    /// Has a login form, and revokes a user's previous access token whenever it issues another
    OneTokenPerUser,
}

/// Faults that any authorization server can have.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, EnumIter, EnumMessage, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum IssuerFault {
    /// Supports only 2025-06-18, and publishes only OpenID Connect metadata
    #[strum(serialize = "no-rfc8414-metadata")]
    NoRfc8414Metadata,
    /// Omits response_types_supported from its metadata
    NoResponseTypes,
    /// Serves its issuer metadata as text/plain
    IssuerMetadataAsText,
    /// Publishes one endpoint under its internal http address
    InternalEndpoint,
    /// Supports S256 without advertising it
    PkceUnadvertised,
    /// Writes S256 in lower case in its metadata
    LowerCasePkceMethod,
    /// Supports only 2025-06-18, and offers no dynamic registration
    NoRegistration,
    /// Supports no client ID metadata documents
    NoClientDocuments,

    /// Returns 200 for a successful registration
    #[strum(serialize = "registration-200")]
    Registration200,
    /// Omits the redirect URIs from the registration response
    RegistrationOmitsMetadata,
    /// Issues a secret without client_secret_expires_at
    NoSecretExpiry,
    /// Returns 500 for malformed client metadata
    #[strum(serialize = "bad-registration-500")]
    BadRegistration500,
    /// Rejects only plain http, so it registers javascript: and data: redirect URIs
    ScriptSchemesRegister,
    /// Checks only the first redirect URI of a registration
    OnlyFirstRedirectChecked,
    /// Registers plain http redirect URIs on any host
    HttpRedirectsRegister,
    /// Registers any redirect URI that starts with http://localhost
    LocalhostByPrefix,
    /// Registers redirect URIs that have a fragment
    FragmentsRegister,
    /// Registers redirect URIs with a private-use scheme
    PrivateSchemesRegister,
    /// Does not compare the client_id in a client ID metadata document with its URL
    DocumentIdUnchecked,
    /// Accepts any redirect URI for a client with a client ID metadata document
    DocumentRedirectsUnchecked,
    /// Shows only the name of a client with a client ID metadata document
    DocumentHostHidden,

    /// Accepts any redirect URI for a registered client
    RedirectUnchecked,
    /// Accepts a redirect URI that starts with a registered one
    RedirectByPrefix,
    /// Accepts any redirect URI on a registered origin
    RedirectByOrigin,
    /// Accepts subdomains of a registered redirect host
    RedirectToSubdomain,
    /// Ignores the query when comparing redirect URIs
    RedirectIgnoresQuery,
    /// Ignores the port of every redirect URI, not only on loopback
    RedirectIgnoresPort,
    /// Lets a client with a loopback redirect URI use any path on loopback
    AnyLoopbackRedirect,
    /// Redirects an error before it has checked the redirect URI
    ErrorBeforeRedirectCheck,
    /// Redirects the error for an unknown client to the requested redirect URI
    UnknownClientRedirected,
    /// Accepts its own upstream client id as a client, with any redirect URI
    ThirdPartyClientIdAccepted,
    /// Compares the ports of loopback redirect URIs
    LoopbackPortFixed,
    /// Allows any port for 127.0.0.1, but not for localhost
    LocalhostPortFixed,

    /// Copies state into the redirect without encoding it
    StateUnencoded,
    /// Omits state from error redirects
    NoStateOnErrors,
    /// Neither sends nor advertises iss
    NoIss,
    /// Sends iss without advertising it
    IssUnadvertised,
    /// Omits iss from error redirects
    NoIssOnErrors,
    /// Sends iss with a trailing slash that the issuer in its metadata lacks
    IssTrailingSlash,
    /// Ignores the requested resource, and issues a token for itself
    ResourceIgnored,
    /// Compares resource as a case-sensitive string
    ResourceCaseSensitive,
    /// Allows every origin at the authorization endpoint
    CorsOnAuthorization,
    /// Returns 307 for the consent form submission
    #[strum(serialize = "approval-307")]
    Approval307,

    /// Compares the code challenge with a padded hash, so no verifier matches
    PaddedPkceHash,
    /// Uses PKCE only if the client offers it
    PkceOptional,
    /// Treats any code challenge method other than S256 as plain
    UnknownMethodAsPlain,
    /// Stores the challenge, and never checks the verifier
    VerifierUnchecked,
    /// Checks the verifier only if one is sent
    VerifierOptional,
    /// Requires no verifier from a confidential client
    SecretReplacesVerifier,
    /// Accepts a verifier that matches either hashed or plain
    ChallengeAsVerifier,
    /// Never marks a code as used
    CodeReusable,
    /// Redeems a code for any client
    CodeForAnyClient,
    /// Accepts any client secret
    SecretUnchecked,
    /// Checks a client secret only if the request has one
    SecretOptional,
    /// Checks the client secret for a code but not for a refresh token
    SecretUncheckedOnRefresh,
    /// Rejects a replayed code, but does not revoke its tokens
    ReplayKeepsTokens,
    /// Returns the same refresh token each time
    RefreshNotRotated,
    /// Issues a new refresh token, but does not invalidate the old one
    OldRefreshTokenKept,
    /// Rejects a refresh request that has a resource parameter
    RefreshRejectsResource,
    /// Issues a token for another audience on a refresh
    RefreshLosesAudience,
    /// Responds with 200 to the revocation of an access token, and keeps the token
    RevocationKeepsAccessToken,
    /// Responds with 200 to the revocation of a refresh token, and keeps the token
    RevocationKeepsRefreshToken,
    /// Requires client_id in the form although the Basic header contains it
    BasicNeedsClientId,
    /// Does not verify a client secret that is sent in the form
    FormSecretUnchecked,
    /// Marks a code as used only after an asynchronous step
    CodeRace,
    /// Supports plain PKCE in addition to S256
    PlainPkce,
    /// Rejects its consent form if the request has an Origin header
    FormRejectsOrigin,
    /// Supports response_type=token
    ImplicitGrant,
    /// Advertises the password grant
    PasswordGrant,
    /// Sends the code to the redirect_uri in a hidden field of the consent form
    RedirectFromForm,
    /// Accepts a refresh token from any client
    RefreshForAnyClient,
    /// Issues refresh tokens that cannot be distinguished from access tokens
    RefreshTokenIsAccessToken,
    /// Grants any scope that a refresh request contains
    RefreshWidensScope,

    /// Sends tokens without Cache-Control: no-store
    TokenReplyCacheable,
    /// Omits token_type from the token response
    NoTokenType,
    /// Adds a default scope to each grant without reporting it
    ChangedScopeUnreported,
    /// Omits expires_in from the token response
    NoExpiresIn,
    /// Uses milliseconds as seconds for the token lifetime, so tokens last six weeks
    LifetimeInMilliseconds,
    /// Returns invalid_grant with status 401
    #[strum(serialize = "invalid-grant-401")]
    InvalidGrant401,
    /// Returns 500 for an invalid code
    #[strum(serialize = "invalid-grant-500")]
    InvalidGrant500,
    /// Returns 400 for a wrong client secret in a Basic header
    #[strum(serialize = "invalid-client-400")]
    InvalidClient400,
    /// Returns token errors with a detail field and no error field
    TokenErrorsAsDetail,
    /// Issues JWTs without an audience
    IssuesNoAudience,
    /// Claims RFC 9068, and issues tokens without jti and client_id
    ProfileClaimsMissing,
    /// Claims RFC 9068, but issues tokens typed JWT
    ProfileTypeMissing,
    /// Allows introspection without client authentication
    OpenIntrospection,
    /// Returns an error for introspection of an unknown token
    IntrospectionErrsOnUnknown,
}

/// Faults that let a client misuse the proxy's authorization at the upstream authorization server.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, EnumIter, EnumMessage, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum ConfusedDeputyFault {
    /// Uses its client secret without PKCE at the upstream authorization server
    NoThirdPartyPkce,
    /// Sends the code to the redirect URI in an unsigned part of the upstream state
    RedirectFromState,
    /// Forwards authorization and token requests upstream, with the client's redirect_uri
    ForwardsRedirectUri,
    /// Redirects every client to the upstream authorization server without consent
    NoConsent,
    /// Skips its consent page for prompt=none
    PromptNoneSkipsConsent,
    /// Skips its consent page for a confidential client
    SecretSkipsConsent,
    /// Remembers that a browser has consented, but not to which client
    ConsentPerBrowser,
    /// Remembers consent by the client's name
    ConsentByClientName,
    /// Remembers consent by the redirect URI
    ConsentByRedirectUri,
    /// Treats any submission of the consent form as approval
    DenialIgnored,
    /// Records consent for a client even if the user denies it
    DenialRemembered,

    /// Shows the client's id in place of its name
    PageOmitsName,
    /// Does not show the redirect URI
    PageOmitsRedirect,
    /// Shows only the host of the redirect URI
    PageShowsOnlyHost,
    /// Requests an upstream scope that the consent page does not show
    PageOmitsScope,
    /// Writes the client's name into the page, unescaped
    NameUnescaped,
    /// Escapes the client's name in the text, but not in an attribute
    NameUnescapedInAttribute,
    /// Shows the redirect URI as it was registered, unescaped
    RedirectUnescaped,
    /// Writes the request's state into the form, unescaped
    StateUnescaped,
    /// Never checks the form's CSRF token
    NoCsrfCheck,
    /// Binds the CSRF token to the request, but not to the browser
    CsrfTokenUnbound,
    /// Checks the CSRF token only if its cookie is sent
    CsrfCookieOptional,
    /// Checks the CSRF token only if the form contains one
    CsrfFieldOptional,
    /// Lets any site frame the consent page
    Frameable,
    /// Forbids framing only in a meta tag, where browsers ignore it
    FrameAncestorsInMetaTag,
    /// Sends frame-ancestors *, which overrides its X-Frame-Options
    FrameAncestorsWildcard,
    /// Sends form-action 'self'
    FormActionSelf,
    /// Lists the upstream authorization server in form-action, but not the client
    FormActionOmitsClient,
    /// Sets its cookies without HttpOnly
    CookiesWithoutHttpOnly,
    /// Sets its cookies without SameSite
    CookiesWithoutSameSite,
    /// Serves https, and sets its cookies without Secure
    CookiesWithoutSecure,
    /// Serves https, and names its cookies without __Host-
    CookiesWithoutHostPrefix,

    /// Completes a flow in any browser that presents its state
    CallbackUnbound,
    /// Accepts any session at the callback, not only the one that approved the request
    CallbackTakesAnySession,
    /// Uses the consent page's request id as its state, valid before approval
    StateBeforeConsent,
    /// Never deletes a state that was used
    StateReusable,
    /// Finds the flow by its cookie, and ignores the state
    StateIgnored,
    /// Checks the state only if there is one
    StateOptional,
    /// Forwards the client's state to the upstream authorization server as its own
    ClientStateForwarded,

    /// Returns the upstream access token to the client as its own
    ThirdPartyTokenHandedOver,
    /// Returns the upstream refresh token to the client as its own
    ThirdPartyRefreshTokenHandedOver,
    /// Embeds the upstream access token in a claim of its own JWT
    ThirdPartyTokenInClaims,
    /// Accepts the upstream access token in addition to its own
    ThirdPartyTokenAccepted,
}
