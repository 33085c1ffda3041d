use tasklane_core::protocol::Digest;

use crate::context::Context;
use crate::exit::Result;
use crate::words;

/// Print the list in a few lines, for a model's context
#[derive(clap::Args)]
pub struct Args {
    /// As it was at this revision
    #[arg(long, value_name = "REVISION")]
    at: Option<u64>,
}

pub fn run(context: &mut Context, Args { at }: Args) -> Result {
    let digest = context.read(&Digest { at })?;
    context.say(&words::block(&digest.text, 0))
}
