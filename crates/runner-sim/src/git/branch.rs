//! The integration branch: stacking results on it, moving it, and moving it back.

use tasklane_git::{Entry, Error, Landing, Stack, Stacked, Task};

use super::{BranchLock, Commit, Patch, Repository, SHARED_FILE};
use crate::runner::Holder;

impl Repository {
    pub fn commit_by_hand(&mut self, patch: Patch) {
        let tip = self.tip().id.clone();
        let id = self.commit(&tip, Commit { patches: vec![patch], ..Commit::default() });
        self.branch.push(id);
    }

    pub(super) fn landing_of(&self, task: &Task) -> Option<&Landing> {
        let counts = |(landed, landing): &&(Task, Landing)| {
            landed.key == task.key
                && landed.completions >= task.completions
                && self.branch.contains(&landing.commit)
        };
        self.landings.iter().rfind(counts).map(|(_, landing)| landing)
    }

    fn commit(&mut self, parent: &str, commit: Commit) -> String {
        let id = format!("commit-{}", self.commits.len());
        let tree = [&self.commits[parent].tree[..], &commit.patches].concat();
        self.commits.insert(id.clone(), Commit { id: id.clone(), tree, ..commit });
        id
    }

    pub(super) fn stack(&mut self, holder: Holder, entries: &[Entry]) -> Stack {
        self.lock.get_or_insert(BranchLock { holder, advanced: Vec::new() });
        let tip = self.tip().id.clone();
        let mut stack = Stack { head: tip.clone(), tip, entries: Vec::new() };
        for entry in entries {
            let stacked = self.stack_entry(&stack.head, entry);
            if let Stacked::Commit(landing) = &stacked {
                stack.head.clone_from(&landing.commit);
            }
            stack.entries.push(stacked);
        }
        stack
    }

    fn stack_entry(&mut self, head: &str, entry: &Entry) -> Stacked {
        let source = self.published[&entry.result].clone();
        let tree = &self.commits[head].tree;
        if source.conflicts_with(tree) {
            return Stacked::Conflict(vec![SHARED_FILE.into()]);
        }
        let patches: Vec<Patch> = source.tracked().filter(|patch| !tree.contains(patch)).collect();
        if patches.is_empty() {
            return Stacked::NoChange;
        }
        let files = patches.iter().map(Patch::path).collect();
        let commit = Commit {
            task: Some(entry.task.clone()),
            message: entry.message.clone(),
            patches,
            source,
            ..Commit::default()
        };
        Stacked::Commit(Landing {
            commit: self.commit(head, commit),
            files,
            note: entry.note.clone(),
        })
    }

    fn lock_of(&mut self, holder: Holder) -> &mut BranchLock {
        self.lock.as_mut().filter(|lock| lock.holder == holder).expect("results are stacked first")
    }

    pub(super) fn advance(&mut self, holder: Holder, stack: &Stack) -> Result<(), Error> {
        // An earlier try took effect before it failed.
        if self.lock_of(holder).advanced.contains(&stack.head) {
            return Ok(());
        }
        if self.tip().id != stack.tip {
            return Err(Error::BranchMoved("work".into()));
        }
        for stacked in &stack.entries {
            let Stacked::Commit(landing) = stacked else { continue };
            let task = self.commits[&landing.commit].task.clone().expect("it is a task's");
            self.landings.push((task, landing.clone()));
            self.branch.push(landing.commit.clone());
            self.lock_of(holder).advanced.push(landing.commit.clone());
        }
        Ok(())
    }

    pub(super) fn retract(&mut self, holder: Holder) -> Result<(), Error> {
        let advanced = self.lock_of(holder).advanced.clone();
        if !self.branch.ends_with(&advanced) {
            return Err(Error::BranchMoved("work".into()));
        }
        self.branch.truncate(self.branch.len() - advanced.len());
        self.lock_of(holder).advanced.clear();
        Ok(())
    }
}
