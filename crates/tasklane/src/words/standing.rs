//! Where a list stands, and why.

use itertools::Itertools;
use tasklane_core::model::Status;
use tasklane_core::protocol::{Description, WaitCause};

use super::{Address, FAINT, STRONG, line};

/// "3 of 8 completed, 1 in progress, 2 ready, 2 waiting".
pub fn tally(list: &Description) -> String {
    let of = |status| list.counts.of(status);
    let parts = [
        (of(Status::InProgress), "in progress"),
        (list.ready, "ready"),
        (list.waiting(), "waiting"),
        (of(Status::AwaitingApproval), "to approve"),
        (of(Status::OnHold), "on hold"),
        (of(Status::Abandoned), "dropped"),
        (of(Status::Rejected), "rejected"),
    ];
    let parts = parts
        .into_iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, what)| format!("{number} {what}"));
    let flags = [
        (list.settings.paused, "paused"),
        (list.settings.archived, "archived"),
        (list.settings.shared, "shared"),
    ];
    let flags = flags.into_iter().filter(|(is, _)| *is).map(|(_, flag)| flag.to_owned());
    let completed = format!("{} of {} completed", of(Status::Completed), list.counts.total());
    [completed].into_iter().chain(parts).chain(flags).join(", ")
}

/// The reason, and under it the command that would remove it.
pub fn cause(cause: &WaitCause, address: &Address) -> String {
    let command = cause.command.as_ref().map(|command| address.after(command));
    let command =
        command.map(|command| format!("\n    {FAINT}${FAINT:#} {STRONG}{command}{STRONG:#}"));
    format!("  {}{}", line(&cause.reason), command.unwrap_or_default())
}
