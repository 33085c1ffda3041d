//! Why a task cannot start, followed down to causes that someone can act on.

use super::graph::{NodeId, Vertex};
use super::locks::Lock;
use super::{Key, List, Obstacle, Shelf};
use crate::excerpt;
use crate::model::Status;
use crate::protocol::{Explanation, WaitCause};

const CAUSES: usize = 5;
const CHAIN: usize = 8;
/// Once it has one cause, the search looks this much further for one that needs a person.
const EXTRA_STEPS: usize = 2_000;

impl List {
    pub(super) fn explain(&self, key: Key) -> Explanation {
        let mut causes = Vec::new();
        if self.status(key).is_open() && (self.settings.paused || self.settings.archived) {
            let (reason, command) = match self.settings.archived {
                true => ("the list is archived", "tasklane archive --undo"),
                false => ("the list is paused", "tasklane resume"),
            };
            causes.push(needs_person(reason.into(), command.into()));
        }
        match self.status(key) {
            Status::Pending if self.is_ready(key) => causes.extend(self.why_not_started(key)),
            Status::Pending | Status::InProgress if self.is_waiting(key) => {
                causes.extend(self.root_causes(key));
            }
            Status::InProgress | Status::Completed | Status::Abandoned => {}
            _ => causes.push(self.cause(key)),
        }
        Explanation { revision: self.revision, task: self.brief(key), causes }
    }

    /// A depth-first search of all that the task waits for, down to what does not merely wait.
    fn root_causes(&self, key: Key) -> Vec<WaitCause> {
        let (mut of_people, mut of_workers) = (Vec::new(), Vec::new());
        let mut seen = vec![false; self.graph.len()];
        // With the last that was looked at of what the path's end waits for.
        let (mut path, mut last) = (vec![self.node(key)], None);
        let mut steps = 0;
        while let Some(&end) = path.last()
            && steps < EXTRA_STEPS
            && of_people.len() < CAUSES
        {
            steps += usize::from(of_people.len() + of_workers.len() > 0);
            let Some(node) = self.graph.unmet_after(end, last) else {
                last = path.pop();
                continue;
            };
            last = Some(node);
            if std::mem::replace(&mut seen[node.index()], true) {
                continue;
            }
            let Some(root) = self.root_at(node) else {
                path.push(node);
                last = None;
                continue;
            };
            let cause = self.cause(root);
            let causes = if cause.needs_person { &mut of_people } else { &mut of_workers };
            if causes.len() < CAUSES {
                let mut between = path[1..].iter().filter_map(|&node| self.task_at(node));
                let chain = between.by_ref().take(CHAIN - 1).chain([root]);
                let chain = chain.map(|link| self.brief(link)).collect();
                causes.push(WaitCause { chain, skipped: between.count(), ..cause });
            }
        }
        of_people.into_iter().chain(of_workers).take(CAUSES).collect()
    }

    fn task_at(&self, node: NodeId) -> Option<Key> {
        if let Vertex::Task(key) = self.graph.vertex(node) { Some(key) } else { None }
    }

    /// The task at an unmet node, unless it is unmet only because it waits for something else.
    fn root_at(&self, node: NodeId) -> Option<Key> {
        match self.graph.vertex(node) {
            Vertex::Task(key) => {
                let stopped = self.slots[key.index()].shelf.is_some_and(Shelf::is_stopped);
                (stopped || !self.graph.is_waiting(node)).then_some(key)
            }
            Vertex::SubtasksStart(ancestor) => self.graph.is_held(node).then_some(ancestor),
            _ => None,
        }
    }

    fn cause(&self, key: Key) -> WaitCause {
        let (id, state) = (self.id(key), &self[key].state);
        let why = state.hold_reason.as_ref().map(|reason| format!(": {}", excerpt(reason, 200)));
        let is = format!("{id} is {}{}", state.status, why.unwrap_or_default());
        match state.status {
            Status::AwaitingApproval => needs_person(is, format!("tasklane approve {id}")),
            Status::InProgress => {
                passes(format!("{is} with {}", state.owner().cloned().unwrap_or_default()))
            }
            Status::Pending if self[key].spec.group => needs_person(
                format!("{id} is a group with no subtasks"),
                format!("tasklane add TITLE --parent {id}"),
            ),
            Status::Pending => self.why_not_started(key).unwrap_or_else(|| {
                let role =
                    self[key].spec.role.as_ref().map(|role| format!(" of the role `{role}`"));
                let reason = format!("{id} is ready for a worker{}", role.unwrap_or_default());
                WaitCause { command: Some(format!("tasklane claim {id}")), ..passes(reason) }
            }),
            _ => needs_person(is, format!("tasklane reopen {id}")),
        }
    }

    fn why_not_started(&self, key: Key) -> Option<WaitCause> {
        if let Some(obstacle) = self.obstacle(key) {
            let (holder, reason) = (obstacle.holder, self.describe_obstacle(key, &obstacle));
            let command =
                self.is_ready(holder).then(|| format!("tasklane claim {}", self.id(holder)));
            return Some(WaitCause { chain: vec![self.brief(holder)], command, ..passes(reason) });
        }
        self.is_at_capacity().then(|| WaitCause {
            command: Some(format!("tasklane configure --max-in-progress {}", self.running() + 1)),
            ..passes(format!("the list is at its limit of {} in progress", self.running()))
        })
    }

    pub(crate) fn describe_obstacle(
        &self,
        key: Key,
        Obstacle { lock, holder }: &Obstacle,
    ) -> String {
        let (id, other) = (self.id(key), self.id(*holder));
        let is = if self.is_ready(*holder) { "is ahead of it" } else { "is in progress" };
        match lock {
            Lock::Resource(name) => format!("{id} needs `{name}` as does {other}, which {is}"),
            Lock::Path(path) | Lock::Below(path) => {
                let path = if path.is_empty() { "." } else { path.trim_end_matches('/') };
                format!("{id} shares `{path}` with {other}, which {is}")
            }
        }
    }
}

fn needs_person(reason: String, command: String) -> WaitCause {
    WaitCause { command: Some(command), needs_person: true, ..passes(reason) }
}

/// A cause that goes away as workers get on.
fn passes(reason: String) -> WaitCause {
    WaitCause { reason, ..WaitCause::default() }
}
