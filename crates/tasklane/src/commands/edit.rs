use tasklane_core::Text;
use tasklane_core::protocol::Update;

use crate::context::Context;
use crate::exit::Result;
use crate::options::{Fields, Holding};
use crate::words;

/// Change a task's fields. A repeated option replaces the whole field, and an empty value clears it
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    holding: Holding,
    /// What is to be done, in a line
    #[arg(long)]
    title: Option<String>,
    /// Add a line to its notes, where `--notes` replaces them
    #[arg(long, value_name = "TEXT")]
    append_notes: Option<Text>,
    /// Only if the task is still at the revision that `show` gave
    #[arg(long, value_name = "REVISION")]
    expected_revision: Option<u64>,
    /// Take the task out from under an approval
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    fields: Fields,
}

pub fn run(context: &mut Context, args: Args) -> Result {
    let Args { holding, title, append_notes, expected_revision, force, fields } = args;
    let mut patch = fields.into_patch();
    patch.extend(title.map(|title| ("title".into(), title.into())));
    let verb = if patch.is_empty() && append_notes.is_none() {
        "No option says what to change"
    } else {
        "Edited"
    };
    holding.with(context, false, |context, task, run| {
        let update = Update { task, run, force, expected_revision, append_notes, patch };
        context.edit(&update, |edited| format!("{verb}: {}", words::new_status(edited))).map(drop)
    })
}
