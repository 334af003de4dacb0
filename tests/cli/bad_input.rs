use std::net::TcpListener;

use crate::{CommandOutput, TestDirectory, start_disconnecting_server};

const SECRET: &str = "hunter2hunter2";

/// Command lines and expected error substrings. `URL` is replaced by a listener that must receive no connection.
const USAGE_ERRORS: &[(&str, &str)] = &[
    ("run", "no server was specified"),
    ("run mcp.example.invalid/mcp", "start it with https://"),
    ("run localhost:0/mcp", "start it with http://"),
    ("run ftp://h.invalid/hunter2hunter2", "http or https"),
    ("run http://h.invalid:99999/", "invalid port"),
    ("run http://me:hunter2hunter2@h.invalid/", "password"),
    ("run URL#hunter2hunter2", "fragment"),
    ("run URL --resource /mcp", "--resource"),
    ("run URL --proxy socks5://me:hunter2hunter2@h.invalid", "--proxy"),
    ("run URL --allowed-origin https://app.invalid/", "no path"),
    ("run URL --suite audiance", "did you mean `audience`"),
    ("run URL --token-env NO_SUCH_VARIABLE", "NO_SUCH_VARIABLE, which is not set"),
    ("run URL --token-env hunter2hunter2", "not its value"),
    ("run URL --token-env BLANK", "empty"),
    ("run URL --token-env TWO_LINES", "line break"),
    ("run URL --token-env QUOTED", "without quotes"),
    ("run URL --client-secret-env VALID_TOKEN", "--client-id"),
    ("run URL --client-secret-env VALID_TOKEN --client-id a --login", "--issuer"),
    ("run URL --expired-token-env VALID_TOKEN", "needs a valid token"),
    ("run URL --header-env authorization=VALID_TOKEN", "--token-env"),
    ("run URL --intercept", "server command"),
    ("run URL --env KEY=hunter2hunter2", "server command"),
    ("run URL --algorithm ES256", "which an audit does not use"),
    ("run URL --shard 1/2", "needs --targets"),
    ("run URL --ca-cert junk", "PEM"),
    ("run URL --baseline junk", "junk: line 1"),
    ("run URL --write-baseline junk", "junk: line 1"),
    ("run URL --report json=.", "cannot write"),
    ("run URL --report json=junk/run.json", "cannot write"),
    ("run URL --report json=a --report html=a", "twice"),
    ("run --targets two-origins --report json=./two-origins", "is an input"),
    ("run URL --header-env X-Key:hunter2hunter2", "HEADER=VARIABLE"),
    ("run URL --config missing.toml", "missing.toml"),
    ("run --targets junk", "junk: line 1"),
    ("run --targets two-origins --token-env VALID_TOKEN", "other origins"),
    ("run --targets two-origins --format junit", "no junit form"),
    ("run --targets two-origins --resume", "--out-dir"),
    ("run --targets two-origins -- SELF", "a single server"),
    ("run -- no-such-program", "cannot start"),
    ("run -- KEY=hunter2hunter2 node", "--env"),
    ("demo --fault no-audience-chek", "did you mean `no-audience-check`"),
    ("explain audience", "is a suite"),
    ("report junk", "junk: not a saved run"),
    ("compare .", "no saved run"),
    ("token --resource URL", "start `mcp-authproof serve` first"),
];

#[test]
fn usage_error_prints_one_line_without_secrets_or_traffic() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let directory = TestDirectory::new();
    directory.write("junk", "junk");
    directory.write("two-origins", &format!("{url}\nhttps://h.invalid/mcp\n"));
    let variables = [
        ("VALID_TOKEN", SECRET.to_owned()),
        ("BLANK", " \n".into()),
        ("TWO_LINES", format!("{SECRET}\nmore")),
        ("QUOTED", format!("\"{SECRET}\"")),
    ];
    for (command_line, cause) in USAGE_ERRORS {
        let output = CommandOutput::from_command(
            directory.build_command(&command_line.replace("URL", &url)).envs(variables.clone()),
        )
        .assert_exit_code(2)
        .assert_output_contains(cause);
        assert!(
            output.stdout.is_empty() && output.stderr.lines().count() == 1 && !output.stderr.contains(SECRET),
            "{command_line}"
        );
    }
    assert!(listener.accept().is_err());
}

#[test]
fn rejects_port_in_use() {
    let (directory, url) = (TestDirectory::new(), start_disconnecting_server());
    directory
        .run(&format!("run {url} -- SELF reference-server"))
        .assert_exit_code(2)
        .assert_output_contains("already listens");
    let address = url.trim_start_matches("http://").trim_end_matches("/mcp");
    directory.run(&format!("run {url} --listen {address}")).assert_exit_code(2).assert_output_contains("cannot listen");
}

#[test]
fn unresponsive_server_gives_incomplete_run_with_reports() {
    let directory = TestDirectory::new();
    let command_line =
        format!("run {}?api_key={SECRET} --format json --report junit=new/auth.xml", start_disconnecting_server());
    let output = directory.run(&command_line).assert_exit_code(3);
    assert!(output.stderr.starts_with("No response from") && output.stderr.lines().count() == 1, "{}", output.stderr);
    assert!(
        output.parse_json()["results"].as_array().unwrap().iter().all(|result| result["outcome"] == "inconclusive")
    );
    assert!(![output.stdout, output.stderr, directory.read("new/auth.xml")].concat().contains(SECRET));
}

#[test]
fn rejects_options_of_other_commands() {
    let directory = TestDirectory::new();
    for command_line in ["demo --token-env T", "serve --suite token", "token --format json", "report run.json --strict"]
    {
        directory.run(command_line).assert_exit_code(2).assert_output_contains("unexpected argument");
    }
}
