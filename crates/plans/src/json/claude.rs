//! A directory of Claude Code's tasks, one a file.

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::{Map, Value};
use tasklane_core::{Error, Result, Text};

use super::{Id, Json, ids, priority};
use crate::plan::Plan;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Task {
    id: Id,
    subject: Text,
    description: Option<Text>,
    active_form: Option<Text>,
    status: Option<Text>,
    blocks: Option<Vec<Id>>,
    blocked_by: Option<Vec<Id>>,
    metadata: Option<Map<String, Value>>,
}

pub(super) fn read(files: &[Json], plan: &mut Plan) -> Result<()> {
    let mut tasks = files
        .iter()
        .map(|&json| Ok((json, json.parse()?)))
        .collect::<Result<Vec<(Json, Task)>, Error>>()?;
    tasks.sort_by_key(|(_, task)| task.id.0.parse::<u64>().ok());
    let mut blocks = Vec::new();
    for (json, task) in tasks {
        if task.status.as_deref() == Some("deleted") {
            plan.remark(&json.place(), format!("skipped {}, which was deleted", task.id.0));
            continue;
        }
        let mut item = json.item(task.id, task.subject, task.status, plan)?;
        let spec = &mut item.spec;
        (spec.description, spec.active_form) = (task.description, task.active_form);
        (spec.depends_on, spec.metadata) =
            (ids(task.blocked_by), task.metadata.unwrap_or_default());
        spec.priority = spec.metadata.get("priority").and_then(Value::as_str).map_or(0, priority);
        blocks.extend(
            ids(task.blocks).into_iter().map(|later| (spec.id.clone(), later, json.place())),
        );
        plan.items.push(item);
    }
    // An edge may be written at either of its ends.
    let by_id: HashMap<Text, usize> =
        plan.items.iter().enumerate().map(|(index, item)| (item.spec.id.clone(), index)).collect();
    for (earlier, later, place) in blocks {
        match by_id.get(&later) {
            Some(&later) => plan.items[later].spec.depends_on.push(earlier),
            None => {
                plan.remark(&place, format!("{earlier} blocks {later}, which is not in the plan"))
            }
        }
    }
    Ok(())
}
