//! What a task still waits for, and whether it may start.

use foldhash::HashSet;
use itertools::Itertools;

use super::graph::Vertex;
use super::schedule::Awaited;
use super::{Key, List, Obstacle, Shelf, Slot};
use crate::Text;
use crate::model::Task;
use crate::protocol::Outlook;

impl List {
    /// The tasks that this one waits for, seen through any gates, and the ancestors that bar it.
    /// It is lazy, as a phase may hold a million.
    pub(crate) fn blockers(&self, key: Key) -> impl Iterator<Item = Key> {
        let mut stack =
            Vec::from_iter(self.is_waiting(key).then(|| self.graph.unmet(self.node(key))));
        let mut seen = HashSet::default();
        let found = std::iter::from_fn(move || {
            loop {
                let Some(node) = stack.last_mut()?.next() else {
                    stack.pop();
                    continue;
                };
                match self.graph.vertex(node) {
                    Vertex::Task(blocker) => return Some(blocker),
                    gate if seen.insert(node) => {
                        stack.push(self.graph.unmet(node));
                        if let (Vertex::SubtasksStart(ancestor), true) =
                            (gate, self.graph.is_held(node))
                        {
                            return Some(ancestor);
                        }
                    }
                    _ => {}
                }
            }
        });
        found.unique()
    }

    /// The first few blockers, for a sentence.
    pub(crate) fn name_blockers(&self, key: Key) -> String {
        let mut names = self.blockers(key).map(|blocker| self.id(blocker).as_str());
        let first = names.by_ref().take(5).join(", ");
        if names.next().is_some() { first + " and more" } else { first }
    }

    /// Whether the task, or one above it, has yet to be approved.
    pub(crate) fn is_behind_approval(&self, key: Key) -> bool {
        let lineage = std::iter::successors(Some(key), |&key| self.parent(key));
        // In the middle of a command, parents may for now form a cycle.
        lineage.take(self.task_count()).any(|key| self[key].is_unapproved())
    }

    pub(crate) fn outlook(&mut self) -> Outlook {
        let is_work = |task: &Task| task.state.status.is_open() && !task.spec.group;
        let is_work = |slot: &Slot| slot.task.as_ref().is_some_and(is_work);
        let slots = &self.slots;
        let weight = |vertex| {
            usize::from(matches!(vertex, Vertex::Task(key) if is_work(&slots[key.index()])))
        };
        Outlook {
            longest_chain: self.graph.longest_wait(weight),
            open: slots.values().filter(|slot| is_work(slot)).count(),
            ready: self.shelf_len(Shelf::Ready),
        }
    }

    pub(crate) fn is_at_capacity(&self) -> bool {
        self.settings.max_in_progress.is_some_and(|max| self.running() >= max.get() as usize)
    }

    /// The task that a claim should take. Those passed over on the way are parked.
    pub(crate) fn pick(&mut self, roles: &[Text], labels: &[Text]) -> Option<Key> {
        if self.settings.paused || self.is_at_capacity() {
            return None;
        }
        let awaited = self.awaited();
        self.schedule.pick(roles, labels, &awaited)
    }

    /// The reservation that keeps a ready task from starting.
    pub(crate) fn obstacle(&self, key: Key) -> Option<Obstacle> {
        self.schedule.obstacle(key, &self.awaited())
    }

    /// A task's reservations must not stop what it waits for. Seldom is any such task running.
    fn awaited(&self) -> Awaited {
        let mut awaited = Awaited::default();
        for &running in &self.stalled {
            let (mut stack, mut seen) = (vec![self.node(running)], HashSet::default());
            while let Some(node) = stack.pop() {
                stack.extend(self.graph.unmet(node).filter(|&unmet| seen.insert(unmet)));
                if let Vertex::Task(key) = self.graph.vertex(node)
                    && self.is_ready(key)
                {
                    awaited.entry(key).or_default().push(running);
                }
            }
        }
        awaited
    }
}
