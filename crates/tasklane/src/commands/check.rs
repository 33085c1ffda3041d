use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use tasklane_runner::{CHECK_DIRECTORY_VARIABLE, CHECK_VARIABLE};

use crate::context::Context;
use crate::exit::{Exit, Result};

/// Run the check of the runner that started you
///
/// It is the command of `run --check`, whatever its shell syntax, and exits as that does.
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: &mut Context, _: Args) -> Result {
    // An agent that hides our variables from its shell is given the check under a prefix that it lets through.
    let is_check = |(name, value): &(OsString, OsString)| {
        name.as_bytes().ends_with(CHECK_VARIABLE.as_bytes()) && !value.is_empty()
    };
    let Some((_, script)) = std::env::vars_os().filter(is_check).min_by_key(|(name, _)| name.len())
    else {
        let hint = "Only a child of `tasklane run --check COMMAND` has one.";
        return Err(Exit::usage("there is no check to run", hint));
    };
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(script);
    // The check holds no run, just as when the runner starts it.
    command.env_remove("TASKLANE_RUN").env_remove("PI_AGENT_CONTEXT");
    if let Some(directory) = std::env::var_os(CHECK_DIRECTORY_VARIABLE) {
        command.env("PWD", &directory).current_dir(directory);
    }
    Err(command.exec().into())
}
