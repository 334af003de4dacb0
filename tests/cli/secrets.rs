//! Reports contain no secret, even if the server leaks secrets in its responses and upstream requests.

use base64::prelude::*;
use clap::ValueEnum;
use mcp_authproof::{
    internal::test_reference_server,
    model::Format,
    report::{Options, render},
};

const LEAKING_FAULT_SETS: [&[&str]; 5] = [
    &["token-in-error", "token-in-result", "upstream-token-in-result", "leak-in-base64-context", "leak-in-url"],
    &["opaque-tokens", "token-in-error", "leak-in-basic-auth", "query-token"],
    &["third-party-token-in-claims", "redirect-unchecked", "code-reusable", "refresh-not-rotated", "leak-in-cookie"],
    &["no-audience-check-when-opaque", "token-in-error", "shared-exchange"],
    &["secret-replaces-verifier", "secret-unchecked"],
];

/// Encodes the last 18 bytes of `secret` (for a JWT, part of the signature) in each encoding and base64 offset.
fn encode_secret(secret: &str) -> Vec<String> {
    let suffix = &secret.as_bytes()[secret.len() - 18..];
    let encode_bytes = |encode_byte: fn(&u8) -> String| suffix.iter().map(encode_byte).collect::<String>();
    let mut encodings = vec![
        encode_bytes(|byte| char::from(*byte).into()),
        encode_bytes(|byte| format!("{byte:02x}")),
        encode_bytes(|byte| format!("{byte:02X}")),
        encode_bytes(|byte| format!("%{byte:02X}")),
        encode_bytes(|byte| format!("\\u{byte:04x}")),
        encode_bytes(|byte| format!("&#{byte};")),
    ];
    for offset in 0..3 {
        encodings.extend([BASE64_STANDARD, BASE64_URL_SAFE].map(|engine| engine.encode(&suffix[offset..][..15])));
    }
    encodings
}

#[tokio::test]
async fn no_format_contains_a_secret_in_any_encoding() {
    for names in LEAKING_FAULT_SETS {
        let behaviors: Vec<_> = names.iter().map(|name| name.parse().expect(name)).collect();
        let (run, server) = test_reference_server(&behaviors, &["--skip=expiry.reused"], &|_| ()).await.unwrap();
        let secrets = server.collect_secrets();
        assert!(secrets.len() > 5, "{names:?}");
        for format in Format::value_variants() {
            let report = render(&run, *format, &Options { verbose: true, colour: false }).unwrap();
            let leaked = secrets.iter().flat_map(|secret| encode_secret(secret)).find(|copy| report.contains(copy));
            assert_eq!(leaked, None, "{format} with {names:?}");
        }
    }
}
