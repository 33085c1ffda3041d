use tasklane_core::protocol::Heartbeat;

use crate::context::Context;
use crate::exit::{Exit, Result};
use crate::options::Holding;

/// Renew a run's lease, and say how the work is going
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    holding: Holding,
    /// What `show` says of the run
    #[arg(long, short = 'm')]
    progress: Option<String>,
}

pub fn run(context: &mut Context, Args { holding, progress }: Args) -> Result {
    holding.with(context, false, |context, task, run| {
        let run = run.ok_or_else(|| {
            Exit::usage("no run is named", "Pass the `run` that the claim returned.")
        })?;
        let reply = context.read(&Heartbeat { task, run, progress: progress.map(Into::into) })?;
        context.hand_over(&reply.messages)
    })
}
