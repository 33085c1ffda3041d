//! Work that is only in the child's git directory: on a side branch, in a stash, or left behind.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::child_git::{ChildGit, Tip};
use crate::error::{Error, Result};
use crate::executor::Executor;
use crate::lease::Lease;
use crate::objects::{self, Change, Object};
use crate::{files, private_git};

/// Further tips are kept and named without a look at what they change.
const TIPS_MAX: usize = 32;

#[derive(Default)]
pub struct SideWork {
    /// The refs that change a path which the files do not.
    pub missing: Vec<PathBuf>,
    /// Also true if a ref has another version of a file that the child did change.
    pub is_worth_keeping: bool,
    /// What the next attempt's git directory gets, so that its agent can bring the missing work in.
    pub to_carry: Vec<Tip>,
}

pub fn find(x: &dyn Executor, lease: &Lease, changes: &[Change]) -> Result<SideWork> {
    let mut side_work = SideWork::default();
    let top = lease.top();
    let child = ChildGit::find(&top).filter(|child| child.directory.starts_with(&top));
    let Some(child) = child.filter(ChildGit::has_objects) else { return Ok(side_work) };
    side_work.is_worth_keeping = child.is_opaque();
    let head = child.head();
    let mut seen: BTreeSet<String> = head.iter().cloned().collect();
    let mut tips = child.tips();
    tips.retain(|tip| seen.insert(tip.commit.clone()));
    let mut known = child.known_commits();
    known.extend(head.into_iter().chain([lease.holding.base.clone()]));
    let work: BTreeMap<&Path, &Option<Object>> =
        changes.iter().map(|change| (change.path.as_path(), &change.new)).collect();
    for (number, tip) in tips.iter().enumerate() {
        let versions =
            if number < TIPS_MAX { versions(x, lease, &child, tip, &known)? } else { None };
        let mut is_missing = versions.is_none();
        for (path, version) in versions.unwrap_or_default() {
            match work.get(path.as_path()) {
                Some(&taken) => side_work.is_worth_keeping |= *taken != version,
                None if is_nobodys(lease, &path) => side_work.is_worth_keeping = true,
                None => is_missing = true,
            }
        }
        if is_missing {
            side_work.is_worth_keeping = true;
            side_work.missing.push(tip.name.clone().into());
        }
    }
    let can_be_carried = child.directory == top.join(".git")
        && files::is_directory(&child.directory)
        && files::is_directory(&child.objects())
        && child.is_original()
        && !child.is_opaque();
    if can_be_carried && !side_work.missing.is_empty() {
        side_work.to_carry = tips;
    }
    Ok(side_work)
}

/// A `git add -A` or a `git stash -u` sweeps these up by the way.
fn is_nobodys(lease: &Lease, path: &Path) -> bool {
    let holding = &lease.holding;
    holding.set_up.files.contains_key(path)
        || holding.furnishings.plans.iter().any(|plan| plan == path)
}

/// What the tip's own commits make of each path that they change. `None` if they are unreadable.
fn versions(
    x: &dyn Executor,
    lease: &Lease,
    child: &ChildGit,
    tip: &Tip,
    known: &[String],
) -> Result<Option<BTreeMap<PathBuf, Option<Object>>>> {
    let git = child.lend_objects(lease.git());
    let input: String = known.iter().map(|commit| format!("^{commit}\n")).collect();
    let options = ["--topo-order", "--ignore-missing", "--stdin", &tip.commit];
    let log = git.command("rev-list").args(objects::LOG).args(options).input(input);
    let Some(log) = log.try_run(x)? else { return Ok(None) };
    let commits = objects::parse_log(&log);
    let mut changes = objects::changes_of(x, &git, &commits);
    // One failure may be a passing fault. Two mean that the child's objects are damaged.
    if matches!(changes, Err(Error::Git { .. })) {
        changes = objects::changes_of(x, &git, &commits);
    }
    if matches!(changes, Err(Error::Git { .. })) {
        return Ok(None);
    }
    // The newest commit comes first. A path that ends as it began has not been changed.
    let mut ends: BTreeMap<PathBuf, Change> = BTreeMap::new();
    for (_, change) in changes? {
        let old = change.old.clone();
        ends.entry(change.path.clone()).or_insert(change).old = old;
    }
    let changed = ends.into_values().filter(|change| change.old != change.new);
    Ok(Some(changed.map(|change| (change.path, change.new)).collect()))
}

/// Moves the child's git directory under `kept`. It is not fetched, as its commits may hold the copies.
pub fn keep(x: &dyn Executor, lease: &mut Lease) -> Result<()> {
    let from = lease.top().join(".git");
    if !files::is_directory(&from) {
        return Ok(());
    }
    detach(x, lease, &from)?;
    let kept = lease.kept_directory();
    files::make_private_directory(&kept)?;
    files::rename(&from, &kept.join(".git"))
}

/// Makes a child's git directory do without the pool, which it is about to leave.
pub fn detach(x: &dyn Executor, lease: &Lease, directory: &Path) -> Result<()> {
    lease.pin(x)?;
    let objects = directory.join("objects");
    if !files::is_directory(directory) || !files::is_directory(&objects) {
        return Ok(());
    }
    let earlier = objects.join("earlier");
    files::copy_tree(&lease.objects(), &earlier)?;
    files::remove(&objects.join("info"))?;
    private_git::write_alternates(&objects, &[&lease.context.objects(), Path::new("earlier")])
}
