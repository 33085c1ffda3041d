use tasklane_core::Text;
use tasklane_core::protocol::Decide;

use crate::context::Context;
use crate::exit::Result;
use crate::words;

/// Refuse a task that awaits approval. What depends on it stays blocked
#[derive(clap::Args)]
pub struct Args {
    /// An id or an exact title
    task: Text,
    /// Why, for whoever revises the plan
    #[arg(long, short = 'm')]
    reason: Option<Text>,
    /// Only if the task is still at the revision that `show` gave
    #[arg(long, value_name = "REVISION")]
    expected_revision: Option<u64>,
}

pub fn run(context: &mut Context, Args { task, reason, expected_revision }: Args) -> Result {
    context
        .edit(&Decide { task, approve: false, reason, expected_revision }, words::new_status)
        .map(drop)
}
