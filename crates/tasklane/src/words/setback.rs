//! Why an attempt did not complete its task. A person reads this, and so does the next attempt's agent.
//!
//! The first line stands by itself, as it is all that some views show.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use tasklane_core::excerpt;
use tasklane_git::{Finding, FindingKind, Snapshot};
use tasklane_runner::Options;
use tasklane_runner::coordinator::{Failure, FailureStatus, Setback};

use super::{line, outage, quoted};

const PATHS_SHOWN: usize = 20;

pub fn setback(options: &Options, setback: &Setback) -> String {
    match setback {
        Setback::Child(failure) => match &failure.agent {
            Some(agent) => child_failure(&format!("the agent {agent}"), failure),
            None => child_failure("the command", failure),
        },
        Setback::SetUp(failure) | Setback::BrokeSetUp(failure) => set_up_failure(options, failure),
        Setback::Check { failure, left_out } if left_out.is_empty() => {
            check_failure(options, failure)
        }
        Setback::Check { failure, left_out } => format!(
            "{}\nThe check did not see these ignored or copied files, which never land: {}",
            check_failure(options, failure),
            paths(left_out)
        ),
        Setback::Conflict(files) => {
            format!("its work conflicts with that of other tasks in {}", paths(files))
        }
        Setback::Unresolved(conflicts) => {
            let files: Vec<PathBuf> =
                conflicts.iter().map(|conflict| conflict.path.clone()).collect();
            format!("it left the conflicts in {} unresolved", paths(&files))
        }
        Setback::Flagged(snapshot) => flagged(snapshot),
        Setback::NeedsApproval(snapshot) => needs_approval(snapshot),
        Setback::CannotLand(snapshot) => cannot_land(snapshot),
        Setback::NotReady(error) | Setback::Fatal(error) => error.message.clone(),
        Setback::GivenBackTooOften(times) => format!("its worker gave it back {times} times"),
        Setback::Git(error) => format!("{error}\n{}", error.remedy()),
        Setback::ReaperKilled => "the process that watched over its programs was killed".into(),
        Setback::Outage(inner) => {
            format!("not counted, as every attempt was failing: {}", self::setback(options, inner))
        }
        Setback::ServiceOutage(reported) => {
            format!("{}\n{}", outage::cause(reported), reported.said)
        }
        Setback::Budget(budget) => {
            format!("the run reached its {}", outage::budget_option(*budget))
        }
        Setback::Steered => "it reported before it had read what the user said".into(),
        Setback::Stopped => "the runner was stopped".into(),
    }
}

pub fn check_failure(options: &Options, failure: &Failure) -> String {
    script_failure("the check", options.check.as_deref(), failure)
}

pub fn set_up_failure(options: &Options, failure: &Failure) -> String {
    script_failure("the set-up", options.set_up.as_deref(), failure)
}

fn script_failure(what: &str, script: Option<&str>, failure: &Failure) -> String {
    let script = excerpt(script.unwrap_or_default(), 100);
    let output = &failure.output;
    let how = match (failure.status, &output.headline) {
        (FailureStatus::Code(_), Some(headline)) => format!("failed: {headline}"),
        (FailureStatus::Code(code), None) => {
            format!("failed with exit code {code}, and printed nothing")
        }
        (status, _) => ending(status),
    };
    let first = format!("{what} `{script}` {how}");
    if first.ends_with(output.text.trim()) { first } else { format!("{first}\n{}", output.text) }
}

fn child_failure(who: &str, failure: &Failure) -> String {
    format!("{who} {}\n{}", ending(failure.status), failure.output.text).trim_end().into()
}

fn ending(status: FailureStatus) -> String {
    match status {
        FailureStatus::NoReport => "exited without a report".into(),
        FailureStatus::Code(code) => format!("exited with code {code}"),
        FailureStatus::Signal(signal) => match signal_hook::low_level::signal_name(signal) {
            Some(name) => format!("was killed by {name}"),
            None => format!("was killed by signal {signal}"),
        },
        FailureStatus::Silent(silence) => {
            format!(
                "was stopped, as it twice gave no sign for {}",
                humantime::format_duration(silence)
            )
        }
        FailureStatus::TimedOut(limit) => {
            format!("was stopped at its time limit of {}", humantime::format_duration(limit))
        }
    }
}

fn flagged(snapshot: &Snapshot) -> String {
    if snapshot.findings.is_empty() {
        return no_change(snapshot);
    }
    let first = format!("its result {}", snapshot.findings.iter().map(finding).join("; it "));
    let remedies = snapshot.findings.iter().map(|found| remedy(found.kind)).unique();
    [first.as_str()].into_iter().chain(remedies).join("\n")
}

fn no_change(snapshot: &Snapshot) -> String {
    let mut lines = vec![
        "it was reported as done, but nothing in its directory has changed".to_owned(),
        "Do the work there. If the task needs no change, say why in the summary.".to_owned(),
    ];
    if !snapshot.left_out.is_empty() {
        lines.push(format!(
            "These are ignored or copied, and never land: {}",
            paths(&snapshot.left_out)
        ));
    }
    if !snapshot.checkout_changes.is_empty() {
        lines.push(format!(
            "Meanwhile these changed in the user's own checkout, where no work counts: {}",
            paths(&snapshot.checkout_changes)
        ));
    }
    lines.join("\n")
}

fn needs_approval(snapshot: &Snapshot) -> String {
    let found = snapshot.findings.iter();
    let found = found.filter(|found| found.kind.needs_approval());
    let mut text = format!("its result {}", found.map(finding).join("; it "));
    if let Some(patch) = &snapshot.patch {
        text += &format!("\nThe whole diff is in {}", quoted(&patch.to_string_lossy()));
    }
    text
}

fn cannot_land(snapshot: &Snapshot) -> String {
    let is_cause =
        |found: &&Finding| found.kind.never_lands() || found.kind == FindingKind::SideWork;
    let causes = snapshot.findings.iter().filter(is_cause);
    let first =
        format!("its result cannot land, as it {}", causes.clone().map(finding).join("; it "));
    [first.as_str()].into_iter().chain(causes.map(|found| remedy(found.kind))).join("\n")
}

fn finding(finding: &Finding) -> String {
    let what = match finding.kind {
        FindingKind::DeletedTests => "deletes test files",
        FindingKind::ChangedCheckConfig => "changes how the check is built or configured",
        FindingKind::SideWork => "lacks work that is only in a stash or on another branch",
        FindingKind::ChangedCheckScript => "edits the script that the check runs",
        FindingKind::Protected => "changes a protected path",
        FindingKind::LargeFile => "adds a file of over 10 MB",
        FindingKind::Secret => "adds a file of secrets",
        FindingKind::NestedRepository => "has a git repository of its own",
        FindingKind::EscapingLink => "has a link that leads out of the repository",
        FindingKind::SubmoduleWork => "has work inside a submodule",
    };
    format!("{what} ({})", paths(&finding.paths))
}

fn remedy(kind: FindingKind) -> &'static str {
    match kind {
        FindingKind::DeletedTests | FindingKind::ChangedCheckConfig => {
            "Undo that, or if the task needs it, say why in the summary. It then lands with a flag."
        }
        FindingKind::ChangedCheckScript
        | FindingKind::Protected
        | FindingKind::LargeFile
        | FindingKind::Secret => {
            "Undo that, or if the task needs it, say why in the summary. It then waits for a person's approval."
        }
        FindingKind::SideWork => {
            "Only the files in the directory land. Bring that work into them, or say in the summary why it is not needed."
        }
        FindingKind::NestedRepository => {
            "Remove its `.git`, so that its files land as ordinary ones."
        }
        FindingKind::EscapingLink => "Remove the link.",
        FindingKind::SubmoduleWork => {
            "That work must be undone, or pushed to the submodule's own repository by a person."
        }
    }
}

pub fn paths(paths: &[impl AsRef<Path>]) -> String {
    let shown = paths
        .iter()
        .take(PATHS_SHOWN)
        .map(|path| line(&path.as_ref().to_string_lossy()))
        .join(", ");
    match paths.len().saturating_sub(PATHS_SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
