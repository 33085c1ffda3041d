use tasklane_core::protocol::Hold;

use crate::context::Context;
use crate::exit::Result;
use crate::options::Ending;

/// Park a task, and its subtasks, until it is reopened
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    ending: Ending,
}

pub fn run(context: &mut Context, args: Args) -> Result {
    args.ending.send(context, Hold)
}
