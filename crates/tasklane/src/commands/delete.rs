use tasklane_core::protocol::{Delete, Describe};

use crate::context::Context;
use crate::exit::Result;
use crate::words;

/// Delete the list and its history, for good
#[derive(clap::Args)]
pub struct Args {
    /// Even if tasks are in progress
    #[arg(long)]
    force: bool,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

pub fn run(context: &mut Context, Args { force, yes }: Args) -> Result {
    let tasks = words::count(context.fetch(&Describe { at: None })?.counts.total(), "task");
    context.confirm(
        yes,
        &format!("delete the list {}, with its {tasks} and its history, for good", context.list),
    )?;
    context.change(&Delete { force, expected_revision: None })?;
    context.say(&format!("Deleted {}", words::line(&context.list)))
}
