use tasklane_core::Text;
use tasklane_core::protocol::Fork;

use crate::context::Context;
use crate::exit::Result;
use crate::words;

/// Copy the list under a new name, without its claims
#[derive(clap::Args)]
pub struct Args {
    /// The name of the copy
    to: Text,
    /// As it was at this revision
    #[arg(long, value_name = "REVISION")]
    at: Option<u64>,
}

pub fn run(context: &mut Context, Args { to, at }: Args) -> Result {
    let name = words::quoted(&to);
    context.change(&Fork { to, at })?;
    context.say(&format!("Forked. Use the copy with `--list {name}`."))
}
