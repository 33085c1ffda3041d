//! Taking tasks out of a list.

use foldhash::HashSet;
use indexmap::IndexSet;

use super::status::Target;
use super::{Authority, Transaction};
use crate::error::Problems;
use crate::list::Key;
use crate::model::Settings;
use crate::model::spec::dedup;
use crate::protocol::{Clear, Remove};
use crate::{Error, Result, Text};

impl Transaction<'_> {
    pub(super) fn remove(&mut self, remove: Remove) -> Result<()> {
        let Remove { task, phase, cascade, detach, run, force, reason, expected_revision } = remove;
        if cascade && detach {
            return Err(Error::invalid("`cascade` and `detach` exclude each other", "Choose one."));
        }
        let target = self.task_or_phase(task, phase, run.as_ref(), expected_revision)?;
        let authority = self.authority(run.as_ref(), force)?;
        self.give_reason(reason)?;
        self.may_lift_approval |= force;

        let mut doomed: IndexSet<Key> = self.members(&target).into_iter().collect();
        let mut next = 0;
        while cascade && let Some(&key) = doomed.get_index(next) {
            doomed.extend(self.list.dependents(key).chain(self.list.subtasks(key)));
            next += 1;
        }
        if detach {
            self.detach_from(&doomed);
        }
        let mut doomed = Vec::from_iter(doomed);
        self.list.sort_in_plan_order(&mut doomed);
        doomed.iter().for_each(|&key| self.report(key));
        self.discard(&doomed, authority)?;
        match target {
            Target::Phase(name) => self.remove_phase(&name),
            Target::Task(_) => Ok(()),
        }
    }

    /// Removes the plan: its tasks, phases and goal. The other settings stay.
    pub(super) fn clear(&mut self, Clear { run, force, expected_revision }: Clear) -> Result<()> {
        self.expect_list_revision(expected_revision)?;
        let authority = self.authority(run.as_ref(), force)?;
        let all: Vec<Key> = self.list.tasks().collect();
        all.iter().for_each(|&key| self.report(key));
        self.discard(&all, authority)?;
        let settings = Settings::clone(self.list.settings());
        self.set_settings(Settings { goal: None, phases: Vec::new(), ..settings })
    }

    /// Deletes tasks, and the messages for them. `settle` refuses it if others still name them.
    pub(super) fn discard(&mut self, keys: &[Key], authority: Authority) -> Result<()> {
        let mut problems = Problems::default();
        for &key in keys {
            problems.note(self.check_may_discard(key, authority));
        }
        problems.finish()?;
        // Last first, so that few of them become ready only to be deleted.
        keys.iter().rev().for_each(|&key| self.put(key, None));
        let is_gone = |task: &Text| self.list.key(task).is_none();
        let orphans = self.list.messages.values().filter(|m| m.task.as_ref().is_some_and(is_gone));
        let guidance = keys.iter().flat_map(|&key| self.list.kept.of(self.list.id(key)));
        let orphans: Vec<u64> = orphans.chain(guidance).map(|message| message.id).collect();
        orphans.into_iter().for_each(|id| self.put_message(id, None));
        Ok(())
    }

    /// Cuts every tie to the doomed tasks. Their subtasks move up to the nearest that stays.
    fn detach_from(&mut self, doomed: &IndexSet<Key>) {
        let list = &*self.list;
        let tied = doomed.iter().flat_map(|&key| list.dependents(key).chain(list.subtasks(key)));
        let tied: IndexSet<Key> = tied.filter(|key| !doomed.contains(key)).collect();
        let ids: HashSet<Text> = doomed.iter().map(|&key| list.id(key).clone()).collect();
        for key in tied {
            let parent = self.list.lineage(key).skip(1).find(|above| !doomed.contains(above));
            let parent = parent.map(|parent| self.list.id(parent).clone());
            self.change_spec(key, |spec| {
                spec.depends_on.retain(|id| !ids.contains(id));
                spec.reviews.take_if(|id| ids.contains(id));
                spec.parent = parent;
            });
        }
    }

    /// The phases after it inherit its `after`, so that the order of the rest holds.
    fn remove_phase(&mut self, name: &Text) -> Result<()> {
        let mut settings = Settings::clone(self.list.settings());
        let removed = settings.phases.extract_if(.., |phase| phase.name == name).next();
        let inherited = removed.map(|phase| phase.after).unwrap_or_default();
        for phase in settings.phases.iter_mut().filter(|phase| phase.after.contains(name)) {
            phase.after.retain(|earlier| earlier != name);
            phase.after.extend(inherited.iter().cloned());
            dedup(&mut phase.after);
        }
        self.set_settings(settings)
    }
}
