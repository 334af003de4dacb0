//! TLS client configuration that trusts the system's roots and the user's additional certificates.

use std::sync::Arc;

use tokio_rustls::rustls::{
    self, CertificateError, ClientConfig, DigitallySignedStruct, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};

pub fn build_client_config(extra_roots: &[CertificateDer<'static>]) -> Result<ClientConfig, rustls::Error> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
    let platform = rustls_platform_verifier::Verifier::new_with_extra_roots(extra_roots.to_vec(), provider)?;
    let verifier = Verifier { platform, extra_roots: extra_roots.to_vec() };
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth())
}

/// `openssl req -x509` marks a self-signed certificate as a CA. Other clients accept it if it is explicitly trusted,
/// but rustls rejects any CA certificate as an end-entity certificate.
#[derive(Debug)]
struct Verifier {
    platform: rustls_platform_verifier::Verifier,
    extra_roots: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.platform.verify_server_cert(end_entity, chain, name, ocsp, now) {
            // The validity period is checked before this error is raised, but the host name is not.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(error)))
                if error.to_string().contains("CaUsedAsEndEntity") =>
            {
                if !self.extra_roots.contains(end_entity) {
                    return Err(CertificateError::UnknownIssuer.into());
                }
                verify_server_name(&ParsedCertificate::try_from(end_entity)?, name)
                    .map(|()| ServerCertVerified::assertion())
            }
            result => result,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.platform.verify_tls12_signature(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.platform.verify_tls13_signature(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.platform.supported_verify_schemes()
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, date_time_ymd};

    use super::*;

    fn generate_self_signed(expiry_year: i32) -> CertificateDer<'static> {
        let mut params = CertificateParams::new(["mcp.test".into()]).unwrap();
        (params.is_ca, params.not_after) =
            (IsCa::Ca(BasicConstraints::Unconstrained), date_time_ymd(expiry_year, 1, 1));
        params.self_signed(&KeyPair::generate().unwrap()).unwrap().der().clone()
    }

    #[test]
    fn accepts_self_signed_ca_only_if_trusted_unexpired_and_host_matches() {
        let (trusted, expired, untrusted) =
            (generate_self_signed(4000), generate_self_signed(2000), generate_self_signed(4000));
        let extra_roots = vec![trusted.clone(), expired.clone()];
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let platform = rustls_platform_verifier::Verifier::new_with_extra_roots(extra_roots.clone(), provider).unwrap();
        let verifier = Verifier { platform, extra_roots };
        let accepts = |end_entity, host: &str| {
            verifier.verify_server_cert(end_entity, &[], &host.try_into().unwrap(), &[], UnixTime::now()).is_ok()
        };
        assert!(accepts(&trusted, "mcp.test"));
        assert!(!accepts(&trusted, "other.test") && !accepts(&expired, "mcp.test") && !accepts(&untrusted, "mcp.test"));
    }
}
