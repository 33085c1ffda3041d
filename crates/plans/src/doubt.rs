//! Ticks that cannot be taken at their word.

use tasklane_core::Text;
use tasklane_core::model::Status;
use tasklane_core::protocol::TaskView;

use crate::mark::Mark;
use crate::matching::pair_off;
use crate::plan::Plan;

/// Takes back the ticks of tasks that were attempted and are still open, as their worker may have made
/// them. Returns those tasks.
pub fn doubt_ticks(plan: &mut Plan, own: &[&TaskView]) -> Vec<Text> {
    let (pairs, mut doubted) = (pair_off(plan, own), Vec::new());
    for (item, known) in plan.items.iter_mut().zip(pairs) {
        let Some(known @ TaskView { spec, state, .. }) = known.map(|known| own[known]) else {
            continue;
        };
        if item.status.frees_dependents()
            && state.status.is_open()
            && state.attempt > 0
            && !state.reopened
        {
            let last = Mark::of(known).status;
            item.status = if last.frees_dependents() { Status::Pending } else { last };
            doubted.push(spec.id.clone());
        }
    }
    doubted
}
