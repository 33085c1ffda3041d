//! Which bytes of a plan file to change so that it shows what has been completed.

use tasklane_core::Text;
use tasklane_core::model::Status;
use tasklane_core::protocol::TaskView;

use crate::matching::{is_new_work, pair_off};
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
    let true_offset = file.true_offsets();
    for (item, task) in plan.items.iter().zip(pair_off(plan, tasks)) {
        let completed =
            task.map(|task| tasks[task]).filter(|task| task.state.status == Status::Completed);
        let Some(task) =
            completed.filter(|task| item.status != Status::Completed && !is_new_work(item, task))
        else {
            continue;
        };
        let offsets: Vec<usize> = item.boxes.iter().copied().map(&true_offset).collect();
        // An `x` cannot take the place of a wider character without moving all that follows.
        if !offsets.is_empty()
            && offsets.iter().all(|&offset| file.text().as_bytes()[offset].is_ascii())
        {
            ticks.offsets.extend(offsets);
            ticks.ticked.push(task.spec.id.clone());
        } else {
            ticks.boxless.push(task.spec.id.clone());
        }
    }
    ticks
}
