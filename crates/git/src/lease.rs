//! A pooled directory while one task has its lock.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::context::Context;
use crate::error::Result;
use crate::executor::Executor;
use crate::furnish::{self, Order};
use crate::git::{self, Git};
use crate::holding::{Holding, Phase, Submodule};
use crate::pool::{Role, Slot};
use crate::refs::Update;
use crate::walk::{Purpose, Walk};
use crate::work_tree::WorkTree;
use crate::{files, objects, private_git};

pub struct Lease {
    pub context: Arc<Context>,
    pub slot: Slot,
    pub holding: Holding,
    /// Where this lease has begun to keep files.
    kept: Option<PathBuf>,
    /// The branch to which it has moved the work, so that a second try names it too.
    pub set_aside: Option<String>,
}

impl Lease {
    /// Takes an idle directory. It is the task's once [`Self::save`] has been called.
    pub fn new(context: &Arc<Context>, holding: Holding) -> Result<Self> {
        let slot = context.pool.claim(context.idle_record(Role::Task))?;
        let lease = Self { context: context.clone(), slot, holding, kept: None, set_aside: None };
        files::remove(&lease.private())?;
        files::remove(&lease.slot.own().join("clones"))?;
        private_git::write_alternates(&lease.objects(), &[&context.objects()])?;
        files::make_directory(&lease.objects().join("pack"))?;
        Ok(lease)
    }

    /// `None` if the directory is idle.
    pub fn of(context: &Arc<Context>, slot: Slot) -> Option<Self> {
        let holding = slot.record.holding.clone()?;
        Some(Self { context: context.clone(), slot, holding, kept: None, set_aside: None })
    }

    pub fn save(&mut self) -> Result<()> {
        self.slot.record.holding = Some(self.holding.clone());
        self.slot.save()
    }

    pub fn top(&self) -> PathBuf {
        self.slot.top()
    }

    /// Holds what is made from the child's files, until it is published.
    pub fn private(&self) -> PathBuf {
        self.slot.own().join("private")
    }

    pub fn objects(&self) -> PathBuf {
        self.private().join("objects")
    }

    /// Makes a git write its objects, and those of LFS, outside the user's repository.
    pub fn privately(&self, git: &Git) -> Git {
        let storage = git::with_path("lfs.storage=", &self.private().join("lfs"));
        git.clone().variable("GIT_OBJECT_DIRECTORY", self.objects()).setting(storage)
    }

    /// For commands that need no files.
    pub fn git(&self) -> Git {
        self.privately(&self.context.git)
    }

    pub fn work_tree(&self) -> WorkTree {
        let mut tree = self.context.work_tree(&self.top(), &self.slot.index());
        tree.git = self.privately(&tree.git);
        tree
    }

    /// The directory under `kept` for this attempt's files. It is made when the first is moved there.
    pub fn kept_directory(&mut self) -> PathBuf {
        let name = format!("{}.{}", self.holding.key, self.holding.attempt);
        self.kept.get_or_insert_with(|| self.context.pool.new_kept(&name)).clone()
    }

    pub fn has_begun_to_leave(&self) -> bool {
        self.set_aside.is_some() || self.kept.as_deref().is_some_and(files::exists)
    }

    /// Starts a new attempt, which has kept nothing yet.
    pub fn begin(&mut self, attempt: u32) {
        self.holding.attempt = attempt;
        self.holding.is_closed = false;
        self.kept = None;
        self.set_aside = None;
    }

    /// Makes the next [`Self::kept_directory`] one that does not exist.
    pub fn forget_kept_directory(&mut self) {
        self.kept = None;
    }

    /// Makes the directory what the holding says, and saves that it is.
    pub fn fill(&mut self, x: &dyn Executor) -> Result<()> {
        let holding = &self.holding;
        let top = self.top();
        let objects = self.objects();
        let has_earlier_work =
            holding.start != holding.base || !holding.carried.side_work.is_empty();
        let objects = has_earlier_work.then_some(objects.as_path());
        // What a partial clone or LFS fetches for a checkout belongs with the user's own objects.
        let mut tree = self.context.work_tree(&top, &self.slot.index());
        if let Some(objects) = objects {
            tree.git = tree.git.borrowing(objects);
        }
        let index = if holding.phase == Phase::Updating && files::is_directory(&top) {
            Walk { top: &top, purpose: Purpose::Read, caches: Some(&self.context.caches) }
                .run(Path::new(""))?;
            tree.check_out(x, &holding.start)?
        } else {
            tree.reset(x, &holding.start, &self.context.caches)?
        };
        let mut spared: Vec<Submodule> = holding.furnishings.submodules.clone();
        spared.retain(|submodule| holding.carried.submodules.contains(&submodule.path));
        let order = Order {
            commit: &holding.base,
            objects,
            plans: &holding.furnishings.plans,
            carried: Some(&holding.carried),
            spared: &spared,
        };
        self.holding.furnishings = furnish::furnish(x, &self.context, &self.slot, &index, &order)?;
        self.holding.phase = Phase::Filled;
        self.save()
    }

    /// Whether git still has all that the start is made of.
    pub fn is_intact(&self, x: &dyn Executor) -> Result<bool> {
        let Holding { base, start, .. } = &self.holding;
        if !self.objects().is_dir() {
            private_git::write_alternates(&self.objects(), &[&self.context.objects()])?;
        }
        let options =
            ["--objects", "--quiet", start, "--not", base, &format!("{base}^{{tree}}"), "--"];
        Ok(self.git().command("rev-list").args(options).try_run(x)?.is_some())
    }

    /// Makes sure that a tree in the private objects outlasts a power cut and a `git gc`.
    pub fn secure(&self, x: &dyn Executor, tree: &str) -> Result<()> {
        let base = &self.holding.base;
        let old = [base.as_str(), &format!("{base}^{{tree}}")];
        objects::verify_and_sync(x, &self.git(), &self.objects(), tree, &old)?;
        self.pin(x)
    }

    /// Keeps the base from being pruned while something outside the repository needs it.
    pub fn pin(&self, x: &dyn Executor) -> Result<()> {
        let Holding { key, base, .. } = &self.holding;
        let name = format!("{}/{key}.{base}", self.context.pins());
        self.context.refs.update(x, &[Update::Set { name: &name, new: base }])
    }
}
