//! A list's records, and the indexes derived from them.
//!
//! Tasks change only through [`List::put`], which keeps every index in step, whether it is called
//! by a command, by the rollback of a refused one, or by the replay of the journal.

mod answers;
mod blockers;
mod briefing;
mod damage;
mod digest;
pub(crate) mod graph;
mod guidance;
pub(crate) mod locks;
mod lookup;
mod query;
mod removed;
mod schedule;
mod tags;
mod why;
mod wiring;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use self::answers::Answers;
use self::graph::{Graph, NodeId, Vertex};
use self::guidance::KeptMessages;
pub(crate) use self::guidance::excess_guidance;
use self::locks::Lock;
pub use self::query::page_limit;
pub(crate) use self::removed::number_of;
pub(crate) use self::schedule::Obstacle;
use self::schedule::{Schedule, Standing};
use self::tags::Tags;
use self::wiring::Span;
use crate::model::{Change, Counters, Message, Revision, Settings, State, Status, Task};
use crate::{Text, Time};

/// Stands for a task's id within one `List`. It is never stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key(u32);

impl Key {
    const MIN: Key = Key(0);
    const MAX: Key = Key(u32::MAX);

    fn index(self) -> usize {
        self.0 as usize
    }
}

/// An id that has been mentioned. Its task may be yet to come, or gone.
struct Slot {
    task: Option<Task>,
    node: NodeId,
    subtasks: Option<Span>,
    shelf: Option<Shelf>,
    /// On that shelf.
    position: u64,
    /// The last attempt of a task with this id that was removed.
    retired_attempt: u32,
}

/// Each task is on one shelf: that of its status, or that of the ready tasks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Shelf {
    Status(Status),
    Ready,
}

impl Shelf {
    /// The shelves of the tasks that only a person can get moving.
    pub(crate) const STOPPED: [Shelf; 3] = [
        Self::Status(Status::AwaitingApproval),
        Self::Status(Status::OnHold),
        Self::Status(Status::Rejected),
    ];

    fn is_stopped(self) -> bool {
        Self::STOPPED.contains(&self)
    }

    fn index(self) -> usize {
        match self {
            Self::Status(status) => status as usize,
            Self::Ready => Status::ALL.len(),
        }
    }
}

/// A task list at one revision. At revision 0 it has not been made yet.
#[derive(Default)]
pub struct List {
    name: Text,
    revision: u64,
    updated_at: Time,
    settings: Arc<Settings>,
    pub(crate) counters: Counters,
    /// The queue.
    pub(crate) messages: BTreeMap<u64, Arc<Message>>,
    pub(crate) kept: KeptMessages,
    pub(crate) answers: Answers,
    slots: IndexMap<Text, Slot, RandomState>,

    phases: IndexMap<Text, Span, RandomState>,
    /// Where each phase is in the settings.
    phase_indexes: HashMap<Text, usize>,
    pub(crate) graph: Graph,
    schedule: Schedule,
    /// Each in plan order.
    shelves: [BTreeSet<(u64, Key)>; Status::ALL.len() + 1],
    /// By the hash of the title.
    titles: BTreeSet<(u32, Key)>,
    tags: Tags,
    /// Each reviewed task with its review.
    reviews: BTreeSet<(Key, Key)>,
    /// Tasks in progress that have reservations and have gained something to wait for.
    stalled: BTreeSet<Key>,
    stalled_changed: bool,
    /// How many slots without a task the last compaction had to keep.
    retired: usize,
    /// Tasks that have ceased to wait during the present command.
    pub(crate) woken: Vec<Key>,
    /// An id whose state was replayed while it had no task.
    changed_unknown: Option<Text>,
}

impl List {
    pub fn new(name: Text) -> Self {
        Self { name, ..Self::default() }
    }

    pub fn name(&self) -> &Text {
        &self.name
    }

    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn exists(&self) -> bool {
        self.revision > 0
    }

    /// A list that an earlier release stored has none until its next revision.
    pub(crate) fn identity(&self) -> Option<Text> {
        self.counters.identity.map(|number| compact_str::format_compact!("{number:016x}"))
    }

    pub(crate) fn settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    /// Applies a stored revision, or a chunk of a snapshot. Whatever that holds, it does not
    /// panic: after the last, ask [`List::find_damage`].
    pub fn replay(&mut self, revision: Revision) {
        for change in revision.changes {
            match change {
                Change::Task(task) => {
                    let key = self.intern(&task.spec.id);
                    self.put(key, Some(task));
                }
                Change::State(id, state) => match self.key(&id) {
                    Some(key) => {
                        self.put(key, Some(Task { spec: self[key].spec.clone(), state }));
                    }
                    None => self.changed_unknown = Some(id),
                },
                Change::Removed(id, attempt) => {
                    let key = self.intern(&id);
                    self.put(key, None);
                    self.slots[key.index()].retired_attempt = attempt;
                }
                Change::Settings(settings) => self.put_settings(settings),
                Change::Counters(counters) => self.counters = counters,
                Change::Message(message) => drop(self.put_message(message.id, Some(message))),
                Change::MessageRemoved(id) => drop(self.put_message(id, None)),
                Change::Answer(answer) => self.answers.insert(answer),
            }
        }
        self.advance(revision.revision, revision.at);
    }

    /// The whole list as one revision, whose replay on an empty list gives this one.
    pub fn snapshot(&self) -> Revision {
        let tasks = self.slots.iter().filter_map(|(id, slot)| match &slot.task {
            Some(task) => Some(Change::Task(task.clone())),
            None => (slot.retired_attempt > 0)
                .then(|| Change::Removed(id.clone(), slot.retired_attempt)),
        });
        let changes = [Change::Settings(self.settings.clone()), Change::Counters(self.counters)]
            .into_iter()
            .chain(tasks)
            .chain(self.messages.values().chain(self.kept.iter()).cloned().map(Change::Message))
            .chain(self.answers.iter().cloned().map(Change::Answer))
            .collect();
        Revision { revision: self.revision, at: self.updated_at, changes, ..Revision::default() }
    }

    /// Ends a command, at a new revision or at the old one.
    pub(crate) fn advance(&mut self, revision: u64, at: Time) {
        if revision != self.revision {
            (self.revision, self.updated_at) = (revision, at);
        }
        self.graph.trust();
        self.update_awaited();
        self.woken.clear();
    }

    /// Keeps the tasks, their guidance and the settings, as revision 1 of a list with another name.
    pub(crate) fn begin_anew(&mut self, name: Text, identity: u64, at: Time) {
        self.name = name;
        self.counters.identity = Some(identity);
        self.revision = 1;
        self.updated_at = at;
        self.answers = Answers::default();
        for message in std::mem::take(&mut self.messages).into_values() {
            if message.task.is_some() {
                self.kept.insert(Message { kept: true, ..Message::clone(&message) }.into());
            }
        }
    }

    /// Rebuilds the indexes once removed tasks and refused commands have left them mostly empty.
    /// Every `Key` is void afterwards.
    pub(crate) fn compact(&mut self) {
        const SLACK: usize = 10_000;
        if self.graph.len()
            > 4 * (self.task_count() + self.settings.phases.len() + self.retired) + SLACK
        {
            self.forget_removed();
            let snapshot = self.snapshot();
            *self = Self::new(std::mem::take(&mut self.name));
            self.replay(snapshot);
            self.retired = self.slots.len() - self.task_count();
        }
    }

    pub(crate) fn reserve(&mut self, tasks: usize) {
        self.slots.reserve(tasks);
        self.graph.reserve(tasks);
        self.schedule.reserve(tasks);
    }

    pub(crate) fn intern(&mut self, id: &Text) -> Key {
        if let Some(index) = self.slots.get_index_of(id) {
            return Key(index as u32);
        }
        let key = Key(self.slots.len() as u32);
        let node = self.graph.add(Vertex::Task(key));
        let slot =
            Slot { task: None, node, subtasks: None, shelf: None, position: 0, retired_attempt: 0 };
        self.slots.insert(id.clone(), slot);
        key
    }

    /// Puts or deletes a task, and returns its inverse: what was there.
    pub(crate) fn put(&mut self, key: Key, new: Option<Task>) -> Option<Task> {
        let slot = &mut self.slots[key.index()];
        let old = std::mem::replace(&mut slot.task, new.clone());
        if let (Some(old), None) = (&old, &new) {
            slot.retired_attempt = old.state.attempt;
        }
        // A task is met before it is wired in and until it is cut out, or else adding a finished
        // one would shut and reopen its phase, and touch every task after it.
        if new.is_some() {
            self.hold_nodes(key);
        }
        let (old_spec, new_spec) = (old.as_ref().map(|t| &t.spec), new.as_ref().map(|t| &t.spec));
        if old_spec.map(Arc::as_ptr) != new_spec.map(Arc::as_ptr) {
            self.rewire(key, old_spec.map(Arc::as_ref), new_spec.map(Arc::as_ref));
            self.reindex(key, old_spec.map(Arc::as_ref), new_spec.map(Arc::as_ref));
        }
        let place = |task: &Task| (Arc::as_ptr(&task.spec), task.state.position);
        if old.as_ref().map(place) != new.as_ref().map(place) {
            old.iter().for_each(|old| self.tags.remove(&old.spec, (old.state.position, key)));
            new.iter().for_each(|new| self.tags.insert(&new.spec, (new.state.position, key)));
        }
        if new.is_none() {
            self.hold_nodes(key);
        }
        self.shelve_flipped();
        self.shelve(key);
        old
    }

    /// Changes fields of a task's state that no index reads.
    pub(crate) fn stamp(&mut self, key: Key, stamp: impl FnOnce(&mut State)) {
        if let Some(task) = &mut self.slots[key.index()].task {
            stamp(Arc::make_mut(&mut task.state));
        }
    }

    pub(crate) fn put_settings(&mut self, settings: Arc<Settings>) {
        let old = std::mem::replace(&mut self.settings, settings.clone());
        self.rewire_phases(&old.phases, &settings.phases);
        if old.phases != settings.phases {
            let names = settings.phases.iter().map(|phase| phase.name.clone());
            self.phase_indexes = names.zip(0..).collect();
        }
        self.schedule.set_capacities(&settings.resources);
        self.shelve_flipped();
    }

    pub(crate) fn put_message(
        &mut self,
        id: u64,
        new: Option<Arc<Message>>,
    ) -> Option<Arc<Message>> {
        let old = self.messages.remove(&id).or_else(|| self.kept.remove(id));
        match new {
            Some(message) if message.kept => self.kept.insert(message),
            Some(message) => drop(self.messages.insert(id, message)),
            None => {}
        }
        old
    }

    fn shelve_flipped(&mut self) {
        while let Some(key) = self.graph.pop_flipped() {
            let was_ready = self.is_ready(key);
            self.shelve(key);
            if !was_ready && !self.is_waiting(key) {
                self.woken.push(key);
            }
        }
    }

    fn shelve(&mut self, key: Key) {
        let slot = &mut self.slots[key.index()];
        let waiting = self.graph.is_waiting(slot.node);
        let place = slot.task.as_ref().map(|Task { spec, state }| {
            let ready = state.status == Status::Pending && !waiting && !spec.group;
            (if ready { Shelf::Ready } else { Shelf::Status(state.status) }, state.position)
        });
        if place != slot.shelf.zip(Some(slot.position)) {
            if let Some(shelf) = slot.shelf.take() {
                self.shelves[shelf.index()].remove(&(slot.position, key));
            }
            if let Some((shelf, position)) = place {
                (slot.shelf, slot.position) = (Some(shelf), position);
                self.shelves[shelf.index()].insert((position, key));
            }
        }
        let standing = match place {
            Some((Shelf::Ready, _)) => Some(Standing::Ready),
            Some((Shelf::Status(Status::InProgress), _)) => Some(Standing::Running),
            _ => None,
        };
        let entry = slot.task.as_ref().zip(standing);
        self.schedule.set(key, entry);
        self.stalled_changed |= match entry {
            Some((task, Standing::Running)) if waiting && Lock::is_needed_by(&task.spec) => {
                self.stalled.insert(key)
            }
            _ => self.stalled.remove(&key),
        };
    }
}

impl std::ops::Index<Key> for List {
    type Output = Task;

    fn index(&self, key: Key) -> &Task {
        self.get(key).expect("the key is that of a task in the list")
    }
}
