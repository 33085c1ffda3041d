//! Replacing a plan. Tasks that remain keep their ids and progress, and their dependencies unless
//! they are given new ones.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::Transaction;
use super::add::{is_unnamed, taken};
use super::order::arrange;
use super::review::with_reviews;
use crate::error::Problems;
use crate::list::Key;
use crate::model::{Phase, Settings, Spec, Status};
use crate::protocol::{NewTask, Replace};
use crate::{Result, Text, limits};

impl Transaction<'_> {
    pub(super) fn replace(&mut self, replace: Replace) -> Result<()> {
        let Replace { mut tasks, goal, phases, source, run, force, expected_revision } = replace;
        limits::check("the plan", tasks.len(), limits::TASKS, "tasks")?;
        self.expect_list_revision(expected_revision)?;
        let authority = self.authority(run.as_ref(), force)?;
        self.may_lift_approval |= force;
        self.wants_outlook = true;
        let is_of_plan = |key: &Key| source.is_none() || self.list[*key].spec.source == source;
        let (old, others): (Vec<Key>, Vec<Key>) = self.list.tasks().partition(is_of_plan);
        self.match_titles(&mut tasks, &old);
        self.name_tasks(&mut tasks);
        let mut tasks: Vec<NewTask> = with_reviews(tasks).collect();
        for task in &mut tasks {
            task.spec.source = source.clone().or(task.spec.source.take());
        }

        let mut problems = Problems::default();
        let mut staying: HashSet<Text> =
            others.iter().map(|&key| self.list.id(key).clone()).collect();
        staying.reserve(tasks.len());
        for id in tasks.iter().map(|task| &task.spec.id).filter(|&id| !staying.insert(id.clone())) {
            problems.add(taken(id));
        }
        problems.finish()?;
        let gone: Vec<Key> =
            old.into_iter().filter(|&key| !staying.contains(self.list.id(key))).collect();
        self.reply.ids.extend(tasks.iter().map(|task| task.spec.id.clone()));
        self.reserve(tasks.len().saturating_sub(self.list.task_count()));
        self.lay_out(tasks, &others, &staying)?;
        self.discard(&gone, authority)?;
        self.replace_outline(goal, phases, !others.is_empty())
    }

    /// Puts the plan's tasks in their order. Each of the `others` stays behind what it followed.
    fn lay_out(
        &mut self,
        tasks: Vec<NewTask>,
        others: &[Key],
        staying: &HashSet<Text>,
    ) -> Result<()> {
        let position = |id: &Text| self.list.task(id).map(|task| task.state.position);
        let is_new_plan = tasks.iter().all(|task| position(&task.spec.id).is_none());
        let mut others =
            others.iter().map(|&key| (Some(self.list[key].state.position), Err(key))).peekable();
        let mut order = Vec::with_capacity(tasks.len());
        for task in tasks {
            let known = position(&task.spec.id);
            order.extend(std::iter::from_fn(|| {
                others.next_if(|(other, _)| is_new_plan || *other < known)
            }));
            order.push((known, Ok(task)));
        }
        order.extend(others);

        let mut problems = Problems::default();
        let positions = arrange(order.iter().map(|(known, _)| *known));
        for ((_, entry), position) in order.into_iter().zip(positions) {
            match entry.map(|task| (self.list.key(&task.spec.id), task)) {
                Err(other) => self.set_position(other, position),
                Ok((None, task)) => _ = problems.note(self.insert(task, position)),
                Ok((Some(key), task)) => {
                    self.set_position(key, position);
                    problems.note(self.carry_over(key, task, staying));
                }
            }
        }
        problems.finish()
    }

    fn carry_over(&mut self, key: Key, task: NewTask, staying: &HashSet<Text>) -> Result<()> {
        let NewTask { mut spec, depends_on, status, hold_reason, .. } = task;
        let old = self.list[key].spec.clone();
        let kept = || old.depends_on.iter().filter(|id| staying.contains(*id)).cloned().collect();
        spec.depends_on = depends_on.unwrap_or_else(kept);
        spec.needs_approval |= status == Some(Status::AwaitingApproval);
        // What workers wrote is progress too.
        spec.notes = old.notes.clone().or(spec.notes);
        spec.summary = old.summary.clone().or(spec.summary);
        spec.session = old.session.clone().or(spec.session);
        if !old.evidence.is_empty() {
            spec.evidence.clone_from(&old.evidence);
        }
        self.rewrite(key, *spec).map_err(|error| error.at(&old.id))?;

        // A plan may say that a task is over, but never overrules a worker or a person.
        let task = &self.list[key];
        let is_idle =
            matches!(task.state.status, Status::Pending | Status::OnHold) && !task.spec.group;
        if let Some(status) = status.filter(|status| status.frees_dependents())
            && is_idle
            && !task.state.reopened
            && !self.list.is_behind_approval(key)
        {
            let reason = self.give_reason(hold_reason)?;
            self.close(key, status, reason.filter(|_| status == Status::Abandoned));
        }
        Ok(())
    }

    /// `shared` says that the list also has tasks from elsewhere, whose goal and phases stay.
    fn replace_outline(
        &mut self,
        goal: Option<Text>,
        phases: Option<Vec<Phase>>,
        shared: bool,
    ) -> Result<()> {
        let mut settings = Settings::clone(self.list.settings());
        settings.goal = goal.or(settings.goal);
        let Some(listed) = phases else { return self.set_settings(settings) };
        let names: HashSet<Text> = listed.iter().map(|phase| phase.name.trim().into()).collect();
        // As with `task.add`, a phase that a task names need not be listed.
        let is_used = |name: &Text| self.list.phase_tasks(name).next().is_some();
        settings.phases.retain(|phase| !names.contains(&phase.name) && is_used(&phase.name));
        for phase in &mut settings.phases {
            phase.after.retain(|earlier| shared && (names.contains(earlier) || is_used(earlier)));
        }
        let rank: HashMap<&Text, usize> = self
            .list
            .settings()
            .phases
            .iter()
            .enumerate()
            .map(|(rank, phase)| (&phase.name, rank))
            .collect();
        let first = listed.iter().find_map(|phase| rank.get(&phase.name));
        let place = settings
            .phases
            .partition_point(|phase| first.is_none_or(|first| rank[&phase.name] < *first));
        settings.phases.splice(place..place, listed);
        self.set_settings(settings)
    }

    /// Gives each task that has no id that of a known task with its title: first of one in the
    /// same phase, then of any. Tasks that share a title pair off in order.
    fn match_titles(&self, tasks: &mut [NewTask], old: &[Key]) {
        let mut used: HashSet<Text> = tasks.iter().map(|task| task.spec.id.trim().into()).collect();
        for by_phase in [true, false] {
            let sign = |spec: &Spec| -> (Text, Option<Text>) {
                let phase = spec.phase.as_ref().filter(|_| by_phase);
                (spec.title.trim().into(), phase.map(|phase| phase.trim().into()))
            };
            if tasks.iter().all(|task| !is_unnamed(task)) {
                return;
            }
            let mut known: HashMap<_, VecDeque<&Text>> = HashMap::default();
            for spec in old.iter().map(|&key| &self.list[key].spec) {
                if !used.contains(&spec.id) {
                    known.entry(sign(spec)).or_default().push_back(&spec.id);
                }
            }
            for task in tasks.iter_mut().filter(|task| is_unnamed(task)) {
                if let Some(id) = known.get_mut(&sign(&task.spec)).and_then(VecDeque::pop_front) {
                    task.spec.id = id.clone();
                    used.insert(id.clone());
                }
            }
        }
    }
}
