//! The user's repository, as a run sees it.

use std::path::Path;
use std::sync::Arc;

use crate::branch_lock::BranchLock;
use crate::check_tree::CheckTree;
use crate::context::Context;
use crate::data::{Settings, Start, Task, Unmerged};
use crate::error::Result;
use crate::executor::Executor;
use crate::open::{self, Opened};
use crate::remark::Prepared;
use crate::{discover, follow, objects, prepare};

/// A clone is another handle to the same run.
#[derive(Clone)]
pub struct Repository {
    context: Arc<Context>,
}

impl Repository {
    /// Changes nothing, and refuses what can be told already.
    pub fn discover(
        x: &dyn Executor,
        state: &Path,
        here: &Path,
        settings: Settings,
    ) -> Result<Self> {
        Ok(Self { context: Arc::new(discover::discover(x, state, here, settings)?) })
    }

    /// The top of the user's checkout.
    pub fn top(&self) -> &Path {
        &self.context.top
    }

    pub fn branch(&self) -> &str {
        &self.context.settings.branch
    }

    /// Reads the copies, makes the branch follow its base, and recovers what killed runners left.
    ///
    /// It must succeed before `open` or `check_tree`. The run is live until its last handle is dropped.
    pub fn prepare(&self, x: &dyn Executor) -> Result<Prepared> {
        prepare::prepare(x, &self.context)
    }

    /// `None` if there is nothing to merge.
    pub fn unmerged(&self, x: &dyn Executor) -> Result<Option<Unmerged>> {
        follow::unmerged(x, &self.context)
    }

    /// Waits while the task is open elsewhere, and while an advance may yet be taken back.
    pub fn open(&self, x: &dyn Executor, task: &Task, start: Start) -> Result<Opened> {
        open::open(x, &self.context, task, start)
    }

    pub fn lock(&self, x: &dyn Executor) -> Result<BranchLock> {
        BranchLock::take(x, &self.context)
    }

    pub fn check_tree(&self, x: &dyn Executor, commit: &str) -> Result<CheckTree> {
        CheckTree::new(x, &self.context, commit)
    }

    /// The id of a commit's tree. Results that are stacked again get new commits, but the same trees.
    pub fn tree_of(&self, x: &dyn Executor, commit: &str) -> Result<String> {
        objects::tree_of(x, &self.context.git, commit)
    }
}
