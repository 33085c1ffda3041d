use std::path::PathBuf;

use tasklane_core::protocol::Replace;

use crate::context::{Context, read_json};
use crate::exit::Result;
use crate::words;

/// Replace the whole plan with one in JSON. Tasks that remain keep their progress
#[derive(clap::Args)]
pub struct Args {
    /// The parameters of `list.replace`, or - for standard input
    file: PathBuf,
    /// End the attempts of tasks that are no longer in the plan
    #[arg(long)]
    force: bool,
}

pub fn run(context: &mut Context, Args { file, force }: Args) -> Result {
    let mut replace: Replace =
        read_json(&file, r#"Write it as in {"goal": "…", "tasks": [{"title": "…"}]}."#)?;
    replace.force |= force;
    let headline = |ids: usize, revision| {
        format!("The plan has {}, at revision {revision}.", words::count(ids, "task"))
    };
    context.edit(&replace, |edited| headline(edited.ids.len(), edited.revision)).map(drop)
}
