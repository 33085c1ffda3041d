use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tasklane_core::Text;
use tasklane_core::protocol::{Describe, Outcome, TaskView};
use tasklane_runner::{Options, Progress, Runner, Verdict};

use super::import::Intent;
use crate::context::Context;
use crate::exit::{Exit, Result};
use crate::source::Source;
use crate::words::{self, BAD, BUSY, FAINT, GOOD, NEEDY};

/// Work through the list, running a command for each task
///
/// The command is given TASKLANE_LIST, TASKLANE_TASK, TASKLANE_TITLE, TASKLANE_RUN and
/// TASKLANE_SOCKET. Exit code 0 completes the task, and any other fails the attempt.
#[derive(clap::Args)]
pub struct Args {
    /// Import this plan first
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Begin the plan afresh, whatever the list holds
    #[arg(long, requires = "plan")]
    start_over: bool,
    /// At the end, tick the plan's boxes for the tasks that are completed
    #[arg(long, requires = "plan")]
    write_back: bool,
    /// How many tasks to run at once
    #[arg(long, short, default_value = "1", value_name = "N")]
    jobs: NonZeroUsize,
    /// Also take tasks for this role
    #[arg(long = "role", value_name = "ROLE", value_delimiter = ',')]
    roles: Vec<Text>,
    /// Take only tasks with this label
    #[arg(long = "label", value_name = "LABEL", value_delimiter = ',')]
    labels: Vec<Text>,
    /// The program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub fn run(context: &mut Context, args: Args) -> Result {
    let Args { plan, start_over, write_back, jobs, roles, labels, mut command } = args;
    let tick = |context: &mut Context| {
        let mut plans = plan.iter().filter(|_| write_back);
        plans.try_for_each(|plan| super::write_back::tick(context, plan).map(drop))
    };
    if let Some(plan) = &plan {
        let (source, intent) =
            (Source::path(context, plan)?, Intent { replace: start_over, ..Intent::default() });
        let report = super::import::import(context, &source, &intent)?;
        let list = context.fetch(&Describe { at: None })?;
        if list.outcome == Outcome::Finished {
            tick(context)?;
            let tally = words::tally(&context.read(&Describe { at: None })?);
            return context.say(&format!(
                "The plan is done: {tally}.\nTo start over, put `--start-over` before `--plan`."
            ));
        }
        context.say(&format!("{}\n", report.describe()))?;
    }
    context.fetch(&Describe { at: None })?;
    let (list, agent) = (context.list.clone(), format!("run-{}", std::process::id()).into());
    let options = Options {
        list,
        agent,
        slots: jobs,
        roles,
        labels,
        program: command.remove(0),
        arguments: command,
    };
    let runner = Runner::connect(context.worker_paths(), options)?;
    let began = Instant::now();
    let was_interrupted = work(context, &runner)?;

    // A daemon that was stopped meanwhile is not waited for.
    context.connection.close();
    tick(context)?;
    let list = context.read(&Describe { at: None })?;
    context.say(&format!(
        "\n{} after {}",
        words::tally(&list),
        words::duration(began.elapsed())
    ))?;
    let advice = match list.outcome {
        Outcome::Finished => return Ok(()),
        _ if was_interrupted => "Interrupted. The same command goes on from here.".into(),
        _ => words::advice(context, &list)?,
    };
    context.say(&advice)?;
    Err(Exit::Failed)
}

/// Says whether a signal cut the work short.
fn work(context: &Context, runner: &Runner) -> Result<bool> {
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    let (watcher, was_interrupted) = (signals.handle(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for _ in &mut signals {
                was_interrupted.store(true, Ordering::Relaxed);
                runner.quit();
            }
        });
        // The work goes on even if nobody reads of it.
        let result =
            runner.run(&|slot, task, progress| _ = context.say(&describe(slot, task, progress)));
        watcher.close();
        result
    })?;
    Ok(was_interrupted.into_inner())
}

fn describe(slot: usize, task: &TaskView, progress: Progress) -> String {
    let (style, word, detail) = match progress {
        Progress::Started => (BUSY, "● start", task.spec.title.to_string()),
        Progress::Ended { verdict, took } => match verdict {
            Verdict::Completed => (GOOD, "✓ done", format!("in {}", words::duration(took))),
            Verdict::Failed(reason) => {
                (BAD, "× failed", format!("attempt {}: {reason}", task.state.attempt))
            }
            Verdict::Released => (NEEDY, "○ released", String::new()),
            Verdict::Superseded(why) => (NEEDY, "! ignored", why.clone()),
        },
    };
    let rest = words::fit(format!("{:<4} {detail}", task.spec.id).trim_end(), 16);
    format!("{FAINT}[{slot}]{FAINT:#} {style}{word:<10}{style:#} {rest}")
}
