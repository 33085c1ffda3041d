//! What to do when nothing in a list can proceed.

use itertools::Itertools;
use tasklane_core::model::Status;
use tasklane_core::protocol::{Description, Find, Outcome, WaitCause, Why};

use crate::context::Context;
use crate::exit::Result;
use crate::words::{NEEDY, cause, count};

pub const HOW_TO_ADD: &str = "`tasklane add TITLE` or `tasklane import FILE`";

pub fn advice(context: &mut Context, list: &Description) -> Result<String> {
    let advice = match list.outcome {
        _ if list.counts.total() == 0 => format!("There are no tasks. Start with {HOW_TO_ADD}."),
        Outcome::Finished => format!("No task is open. Add more with {HOW_TO_ADD}."),
        Outcome::Stuck => {
            let causes = stuck_causes(context)?;
            let causes = causes.iter().map(|stuck| cause(stuck, &context.address)).join("\n");
            return Ok(format!(
                "{NEEDY}Nothing can proceed until a person acts:{NEEDY:#}\n{causes}"
            ));
        }
        _ if list.settings.paused => {
            "The list is paused. `tasklane resume` lets claims go on.".into()
        }
        _ if list.counts.of(Status::InProgress) == 0 => format!(
            "{} ready, but only for other roles or labels. `tasklane list --ready` shows which.",
            count(list.ready, "task")
        ),
        _ => "Nothing can start until a task in progress ends. \
              `tasklane claim --wait` waits for that."
            .into(),
    };
    Ok(context.address.within(&advice))
}

/// The causes behind the first few open tasks.
fn stuck_causes(context: &mut Context) -> Result<Vec<WaitCause>> {
    const SHOWN: usize = 5;
    let mut causes = Vec::new();
    for status in [vec![Status::AwaitingApproval, Status::OnHold], vec![Status::Pending]] {
        for task in context.find(Find { status, ..Find::default() }, SHOWN)?.0 {
            causes.extend(context.fetch(&Why { task: task.spec.id.clone(), at: None })?.causes);
        }
    }
    let of_people = causes.into_iter().filter(|cause| cause.needs_person);
    Ok(of_people.unique_by(|cause| cause.reason.clone()).take(SHOWN).collect())
}
