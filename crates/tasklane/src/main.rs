//! The `tasklane` command. Each file in `commands` turns arguments into a request, and its result
//! into words.

mod advice;
mod board;
mod child;
mod commands;
mod config;
mod context;
mod exit;
mod held;
mod hook;
mod logging;
mod mcp;
mod options;
mod setup;
mod source;
mod units;
mod words;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use tasklane_core::Error;

use crate::context::{Context, Globals};
use crate::exit::Exit;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Hands each task of a plan to exactly one worker
#[derive(Parser)]
#[command(name = "tasklane", version, after_help = exit::HELP, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    globals: Globals,
}

fn main() -> ExitCode {
    let code = run();
    // To a host, 2 means "block this", and any other failure is shown to the user at each tool.
    if std::env::args_os().nth(1).is_some_and(|command| command == "hook") {
        ExitCode::SUCCESS
    } else {
        code
    }
}

/// Parsing builds only the chosen command, which is quicker. Help needs them all.
fn whole_command() -> clap::Command {
    let mut whole = Cli::command();
    whole.build();
    whole
}

fn run() -> ExitCode {
    let Cli { command, globals } = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => {
            let error = whole_command().try_get_matches().err().unwrap_or(error);
            _ = error.print();
            return ExitCode::from(error.exit_code() as u8);
        }
    };
    let json = globals.json;
    let result = Context::new(globals, command.works_unconfigured()).and_then(|mut context| {
        if command.is_about_a_list() {
            context.check_list_is_known()?;
        }
        if json && !command.has_json() {
            return Err(Exit::usage("what this prints is not JSON", "Leave out `--json`."));
        }
        command.run(&mut context).map_err(|exit| match exit {
            Exit::Refused(error) if error.needs.is_some() && context.paths.scope.is_some() => {
                Exit::Refused(Error { hint: child::hint(), ..error })
            }
            exit => exit.with_hint(|hint| context.address.within(hint)),
        })
    });
    result.map_or_else(|exit| exit.report(json), |()| ExitCode::SUCCESS)
}
