//! `serve` and `token`: the standalone mock services, for testing a server manually.

use std::future::pending;

use clap::{Arg, Args};

use super::{
    console,
    error::{CliError, run_interruptibly},
    options::{FilteredOptions, OptionFilter},
};
use crate::{
    catalog::CheckDefinition,
    config::{RunPlan, Settings},
    engine,
    gate::Exit,
    launcher::build_environment,
};

const DEFAULT_ADDRESS: &str = "127.0.0.1:9400";

#[derive(Args)]
#[group(skip)]
pub struct ServeArguments {
    #[command(flatten)]
    options: FilteredOptions<ServeOptionFilter>,
}

#[derive(Args)]
#[group(skip)]
pub struct TokenArguments {
    /// Print this check's first invalid token instead of a valid token
    #[arg(value_name = "CHECK_ID")]
    check: Option<String>,
    /// The server validates JWTs locally, so also print invalid tokens that introspection would report as active
    #[arg(long)]
    no_introspection: bool,
    #[command(flatten)]
    options: FilteredOptions<TokenOptionFilter>,
}

struct ServeOptionFilter;
struct TokenOptionFilter;

impl OptionFilter for ServeOptionFilter {
    const NAMES: &[&str] = &[
        "listen",
        "advertise",
        "keys",
        "lab-https",
        "open-lab",
        "scope",
        "audience",
        "algorithm",
        "opaque-tokens",
        "scope-claim",
        "issuer-path",
        "claim",
        "resource",
    ];

    fn adapt_option(option: Arg) -> Arg {
        let option = match option.get_long().unwrap_or_default() {
            "listen" => option.help(format!("The address of the mock services [default: {DEFAULT_ADDRESS}]")),
            "keys" => option
                .help("The private file with the mock issuer's keys [default: one per port, in your state directory]"),
            "scope" => option.help("The scopes of issued tokens, space-separated or repeated"),
            "audience" => option.help("The audience of issued tokens [default: --resource]"),
            "resource" => option.help("The server's MCP endpoint"),
            _ => option,
        };
        option.help_heading(None)
    }
}

impl OptionFilter for TokenOptionFilter {
    const NAMES: &[&str] = &[
        "listen",
        "advertise",
        "keys",
        "lab-https",
        "scope",
        "audience",
        "algorithm",
        "scope-claim",
        "issuer-path",
        "claim",
        "resource",
        "rfc9068",
    ];

    fn adapt_option(option: Arg) -> Arg {
        let is_required = option.get_long() == Some("resource");
        ServeOptionFilter::adapt_option(option.required(is_required))
    }
}

fn build_plan(mut settings: Settings) -> Result<RunPlan, CliError> {
    settings.listen.get_or_insert_with(|| DEFAULT_ADDRESS.into());
    Ok(RunPlan::for_in_process_server(settings)?)
}

pub fn serve_mock_services(arguments: &ServeArguments) -> Result<Exit, CliError> {
    let plan = build_plan(arguments.options.to_settings()?)?;
    let settings = &plan.settings;
    run_interruptibly(async {
        let mock = engine::start_mock_services(&plan).await?;
        let audience = settings.audience.as_deref().or(settings.resource.as_deref());
        mock.set_default_grant(audience.unwrap_or_default(), &settings.list_scopes());
        let variables = build_environment(&mock.list_settings(), settings.resource.as_deref());
        console::print_stdout(&variables.iter().map(|(name, value)| format!("{name}={value}\n")).collect::<String>())?;
        console::print_stderr(&format!("The mock issuer is running at {}; press Ctrl-C to stop it", mock.issuer()));
        pending().await
    })
}

pub fn print_token(arguments: &TokenArguments) -> Result<Exit, CliError> {
    let check = arguments.check.as_deref().map(CheckDefinition::from_id).transpose()?;
    let plan = build_plan(arguments.options.to_settings()?)?;
    let issued = engine::run_interruptibly(engine::issue_offline_token(&plan, check))?;
    let description = &issued.token.view.description;
    if issued.would_introspect_as_active && !arguments.no_introspection {
        return Err(CliError::Usage(format!(
            "the running mock issuer's introspection endpoint would report this token ({description}) as active; \
             add --no-introspection if the server validates JWTs locally"
        )));
    }
    console::print_stderr(description);
    console::print_stdout(&format!("{}\n", issued.token.value()))?;
    Ok(Exit::Passed)
}
