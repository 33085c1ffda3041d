use itertools::Itertools;
use tasklane_core::protocol::{Get, RunView};
use tasklane_core::{Text, excerpt};

use crate::context::Context;
use crate::exit::Result;
use crate::words;

/// Show one task in full
#[derive(clap::Args)]
pub struct Args {
    /// An id or an exact title
    #[arg(env = "TASKLANE_TASK", hide_env_values = true)]
    task: Text,
    /// As it was at this revision
    #[arg(long, value_name = "REVISION")]
    at: Option<u64>,
}

pub fn run(context: &mut Context, Args { task, at }: Args) -> Result {
    let got = context.read(&Get { task, at })?;
    let (task, state) = (&got.task, &got.task.state);
    let blockers = task
        .blocked_by
        .iter()
        .map(|other| format!("{} {} ({})", other.id, excerpt(&other.title, 60), other.status));
    let more = vec![
        ("Blocked by", blockers.chain(task.more_blockers.then(|| "and more".into())).join("\n")),
        ("Runs", got.runs.iter().map(describe_run).join("\n")),
        ("Changed", format!("{}, in revision {}", words::time(state.updated_at), state.revision)),
    ];
    context.say(&words::details(task, &state.previous_attempts, more))
}

fn describe_run(run: &RunView) -> String {
    let signals = [
        run.signals.connection.then(|| "while connected".into()),
        run.signals.process.map(|process| format!("while process {} lives", process.pid)),
        run.signals.lease_ms.map(|millis| match millis {
            0 => "with no time limit".into(),
            _ => format!(
                "on a lease of {}",
                words::duration(std::time::Duration::from_millis(millis))
            ),
        }),
    ];
    let progress = run
        .progress
        .as_ref()
        .map(|value| value.as_str().map_or_else(|| value.to_string(), String::from));
    let who = format!("{} ({})", run.agent, if run.delegated { "delegated" } else { "claimant" });
    [who, words::name(run.status)]
        .into_iter()
        .chain(signals.into_iter().flatten())
        .chain(progress)
        .join(", ")
}
