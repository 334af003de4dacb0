//! The preloads and options for runtimes and HTTP clients that ignore the proxy and CA variables.

use std::{fs, io, path::Path};

use aws_lc_rs::digest;
use url::Url;

const JAVA_STORE_PASSWORD: &str = "changeit";

/// Writes the support files to `directory`, and returns the variables that load them. The launcher prepends each
/// value to the one that the server would otherwise get.
pub fn write_runtime_files(
    directory: &Path,
    proxy: &Url,
    no_proxy: &str,
    trusted_pem: &[u8],
) -> io::Result<Vec<(String, String)>> {
    let (preload, python_path, trust_store) =
        (directory.join("proxy.cjs"), directory.join("python"), directory.join("trust.jks"));
    fs::write(&preload, include_str!("preload/proxy.cjs"))?;
    fs::create_dir(&python_path)?;
    fs::write(python_path.join("sitecustomize.py"), include_str!("preload/sitecustomize.py"))?;
    fs::write(&trust_store, encode_java_trust_store(trusted_pem))?;

    let (host, port) = (proxy.host_str().unwrap_or_default(), proxy.port_or_known_default().unwrap_or_default());
    let java_options = [
        format!("-Dhttp.proxyHost={host} -Dhttp.proxyPort={port} -Dhttps.proxyHost={host} -Dhttps.proxyPort={port}"),
        format!("\"-Dhttp.nonProxyHosts={}\"", format_java_bypass_list(no_proxy)),
        format!("\"-Djavax.net.ssl.trustStore={}\"", trust_store.display()),
        format!("-Djavax.net.ssl.trustStorePassword={JAVA_STORE_PASSWORD}"),
    ];
    let escaped_preload = preload.display().to_string().replace('\\', r"\\").replace('"', "\\\"");
    Ok(vec![
        ("NODE_USE_ENV_PROXY".into(), "1".into()),
        ("NODE_OPTIONS".into(), format!("--require \"{escaped_preload}\"")),
        ("PYTHONPATH".into(), python_path.display().to_string()),
        ("JAVA_TOOL_OPTIONS".into(), java_options.join(" ")),
    ])
}

/// Converts a `NO_PROXY` value to `http.nonProxyHosts`, in which a name does not match its subdomains.
fn format_java_bypass_list(no_proxy: &str) -> String {
    let convert_entry = |entry: &str| match entry.trim_start_matches(['*', '.']) {
        "" => "*".to_owned(),
        "::1" => "[::1]".to_owned(),
        "127.0.0.1" => "127.*".to_owned(),
        name => format!("{name}|*.{name}"),
    };
    no_proxy.split(',').filter(|entry| !entry.contains('"')).map(convert_entry).collect::<Vec<_>>().join("|")
}

/// Encodes the certificates in `trusted_pem` as a version 2 JKS file, which every Java version reads by default.
fn encode_java_trust_store(trusted_pem: &[u8]) -> Vec<u8> {
    const MAGIC_AND_VERSION: [u8; 8] = [0xfe, 0xed, 0xfe, 0xed, 0, 0, 0, 2];
    const TRUSTED_CERTIFICATE_TAG: u32 = 2;
    /// The format defines this as part of the input of its checksum.
    const CHECKSUM_SALT: &[u8] = b"Mighty Aphrodite";
    let encode_text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();

    let mut certificates = pem::parse_many(trusted_pem).unwrap_or_default();
    certificates.retain(|block| block.tag() == "CERTIFICATE");
    let mut store = [&MAGIC_AND_VERSION[..], &(certificates.len() as u32).to_be_bytes()].concat();
    for (index, certificate) in certificates.iter().enumerate() {
        let creation_time = 0_u64;
        store.extend(TRUSTED_CERTIFICATE_TAG.to_be_bytes());
        store.extend(encode_text(&format!("ca-{index}")));
        store.extend(creation_time.to_be_bytes());
        store.extend(encode_text("X.509"));
        store.extend((certificate.contents().len() as u32).to_be_bytes());
        store.extend(certificate.contents());
    }
    let password: Vec<_> = JAVA_STORE_PASSWORD.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let checksum = digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, &[&password, CHECKSUM_SALT, &store].concat());
    [&store, checksum.as_ref()].concat()
}
