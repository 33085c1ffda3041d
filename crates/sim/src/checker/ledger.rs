//! Every state that one list has been in, and the promises that can be read off those.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use tasklane_core::model::{Action, Change, Revision, Status, Task};
use tasklane_core::protocol::{Claimed, Outcome};
use tasklane_core::{Caller, List, Text};

use super::plan::{Plan, runs};
use crate::world::{Call, Ticket};

pub struct Ledger {
    /// By revision.
    plans: Vec<Rc<Plan>>,
    pub acknowledged: u64,
    pub may_be_deleted: bool,
    /// When its engine was made, if it has one.
    pub loaded_at: Option<Duration>,
    pub waiters: Vec<Ticket>,
    /// What may happen only once, each with the revision in which it did.
    once: HashMap<Fact, u64>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Fact {
    Attempt(Text, u32),
    EndOfRun(Text),
    Key(Text),
}

impl Default for Ledger {
    fn default() -> Self {
        Self {
            plans: vec![Rc::default()],
            acknowledged: 0,
            may_be_deleted: false,
            loaded_at: None,
            waiters: Vec::new(),
            once: HashMap::new(),
        }
    }
}

impl Ledger {
    pub fn latest(&self) -> &Rc<Plan> {
        self.plans.last().expect("revision 0 is never dropped")
    }

    /// Acknowledged means stored. What was not acknowledged is there whole, or not at all.
    pub fn reload(&mut self, list: &List) {
        let (revision, is_deleted) = (list.revision(), self.may_be_deleted && !list.exists());
        assert!(
            is_deleted || revision >= self.acknowledged,
            "revision {} was acknowledged, and the store has {revision}",
            self.acknowledged
        );
        self.compare(list);
        self.plans.truncate(revision as usize + 1);
        self.once.retain(|_, happened| *happened <= revision);
        (self.acknowledged, self.may_be_deleted) = (revision, false);
    }

    pub fn compare(&self, list: &List) {
        let (stored, revision) = (Plan::default().after(&list.snapshot()), list.revision());
        let made = self.plans.get(revision as usize);
        assert!(
            made.is_some_and(|made| **made == stored),
            "revision {revision} is not stored as it was made"
        );
    }

    pub fn has_ended(&self, run: &str) -> bool {
        self.once.contains_key(&Fact::EndOfRun(run.into()))
    }

    /// Checks a revision, and returns what the list was before it.
    pub fn append(&mut self, revision: &Revision, cause: Option<&Call>) -> Rc<Plan> {
        let before = self.latest().clone();
        assert_eq!(revision.revision, before.revision + 1, "revisions rise by one");
        let after = Rc::new(before.after(revision));
        self.plans.push(after.clone());
        for (id, _) in revision.changes.iter().filter_map(Change::task) {
            self.check_runs(&before, before.tasks.get(id), after.tasks.get(id), revision, cause);
        }
        if revision.action == Action::Claimed {
            assert_eq!(revision.changes.len(), 1, "a claim stores one record");
        } else if let Some(key) = cause.and_then(|call| call.params["key"].as_str()) {
            self.happen(Fact::Key(key.into()));
        }
        before
    }

    /// One owner.
    fn check_runs(
        &mut self,
        before: &Plan,
        old: Option<&Task>,
        new: Option<&Task>,
        revision: &Revision,
        cause: Option<&Call>,
    ) {
        let live = |task: Option<&Task>| {
            task.into_iter().flat_map(runs).map(|run| run.id.clone()).collect()
        };
        let (was_live, is_live): (Vec<Text>, Vec<Text>) = (live(old), live(new));
        for run in was_live.iter().filter(|run| !is_live.contains(run)) {
            self.happen(Fact::EndOfRun(run.clone()));
        }
        assert!(!is_live.iter().any(|run| self.has_ended(run)), "a run is back: {is_live:?}");
        assert_eq!(
            new.is_some_and(|task| task.state.status == Status::InProgress),
            !is_live.is_empty()
        );

        let attempt = |task: Option<&Task>| {
            task.filter(|task| task.state.runs.is_some()).map(|task| task.state.attempt)
        };
        if attempt(old) == attempt(new) {
            return;
        }
        if let Some(old) = old.filter(|_| !was_live.is_empty()) {
            let is_entitled = |call: &Call| {
                call.params["force"] == true
                    || call.run().is_some_and(|run| was_live.contains(&run.into()))
                    || old
                        .state
                        .owner()
                        .is_some_and(|owner| call.params["agentId"] == owner.as_str())
            };
            assert!(cause.is_none_or(is_entitled), "{} lost its attempt to {cause:?}", old.spec.id);
        }
        if let Some((new, number)) = new.zip(attempt(new)) {
            let id = &new.spec.id;
            assert!(
                revision.action == Action::Claimed && old.is_some_and(|old| before.may_start(old)),
                "{id} was not free to start"
            );
            let overlaps =
                |other: &Task| other.spec.paths.iter().any(|path| new.spec.paths.contains(path));
            // One that has come to wait for something lends its paths to that.
            assert!(
                !before.running().filter(|other| !before.waits(other)).any(overlaps),
                "the paths of {id} are taken"
            );
            self.happen(Fact::Attempt(id.clone(), number));
        }
    }

    fn happen(&mut self, fact: Fact) {
        assert!(!self.once.contains_key(&fact), "{fact:?} has happened twice");
        self.once.insert(fact, self.latest().revision);
    }

    /// A claim is told of its own run, or else the truth about why there is none.
    pub fn check_claim(&self, ticket: &Ticket, claimed: &Claimed) {
        let (plan, claim) =
            (&self.plans[claimed.revision as usize], ticket.call.claim().expect("it claims"));
        if let Some(task) = &claimed.task {
            let run = runs(&plan.tasks[&task.spec.id]).next().expect("a claimed task has a run");
            assert_eq!(
                (Some(&run.id), Some(&run.agent)),
                (claimed.run.as_ref(), ticket.hello().agent.as_ref())
            );
        } else if !ticket.has_gone() {
            assert_eq!(claimed.outcome, plan.outcome());
            assert_eq!(plan.owed_to(claim), None, "a claim got nothing");
        }
    }

    /// No polling: nobody waits for what could be had, or for a list that has come to rest.
    pub fn check_waiters(&self) {
        let plan = self.latest();
        for claim in self.waiters.iter().filter_map(|ticket| ticket.call.claim()) {
            assert_eq!(plan.owed_to(claim), None, "{claim} is left waiting");
            assert!(
                claim["follow"] == true || plan.outcome() == Outcome::Busy,
                "{claim} waits in vain"
            );
        }
    }
}
