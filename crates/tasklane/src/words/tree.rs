//! Tasks as a tree, each under the last one that it waits for.

use std::collections::HashMap;

use itertools::Itertools;
use tasklane_core::Text;
use tasklane_core::model::Phase;
use tasklane_core::protocol::TaskView;

use super::{FAINT, STRONG};
use crate::words;

/// Deeper branches are drawn at this depth.
const DEPTH_MAX: usize = 20;

/// The lines of one phase, each with its task.
pub struct Branch<'a> {
    pub heading: Option<String>,
    pub lines: Vec<(&'a TaskView, String)>,
}

/// What has no phase comes first. `fit` is as `words::fit`.
pub fn tree<'a>(
    tasks: &'a [TaskView],
    phases: &[Phase],
    fit: impl Fn(&str, usize) -> String,
) -> Vec<Branch<'a>> {
    let tree = Tree::of(tasks);
    let branch = |phase: Option<&Phase>| {
        let roots = tree.roots.get(phase.map_or("", |phase| &phase.name))?;
        Some(Branch {
            heading: phase.map(|phase| heading(phase, &fit)),
            lines: tree.draw(roots, &fit),
        })
    };
    [None].into_iter().chain(phases.iter().map(Some)).filter_map(branch).collect()
}

fn heading(phase: &Phase, fit: &impl Fn(&str, usize) -> String) -> String {
    let name = fit(&phase.name, 0);
    let after = fit(&words::did("  after", &phase.after, ""), name.chars().count());
    format!("{STRONG}{name}{STRONG:#}{FAINT}{after}{FAINT:#}")
}

/// Tasks by their indexes.
struct Tree<'a> {
    tasks: &'a [TaskView],
    /// By phase.
    roots: HashMap<&'a str, Vec<usize>>,
    subtasks: Vec<Vec<usize>>,
    followers: Vec<Vec<usize>>,
    /// The dependency that each is drawn under.
    leaders: Vec<Option<usize>>,
}

impl<'a> Tree<'a> {
    fn of(tasks: &'a [TaskView]) -> Self {
        let index: HashMap<&Text, usize> =
            tasks.iter().map(|task| &task.spec.id).zip(0..).collect();
        let none = vec![Vec::new(); tasks.len()];
        let mut tree = Self {
            tasks,
            roots: HashMap::new(),
            subtasks: none.clone(),
            followers: none,
            leaders: Vec::new(),
        };
        for (at, TaskView { spec, .. }) in tasks.iter().enumerate() {
            let is_sibling = |other: &usize| {
                tasks[*other].spec.parent == spec.parent
                    && (spec.parent.is_some() || tasks[*other].spec.phase == spec.phase)
            };
            let leader = spec
                .depends_on
                .iter()
                .filter_map(|id| index.get(id).copied())
                .filter(is_sibling)
                .max();
            match (leader, spec.parent.as_ref().and_then(|id| index.get(id))) {
                (Some(leader), _) => tree.followers[leader].push(at),
                (None, Some(&parent)) => tree.subtasks[parent].push(at),
                (None, None) => tree
                    .roots
                    .entry(spec.phase.as_deref().unwrap_or_default())
                    .or_default()
                    .push(at),
            }
            tree.leaders.push(leader);
        }
        tree
    }

    /// A task's only follower goes straight under it, so that a long chain stays at one depth.
    fn draw(
        &self,
        roots: &[usize],
        fit: &impl Fn(&str, usize) -> String,
    ) -> Vec<(&'a TaskView, String)> {
        // Each with what stands before its own line, and before the lines under it.
        let branches = |tasks: &[usize], margin: &str| {
            let margin = margin.chars().take(3 * DEPTH_MAX).collect::<String>();
            let branch = |(at, &task): (usize, &usize)| match at + 1 == tasks.len() {
                true => (task, format!("{margin}└─ "), format!("{margin}   ")),
                false => (task, format!("{margin}├─ "), format!("{margin}│  ")),
            };
            tasks.iter().enumerate().map(branch).rev().collect_vec()
        };
        let (mut stack, mut lines) = (branches(roots, ""), Vec::new());
        while let Some((task, lead, margin)) = stack.pop() {
            lines.push((&self.tasks[task], self.line(task, &lead, fit)));
            match self.followers[task][..] {
                [only] => stack.push((only, margin.clone(), margin.clone())),
                ref several => stack.extend(branches(several, &margin)),
            }
            let inside = if self.followers[task].is_empty() {
                format!("{margin}  ")
            } else {
                format!("{margin}┆ ")
            };
            stack.extend(branches(&self.subtasks[task], &inside));
        }
        lines
    }

    fn line(&self, at: usize, lead: &str, fit: &impl Fn(&str, usize) -> String) -> String {
        let (task, leader) =
            (&self.tasks[at], self.leaders[at].map(|leader| &self.tasks[leader].spec.id));
        let others =
            task.spec.depends_on.iter().filter(|id| Some(*id) != leader).cloned().collect_vec();
        let also =
            words::did(if leader.is_some() { "  also after" } else { "  after" }, &others, "");
        let (id, mark) = (&task.spec.id, words::marked(task));
        let title = fit(&task.spec.title, lead.chars().count() + id.len() + also.len() + 4);
        format!("{FAINT}{lead}{FAINT:#}{mark}  {title}{FAINT}{also}{FAINT:#}")
    }
}
