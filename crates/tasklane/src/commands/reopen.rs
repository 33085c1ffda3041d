use tasklane_core::protocol::Reopen;

use crate::context::Context;
use crate::exit::Result;
use crate::options::Ending;

/// Give a held, finished or rejected task a fresh start
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    ending: Ending,
}

pub fn run(context: &mut Context, args: Args) -> Result {
    args.ending.send(context, Reopen)
}
