use tasklane_core::Text;
use tasklane_core::protocol::{Complete, Outcome};

use crate::context::Context;
use crate::exit::Result;
use crate::options::{Chosen, Target};
use crate::words;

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
        let complete =
            Complete { task, phase, run, force, summary, evidence, ..Complete::default() };
        let edited = context.edit(&complete, |edited| match &edited.completed[..] {
            [] => "Nothing more is completed: it was already, or its claimant has yet to check it."
                .into(),
            completed => format!("Completed {}", words::some(completed)),
        })?;
        if edited.unblocked.is_empty() && !context.json {
            context.advise(Outcome::Finished)?;
        }
        Ok(())
    })
}
