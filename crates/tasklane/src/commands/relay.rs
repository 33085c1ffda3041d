use tasklane_client::{Start, relay};

use crate::context::Context;
use crate::exit::Result;

/// Join standard input and output to the daemon: the far end of `--remote`
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {
    /// Leave a daemon that has been stopped as it is
    #[arg(long)]
    no_start: bool,
}

pub fn run(context: &mut Context, Args { no_start }: Args) -> Result {
    let start = if no_start { Start::No } else { Start::IfAbsent };
    // This machine may itself be set to use another.
    context.paths.remote = None;
    Ok(relay(&context.paths, start, context.link_timeout)?)
}
