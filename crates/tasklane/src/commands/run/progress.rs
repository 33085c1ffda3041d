//! What a run says while it lasts.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anstyle::Style;
use itertools::Itertools;
use tasklane_agents::Stream;
use tasklane_core::Text;
use tasklane_core::model::{Attempt, Cause, Ending, Status};
use tasklane_git::{Kept, Prepared};
use tasklane_runner::coordinator::{Assignment, Ended, Halt, Notice, Step, Unrecorded};
use tasklane_runner::{Observation, Options};

use super::args::Args;
use super::status_lines::StatusLines;
use super::tally::{is_done, notable_flags};
use crate::context::Context;
use crate::words::{self, BAD, BUSY, FAINT, GOOD, NEEDY};

pub struct Progress<'a> {
    options: &'a Options,
    status_lines: Option<StatusLines>,
    is_silent: bool,
    /// Children's output is passed on.
    echoes: bool,
}

impl<'a> Progress<'a> {
    pub fn new(context: &Context, options: &'a Options, args: &Args) -> Self {
        let status_lines =
            if context.json || args.verbose { None } else { StatusLines::new(context) };
        let is_plain = options.workers().all(|worker| worker.agent().is_none());
        let echoes = args.verbose || (is_plain && status_lines.is_none() && !args.detached);
        Self { options, status_lines, is_silent: context.json, echoes }
    }

    pub fn observe(&self, observation: Observation) {
        match observation {
            Observation::Notice(notice) => self.tell(notice),
            Observation::Printed { slot, is_child, stream, bytes } => match &self.status_lines {
                Some(lines) => lines.show(slot, bytes),
                None if !(self.echoes && is_child) => {}
                None if stream == Stream::Output && !self.is_silent => {
                    echo(io::stdout().lock(), bytes)
                }
                None => echo(io::stderr().lock(), bytes),
            },
            Observation::WaitingForAnotherRunner => {
                self.say("Waiting for another runner, which is using the branch.")
            }
        }
    }

    fn tell(&self, notice: Notice) {
        match notice {
            Notice::Prepared(prepared) => self.tell_of_branch(&prepared),
            Notice::CheckFails(failure) => self.warn(
                "The check fails before any work, so no task can be completed until one fixes that:",
                &words::check_failure(self.options, &failure),
            ),
            Notice::Ready => self.end_line(None),
            Notice::Began(assignment) => self.begin(&assignment),
            Notice::Step(slot, step) => self.step(slot, step),
            Notice::Kept { task, places, left_out } => self.say(&kept(&task, &places, &left_out)),
            Notice::Ended(ended) => self.end(&ended),
            Notice::Paused(task, pause) => {
                let pause = humantime::format_duration(pause);
                self.say(&format!("Pausing for {pause}, as {task} failed quickly and without a report."));
            }
            Notice::Outage(setback) => {
                let waits = self.options.backoff.is_some_and(|policy| !policy.patience.is_zero());
                let what = if waits { "Backing off, to try again with one slot" } else { "Starting no more" };
                self.warn(
                    &format!("Every attempt is failing, which costs the tasks nothing. {what}:"),
                    &words::setback(self.options, &setback),
                );
            }
            Notice::ServiceOutage { outage, pause, fallback, .. } => self.warn(
                &words::outage::pause(&outage, pause, fallback.as_ref()),
                &outage.said,
            ),
            Notice::Spent(usage) => {
                if let Some(lines) = &self.status_lines {
                    lines.show_usage(&words::attempt::usage(&usage));
                }
            }
            Notice::Refunded(task, record) => {
                if !record.outcome.is_failure() {
                    self.say(&format!("Attempt {} of {task} no longer counts as a failure.", record.attempt));
                }
            }
            Notice::NotClosed(task, error) => {
                self.say(&words::line(&format!("The directory of {task} stays as it is, since {error}")))
            }
        }
    }

    fn tell_of_branch(&self, prepared: &Prepared) {
        let Some(repository) = &self.options.repository else { return };
        let base = prepared.base.as_ref().map(|base| format!(", which is built on {base}"));
        let branch = repository.branch();
        self.say(&words::line(&format!(
            "Results go to the branch {branch}{}.",
            base.unwrap_or_default()
        )));
        for remark in &prepared.remarks {
            self.say(&words::line(&remark.to_string()));
        }
    }

    fn begin(&self, assignment: &Assignment) {
        let (slot, spec) = (assignment.slot, &assignment.task.spec);
        match &self.status_lines {
            Some(lines) => lines.begin(Some(slot), &format!("[{slot}] {} {}", spec.id, spec.title)),
            None => self.say_of(assignment, BUSY, "● start", &spec.title),
        }
    }

    fn step(&self, slot: Option<usize>, step: Step) {
        let Some(lines) = &self.status_lines else { return };
        if slot.is_none() {
            lines.begin(None, "Before any work");
        }
        let doing = match step {
            Step::SettingUp => "setting up",
            Step::Working => "working",
            Step::WaitingForService => "waiting for its agent's service",
            Step::Queued => "waiting for its turn to be checked",
            Step::Checking => "checking",
        };
        lines.show(slot, doing.as_bytes());
    }

    fn end(&self, ended: &Ended) {
        let (style, word, detail) = match &ended.record {
            Ok(record) => outcome(ended, record),
            Err(Unrecorded::Gone) => {
                (NEEDY, "○ stopped", "the list no longer has this attempt".into())
            }
            Err(Unrecorded::Error(error)) => (BAD, "× error", error.message.clone()),
        };
        self.end_line(Some(ended.assignment.slot));
        self.say_of(&ended.assignment, style, word, detail.lines().next().unwrap_or_default());
    }

    fn end_line(&self, slot: Option<usize>) {
        if let Some(lines) = &self.status_lines {
            lines.end(slot);
        }
    }

    pub fn tell_of_halt(&self, halt: Halt, is_ctrl_c: bool) {
        self.say(match halt {
            Halt::Drain => {
                "Finishing what is running. Ctrl-C again stops it, and releases its tasks."
            }
            Halt::Stop if is_ctrl_c => "Stopping what is running. Ctrl-C again kills it.",
            Halt::Stop => "Stopping what is running. What has not ended in 5 s is killed.",
            Halt::Kill => "Killing what is running.",
        });
    }

    pub fn finish(self) {
        if let Some(lines) = &self.status_lines {
            lines.finish();
        }
    }

    fn warn(&self, headline: &str, failure: &str) {
        self.say(&format!("{NEEDY}{headline}{NEEDY:#}\n  {}", words::block(failure, 2)));
    }

    fn say_of(&self, assignment: &Assignment, style: Style, word: &str, detail: &str) {
        let rest = words::fit(format!("{:<4} {detail}", assignment.id()).trim_end(), 16);
        self.say(&format!(
            "{FAINT}[{}]{FAINT:#} {style}{word:<10}{style:#} {rest}",
            assignment.slot
        ));
    }

    fn say(&self, text: &str) {
        match &self.status_lines {
            Some(lines) => lines.print_above(text),
            None if self.is_silent => {}
            None => _ = anstream::stdout().write_all(format!("{text}\n").as_bytes()),
        }
    }
}

fn outcome(ended: &Ended, record: &Attempt) -> (Style, &'static str, String) {
    if is_done(record) {
        return done(ended, record);
    }
    let reason = record.reason.as_deref().unwrap_or_default();
    let with_reason =
        |what: &str| if reason.is_empty() { what.into() } else { format!("{what}: {reason}") };
    // The task may have been claimed again already, and then its status tells nothing of this attempt.
    let state =
        ended.task.as_ref().map(|task| &task.state).filter(|state| state.attempt == record.attempt);
    let hold_reason = state.and_then(|state| state.hold_reason.as_deref()).unwrap_or(reason);
    match (record.details.cause, state.map(|state| state.status)) {
        (Some(Cause::Forced), _) => (NEEDY, "○ stopped", "someone completed it by force".into()),
        (None, Some(status))
            if record.outcome == Ending::Withdrawn && status != Status::Pending =>
        {
            (NEEDY, "○ stopped", with_reason(&format!("it is now {status}")))
        }
        (None, _) => {
            (NEEDY, "○ stopped", with_reason(&format!("it was {}", words::name(record.outcome))))
        }
        (Some(Cause::NeedsApproval), _) => (NEEDY, "? approve", reason.into()),
        (_, Some(Status::OnHold)) => (NEEDY, "! on hold", hold_reason.into()),
        _ if record.outcome.is_failure() => {
            (BAD, "× failed", with_reason(&format!("attempt {}", record.attempt)))
        }
        (Some(Cause::Question), _) => (NEEDY, "! on hold", reason.into()),
        (Some(Cause::SentBack), _) => (NEEDY, "○ released", with_reason("sent back")),
        (Some(Cause::GaveBack), _) => (NEEDY, "○ released", with_reason("by its worker")),
        _ => (NEEDY, "○ released", reason.into()),
    }
}

fn done(ended: &Ended, record: &Attempt) -> (Style, &'static str, String) {
    let title = &ended.assignment.task.spec.title;
    let took = words::duration(record.ended_at.since(record.started_at.unwrap_or(record.ended_at)));
    match &notable_flags(record)[..] {
        [] => (GOOD, "✓ done", format!("{title} ({took})")),
        // They come first, as the line may be cut short.
        flags => {
            (NEEDY, "✓ flagged", format!("{}: {title} ({took})", words::attempt::flags(flags)))
        }
    }
}

fn kept(task: &Text, places: &[Kept], left_out: &[PathBuf]) -> String {
    let places = places.iter().map(|kept| words::line(&kept.to_string())).join(" and ");
    match left_out {
        [] => format!("Work on {task} that will not land is set aside {places}"),
        files => format!(
            "{task} changed ignored or copied files, which do not land: {}. What did not land is kept {places}",
            words::paths(files)
        ),
    }
}

fn echo(mut to: impl Write + IsTerminal, bytes: &[u8]) {
    _ = match to.is_terminal() {
        true => to.write_all(words::output(bytes).as_bytes()),
        false => to.write_all(bytes),
    };
    _ = to.flush();
}
