//! How dependencies, subtasks and phases become edges of the graph.
//!
//! The subtasks of a task, like the tasks of a phase, lie between two gates: each waits for the
//! start, and the end waits for each. Every edge has one declaration that owns it.

use foldhash::HashSet;

use super::graph::{NodeId, Vertex};
use super::{Key, List};
use crate::Text;
use crate::model::{Phase, Spec};

#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: NodeId,
    pub end: NodeId,
}

type Edge = (NodeId, NodeId);

impl List {
    pub(super) fn hold_nodes(&mut self, key: Key) {
        let slot = &self.slots[key.index()];
        let frees = slot.task.as_ref().is_some_and(|task| task.state.status.frees_dependents());
        self.graph.hold(slot.node, !frees);
        if let Some(subtasks) = slot.subtasks {
            self.graph.hold(subtasks.start, slot.task.as_ref().is_some_and(|t| t.bars_subtasks()));
        }
    }

    pub(super) fn rewire(&mut self, key: Key, old: Option<&Spec>, new: Option<&Spec>) {
        if let (Some(old), Some(new)) = (old, new)
            && (&old.depends_on, &old.parent, &old.phase)
                == (&new.depends_on, &new.parent, &new.phase)
        {
            return;
        }
        let [new, old] =
            [new, old].map(|spec| spec.map_or(Vec::new(), |spec| self.edges(key, spec)));
        self.swap_edges(old, new);
    }

    pub(super) fn rewire_phases(&mut self, old: &[Phase], new: &[Phase]) {
        let [new, old] = [new, old].map(|phases| {
            let pairs =
                phases.iter().flat_map(|phase| phase.after.iter().map(|a| (a, &phase.name)));
            pairs
                .map(|(earlier, later)| (self.phase(earlier).end, self.phase(later).start))
                .collect()
        });
        self.swap_edges(old, new);
    }

    /// Links before it unlinks, so that no gate opens for an instant in between.
    fn swap_edges(&mut self, old: Vec<Edge>, new: Vec<Edge>) {
        new.iter().for_each(|&(from, to)| self.graph.link(from, to));
        if !old.is_empty() {
            let kept: HashSet<Edge> = new.into_iter().collect();
            let cut = old.into_iter().filter(|edge| !kept.contains(edge));
            cut.for_each(|(from, to)| self.graph.unlink(from, to));
        }
    }

    fn edges(&mut self, key: Key, spec: &Spec) -> Vec<Edge> {
        let mut inputs = Vec::with_capacity(spec.depends_on.len());
        for id in &spec.depends_on {
            let dependency = self.intern(id);
            inputs.push(self.node(dependency));
        }
        let parent = spec.parent.as_ref().map(|parent| self.subtask_span(parent));
        let phase = spec.phase.as_ref().map(|phase| self.phase(phase));
        let spans = parent.into_iter().chain(phase);
        inputs.extend(spans.clone().map(|span| span.start));

        // What a task waits for, its subtasks wait for too.
        let (node, subtasks) = (self.node(key), self.slots[key.index()].subtasks);
        let targets = [node].into_iter().chain(subtasks.map(|span| span.start));
        let inward = targets.flat_map(|to| inputs.iter().map(move |&from| (from, to)));
        inward.chain(spans.map(|span| (node, span.end))).collect()
    }

    /// Made with the first subtask, as most tasks never have one.
    fn subtask_span(&mut self, parent: &Text) -> Span {
        let key = self.intern(parent);
        if let Some(span) = self.slots[key.index()].subtasks {
            return span;
        }
        let start = self.graph.add(Vertex::SubtasksStart(key));
        let end = self.graph.add(Vertex::SubtasksEnd(key));
        self.slots[key.index()].subtasks = Some(Span { start, end });
        self.graph.link(end, self.node(key));
        if let Some(task) = self.get(key).cloned() {
            self.hold_nodes(key);
            self.rewire(key, None, Some(&task.spec));
        }
        Span { start, end }
    }

    fn phase(&mut self, name: &Text) -> Span {
        let index = self.phases.len() as u32;
        *self.phases.entry(name.clone()).or_insert_with(|| {
            let start = self.graph.add(Vertex::PhaseStart(index));
            let end = self.graph.add(Vertex::PhaseEnd(index));
            // So that order passes through a phase that is empty or was finished early.
            self.graph.link(start, end);
            Span { start, end }
        })
    }

    /// A cycle that the present command has closed, in which each entry waits for the next.
    pub(crate) fn find_cycle(&mut self) -> Option<Vec<String>> {
        let cycle = self.graph.find_cycle()?;
        let phase = |index: u32| self.phases.get_index(index as usize).map(|(name, _)| name);
        let names = cycle.into_iter().rev().filter_map(|vertex| match vertex {
            Vertex::Task(key) => Some(self.id(key).to_string()),
            Vertex::SubtasksStart(key) => Some(format!("the start of its parent {}", self.id(key))),
            Vertex::SubtasksEnd(_) => Some("its subtasks".into()),
            Vertex::PhaseStart(index) => Some(format!("the start of phase `{}`", phase(index)?)),
            Vertex::PhaseEnd(index) => Some(format!("the end of phase `{}`", phase(index)?)),
        });
        Some(names.collect())
    }
}
