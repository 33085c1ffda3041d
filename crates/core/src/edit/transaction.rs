//! Changes a list in place, and remembers what was there: to put back, or to tell what changed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::error::Problems;
use crate::list::{Key, List};
use crate::model::spec::tidy_optional;
use crate::model::{
    Attempt, Change, Counters, Message, Revision, Settings, Spec, State, Status, Task,
};
use crate::protocol::{Edited, Hello, Scope};
use crate::{Error, Result, Text, Time, limits};

pub(crate) struct Transaction<'a> {
    pub list: &'a mut List,
    /// The revision being made. Its changes are filled in at the commit.
    pub record: Revision,
    /// The answer being made.
    pub reply: Edited,
    /// The task that the answer shows.
    pub(super) subject: Option<Key>,
    /// The task and the number of the attempt whose record the answer shows.
    pub(super) shown_attempt: Option<(Key, u32)>,
    /// What the caller is limited to.
    pub(super) scope: Option<&'a Scope>,
    /// The name in the caller's `hello`.
    caller: Option<&'a Text>,
    /// What the list takes as its identity if it changes, and has none yet.
    pub spare_identity: Option<u64>,
    /// The reviews that have sent work back.
    pub(super) sent_back: Vec<Key>,
    /// Each live run that the command named, with its task, even if the command is then refused.
    pub speakers: Vec<(Text, Text)>,
    pub(super) makes_list: bool,
    pub(super) is_dry_run: bool,
    pub(super) wants_outlook: bool,
    /// The source of the tasks that the outlook is limited to.
    pub(super) plan: Option<Text>,
    /// The caller may take a task out from under an approval.
    pub(super) may_lift_approval: bool,
    /// Tasks put since the last `settle`, each with what it replaced.
    pub(super) unsettled: Vec<(Key, Option<Task>)>,
    /// Tasks that have ceased to wait.
    pub(super) woken: Vec<Key>,

    pub(super) tasks_before: IndexMap<Key, Option<Task>, RandomState>,
    messages_before: BTreeMap<u64, Option<Arc<Message>>>,
    pub(super) settings_before: Arc<Settings>,
    counters_before: Counters,
}

impl<'a> Transaction<'a> {
    pub fn begin(list: &'a mut List, at: Time, hello: Option<&'a Hello>) -> Self {
        let caller = hello.and_then(|hello| hello.agent.as_ref());
        let by = caller.cloned();
        Self {
            record: Revision { revision: list.revision() + 1, at, by, ..Revision::default() },
            reply: Edited::default(),
            subject: None,
            shown_attempt: None,
            scope: hello.and_then(|hello| hello.scope.as_ref()),
            caller,
            spare_identity: None,
            sent_back: Vec::new(),
            speakers: Vec::new(),
            makes_list: false,
            is_dry_run: false,
            wants_outlook: false,
            plan: None,
            may_lift_approval: false,
            unsettled: Vec::new(),
            woken: Vec::new(),
            tasks_before: IndexMap::default(),
            messages_before: BTreeMap::new(),
            settings_before: list.settings().clone(),
            counters_before: list.counters,
            list,
        }
    }

    pub(super) fn now(&self) -> Time {
        self.record.at
    }

    /// The caller's name, if it has a scope.
    pub(super) fn scoped_agent(&self) -> Option<&'a Text> {
        self.scope.and(self.caller)
    }

    pub(super) fn put(&mut self, key: Key, task: Option<Task>) {
        let old = self.list.put(key, task);
        self.tasks_before.entry(key).or_insert_with(|| old.clone());
        self.unsettled.push((key, old));
    }

    /// Makes room for new tasks at once, as growing step by step copies a large plan many times.
    pub(super) fn reserve(&mut self, tasks: usize) {
        self.tasks_before.reserve(tasks);
        self.unsettled.reserve(tasks);
        self.list.reserve(tasks);
    }

    pub(super) fn change_state(&mut self, key: Key, change: impl FnOnce(&mut State)) {
        let mut task = self.list[key].clone();
        change(Arc::make_mut(&mut task.state));
        self.put(key, Some(task));
    }

    /// For changes that need no check. What a caller wrote goes through `rewrite`.
    pub(super) fn change_spec(&mut self, key: Key, change: impl FnOnce(&mut Spec)) {
        let mut task = self.list[key].clone();
        change(Arc::make_mut(&mut task.spec));
        self.put(key, Some(task));
    }

    pub(super) fn put_message(&mut self, id: u64, message: Option<Arc<Message>>) {
        let old = self.list.put_message(id, message);
        self.messages_before.entry(id).or_insert(old);
    }

    /// The task as it was when the transaction began.
    pub(super) fn original(&self, key: Key) -> Option<&Task> {
        self.tasks_before.get(&key).map_or(self.list.get(key), Option::as_ref)
    }

    /// Checks the caller's reason, and records it for the log.
    pub(super) fn give_reason(&mut self, mut reason: Option<Text>) -> Result<Option<Text>> {
        tidy_optional("`reason`", &mut reason, limits::check_text)?;
        if reason.is_some() {
            self.record.reason.clone_from(&reason);
        }
        Ok(reason)
    }

    /// Adds a task to the `ids` of the answer.
    pub(super) fn report(&mut self, key: Key) {
        self.reply.ids.push(self.list.id(key).clone());
    }

    pub(super) fn expect_revision(&self, key: Key, expected: Option<u64>) -> Result<()> {
        let actual = self.original(key).map_or(0, |task| task.state.revision);
        Error::unless_revision(self.list.id(key), actual, expected)
    }

    pub(super) fn expect_list_revision(&self, expected: Option<u64>) -> Result<()> {
        Error::unless_revision("the list", self.list.revision(), expected)
    }

    /// Commits if `result` and the list as a whole are sound, and otherwise rolls back.
    /// There is no revision if nothing changed.
    pub fn end<T>(mut self, result: Result<T>) -> Result<(T, Edited, Option<Revision>)> {
        let mut problems = Problems::default();
        let value = problems.note(result);
        self.settle(&mut problems);
        self.check_whole(&mut problems);
        if let Err(error) = problems.finish().and_then(|()| self.check_outcome_in_scope()) {
            self.roll_back();
            return Err(error);
        }
        let value = value.expect("an error is a problem");
        self.gather_changes();
        let mut reply = self.finish_reply();
        if self.is_dry_run {
            self.roll_back();
            return Ok((value, reply, None));
        }
        let changed = !self.record.changes.is_empty() || (self.makes_list && !self.list.exists());
        if changed && self.list.counters.identity.is_none() {
            self.give_identity();
        }
        reply.revision += u64::from(changed);
        self.list.advance(reply.revision, self.record.at);
        Ok((value, reply, changed.then_some(self.record)))
    }

    fn give_identity(&mut self) {
        self.list.counters.identity = self.spare_identity;
        let changes = &mut self.record.changes;
        // The settings stay first, and the counters come before the tasks, which may be millions.
        let index = usize::from(matches!(changes.first(), Some(Change::Settings(_))));
        let counters = Change::Counters(self.list.counters);
        match changes.get_mut(index) {
            Some(change @ Change::Counters(_)) => *change = counters,
            _ => changes.insert(index, counters),
        }
    }

    fn shown_record(&self) -> Option<Attempt> {
        let (key, attempt) = self.shown_attempt?;
        let task = self.list.get(key)?;
        match task.state.records.as_ref().and_then(|records| records.position(attempt)) {
            Some(index) => Some(task.state.stored_attempts()[index].clone()),
            None => task.implied_record(),
        }
    }

    fn finish_reply(&mut self) -> Edited {
        let outlook = self.wants_outlook.then(|| self.list.outlook(self.plan.as_deref()));
        let attempt = self.shown_record().map(Box::new);
        let Self { list, woken, tasks_before, .. } = self;
        let is_new = |key: &Key| matches!(tasks_before.get(key), Some(None));
        woken.retain(|key| list.is_ready(*key) && !is_new(key));
        list.sort_in_plan_order(woken);
        Edited {
            revision: list.revision(),
            unblocked: woken.iter().map(|&key| list.id(key).clone()).collect(),
            task: self.subject.map(|key| list.view(key).into()),
            completed: self.record.completed.clone(),
            outlook,
            attempt,
            ..std::mem::take(&mut self.reply)
        }
    }

    fn roll_back(self) {
        for (key, task) in self.tasks_before.into_iter().rev() {
            self.list.put(key, task);
        }
        for (id, message) in self.messages_before {
            self.list.put_message(id, message);
        }
        self.list.put_settings(self.settings_before);
        self.list.counters = self.counters_before;
        // It finds none, but it spares the next command a search of the whole graph.
        self.list.find_cycle();
        self.list.advance(self.list.revision(), self.record.at);
    }

    /// Compares each touched record with what it was, and stamps the tasks that differ.
    fn gather_changes(&mut self) {
        let Self { list, record, .. } = self;
        if *list.settings() != self.settings_before {
            record.changes.push(Change::Settings(list.settings().clone()));
        }
        if list.counters != self.counters_before {
            record.changes.push(Change::Counters(list.counters));
        }
        let mut removed_priors = BTreeSet::new();
        for (&key, before) in &self.tasks_before {
            if list.get(key) == before.as_ref() {
                continue;
            }
            list.stamp(key, |state| {
                state.prior_revision = before.as_ref().map_or(0, |task| task.state.revision);
                (state.revision, state.updated_at) = (record.revision, record.at);
            });
            let id = list.id(key).clone();
            let Some(task) = list.get(key) else {
                let attempt = list.last_attempt(&id);
                record.changes.push(Change::Removed(id, attempt));
                removed_priors.extend(before.iter().map(|task| task.state.revision));
                continue;
            };
            // A task that is added as completed has no `finished_at`, and is no completion.
            let was_completed =
                before.as_ref().is_some_and(|t| t.state.status == Status::Completed);
            if task.state.status == Status::Completed
                && task.state.finished_at.is_some()
                && !was_completed
            {
                record.completed.push(id.clone());
            }
            record.changes.push(match before {
                Some(before) if before.spec == task.spec => Change::State(id, task.state.clone()),
                _ => Change::Task(task.clone()),
            });
        }
        if removed_priors.len() <= limits::NAMED_TASKS {
            record.removed_priors.extend(removed_priors);
        }
        for (id, before) in &self.messages_before {
            match list.messages.get(id).or(list.kept.get(*id)) {
                now if now == before.as_ref() => {}
                Some(message) => record.changes.push(Change::Message(message.clone())),
                None => record.changes.push(Change::MessageRemoved(*id)),
            }
        }
    }
}
