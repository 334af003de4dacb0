//! Every setting of a run. Each field declares both the command-line option and its key in the settings file.

use std::{collections::BTreeMap, num::NonZeroUsize, path::PathBuf, time::Duration};

use clap::Args;
use serde::{Deserialize, Serialize};

use super::values::{KeyValue, ReportFile, Seconds, Shard, ToolCall};
use crate::{
    http::RateLimit,
    mock::InterceptMode,
    model::{Algorithm, Format, Mode, Revision, ScopeClaim, StubResponse, TokenFormat},
};

/// Settings by key.
pub(super) type SettingsMap = serde_json::Map<String, serde_json::Value>;

const SELECTION: &str = "Selection";
const OUTPUT: &str = "Output";
const LAUNCH: &str = "Launching the server";
const MOCK_SERVICES: &str = "Mock services";
const DECLARATIONS: &str = "Declarations about the server";
const CREDENTIALS: &str = "Credentials";
const NETWORK: &str = "Network and safety";
const BATCH_RUN: &str = "Many targets";

#[derive(Debug, Clone, Default, PartialEq, Args, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    /// The URL of the MCP endpoint [default with a server command: /mcp on a free port]
    pub url: Option<String>,
    /// The command that starts the server
    #[arg(last = true, value_name = "SERVER COMMAND")]
    pub command: Vec<String>,

    /// Run only this suite (repeatable)
    #[arg(long, value_name = "NAME", help_heading = SELECTION)]
    pub suite: Vec<String>,
    /// Run only this check (repeatable)
    #[arg(long, value_name = "ID", help_heading = SELECTION)]
    pub check: Vec<String>,
    /// Skip this suite or check (repeatable)
    #[arg(long, value_name = "SUITE_OR_ID", help_heading = SELECTION)]
    pub skip: Vec<String>,
    /// Grade against this MCP revision [default: the newest that the server supports]
    #[arg(long, value_name = "REVISION", help_heading = SELECTION)]
    pub spec: Option<Revision>,

    /// The report format for standard output [default: human]
    #[arg(long, help_heading = OUTPUT)]
    pub format: Option<Format>,
    /// Also write a report in FORMAT to PATH (repeatable)
    #[arg(long, value_name = "FORMAT=PATH", help_heading = OUTPUT)]
    pub report: Vec<ReportFile>,
    /// Show every check, and the HTTP exchanges of each finding
    #[arg(long, short, help_heading = OUTPUT)]
    pub verbose: bool,
    /// Fail the run on warnings
    #[arg(long, help_heading = OUTPUT)]
    pub strict: bool,
    /// The server's name in reports and comparisons
    #[arg(long, help_heading = OUTPUT)]
    pub name: Option<String>,
    /// Findings listed in this file do not fail the run
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    pub baseline: Option<PathBuf>,
    /// Accept this run's findings, and write them to this file
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    pub write_baseline: Option<PathBuf>,

    /// Set an environment variable for the server; {issuer}, {jwks_uri} and so on are substituted (repeatable)
    #[arg(long, value_name = "NAME=VALUE", help_heading = LAUNCH)]
    pub env: Vec<KeyValue>,
    /// The timeout for server startup [default: 30]
    #[arg(long, value_name = "SECONDS", help_heading = LAUNCH)]
    pub startup_timeout: Option<Seconds>,
    /// Impersonate the server's real issuer, and forward none of its outbound requests, even during startup
    #[arg(long, help_heading = LAUNCH)]
    pub intercept: bool,
    /// Give the server no proxy variables, so that it reaches its real hosts
    #[arg(long, help_heading = LAUNCH)]
    pub no_intercept: bool,
    /// Where the server expects an endpoint: keys, token, introspection, authorization, userinfo or token-info (repeatable)
    #[arg(long, value_name = "NAME=PATH_OR_URL", help_heading = LAUNCH)]
    pub issuer_endpoint: Vec<KeyValue>,
    /// Stub responses of the mock upstream.
    #[arg(skip)]
    pub upstream_reply: Vec<StubResponse>,

    /// Attach mode: run the mock issuer on this address, for a server that you start
    #[arg(long, value_name = "ADDR", help_heading = MOCK_SERVICES)]
    pub listen: Option<String>,
    /// The base URL at which the server reaches the mock services [default: the --listen address]
    #[arg(long, value_name = "URL", help_heading = MOCK_SERVICES)]
    pub advertise: Option<String>,
    /// Store the mock issuer's keys in this private file [default with --listen: a file in your state directory]
    #[arg(long, value_name = "FILE", help_heading = MOCK_SERVICES)]
    pub keys: Option<PathBuf>,
    /// Serve the mock issuer over HTTPS, with a certificate from a generated CA
    #[arg(long, help_heading = MOCK_SERVICES)]
    pub lab_https: bool,
    /// Let any client that can reach the mock issuer get tokens from it, even from other hosts
    #[arg(long, help_heading = MOCK_SERVICES)]
    pub open_lab: bool,
    /// The valid token's scopes, space-separated or repeated [default: the scopes that the server advertises]
    #[arg(long, help_heading = MOCK_SERVICES)]
    pub scope: Vec<String>,
    /// The valid token's audience [default: the advertised resource]
    #[arg(long, help_heading = MOCK_SERVICES)]
    pub audience: Option<String>,
    /// The identity provider to impersonate [default: chosen from --issuer, or from the hosts that the server contacts]
    #[arg(long, value_name = "NAME", help_heading = MOCK_SERVICES)]
    pub provider: Option<String>,
    /// Sign tokens with this algorithm [default: RS256]
    #[arg(long, ignore_case = true, help_heading = MOCK_SERVICES)]
    pub algorithm: Option<Algorithm>,
    /// Issue opaque tokens, which the server must introspect
    #[arg(long, help_heading = MOCK_SERVICES)]
    pub opaque_tokens: bool,
    /// The claim format for scopes in tokens [default: scope]
    #[arg(long, value_name = "STYLE", help_heading = MOCK_SERVICES)]
    pub scope_claim: Option<ScopeClaim>,
    /// The path of the mock issuer's URL, such as /realms/main or /
    #[arg(long, value_name = "PATH", help_heading = MOCK_SERVICES)]
    pub issuer_path: Option<String>,
    /// Add a claim to every token; VALUE is parsed as JSON if valid, and is otherwise a string (repeatable)
    #[arg(long, value_name = "NAME=VALUE", help_heading = MOCK_SERVICES)]
    pub claim: Vec<KeyValue>,

    /// The server's public URL, when it is tested at another address
    #[arg(long, value_name = "URL", help_heading = DECLARATIONS)]
    pub resource: Option<String>,
    /// Allow repeated calls to this tool, with these arguments or with arguments generated from its schema (repeatable)
    #[arg(long, value_name = "TOOL[=JSON]", help_heading = DECLARATIONS)]
    pub call: Vec<ToolCall>,
    /// A tool, prompt, resource URI or URI template that is meant to work without a token (repeatable)
    #[arg(long, value_name = "NAME", help_heading = DECLARATIONS)]
    pub public: Vec<String>,
    /// The scopes that a tool needs, space-separated (repeatable)
    #[arg(long, value_name = "TOOL=SCOPES", help_heading = DECLARATIONS)]
    pub tool_scope: Vec<KeyValue>,
    /// A broad scope and the narrower ones that it includes, space-separated (repeatable)
    #[arg(long, value_name = "SCOPE=SCOPES", help_heading = DECLARATIONS)]
    pub scope_implies: Vec<KeyValue>,
    /// The server and its issuer follow the JWT access token profile, RFC 9068
    #[arg(long, help_heading = DECLARATIONS)]
    pub rfc9068: bool,
    /// The issuer issues tokens only for this server, so they need no audience
    #[arg(long, help_heading = DECLARATIONS)]
    pub dedicated_issuer: bool,
    /// A browser origin that the server should accept; all others must be rejected (repeatable)
    #[arg(long, value_name = "ORIGIN", help_heading = DECLARATIONS)]
    pub allowed_origin: Vec<String>,

    /// The real issuer that the server trusts: impersonated for a launched server, and the only one that gets credentials
    #[arg(long, value_name = "URL", help_heading = CREDENTIALS)]
    pub issuer: Option<String>,
    /// The environment variable that contains a valid access token
    #[arg(long, value_name = "NAME", help_heading = CREDENTIALS)]
    pub token_env: Option<String>,
    /// The client ID for the client credentials grant or --login
    #[arg(long, value_name = "ID", help_heading = CREDENTIALS)]
    pub client_id: Option<String>,
    /// The environment variable that contains the secret of --client-id
    #[arg(long, value_name = "NAME", help_heading = CREDENTIALS)]
    pub client_secret_env: Option<String>,
    /// An extra parameter for token requests, such as Auth0's audience (repeatable)
    #[arg(long, value_name = "NAME=VALUE", help_heading = CREDENTIALS)]
    pub token_param: Vec<KeyValue>,
    /// Get a token by logging in, through the authorization code flow with PKCE
    #[arg(long, help_heading = CREDENTIALS)]
    pub login: bool,
    /// The environment variable that contains a test account's user name, for the issuer's login form
    #[arg(long, value_name = "NAME", help_heading = CREDENTIALS)]
    pub username_env: Option<String>,
    /// The environment variable that contains the test account's password
    #[arg(long, value_name = "NAME", help_heading = CREDENTIALS)]
    pub password_env: Option<String>,
    /// The environment variable that contains a second account's user name, for the checks that need two users
    #[arg(long, value_name = "NAME", help_heading = CREDENTIALS)]
    pub second_username_env: Option<String>,
    /// The environment variable that contains the second account's password
    #[arg(long, value_name = "NAME", help_heading = CREDENTIALS)]
    pub second_password_env: Option<String>,
    /// The loopback redirect URI for --login [default: a free port]
    #[arg(long, value_name = "URI", help_heading = CREDENTIALS)]
    pub redirect_uri: Option<String>,
    /// The environment variable that contains an expired token for this server
    #[arg(long, value_name = "NAME", help_heading = CREDENTIALS)]
    pub expired_token_env: Option<String>,
    /// The environment variable that contains an unexpired token from the same issuer for another audience
    #[arg(long, value_name = "NAME", help_heading = CREDENTIALS)]
    pub foreign_token_env: Option<String>,
    /// The environment variable that contains a valid token of another user
    #[arg(long, value_name = "NAME", help_heading = CREDENTIALS)]
    pub second_user_token_env: Option<String>,
    /// Wait until the valid token has expired, then send it again
    #[arg(long, help_heading = CREDENTIALS)]
    pub wait_for_expiry: bool,

    /// The timeout for one HTTP request, including its response body [default: 10]
    #[arg(long, value_name = "SECONDS", help_heading = NETWORK)]
    pub timeout: Option<Seconds>,
    /// Send the server at most N requests per UNIT, which is s, m or h
    #[arg(long, value_name = "N/UNIT", help_heading = NETWORK)]
    pub rate_limit: Option<RateLimit>,
    /// Send the server at most N requests at a time [default: 6, rising to 32 for a slow server]
    #[arg(long, value_name = "N", help_heading = NETWORK)]
    pub concurrency: Option<NonZeroUsize>,
    /// Call no tool and read no resource, except those named by --call
    #[arg(long, help_heading = NETWORK)]
    pub no_auto_calls: bool,
    /// Register clients with the server's authorization servers, and test their flows
    #[arg(long, help_heading = NETWORK)]
    pub probe_issuer: bool,
    /// In an audit, also send forged X-Forwarded-Host headers, which can change a server's state
    #[arg(long, help_heading = NETWORK)]
    pub forge_host: bool,
    /// Follow server-provided URLs to this host even if its address is private (repeatable)
    #[arg(long, value_name = "HOST", help_heading = NETWORK)]
    pub allow_host: Vec<String>,
    /// Send this header to the target's origin, with its value from an environment variable (repeatable)
    #[arg(long, value_name = "HEADER=VARIABLE", help_heading = NETWORK)]
    pub header_env: Vec<KeyValue>,
    /// Also trust the CA certificates in this PEM file
    #[arg(long, value_name = "FILE", help_heading = NETWORK)]
    pub ca_cert: Option<PathBuf>,
    /// Send requests through this proxy; proxy environment variables are ignored
    #[arg(long, value_name = "URL", help_heading = NETWORK)]
    pub proxy: Option<String>,

    /// Audit every server in this file: one URL per line, or an MCP client's JSON settings
    #[arg(long, value_name = "FILE", help_heading = BATCH_RUN)]
    pub targets: Option<PathBuf>,
    /// Save one run per target in this directory
    #[arg(long, value_name = "DIR", help_heading = BATCH_RUN)]
    pub out_dir: Option<PathBuf>,
    /// Test only shard I of N of the targets, counting from 1
    #[arg(long, value_name = "I/N", help_heading = BATCH_RUN)]
    pub shard: Option<Shard>,
    /// Reuse the runs already in --out-dir, and test the other targets
    #[arg(long, help_heading = BATCH_RUN)]
    pub resume: bool,
    /// The maximum number of targets on one host to test concurrently [default: 4]
    #[arg(long, value_name = "N", help_heading = BATCH_RUN)]
    pub per_host: Option<NonZeroUsize>,

    /// The settings of each named target.
    #[arg(skip)]
    pub target: BTreeMap<String, Settings>,
}

impl Settings {
    pub fn mode(&self) -> Mode {
        if !self.command.is_empty() {
            Mode::Launch
        } else if self.listen.is_some() {
            Mode::Attach
        } else {
            Mode::Audit
        }
    }

    pub(super) fn get_interception(&self) -> Option<InterceptMode> {
        // A server that is tested with real credentials must reach its real issuer.
        let has_real_credentials = self.token_env.is_some() || self.client_secret_env.is_some() || self.login;
        let is_default =
            self.mode() == Mode::Launch && !self.no_intercept && self.proxy.is_none() && !has_real_credentials;
        self.intercept.then_some(InterceptMode::Explicit).or(is_default.then_some(InterceptMode::Default))
    }

    /// Lists the files that a run may read: those named by options and by arguments of the server command.
    pub fn list_input_paths(&self) -> Vec<PathBuf> {
        let option_paths = [&self.baseline, &self.targets, &self.keys, &self.ca_cert].into_iter().flatten().cloned();
        let command_paths = self.command.iter().map(PathBuf::from).filter(|path| path.is_file());
        option_paths.chain(self.keys.as_ref().map(|keys| keys.with_extension("ca.pem"))).chain(command_paths).collect()
    }

    /// Fails if a path is not UTF-8.
    pub(super) fn to_map(&self) -> serde_json::Result<SettingsMap> {
        serde_json::to_value(self).and_then(serde_json::from_value)
    }

    pub(super) fn build_default_map() -> SettingsMap {
        Self::default().to_map().expect("the default settings contain no path")
    }

    /// Iterates over every path in the settings.
    pub(super) fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let Self { baseline, write_baseline, keys, ca_cert, targets, out_dir, report, .. } = self;
        let single_paths = [baseline, write_baseline, keys, ca_cert, targets, out_dir].into_iter().flatten();
        single_paths.chain(report.iter_mut().map(|report| &mut report.path))
    }

    pub fn get_request_timeout(&self) -> Duration {
        self.timeout.map_or(Duration::from_secs(10), Seconds::to_duration)
    }

    pub fn get_startup_timeout(&self) -> Duration {
        self.startup_timeout.map_or(Duration::from_secs(30), Seconds::to_duration)
    }

    pub fn list_scopes(&self) -> Vec<String> {
        self.scope.iter().flat_map(|list| list.split_whitespace()).map(String::from).collect()
    }

    pub fn build_token_format(&self) -> TokenFormat {
        let parse_claim = |pair: &KeyValue| {
            let value = serde_json::from_str(&pair.value).unwrap_or_else(|_| pair.value.as_str().into());
            (pair.name.clone(), value)
        };
        TokenFormat {
            algorithm: self.algorithm.unwrap_or_default(),
            opaque: self.opaque_tokens,
            scope_claim: self.scope_claim.unwrap_or_default(),
            extra_claims: self.claim.iter().map(parse_claim).collect(),
        }
    }
}
