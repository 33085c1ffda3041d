//! A list in a few lines, for a model's context.

use itertools::Itertools;

use super::{Key, List, Shelf};
use crate::model::Status;
use crate::protocol::{DigestText, Outcome};
use crate::{excerpt, limits};

const ENTRIES: usize = 5;
const ENTRY_CHARS: usize = 108;
const SECTIONS: usize = 5;
const GOAL_CHARS: usize = 500;
/// The fixed words, the numbers and the name of the list.
const FRAME_CHARS: usize = 500 + limits::NAME_CHARS;

const _: () = assert!(
    SECTIONS * ENTRIES * (ENTRY_CHARS + "\n- ".len()) + GOAL_CHARS + FRAME_CHARS
        <= limits::DIGEST_CHARS
);

impl List {
    pub(super) fn digest(&self) -> DigestText {
        let summary = self.summary();
        let (name, revision, counts) = (&self.name, self.revision, summary.counts());
        let (completed, total) = (counts.of(Status::Completed), counts.total());
        let mut lines = vec![format!(
            "tasklane list {name}, revision {revision}: {completed}/{total} completed."
        )];
        let goal = self.settings.goal.iter().map(|goal| one_line(goal, GOAL_CHARS));
        lines.extend(goal.map(|goal| format!("Goal: {goal}")));
        let sections: [_; SECTIONS] = [
            ("In progress", Shelf::Status(Status::InProgress)),
            ("Ready", Shelf::Ready),
            ("Awaiting approval", Shelf::Status(Status::AwaitingApproval)),
            ("On hold", Shelf::Status(Status::OnHold)),
            ("Blocked", Shelf::Status(Status::Pending)),
        ];
        for (heading, shelf) in sections.into_iter().filter(|(_, shelf)| self.shelf_len(*shelf) > 0)
        {
            lines.push(format!("{heading} ({}):", self.shelf_len(shelf)));
            let entries = self.shelf(shelf).take(ENTRIES).map(|key| self.digest_entry(key));
            lines.extend(entries.map(|entry| format!("- {}", one_line(&entry, ENTRY_CHARS))));
        }
        let advice = match self.outcome() {
            Outcome::Finished => "No task is open.",
            _ if summary.paused => "The list is paused: claim nothing until a person resumes it.",
            Outcome::Stuck => "Nothing can proceed until a person acts.",
            _ if summary.ready == 0 => "No task is ready yet.",
            _ => "Claim a ready task before you work on it.",
        };
        lines.push(format!("{advice} Any later revision supersedes this."));
        DigestText { revision, text: lines.join("\n") }
    }

    fn digest_entry(&self, key: Key) -> String {
        let (spec, state) = (&self[key].spec, &self[key].state);
        let detail = match state.status {
            Status::Pending if self.is_waiting(key) => {
                Some(format!("after {}", self.name_blockers(key)))
            }
            _ => state.owner().or(state.hold_reason.as_ref()).map(|text| text.to_string()),
        };
        let detail = detail.map(|detail| format!(" ({detail})")).unwrap_or_default();
        format!("{}: {}{detail}", spec.id, one_line(&spec.title, 60))
    }
}

/// So that no task's text can pose as a line of the digest.
fn one_line(text: &str, chars_max: usize) -> crate::Text {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    excerpt(&words.filter(|word| !word.is_empty()).join(" "), chars_max)
}
