//! The graph, for Mermaid and for Graphviz. An arrow points to what waits; a dotted one to a parent.

use foldhash::HashMap;
use itertools::Itertools;
use tasklane_core::model::{Phase, Status};
use tasklane_core::protocol::TaskView;
use tasklane_core::{Text, excerpt};

const LABEL_CHARS: usize = 60;

/// A phase, or none, with its tasks.
type Cluster<'a> = (Option<usize>, Vec<(usize, &'a TaskView)>);

/// Tasks and phases go by their numbers, so that no name can be taken for syntax.
struct Graph<'a> {
    clusters: Vec<Cluster<'a>>,
    dependencies: Vec<(usize, usize)>,
    parents: Vec<(usize, usize)>,
    phase_order: Vec<(usize, usize)>,
}

impl<'a> Graph<'a> {
    fn of(phases: &[Phase], tasks: &'a [TaskView]) -> Self {
        let task_at: HashMap<&Text, usize> =
            tasks.iter().map(|task| &task.spec.id).zip(0..).collect();
        let phase_at: HashMap<&Text, usize> =
            phases.iter().map(|phase| &phase.name).zip(0..).collect();
        let mut clusters: Vec<_> = [None]
            .into_iter()
            .chain((0..phases.len()).map(Some))
            .map(|phase| (phase, Vec::new()))
            .collect();
        let mut graph = Self {
            clusters: Vec::new(),
            dependencies: Vec::new(),
            parents: Vec::new(),
            phase_order: Vec::new(),
        };
        for (index, task) in tasks.iter().enumerate() {
            let spec = &task.spec;
            clusters[spec
                .phase
                .as_ref()
                .and_then(|name| phase_at.get(name))
                .map_or(0, |phase| phase + 1)]
            .1
            .push((index, task));
            graph
                .dependencies
                .extend(spec.depends_on.iter().filter_map(|id| Some((*task_at.get(id)?, index))));
            graph
                .parents
                .extend(spec.parent.iter().filter_map(|id| Some((index, *task_at.get(id)?))));
        }
        for (index, phase) in phases.iter().enumerate() {
            graph
                .phase_order
                .extend(phase.after.iter().filter_map(|name| Some((*phase_at.get(name)?, index))));
        }
        Self { clusters, ..graph }
    }
}

fn label(task: &TaskView) -> String {
    let title = task.spec.title.split(char::is_control).join(" ");
    let status = Some(task.state.status).filter(|status| *status != Status::Pending);
    format!(
        "{}: {}{}",
        task.spec.id,
        excerpt(&title, LABEL_CHARS),
        status.map(|status| format!(" ({status})")).unwrap_or_default()
    )
}

pub fn mermaid(phases: &[Phase], tasks: &[TaskView]) -> String {
    let quote = |text: &str| {
        let is_safe = |c: char| !c.is_ascii() || c.is_ascii_alphanumeric() || " .,-/()".contains(c);
        text.chars()
            .map(|c| if is_safe(c) { c.into() } else { format!("#{};", u32::from(c)) })
            .collect::<String>()
    };
    let (graph, mut lines) = (Graph::of(phases, tasks), vec!["flowchart TD".to_owned()]);
    for (phase, tasks) in &graph.clusters {
        let indent = if phase.is_some() { "    " } else { "  " };
        lines.extend(
            phase.map(|phase| format!("  subgraph p{phase} [\"{}\"]", quote(&phases[phase].name))),
        );
        lines.extend(
            tasks
                .iter()
                .map(|(index, task)| format!("{indent}t{index}[\"{}\"]", quote(&label(task)))),
        );
        lines.extend(phase.map(|_| "  end".into()));
    }
    lines.extend(graph.dependencies.iter().map(|(from, to)| format!("  t{from} --> t{to}")));
    lines.extend(graph.parents.iter().map(|(from, to)| format!("  t{from} -.-> t{to}")));
    lines.extend(graph.phase_order.iter().map(|(from, to)| format!("  p{from} ==> p{to}")));
    lines.join("\n") + "\n"
}

pub fn dot(phases: &[Phase], tasks: &[TaskView]) -> String {
    let quote = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    let graph = Graph::of(phases, tasks);
    let mut lines =
        vec!["digraph tasks {".to_owned(), "  compound=true".into(), "  node [shape=box]".into()];
    for (phase, tasks) in &graph.clusters {
        let indent = if phase.is_some() { "    " } else { "  " };
        // An edge between clusters must run between nodes, so each has one that is not drawn.
        lines.extend(phase.map(|phase| {
            let name = quote(&phases[phase].name);
            format!("  subgraph cluster_{phase} {{\n    label=\"{name}\"\n    p{phase} [shape=point, style=invis]")
        }));
        lines.extend(
            tasks.iter().map(|(index, task)| {
                format!("{indent}t{index} [label=\"{}\"]", quote(&label(task)))
            }),
        );
        lines.extend(phase.map(|_| "  }".into()));
    }
    lines.extend(graph.dependencies.iter().map(|(from, to)| format!("  t{from} -> t{to}")));
    lines.extend(
        graph.parents.iter().map(|(from, to)| format!("  t{from} -> t{to} [style=dotted]")),
    );
    let between = |(from, to): &(usize, usize)| {
        format!(
            "  p{from} -> p{to} [ltail=cluster_{from}, lhead=cluster_{to}, style=bold, minlen=2]"
        )
    };
    lines.extend(graph.phase_order.iter().map(between));
    lines.join("\n") + "\n}\n"
}
