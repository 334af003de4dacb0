//! Generates a CA and a server certificate, which certificate faults modify.

use std::{error::Error, sync::Arc, time::Duration};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::aws_lc_rs, pki_types::PrivatePkcs8KeyDer},
};

use super::{
    behaviors::{BehaviorSet, TransportFault::*, Variant},
    server::get_time_since_epoch,
};

const DAY: Duration = Duration::from_secs(86_400);

pub struct TlsIdentity {
    pub acceptor: TlsAcceptor,
    pub ca_pem: String,
}

impl TlsIdentity {
    pub fn new(behaviors: &BehaviorSet) -> Result<Self, Box<dyn Error + Send + Sync>> {
        let mut certificate_authority = CertificateParams::default();
        certificate_authority.distinguished_name.push(DnType::CommonName, "Reference server CA");
        certificate_authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        certificate_authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let certificate_authority = CertifiedIssuer::self_signed(certificate_authority, KeyPair::generate()?)?;

        let names: &[&str] =
            if behaviors.has(WrongNameCertificate) { &["other.invalid"] } else { &["127.0.0.1", "localhost"] };
        let mut leaf = CertificateParams::new(names.iter().map(|name| name.to_string()).collect::<Vec<_>>())?;
        let now = rcgen::date_time_ymd(1970, 1, 1) + get_time_since_epoch();
        leaf.not_before = now - 30 * DAY;
        leaf.not_after = behaviors
            .select_value([(ExpiredCertificate, now - DAY), (ExpiringCertificate, now + 3 * DAY)])
            .unwrap_or(now + 60 * DAY);
        let key = KeyPair::generate()?;
        let leaf = if behaviors.has(SelfSignedCertificate) {
            leaf.self_signed(&key)
        } else {
            leaf.signed_by(&key, &certificate_authority)
        }?;

        let mut config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![leaf.der().clone()], PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
        config.alpn_protocols.extend(behaviors.has(Variant::Http2Only).then(|| b"h2".into()));
        Ok(Self { acceptor: Arc::new(config).into(), ca_pem: certificate_authority.pem() })
    }
}
