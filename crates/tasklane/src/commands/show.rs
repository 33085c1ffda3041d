use tasklane_core::Text;
use tasklane_core::protocol::Get;

use crate::context::Context;
use crate::exit::Result;
use crate::words;

/// Show one task in full
#[derive(clap::Args)]
pub struct Args {
    /// An id or an exact title
    #[arg(env = "TASKLANE_TASK", hide_env_values = true)]
    task: Text,
    /// As it was at this revision
    #[arg(long, value_name = "REVISION")]
    at: Option<u64>,
}

pub fn run(context: &mut Context, Args { task, at }: Args) -> Result {
    let got = context.read(&Get { task, at })?;
    context.say(&words::in_full(&got))
}
