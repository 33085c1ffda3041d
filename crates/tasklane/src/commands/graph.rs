use itertools::Itertools;
use tasklane_core::protocol::Describe;

use crate::context::Context;
use crate::exit::{Exit, Result};
use crate::words;

/// Draw the list as a tree, each task under the last one that it waits for
#[derive(clap::Args)]
pub struct Args {
    /// As it was at this revision
    #[arg(long, value_name = "REVISION")]
    at: Option<u64>,
}

pub fn run(context: &mut Context, Args { at }: Args) -> Result {
    if context.json {
        return Err(Exit::usage(
            "a drawing has no JSON",
            "`tasklane export` gives the graph as data.",
        ));
    }
    let tasks = context.all_tasks(at)?;
    let list = context.fetch(&Describe { at })?;
    for branch in words::tree(&tasks, &list.settings.phases, words::fit) {
        let mut lines = branch.heading.iter().chain(branch.lines.iter().map(|(_, line)| line));
        context.say(&format!("{}\n", lines.join("\n")))?;
    }
    context.say(&words::tally(&list))
}
