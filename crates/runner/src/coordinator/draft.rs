//! What is known of an attempt so far, from which its record and its commit message are made.

use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tasklane_core::model::{self, Denial, Details, Flag};
use tasklane_core::{Text, excerpt, limits};
use tasklane_git::{Contents, Entry, Kept, Landing};

use super::assignment::Assignment;
use super::config::Config;

const SUBJECT_CHARS: usize = 200;

#[derive(Default)]
pub(super) struct Draft {
    pub details: Details,
    /// Present from the opening of the workspace until it is closed.
    pub workspace: Option<Contents>,
    /// The summary that the child reported.
    pub report: Option<Text>,
    /// The summary of the work as a whole, which the commit and the task get.
    pub summary: Option<Text>,
    /// The ignored files and copies that the child changed.
    pub left_out: Vec<PathBuf>,
}

/// Stored with a landing, so that a later run can complete the task as this one would have.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct LandingNote {
    summary: Option<Text>,
    flags: Vec<Flag>,
}

impl Draft {
    pub fn note_work(&mut self, took: Duration) {
        *self.details.work_ms.get_or_insert(0) += millis(took);
    }

    pub fn note_check(&mut self, took: Duration, log: Option<&Path>) {
        *self.details.check_ms.get_or_insert(0) += millis(took);
        self.note_log(log);
    }

    pub fn note_log(&mut self, log: Option<&Path>) {
        if let Some(log) = log {
            self.details.log = Some(path_text(log));
        }
    }

    pub fn note_kept(&mut self, places: &[Kept]) {
        for kept in places.iter().map(kept_record) {
            if self.details.kept.len() < limits::ATTEMPT_FILES && !self.details.kept.contains(&kept)
            {
                self.details.kept.push(kept);
            }
        }
    }

    pub fn note_denial(&mut self, denial: Denial) {
        let denied = &mut self.details.denied;
        if denied.len() < limits::ATTEMPT_DENIALS && !denied.contains(&denial) {
            denied.push(denial);
        }
    }

    /// What is known of the attempt itself, whatever became of its result.
    pub fn effort(&self) -> Details {
        let Details { kept, log, work_ms, check_ms, usage, session, denied, .. } =
            self.details.clone();
        Details { kept, log, work_ms, check_ms, usage, session, denied, ..Details::default() }
    }

    pub fn flag(&mut self, flag: Flag) {
        if !self.details.flags.contains(&flag) {
            self.details.flags.push(flag);
        }
    }

    /// Settles the summary. It tells of the work and not of its repairs, but what an agent says of a
    /// flag that it leaves standing is its reason, which a reviewer needs.
    pub fn summarize(&mut self, assignment: &Assignment) {
        let goes_on = self.workspace.as_ref().is_none_or(|workspace| workspace.has_work);
        let Some(author) = assignment.author().filter(|_| goes_on) else {
            self.summary.clone_from(&self.report);
            return;
        };
        let is_reason = self.details.flags.iter().any(|&flag| assignment.was_told_of(flag));
        let last_report = self.report.as_ref().or_else(|| assignment.approved_report());
        let reason = last_report.filter(|_| is_reason);
        self.summary = paragraphs(author.summary.iter().chain(reason));
    }

    /// What the task's dependents are told, unless that is just what the child reported.
    pub fn task_summary(&self, assignment: &Assignment) -> Option<Text> {
        let summary = paragraphs(assignment.earlier_summaries().chain(&self.summary));
        summary.filter(|summary| Some(summary) != self.report.as_ref())
    }

    pub fn entry(&self, result: String, assignment: &Assignment, config: &Config) -> Entry {
        let title = excerpt(&assignment.task.spec.title, SUBJECT_CHARS);
        let subject = format!("{}: {title}", assignment.id());
        let message = [subject.as_str()].into_iter().chain(self.summary.as_deref()).join("\n\n");
        let note = LandingNote { summary: self.summary.clone(), flags: self.details.flags.clone() };
        Entry {
            task: assignment.git_task(&config.list),
            result,
            message: message.replace(|c: char| c.is_control() && c != '\n', " "),
            note: serde_json::json!(note).to_string(),
        }
    }

    pub fn note_landing(&mut self, landing: &Landing) {
        let note: LandingNote = serde_json::from_str(&landing.note).unwrap_or_default();
        let named = landing.files.iter().take(limits::ATTEMPT_FILES);
        self.summary = note.summary;
        self.details.flags = note.flags;
        self.details.commit = Some(landing.commit.as_str().into());
        self.details.files = named.map(|file| path_text(file)).collect();
        self.details.files_changed = landing.files.len().try_into().unwrap_or(u32::MAX);
    }

    /// The daemon did not take the completion, so the record must not say that anything landed.
    pub fn forget_landing(&mut self) {
        self.details.commit = None;
        self.details.files.clear();
        self.details.files_changed = 0;
    }
}

pub(super) fn kept_record(kept: &Kept) -> model::Kept {
    match kept {
        Kept::Branch(branch) => model::Kept::Branch(branch.into()),
        Kept::Path(path) => model::Kept::Path(path_text(path)),
    }
}

fn paragraphs<'a>(texts: impl Iterator<Item = &'a Text>) -> Option<Text> {
    let joined = texts.unique().join("\n\n");
    let end = joined.floor_char_boundary(limits::TEXT_BYTES);
    (end > 0).then(|| joined[..end].into())
}

fn path_text(path: &Path) -> Text {
    path.to_string_lossy().as_ref().into()
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
