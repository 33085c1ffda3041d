//! The ids and phase names that a plan's items get in a list.

use foldhash::{HashMap, HashSet};
use tasklane_core::protocol::TaskView;
use tasklane_core::{Text, id_from};

use crate::merge::Target;
use crate::plan::{Item, Plan};

/// A task that is known keeps its id. A new one gets the file's if that is free, and else the next.
pub fn name_tasks(plan: &Plan, known: &[Option<&TaskView>], target: &Target) -> Vec<Text> {
    let is_other = |task: &&TaskView| task.spec.source.as_ref() != Some(target.source);
    let others: HashSet<&Text> =
        target.tasks.iter().filter(is_other).map(|task| &task.spec.id).collect();
    // Even the id of a task that is leaving, or the new one would be taken for it.
    let mut taken: HashSet<Text> = target.tasks.iter().map(|task| task.spec.id.clone()).collect();
    let mut ids: Vec<Option<Text>> =
        known.iter().map(|task| task.map(|task| task.spec.id.clone())).collect();
    let wish = |item: &Item| {
        let id = id_from(&item.spec.id)?;
        if others.contains(&id) { id_from(&format!("{}-{id}", target.prefix)) } else { Some(id) }
    };
    // Those that can have what they wish go first, so that no suffix takes it from them.
    for (id, item) in ids.iter_mut().zip(&plan.items).filter(|(id, _)| id.is_none()) {
        *id = wish(item).filter(|wish| taken.insert(wish.clone()));
    }
    let (mut numbers, mut suffixes) = (target.list.last_number + 1.., HashMap::default());
    let mut name = |item: &Item| {
        let wish = wish(item);
        let suffix = suffixes.entry(wish.clone()).or_insert(2..);
        let names = std::iter::from_fn(|| match &wish {
            Some(wish) => {
                Some(format!("{}-{}", wish.chars().take(180).collect::<String>(), suffix.next()?))
            }
            None => Some(format!("T{}", numbers.next()?)),
        });
        names.map(Text::from).find(|name| taken.insert(name.clone())).unwrap_or_default()
    };
    ids.into_iter().zip(&plan.items).map(|(id, item)| id.unwrap_or_else(|| name(item))).collect()
}

/// Two plans that each have a phase "Setup" must not come to share one.
pub fn name_phases(
    plan: &Plan,
    own: &[&TaskView],
    others: &[&TaskView],
    target: &Target,
) -> Vec<Text> {
    let used_by = |tasks: &[&TaskView]| -> HashSet<Text> {
        tasks.iter().filter_map(|task| task.spec.phase.clone()).collect()
    };
    let (own, others) = (used_by(own), used_by(others));
    let name = |plain: &Text| {
        let prefixed = Text::from(format!("{}: {plain}", target.prefix));
        let is_taken = others.contains(plain) && !own.contains(plain);
        if is_taken || own.contains(&prefixed) { prefixed } else { plain.clone() }
    };
    plan.phases.iter().map(|phase| name(&phase.name)).collect()
}
