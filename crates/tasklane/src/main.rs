//! The `tasklane` command. Each file in `commands` turns arguments into a request, and its result
//! into words.

mod commands;
mod context;
mod exit;
mod held;
mod options;
mod source;
mod words;

use std::process::ExitCode;

use clap::Parser;

use crate::context::{Context, Globals};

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
    let Cli { command, globals } = Cli::parse();
    let json = globals.json;
    let result = Context::new(globals).and_then(|mut context| command.run(&mut context));
    result.map_or_else(|exit| exit.report(json), |()| ExitCode::SUCCESS)
}
