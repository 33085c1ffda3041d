//! Private, pooled git workspaces, and the branch on which their work lands.
//!
//! A task's life is [`Repository::open`], [`Workspace::note_set_up`], [`Workspace::snapshot`] and
//! [`Workspace::publish`]; then [`BranchLock::stack`], [`Repository::check_tree`] and
//! [`BranchLock::advance`]; and last [`Workspace::close`].
//!
//! Every call blocks, and keeps its state on disk under file locks. It may fail or be killed at any
//! instant, and is then safe to call again, at once or in a later run.
//!
//! A child gets a git directory of its own, in which git is never run from here. Its files are read
//! with the user's git directory, an index of ours and a private directory of objects.

mod authorship;
mod base;
mod bounds;
mod branch_lock;
mod caches;
mod check_tree;
mod checkout_changes;
mod child_git;
mod clean;
mod close;
mod config;
mod conflicts;
mod context;
mod copies;
mod data;
mod discover;
mod error;
mod executor;
mod files;
mod follow;
mod furnish;
mod git;
mod holding;
mod index;
mod landed;
mod lease;
mod left_out;
mod lock;
mod merge;
mod merged;
mod objects;
mod old_worktree;
mod open;
mod patterns;
mod pool;
mod prepare;
mod private_git;
mod publish;
mod refs;
mod remark;
mod repository;
mod resume;
mod review;
mod rules;
mod scratch;
mod set_up;
mod side_work;
mod stage;
mod stamp;
mod stored;
mod submodules;
mod survey;
mod ticks;
mod trailer;
mod upgrade;
mod walk;
mod work_branch;
mod work_tree;
mod workspace;

pub use branch_lock::BranchLock;
pub use check_tree::CheckTree;
pub use clean::clean;
pub use data::{
    Cleaned, Closed, Conflict, ConflictKind, Contents, Disposal, Entry, Finding, FindingKind, Held,
    Kept, KeptBranches, Landing, Place, Settings, Snapshot, Stack, Stacked, Start, Task, Unmerged,
};
pub use error::{BranchUse, Error, ErrorKind, Result};
pub use executor::{Executor, Halted, Invocation, Output};
pub use open::Opened;
pub use remark::{Prepared, Remark};
pub use repository::Repository;
pub use workspace::Workspace;
