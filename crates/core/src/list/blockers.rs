//! What a task still waits for, and whether it may start.

use std::collections::VecDeque;

use foldhash::HashSet;
use itertools::Itertools;

use super::graph::Vertex;
use super::schedule::Awaited;
use super::{Key, List, Obstacle};
use crate::Text;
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

    /// The tasks that have this unfinished one among their blockers, the nearest first. With
    /// `indirectly`, also those that they block in turn.
    pub(crate) fn held_up_by(&self, key: Key, indirectly: bool) -> impl Iterator<Item = Key> {
        let (mut queue, mut seen) =
            (VecDeque::from_iter(self.graph.waiters(self.node(key))), HashSet::default());
        std::iter::from_fn(move || {
            loop {
                let node = queue.pop_front()?;
                match self.graph.vertex(node) {
                    _ if !seen.insert(node) => {}
                    Vertex::Task(blocked) => {
                        if indirectly && self.graph.is_held(node) {
                            queue.extend(self.graph.waiters(node));
                        }
                        return Some(blocked);
                    }
                    _ => queue.extend(self.graph.waiters(node)),
                }
            }
        })
    }

    /// The first few blockers, for a sentence.
    pub(crate) fn name_blockers(&self, key: Key) -> String {
        let mut names = self.blockers(key).map(|blocker| self.id(blocker).as_str());
        let first = names.by_ref().take(5).join(", ");
        if names.next().is_some() { first + " and more" } else { first }
    }

    /// Whether the task, or one above it, has yet to be approved.
    pub(crate) fn is_behind_approval(&self, key: Key) -> bool {
        self.lineage(key).any(|key| self[key].needs_decision())
    }

    /// Of the tasks with this source, or of all.
    pub(crate) fn outlook(&self, source: Option<&str>) -> Outlook {
        let is_work = |key: &Key| self.status(*key).is_open() && !self[*key].spec.group;
        let work: Vec<Key> = self.plan_tasks(source).filter(is_work).collect();
        let weight = |vertex| u32::from(matches!(vertex, Vertex::Task(key) if is_work(&key)));
        let chain = self.graph.longest_wait(work.iter().rev().map(|&key| self.node(key)), weight);
        Outlook {
            open: work.len(),
            ready: work.iter().filter(|&&key| self.is_ready(key)).count(),
            longest_chain: chain as usize,
        }
    }

    pub(crate) fn is_at_capacity(&self) -> bool {
        self.settings.max_in_progress.is_some_and(|max| self.running() >= max.get() as usize)
    }

    /// The task that a claim should take. Those passed over on the way are parked.
    pub(crate) fn pick(&mut self, roles: &[Text], labels: &[Text]) -> Option<Key> {
        if self.settings.paused || self.settings.archived || self.is_at_capacity() {
            return None;
        }
        self.schedule.pick(roles, labels)
    }

    /// The reservation that keeps a ready task from starting.
    pub(crate) fn obstacle(&self, key: Key) -> Option<Obstacle> {
        self.schedule.obstacle(key)
    }

    /// Another task in progress whose reservations clash with those of this one.
    pub(crate) fn rival(&mut self, key: Key) -> Option<Obstacle> {
        self.update_awaited();
        self.schedule.rival(key)
    }

    /// A task's reservations must not stop what it waits for. What that is has to be worked out
    /// again only if the graph changes otherwise than by tasks being completed in order.
    pub(super) fn update_awaited(&mut self) {
        if !(self.graph.take_disturbed() | std::mem::take(&mut self.stalled_changed)) {
            return;
        }
        let mut awaited = Awaited::default();
        for &running in &self.stalled {
            let (mut stack, mut seen) =
                (Vec::from_iter(self.graph.unmet(self.node(running))), HashSet::default());
            while let Some(node) = stack.pop() {
                if seen.insert(node) {
                    stack.extend(self.graph.unmet(node));
                    if let Vertex::Task(key) = self.graph.vertex(node) {
                        awaited.entry(key).or_default().push(running);
                    }
                }
            }
        }
        self.schedule.set_awaited(awaited);
    }
}
