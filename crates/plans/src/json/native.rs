//! Our own export.

use foldhash::HashMap;
use serde_json::value::RawValue;
use tasklane_core::protocol::NewTask;
use tasklane_core::{Error, Result, Text};

use super::Json;
use crate::export::{Document, VERSION};
use crate::plan::{Item, Plan};

pub(super) fn read(json: Json, plan: &mut Plan) -> Result<()> {
    let Document { tasklane, settings, tasks } = json.parse::<Document<&RawValue>>()?;
    if tasklane > VERSION {
        return Err(Error::invalid(
            format!("{} is of a newer format", json.file.name),
            "Upgrade tasklane.",
        ));
    }
    let mut phases: HashMap<Text, usize> = settings
        .phases
        .iter()
        .map(|phase| (phase.name.clone(), plan.add_phase(&phase.name)))
        .collect();
    let mut phase_named = |name: &Text, plan: &mut Plan| {
        *phases.entry(name.clone()).or_insert_with(|| plan.add_phase(name))
    };
    for (index, phase) in settings.phases.iter().enumerate() {
        plan.phases[index].after =
            Some(phase.after.iter().map(|name| phase_named(name, plan)).collect());
    }
    for json in tasks.into_iter().map(|task| json.at(task)) {
        let NewTask { mut spec, depends_on, status, hold_reason, approved, .. } = json.parse()?;
        spec.depends_on = depends_on.unwrap_or_default();
        let (status, phase) =
            (status.unwrap_or_default(), spec.phase.as_ref().map(|name| phase_named(name, plan)));
        plan.items.push(Item {
            place: json.place(),
            spec,
            status,
            reason: hold_reason,
            approved,
            phase,
            ..Item::default()
        });
    }
    (plan.goal, plan.settings) = (settings.goal.clone(), Some(settings));
    Ok(())
}
