//! What a run did, added up from the daemon's records of its attempts and from nothing else.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tasklane_core::Text;
use tasklane_core::model::{Attempt, Cause, Denial, Flag, Kept, Usage};
use tasklane_runner::coordinator::{Ended, Notice, Setback};

pub struct Tally {
    pub began: Instant,
    pub done: usize,
    /// The attempts that count against their tasks.
    pub failed: usize,
    /// The time in children and their set-ups.
    pub work: Duration,
    pub checks: Duration,
    pub usage: Usage,
    /// How many attempts of agents have each figure missing, so that a sum is only a part.
    pub unknown_tokens: usize,
    pub unknown_cost: usize,
    /// Each different thing that an agent was not allowed to do, with the first task that tried it.
    pub denied: Vec<(Text, Denial)>,
    /// The tasks that were completed with a flag.
    pub flagged: Vec<Flagged>,
    /// Where the last attempt at each task left work that did not land.
    pub kept: BTreeMap<Text, Vec<Kept>>,
    /// The failure that began the last outage.
    pub outage: Option<Setback>,
    pub check_failed_before: bool,
}

#[derive(serde::Serialize, Clone)]
pub struct Flagged {
    pub task: Text,
    pub title: Text,
    pub flags: Vec<Flag>,
}

impl Tally {
    pub fn new() -> Self {
        Self {
            began: Instant::now(),
            done: 0,
            failed: 0,
            work: Duration::ZERO,
            checks: Duration::ZERO,
            usage: Usage::default(),
            unknown_tokens: 0,
            unknown_cost: 0,
            denied: Vec::new(),
            flagged: Vec::new(),
            kept: BTreeMap::new(),
            outage: None,
            check_failed_before: false,
        }
    }

    pub fn observe(&mut self, notice: &Notice) {
        match notice {
            Notice::Ended(ended) => {
                if let Ok(record) = &ended.record {
                    self.add(ended, record);
                }
            }
            Notice::Refunded(_, record) if !record.outcome.is_failure() => {
                self.failed = self.failed.saturating_sub(1);
            }
            Notice::Outage(setback) => self.outage = Some(setback.clone()),
            Notice::CheckFails(_) => self.check_failed_before = true,
            _ => {}
        }
    }

    fn add(&mut self, ended: &Ended, record: &Attempt) {
        let details = &record.details;
        let task = &ended.assignment.task.spec;
        self.failed += usize::from(record.outcome.is_failure());
        self.work += Duration::from_millis(details.work_ms.unwrap_or(0));
        self.checks += Duration::from_millis(details.check_ms.unwrap_or(0));
        // An attempt that only lands an approved result runs no agent.
        if ended.assignment.is_agent() && details.work_ms.is_some() {
            let usage = details.usage.unwrap_or_default();
            self.usage.add(&usage);
            self.unknown_tokens += usize::from(usage.output_tokens.is_none());
            self.unknown_cost += usize::from(usage.cost_usd.is_none());
        }
        for denial in &details.denied {
            if self.denied.iter().all(|(_, known)| known != denial) {
                self.denied.push((task.id.clone(), denial.clone()));
            }
        }
        if !details.kept.is_empty() {
            self.kept.insert(task.id.clone(), details.kept.clone());
        } else if knows_where_work_is(record) {
            self.kept.remove(&task.id);
        }
        if !is_done(record) {
            return;
        }
        self.done += 1;
        let flags = notable_flags(record);
        if !flags.is_empty() {
            self.flagged.push(Flagged { task: task.id.clone(), title: task.title.clone(), flags });
        }
    }
}

/// Whether the runner completed the task, and not a person who insisted.
pub fn is_done(record: &Attempt) -> bool {
    record.is_completed() && record.details.cause != Some(Cause::Forced)
}

/// An attempt that never got its workspace has left the work where it was.
pub fn knows_where_work_is(record: &Attempt) -> bool {
    record.is_completed() || record.details.work_ms.is_some() || !record.details.kept.is_empty()
}

/// That there was no check is said once, of the whole run.
pub fn notable_flags(record: &Attempt) -> Vec<Flag> {
    record.details.flags.iter().copied().filter(|&flag| flag != Flag::Unchecked).collect()
}
