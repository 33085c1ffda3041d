//! rpi's phases: on their own, in a `set_todos` command, or in a session's log.

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use tasklane_core::{Error, Result, Text};

use super::{Id, Json, ids};
use crate::plan::Plan;

/// A line of a session, or a whole document.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    #[serde(rename = "type")]
    kind: Option<Text>,
    id: Option<Text>,
    parent_id: Option<Text>,
    #[serde(borrow)]
    state: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct State<'a> {
    #[serde(borrow)]
    phases: Vec<Phase<'a>>,
}

#[derive(Deserialize)]
struct Phase<'a> {
    name: Text,
    #[serde(borrow)]
    tasks: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Task {
    #[serde(default)]
    id: Id,
    content: Text,
    status: Option<Text>,
    depends_on: Option<Vec<Id>>,
    agent: Option<Text>,
}

pub(super) fn read(values: &[Json], plan: &mut Plan) -> Result<()> {
    let Some(state) = live_state(values)? else { return Ok(()) };
    for Phase { name, tasks } in state.parse::<State>()?.phases {
        let phase = plan.add_phase(&name);
        for (index, json) in tasks.into_iter().map(|task| state.at(task)).enumerate() {
            let mut task: Task = json.parse()?;
            if task.id.0.is_empty() {
                (task.id, plan.has_stable_ids) =
                    (legacy_id(phase, &name, index, &task.content), false);
            }
            let mut item = json.item(task.id, task.content, task.status, plan)?;
            (item.spec.depends_on, item.spec.role, item.phase) =
                (ids(task.depends_on), task.agent, Some(phase));
            plan.items.push(item);
        }
    }
    Ok(())
}

/// A session is a tree. What counts is the nearest snapshot above its last real entry.
fn live_state<'a>(values: &[Json<'a>]) -> Result<Option<Json<'a>>> {
    let entries = values
        .iter()
        .map(|&json| Ok((json, json.parse()?)))
        .collect::<Result<Vec<(Json, Entry)>, Error>>()?;
    let is = |entry: &Entry, kinds: &[&str]| {
        entry.kind.as_deref().is_some_and(|kind| kinds.contains(&kind))
    };
    if !entries.iter().any(|(_, entry)| is(entry, &["session", "todo_snapshot"])) {
        return Ok(values.last().copied());
    }
    let by_id: HashMap<_, _> =
        entries.iter().filter_map(|pair| Some((pair.1.id.as_ref()?, pair))).collect();
    let last = entries.iter().rfind(|(_, entry)| !is(entry, &["label", "checkpoint"]));
    let branch =
        std::iter::successors(last, |(_, entry)| by_id.get(entry.parent_id.as_ref()?).copied());
    let mut snapshots =
        branch.take(entries.len()).filter(|(_, entry)| is(entry, &["todo_snapshot"]));
    Ok(snapshots.find_map(|(json, entry)| Some(json.at(entry.state?))))
}

/// The id that rpi itself gives a task that was stored without one.
fn legacy_id(phase: usize, name: &str, index: usize, content: &str) -> Id {
    let [phase, index] = [phase, index].map(|number| (number as u64).to_le_bytes());
    let digest = Sha256::digest(
        [b"pi-todo-legacy-v1\0", &phase[..], name.as_bytes(), b"\0", &index, content.as_bytes()]
            .concat(),
    );
    Id(digest[..10].iter().fold("task-".into(), |id: Text, byte| id + &format!("{byte:02x}")))
}
