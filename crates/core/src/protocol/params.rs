//! The parameters of each method, besides `list` and `key`.
//!
//! Wherever a task is named, its id or its unique exact title will do. `expected_revision` is the
//! task's where a task is named, and otherwise the list's.

use schemars::JsonSchema;
use serde::de::{DeserializeOwned, Error as _, MapAccess};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::Edit;
use super::extras::{Extras, WithExtras};
use super::schema::{MergePatch, OneOrMany};
use crate::model::{Details, MessageKind, Phase, RunStatus, Settings, Spec, Status};
use crate::{Error, ErrorKind, Result, Text, Texts, Time, is_default, limits};

/// Declares structs that refuse unknown fields, and in which a field is optional if its type has
/// an empty value other than a string's.
macro_rules! params {
    ($($item:item)*) => {$(
        #[serde_with::apply(
            Option => #[serde(default, skip_serializing_if = "Option::is_none")],
            Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")],
            bool => #[serde(default, skip_serializing_if = "is_default")],
        )]
        #[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        $item
    )*};
}

params! {
    pub struct Hello {
        pub agent: Option<Text>,
        /// Runs claimed or reported on this connection end when it closes.
        pub worker: bool,
        /// Queued messages are left for others, such as the worker's children, to take.
        pub ignore_messages: bool,
        /// The client is on another machine. No later `hello` takes this back.
        pub remote: bool,
        /// Limits what the connection may do. No later `hello` changes it.
        pub scope: Option<Scope>,
    }

    /// What an agent's connection is limited to. It may always read.
    #[derive(PartialEq)]
    pub struct Scope {
        /// The only list that it may change.
        pub list: Option<Text>,
        /// It was started for these runs: it reports on them and adds tasks, and does nothing else.
        pub runs: Option<Vec<Text>>,
        /// It may decide what is otherwise left to a person.
        pub approve: bool,
        /// It may pass `force`.
        pub force: bool,
    }

    pub struct Cancel {
        pub id: Value,
    }

    /// A piece of the text of a request that is too large for one frame.
    pub struct Part {
        pub text: String,
        pub last: bool,
    }

    pub struct Stop {}

    pub struct GetStatus {}

    pub struct Backup {
        /// Where to read on. At 0 a new copy is made.
        pub offset: Option<u64>,
    }

    pub struct AllLists {
        /// Include archived lists.
        pub archived: bool,
        pub limit: Option<usize>,
        pub cursor: Option<Text>,
    }

    pub struct Add {
        #[serde_with(skip_apply)]
        pub tasks: Vec<NewTask>,
    }

    pub struct Depend {
        pub task: Text,
        pub add: Vec<Text>,
        pub remove: Vec<Text>,
        pub expected_revision: Option<u64>,
    }

    pub struct Move {
        pub task: Text,
        pub before: Option<Text>,
        pub after: Option<Text>,
        pub expected_revision: Option<u64>,
    }

    pub struct Complete {
        pub task: Option<Text>,
        pub phase: Option<Text>,
        pub run: Option<Text>,
        pub force: bool,
        pub summary: Option<Text>,
        #[serde(deserialize_with = "one_or_many")]
        #[schemars(with = "OneOrMany<Text>")]
        pub evidence: Vec<Text>,
        pub next: Option<Box<Claim>>,
        /// For the attempt's record. Only the claimant's run may give them.
        pub details: Option<Box<Details>>,
        pub expected_revision: Option<u64>,
    }

    /// A change of one task's status, which may end its attempt.
    pub struct Transition {
        pub task: Text,
        pub run: Option<Text>,
        pub force: bool,
        pub reason: Option<Text>,
        /// For the attempt's record. Only the claimant's run may give them.
        pub details: Option<Box<Details>>,
        pub expected_revision: Option<u64>,
    }

    #[serde(transparent)]
    pub struct Propose(pub Transition);
    #[serde(transparent)]
    pub struct Fail(pub Transition);
    #[serde(transparent)]
    pub struct Release(pub Transition);
    #[serde(transparent)]
    pub struct Hold(pub Transition);
    #[serde(transparent)]
    pub struct Reopen(pub Transition);
    #[serde(transparent)]
    pub struct SendBack(pub Transition);

    /// Adds to the record of an attempt that has ended.
    pub struct Record {
        pub task: Text,
        pub attempt: u32,
        /// Only if the attempt began then. A restored backup can give its number to another.
        pub started_at: Option<Time>,
        #[serde(default, skip_serializing_if = "is_default")]
        pub details: Box<Details>,
        /// Take back the failure that the attempt counted as, if that still stands.
        pub refund: bool,
    }

    pub struct Abandon {
        pub task: Option<Text>,
        pub phase: Option<Text>,
        pub run: Option<Text>,
        pub force: bool,
        pub reason: Option<Text>,
        pub expected_revision: Option<u64>,
    }

    pub struct Remove {
        pub task: Option<Text>,
        pub phase: Option<Text>,
        /// Also remove its subtasks and whatever depends on it.
        pub cascade: bool,
        /// Keep those, and cut their ties to it.
        pub detach: bool,
        pub run: Option<Text>,
        pub force: bool,
        pub reason: Option<Text>,
        pub expected_revision: Option<u64>,
    }

    pub struct Decide {
        pub task: Text,
        #[serde_with(skip_apply)]
        pub approve: bool,
        pub reason: Option<Text>,
        pub expected_revision: Option<u64>,
    }

    pub struct Revise {
        pub reason: Option<Text>,
        pub expected_revision: Option<u64>,
    }

    pub struct Replace {
        #[serde_with(skip_apply)]
        pub tasks: Vec<NewTask>,
        pub goal: Option<Text>,
        pub phases: Option<Vec<Phase>>,
        /// Replace only the tasks that have this `source`, and give it to the new ones.
        pub source: Option<Text>,
        pub run: Option<Text>,
        pub force: bool,
        pub expected_revision: Option<u64>,
    }

    pub struct Clear {
        pub run: Option<Text>,
        pub force: bool,
        pub expected_revision: Option<u64>,
    }

    pub struct Batch {
        #[serde_with(skip_apply)]
        pub edits: Vec<Edit>,
        /// Answer as if the edits were made, and change nothing.
        pub dry_run: bool,
        /// Refuse to get round a task that is unapproved, or has one of these roles.
        pub guard: Option<Vec<Text>>,
        /// Limits the `outlook` to the tasks that have it.
        pub source: Option<Text>,
        pub expected_revision: Option<u64>,
    }

    pub struct SendMessage {
        pub task: Option<Text>,
        pub agent: Option<Text>,
        #[serde(default)]
        pub kind: MessageKind,
        pub text: Text,
    }

    pub struct AckMessages {
        #[serde_with(skip_apply)]
        pub ids: Vec<u64>,
    }

    pub struct CancelMessages {
        pub ids: Vec<u64>,
        pub task: Option<Text>,
        pub agent: Option<Text>,
        pub all: bool,
    }

    pub struct Get {
        pub task: Text,
        pub at: Option<u64>,
    }

    pub struct Find {
        #[serde(deserialize_with = "one_or_many")]
        #[schemars(with = "OneOrMany<Status>")]
        pub status: Vec<Status>,
        pub ready: Option<bool>,
        /// Only the tasks that have one of these. An id that none has is passed over.
        pub ids: Option<Vec<Text>>,
        pub phase: Option<Text>,
        pub parent: Option<Text>,
        pub role: Option<Text>,
        /// Only the tasks that have no role or one of these, as in a claim.
        pub roles: Option<Vec<Text>>,
        pub owner: Option<Text>,
        pub source: Option<Text>,
        pub labels: Vec<Text>,
        /// Words that must all occur in the task, in any letter case.
        pub text: Option<Text>,
        /// Name at most this many in each `blocked_by`.
        pub blockers: Option<usize>,
        pub at: Option<u64>,
        pub limit: Option<usize>,
        pub cursor: Option<Text>,
    }

    pub struct Why {
        pub task: Text,
        pub at: Option<u64>,
    }

    pub struct Describe {
        pub at: Option<u64>,
    }

    pub struct Digest {
        pub at: Option<u64>,
    }

    pub struct ListSources {
        pub cursor: Option<Text>,
    }

    pub struct ListMessages {
        pub task: Option<Text>,
        pub agent: Option<Text>,
    }

    pub struct Claim {
        /// Defaults to the agent that said `hello`, or for `next` to the one that completes.
        pub agent: Option<Text>,
        pub task: Option<Text>,
        pub roles: Vec<Text>,
        pub labels: Vec<Text>,
        pub wait_ms: Option<u64>,
        /// Wait whatever the state of the list, even if it is not yet made.
        pub follow: bool,
        /// Wait only while some task is in progress.
        pub until_idle: bool,
        pub lease_ms: Option<u64>,
        pub pid: Option<u32>,
        pub verify: bool,
        /// Also start a delegated run. It needs `verify`, and a worker's connection.
        pub delegate: bool,
        /// Also return the `briefing`.
        pub briefing: bool,
        pub expected_revision: Option<u64>,
    }

    pub struct Heartbeat {
        pub task: Text,
        pub run: Text,
        pub progress: Option<Value>,
    }

    /// Version 2 of Pi's agent lifecycle event.
    #[serde(rename_all = "camelCase")]
    pub struct Lifecycle {
        pub version: Value,
        pub event_id: Text,
        pub run_id: Text,
        pub agent_id: Text,
        pub parent_session_id: Text,
        pub status: RunStatus,
        pub timestamp: Time,
        pub metadata: Map<String, Value>,
    }

    pub struct Recover {
        pub agent: Option<Text>,
        pub grace_ms: Option<u64>,
    }

    pub struct TakeMessages {
        pub task: Option<Text>,
        pub run: Option<Text>,
        pub agent: Option<Text>,
        /// Take follow-ups too.
        pub turn_ended: bool,
    }

    pub struct Watch {
        pub since: Option<u64>,
    }

    pub struct Log {
        pub task: Option<Text>,
        /// Only revisions below this one.
        pub before: Option<u64>,
        pub limit: Option<usize>,
    }

    pub struct Fork {
        pub to: Text,
        pub at: Option<u64>,
    }

    pub struct Restore {
        pub at: u64,
        pub run: Option<Text>,
        pub force: bool,
        pub expected_revision: Option<u64>,
    }

    pub struct Undo {
        /// Defaults to the agent that said `hello`.
        pub agent: Option<Text>,
    }

    pub struct Rename {
        pub to: Text,
    }

    pub struct Delete {
        pub force: bool,
        pub expected_revision: Option<u64>,
    }
}

/// The other fields are a JSON merge patch on the task's `Spec`, which refuses unknown ones.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Update {
    #[serde_with(skip_apply)]
    pub task: Text,
    pub run: Option<Text>,
    pub force: bool,
    pub expected_revision: Option<u64>,
    /// Added to the notes as a new line, after the patch.
    pub append_notes: Option<Text>,
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    #[schemars(with = "MergePatch<Spec>")]
    pub patch: Map<String, Value>,
}

/// The other fields are a JSON merge patch on the list's `Settings`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Configure {
    #[serde(default, skip_serializing_if = "is_default")]
    pub expected_revision: Option<u64>,
    #[serde(flatten)]
    #[schemars(with = "MergePatch<Settings>")]
    pub patch: Map<String, Value>,
}

/// A task as it is added: its `Spec`, and how it starts out.
#[serde_with::apply(Option => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct NewTask {
    /// Its own `depends_on` is not used.
    #[serde(flatten)]
    pub spec: Box<Spec>,
    /// When a plan is replaced, `None` keeps the dependencies that the task has.
    #[schemars(with = "Option<Vec<Text>>")]
    pub depends_on: Option<Texts>,
    pub status: Option<Status>,
    pub hold_reason: Option<Text>,
    /// It `needs_approval`, and has had it elsewhere.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approved: bool,
    /// Also add a review of this task, for this role.
    pub review: Option<Text>,
}

impl Extras for NewTask {
    fn take<'de, A: MapAccess<'de>>(&mut self, name: &str, map: &mut A) -> Result<bool, A::Error> {
        match name {
            "depends_on" => self.depends_on = map.next_value()?,
            "status" => self.status = map.next_value()?,
            "hold_reason" => self.hold_reason = map.next_value()?,
            "approved" => self.approved = map.next_value()?,
            "review" => self.review = map.next_value()?,
            _ => return Ok(false),
        }
        Ok(true)
    }
}

impl<'de> Deserialize<'de> for NewTask {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let WithExtras::<Self, _>(extras, spec) = WithExtras::deserialize(deserializer)?;
        Ok(Self { spec, ..extras })
    }
}

impl Hello {
    pub fn check(&self) -> Result<()> {
        if let Some(agent) = &self.agent {
            limits::check_name("`agent`", agent)?;
        }
        match &self.scope {
            Some(scope) => scope.check(),
            None => Ok(()),
        }
    }
}

impl Delete {
    /// `idle` is the list's `check_idle`.
    pub fn check(&self, revision: u64, idle: Result<()>) -> Result<()> {
        Error::unless_revision("the list", revision, self.expected_revision)?;
        if self.force {
            Ok(())
        } else {
            idle.map_err(|busy| Error { kind: ErrorKind::RunRequired, ..busy })
        }
    }
}

impl Lifecycle {
    pub const LIST_KEY: &str = "pi.todo/list-id";
    pub const TASK_KEY: &str = "pi.todo/task-id";
    pub const ATTEMPT_KEY: &str = "tasklane/attempt";

    pub fn list(&self) -> Option<&str> {
        self.metadata.get(Self::LIST_KEY)?.as_str()
    }

    pub fn task(&self) -> Option<&str> {
        self.metadata.get(Self::TASK_KEY)?.as_str()
    }

    /// Why the event is stale whatever any list holds, if it is.
    pub fn fault(&self) -> Option<&'static str> {
        if self.version != 2 {
            Some("only version 2 events are understood")
        } else if self.list().is_none() || self.task().is_none() {
            Some("the event's metadata names no list and task")
        } else {
            None
        }
    }

    /// An event of another version may have any shape. It is stale, not invalid.
    pub(super) fn of_another_version(json: &str) -> Option<Self> {
        let version = serde_json::from_str::<Map<_, _>>(json).ok()?.remove("version")?;
        (version != 2).then(|| Self { version, ..Self::default() })
    }
}

fn one_or_many<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    json: D,
) -> Result<Vec<T>, D::Error> {
    match Value::deserialize(json)? {
        Value::Null => Ok(Vec::new()),
        many @ Value::Array(_) => Vec::deserialize(many),
        one => T::deserialize(one).map(|one| vec![one]),
    }
    .map_err(D::Error::custom)
}
