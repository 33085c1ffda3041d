use tasklane_core::protocol::Release;

use crate::options::Ending;
use crate::context::Context;
use crate::exit::Result;

/// Give a task back, without counting a failure
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    ending: Ending,
}

pub fn run(context: &mut Context, args: Args) -> Result {
    args.ending.send(context, Release)
}
