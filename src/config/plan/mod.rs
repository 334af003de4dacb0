//! Validates the settings before any request is sent, and derives the options of each component of a run.

pub mod files;
pub mod secrets;
pub mod urls;
pub mod validation;

use std::{ffi::OsString, sync::Arc, time::Duration};

use clap::{Args, Command, FromArgMatches};

use self::files::{read_baseline, read_root_certificates};
use super::{
    error::ConfigError::{self, InvalidOptions},
    settings::Settings,
    targets::{TargetList, parse_targets},
    text_file::read_file,
    values::{KeyValue, to_tuples},
};
use crate::{
    catalog::Selection,
    gate::Baseline,
    http::{HttpClientOptions, Interception},
    mock::{InterceptOptions, MockOptions, MockServices, get_default_keys_file},
    model::Mode,
    options::{Credentials, ServerOptions},
    text::compute_digest,
};

pub struct RunPlan {
    pub settings: Settings,
    pub mode: Mode,
    pub selection: Selection,
    /// All servers in `--targets`, before `--shard` is applied.
    pub targets: Option<TargetList>,
    /// Called with the authorization URL that the user must open for `--login`.
    pub prompt_for_login: Arc<dyn Fn(&str) + Send + Sync>,
    /// Identifies the tool's version and the options that affect results.
    pub options_digest: String,
    pub baseline: Option<Baseline>,
    credentials: Credentials,
    headers: Vec<(String, String)>,
    roots_pem: String,
    /// The secrets to redact that are known before the run starts.
    pub secrets: Vec<String>,
}

impl RunPlan {
    /// Validates `settings`.
    pub fn new(settings: Settings) -> Result<Self, ConfigError> {
        let mode = settings.mode();
        if mode != Mode::Launch && settings.url.is_none() && settings.targets.is_none() {
            let message = match mode {
                Mode::Attach => "--listen needs the URL of the server to test",
                _ => "no server was specified; pass its URL, or the command that starts it after `--`",
            };
            return Err(InvalidOptions(message.into()));
        }
        Self::from_settings_and_mode(settings, mode)
    }

    /// Builds a plan for a server that the caller starts and passes to `test_server` with the mock services.
    pub fn for_in_process_server(settings: Settings) -> Result<Self, ConfigError> {
        Self::from_settings_and_mode(settings, Mode::Launch)
    }

    fn from_settings_and_mode(settings: Settings, mode: Mode) -> Result<Self, ConfigError> {
        urls::validate_urls(&settings).map_err(InvalidOptions)?;
        let selection = Selection::new(&settings.suite, &settings.check, &settings.skip)
            .map_err(|error| InvalidOptions(error.to_string()))?;
        validation::validate_option_combinations(&settings, mode).map_err(InvalidOptions)?;
        let targets = settings.targets.as_deref().map(|path| read_file(path, parse_targets)).transpose()?;
        if let Some(list) = &targets {
            validation::validate_single_origin_credentials(&settings, &list.targets).map_err(InvalidOptions)?;
        }
        let credentials = secrets::read_credentials(&settings).map_err(InvalidOptions)?;
        let headers = secrets::read_headers(&settings).map_err(InvalidOptions)?;
        let roots_pem = settings.ca_cert.as_deref().map(read_root_certificates).transpose().map_err(InvalidOptions)?;
        // If `--baseline` and `--write-baseline` are the same path, the file may not exist yet.
        let baseline_path = settings.baseline.as_ref().filter(|path| settings.write_baseline.as_ref() != Some(path));
        Ok(Self {
            baseline: baseline_path.map(|path| read_baseline(path)).transpose()?,
            secrets: secrets::collect_secrets(&settings, &credentials, &headers),
            roots_pem: roots_pem.unwrap_or_default(),
            options_digest: compute_options_digest(&settings),
            settings,
            mode,
            selection,
            targets,
            prompt_for_login: Arc::new(|_| ()),
            credentials,
            headers,
        })
    }

    /// Adds the CA certificates in `pem` to the trusted roots.
    pub fn add_root_certificates(&mut self, pem: &str) {
        self.roots_pem = format!("{}\n{pem}", self.roots_pem);
    }

    pub fn build_server_options(&self, url: &str) -> ServerOptions {
        let settings = &self.settings;
        let is_test_instance = self.mode != Mode::Audit;
        let parse_scope_lists = |pairs: &[KeyValue]| {
            let split_scopes =
                |pair: &KeyValue| (pair.name.clone(), pair.value.split_whitespace().map(String::from).collect());
            pairs.iter().map(split_scopes).collect()
        };
        ServerOptions {
            url: url.into(),
            resource: settings.resource.clone(),
            mode: self.mode,
            spec: settings.spec,
            audience: settings.audience.clone(),
            scopes: settings.list_scopes(),
            calls: settings.call.iter().map(|call| (call.tool.clone(), call.arguments.clone())).collect(),
            auto_calls: is_test_instance && !settings.no_auto_calls,
            public: settings.public.clone(),
            tool_scopes: parse_scope_lists(&settings.tool_scope),
            scope_hierarchy: parse_scope_lists(&settings.scope_implies),
            rfc9068: settings.rfc9068,
            dedicated_issuer: settings.dedicated_issuer,
            allowed_origins: settings.allowed_origin.clone(),
            issuer: settings.issuer.clone(),
            credentials: self.credentials.clone(),
            show_login_url: self.prompt_for_login.clone(),
            wait_for_expiry: settings.wait_for_expiry,
            probe_issuer: settings.probe_issuer,
            forge_host: is_test_instance || settings.forge_host,
            interception: settings.get_interception(),
            startup_timeout: if self.mode == Mode::Attach { settings.get_startup_timeout() } else { Duration::ZERO },
        }
    }

    pub fn build_http_options(&self, url: &str, mock: Option<&Arc<MockServices>>) -> HttpClientOptions {
        let settings = &self.settings;
        let allowed_by_options = settings.issuer.iter().chain(&settings.allow_host).cloned();
        HttpClientOptions {
            target: url.into(),
            public_url: settings.resource.clone(),
            timeout: settings.get_request_timeout(),
            allowed_hosts: mock.into_iter().flat_map(|mock| mock.list_origins()).chain(allowed_by_options).collect(),
            target_headers: self.headers.clone(),
            extra_roots_pem: mock.and_then(|mock| mock.ca_pem()).unwrap_or_default() + &self.roots_pem,
            proxy: settings.proxy.clone(),
            rate_limit: settings.rate_limit,
            concurrency: settings.concurrency,
            interception: mock.cloned().and_then(|mock| {
                Some(Interception {
                    proxy_url: mock.proxy_url()?.parse().ok()?,
                    blocks_other_hosts: settings.intercept,
                    is_mocked: Arc::new(move |url| mock.serves_url(url.as_str())),
                })
            }),
        }
    }
}

fn compute_options_digest(settings: &Settings) -> String {
    let Settings { format, report, verbose, strict, targets, out_dir, shard, resume, per_host, .. } =
        Settings::default();
    let relevant_settings =
        Settings { format, report, verbose, strict, targets, out_dir, shard, resume, per_host, ..settings.clone() };
    compute_digest(&format!("{} {relevant_settings:?}", env!("CARGO_PKG_VERSION")))
}

/// Parses `arguments` as options of `run`. If a single-valued option is repeated, the last value is used.
pub fn parse_settings(
    arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>,
) -> Result<Settings, ConfigError> {
    let command = Settings::augment_args(Command::new("run").no_binary_name(true).args_override_self(true));
    Ok(Settings::from_arg_matches(&command.try_get_matches_from(arguments)?)?)
}

pub fn build_mock_options(settings: &Settings) -> MockOptions {
    // A server that outlives the mock issuer may have cached its keys.
    let get_persistent_keys_file =
        || get_default_keys_file(settings.listen.as_deref().filter(|_| settings.mode() == Mode::Attach)?);
    let build_intercept = |mode| InterceptOptions {
        mode,
        issuer: settings.issuer.clone(),
        endpoints: to_tuples(&settings.issuer_endpoint),
    };
    MockOptions {
        listen: settings.listen.clone(),
        advertise: settings.advertise.clone(),
        keys_file: settings.keys.clone().or_else(get_persistent_keys_file),
        https: settings.lab_https,
        open: settings.open_lab,
        issuer_path: settings.issuer_path.clone(),
        token_format: settings.build_token_format(),
        stubs: settings.upstream_reply.clone(),
        intercept: settings.get_interception().map(build_intercept),
        provider: settings.provider.clone(),
        audience: settings.audience.clone(),
        is_algorithm_explicit: settings.algorithm.is_some(),
        is_scope_claim_explicit: settings.scope_claim.is_some(),
        inherited_environment: None,
    }
}
