//! The shapes of plan that are measured.

use serde_json::{Value, json};

/// Wide enough that no worker runs out of ready tasks.
const LAYER: usize = 2_048;

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Independent,
    /// Each task depends on two random ones of the layer before.
    Layers,
    Chain,
    /// All depend on the first.
    Fan,
}

/// For each task, the indexes of those that it depends on.
pub type Graph = Vec<Vec<usize>>;

impl Shape {
    pub fn graph(self, size: usize) -> Graph {
        let mut random = fastrand::Rng::with_seed(size as u64);
        let dependencies = |index: usize| match self {
            Self::Layers if index >= LAYER => {
                let above = (index / LAYER - 1) * LAYER;
                vec![above + random.usize(..LAYER / 2), above + random.usize(LAYER / 2..LAYER)]
            }
            Self::Chain if index > 0 => vec![index - 1],
            Self::Fan if index > 0 => vec![0],
            _ => Vec::new(),
        };
        (0..size).map(dependencies).collect()
    }
}

pub fn id(index: usize) -> String {
    format!("T{}", index + 1)
}

pub fn title(index: usize) -> String {
    format!("Implement and test part {index}")
}

pub fn tasks(graph: &Graph) -> Vec<Value> {
    let task = |(index, dependencies): (usize, &Vec<usize>)| {
        let depends_on: Vec<String> = dependencies.iter().copied().map(id).collect();
        json!({ "id": id(index), "title": title(index), "depends_on": depends_on })
    };
    graph.iter().enumerate().map(task).collect()
}
