//! What the rules take for granted of a list, and stored records might fail to give.

use super::{Key, List};
use crate::model::{Counters, State, Status};

/// Far past any real count, and far enough from the end of its type that counting on is safe.
const COUNT_MAX: u64 = 1 << 62;
const ATTEMPTS_MAX: u32 = 1 << 31;

impl List {
    /// What is wrong with a list that has been replayed, if no command could have left it so.
    /// Such a list must not be used. This walks all of it.
    pub fn find_damage(&mut self) -> Option<String> {
        if let Some(id) = &self.changed_unknown {
            return Some(format!("{id} is changed, but is not in the list"));
        }
        let Counters { task, message, forgotten, .. } = self.counters;
        if task.max(message) > COUNT_MAX || forgotten.attempt > ATTEMPTS_MAX {
            return Some("a counter is out of range".into());
        }
        let mut keys = (0..self.slots.len() as u32).map(Key);
        let of_task = keys.find_map(|key| Some(format!("{} {}", self.id(key), self.flaw(key)?)));
        of_task.or_else(|| self.graph.has_cycle().then(|| "its tasks form a cycle".into()))
    }

    fn flaw(&self, key: Key) -> Option<&'static str> {
        let slot = &self.slots[key.index()];
        let Some(task) = &slot.task else {
            let is_named = self.dependents(key).chain(self.subtasks(key)).next().is_some();
            return (is_named || slot.retired_attempt > ATTEMPTS_MAX).then_some("is missing");
        };
        let State { status, runs, position, attempt, failures, .. } = &*task.state;
        let has_run = runs.as_ref().map(|runs| runs.live().next().is_some());
        if has_run != (*status == Status::InProgress).then_some(true) {
            return Some("has runs that do not fit its status");
        }
        let in_range = (1..=COUNT_MAX).contains(position) && *attempt.max(failures) <= ATTEMPTS_MAX;
        (!in_range).then_some("has a number that is out of range")
    }
}
