//! Sorts what differs in a directory into work, what is left out, and what no tree can hold.
//! Nothing is stored yet.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::authorship::Authorship;
use crate::child_git::ChildGit;
use crate::error::Result;
use crate::executor::Executor;
use crate::holding::{Submodule, is_under_any};
use crate::lease::Lease;
use crate::left_out::{self, LeftOut};
use crate::objects::{GITLINK, Object};
use crate::stamp::Moment;
use crate::submodules::{self, Inspected, Submodules};
use crate::walk::{Purpose, Walk};
use crate::work_tree::{Listing, WorkTree, is_listed_directory};
use crate::{files, git};

#[derive(Default)]
pub struct Survey {
    /// Files and links to take as they are on disk.
    pub present: Vec<PathBuf>,
    /// Entries to set or to remove, whatever is on disk.
    pub entries: Vec<(PathBuf, Option<Object>)>,
    /// Untracked files that the set-up made and the child did not change.
    pub fixtures: Vec<PathBuf>,
    pub left_out: Vec<LeftOut>,
    pub repositories: Vec<PathBuf>,
    pub submodule_work: Vec<PathBuf>,
    /// Paths that cannot land and may have changed: ignored ones, copies, and the set-up's clones.
    unlandable: Vec<PathBuf>,
}

pub fn survey(x: &dyn Executor, lease: &Lease) -> Result<Survey> {
    let holding = &lease.holding;
    let caches = &lease.context.caches;
    let top = lease.top();
    let authorship = Authorship::new(&top, holding, caches);
    let found =
        Walk { top: &top, purpose: Purpose::Read, caches: Some(caches) }.run(Path::new(""))?;
    let tree = lease.work_tree();
    let listing = tree.list(x)?;

    let mut survey = Survey { unlandable: listing.ignored.clone(), ..Survey::default() };
    survey.sort_files(lease, &authorship, &listing)?;
    let forced = survey.take_hints(x, lease, &authorship, &listing)?;
    survey.sort_submodules(x, lease, &authorship)?;

    // Git does not list a `.git` that is in a tracked directory.
    let mut explained: Vec<PathBuf> = survey.unlandable.clone();
    explained.extend(survey.repositories.iter().chain(&survey.submodule_work).cloned());
    explained.extend(holding.furnishings.submodules.iter().map(|submodule| submodule.path.clone()));
    explained.extend(
        survey.entries.iter().filter(|(_, object)| object.is_some()).map(|(path, _)| path.clone()),
    );
    for path in found.repositories {
        if !is_under_any(&path, &explained) && !holding.set_up.repositories.contains(&path) {
            survey.repositories.push(path);
        }
    }

    survey.unlandable.sort();
    survey.unlandable.dedup_by(|inner, outer| inner.starts_with(outer));
    survey.left_out =
        left_out::find(&lease.context, &authorship, &survey.unlandable, &forced, &holding.named)?;
    Ok(survey)
}

impl Survey {
    fn sort_files(
        &mut self,
        lease: &Lease,
        authorship: &Authorship,
        listing: &Listing,
    ) -> Result<()> {
        for path in &listing.changed {
            if !lease.holding.is_copy(path) && authorship.is_childs(path)? {
                self.take(authorship.top, path)?;
            }
        }
        for path in listing.untracked.iter().filter(|path| !lease.context.caches.covers(path)) {
            if lease.holding.is_copy(path) {
                self.unlandable.push(path.clone());
            } else if !is_listed_directory(path) {
                if authorship.is_childs(path)? {
                    self.take(authorship.top, path)?;
                } else if !authorship.is_in_tree_of_set_up(path) {
                    self.fixtures.push(path.clone());
                }
            } else if authorship.is_in_tree_of_set_up(path)
                || lease.holding.carried.since(path).is_some()
            {
                self.unlandable.push(path.clone());
            } else {
                self.repositories.push(path.components().collect());
            }
        }
        Ok(())
    }

    fn take(&mut self, top: &Path, path: &Path) -> Result<()> {
        let file = if files::has_plain_parents(top, path) {
            files::metadata(&top.join(path))?
        } else {
            None
        };
        match file.filter(|file| file.is_file() || file.is_symlink()) {
            Some(file) => {
                files::allow(&top.join(path), &file, 0o400)?;
                self.present.push(path.into());
            }
            None => self.entries.push((path.into(), None)),
        }
        Ok(())
    }

    /// Takes the child's `add -f` and `rm --cached` from its index. Returns the files that it added.
    fn take_hints(
        &mut self,
        x: &dyn Executor,
        lease: &Lease,
        authorship: &Authorship,
        listing: &Listing,
    ) -> Result<Vec<PathBuf>> {
        let mut forced = Vec::new();
        let changes_ignores = self.present.iter().any(|path| path.ends_with(".gitignore"));
        let Some(child) = ChildGit::find(authorship.top) else { return Ok(forced) };
        let index = child.directory.join("index");
        let is_used = files::metadata(&index)?
            .is_some_and(|file| file.is_file() && Moment::of(&file) >= lease.holding.set_up.ended);
        if !is_used || (listing.ignored.is_empty() && !changes_ignores) {
            return Ok(forced);
        }
        let tree = lease.work_tree();
        let list = tree.with_index(&index).git.command("ls-files").args(["-z", "--cached"]);
        let Some(output) = list.try_run(x)? else { return Ok(forced) };
        let indexed: BTreeSet<PathBuf> = git::fields(&output).map(git::path).collect();
        for entry in &listing.ignored {
            for path in indexed.range(entry.clone()..).take_while(|path| path.starts_with(entry)) {
                let file = files::metadata(&authorship.top.join(path)).ok().flatten();
                if file.is_some_and(|file| !file.is_dir())
                    && path.iter().all(|part| part != ".git" && part != "..")
                    && !lease.holding.is_copy(path)
                    && !lease.context.caches.covers(path)
                    && authorship.is_childs(path)?
                {
                    self.take(authorship.top, path)?;
                    forced.push(path.clone());
                }
            }
        }
        // A new repository's index lacks every ignored file, and means nothing by it.
        if changes_ignores && child.is_original() && !indexed.is_empty() {
            self.take_untracking(x, &tree, &indexed)?;
        }
        Ok(forced)
    }

    fn take_untracking(
        &mut self,
        x: &dyn Executor,
        tree: &WorkTree,
        indexed: &BTreeSet<PathBuf>,
    ) -> Result<()> {
        let options = ["-z", "--cached", "--ignored", "--exclude-standard"];
        for path in tree.git.command("ls-files").args(options).paths(x)? {
            if indexed.contains(&path) {
                continue;
            }
            if self.present.contains(&path) {
                self.present.retain(|other| *other != path);
                self.unlandable.push(path.clone());
            }
            self.entries.push((path, None));
        }
        Ok(())
    }

    /// A submodule lands only as a move to a commit that others can fetch, or as a removal.
    fn sort_submodules(
        &mut self,
        x: &dyn Executor,
        lease: &Lease,
        authorship: &Authorship,
    ) -> Result<()> {
        let holding = &lease.holding;
        let mut all = holding.furnishings.submodules.clone();
        if all.is_empty() && self.repositories.is_empty() {
            return Ok(());
        }
        let top = authorship.top;
        let declared = submodules::declared(x, &lease.context, top)?;
        let added = self.repositories.extract_if(.., |path| declared.contains_key(path));
        all.extend(added.map(|path| Submodule { path, ..Submodule::default() }));
        let submodules = Submodules { context: &lease.context, top, own: &lease.slot.own() };
        let mut moves = Vec::new();
        for inspected in submodules.inspect(x, &all, &holding.set_up.submodule_heads)? {
            let Inspected { submodule, outermost, head, listing, .. } = &inspected;
            let path = &submodule.path;
            let after_set_up = holding.set_up.submodule_heads.get(path);
            let moved = head
                .as_ref()
                .filter(|&head| *head != submodule.commit && Some(head) != after_set_up);
            let mut has_work = inspected.has_own_commits
                || (moved.is_some() && path != outermost)
                || (submodule.commit.is_empty() && head.is_none());
            for file in listing.changed.iter().chain(&listing.untracked) {
                has_work |= !holding.is_copy(file) && authorship.is_childs(file)?;
            }
            self.unlandable.extend(listing.ignored.iter().cloned());
            if has_work {
                self.submodule_work.push(outermost.clone());
            } else if let Some(head) = moved {
                moves.push((path.clone(), Some(Object { mode: GITLINK.into(), id: head.clone() })));
            } else if path == outermost
                && !files::is_directory(&top.join(path))
                && !declared.contains_key(path)
            {
                moves.push((path.clone(), None));
                if files::exists(&top.join(path)) {
                    self.present.push(path.clone());
                }
            }
        }
        self.submodule_work.sort();
        self.submodule_work.dedup();
        self.entries
            .extend(moves.into_iter().filter(|(path, _)| !self.submodule_work.contains(path)));
        Ok(())
    }
}
