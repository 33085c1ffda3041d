//! Fits a plan to a list. Only what has changed in the file is changed in the list.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde_json::json;
use tasklane_core::model::{Spec, Status};
use tasklane_core::protocol::{Configure, Description, Edit, NewTask, Replace, TaskView};
use tasklane_core::{Text, fingerprint, id_from};

use crate::matching::{Mark, pair_off};
use crate::plan::{Item, Options, Plan};

/// The list that a plan goes into.
pub struct Target<'a> {
    /// What the plan's tasks are known by.
    pub source: &'a Text,
    /// A word for the plan, which goes before those of its ids and phases that the list has already.
    pub prefix: &'a str,
    pub list: &'a Description,
    pub tasks: &'a [TaskView],
    /// End the attempts of tasks that have left the plan.
    pub force: bool,
}

#[derive(Default)]
pub struct Merged {
    /// To be made as one batch. There are none if the file says nothing new.
    pub edits: Vec<Edit>,
    pub added: usize,
    pub changed: Vec<Text>,
    pub removed: Vec<Text>,
}

struct Merger<'a> {
    plan: &'a Plan,
    options: &'a Options,
    source: &'a Text,
    /// For each item, the task that it already is, and its id.
    known: Vec<Option<&'a TaskView>>,
    ids: Vec<Text>,
    phases: Vec<Text>,
    /// The tasks that are not of this plan.
    others: HashSet<&'a Text>,
}

pub fn merge(plan: &Plan, options: &Options, target: &Target) -> Merged {
    let (own, others): (Vec<_>, Vec<_>) =
        target.tasks.iter().partition(|task| task.spec.source.as_ref() == Some(target.source));
    let known: Vec<_> =
        pair_off(plan, &own).into_iter().map(|task| task.map(|task| own[task])).collect();
    let (ids, phases) =
        (name_tasks(plan, &known, target), name_phases(plan, &own, &others, target));
    let other_ids = others.iter().map(|task| &task.spec.id).collect();
    let merger =
        Merger { plan, options, source: target.source, known, ids, phases, others: other_ids };

    let staying: HashSet<&Text> = merger.ids.iter().collect();
    let removed =
        own.iter().map(|task| &task.spec.id).filter(|id| !staying.contains(id)).cloned().collect();
    let mut merged = Merged { removed, ..Merged::default() };
    let mut marks_agree = true;
    let tasks: Vec<NewTask> =
        (0..plan.items.len()).map(|index| merger.task(index, &staying)).collect();
    for (task, known) in tasks.iter().zip(&merger.known) {
        let Some(known) = known else {
            merged.added += 1;
            continue;
        };
        let is_ticked = task.status.is_some_and(Status::frees_dependents)
            && known.state.status.is_open()
            && !known.state.reopened;
        let depends_on = task.depends_on.clone().unwrap_or_default();
        if is_ticked
            || *known.spec
                != (Spec { depends_on, imported: known.spec.imported.clone(), ..task.spec.clone() })
        {
            merged.changed.push(task.spec.id.clone());
        }
        marks_agree &= task.spec.imported == known.spec.imported;
    }
    if marks_agree && merged.added == 0 && merged.removed.is_empty() && merged.changed.is_empty() {
        return merged;
    }

    let keeps_goal = target.list.settings.goal.is_some()
        && (own.is_empty() || others.iter().any(|task| task.spec.source.is_some()));
    let goal = plan.goal.clone().filter(|_| others.is_empty() || !keeps_goal);
    let phases = Some(plan.named_phases(|phase| merger.phases[phase].clone()));
    merged.edits.extend(plan.settings.iter().filter(|_| others.is_empty()).map(|settings| {
        let mut patch = json!(settings).as_object().cloned().unwrap_or_default();
        patch.retain(|name, _| !["phases", "archived"].contains(&name.as_str()));
        Edit::Configure(Configure { patch, expected_revision: None })
    }));
    let source = Some(target.source.clone());
    merged.edits.push(Edit::Replace(Replace {
        tasks,
        goal,
        phases,
        source,
        force: target.force,
        ..Replace::default()
    }));
    merged
}

impl Merger<'_> {
    fn task(&self, index: usize, staying: &HashSet<&Text>) -> NewTask {
        let item = &self.plan.items[index];
        let id = |other: &usize| self.ids[*other].clone();
        let mut spec = Spec {
            id: id(&index),
            phase: item.phase.map(|phase| self.phases[phase].clone()),
            parent: item.parent.as_ref().map(id),
            reviews: item.reviews.as_ref().map(id),
            depends_on: item.after.iter().map(id).collect(),
            ..item.spec.clone()
        };
        let mark = Mark {
            order: self.options.order,
            optional: self.options.optional,
            title: fingerprint(&spec.title),
            whole: fingerprint(&spec),
            setting: fingerprint(&self.setting(index, item)),
            id: item.spec.id.clone(),
        };
        if let Some(known) = self.known[index] {
            let is_there = |id: &Text| staying.contains(id) || self.others.contains(id);
            spec = match Mark::of(known).whole == mark.whole {
                true => Spec::clone(&known.spec),
                false => self.update(spec, &known.spec),
            };
            spec.depends_on.retain(is_there);
            spec.parent.take_if(|parent| !is_there(parent));
        }
        let is_finished = |other: &&usize| {
            self.known[**other].is_some_and(|known| known.state.status.frees_dependents())
        };
        let across = item.across.iter().filter(|other| !is_finished(other)).map(id);
        let depends_on =
            Some(std::mem::take(&mut spec.depends_on).into_iter().chain(across).unique().collect());
        (spec.source, spec.imported) =
            (Some(self.source.clone()), Some(mark.to_string().trim().into()));
        let status = Some(item.status).filter(|status| {
            self.known[index].is_none() && *status != Status::Pending || status.frees_dependents()
        });
        NewTask {
            spec,
            depends_on,
            status,
            hold_reason: item.reason.clone(),
            approved: item.approved,
            review: None,
        }
    }

    /// What the file says around an item: what it follows, the order of its phase, and the goal.
    fn setting(&self, index: usize, item: &Item) -> impl serde::Serialize {
        let earlier = item.phase.and_then(|phase| self.plan.phases[phase].after.as_ref());
        let earlier = earlier.into_iter().flatten().map(|&phase| &self.phases[phase]).collect_vec();
        let previous = index.checked_sub(1).map(|previous| &self.ids[previous]);
        (
            previous,
            earlier,
            (index == 0).then_some((&self.plan.goal, &self.plan.settings, &self.phases)),
        )
    }

    /// The file has its way with the work and its order. The rest stays, unless the file sets it.
    fn update(&self, new: Spec, old: &Spec) -> Spec {
        fn or<T: Default + PartialEq + Clone>(new: T, old: &T) -> T {
            if new == T::default() { old.clone() } else { new }
        }
        let outside = old.depends_on.iter().filter(|id| self.others.contains(id)).cloned();
        Spec {
            depends_on: new.depends_on.into_iter().chain(outside).collect(),
            active_form: or(new.active_form, &old.active_form),
            priority: or(new.priority, &old.priority),
            labels: or(new.labels, &old.labels),
            role: or(new.role, &old.role),
            allowed_tools: or(new.allowed_tools, &old.allowed_tools),
            needs_approval: or(new.needs_approval, &old.needs_approval),
            resources: or(new.resources, &old.resources),
            metadata: or(new.metadata, &old.metadata),
            ..new
        }
    }
}

/// A task that is known keeps its id. A new one gets the file's if that is free, and else the next.
fn name_tasks(plan: &Plan, known: &[Option<&TaskView>], target: &Target) -> Vec<Text> {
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
fn name_phases(plan: &Plan, own: &[&TaskView], others: &[&TaskView], target: &Target) -> Vec<Text> {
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
