use itertools::Itertools;
use tasklane_core::Text;
use tasklane_core::limits;
use tasklane_core::protocol::{Describe, Log, Restore};

use crate::context::Context;
use crate::exit::Result;
use crate::words;

/// Bring the list back to how it was at a revision, as a new revision
#[derive(clap::Args)]
pub struct Args {
    /// As `tasklane log` shows it
    revision: u64,
    /// End the attempts that began since
    #[arg(long)]
    force: bool,
    /// Do not ask first, even if that takes back what others did
    #[arg(long, short)]
    yes: bool,
}

pub fn run(context: &mut Context, Args { revision, force, yes }: Args) -> Result {
    let head = context.fetch(&Describe { at: None })?.revision;
    let since = head.saturating_sub(revision);
    let limit = Some(usize::try_from(since).unwrap_or(usize::MAX).clamp(1, limits::PAGE));
    let events = context.fetch(&Log { task: None, before: Some(head + 1), limit })?.events;
    let undone = events.iter().filter(|event| event.revision > revision);
    let others =
        undone.clone().filter_map(|event| event.by.clone()).filter(|by| *by != context.agent);
    let others: Vec<Text> = others.unique().collect();
    let changes = words::count(since as usize, "change");
    if !others.is_empty() {
        context
            .confirm(yes, &format!("take back {changes}, with work by {}", words::some(&others)))?;
    } else if (undone.count() as u64) < since {
        context.confirm(yes, &format!("take back {changes}"))?;
    }
    // What was not shown is not taken back unasked.
    let restore =
        Restore { at: revision, run: None, force, expected_revision: (!yes).then_some(head) };
    let changed = |ids: &[Text]| words::did("Changed", ids, "No task changed.");
    context
        .edit(&restore, |edited| format!("Restored revision {revision}. {}", changed(&edited.ids)))
        .map(drop)
}
