use tasklane_core::Text;
use tasklane_core::protocol::Abandon;

use crate::context::Context;
use crate::exit::Result;
use crate::options::{Chosen, Target};
use crate::words;

/// Drop a task, and its subtasks, as not needed. What depends on it goes ahead
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Why it is not needed
    #[arg(long, short = 'm')]
    reason: Option<Text>,
}

pub fn run(context: &mut Context, Args { target, reason }: Args) -> Result {
    target.with(context, |context, Chosen { task, phase, run, force }| {
        let abandon = Abandon { task, phase, run, force, reason, expected_revision: None };
        context
            .edit(&abandon, |edited| {
                words::did("Dropped", &edited.ids, "Nothing was left to drop.")
            })
            .map(drop)
    })
}
