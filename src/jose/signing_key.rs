//! Keys that sign tokens.

use std::sync::{Arc, OnceLock};

use aws_lc_rs::{
    digest,
    encoding::AsDer,
    error::Unspecified,
    rand::SystemRandom,
    rsa::KeySize,
    signature::{self, EcdsaKeyPair, EcdsaSigningAlgorithm, Ed25519KeyPair, KeyPair, RsaEncoding, RsaKeyPair},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::encoding::{encode_base64url, encode_pem};
use crate::model::Algorithm;

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("the private key is invalid: {0}")]
    Rejected(#[from] aws_lc_rs::error::KeyRejected),
    #[error("the cryptography library cannot generate or encode the key")]
    Library(#[from] Unspecified),
}

/// The kinds of key; the RSA algorithms share one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum KeyKind {
    Rsa,
    P256,
    P384,
    Ed25519,
}

impl KeyKind {
    pub const ALL: [KeyKind; 4] = [KeyKind::Rsa, KeyKind::P256, KeyKind::P384, KeyKind::Ed25519];

    pub fn from_algorithm(algorithm: Algorithm) -> KeyKind {
        match algorithm {
            Algorithm::RS256 | Algorithm::RS384 | Algorithm::RS512 | Algorithm::PS256 => KeyKind::Rsa,
            Algorithm::ES256 => KeyKind::P256,
            Algorithm::ES384 => KeyKind::P384,
            Algorithm::EdDSA => KeyKind::Ed25519,
        }
    }

    /// A new private key, as PKCS #8.
    pub fn generate(self) -> Result<Vec<u8>, KeyError> {
        let generate = || -> Result<_, Unspecified> {
            Ok(match self {
                KeyKind::Rsa => RsaKeyPair::generate(KeySize::Rsa2048)?.as_der()?.as_ref().to_vec(),
                KeyKind::P256 => EcdsaKeyPair::generate(P256)?.to_pkcs8v1()?.as_ref().to_vec(),
                KeyKind::P384 => EcdsaKeyPair::generate(P384)?.to_pkcs8v1()?.as_ref().to_vec(),
                KeyKind::Ed25519 => Ed25519KeyPair::generate()?.to_pkcs8v1()?.as_ref().to_vec(),
            })
        };
        Ok(generate()?)
    }
}

const P256: &EcdsaSigningAlgorithm = &signature::ECDSA_P256_SHA256_FIXED_SIGNING;
const P384: &EcdsaSigningAlgorithm = &signature::ECDSA_P384_SHA384_FIXED_SIGNING;

enum PrivateKey {
    Rsa(RsaKeyPair, &'static dyn RsaEncoding),
    Ecdsa(EcdsaKeyPair, &'static str),
    Ed25519(Ed25519KeyPair),
}

impl PrivateKey {
    fn parse(algorithm: Algorithm, pkcs8: &[u8]) -> Result<PrivateKey, aws_lc_rs::error::KeyRejected> {
        let rsa =
            |padding: &'static dyn RsaEncoding| RsaKeyPair::from_pkcs8(pkcs8).map(|key| PrivateKey::Rsa(key, padding));
        let ecdsa = |curve, name| EcdsaKeyPair::from_pkcs8(curve, pkcs8).map(|key| PrivateKey::Ecdsa(key, name));
        match algorithm {
            Algorithm::RS256 => rsa(&signature::RSA_PKCS1_SHA256),
            Algorithm::RS384 => rsa(&signature::RSA_PKCS1_SHA384),
            Algorithm::RS512 => rsa(&signature::RSA_PKCS1_SHA512),
            Algorithm::PS256 => rsa(&signature::RSA_PSS_SHA256),
            Algorithm::ES256 => ecdsa(P256, "P-256"),
            Algorithm::ES384 => ecdsa(P384, "P-384"),
            Algorithm::EdDSA => Ed25519KeyPair::from_pkcs8(pkcs8).map(PrivateKey::Ed25519),
        }
    }

    fn public_der(&self) -> Result<Vec<u8>, Unspecified> {
        let der = match self {
            PrivateKey::Rsa(key, _) => key.public_key().as_der(),
            PrivateKey::Ecdsa(key, _) => key.public_key().as_der(),
            PrivateKey::Ed25519(key) => key.public_key().as_der(),
        };
        Ok(der?.as_ref().to_vec())
    }

    fn public_jwk(&self) -> Value {
        match self {
            PrivateKey::Rsa(key, _) => {
                let public = signature::RsaPublicKeyComponents::<Vec<u8>>::from(key.public_key());
                json!({"kty": "RSA", "n": encode_base64url(public.n), "e": encode_base64url(public.e)})
            }
            PrivateKey::Ecdsa(key, curve) => {
                // An uncompressed point: a tag byte, then both coordinates.
                let coordinates = &key.public_key().as_ref()[1..];
                let (x, y) = coordinates.split_at(coordinates.len() / 2);
                json!({"kty": "EC", "crv": curve, "x": encode_base64url(x), "y": encode_base64url(y)})
            }
            PrivateKey::Ed25519(key) => {
                json!({"kty": "OKP", "crv": "Ed25519", "x": encode_base64url(key.public_key())})
            }
        }
    }

    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Unspecified> {
        match self {
            PrivateKey::Rsa(key, padding) => {
                let mut signature = vec![0; key.public_modulus_len()];
                key.sign(*padding, &SystemRandom::new(), message, &mut signature)?;
                Ok(signature)
            }
            PrivateKey::Ecdsa(key, _) => Ok(key.sign(&SystemRandom::new(), message)?.as_ref().to_vec()),
            PrivateKey::Ed25519(key) => Ok(key.try_sign(message)?.as_ref().to_vec()),
        }
    }
}

/// A private key, parsed once for the hundreds of tokens that a run signs.
#[derive(Clone)]
pub struct SigningKey {
    algorithm: Algorithm,
    id: String,
    public_der: Vec<u8>,
    private_key: Arc<PrivateKey>,
}

impl SigningKey {
    pub fn generate(algorithm: Algorithm) -> Result<SigningKey, KeyError> {
        SigningKey::from_pkcs8(algorithm, &KeyKind::from_algorithm(algorithm).generate()?)
    }

    pub fn from_pkcs8(algorithm: Algorithm, pkcs8: &[u8]) -> Result<SigningKey, KeyError> {
        let private_key = PrivateKey::parse(algorithm, pkcs8)?;
        let public_der = private_key.public_der()?;
        // Verifiers cache a key and its algorithm by id, so the id is derived from both.
        let fingerprint = digest::digest(&digest::SHA256, &[algorithm.to_string().as_bytes(), &public_der].concat());
        let id = encode_base64url(&fingerprint.as_ref()[..12]);
        Ok(SigningKey { algorithm, id, public_der, private_key: Arc::new(private_key) })
    }

    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    pub fn key_id(&self) -> &str {
        &self.id
    }

    /// The public key, with `kid`, `use` and `alg`.
    pub fn jwk(&self) -> Value {
        let mut jwk = self.private_key.public_jwk();
        jwk["kid"] = self.key_id().into();
        jwk["use"] = "sig".into();
        jwk["alg"] = self.algorithm.to_string().into();
        jwk
    }

    pub fn jwks(&self) -> Value {
        json!({"keys": [self.jwk()]})
    }

    pub fn public_pem(&self) -> String {
        encode_pem("PUBLIC KEY", &self.public_der)
    }

    pub fn sign(&self, message: &[u8]) -> Vec<u8> {
        self.private_key.sign(message).expect("a key that was validated on load can sign any message")
    }
}

/// A key that may still be being generated, so that generation overlaps the server's startup.
#[derive(Clone)]
pub struct PendingKey {
    algorithm: Algorithm,
    key: Arc<OnceLock<SigningKey>>,
}

impl PendingKey {
    /// A key that is generated on first use.
    pub fn new(algorithm: Algorithm) -> PendingKey {
        PendingKey { algorithm, key: Arc::default() }
    }

    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    pub fn from_key(key: SigningKey) -> PendingKey {
        PendingKey { algorithm: key.algorithm, key: Arc::new(key.into()) }
    }

    pub fn generate_in_background(&self) {
        let pending = self.clone();
        // Unlike the runtime's blocking pool, a plain thread does not delay process exit.
        std::thread::spawn(move || _ = pending.get());
    }

    /// Blocks until the key exists.
    pub fn get(&self) -> &SigningKey {
        self.key.get_or_init(|| SigningKey::generate(self.algorithm).expect("key generation takes no external input"))
    }

    pub async fn wait_until_ready(&self) -> &SigningKey {
        if self.key.get().is_none() {
            let pending = self.clone();
            let _ = tokio::task::spawn_blocking(move || _ = pending.get()).await;
        }
        self.get()
    }
}
