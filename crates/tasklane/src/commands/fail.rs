use tasklane_core::protocol::Fail;

use crate::context::Context;
use crate::exit::Result;
use crate::options::Ending;

/// End an attempt as failed. After too many, the task goes on hold
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    ending: Ending,
}

pub fn run(context: &mut Context, args: Args) -> Result {
    args.ending.send(context, Fail)
}
