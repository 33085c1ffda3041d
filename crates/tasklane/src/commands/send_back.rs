use tasklane_core::protocol::SendBack;

use crate::context::Context;
use crate::exit::Result;
use crate::options::Ending;

/// Send reviewed work back for another attempt, with your comments
#[derive(clap::Args)]
#[command(mut_arg("reason", |reason| reason.required(true).help("What the next attempt must change")))]
pub struct Args {
    #[command(flatten)]
    ending: Ending,
}

pub fn run(context: &mut Context, mut args: Args) -> Result {
    args.ending.prefer_own_review(context);
    args.ending.send(context, SendBack)
}
