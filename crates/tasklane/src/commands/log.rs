use itertools::Itertools;
use tasklane_core::Text;
use tasklane_core::protocol::Log;

use crate::context::Context;
use crate::exit::Result;
use crate::words;

/// Show who changed what, when and why
#[derive(clap::Args)]
pub struct Args {
    /// Only the changes to this task, which may have been removed
    task: Option<Text>,
    /// How many of the latest
    #[arg(long, short = 'n', default_value_t = 30)]
    limit: usize,
    /// Only revisions below this one
    #[arg(long, value_name = "REVISION")]
    before: Option<u64>,
}

pub fn run(context: &mut Context, Args { task, limit, before }: Args) -> Result {
    let page = context.read(&Log { task, before, limit: Some(limit) })?;
    if let Some(before) = page.next_before {
        context.say(&format!("Earlier changes: --before {before}"))?;
    }
    if page.events.is_empty() {
        return context.say("No such change is on record.");
    }
    context.say(&page.events.iter().rev().map(words::event).join("\n"))
}
