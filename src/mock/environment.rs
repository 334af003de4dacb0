//! The environment variables that make a launched server reach the mock services and trust their CA.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use super::{
    address::parse_http_url, key_file::write_temporary_file, options::MockOptions, runtimes::write_runtime_files,
};
use crate::jose::encode_pem;

const LOOPBACK_HOSTS: &str = "localhost,127.0.0.1,::1";
/// Variables that name certificates to trust in addition to the default roots.
const EXTRA_CA_VARIABLES: [&str; 2] = ["NODE_EXTRA_CA_CERTS", "DENO_CERT"];
/// Variables that name the only certificates to trust. OpenSSL, Python, Go and Rust read the first.
const CA_BUNDLE_VARIABLES: [&str; 5] =
    ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "HTTPLIB2_CA_CERTS", "AWS_CA_BUNDLE"];
const SYSTEM_BUNDLE_PATH: &str = "/etc/ssl/certs/ca-certificates.crt";
const PROXY_VARIABLES: [&str; 3] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];

/// The variables for a launched server, and the temporary files that they name.
pub struct ServerEnvironment {
    pub ca_file: PathBuf,
    pub variables: Vec<(String, String)>,
    /// The bundle with the system's roots and its replacement, if every remote host is intercepted after startup.
    replaceable_bundle: Option<(PathBuf, String)>,
    _directory: TempDir,
}

pub struct EnvironmentInputs<'a> {
    pub options: &'a MockOptions,
    /// The CA of the listeners of the mock services.
    pub listener_ca_pem: &'a str,
    /// That CA, and the intercepting proxy's if it has its own.
    pub ca_pem: &'a str,
    pub proxy_url: Option<&'a str>,
    pub mock_host: &'a str,
    /// Patterns of the hosts that must reach the proxy even if the inherited `NO_PROXY` matches them.
    pub impersonated_hosts: Vec<String>,
}

impl ServerEnvironment {
    pub fn write(inputs: &EnvironmentInputs) -> io::Result<ServerEnvironment> {
        let EnvironmentInputs { options, ca_pem, proxy_url, .. } = *inputs;
        let directory = tempfile::Builder::new().prefix("mcp-authproof-").tempdir()?;
        let write_bundle = |name: &str, other_certificates: &[u8]| {
            let path = directory.path().join(name).with_extension("pem");
            fs::write(&path, [ca_pem.as_bytes(), other_certificates].concat()).map(|()| path)
        };
        // With explicit interception no real host is reached, so no other root is needed.
        let keeps_roots = !options.is_explicit_interception();
        let uses_tls = options.https || proxy_url.is_some();
        let roots = if uses_tls && keeps_roots { load_system_roots() } else { Vec::new() };
        let (ca_only_path, with_roots_path) = (write_bundle("ca", b"")?, write_bundle("roots", &roots)?);

        let extra_ca_variables = EXTRA_CA_VARIABLES.iter().map(|name| (name, &ca_only_path));
        let bundle_variables = CA_BUNDLE_VARIABLES.iter().filter(|_| uses_tls).map(|name| (name, &with_roots_path));
        let mut variables = Vec::new();
        for (name, default) in extra_ca_variables.chain(bundle_variables) {
            let is_in_default = |path: &str| *default == with_roots_path && path == SYSTEM_BUNDLE_PATH;
            let inherited_path =
                options.get_inherited_variable(name).filter(|path| keeps_roots && !is_in_default(path));
            let path = match inherited_path.and_then(|path| fs::read(path).ok()) {
                Some(inherited) => write_bundle(name, &inherited)?,
                None => default.clone(),
            };
            variables.push((name.to_string(), path.display().to_string()));
        }
        let no_proxy = build_no_proxy_value(inputs);
        variables.extend(build_case_variants("NO_PROXY", &no_proxy));
        if let Some((text, url)) = proxy_url.and_then(|text| Some((text, parse_http_url(text)?))) {
            variables.extend(PROXY_VARIABLES.iter().flat_map(|name| build_case_variants(name, text)));
            variables.extend(write_runtime_files(
                directory.path(),
                &url,
                &no_proxy,
                &[ca_pem.as_bytes(), &roots].concat(),
            )?);
        }
        // On Linux, OpenSSL and Go still find the roots in their default directory, for a direct connection to a database.
        let is_loopback = |host| LOOPBACK_HOSTS.split(',').any(|loopback_host| loopback_host == host);
        let is_replaceable = cfg!(target_os = "linux") && proxy_url.is_some() && no_proxy.split(',').all(is_loopback);
        let replaceable_bundle = is_replaceable.then(|| (with_roots_path, ca_pem.to_owned()));
        let ca_file = match &options.keys_file {
            Some(keys_file) if options.https && keeps_roots => {
                write_ca_next_to_key_file(keys_file, inputs.listener_ca_pem)?
            }
            _ => ca_only_path,
        };
        Ok(ServerEnvironment { ca_file, variables, replaceable_bundle, _directory: directory })
    }

    /// Some servers parse the bundle for each outbound request, which makes a run ten times as slow.
    pub fn remove_system_roots(&self) -> io::Result<()> {
        if let Some((path, ca_pem)) = &self.replaceable_bundle {
            write_temporary_file(path, ca_pem.as_bytes())?.persist(path)?;
        }
        Ok(())
    }
}

/// A server that is started separately needs the certificate at a stable path.
fn write_ca_next_to_key_file(keys_file: &Path, ca_pem: &str) -> io::Result<PathBuf> {
    let path = std::path::absolute(keys_file)?.with_extension("ca.pem");
    if !fs::read_to_string(&path).is_ok_and(|contents| contents == ca_pem) {
        let file = write_temporary_file(&path, ca_pem.as_bytes())?;
        // It is public, and a server in a container reads it as another user.
        #[cfg(unix)]
        file.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
        file.persist(&path)?;
    }
    Ok(path)
}

fn load_system_roots() -> Vec<u8> {
    let roots = rustls_native_certs::load_native_certs().certs;
    roots.iter().flat_map(|root| encode_pem("CERTIFICATE", root).into_bytes()).collect()
}

fn build_no_proxy_value(inputs: &EnvironmentInputs) -> String {
    if inputs.options.is_explicit_interception() {
        return LOOPBACK_HOSTS.to_owned();
    }
    let inherited =
        ["NO_PROXY", "no_proxy"].map(|name| inputs.options.get_inherited_variable(name).unwrap_or_default()).join(",");
    let matches_impersonated_host = |entry: &&str| {
        let domain = entry.trim().trim_start_matches(['*', '.']).to_ascii_lowercase();
        inputs
            .impersonated_hosts
            .iter()
            .any(|host| domain.is_empty() || format!(".{host}").ends_with(&format!(".{domain}")))
    };
    let entries: Vec<_> = inherited.split(',').filter(|entry| !matches_impersonated_host(entry)).collect();
    merge_no_proxy_hosts(&entries.join(","), inputs.mock_host)
}

fn merge_no_proxy_hosts(existing: &str, mock_host: &str) -> String {
    let mut hosts = Vec::new();
    for host in
        existing.split(',').chain(LOOPBACK_HOSTS.split(',')).chain([mock_host.trim_matches(['[', ']'])]).map(str::trim)
    {
        if !host.is_empty() && !hosts.contains(&host) {
            hosts.push(host);
        }
    }
    // Many clients honour the wildcard only when it is the whole value.
    if hosts.contains(&"*") { "*".to_owned() } else { hosts.join(",") }
}

fn build_case_variants(name: &str, value: &str) -> [(String, String); 2] {
    [name.to_owned(), name.to_lowercase()].map(|name| (name, value.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn preserves_existing_no_proxy_hosts() {
        assert_eq!(merge_no_proxy_hosts(",", "[::1]"), LOOPBACK_HOSTS);
        assert_eq!(merge_no_proxy_hosts(".corp, localhost,.corp", "mock"), ".corp,localhost,127.0.0.1,::1,mock");
        assert_eq!(merge_no_proxy_hosts("*,", "mock"), "*");
    }
}
