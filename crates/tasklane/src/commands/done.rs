use itertools::Itertools;
use tasklane_core::model::Cause;
use tasklane_core::protocol::{Complete, Get};
use tasklane_core::{Text, limits};

use crate::context::Context;
use crate::exit::Result;
use crate::options::{Chosen, Target, variable};
use crate::words::{self, NEEDY};

/// Complete a task
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// The result, which the tasks that depend on it are given
    #[arg(long, short = 'm')]
    summary: Option<Text>,
    /// Proof of the result
    #[arg(long, value_name = "TEXT")]
    evidence: Vec<Text>,
}

pub fn run(context: &mut Context, Args { target, summary, evidence }: Args) -> Result {
    target.with(context, |context, Chosen { task, phase, run, force }| {
        let own = variable("TASKLANE_TASK").filter(|_| variable("TASKLANE_BRIEF").is_some());
        let complete =
            Complete { task, phase, run, force, summary, evidence, ..Complete::default() };
        let edited = context.edit(&complete, |edited| match (&edited.completed[..], own) {
            ([], Some(own)) if complete.task.as_ref() == Some(&own) => {
                format!("Reported. The runner checks and completes {own}.")
            }
            ([], _) => {
                "Nothing more is completed: it was already, or its claimant has yet to check it."
                    .into()
            }
            (completed, _) => format!("Completed {}", words::some(completed)),
        })?;
        if force && !context.json {
            for id in edited.completed.iter().take(limits::NAMED_TASKS) {
                tell_of_kept_work(context, id)?;
            }
        }
        Ok(())
    })
}

/// Force completes the task, and lands nothing.
fn tell_of_kept_work(context: &mut Context, id: &Text) -> Result {
    let got = context.fetch(&Get { task: id.clone(), at: None })?;
    let forced = got.attempts.last().filter(|record| record.details.cause == Some(Cause::Forced));
    let Some(record) = forced.filter(|record| !record.details.kept.is_empty()) else {
        return Ok(());
    };
    let places = record.details.kept.iter().map(words::attempt::kept).join(", and ");
    context.suggest(&format!(
        "{NEEDY}The work on {id} was not checked, and is not on the branch.{NEEDY:#} It is kept {places}.\n\
         Merge it yourself, or have it tried again with `tasklane reopen {id}`."
    ))
}
