//! The variants that each behavior requires.

use super::{
    access::TransportFault::*,
    behavior::Behavior,
    discovery::{ChallengeFault::*, MetadataFault::*},
    proxy::{ConfusedDeputyFault, IssuerFault, ProxyVariant},
    token::{ClaimFault::*, TokenFault::*},
    variant::Variant,
};

/// Returns the variant without which `behavior` would have no effect or violate no requirement.
pub fn get_required_behavior(behavior: Behavior) -> Option<Variant> {
    Some(match behavior {
        Behavior::Token(RefreshTokenAccepted | ActiveIgnored | ActiveUnlessFalse | IntrospectionFailsOpen)
        | Behavior::Claim(IntrospectedExpiryIgnored)
        | Behavior::Variant(Variant::OpaqueTokens) => Variant::Introspection,
        Behavior::Token(TypIgnored)
        | Behavior::Claim(NoExpiryCheck | NoExpiryCheckInSession | ExpiryOptional)
        | Behavior::Variant(Variant::DedicatedIssuer | Variant::EcdsaTokens | Variant::EddsaTokens) => {
            Variant::PlainJwt
        }
        Behavior::Variant(
            Variant::PlainJwtOnly | Variant::TokenInfo | Variant::PermissionsClaim | Variant::TokenUseClaim,
        ) => Variant::PlainJwt,
        Behavior::Claim(NoApplicationCheck) => Variant::TokenInfo,
        Behavior::Token(TokenUseIgnored) | Behavior::Variant(Variant::DeclaredTokenUseClaim) => Variant::TokenUseClaim,
        Behavior::Challenge(NoPointerForBadToken) | Behavior::Metadata(MetadataUnderMountPath) => Variant::Only20250618,
        Behavior::Variant(Variant::Only20250618) => Variant::LegacyOnly,
        Behavior::Variant(Variant::Http2Only) => Variant::Tls,
        Behavior::Metadata(OriginTrailingSlash | AudienceDiffersFromResource) => Variant::RootMetadata,
        Behavior::Metadata(NoMetadata)
        | Behavior::Challenge(Scheme20250326)
        | Behavior::Variant(Variant::RootMetadata | Variant::RootMetadataNamesEndpoint) => Variant::NoPointer,
        Behavior::Transport(
            ExpiredCertificate | ExpiringCertificate | WrongNameCertificate | SelfSignedCertificate,
        ) => Variant::Tls,
        Behavior::Transport(GuardTrustsMcpName) | Behavior::Variant(Variant::PublicToolNamesCaller) => {
            Variant::PublicTools
        }
        Behavior::Transport(BatchJudgedByFirst | GuardTrustsMcpMethod) | Behavior::Variant(Variant::PublicTools) => {
            Variant::OpenListings
        }
        Behavior::Claim(NoAudienceCheckWhenOpaque) => Variant::JwtOrOpaque,
        Behavior::Variant(Variant::PolicyLookups) => Variant::NoUpstream,
        Behavior::Challenge(OnlyPostGuarded) => Variant::NoSessions,
        Behavior::Challenge(Open | StaticKey) => Variant::NoScopes,
        _ => return None,
    })
}

/// Returns the behaviors that a proxy `behavior` requires, or an empty list for any other behavior.
pub fn get_proxy_requirements(behavior: Behavior) -> Vec<Behavior> {
    use {ConfusedDeputyFault::*, IssuerFault::*, ProxyVariant::*};
    let specific_requirements: &[Behavior] = match behavior {
        Behavior::Proxy(ProxyOverTls) | Behavior::Deputy(CookiesWithoutSecure | CookiesWithoutHostPrefix) => {
            &[Variant::Tls.into()]
        }
        Behavior::Deputy(ForwardsRedirectUri) => &[NoIntrospection.into()],
        Behavior::Issuer(NoRfc8414Metadata) => &[OidcMetadataOnly.into(), Variant::Only20250618.into()],
        Behavior::Issuer(NoRegistration) => &[DocumentsOnly.into(), Variant::Only20250618.into()],
        Behavior::Issuer(ChangedScopeUnreported) => &[AddsDefaultScope.into()],
        Behavior::Issuer(IssuesNoAudience) => &[IssuesPlainJwts.into(), Variant::PlainJwt.into()],
        Behavior::Proxy(IssuesOpaqueTokens | IssuesPlainJwts) => &[Variant::PlainJwt.into()],
        Behavior::Deputy(ConsentPerBrowser | ConsentByClientName | ConsentByRedirectUri | DenialRemembered) => {
            &[RememberedConsent.into()]
        }
        Behavior::Deputy(FrameAncestorsInMetaTag) => &[CspInMetaTag.into()],
        // PKCE would reject a code that was requested without the proxy's redirect.
        Behavior::Deputy(StateBeforeConsent) => &[NoThirdPartyPkce.into()],
        Behavior::Proxy(_) | Behavior::Issuer(_) | Behavior::Deputy(_) => &[],
        _ => return Vec::new(),
    };
    // The proxy issues and validates tokens with the same clock, so it needs no leeway.
    [&[Proxy.into(), Variant::NoLeeway.into()], specific_requirements].concat()
}
