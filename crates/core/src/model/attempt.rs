//! The record of one attempt.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Usage;
use super::spec::tidy_optional;
use crate::{Result, Text, Time, is_default, limits};

/// Sending work back, and forcing a task that is not in progress, each leave a record too. It has
/// the number of the attempt before it, and no `started_at`.
#[serde_with::apply(
    Option => #[serde(default, skip_serializing_if = "is_default")],
    bool => #[serde(default, skip_serializing_if = "is_default")],
)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    pub attempt: u32,
    pub agent: Option<Text>,
    pub outcome: Ending,
    pub reason: Option<Text>,
    /// The task's notes as the attempt left them, if they were new.
    pub notes: Option<Text>,
    /// What was reported in this attempt.
    pub summary: Option<Text>,
    pub started_at: Option<Time>,
    pub ended_at: Time,
    /// A person has approved the result that this attempt proposed.
    pub approved: bool,
    #[serde(flatten)]
    pub details: Details,
}

/// What a claimant knows of an attempt, and the daemon does not.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Details {
    pub cause: Option<Cause>,
    pub commit: Option<Text>,
    /// The first of the files that changed.
    pub files: Vec<Text>,
    pub files_changed: u32,
    pub flags: Vec<Flag>,
    pub usage: Option<Usage>,
    /// The agent's conversation.
    pub session: Option<Text>,
    pub log: Option<Text>,
    pub kept: Vec<Kept>,
    /// The first of the things that the agent was not allowed to do.
    pub denied: Vec<Denial>,
    /// A digest of the result, which is what an approval is given for.
    pub diff: Option<Text>,
    pub work_ms: Option<u64>,
    pub check_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Completed,
    Failed,
    Interrupted,
    /// The last run ended well, but never completed the task.
    Unfinished,
    Released,
    Stopped,
    /// Its run did not answer a status request.
    Recovered,
    /// Someone held, dropped or reset the task.
    Withdrawn,
    SentBack,
}

/// Why an attempt ended as it did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    CheckFailed,
    Conflict,
    UnresolvedConflict,
    SetUp,
    TimeLimit,
    Silence,
    NoReport,
    Crash,
    Outage,
    /// A delegated run put the task on hold.
    Question,
    /// A delegated run failed the task.
    GaveUp,
    /// A delegated run released the task.
    GaveBack,
    /// A delegated run sent back the work that it reviewed.
    SentBack,
    /// The agent is told of the flags, and may put them right.
    Flagged,
    NeedsApproval,
    CannotLand,
    NotReady,
    /// The agent reported before it had read what a person said.
    Steered,
    Budget,
    Git,
    Stopped,
    RunnerFault,
    Forced,
    #[serde(other)]
    Other,
}

/// Something about a result that a reviewer should see first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Flag {
    NoChange,
    DeletedTests,
    ChangedCheck,
    Flaky,
    Unchecked,
    SideWork,
    Protected,
    LargeFile,
    Secret,
    NestedRepository,
    EscapingLink,
    SubmoduleWork,
    #[serde(other)]
    Other,
}

/// Where work that did not land is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kept {
    Branch(Text),
    Path(Text),
}

#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Denial {
    pub what: Text,
    /// The runner's option that would permit it, if one would.
    pub allow: Option<Text>,
}

/// A delegated run's word that the task is done, which its claimant has yet to check.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub summary: Option<Text>,
    /// A message for the task was still on the queue.
    pub has_unread_messages: bool,
}

/// An attempt that did not finish the task, as `previous_attempts` shows it.
#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PastAttempt {
    pub attempt: u32,
    pub agent: Option<Text>,
    pub outcome: Ending,
    pub reason: Option<Text>,
    /// The task's notes as the attempt left them, if they were new.
    pub notes: Option<Text>,
    pub ended_at: Time,
}

impl Attempt {
    pub fn new(attempt: u32, outcome: Ending, ended_at: Time) -> Self {
        Self {
            attempt,
            agent: None,
            outcome,
            reason: None,
            notes: None,
            summary: None,
            started_at: None,
            ended_at,
            approved: false,
            details: Details::default(),
        }
    }

    pub fn is_completed(&self) -> bool {
        self.outcome == Ending::Completed
    }
}

impl From<&Attempt> for PastAttempt {
    fn from(record: &Attempt) -> Self {
        Self {
            attempt: record.attempt,
            agent: record.agent.clone(),
            outcome: record.outcome,
            reason: record.reason.clone(),
            notes: record.notes.clone(),
            ended_at: record.ended_at,
        }
    }
}

impl Ending {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Interrupted | Self::Unfinished)
    }
}

impl Details {
    /// Drops what is blank or repeated, and checks every limit.
    pub(crate) fn tidy(&mut self) -> Result<()> {
        tidy_optional("`commit`", &mut self.commit, limits::check_name)?;
        tidy_optional("`diff`", &mut self.diff, limits::check_name)?;
        tidy_optional("`session`", &mut self.session, check_path)?;
        tidy_optional("`log`", &mut self.log, check_path)?;
        limits::check("`files`", self.files.len(), limits::ATTEMPT_FILES, "entries")?;
        for file in &self.files {
            check_path("an entry of `files`", file)?;
        }
        limits::check("`kept`", self.kept.len(), limits::ATTEMPT_FILES, "entries")?;
        for Kept::Branch(place) | Kept::Path(place) in &self.kept {
            check_path("an entry of `kept`", place)?;
        }
        limits::check("`denied`", self.denied.len(), limits::ATTEMPT_DENIALS, "entries")?;
        for text in self.denied.iter().flat_map(|denial| denial.allow.iter().chain([&denial.what]))
        {
            check_path("an entry of `denied`", text)?;
        }
        self.flags.sort();
        self.flags.dedup();
        self.flags.shrink_to_fit();
        self.usage.take_if(|usage| is_default(usage));
        match &self.usage {
            Some(usage) => usage.check(),
            None => Ok(()),
        }
    }

    /// Takes each field that `given` has, and keeps the others.
    pub(crate) fn fill_in(&mut self, given: Details) {
        let is_forced = self.cause == Some(Cause::Forced);
        fill(&mut self.cause, given.cause);
        fill(&mut self.commit, given.commit);
        fill(&mut self.files, given.files);
        fill(&mut self.files_changed, given.files_changed);
        fill(&mut self.flags, given.flags);
        fill(&mut self.session, given.session);
        fill(&mut self.log, given.log);
        fill(&mut self.kept, given.kept);
        fill(&mut self.denied, given.denied);
        fill(&mut self.diff, given.diff);
        fill(&mut self.work_ms, given.work_ms);
        fill(&mut self.check_ms, given.check_ms);
        if let Some(given) = given.usage {
            let usage = self.usage.get_or_insert_default();
            fill(&mut usage.input_tokens, given.input_tokens);
            fill(&mut usage.cached_tokens, given.cached_tokens);
            fill(&mut usage.output_tokens, given.output_tokens);
            fill(&mut usage.cost_usd, given.cost_usd);
        }
        // No later word makes a forced completion a checked one.
        if is_forced {
            self.mark_forced();
        }
    }

    pub(crate) fn mark_forced(&mut self) {
        self.cause = Some(Cause::Forced);
        if let Err(index) = self.flags.binary_search(&Flag::Unchecked) {
            self.flags.insert(index, Flag::Unchecked);
        }
    }

    /// Whether there is more than the daemon would have noted by itself.
    pub(crate) fn tells_of_work(&self) -> bool {
        self.cause != Some(Cause::Forced) && *self != Self { cause: self.cause, ..Self::default() }
    }
}

fn fill<T: Default + PartialEq>(field: &mut T, given: T) {
    if !is_default(&given) {
        *field = given;
    }
}

fn check_path(what: &str, path: &str) -> Result<()> {
    limits::check(what, path.len(), limits::PATH_BYTES, "bytes")
}
