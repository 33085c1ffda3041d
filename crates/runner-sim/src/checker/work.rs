//! No work is lost: what a child wrote lands, or is kept and named.

use tasklane_core::model;
use tasklane_git::Kept;
use tasklane_runner::coordinator::{Ended, JobOutput};

use super::{AttemptKey, Checker, KEPT};
use crate::git::{Patch, Repository, directory};

impl Checker {
    pub fn on_written(&mut self, key: &AttemptKey, before: &[Patch], after: &[Patch]) {
        for undone in before.iter().filter(|patch| !after.contains(patch)) {
            self.authors.remove(undone);
        }
        for &written in after.iter().filter(|patch| !before.contains(patch)) {
            self.authors.insert(written, key.clone());
            self.attempt(key).in_care.insert(written);
        }
    }

    pub(super) fn note_whereabouts(
        &mut self,
        key: &AttemptKey,
        output: &JobOutput,
        repository: &Repository,
    ) {
        let facts = self.attempt(key);
        let places = match output {
            JobOutput::Opened(contents) => {
                facts.in_care.extend(&repository.workspaces[&facts.assignment.key].patches);
                &contents.set_aside
            }
            JobOutput::Closed(closed) => {
                facts.is_closed = true;
                &closed.kept
            }
            _ => return,
        };
        for place in places {
            if let Kept::Branch(name) = place {
                facts.in_care.extend(&repository.kept[name]);
                facts.branches.insert(name.clone(), repository.kept[name].clone());
            }
        }
    }

    /// A notice must do where the daemon has no record, or may have forgotten what was to be in it.
    pub(super) fn check_work_is_named(&self, ended: &Ended, repository: &Repository) {
        let key = AttemptKey::of(&ended.assignment);
        let facts = &self.attempts[&key];
        let run = &self.runs[&facts.runner];
        if !run.config.is_isolated {
            return;
        }
        let mut named: Vec<Kept> =
            ended.record.iter().flat_map(|record| &record.details.kept).map(place_of).collect();
        if ended.record.is_err() || facts.predates_restore || run.has_lost_daemon {
            named.extend(run.named.iter().cloned());
        }
        let is_in = |place: &Kept, patch: &Patch| match place {
            Kept::Branch(name) => facts.branches.get(name).is_some_and(|all| all.contains(patch)),
            Kept::Path(path) => {
                let is_set_aside = facts.branches.values().any(|all| all.contains(patch));
                *path == directory(&facts.assignment.key) && !facts.is_closed && !is_set_aside
            }
        };
        for patch in facts.in_care.iter().filter(|patch| self.authors.contains_key(patch)) {
            let has_landed = repository.tip().tree.contains(patch);
            let is_named = named.iter().any(|place| is_in(place, patch));
            assert!(has_landed || is_named, "{KEPT}: {key:?} does not say where {patch:?} is");
        }
    }

    pub(super) fn check_all_work_exists(&self, repository: &Repository) {
        let directories = repository.workspaces.values().map(|workspace| &workspace.patches);
        let places = directories.chain(repository.kept.values()).chain([&repository.tip().tree]);
        let existing: Vec<&Patch> = places.flatten().collect();
        for (patch, author) in &self.authors {
            assert!(existing.contains(&patch), "{KEPT}: {patch:?} of {author:?} is nowhere");
        }
    }
}

fn place_of(kept: &model::Kept) -> Kept {
    match kept {
        model::Kept::Branch(name) => Kept::Branch(name.to_string()),
        model::Kept::Path(path) => Kept::Path(path.as_str().into()),
    }
}
