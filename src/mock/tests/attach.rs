use std::{fs, path::Path};

use crate::mock::{IntrospectionBehavior, get_default_keys_file};
use serde_json::json;

use super::*;

fn build_options_with_keys(path: &Path) -> MockOptions {
    let advertise = Some("https://mock.invalid/base".into());
    MockOptions { listen: Some("0".into()), advertise, keys_file: Some(path.into()), ..build_es256_options() }
}

#[tokio::test]
async fn second_run_and_offline_issuer_reuse_key_file() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("new/keys.json");
    let options = MockOptions { https: true, ..build_options_with_keys(&path) };
    let first = TestContext::start(options.clone()).await;
    let (settings, (_, cached)) = (first.mock.list_settings(), first.send_get(first.get_url("jwks_uri")).await);
    assert_eq!(fs::read_to_string(first.get_setting("ca_file")).ok(), first.mock.ca_pem());
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::PermissionsExt::mode(&path.metadata().unwrap().permissions()) & 0o777, 0o600);

    // The client still trusts only the first run's CA.
    let second = TestContext { mock: MockServices::start(options.clone()).await.unwrap(), ..first };
    assert_eq!(second.mock.list_settings(), settings);
    for (issuer_path, active) in [(None, true), (Some("/other".into()), false)] {
        let offline = MockServices::new_offline(MockOptions { issuer_path, ..options.clone() }).unwrap();
        let token = offline.issue_token(&offline.build_jwt(&build_grant()), IntrospectionBehavior::Accurate);
        assert!(verify_signature(&token, &cached));
        assert_eq!(second.introspect(&token).await["active"], active);
    }
}

#[test]
fn concurrent_key_file_creation_yields_same_keys() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("keys.json");
    let load_key_ids = || -> Vec<_> {
        let load_key_id = |&algorithm| {
            let token_format = TokenFormat { algorithm, ..TokenFormat::default() };
            MockServices::new_offline(MockOptions { token_format, ..build_options_with_keys(&path) })
                .unwrap()
                .signing_key()
                .key_id()
                .to_owned()
        };
        <Algorithm as clap::ValueEnum>::value_variants().iter().map(load_key_id).collect()
    };
    let [one, other] = std::thread::scope(|scope| {
        [scope.spawn(load_key_ids), scope.spawn(load_key_ids)].map(|run| run.join().unwrap())
    });
    assert_eq!(one, other);
    assert_eq!(one.iter().collect::<std::collections::HashSet<_>>().len(), one.len());
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
}

#[test]
fn loads_version_1_key_file() {
    let generate = |algorithm| rcgen::KeyPair::generate_for(algorithm).unwrap();
    let (signing, ca) = (generate(&rcgen::PKCS_ECDSA_P256_SHA256), generate(&rcgen::PKCS_ECDSA_P256_SHA256));
    let certificate = rcgen::CertificateParams::default().self_signed(&ca).unwrap().pem();
    let stored = json!({
        "version": 1,
        "client_secret": "kept",
        "signing_keys": {"rsa": "", "p256": signing.serialize_pem(), "p384": "", "ed25519": ""},
        "ca_key": ca.serialize_pem(),
        "ca_certificate": certificate,
    });
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("keys.json");
    fs::write(&path, stored.to_string()).unwrap();

    let mock = MockServices::new_offline(MockOptions { https: true, ..build_options_with_keys(&path) }).unwrap();
    assert_eq!(pem::parse(mock.signing_key().public_pem()).unwrap(), pem::parse(signing.public_key_pem()).unwrap());
    assert_eq!(mock.ca_pem(), Some(certificate));
    assert!(mock.list_settings().contains(&("client_secret", "kept".into())));
}

#[test]
fn invalid_key_file_is_reported_and_not_modified() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("keys.json");
    for (contents, cause) in [
        (r#"{"version": 2}"#, "newer"),
        (r#"{"version": "hunter2"}"#, "corrupt"),
        (r#"{"version": 1}"#, "corrupt"),
        ("", "corrupt"),
    ] {
        fs::write(&path, contents).unwrap();
        let message = MockServices::new_offline(build_options_with_keys(&path)).err().unwrap().to_string();
        assert!(message.contains(cause) && message.contains("keys.json") && !message.contains("hunter2"), "{message}");
        assert_eq!(fs::read_to_string(&path).unwrap(), contents);
    }
}

#[test]
fn default_key_file_depends_only_on_port() {
    assert_eq!(get_default_keys_file("9000"), get_default_keys_file("0.0.0.0:9000"));
    assert_ne!(get_default_keys_file("9000"), get_default_keys_file("9001"));
}

#[tokio::test]
async fn unauthenticated_callers_get_tokens_only_with_open_option() {
    for (open, expected) in [(false, [403, 403]), (true, [201, 302])] {
        let context = TestContext::start(MockOptions {
            advertise: Some("http://mock.invalid:9000".into()),
            open,
            ..build_es256_options()
        })
        .await;
        let authorization = || context.build_authorization_request(context.mock.client_id(), &[]);
        assert_eq!(
            [send_request(context.build_registration_request()).await.0, send_request(authorization()).await.0],
            expected
        );
        let (name, bypass_value) = context.mock.get_bypass_header();
        assert_eq!(send_request(authorization().header(name, "guess")).await.0, expected[1]);
        assert_eq!(send_request(authorization().header(name, bypass_value)).await.0, 302);
        assert!(context.request_token(&[("grant_type", "client_credentials")]).await["access_token"].is_string());
    }
    let local = TestContext::start(build_es256_options()).await;
    assert_eq!(send_request(local.build_registration_request().header("host", "rebound.invalid")).await.0, 403);
}

#[tokio::test]
async fn upstream_shares_fixed_address_with_issuer() {
    let context = TestContext::start(MockOptions { listen: Some(":0".into()), ..build_es256_options() }).await;
    assert_eq!(context.mock.upstream_url(), format!("{}/upstream", context.mock.issuer()));
    assert_eq!(context.send_get(format!("{}/token", context.mock.upstream_url())).await.0, 200);
    assert_eq!(context.send_get(format!("{}/favicon.ico", context.mock.issuer())).await.0, 404);
    assert_eq!(context.mock.upstream().request_count(), 1);

    let listen = context.mock.issuer().strip_prefix("http://").map(String::from);
    assert!(
        MockServices::start(MockOptions { listen, ..build_es256_options() })
            .await
            .err()
            .unwrap()
            .to_string()
            .contains("cannot listen")
    );
}
