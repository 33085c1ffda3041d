//! What an import did, or would do.

use itertools::Itertools;
use serde::Serialize;
use tasklane_core::Text;
use tasklane_core::protocol::Edited;

use super::{NEEDY, count, line, quoted, some};

const REMARKS_SHOWN: usize = 50;

/// With `--json`, the protocol's result and these fields.
#[derive(Serialize)]
pub struct Report {
    pub source: Text,
    pub format: String,
    pub tasks: usize,
    /// Of those, how many the file says are completed.
    pub done: usize,
    pub phases: usize,
    pub added: usize,
    pub changed: Vec<Text>,
    /// Those of them that the file asks for again.
    pub reopened: Vec<Text>,
    pub removed: Vec<Text>,
    /// The list to which the plan before went.
    pub archived: Option<Text>,
    pub remarks: Vec<String>,
    pub dry_run: bool,
    #[serde(skip)]
    pub could_widen: bool,
    #[serde(flatten)]
    pub result: Edited,
}

impl Report {
    pub fn describe(&self) -> String {
        let phases = if self.phases > 0 {
            format!(" in {}", count(self.phases, "phase"))
        } else {
            String::new()
        };
        let mut lines = vec![format!(
            "Read {} as {}: {}{phases}, {} done.",
            line(&self.source),
            self.format,
            count(self.tasks, "task"),
            self.done
        )];
        lines.extend(
            self.remarks
                .iter()
                .take(REMARKS_SHOWN)
                .map(|remark| format!("  {NEEDY}{}{NEEDY:#}", line(remark))),
        );
        let unshown = self.remarks.len().checked_sub(REMARKS_SHOWN + 1);
        lines.extend(unshown.map(|more| format!("  and {} more, which `--json` lists", more + 1)));
        let (moves, is) =
            if self.dry_run { ("would move", "would be") } else { ("has moved", "is") };
        let archive = |name: &Text| {
            format!("The finished plan before it {moves} to the archived list {}.", quoted(name))
        };
        lines.extend(self.archived.as_ref().map(archive));

        let changes = [
            (self.added > 0).then(|| format!("{} added", count(self.added, "task"))),
            (!self.changed.is_empty()).then(|| format!("{} changed", some(&self.changed))),
            (!self.reopened.is_empty()).then(|| format!("{} reopened", some(&self.reopened))),
            (!self.removed.is_empty()).then(|| format!("{} removed", some(&self.removed))),
        ];
        lines.push(match changes.into_iter().flatten().join("; ") {
            none if none.is_empty() => format!("No task {is} changed."),
            changes if self.dry_run => format!("Without `--dry-run`: {changes}."),
            changes => format!("{changes}."),
        });
        lines.extend(self.outlook());
        lines.join("\n")
    }

    fn outlook(&self) -> Option<String> {
        let outlook = self.result.outlook.as_ref().filter(|outlook| outlook.open > 0)?;
        let (open, chain) = (outlook.open, outlook.longest_chain);
        let mut text = format!(
            "{} of {open} open can start now, and the longest chain is {chain}.",
            outlook.ready
        );
        if open > 3 && 4 * chain >= 3 * open && self.could_widen {
            text += "\nThat is nearly in series. To widen it, put [P] before the tasks that can run beside their \
                     neighbours, or import it with `--order phases`.";
        }
        Some(text)
    }
}
