use tasklane_core::Text;
use tasklane_core::protocol::Remove;

use crate::context::Context;
use crate::exit::Result;
use crate::options::{Chosen, Target};
use crate::words;

/// Remove a task or a phase from the list
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Also remove its subtasks and whatever depends on it
    #[arg(long, conflicts_with = "detach")]
    cascade: bool,
    /// Keep those, and cut their ties to it
    #[arg(long)]
    detach: bool,
    /// Why, for the log
    #[arg(long, short = 'm')]
    reason: Option<Text>,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

pub fn run(context: &mut Context, Args { target, cascade, detach, reason, yes }: Args) -> Result {
    target.with(context, |context, Chosen { task, phase, run, force }| {
        let what = phase.as_ref().map(|phase| format!("the phase `{phase}` with its tasks"));
        let what = what.or(task.as_ref().map(Text::to_string)).unwrap_or_default();
        context.confirm(
            yes,
            &format!("remove {what}{}", if cascade { " and all that depends on it" } else { "" }),
        )?;
        let remove =
            Remove { task, phase, cascade, detach, run, force, reason, expected_revision: None };
        context
            .edit(&remove, |edited| words::did("Removed", &edited.ids, "Removed the empty phase."))
            .map(drop)
    })
}
