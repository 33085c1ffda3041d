use tasklane_core::protocol::{Clear, Describe};

use crate::context::Context;
use crate::exit::Result;
use crate::words;

/// Remove every task and phase, and the goal. The list keeps its history and settings
#[derive(clap::Args)]
pub struct Args {
    /// End the attempts that are in progress
    #[arg(long)]
    force: bool,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

pub fn run(context: &mut Context, Args { force, yes }: Args) -> Result {
    let tasks = words::count(context.fetch(&Describe { at: None })?.counts.total(), "task");
    context.confirm(yes, &format!("remove the {tasks} of {}", context.list))?;
    let cleared = context.change(&Clear { force, ..Clear::default() })?;
    context.suggest(&format!(
        "Removed {}. `tasklane undo` takes that back.",
        words::count(cleared.ids.len(), "task")
    ))
}
