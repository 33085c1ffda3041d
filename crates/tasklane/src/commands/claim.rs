use std::time::{Duration, Instant};

use itertools::Itertools;
use tasklane_core::Text;
use tasklane_core::protocol::{Briefing, Claim, Claimed};

use crate::context::{Context, is_person};
use crate::exit::{Exit, Result};
use crate::held;
use crate::options::{millis, parse_duration};
use crate::words;

/// Take the next ready task, or the one that you name
///
/// A script passes `--pid $$`, so that its task is offered again if it dies. A claim made at a
/// terminal never expires. Any other lasts for an hour after the last call with its run.
#[derive(clap::Args)]
pub struct Args {
    /// An id or an exact title
    task: Option<Text>,
    /// Who claims [default: as for --as]
    #[arg(long)]
    agent: Option<Text>,
    /// Also take tasks for this role
    #[arg(long = "role", value_name = "ROLE", value_delimiter = ',')]
    roles: Vec<Text>,
    /// Take only tasks with this label
    #[arg(long = "label", value_name = "LABEL", value_delimiter = ',')]
    labels: Vec<Text>,
    /// Wait for a task, unless the list is finished or stuck
    #[arg(long, conflicts_with = "task")]
    wait: bool,
    /// Wait only while some task is in progress
    #[arg(long, conflicts_with = "task")]
    until_idle: bool,
    /// Wait even if the list is finished, stuck or not yet made
    #[arg(long, conflicts_with_all = ["task", "until_idle"])]
    follow: bool,
    /// Wait, but for no longer than this
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, conflicts_with = "task")]
    timeout: Option<Duration>,
    /// Give the task back when this process exits
    #[arg(long)]
    pid: Option<u32>,
    /// Give the task back after this long without a call; 0 is never
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    lease: Option<Duration>,
    /// Check a delegated run's work yourself before the task is completed
    #[arg(long)]
    verify: bool,
}

pub fn run(context: &mut Context, args: Args) -> Result {
    let Args { task, agent, roles, labels, wait, until_idle, follow, timeout, pid, lease, verify } =
        args;
    let wait_ms = timeout.map(millis).or((wait || until_idle || follow).then_some(u64::MAX));
    let lease_ms = lease.map(millis).or((is_person() && pid.is_none()).then_some(0));
    let claim = Claim {
        agent,
        task,
        roles,
        labels,
        wait_ms,
        follow,
        until_idle,
        lease_ms,
        pid,
        verify,
        briefing: true,
        ..Claim::default()
    };
    context.connection.deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let claimed = context.change(&claim)?;
    let Claimed { task: Some(task), run: Some(run), .. } = &claimed else {
        context.hand_over(&claimed.messages)?;
        context.advise(|outcome| outcome == claimed.outcome)?;
        return Err(Exit::Unclaimed(claimed.outcome));
    };
    let id = &task.spec.id;
    let mut briefing = claimed.briefing.clone().unwrap_or_default();
    briefing.guidance.retain(|message| !claimed.messages.contains(message));
    let more = vec![
        ("Guidance", words::guidance(&briefing.guidance)),
        ("Results", results(&briefing)),
        ("Run", run.to_string()),
    ];
    context.say(&words::details(task, &briefing.attempts, more))?;
    context.hand_over(&claimed.messages)?;
    let with_run = match is_person() {
        true => held::remember(context, id.clone(), task.spec.title.clone(), run.clone())
            .map(|()| String::new())?,
        false => format!(" --run {run}"),
    };
    let done = context.address.after(&format!("tasklane done {id}{with_run}"));
    context.say(&format!("\nWhen it is finished: {done}"))
}

fn results(briefing: &Briefing) -> String {
    let results = briefing.inputs.iter().filter_map(|input| {
        Some(format!("{}: {}", input.id, words::model::result(input)?.lines().join("\n  ")))
    });
    results.chain(briefing.more_inputs.then(|| "and those of more tasks".into())).join("\n")
}
