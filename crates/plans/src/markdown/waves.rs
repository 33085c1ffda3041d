//! Kiro's block of JSON that puts tasks in waves. Each wave becomes a phase after the last.

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::Value;
use tasklane_core::{Error, Result, Text};

use super::outline::Outline;
use super::pattern;
use crate::plan::Plan;

#[derive(Deserialize)]
struct Graph {
    waves: Vec<Wave>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Wave {
    Named { tasks: Vec<Value> },
    Bare(Vec<Value>),
}

pub fn apply(outline: &Outline, plan: &mut Plan) -> Result<()> {
    let blocks =
        outline.fences.iter().map(|fence| (fence.start, &outline.file.body()[fence.clone()]));
    let mut objects = blocks.filter_map(|(start, block)| {
        Some((start, block.split_once('\n')?.1.trim().trim_end_matches(['`', '~'])))
    });
    let Some((start, json)) = objects
        .rfind(|(_, json)| json.starts_with('{') && pattern!(r#""waves"\s*:\s*\["#).is_match(json))
    else {
        return Ok(());
    };
    let place = outline.file.place(start);
    let Graph { waves } = serde_json::from_str(json).map_err(|error| {
        Error::invalid(
            format!("{place}: the block of waves cannot be read: {error}"),
            r#"Write it as {"waves": [{"tasks": ["1.1"]}]}, or delete the block."#,
        )
    })?;

    let by_id: HashMap<Text, usize> = plan
        .items
        .iter()
        .enumerate()
        .rev()
        .map(|(index, item)| (item.spec.id.clone(), index))
        .collect();
    let mut wave_of: Vec<Option<usize>> = vec![None; plan.items.len()];
    for (wave, Wave::Named { tasks } | Wave::Bare(tasks)) in waves.iter().enumerate() {
        for id in tasks.iter().map(|id| id.as_str().map_or_else(|| id.to_string(), String::from)) {
            match by_id.get(id.trim_end_matches('.')) {
                Some(&item) => wave_of[item] = Some(wave),
                None => plan.remark(&place, format!("a wave names {id}, which is not in the plan")),
            }
        }
    }
    // A subtask that no wave names goes with its parent.
    let mut is_parent = vec![false; wave_of.len()];
    for (index, parent) in
        plan.items.iter().enumerate().filter_map(|(index, item)| Some((index, item.parent?)))
    {
        (wave_of[index], is_parent[parent]) = (wave_of[index].or(wave_of[parent]), true);
    }
    let unplaced =
        (0..wave_of.len()).filter(|&index| wave_of[index].is_none() && !is_parent[index]).count();
    if unplaced > 0 {
        plan.remark(
            &place,
            format!("{unplaced} of the tasks are in no wave, so nothing holds them back"),
        );
    }

    plan.states_order = true;
    plan.phases.clear();
    for wave in 0..waves.len() {
        plan.add_phase(&format!("Wave {}", wave + 1));
        plan.phases[wave].after = Some(wave.checked_sub(1).into_iter().collect());
    }
    // A parent whose subtasks are in different waves can be in none: it would wait for itself.
    let mut spans_waves = vec![false; wave_of.len()];
    for (index, item) in plan.items.iter_mut().enumerate().rev() {
        item.phase = wave_of[index].filter(|_| !spans_waves[index]);
        item.parent.iter().for_each(|&parent| spans_waves[parent] |= item.phase != wave_of[parent]);
    }
    Ok(())
}
