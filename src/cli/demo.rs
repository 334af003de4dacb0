//! The reference server: `demo` tests it in this process, and a hidden subcommand serves it for launch mode.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
};

use clap::Args;

use super::{
    console,
    error::{CliError, run_interruptibly},
    options::{FilteredOptions, OptionFilter},
    output::OutputWriter,
    progress::Progress,
};
use crate::{
    config::{RunPlan, parse_settings},
    engine::{self, ProgressCallback},
    gate::Exit,
    model::Run,
    reference_server::{self, Behavior, ReferenceServer, ServerConfig},
    text::suggest_name,
};

#[derive(Args)]
#[group(skip)]
pub(super) struct Arguments {
    /// Enable this fault or compliant variant in the reference server (repeatable)
    #[arg(long, value_name = "NAME")]
    fault: Vec<String>,
    /// List the faults and the compliant variants
    #[arg(long, exclusive = true)]
    list_faults: bool,
    #[command(flatten)]
    options: FilteredOptions<SelectionAndOutput>,
}

struct SelectionAndOutput;

impl OptionFilter for SelectionAndOutput {
    const NAMES: &[&str] = &[
        "suite",
        "check",
        "skip",
        "spec",
        "format",
        "report",
        "verbose",
        "strict",
        "name",
        "baseline",
        "write-baseline",
        "username-env",
        "password-env",
        "second-username-env",
        "second-password-env",
    ];
}

pub(super) fn execute_demo(arguments: &Arguments) -> Result<Exit, CliError> {
    if arguments.list_faults {
        console::print_stdout(&render_behavior_list())?;
        return Ok(Exit::Passed);
    }
    let behaviors = parse_behaviors(&arguments.fault)?;
    let output = OutputWriter::prepare_for_run(&arguments.options.to_settings()?, &[])?;
    let (run, _) = run_interruptibly(async {
        let progress = Progress::new();
        test_reference_server(&behaviors, &arguments.options.arguments, &|event| progress.show_event(event)).await
    })?;
    output.finish_run(run)
}

/// Starts the mock services and a reference server with `behaviors`, and tests the server. `options` are options of
/// `run`, and are appended to the declarations that `behaviors` require.
pub async fn test_reference_server(
    behaviors: &[Behavior],
    options: &[impl AsRef<OsStr>],
    on_event: ProgressCallback<'_>,
) -> Result<(Run, ReferenceServer), CliError> {
    let declaration_options = reference_server::build_run_options(behaviors).into_iter().map(OsString::from);
    let mut plan =
        RunPlan::for_in_process_server(parse_settings(declaration_options.chain(options.iter().map(OsString::from)))?)?;
    let mock = engine::start_mock_services(&plan).await?;
    let mut settings = mock.list_settings();
    settings.push(("ca_pem", mock.authority_pem().into()));
    let server_config =
        ServerConfig::from_lookup(|name| Some(settings.iter().find(|(key, _)| *key == name)?.1.clone()))?;
    let server = start_reference_server(server_config, behaviors, 0).await?;
    let credentials = plan.build_server_options(server.url()).credentials;
    for account in credentials.account.iter().chain(&credentials.second_account) {
        server.add_account(&account.username, &account.password);
    }
    plan.add_root_certificates(&server.ca_pem().unwrap_or_default());
    let run = engine::test_server(&plan, server.url(), Some(mock), on_event).await;
    Ok((run, server))
}

/// Serves the reference server, configured by the `AUTHPROOF_*` variables, until the process is terminated.
pub(super) fn serve_reference_server(faults: &[String]) -> Result<Exit, CliError> {
    let behaviors = parse_behaviors(faults)?;
    let read_variable = |name: &str| env::var(format!("AUTHPROOF_{}", name.to_uppercase())).ok();
    // This is the only variable that names the mock services' CA file regardless of their options.
    let ca_pem = env::var_os("NODE_EXTRA_CA_CERTS").and_then(|path| fs::read_to_string(path).ok());
    let server_config = ServerConfig { ca_pem, ..ServerConfig::from_lookup(read_variable)? };
    let port = read_variable("port").and_then(|port| port.parse().ok()).unwrap_or(0);
    run_interruptibly(async {
        let server = start_reference_server(server_config, &behaviors, port).await?;
        console::print_stdout(&format!("{}\n", server.url()))?;
        server.wait_for_crash().await;
        Err(CliError::Usage("the reference server crashed".into()))
    })
}

async fn start_reference_server(
    server_config: ServerConfig,
    behaviors: &[Behavior],
    port: u16,
) -> Result<ReferenceServer, CliError> {
    ReferenceServer::start(server_config, behaviors, port)
        .await
        .map_err(|error| format!("cannot start the reference server: {error}").into())
}

fn parse_behaviors(names: &[String]) -> Result<Vec<Behavior>, CliError> {
    let format_unknown_error = |name: &str| {
        let hint = suggest_name(name, Behavior::iter().map(Behavior::name))
            .map(|suggestion| format!("did you mean `{suggestion}`? "));
        format!("unknown fault `{name}`; {}`demo --list-faults` lists all faults", hint.unwrap_or_default())
    };
    names.iter().map(|name| name.parse().map_err(|_| format_unknown_error(name).into())).collect()
}

fn render_behavior_list() -> String {
    let width = Behavior::iter().map(|behavior| behavior.name().len()).max().unwrap_or_default();
    let render_lines = |is_fault: bool| -> String {
        let behaviors = Behavior::iter().filter(|behavior| behavior.is_fault() == is_fault);
        behaviors.map(|behavior| format!("  {behavior:width$}  {}\n", behavior.description())).collect()
    };
    format!("Faults\n{}\nCompliant variants, which produce no finding\n{}", render_lines(true), render_lines(false))
}
