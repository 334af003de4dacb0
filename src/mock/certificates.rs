//! The certificate authority of the mock services, and their TLS server configuration.

use std::{
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair, KeyUsagePurpose, PublicKeyData,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::aws_lc_rs::default_provider, pki_types::PrivateKeyDer},
};

use super::error::MockError;
use crate::jose::encode_base64url;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const CA_VALIDITY_DAYS: u32 = 20 * 365;
/// Some platforms reject a server certificate with a much longer validity period.
const LEAF_VALIDITY_DAYS: u32 = 365;

pub struct CertificateAuthority {
    key: KeyPair,
    pem: String,
}

impl CertificateAuthority {
    pub fn generate() -> Result<CertificateAuthority, rcgen::Error> {
        let key = generate_key()?;
        let pem = build_ca_parameters(&key).self_signed(&key)?.pem();
        Ok(CertificateAuthority { key, pem })
    }

    pub fn load(key_pem: &str, certificate_pem: &str) -> Result<CertificateAuthority, rcgen::Error> {
        Ok(CertificateAuthority { key: KeyPair::from_pem(key_pem)?, pem: certificate_pem.to_owned() })
    }

    pub fn pem(&self) -> &str {
        &self.pem
    }

    pub fn key_pem(&self) -> String {
        self.key.serialize_pem()
    }

    /// Builds a TLS acceptor with a new certificate for `hosts`, which are written as in URLs.
    pub fn build_acceptor(&self, hosts: &[&str]) -> Result<TlsAcceptor, MockError> {
        let names: Vec<_> = hosts.iter().map(|host| host.trim_matches(['[', ']', '.']).to_owned()).collect();
        let mut leaf =
            with_name_and_validity(CertificateParams::new(names)?, "mcp-authproof mock services", LEAF_VALIDITY_DAYS);
        leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Strict verification, Python's default, requires this extension.
        leaf.use_authority_key_identifier_extension = true;

        let key = generate_key()?;
        let issuer = rcgen::Issuer::new(build_ca_parameters(&self.key), &self.key);
        let certificate = leaf.signed_by(&key, &issuer)?;
        let private_key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        let mut config = ServerConfig::builder_with_provider(Arc::new(default_provider()))
            .with_safe_default_protocol_versions()
            .and_then(|builder| {
                builder.with_no_client_auth().with_single_cert(vec![certificate.into()], private_key)
            })?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Arc::new(config).into())
    }
}

fn generate_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

/// Stored certificates carry this name, so it is part of the key file's format.
fn build_ca_parameters(key: &KeyPair) -> CertificateParams {
    // Trust stores look a CA up by name, so each key needs a unique name.
    let name = format!("mcp-authproof lab CA {}", encode_base64url(&key.der_bytes()[1..10]));
    let mut ca = with_name_and_validity(CertificateParams::default(), &name, CA_VALIDITY_DAYS);
    ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    ca.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    ca
}

fn with_name_and_validity(mut parameters: CertificateParams, name: &str, days: u32) -> CertificateParams {
    let now = rcgen::date_time_ymd(1970, 1, 1) + UNIX_EPOCH.elapsed().unwrap_or_default();
    parameters.distinguished_name.push(DnType::CommonName, name);
    parameters.not_before = now - DAY;
    parameters.not_after = now + DAY * days;
    parameters
}
