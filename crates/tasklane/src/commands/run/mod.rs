mod args;
mod branch;
mod detach;
mod dry_run;
mod needs;
mod notify;
mod progress;
mod settings;
mod signals;
mod status_lines;
mod summary;
mod tally;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tasklane_core::Text;
use tasklane_core::model::Status;
use tasklane_core::protocol::{Describe, Find, Outcome};
use tasklane_git::Unmerged;
use tasklane_runner::coordinator::Notice;
use tasklane_runner::{Observation, Options, Runner, with_git};

pub use self::args::Args;
use self::notify::Notifier;
use self::progress::Progress;
use self::summary::Summary;
use self::tally::Tally;
use super::import::{self, Intent};
use crate::context::Context;
use crate::exit::{Exit, Result};
use crate::source::Source;
use crate::words;

/// The closing advice is not worth keeping anyone waiting for longer.
const ADVICE_GIT_TIMEOUT: Duration = Duration::from_secs(10);

pub fn run(context: &mut Context, args: Args) -> Result {
    if args.agents.is_empty() && args.command.is_empty() {
        let hint = "Name an agent with `--agent`, or put a command after `--`.";
        return Err(Exit::usage("there is nothing to run", hint));
    }
    if args.detach {
        return detach::start(context, &args);
    }
    if args.detached {
        detach::leave_terminal();
    }
    let deadline = args.deadline.and_then(|left| SystemTime::now().checked_add(left));
    let options = Arc::new(settings::options(context, &args)?);
    let source = args.plan.as_ref().map(|plan| Source::path(context, plan)).transpose()?;
    let intent = Intent {
        replace: args.start_over,
        order: args.order,
        optional: args.optional,
        is_for_run: true,
        ..Intent::default()
    };
    if args.dry_run {
        return dry_run::show(context, &options, source.as_ref().map(|source| (source, &intent)));
    }
    let runner = Runner::new(context.worker_paths(), options.clone())?;
    settings::install_plugins(context, &options)?;
    if let Some(source) = &source {
        let report = import::import(context, source, &intent)?;
        let list = context.fetch(&Describe { at: None })?;
        if list.outcome == Outcome::Finished && !args.follow {
            return tell_plan_is_done(context, &options, &args);
        }
        // The work goes on even if nobody reads of it.
        _ = context.say(&format!("{}\n", report.describe()));
    } else if !args.follow {
        context.fetch(&Describe { at: None })?;
    }
    if let Some(repository) = options.repository.as_ref().filter(|_| args.branch.is_none()) {
        branch::remember(context, repository.branch())?;
    }
    _ = context.say(&settings::describe(&options));
    tell_of_other_workers(context);
    work(context, runner, &options, &args, deadline)
}

fn work(
    context: &mut Context,
    runner: Runner,
    options: &Arc<Options>,
    args: &Args,
    deadline: Option<SystemTime>,
) -> Result {
    let notify = args.notify.as_ref().unwrap_or(&context.config.run.notify);
    let notifier = Notifier::start(context, options, notify);
    let progress = Progress::new(context, options, args);
    let tally = Mutex::new(Tally::new());
    let observe = |observation: Observation| {
        if let Observation::Notice(notice) = &observation {
            tally.lock().observe(notice);
            notifier.observe(notice);
        }
        let is_ready = matches!(observation, Observation::Notice(Notice::Ready));
        progress.observe(observation);
        if is_ready && args.detached {
            detach::report_ready();
        }
    };
    let (conclusion, interruption) =
        signals::while_listening(runner.halt_handle(), &progress, deadline, || {
            runner.run(&observe)
        })?;
    progress.finish();

    // A daemon that was stopped meanwhile is not waited for.
    context.connection.close();
    let tally = tally.into_inner();
    let unmerged = unmerged(context, options);
    let run = summary::Run { options, tally: &tally, unmerged: unmerged.as_ref(), interruption };
    let summary = Summary::gather(context, &run, conclusion);
    match &summary {
        Ok(_) => write_back(context, args, unmerged.as_ref()),
        Err(_) => _ = context.say(&run.after_error()),
    }
    notifier.finish(&summary);
    summary?.tell(context)
}

fn tell_plan_is_done(context: &mut Context, options: &Options, args: &Args) -> Result {
    let unmerged = unmerged(context, options);
    write_back(context, args, unmerged.as_ref());
    let tally = words::tally(&context.read(&Describe { at: None })?);
    context.say(&format!(
        "The plan is done: {tally}.\nTo start over, put `--start-over` before `--plan`."
    ))?;
    context.say(&summary::merge_advice(options, unmerged.as_ref()))
}

fn unmerged(context: &Context, options: &Options) -> Option<Unmerged> {
    let repository = options.repository.as_ref()?;
    let limit = options.git_timeout.unwrap_or(Duration::MAX).min(ADVICE_GIT_TIMEOUT);
    match with_git(&context.paths, Some(limit), |git| repository.unmerged(git)) {
        Ok(unmerged) => unmerged,
        Err(error) => {
            let branch = words::quoted(repository.branch());
            let why = words::line(&error.message);
            _ = context.say(&format!(
                "`git log ..{branch}` shows what has landed, which cannot be told now: {why}"
            ));
            None
        }
    }
}

/// The run's work stands whatever becomes of the plan's file, so a failure here is only told of.
fn write_back(context: &mut Context, args: &Args, unmerged: Option<&Unmerged>) {
    let Some(plan) = args.plan.as_deref().filter(|_| args.write_back) else { return };
    let obstacle = if unmerged.is_some_and(|unmerged| unmerged.changes_plan) {
        "the branch changes it too, and git would then refuse the merge".to_owned()
    } else {
        match super::write_back::tick(context, plan) {
            Err(Exit::Refused(error)) => error.message,
            _ => return,
        }
    };
    _ = context.suggest(&not_ticked(plan, &obstacle));
}

fn not_ticked(plan: &Path, obstacle: &str) -> String {
    let plan = words::quoted(&plan.to_string_lossy());
    format!(
        "{plan} is not ticked: {}. Run `tasklane write-back {plan}` later.",
        words::line(obstacle)
    )
}

/// A run that waits for them would seem to hang.
fn tell_of_other_workers(context: &mut Context) {
    let find = Find { status: vec![Status::InProgress], blockers: Some(0), ..Find::default() };
    let tasks = context.fetch(&find).map(|page| page.tasks).unwrap_or_default();
    let ids: Vec<Text> = tasks.iter().map(|task| task.spec.id.clone()).collect();
    if !ids.is_empty() {
        _ = context.say(&format!(
            "In progress elsewhere: {}. This run waits for that, and takes over from a worker that the daemon finds gone.",
            words::some(&ids)
        ));
    }
}
