use std::path::PathBuf;

use tasklane_core::protocol::{Batch, Edit};

use crate::context::{Context, read_json};
use crate::exit::Result;
use crate::words;

/// Make several edits as one change: all of them, or none
#[derive(clap::Args)]
pub struct Args {
    /// A JSON array of edits, each a `method` and its `params`, or - for standard input
    file: PathBuf,
    /// Only say whether they could be made
    #[arg(long)]
    dry_run: bool,
}

pub fn run(context: &mut Context, Args { file, dry_run }: Args) -> Result {
    let hint = r#"Write it as in [{"method": "task.hold", "params": {"task": "T1"}}]."#;
    let edits: Vec<Edit> = read_json(&file, hint)?;
    let count = words::count(edits.len(), "edit");
    let batch = Batch { edits, dry_run, ..Batch::default() };
    if dry_run {
        return context.read(&batch).and_then(|_| context.say(&format!("{count} could be made.")));
    }
    context
        .edit(&batch, |edited| format!("Made {count}, at revision {}.", edited.revision))
        .map(drop)
}
