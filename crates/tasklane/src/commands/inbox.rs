use tasklane_core::protocol::TakeMessages;

use crate::context::Context;
use crate::exit::{Exit, Result};
use crate::options::Holding;

/// Take the messages that are queued for you and your task
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    holding: Holding,
    /// Your turn is over, so take follow-ups too
    #[arg(long)]
    turn_ended: bool,
}

pub fn run(context: &mut Context, Args { holding, turn_ended }: Args) -> Result {
    let take = |context: &mut Context, task, run| {
        let reply = context.read(&TakeMessages { task, run, agent: None, turn_ended })?;
        context.hand_over(&reply.messages)
    };
    match holding.with(context, false, |context, task, run| take(context, Some(task), run)) {
        // With no task, there may still be messages for the agent.
        Err(Exit::Usage(_)) => take(context, None, None),
        taken => taken,
    }
}
