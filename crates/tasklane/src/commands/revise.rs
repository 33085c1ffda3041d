use tasklane_core::Text;
use tasklane_core::protocol::Revise;

use crate::context::Context;
use crate::exit::Result;
use crate::words;

/// Reject every task that awaits approval
#[derive(clap::Args)]
pub struct Args {
    /// Why, for whoever revises the plan
    #[arg(long, short = 'm')]
    reason: Option<Text>,
}

pub fn run(context: &mut Context, Args { reason }: Args) -> Result {
    let revise = Revise { reason, expected_revision: None };
    context
        .edit(&revise, |edited| words::did("Rejected", &edited.ids, "No task awaits approval."))
        .map(drop)
}
