//! Runs audit mode against an SDK server whose authorization server is oidc-provider.

use std::{
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use libtest_mimic::{Failed, Trial};
use mcp_authproof::model::{Outcome, Run};

use crate::{FIXTURES, assert_equal};

const CLIENT: [(&str, &str); 2] =
    [("AUTHPROOF_CLIENT_ID", "auditor"), ("AUTHPROOF_CLIENT_SECRET", "5be0c1d47a3f9e62d8c4")];
/// The fixture reads these, and an audit needs none of them.
const UNUSED_VARIABLES: [&str; 5] = ["ISSUER", "JWKS_URI", "AUTHORIZATION_URL", "TOKEN_URL", "UPSTREAM_URL"];

struct ChildGuard(Child);

impl Drop for ChildGuard {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn build_tests() -> impl Iterator<Item = Trial> {
    [("correct", Outcome::Pass), ("no-audience", Outcome::Fail)].into_iter().map(|(variant, expected)| {
        Trial::test(format!("audit-behind-oidc-provider-{variant}"), move || {
            audit_with_login_and_client_credentials(variant, expected)
        })
    })
}

fn audit_with_login_and_client_credentials(variant: &str, expected: Outcome) -> Result<(), Failed> {
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let url = format!("http://{address}/mcp");
    let mut server = Command::new(format!("{FIXTURES}/.tools/bin/node"));
    server.args([&format!("{FIXTURES}/node/oidc-provider.js"), variant]).stdout(Stdio::null()).stderr(Stdio::null());
    server.envs(UNUSED_VARIABLES.map(|name| (format!("AUTHPROOF_{name}"), "http://unused.invalid"))).envs(CLIENT);
    let mut server =
        ChildGuard(server.env("AUTHPROOF_RESOURCE", &url).env("AUTHPROOF_PORT", address.port().to_string()).spawn()?);
    while TcpStream::connect(address).is_err() {
        assert_equal("the server's exit status", server.0.try_wait()?, None)?;
        thread::sleep(Duration::from_millis(50));
    }

    let run_audit = |options: &[&str]| -> Result<Run, Failed> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mcp-authproof"));
        let output =
            command.args(["run", &url, "--format", "json", "--skip", "expiry"]).args(options).envs(CLIENT).output()?;
        let run: Run = serde_json::from_slice(&output.stdout)?;
        let audience = run.results.iter().find(|result| result.id == "audience.other-service");
        assert_equal(&format!("audience with {options:?}"), audience.map(|result| result.outcome), Some(expected))?;
        assert_equal("exit code", output.status.code(), Some(i32::from(expected == Outcome::Fail)))?;
        Ok(run)
    };
    let login_run = run_audit(&["--login"])?;
    let metadata = login_run.discovery.iter().filter_map(|step| step.url.as_deref()).next_back().ok_or("no issuer")?;
    let issuer = metadata.split("/.well-known").next().unwrap_or_default();
    run_audit(&["--issuer", issuer, "--client-id", CLIENT[0].1, "--client-secret-env", CLIENT[1].0]).map(drop)
}
