//! Which bytes of a plan file to change so that it shows what has been completed.

use tasklane_core::Text;
use tasklane_core::model::Status;
use tasklane_core::protocol::TaskView;

use crate::matching::pair_off;
use crate::{File, Plan};

#[derive(Default)]
pub struct Ticks {
    /// In the file's text, each of one byte that is to become an `x`.
    pub offsets: Vec<usize>,
    pub ticked: Vec<Text>,
    /// Completed tasks that the file has no box for.
    pub boxless: Vec<Text>,
}

/// `tasks` are those that came from this file, which may have been edited since.
pub fn ticks(file: &File, plan: &Plan, tasks: &[&TaskView]) -> Ticks {
    let mut ticks = Ticks::default();
    let byte_order_mark = file.text().len() - file.body().len();
    for (item, task) in plan.items.iter().zip(pair_off(plan, tasks)) {
        let completed =
            task.map(|task| tasks[task]).filter(|task| task.state.status == Status::Completed);
        if let Some(task) = completed.filter(|_| item.status != Status::Completed) {
            ticks.offsets.extend(item.boxes.iter().map(|offset| offset + byte_order_mark));
            let ids = if item.boxes.is_empty() { &mut ticks.boxless } else { &mut ticks.ticked };
            ids.push(task.spec.id.clone());
        }
    }
    ticks
}
