use tasklane_core::protocol::Release;

use crate::context::Context;
use crate::exit::Result;
use crate::options::Ending;

/// Give a task back, without counting a failure
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    ending: Ending,
}

pub fn run(context: &mut Context, args: Args) -> Result {
    args.ending.send(context, Release)
}
