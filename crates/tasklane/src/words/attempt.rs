//! The record of an attempt.

use std::time::Duration;

use itertools::Itertools;
use tasklane_core::Text;
use tasklane_core::model::{Attempt, Cause, Denial, Details, Flag, Kept, Totals, Usage};

use super::{count, duration, line, name, time};

const FILES_SHOWN: usize = 10;
const COMMIT_DIGITS: usize = 12;

pub fn cause(cause: Cause) -> &'static str {
    match cause {
        Cause::CheckFailed => "the check failed",
        Cause::Conflict => "it conflicts with other work",
        Cause::UnresolvedConflict => "a conflict was left unresolved",
        Cause::SetUp => "the set-up failed",
        Cause::TimeLimit => "it reached the time limit",
        Cause::Silence => "the agent fell silent",
        Cause::NoReport => "the agent did not report",
        Cause::Crash => "it exited with an error",
        Cause::Outage => "an outage",
        Cause::Question => "the agent asked a question",
        Cause::GaveUp => "the agent gave up",
        Cause::GaveBack => "the agent gave the task back",
        Cause::SentBack => "the review sent the work back",
        Cause::Flagged => "the result was flagged",
        Cause::NeedsApproval => "the result needs approval",
        Cause::CannotLand => "the result cannot land",
        Cause::NotReady => "the task had more to wait for",
        Cause::Steered => "the agent had yet to read a message",
        Cause::Budget => "a budget was reached",
        Cause::Git => "git failed",
        Cause::Stopped => "interrupted",
        Cause::RunnerFault => "a fault of the runner",
        Cause::Forced => "by force",
        Cause::Other => "a cause that this release does not know",
    }
}

pub fn flag(flag: Flag) -> &'static str {
    match flag {
        Flag::NoChange => "changed nothing",
        Flag::DeletedTests => "deleted tests",
        Flag::ChangedCheck => "changed the check",
        Flag::Flaky => "flaky check",
        Flag::Unchecked => "not checked",
        Flag::SideWork => "work left on a side branch or in a stash",
        Flag::Protected => "changed a protected path",
        Flag::LargeFile => "added a large file",
        Flag::Secret => "added a file of secrets",
        Flag::NestedRepository => "has a nested repository",
        Flag::EscapingLink => "has a link out of the repository",
        Flag::SubmoduleWork => "has work inside a submodule",
        Flag::Other => "a flag that this release does not know",
    }
}

pub fn flags(flags: &[Flag]) -> String {
    flags.iter().map(|&each| flag(each)).join(", ")
}

/// "on the branch B" or "in PATH".
pub fn kept(kept: &Kept) -> String {
    match kept {
        Kept::Branch(branch) => format!("on the branch {}", line(branch)),
        Kept::Path(path) => format!("in {}", line(path)),
    }
}

pub fn commit(commit: &str) -> String {
    line(commit).chars().take(COMMIT_DIGITS).collect()
}

/// "2 (w1) failed, the check failed: 3 tests fail".
pub fn headline(record: &Attempt) -> String {
    let mut text = record.attempt.to_string();
    if let Some(agent) = &record.agent {
        text += &format!(" ({agent})");
    }
    text += &format!(" {}", name(record.outcome));
    if let Some(why) = record.details.cause {
        text += &format!(", {}", cause(why));
    }
    if record.approved {
        text += " (approved)";
    }
    if let Some(reason) = &record.reason {
        text += &format!(": {reason}");
    }
    text
}

/// The headline, and under it a line for each other thing that is on record.
pub fn attempt(record: &Attempt) -> String {
    let details = &record.details;
    let rows = [
        ("Time", times(record)),
        ("Reported", record.summary.as_deref().unwrap_or_default().into()),
        ("Commit", details.commit.as_deref().map(commit).unwrap_or_default()),
        ("Files", files(details)),
        ("Flags", flags(&details.flags)),
        ("Kept", details.kept.iter().map(kept).join(", ")),
        ("Denied", details.denied.iter().map(denial).join("\n")),
        ("Usage", details.usage.as_ref().map(usage).unwrap_or_default()),
    ];
    let mut text = headline(record).lines().join("\n    ");
    for (label, value) in rows.iter().filter(|(_, value)| !value.is_empty()) {
        text += &format!("\n  {label}: {}", value.lines().join("\n    "));
    }
    text
}

/// Empty if the one record says it all.
pub fn totals(totals: &Totals) -> String {
    if totals.attempts <= 1 {
        return String::new();
    }
    let mut parts = vec![count(totals.attempts as usize, "attempt")];
    if totals.work_ms > 0 {
        parts.push(format!("{} of work", millis(totals.work_ms)));
    }
    if totals.check_ms > 0 {
        parts.push(format!("{} of checks", millis(totals.check_ms)));
    }
    parts.extend(totals.usage.as_ref().map(usage));
    parts.join(", ")
}

fn times(record: &Attempt) -> String {
    let mut text = match record.started_at {
        Some(start) => {
            format!("{}, until {}", duration(record.ended_at.since(start)), time(record.ended_at))
        }
        None => time(record.ended_at),
    };
    if let Some(check_ms) = record.details.check_ms {
        text += &format!("; the check took {}", millis(check_ms));
    }
    text
}

fn files(details: &Details) -> String {
    let shown: Vec<&Text> = details.files.iter().take(FILES_SHOWN).collect();
    let changed = details.files.len().max(details.files_changed as usize);
    let names = shown.iter().map(|file| line(file)).join(", ");
    match changed - shown.len() {
        0 => names,
        _ if shown.is_empty() => changed.to_string(),
        more => format!("{names} and {more} more"),
    }
}

pub fn denial(denial: &Denial) -> String {
    match &denial.allow {
        Some(option) => line(&format!("{} (`{option}` would permit it)", denial.what)),
        None => line(&denial.what),
    }
}

pub fn usage(usage: &Usage) -> String {
    let parts = [
        usage.input_tokens.map(|tokens| format!("{tokens} tokens in")),
        usage.cached_tokens.map(|tokens| format!("{tokens} tokens cached")),
        usage.output_tokens.map(|tokens| format!("{tokens} tokens out")),
        usage.cost_usd.map(|cost| format!("${cost:.2}")),
    ];
    parts.into_iter().flatten().join(", ")
}

fn millis(millis: u64) -> String {
    duration(Duration::from_millis(millis))
}
