use std::collections::HashMap;

use itertools::Itertools;
use tasklane_core::Text;
use tasklane_core::model::Phase;
use tasklane_core::protocol::{Describe, TaskView};

use crate::context::Context;
use crate::exit::{Exit, Result};
use crate::words::{self, FAINT, STRONG};

/// Deeper branches are drawn at this depth.
const DEPTH_MAX: usize = 20;

/// Draw the list as a tree, each task under the last one that it waits for
#[derive(clap::Args)]
pub struct Args {
    /// As it was at this revision
    #[arg(long, value_name = "REVISION")]
    at: Option<u64>,
}

pub fn run(context: &mut Context, Args { at }: Args) -> Result {
    if context.json {
        return Err(Exit::usage(
            "a drawing has no JSON",
            "`tasklane export` gives the graph as data.",
        ));
    }
    let tasks = context.all_tasks(at)?;
    let list = context.fetch(&Describe { at })?;
    let tree = Tree::of(&tasks);
    let no_phase = Phase::default();
    for phase in [&no_phase].into_iter().chain(&list.settings.phases) {
        let Some(roots) = tree.roots.get(&*phase.name) else { continue };
        if !phase.name.is_empty() {
            let after = if phase.after.is_empty() {
                String::new()
            } else {
                format!("  after {}", words::some(&phase.after))
            };
            let name = words::fit(&phase.name, 0);
            context.say(&format!(
                "{STRONG}{name}{STRONG:#}{FAINT}{}{FAINT:#}",
                words::fit(&after, name.chars().count())
            ))?;
        }
        context.say(&format!("{}\n", tree.draw(roots)))?;
    }
    context.say(&words::tally(&list))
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
    fn draw(&self, roots: &[usize]) -> String {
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
            lines.push(self.line(task, &lead));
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
        lines.join("\n")
    }

    fn line(&self, at: usize, lead: &str) -> String {
        let (task, leader) =
            (&self.tasks[at], self.leaders[at].map(|leader| &self.tasks[leader].spec.id));
        let others =
            task.spec.depends_on.iter().filter(|id| Some(*id) != leader).cloned().collect_vec();
        let also =
            words::did(if leader.is_some() { "  also after" } else { "  after" }, &others, "");
        let (style, word, _) = words::standing(task);
        let (id, mark) = (&task.spec.id, word.split(' ').next().unwrap_or_default());
        let title = words::fit(&task.spec.title, lead.chars().count() + id.len() + also.len() + 4);
        format!("{FAINT}{lead}{FAINT:#}{style}{mark} {id}{style:#}  {title}{FAINT}{also}{FAINT:#}")
    }
}
