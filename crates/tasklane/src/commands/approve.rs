use tasklane_core::Text;
use tasklane_core::protocol::Decide;

use crate::context::Context;
use crate::exit::Result;
use crate::words;

/// Let a task that awaits approval go ahead, or the result that was proposed for it
#[derive(clap::Args)]
pub struct Args {
    /// An id or an exact title
    task: Text,
    /// Anything that whoever has the task next should know
    #[arg(long, short = 'm')]
    reason: Option<Text>,
    /// Only if the task is still at the revision that `show` gave
    #[arg(long, value_name = "REVISION")]
    expected_revision: Option<u64>,
}

pub fn run(context: &mut Context, Args { task, reason, expected_revision }: Args) -> Result {
    let decide = Decide { task, approve: true, reason, expected_revision };
    context.edit(&decide, |edited| format!("Approved: {}", words::new_status(edited))).map(drop)
}
