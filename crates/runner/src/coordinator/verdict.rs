//! What may land.

use tasklane_core::model::Flag;
use tasklane_git::{FindingKind, Snapshot};

use super::assignment::Assignment;
use super::setback::Setback;

fn flag_of(kind: FindingKind) -> Flag {
    match kind {
        FindingKind::DeletedTests => Flag::DeletedTests,
        FindingKind::ChangedCheckConfig | FindingKind::ChangedCheckScript => Flag::ChangedCheck,
        FindingKind::SideWork => Flag::SideWork,
        FindingKind::Protected => Flag::Protected,
        FindingKind::LargeFile => Flag::LargeFile,
        FindingKind::Secret => Flag::Secret,
        FindingKind::NestedRepository => Flag::NestedRepository,
        FindingKind::EscapingLink => Flag::EscapingLink,
        FindingKind::SubmoduleWork => Flag::SubmoduleWork,
    }
}

pub(super) fn flags(snapshot: &Snapshot, assignment: &Assignment) -> Vec<Flag> {
    let mut flags: Vec<Flag> = snapshot.findings.iter().map(|found| flag_of(found.kind)).collect();
    let is_review = assignment.task.spec.reviews.is_some();
    if snapshot.files.is_empty() && flags.is_empty() && !is_review {
        flags.push(Flag::NoChange);
    }
    flags.sort();
    flags.dedup();
    flags
}

/// Why the result may not go on to the check, if it may not.
pub(super) fn objection(snapshot: &Snapshot, assignment: &Assignment) -> Option<Setback> {
    if !snapshot.unresolved.is_empty() {
        return Some(Setback::Unresolved(snapshot.unresolved.clone()));
    }
    let flags = flags(snapshot, assignment);
    let is_approved = assignment.is_approved(&snapshot.digest);
    let is_news = flags.iter().any(|&flag| !assignment.was_told_of(flag));
    // A command cannot be told anything: it would only do the same again.
    if assignment.is_agent() && is_news && !is_approved {
        return Some(Setback::Flagged(snapshot.clone().into()));
    }
    // Only an agent that has other work to show, and was told, can be taken to have given that up.
    let is_work_elsewhere =
        flags.contains(&Flag::SideWork) && (snapshot.files.is_empty() || !assignment.is_agent());
    let kinds = || snapshot.findings.iter().map(|found| found.kind);
    if is_work_elsewhere || kinds().any(FindingKind::never_lands) {
        return Some(Setback::CannotLand(snapshot.clone().into()));
    }
    if kinds().any(FindingKind::needs_approval) && !is_approved {
        return Some(Setback::NeedsApproval(snapshot.clone().into()));
    }
    None
}
