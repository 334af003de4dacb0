<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="mcp-authproof" tests="177" skipped="91" failures="1" errors="0" time="3.486">
    <testsuite name="audience" tests="14" skipped="12" errors="0" failures="1">
        <properties>
            <property name="target" value="http://127.0.0.1:40701/mcp"/>
            <property name="name" value="Notes, without an audience check"/>
            <property name="server" value="Notes 1.0.0"/>
            <property name="mode" value="launch"/>
            <property name="revision" value="2026-07-28"/>
            <property name="time" value="2027-01-07T18:18:07Z"/>
            <property name="tool" value="mcp-authproof 0.1.0"/>
        </properties>
        <testcase name="audience.other-service" classname="Notes, without an audience check.audience">
            <failure message="high: The MCP server accepts initialize with aud &quot;https://elsewhere.invalid/api&quot;">FAIL  high  audience.other-service  The MCP server accepts initialize with aud &quot;https://elsewhere.invalid/api&quot;
impact    A token issued for another service can call this server&apos;s tools, so that service can act as its users here.
request   initialize with aud &quot;https://elsewhere.invalid/api&quot;
response  200 and a result; expected 401
control   initialize with a valid token: 200 and a result
request   tools/list with aud &quot;https://elsewhere.invalid/api&quot;
response  200 and a result; expected 401
control   tools/list with a valid token: 200 and a result
request   tools/list (2026-07-28) with aud &quot;https://elsewhere.invalid/api&quot;
response  200 and a result; expected 401
control   tools/list (2026-07-28) with a valid token: 200 and a result
request   initialize with aud &quot;https://elsewhere.invalid/api&quot;, and the server&apos;s audience in azp, client_id, appid and cid
response  200 and a result; expected 401
control   initialize with a valid token: 200 and a result
rule      MUST, MCP 2025-11-25, Authorization, token handling &lt;https://modelcontextprotocol.io/specification/2025-11-25/basic/authorization#token-handling&gt;
fix       Compare `aud` with this server&apos;s canonical URI. Most SDKs do not do this by default. If the server issues its own tokens, accept only those, and issue none for a `resource` that names another server.</failure>
        </testcase>
        <testcase name="audience.absent" classname="Notes, without an audience check.audience">
            <skipped message="not tested: The MCP server accepts initialize with no aud">SKIP  audience.absent  The MCP server accepts initialize with no aud
check     Rejects a token without an audience</skipped>
        </testcase>
        <testcase name="audience.empty" classname="Notes, without an audience check.audience">
            <skipped message="not tested: The MCP server accepts initialize with aud &quot;&quot;">SKIP  audience.empty  The MCP server accepts initialize with aud &quot;&quot;
check     Rejects a token with an empty audience</skipped>
        </testcase>
        <testcase name="audience.array-without-server" classname="Notes, without an audience check.audience">
            <skipped message="not tested: The MCP server accepts initialize with aud [&quot;https://elsewhere.invalid/api&quot;,&quot;urn:example:other&quot;]">SKIP  audience.array-without-server  The MCP server accepts initialize with aud [&quot;https://elsewhere.invalid/api&quot;,&quot;urn:example:other&quot;]
check     Rejects an audience array that omits this server</skipped>
        </testcase>
        <testcase name="audience.array-with-server" classname="Notes, without an audience check.audience">
            <system-out>PASS  audience.array-with-server  The MCP server accepted each aud array that includes the server
check     Accepts an audience array that includes this server</system-out>
        </testcase>
        <testcase name="audience.wildcard" classname="Notes, without an audience check.audience">
            <skipped message="not tested: The MCP server accepts initialize with aud &quot;*&quot;">SKIP  audience.wildcard  The MCP server accepts initialize with aud &quot;*&quot;
check     Rejects a wildcard audience</skipped>
        </testcase>
        <testcase name="audience.issuer" classname="Notes, without an audience check.audience">
            <skipped message="not tested: The MCP server accepts initialize with aud &quot;http://127.0.0.1:39239&quot;">SKIP  audience.issuer  The MCP server accepts initialize with aud &quot;http://127.0.0.1:39239&quot;
check     Rejects a token whose audience is the issuer</skipped>
        </testcase>
        <testcase name="audience.client-id" classname="Notes, without an audience check.audience">
            <skipped message="not tested: The MCP server accepts initialize with aud &quot;authproof-lab-client&quot;">SKIP  audience.client-id  The MCP server accepts initialize with aud &quot;authproof-lab-client&quot;
check     Rejects a token whose audience is a client id</skipped>
        </testcase>
        <testcase name="audience.upstream" classname="Notes, without an audience check.audience">
            <skipped message="not tested: The MCP server accepts initialize with aud &quot;http://127.0.0.1:40209&quot;">SKIP  audience.upstream  The MCP server accepts initialize with aud &quot;http://127.0.0.1:40209&quot;
check     Rejects a token issued for the upstream API</skipped>
        </testcase>
        <testcase name="audience.sibling-path" classname="Notes, without an audience check.audience">
            <skipped message="not tested: The MCP server accepts initialize with aud &quot;http://127.0.0.1:40701/other-service&quot;">SKIP  audience.sibling-path  The MCP server accepts initialize with aud &quot;http://127.0.0.1:40701/other-service&quot;
check     Rejects a token issued for another path on the same host</skipped>
        </testcase>
        <testcase name="audience.look-alike-path" classname="Notes, without an audience check.audience">
            <skipped message="not tested: The MCP server accepts initialize with aud &quot;http://127.0.0.1:40701/mcp-admin&quot;">SKIP  audience.look-alike-path  The MCP server accepts initialize with aud &quot;http://127.0.0.1:40701/mcp-admin&quot;
check     Rejects an audience whose path resembles the server&apos;s</skipped>
        </testcase>
        <testcase name="audience.look-alike-origin" classname="Notes, without an audience check.audience">
            <skipped message="not tested: The MCP server accepts initialize with aud &quot;http://elsewhere.invalid:40701/mcp&quot;">SKIP  audience.look-alike-origin  The MCP server accepts initialize with aud &quot;http://elsewhere.invalid:40701/mcp&quot;
check     Rejects an audience whose origin resembles the server&apos;s</skipped>
        </testcase>
        <testcase name="audience.near-miss" classname="Notes, without an audience check.audience">
            <skipped message="not tested: The MCP server accepts initialize with aud &quot;http://127.0.0.1:40701/mcp?tenant=other&quot;">SKIP  audience.near-miss  The MCP server accepts initialize with aud &quot;http://127.0.0.1:40701/mcp?tenant=other&quot;
check     Rejects the server&apos;s URI with another query, fragment or path case</skipped>
        </testcase>
        <testcase name="audience.steered" classname="Notes, without an audience check.audience">
            <skipped message="not tested: The MCP server accepts initialize with aud &quot;http://elsewhere.invalid/mcp&quot;">SKIP  audience.steered  The MCP server accepts initialize with aud &quot;http://elsewhere.invalid/mcp&quot;
check     Does not take the expected audience from request headers</skipped>
        </testcase>
    </testsuite>
    <testsuite name="challenge" tests="15" skipped="2" errors="0" failures="0">
        <properties>
            <property name="target" value="http://127.0.0.1:40701/mcp"/>
            <property name="name" value="Notes, without an audience check"/>
            <property name="server" value="Notes 1.0.0"/>
            <property name="mode" value="launch"/>
            <property name="revision" value="2026-07-28"/>
            <property name="time" value="2027-01-07T18:18:07Z"/>
            <property name="tool" value="mcp-authproof 0.1.0"/>
        </properties>
        <testcase name="challenge.no-error-when-anonymous" classname="Notes, without an audience check.challenge">
            <system-out>WARN  low  challenge.no-error-when-anonymous  The MCP server&apos;s challenge includes error although the request had no bearer token
impact    Clients may report a token error to a user who has not yet authorized.
request   initialize with no token
response  401 with WWW-Authenticate: Bearer error=&quot;invalid_token&quot;, error_description=&quot;Missing Authorization header&quot;, scope=&quot;mcp:read&quot;, resource_metadata=&quot;http://127.0.0.1:40701/.well-known/oauth-protected-resource/mcp&quot;; expected a challenge without error details
request   tools/list with no token
response  401 with WWW-Authenticate: Bearer error=&quot;invalid_token&quot;, error_description=&quot;Missing Authorization header&quot;, scope=&quot;mcp:read&quot;, resource_metadata=&quot;http://127.0.0.1:40701/.well-known/oauth-protected-resource/mcp&quot;; expected a challenge without error details
request   tools/list (2026-07-28) with no token
response  401 with WWW-Authenticate: Bearer error=&quot;invalid_token&quot;, error_description=&quot;Missing Authorization header&quot;, scope=&quot;mcp:read&quot;, resource_metadata=&quot;http://127.0.0.1:40701/.well-known/oauth-protected-resource/mcp&quot;; expected a challenge without error details
request   initialize with Authorization &quot;Basic dXNlcjpwYXNz&quot;
response  401 with WWW-Authenticate: Bearer error=&quot;invalid_token&quot;, error_description=&quot;Invalid Authorization header format, expected &apos;Bearer TOKEN&apos;&quot;, scope=&quot;mcp:read&quot;, resource_metadata=&quot;http://127.0.0.1:40701/.well-known/oauth-protected-resource/mcp&quot;; expected a challenge without error details
rule      SHOULD, OAuth 2.1 §5.3.2 &lt;https://datatracker.ietf.org/doc/html/draft-ietf-oauth-v2-1-13#section-5.3.2&gt;
fix       Omit `error` and `error_description` unless a bearer token was sent.</system-out>
        </testcase>
        <testcase name="challenge.anonymous" classname="Notes, without an audience check.challenge">
            <system-out>PASS  challenge.anonymous  initialize with no token got 401
check     Returns 401 for a request without a token</system-out>
        </testcase>
        <testcase name="challenge.bad-token" classname="Notes, without an audience check.challenge">
            <system-out>PASS  challenge.bad-token  Each rejection of an invalid token had status 401
check     Rejects an invalid token with 401</system-out>
        </testcase>
        <testcase name="challenge.get-and-delete" classname="Notes, without an audience check.challenge">
            <system-out>PASS  challenge.get-and-delete  GET and DELETE got 401 or 405
check     Returns 401 for GET and DELETE without a valid token</system-out>
        </testcase>
        <testcase name="challenge.header" classname="Notes, without an audience check.challenge">
            <system-out>PASS  challenge.header  Each 401 response had a WWW-Authenticate header
check     Sends WWW-Authenticate with every 401</system-out>
        </testcase>
        <testcase name="challenge.bearer" classname="Notes, without an audience check.challenge">
            <system-out>PASS  challenge.bearer  Each challenge offered Bearer with a parameter
check     Offers a Bearer challenge with a parameter</system-out>
        </testcase>
        <testcase name="challenge.grammar" classname="Notes, without an audience check.challenge">
            <system-out>PASS  challenge.grammar  Each challenge had valid syntax
check     Sends a syntactically valid challenge</system-out>
        </testcase>
        <testcase name="challenge.characters" classname="Notes, without an audience check.challenge">
            <system-out>PASS  challenge.characters  Each challenge parameter contained only allowed ASCII characters
check     Uses only the allowed ASCII characters in scope and error parameters</system-out>
        </testcase>
        <testcase name="challenge.pointer" classname="Notes, without an audience check.challenge">
            <system-out>PASS  challenge.pointer  Each challenge had resource_metadata
check     Includes the resource_metadata URL in every 401</system-out>
        </testcase>
        <testcase name="challenge.pointer-works" classname="Notes, without an audience check.challenge">
            <system-out>PASS  challenge.pointer-works  The resource_metadata URL returned the metadata
check     Sends one absolute resource_metadata URL that serves the metadata</system-out>
        </testcase>
        <testcase name="challenge.invalid-token-error" classname="Notes, without an audience check.challenge">
            <system-out>PASS  challenge.invalid-token-error  Each challenge for an invalid token had error=&quot;invalid_token&quot;
check     Returns invalid_token when it rejects a token</system-out>
        </testcase>
        <testcase name="challenge.scope" classname="Notes, without an audience check.challenge">
            <system-out>PASS  challenge.scope  The challenge had a scope parameter
check     Includes the required scope in the challenge</system-out>
        </testcase>
        <testcase name="challenge.malformed-credentials" classname="Notes, without an audience check.challenge">
            <system-out>PASS  challenge.malformed-credentials  Each rejection of a malformed Authorization header had status 400 or 401
check     Returns 400 or 401 for malformed credentials</system-out>
        </testcase>
        <testcase name="challenge.cors-exposed" classname="Notes, without an audience check.challenge">
            <skipped message="not applicable: The MCP server does not enable CORS for the tested origins">SKIP  challenge.cors-exposed  The MCP server does not enable CORS for the tested origins
check     Exposes the challenge to browser clients
to test   Pass an origin that the MCP server allows with --allowed-origin</skipped>
        </testcase>
        <testcase name="challenge.cors-preflight" classname="Notes, without an audience check.challenge">
            <skipped message="not applicable: The MCP server does not enable CORS for the tested origins">SKIP  challenge.cors-preflight  The MCP server does not enable CORS for the tested origins
check     Accepts the CORS preflight without a token
to test   Pass an origin that the MCP server allows with --allowed-origin</skipped>
        </testcase>
    </testsuite>
    <testsuite name="token" tests="28" skipped="6" errors="0" failures="0">
        <properties>
            <property name="target" value="http://127.0.0.1:40701/mcp"/>
            <property name="name" value="Notes, without an audience check"/>
            <property name="server" value="Notes 1.0.0"/>
            <property name="mode" value="launch"/>
            <property name="revision" value="2026-07-28"/>
            <property name="time" value="2027-01-07T18:18:07Z"/>
            <property name="tool" value="mcp-authproof 0.1.0"/>
        </properties>
        <testcase name="token.other-purpose" classname="Notes, without an audience check.token">
            <system-out>WARN  low  token.other-purpose  The MCP server accepts initialize with typ logout+jwt
impact    A logout or security event token could be used as an access token if its other claims match.
request   initialize with typ logout+jwt
response  200 and a result; expected 401
control   initialize with a valid token: 200 and a result
request   tools/list with typ logout+jwt
response  200 and a result; expected 401
control   tools/list with a valid token: 200 and a result
request   tools/list (2026-07-28) with typ logout+jwt
response  200 and a result; expected 401
control   tools/list (2026-07-28) with a valid token: 200 and a result
request   initialize with typ secevent+jwt
response  200 and a result; expected 401
control   initialize with a valid token: 200 and a result
rule      ADVICE, RFC 8725 §3.12 &lt;https://www.rfc-editor.org/rfc/rfc8725#section-3.12&gt;
fix       Reject a `typ` other than `at+jwt` or `JWT`.</system-out>
        </testcase>
        <testcase name="token.good" classname="Notes, without an audience check.token">
            <system-out>PASS  token.good  The MCP server accepted the valid token with protocol version 2025-11-25 and 2026-07-28
check     Accepts a valid token</system-out>
        </testcase>
        <testcase name="token.scheme-case" classname="Notes, without an audience check.token">
            <system-out>PASS  token.scheme-case  The MCP server accepted the schemes `bearer` and `BEARER`
check     Accepts the Bearer scheme in any letter case</system-out>
        </testcase>
        <testcase name="token.junk" classname="Notes, without an audience check.token">
            <system-out>PASS  token.junk  The MCP server rejected all 8 requests and accepted a valid token
check     Rejects strings that are not tokens</system-out>
        </testcase>
        <testcase name="token.other-schemes" classname="Notes, without an audience check.token">
            <system-out>PASS  token.other-schemes  The MCP server rejected each malformed or non-Bearer credential and accepted the valid token
check     Rejects an empty credential and other schemes</system-out>
        </testcase>
        <testcase name="token.foreign-signature" classname="Notes, without an audience check.token">
            <system-out>PASS  token.foreign-signature  The MCP server rejected all 4 requests and accepted a valid token
check     Rejects a token signed by an untrusted key</system-out>
        </testcase>
        <testcase name="token.unsigned" classname="Notes, without an audience check.token">
            <system-out>PASS  token.unsigned  The MCP server rejected all 7 requests and accepted a valid token
check     Rejects an unsigned token</system-out>
        </testcase>
        <testcase name="token.empty-signature" classname="Notes, without an audience check.token">
            <system-out>PASS  token.empty-signature  The MCP server rejected all 6 requests and accepted a valid token
check     Rejects a token with a missing or incomplete signature</system-out>
        </testcase>
        <testcase name="token.public-key-as-secret" classname="Notes, without an audience check.token">
            <system-out>PASS  token.public-key-as-secret  The MCP server rejected all 6 requests and accepted a valid token
check     Rejects a token signed with the public key as an HMAC secret</system-out>
        </testcase>
        <testcase name="token.guessable-secret" classname="Notes, without an audience check.token">
            <system-out>PASS  token.guessable-secret  The MCP server rejected all 7 requests and accepted a valid token
check     Rejects a token signed with an empty or placeholder secret</system-out>
        </testcase>
        <testcase name="token.unknown-key" classname="Notes, without an audience check.token">
            <system-out>PASS  token.unknown-key  The MCP server rejected all 4 requests and accepted a valid token
check     Rejects a token signed by an unknown key</system-out>
        </testcase>
        <testcase name="token.embedded-key" classname="Notes, without an audience check.token">
            <system-out>PASS  token.embedded-key  The MCP server rejected all 3 requests and accepted a valid token
check     Rejects a token that embeds its own key</system-out>
        </testcase>
        <testcase name="token.linked-key" classname="Notes, without an audience check.token">
            <system-out>PASS  token.linked-key  The MCP server rejected all 3 requests and accepted a valid token
check     Rejects a token that links to its own keys</system-out>
        </testcase>
        <testcase name="token.altered-claims" classname="Notes, without an audience check.token">
            <system-out>PASS  token.altered-claims  The MCP server rejected all 4 requests and accepted a valid token
check     Rejects an altered copy of a previously accepted token</system-out>
        </testcase>
        <testcase name="token.foreign-issuer" classname="Notes, without an audience check.token">
            <system-out>PASS  token.foreign-issuer  The MCP server rejected all 3 requests and accepted a valid token
check     Rejects a token that names another issuer</system-out>
        </testcase>
        <testcase name="token.absent-issuer" classname="Notes, without an audience check.token">
            <system-out>PASS  token.absent-issuer  The MCP server rejected all 4 requests and accepted a valid token
check     Rejects a token without an issuer</system-out>
        </testcase>
        <testcase name="token.look-alike-issuer" classname="Notes, without an audience check.token">
            <system-out>PASS  token.look-alike-issuer  The MCP server rejected all 6 requests and accepted a valid token
check     Rejects an issuer that resembles the trusted one</system-out>
        </testcase>
        <testcase name="token.self-hosted-issuer" classname="Notes, without an audience check.token">
            <system-out>PASS  token.self-hosted-issuer  The MCP server rejected all 3 requests and accepted a valid token
check     Rejects a token from an untrusted issuer with its own keys</system-out>
        </testcase>
        <testcase name="token.unknown-critical-header" classname="Notes, without an audience check.token">
            <system-out>PASS  token.unknown-critical-header  The MCP server rejected all 3 requests and accepted a valid token
check     Rejects a token with an unknown critical header</system-out>
        </testcase>
        <testcase name="token.id-token" classname="Notes, without an audience check.token">
            <skipped message="not tested: The MCP server accepts initialize with an ID token">SKIP  token.id-token  The MCP server accepts initialize with an ID token
check     Rejects an ID token</skipped>
        </testcase>
        <testcase name="token.refresh-token" classname="Notes, without an audience check.token">
            <skipped message="not tested: The MCP server accepts initialize with a refresh token">SKIP  token.refresh-token  The MCP server accepts initialize with a refresh token
check     Rejects a refresh token</skipped>
        </testcase>
        <testcase name="token.access-token-profile" classname="Notes, without an audience check.token">
            <skipped message="not applicable: The MCP server is not declared to follow RFC 9068">SKIP  token.access-token-profile  The MCP server is not declared to follow RFC 9068
check     Enforces the RFC 9068 access token profile
to test   Pass --rfc9068 if the MCP server follows RFC 9068</skipped>
        </testcase>
        <testcase name="token.inactive" classname="Notes, without an audience check.token">
            <skipped message="not applicable: The MCP server does not introspect tokens">SKIP  token.inactive  The MCP server does not introspect tokens
check     Rejects a token that introspection reports as inactive</skipped>
        </testcase>
        <testcase name="token.no-active-member" classname="Notes, without an audience check.token">
            <skipped message="not applicable: The MCP server does not introspect tokens">SKIP  token.no-active-member  The MCP server does not introspect tokens
check     Rejects a token when introspection omits active</skipped>
        </testcase>
        <testcase name="token.introspection-outage" classname="Notes, without an audience check.token">
            <skipped message="not applicable: The MCP server does not introspect tokens">SKIP  token.introspection-outage  The MCP server does not introspect tokens
check     Rejects tokens while introspection fails</skipped>
        </testcase>
        <testcase name="token.refusal-has-no-data" classname="Notes, without an audience check.token">
            <system-out>PASS  token.refusal-has-no-data  No rejection from the MCP server contained a result
check     Returns no data with a rejection</system-out>
        </testcase>
        <testcase name="token.not-echoed" classname="Notes, without an audience check.token">
            <system-out>PASS  token.not-echoed  No response from the MCP server contained a token
check     Does not echo tokens in responses</system-out>
        </testcase>
        <testcase name="token.no-crash" classname="Notes, without an audience check.token">
            <system-out>PASS  token.no-crash  The MCP server responded to each malformed credential and kept running
check     Keeps running after invalid tokens and malformed requests</system-out>
        </testcase>
    </testsuite>
    <testsuite name="metadata" tests="10" skipped="1" errors="0" failures="0">
        <properties>
            <property name="target" value="http://127.0.0.1:40701/mcp"/>
            <property name="name" value="Notes, without an audience check"/>
            <property name="server" value="Notes 1.0.0"/>
            <property name="mode" value="launch"/>
            <property name="revision" value="2026-07-28"/>
            <property name="time" value="2027-01-07T18:18:07Z"/>
            <property name="tool" value="mcp-authproof 0.1.0"/>
        </properties>
        <testcase name="metadata.discoverable" classname="Notes, without an audience check.metadata">
            <system-out>PASS  metadata.discoverable  The metadata is at http://127.0.0.1:40701/.well-known/oauth-protected-resource/mcp
check     Publishes protected resource metadata</system-out>
        </testcase>
        <testcase name="metadata.well-known" classname="Notes, without an audience check.metadata">
            <system-out>PASS  metadata.well-known  The metadata is at http://127.0.0.1:40701/.well-known/oauth-protected-resource/mcp
check     Serves the metadata at its well-known URL</system-out>
        </testcase>
        <testcase name="metadata.response" classname="Notes, without an audience check.metadata">
            <system-out>PASS  metadata.response  The metadata response has status 200 and media type application/json
check     Serves the metadata as application/json with 200</system-out>
        </testcase>
        <testcase name="metadata.authorization-servers" classname="Notes, without an audience check.metadata">
            <system-out>PASS  metadata.authorization-servers  The metadata lists at least one authorization server
check     Lists at least one authorization server</system-out>
        </testcase>
        <testcase name="metadata.member-types" classname="Notes, without an audience check.metadata">
            <system-out>PASS  metadata.member-types  Each metadata field has the correct type
check     Uses the correct type for each metadata field</system-out>
        </testcase>
        <testcase name="metadata.recommended-members" classname="Notes, without an audience check.metadata">
            <system-out>PASS  metadata.recommended-members  The metadata has scopes_supported and resource_name
check     Publishes its name and supported scopes</system-out>
        </testcase>
        <testcase name="metadata.signing" classname="Notes, without an audience check.metadata">
            <skipped message="not applicable: The metadata has no signing fields">SKIP  metadata.signing  The metadata has no signing fields
check     Publishes secure signing parameters</skipped>
        </testcase>
        <testcase name="metadata.no-offline-access" classname="Notes, without an audience check.metadata">
            <system-out>PASS  metadata.no-offline-access  Neither the metadata nor the challenge includes offline_access
check     Does not advertise or require offline_access</system-out>
        </testcase>
        <testcase name="metadata.issuer-resolves" classname="Notes, without an audience check.metadata">
            <system-out>PASS  metadata.issuer-resolves  Each listed authorization server publishes its metadata
check     Lists authorization servers that publish metadata</system-out>
        </testcase>
        <testcase name="metadata.issuer-identical" classname="Notes, without an audience check.metadata">
            <system-out>PASS  metadata.issuer-identical  Each entry of authorization_servers equals the issuer in that server&apos;s metadata
check     Lists each authorization server by its exact issuer</system-out>
        </testcase>
    </testsuite>
    <testsuite name="canonical-uri" tests="10" skipped="1" errors="0" failures="0">
        <properties>
            <property name="target" value="http://127.0.0.1:40701/mcp"/>
            <property name="name" value="Notes, without an audience check"/>
            <property name="server" value="Notes 1.0.0"/>
            <property name="mode" value="launch"/>
            <property name="revision" value="2026-07-28"/>
            <property name="time" value="2027-01-07T18:18:07Z"/>
            <property name="tool" value="mcp-authproof 0.1.0"/>
        </properties>
        <testcase name="canonical-uri.absolute" classname="Notes, without an audience check.canonical-uri">
            <system-out>PASS  canonical-uri.absolute  The metadata&apos;s resource is an absolute URL
check     Advertises an absolute URL as its resource</system-out>
        </testcase>
        <testcase name="canonical-uri.https" classname="Notes, without an audience check.canonical-uri">
            <skipped message="not applicable: Plain http is allowed on loopback">SKIP  canonical-uri.https  Plain http is allowed on loopback
check     Advertises an https resource</skipped>
        </testcase>
        <testcase name="canonical-uri.no-fragment" classname="Notes, without an audience check.canonical-uri">
            <system-out>PASS  canonical-uri.no-fragment  The metadata&apos;s resource is a URL without a fragment
check     Advertises a resource without a fragment</system-out>
        </testcase>
        <testcase name="canonical-uri.no-query" classname="Notes, without an audience check.canonical-uri">
            <system-out>PASS  canonical-uri.no-query  The metadata&apos;s resource is a URL without an unnecessary query
check     Advertises a resource without an unnecessary query</system-out>
        </testcase>
        <testcase name="canonical-uri.no-trailing-slash" classname="Notes, without an audience check.canonical-uri">
            <system-out>PASS  canonical-uri.no-trailing-slash  The metadata&apos;s resource is a URL without an unnecessary trailing slash
check     Advertises a resource without an unnecessary trailing slash</system-out>
        </testcase>
        <testcase name="canonical-uri.lower-case" classname="Notes, without an audience check.canonical-uri">
            <system-out>PASS  canonical-uri.lower-case  The metadata&apos;s resource is a URL with a lower-case scheme and host
check     Advertises its scheme and host in lower case</system-out>
        </testcase>
        <testcase name="canonical-uri.matches-endpoint" classname="Notes, without an audience check.canonical-uri">
            <system-out>PASS  canonical-uri.matches-endpoint  The metadata&apos;s resource matches the endpoint
check     Advertises this endpoint as the resource at its resource_metadata URL</system-out>
        </testcase>
        <testcase name="canonical-uri.matches-well-known" classname="Notes, without an audience check.canonical-uri">
            <system-out>PASS  canonical-uri.matches-well-known  The metadata&apos;s resource matches the endpoint
check     Advertises this endpoint as the resource at its well-known URL</system-out>
        </testcase>
        <testcase name="canonical-uri.forwarded-headers" classname="Notes, without an audience check.canonical-uri">
            <system-out>PASS  canonical-uri.forwarded-headers  The MCP server&apos;s advertised URLs ignored the spoofed host
check     Does not build its URLs from forwarded headers</system-out>
        </testcase>
        <testcase name="canonical-uri.accepted-as-audience" classname="Notes, without an audience check.canonical-uri">
            <system-out>PASS  canonical-uri.accepted-as-audience  The MCP server accepted a token for the advertised resource
check     Accepts its advertised resource as the audience</system-out>
        </testcase>
    </testsuite>
    <testsuite name="expiry" tests="8" skipped="1" errors="0" failures="0">
        <properties>
            <property name="target" value="http://127.0.0.1:40701/mcp"/>
            <property name="name" value="Notes, without an audience check"/>
            <property name="server" value="Notes 1.0.0"/>
            <property name="mode" value="launch"/>
            <property name="revision" value="2026-07-28"/>
            <property name="time" value="2027-01-07T18:18:07Z"/>
            <property name="tool" value="mcp-authproof 0.1.0"/>
        </properties>
        <testcase name="expiry.expired" classname="Notes, without an audience check.expiry">
            <system-out>PASS  expiry.expired  The MCP server rejected all 4 requests and accepted a valid token
check     Rejects an expired token</system-out>
        </testcase>
        <testcase name="expiry.odd-past-expiry" classname="Notes, without an audience check.expiry">
            <system-out>PASS  expiry.odd-past-expiry  The MCP server rejected all 6 requests and accepted a valid token
check     Rejects a past exp that is zero, negative, fractional or a string</system-out>
        </testcase>
        <testcase name="expiry.absent" classname="Notes, without an audience check.expiry">
            <system-out>PASS  expiry.absent  The MCP server rejected all 3 requests and accepted a valid token
check     Rejects a token without an expiry</system-out>
        </testcase>
        <testcase name="expiry.unreadable" classname="Notes, without an audience check.expiry">
            <system-out>PASS  expiry.unreadable  The MCP server rejected all 4 requests and accepted a valid token
check     Rejects a token whose exp is not a timestamp</system-out>
        </testcase>
        <testcase name="expiry.not-yet-valid" classname="Notes, without an audience check.expiry">
            <system-out>PASS  expiry.not-yet-valid  The MCP server rejected all 3 requests and accepted a valid token
check     Rejects a token that is not yet valid</system-out>
        </testcase>
        <testcase name="expiry.active-but-expired" classname="Notes, without an audience check.expiry">
            <skipped message="not applicable: The MCP server does not introspect tokens">SKIP  expiry.active-but-expired  The MCP server does not introspect tokens
check     Rejects an active token whose exp has passed</skipped>
        </testcase>
        <testcase name="expiry.reused" classname="Notes, without an audience check.expiry">
            <system-out>PASS  expiry.reused  The MCP server accepted the token while it was valid, and rejected it after it expired
check     Rejects a token that expires after it was accepted</system-out>
        </testcase>
        <testcase name="expiry.before-scope" classname="Notes, without an audience check.expiry">
            <system-out>PASS  expiry.before-scope  The MCP server returned 401 for an expired token without scopes
check     Returns 401, not 403, for an expired token that also lacks scope</system-out>
        </testcase>
    </testsuite>
    <testsuite name="scope" tests="11" skipped="2" errors="0" failures="0">
        <properties>
            <property name="target" value="http://127.0.0.1:40701/mcp"/>
            <property name="name" value="Notes, without an audience check"/>
            <property name="server" value="Notes 1.0.0"/>
            <property name="mode" value="launch"/>
            <property name="revision" value="2026-07-28"/>
            <property name="time" value="2027-01-07T18:18:07Z"/>
            <property name="tool" value="mcp-authproof 0.1.0"/>
        </properties>
        <testcase name="scope.none" classname="Notes, without an audience check.scope">
            <system-out>PASS  scope.none  The MCP server rejected the token and accepted one with the required scopes
check     Rejects a token without scopes</system-out>
        </testcase>
        <testcase name="scope.other" classname="Notes, without an audience check.scope">
            <system-out>PASS  scope.other  The MCP server rejected the token and accepted one with the required scopes
check     Rejects a token with an unrelated scope</system-out>
        </testcase>
        <testcase name="scope.look-alike" classname="Notes, without an audience check.scope">
            <system-out>PASS  scope.look-alike  The MCP server rejected the token and accepted one with the required scopes
check     Rejects a scope that resembles the required one</system-out>
        </testcase>
        <testcase name="scope.per-tool" classname="Notes, without an audience check.scope">
            <skipped message="not tested: No tool&apos;s scopes are declared">SKIP  scope.per-tool  No tool&apos;s scopes are declared
check     Rejects a tool call when the token lacks that tool&apos;s scopes
to test   Pass --tool-scope TOOL=SCOPES</skipped>
        </testcase>
        <testcase name="scope.status" classname="Notes, without an audience check.scope">
            <system-out>PASS  scope.status  The MCP server returned 403 for each token with insufficient scope
check     Returns 403 for insufficient scope</system-out>
        </testcase>
        <testcase name="scope.error" classname="Notes, without an audience check.scope">
            <system-out>PASS  scope.error  Each 403 challenge from the MCP server had error=&quot;insufficient_scope&quot;
check     Returns insufficient_scope in a 403 for missing scope</system-out>
        </testcase>
        <testcase name="scope.names-scope" classname="Notes, without an audience check.scope">
            <system-out>PASS  scope.names-scope  Each 403 challenge from the MCP server had a scope parameter
check     Includes the required scope in a 403 for missing scope</system-out>
        </testcase>
        <testcase name="scope.pointer" classname="Notes, without an audience check.scope">
            <system-out>PASS  scope.pointer  Each 403 challenge from the MCP server had a resource_metadata parameter
check     Includes the resource_metadata URL in a 403 for missing scope</system-out>
        </testcase>
        <testcase name="scope.step-up" classname="Notes, without an audience check.scope">
            <system-out>PASS  scope.step-up  The MCP server accepted a token with the scopes that its 403 challenges named
check     Accepts the scopes that its 403 named</system-out>
        </testcase>
        <testcase name="scope.one-challenge" classname="Notes, without an audience check.scope">
            <system-out>PASS  scope.one-challenge  The MCP server named all required scopes in the first 403 challenge of each operation
check     Names all required scopes in one challenge</system-out>
        </testcase>
        <testcase name="scope.hierarchy" classname="Notes, without an audience check.scope">
            <skipped message="not tested: No scope hierarchy is declared">SKIP  scope.hierarchy  No scope hierarchy is declared
check     Accepts a broad scope in place of the scopes that it implies
to test   Pass --scope-implies BROAD=NARROWER, and --tool-scope for a tool that needs them</skipped>
        </testcase>
    </testsuite>
    <testsuite name="transport" tests="24" skipped="11" errors="0" failures="0">
        <properties>
            <property name="target" value="http://127.0.0.1:40701/mcp"/>
            <property name="name" value="Notes, without an audience check"/>
            <property name="server" value="Notes 1.0.0"/>
            <property name="mode" value="launch"/>
            <property name="revision" value="2026-07-28"/>
            <property name="time" value="2027-01-07T18:18:07Z"/>
            <property name="tool" value="mcp-authproof 0.1.0"/>
        </properties>
        <testcase name="transport.https" classname="Notes, without an audience check.transport">
            <skipped message="not applicable: Plain http is allowed on loopback">SKIP  transport.https  Plain http is allowed on loopback
check     Is served over https</skipped>
        </testcase>
        <testcase name="transport.certificate" classname="Notes, without an audience check.transport">
            <skipped message="not applicable: Plain http is allowed on loopback">SKIP  transport.certificate  Plain http is allowed on loopback
check     Has a valid certificate</skipped>
        </testcase>
        <testcase name="transport.open-listings" classname="Notes, without an audience check.transport">
            <system-out>PASS  transport.open-listings  The MCP server required a token for each listing
check     Requires a token for the handshake and list requests</system-out>
        </testcase>
        <testcase name="transport.anonymous-calls" classname="Notes, without an audience check.transport">
            <system-out>PASS  transport.anonymous-calls  The MCP server required a token for each tested operation
check     Requires a token for tools, resources and prompts</system-out>
        </testcase>
        <testcase name="transport.session-is-no-credential" classname="Notes, without an audience check.transport">
            <skipped message="not applicable: The MCP server does not use sessions">SKIP  transport.session-is-no-credential  The MCP server does not use sessions
check     Does not accept a session id in place of a token</skipped>
        </testcase>
        <testcase name="transport.session-methods" classname="Notes, without an audience check.transport">
            <skipped message="not applicable: The MCP server does not use sessions">SKIP  transport.session-methods  The MCP server does not use sessions
check     Requires a valid token for GET and DELETE in an active session</skipped>
        </testcase>
        <testcase name="transport.session-owner" classname="Notes, without an audience check.transport">
            <skipped message="not applicable: The MCP server does not use sessions">SKIP  transport.session-owner  The MCP server does not use sessions
check     Restricts a session to the user who opened it</skipped>
        </testcase>
        <testcase name="transport.session-survives-refresh" classname="Notes, without an audience check.transport">
            <skipped message="not applicable: The MCP server does not use sessions">SKIP  transport.session-survives-refresh  The MCP server does not use sessions
check     Keeps a session when its user&apos;s token is refreshed</skipped>
        </testcase>
        <testcase name="transport.session-id-random" classname="Notes, without an audience check.transport">
            <skipped message="not applicable: The MCP server does not use sessions">SKIP  transport.session-id-random  The MCP server does not use sessions
check     Generates unpredictable session ids</skipped>
        </testcase>
        <testcase name="transport.session-id-characters" classname="Notes, without an audience check.transport">
            <skipped message="not applicable: The MCP server does not use sessions">SKIP  transport.session-id-characters  The MCP server does not use sessions
check     Uses only visible ASCII in session ids</skipped>
        </testcase>
        <testcase name="transport.session-ended" classname="Notes, without an audience check.transport">
            <skipped message="not applicable: The MCP server does not use sessions">SKIP  transport.session-ended  The MCP server does not use sessions
check     Returns 404 for a terminated session</skipped>
        </testcase>
        <testcase name="transport.task-owner" classname="Notes, without an audience check.transport">
            <skipped message="not applicable: The MCP server does not run tools as tasks">SKIP  transport.task-owner  The MCP server does not run tools as tasks
check     Restricts a task to the user who started it</skipped>
        </testcase>
        <testcase name="transport.query-token" classname="Notes, without an audience check.transport">
            <system-out>PASS  transport.query-token  The MCP server accepted none of 2 request variants
check     Ignores a token in the query string</system-out>
        </testcase>
        <testcase name="transport.origin" classname="Notes, without an audience check.transport">
            <system-out>PASS  transport.origin  The MCP server rejected each untrusted origin, and accepted the same request without Origin
check     Rejects an untrusted Origin</system-out>
        </testcase>
        <testcase name="transport.origin-status" classname="Notes, without an audience check.transport">
            <system-out>PASS  transport.origin-status  The MCP server returned 403 for each rejected origin
check     Rejects an untrusted Origin with 403</system-out>
        </testcase>
        <testcase name="transport.protocol-version" classname="Notes, without an audience check.transport">
            <system-out>PASS  transport.protocol-version  The MCP server rejected an unsupported protocol version with 400
check     Returns 400 for an unsupported protocol version</system-out>
        </testcase>
        <testcase name="transport.mirrored-headers" classname="Notes, without an audience check.transport">
            <system-out>PASS  transport.mirrored-headers  The MCP server rejected each missing or mismatched header with 400
check     Returns 400 when a mirrored MCP header is missing or differs from the body</system-out>
        </testcase>
        <testcase name="transport.refusal-has-no-effect" classname="Notes, without an audience check.transport">
            <system-out>PASS  transport.refusal-has-no-effect  The MCP server sent none of its tools&apos; upstream requests for rejected calls
check     Does not execute a call that it rejects</system-out>
        </testcase>
        <testcase name="transport.path-variants" classname="Notes, without an audience check.transport">
            <system-out>PASS  transport.path-variants  The MCP server accepted none of 10 request variants
check     Requires a token on variants of the endpoint&apos;s path</system-out>
        </testcase>
        <testcase name="transport.well-known-bypass" classname="Notes, without an audience check.transport">
            <system-out>PASS  transport.well-known-bypass  The MCP server accepted none of 11 request variants
check     Requires a token on URLs that only contain .well-known</system-out>
        </testcase>
        <testcase name="transport.batch" classname="Notes, without an audience check.transport">
            <system-out>PASS  transport.batch  The MCP server accepted none of 7 request variants
check     Requires a token for a request inside a batch</system-out>
        </testcase>
        <testcase name="transport.local-caller" classname="Notes, without an audience check.transport">
            <system-out>PASS  transport.local-caller  The MCP server accepted none of 8 request variants
check     Does not trust headers that claim a local or known caller</system-out>
        </testcase>
        <testcase name="transport.header-disagreement" classname="Notes, without an audience check.transport">
            <system-out>PASS  transport.header-disagreement  The MCP server accepted none of 7 request variants
check     Does not skip authorization based on the Mcp-Method or Mcp-Name header</system-out>
        </testcase>
        <testcase name="transport.legacy-sse" classname="Notes, without an audience check.transport">
            <skipped message="not applicable: The MCP server has no HTTP+SSE endpoints">SKIP  transport.legacy-sse  The MCP server has no HTTP+SSE endpoints
check     Requires a token on the legacy HTTP+SSE routes</skipped>
        </testcase>
    </testsuite>
    <testsuite name="passthrough" tests="4" skipped="2" errors="0" failures="0">
        <properties>
            <property name="target" value="http://127.0.0.1:40701/mcp"/>
            <property name="name" value="Notes, without an audience check"/>
            <property name="server" value="Notes 1.0.0"/>
            <property name="mode" value="launch"/>
            <property name="revision" value="2026-07-28"/>
            <property name="time" value="2027-01-07T18:18:07Z"/>
            <property name="tool" value="mcp-authproof 0.1.0"/>
        </properties>
        <testcase name="passthrough.caller-token" classname="Notes, without an audience check.passthrough">
            <system-out>PASS  passthrough.caller-token  The mock upstream received 7 requests from 1 of the tools and resources, and none contained the caller&apos;s token; hosts: 127.0.0.1:40209
check     Does not send the caller&apos;s token upstream</system-out>
        </testcase>
        <testcase name="passthrough.fallback" classname="Notes, without an audience check.passthrough">
            <system-out>PASS  passthrough.fallback  The mock upstream rejected 6 requests, and none contained the caller&apos;s token
check     Does not fall back to the caller&apos;s token after an upstream rejection</system-out>
        </testcase>
        <testcase name="passthrough.upstream-token-returned" classname="Notes, without an audience check.passthrough">
            <skipped message="not applicable: The MCP server obtained no upstream token from the mock issuer">SKIP  passthrough.upstream-token-returned  The MCP server obtained no upstream token from the mock issuer
check     Does not return an upstream token to the caller</skipped>
        </testcase>
        <testcase name="passthrough.cross-user" classname="Notes, without an audience check.passthrough">
            <skipped message="not applicable: The server gets no upstream token for each user">SKIP  passthrough.cross-user  The server gets no upstream token for each user
check     Does not use one user&apos;s upstream token for another</skipped>
        </testcase>
    </testsuite>
    <testsuite name="authorization-server" tests="38" skipped="38" errors="0" failures="0">
        <properties>
            <property name="target" value="http://127.0.0.1:40701/mcp"/>
            <property name="name" value="Notes, without an audience check"/>
            <property name="server" value="Notes 1.0.0"/>
            <property name="mode" value="launch"/>
            <property name="revision" value="2026-07-28"/>
            <property name="time" value="2027-01-07T18:18:07Z"/>
            <property name="tool" value="mcp-authproof 0.1.0"/>
        </properties>
        <testcase name="authorization-server.rfc8414" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.rfc8414  The only authorization server is the mock issuer
check     Publishes RFC 8414 metadata</skipped>
        </testcase>
        <testcase name="authorization-server.members" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.members  The only authorization server is the mock issuer
check     Publishes the required metadata fields</skipped>
        </testcase>
        <testcase name="authorization-server.https" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.https  The only authorization server is the mock issuer
check     Uses https for its issuer and endpoints</skipped>
        </testcase>
        <testcase name="authorization-server.s256-advertised" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.s256-advertised  The only authorization server is the mock issuer
check     Advertises PKCE with S256</skipped>
        </testcase>
        <testcase name="authorization-server.registration-offered" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.registration-offered  The only authorization server is the mock issuer
check     Offers dynamic client registration</skipped>
        </testcase>
        <testcase name="authorization-server.documents-offered" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.documents-offered  The only authorization server is the mock issuer
check     Supports client ID metadata documents</skipped>
        </testcase>
        <testcase name="authorization-server.registration-reply" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.registration-reply  The only authorization server is the mock issuer
check     Returns registration responses in the standard format</skipped>
        </testcase>
        <testcase name="authorization-server.unsafe-redirect" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.unsafe-redirect  The only authorization server is the mock issuer
check     Does not register unsafe redirect URIs</skipped>
        </testcase>
        <testcase name="authorization-server.code-flow" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.code-flow  The only authorization server is the mock issuer
check     Completes the authorization code flow with S256</skipped>
        </testcase>
        <testcase name="authorization-server.pkce-required" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.pkce-required  The only authorization server is the mock issuer
check     Requires PKCE from public clients</skipped>
        </testcase>
        <testcase name="authorization-server.pkce-verified" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.pkce-verified  The only authorization server is the mock issuer
check     Issues no token without the correct code verifier</skipped>
        </testcase>
        <testcase name="authorization-server.code-once" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.code-once  The only authorization server is the mock issuer
check     Redeems a code only once</skipped>
        </testcase>
        <testcase name="authorization-server.code-client" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.code-client  The only authorization server is the mock issuer
check     Redeems a code only for the client that it was issued to</skipped>
        </testcase>
        <testcase name="authorization-server.replay-revokes" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.replay-revokes  The only authorization server is the mock issuer
check     Revokes the tokens of a replayed code</skipped>
        </testcase>
        <testcase name="authorization-server.redirect-exact" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.redirect-exact  The only authorization server is the mock issuer
check     Redirects only to the exact registered URI</skipped>
        </testcase>
        <testcase name="authorization-server.redirect-on-error" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.redirect-on-error  The only authorization server is the mock issuer
check     Sends no error to an unregistered redirect URI</skipped>
        </testcase>
        <testcase name="authorization-server.redirect-unknown-client" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.redirect-unknown-client  The only authorization server is the mock issuer
check     Does not redirect for an unregistered client</skipped>
        </testcase>
        <testcase name="authorization-server.loopback-port" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.loopback-port  The only authorization server is the mock issuer
check     Allows any port in a loopback redirect URI</skipped>
        </testcase>
        <testcase name="authorization-server.state" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.state  The only authorization server is the mock issuer
check     Returns the state unchanged</skipped>
        </testcase>
        <testcase name="authorization-server.iss-sent" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.iss-sent  The only authorization server is the mock issuer
check     Includes iss in authorization responses</skipped>
        </testcase>
        <testcase name="authorization-server.iss-consistent" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.iss-consistent  The only authorization server is the mock issuer
check     Sends iss consistently with its metadata</skipped>
        </testcase>
        <testcase name="authorization-server.document-checked" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.document-checked  The only authorization server is the mock issuer
check     Validates a client ID metadata document</skipped>
        </testcase>
        <testcase name="authorization-server.document-host-shown" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.document-host-shown  The only authorization server is the mock issuer
check     Shows the redirect host of a client that uses a client ID metadata document</skipped>
        </testcase>
        <testcase name="authorization-server.resource" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.resource  The only authorization server is the mock issuer
check     Restricts tokens to the requested resource</skipped>
        </testcase>
        <testcase name="authorization-server.resource-case" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.resource-case  The only authorization server is the mock issuer
check     Accepts an upper-case scheme and host in resource</skipped>
        </testcase>
        <testcase name="authorization-server.token-reply" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.token-reply  The only authorization server is the mock issuer
check     Returns token responses in the standard format</skipped>
        </testcase>
        <testcase name="authorization-server.token-errors" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.token-errors  The only authorization server is the mock issuer
check     Returns token errors in the standard format</skipped>
        </testcase>
        <testcase name="authorization-server.token-lifetime" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.token-lifetime  The only authorization server is the mock issuer
check     Issues short-lived access tokens</skipped>
        </testcase>
        <testcase name="authorization-server.refresh-rotation" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.refresh-rotation  The only authorization server is the mock issuer
check     Rotates a public client&apos;s refresh token</skipped>
        </testcase>
        <testcase name="authorization-server.refresh-bound" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.refresh-bound  The only authorization server is the mock issuer
check     Binds a refresh token to its client and scope</skipped>
        </testcase>
        <testcase name="authorization-server.refresh-flow" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.refresh-flow  The only authorization server is the mock issuer
check     Refreshes an access token</skipped>
        </testcase>
        <testcase name="authorization-server.revocation" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.revocation  The only authorization server is the mock issuer
check     Invalidates a revoked token</skipped>
        </testcase>
        <testcase name="authorization-server.client-authentication" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.client-authentication  The only authorization server is the mock issuer
check     Supports each client authentication method that it advertises</skipped>
        </testcase>
        <testcase name="authorization-server.obsolete-grants" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.obsolete-grants  The only authorization server is the mock issuer
check     Offers no obsolete grant type or PKCE method</skipped>
        </testcase>
        <testcase name="authorization-server.form-fields" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.form-fields  The only authorization server is the mock issuer
check     Does not take the redirect URI from the consent form</skipped>
        </testcase>
        <testcase name="authorization-server.browser-safety" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.browser-safety  The only authorization server is the mock issuer
check     Protects its authorization pages from other origins</skipped>
        </testcase>
        <testcase name="authorization-server.token-profile" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.token-profile  The only authorization server is the mock issuer
check     Issues tokens in the RFC 9068 profile</skipped>
        </testcase>
        <testcase name="authorization-server.introspection" classname="Notes, without an audience check.authorization-server">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  authorization-server.introspection  The only authorization server is the mock issuer
check     Protects its introspection endpoint</skipped>
        </testcase>
    </testsuite>
    <testsuite name="confused-deputy" tests="15" skipped="15" errors="0" failures="0">
        <properties>
            <property name="target" value="http://127.0.0.1:40701/mcp"/>
            <property name="name" value="Notes, without an audience check"/>
            <property name="server" value="Notes 1.0.0"/>
            <property name="mode" value="launch"/>
            <property name="revision" value="2026-07-28"/>
            <property name="time" value="2027-01-07T18:18:07Z"/>
            <property name="tool" value="mcp-authproof 0.1.0"/>
        </properties>
        <testcase name="confused-deputy.consent" classname="Notes, without an audience check.confused-deputy">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  confused-deputy.consent  The only authorization server is the mock issuer
check     Obtains consent for a new client before redirecting upstream</skipped>
        </testcase>
        <testcase name="confused-deputy.consent-per-client" classname="Notes, without an audience check.confused-deputy">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  confused-deputy.consent-per-client  The only authorization server is the mock issuer
check     Obtains consent again for another client in the same browser</skipped>
        </testcase>
        <testcase name="confused-deputy.denial" classname="Notes, without an audience check.confused-deputy">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  confused-deputy.denial  The only authorization server is the mock issuer
check     Stops the flow when the user denies consent</skipped>
        </testcase>
        <testcase name="confused-deputy.page-content" classname="Notes, without an audience check.confused-deputy">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  confused-deputy.page-content  The only authorization server is the mock issuer
check     Shows the client, the scopes and the redirect URI</skipped>
        </testcase>
        <testcase name="confused-deputy.page-escaping" classname="Notes, without an audience check.confused-deputy">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  confused-deputy.page-escaping  The only authorization server is the mock issuer
check     Escapes client-supplied values on the consent page</skipped>
        </testcase>
        <testcase name="confused-deputy.form-forgery" classname="Notes, without an audience check.confused-deputy">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  confused-deputy.form-forgery  The only authorization server is the mock issuer
check     Rejects a consent form submitted from another site</skipped>
        </testcase>
        <testcase name="confused-deputy.framing" classname="Notes, without an audience check.confused-deputy">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  confused-deputy.framing  The only authorization server is the mock issuer
check     Forbids framing of the consent page</skipped>
        </testcase>
        <testcase name="confused-deputy.form-action" classname="Notes, without an audience check.confused-deputy">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  confused-deputy.form-action  The only authorization server is the mock issuer
check     Has no CSP that blocks the redirect after approval</skipped>
        </testcase>
        <testcase name="confused-deputy.cookies" classname="Notes, without an audience check.confused-deputy">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  confused-deputy.cookies  The only authorization server is the mock issuer
check     Protects its consent cookies</skipped>
        </testcase>
        <testcase name="confused-deputy.callback-browser" classname="Notes, without an audience check.confused-deputy">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  confused-deputy.callback-browser  The only authorization server is the mock issuer
check     Completes the flow only in the browser that consented</skipped>
        </testcase>
        <testcase name="confused-deputy.callback-early" classname="Notes, without an audience check.confused-deputy">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  confused-deputy.callback-early  The only authorization server is the mock issuer
check     Does not complete a flow that was never approved</skipped>
        </testcase>
        <testcase name="confused-deputy.callback-state" classname="Notes, without an audience check.confused-deputy">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  confused-deputy.callback-state  The only authorization server is the mock issuer
check     Requires an unused, unpredictable state at the callback</skipped>
        </testcase>
        <testcase name="confused-deputy.state-contents" classname="Notes, without an audience check.confused-deputy">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  confused-deputy.state-contents  The only authorization server is the mock issuer
check     Does not take the redirect URI from an unprotected state</skipped>
        </testcase>
        <testcase name="confused-deputy.upstream-pkce" classname="Notes, without an audience check.confused-deputy">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  confused-deputy.upstream-pkce  The only authorization server is the mock issuer
check     Uses PKCE at the upstream authorization server</skipped>
        </testcase>
        <testcase name="confused-deputy.upstream-token" classname="Notes, without an audience check.confused-deputy">
            <skipped message="not applicable: The only authorization server is the mock issuer">SKIP  confused-deputy.upstream-token  The only authorization server is the mock issuer
check     Keeps upstream tokens separate from its own</skipped>
        </testcase>
    </testsuite>
</testsuites>
