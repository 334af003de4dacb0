//! Lets a command accept a subset of the options of `run`, without declaring them again.

use std::{ffi::OsString, marker::PhantomData};

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, parser::ValueSource};

use crate::config::{ConfigError, Settings, parse_settings};

pub trait OptionFilter {
    /// The long names of the options of `run` that this command accepts.
    const NAMES: &[&str];
    /// Adapts an accepted `option` to this command.
    fn adapt_option(option: Arg) -> Arg {
        option
    }
}

/// The options that the filter `C` accepts and that the user passed, as arguments for `run`.
pub struct FilteredOptions<C> {
    pub arguments: Vec<OsString>,
    filter: PhantomData<C>,
}

impl<C: OptionFilter> FilteredOptions<C> {
    pub fn to_settings(&self) -> Result<Settings, ConfigError> {
        parse_settings(&self.arguments)
    }

    fn list_options() -> Vec<Arg> {
        let command = Settings::augment_args(Command::default());
        let is_accepted = |option: &&Arg| option.get_long().is_some_and(|name| C::NAMES.contains(&name));
        command.get_arguments().filter(is_accepted).cloned().map(C::adapt_option).collect()
    }
}

impl<C: OptionFilter> Args for FilteredOptions<C> {
    fn augment_args(command: Command) -> Command {
        command.args(Self::list_options())
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<C: OptionFilter> FromArgMatches for FilteredOptions<C> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let arguments = Self::list_options().iter().flat_map(|option| build_arguments(option, matches)).collect();
        Ok(Self { arguments, filter: PhantomData })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|options| *self = options)
    }
}

fn build_arguments(option: &Arg, matches: &ArgMatches) -> Vec<OsString> {
    let (id, long) = (option.get_id().as_str(), option.get_long().unwrap_or_default());
    let values = matches.get_raw(id).filter(|_| matches.value_source(id) == Some(ValueSource::CommandLine));
    let build_argument = |value| match option.get_action().takes_values() {
        true => OsString::from_iter([format!("--{long}=").as_ref(), value]),
        false => format!("--{long}").into(),
    };
    values.into_iter().flatten().map(build_argument).collect()
}
