//! Takes a directory's files as they are into a tree, in the private objects.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::data::{Conflict, ConflictKind, Finding, FindingKind};
use crate::error::{Error, Result};
use crate::executor::Executor;
use crate::holding::{Carried, Phase};
use crate::lease::Lease;
use crate::objects::{self, Change, Object};
use crate::set_up::Activity;
use crate::side_work::{self, SideWork};
use crate::survey::{self, Survey};
use crate::work_tree::WorkTree;
use crate::{conflicts, context, files, git, review, set_up, ticks};

pub struct Staged {
    pub tree: String,
    /// From the base.
    pub changes: Vec<Change>,
    pub digest: String,
    pub findings: Vec<Finding>,
    pub unresolved: Vec<Conflict>,
    pub side_work: SideWork,
    pub survey: Survey,
    /// An index that has the tree.
    pub index: PathBuf,
}

impl Staged {
    pub fn left_out(&self) -> Vec<PathBuf> {
        self.survey.left_out.iter().map(|left_out| left_out.path.clone()).collect()
    }

    /// Whether it must stay out of the user's repository. What has been published is approved.
    pub fn is_blocked(&self, lease: &Lease) -> bool {
        let published = lease.holding.published.as_ref();
        let is_approved = published.is_some_and(|published| published.digest == self.digest);
        let mut kinds = self.findings.iter().map(|finding| finding.kind);
        kinds.any(|kind| kind.never_lands() || (kind.needs_approval() && !is_approved))
    }
}

pub fn stage(x: &dyn Executor, lease: &mut Lease, summary: Option<&str>) -> Result<Staged> {
    repair(x, lease)?;
    let staged = stage_files(x, lease, summary);
    if matches!(staged, Err(Error::Git { .. })) {
        // The index may be damaged, or name an object that has been pruned. The next try remakes it.
        files::write(&suspicion(lease), "")?;
    }
    let staged = staged?;
    lease.holding.last_tree = Some(staged.tree.clone());
    lease.holding.named = staged.left_out();
    Ok(staged)
}

fn suspicion(lease: &Lease) -> PathBuf {
    lease.private().join("index-is-suspect")
}

/// Brings a directory to where its files can be trusted to be the work.
pub fn repair(x: &dyn Executor, lease: &mut Lease) -> Result<()> {
    let was_working = lease.holding.phase == Phase::Working;
    let is_filled = was_working || lease.holding.phase == Phase::Filled;
    if is_filled && !files::is_directory(&lease.top()) {
        // To lose the directory is not to delete every file: the work is what was last seen.
        let holding = &mut lease.holding;
        holding.start = holding.last_tree.take().unwrap_or_else(|| holding.start.clone());
        holding.carried = Carried::default();
        holding.phase = Phase::Resetting;
        lease.save()?;
    }
    if matches!(lease.holding.phase, Phase::Resetting | Phase::Updating) {
        lease.fill(x)?;
    } else if files::exists(&suspicion(lease)) || !files::exists(&lease.slot.index()) {
        files::write(&suspicion(lease), "")?;
        let tree = lease.work_tree();
        tree.read_tree(x, &lease.holding.start)?;
        tree.refresh(x)?;
    }
    files::remove(&suspicion(lease))?;
    if was_working && lease.holding.phase == Phase::Filled {
        set_up::record(x, lease, Activity::Unknown)?;
        lease.holding.phase = Phase::Working;
        lease.save()?;
    }
    Ok(())
}

fn stage_files(x: &dyn Executor, lease: &mut Lease, summary: Option<&str>) -> Result<Staged> {
    if lease.holding.phase == Phase::Filled {
        set_up::record(x, lease, Activity::Unknown)?;
    }
    let mut survey = survey::survey(x, lease)?;
    let work_tree = lease.work_tree();
    undo_ticks(x, lease, &work_tree, &mut survey)?;
    let holding = &lease.holding;
    if holding.start != holding.base {
        // A child of 0.4.0 may have committed a copy.
        survey.entries.extend(holding.furnishings.copies.iter().map(|copy| (copy.clone(), None)));
    }
    let staging = work_tree.with_index(&lease.private().join("index"));
    staging.unlock_index()?;
    files::copy_index(&work_tree.index, &staging.index)?;
    staging.set_entries(x, &survey.entries, &holding.base)?;
    staging.add(x, &survey.present)?;
    let tree = staging.write_tree(x)?;
    let changes = objects::diff(x, &lease.git(), &holding.base, &tree)?;

    let mut findings = review::findings(x, lease, &tree, &changes)?;
    let side_work = side_work::find(x, lease, &changes)?;
    for (kind, paths) in [
        (FindingKind::SideWork, &side_work.missing),
        (FindingKind::NestedRepository, &survey.repositories),
        (FindingKind::SubmoduleWork, &survey.submodule_work),
    ] {
        if !paths.is_empty() {
            findings.push(Finding { kind, paths: paths.clone() });
        }
    }
    findings.sort_by_key(|finding| finding.kind);
    let unresolved = unresolved(x, lease, &tree, summary)?;
    let digest = digest(&changes);
    Ok(Staged {
        tree,
        changes,
        digest,
        findings,
        unresolved,
        side_work,
        survey,
        index: staging.index,
    })
}

fn digest(changes: &[Change]) -> String {
    let mut bytes = Vec::new();
    for change in changes {
        for object in [&change.old, &change.new] {
            let text = object.as_ref().map(|Object { mode, id }| format!("{mode} {id}"));
            bytes.extend(text.unwrap_or_default().as_bytes());
            bytes.push(0);
        }
        bytes.extend(change.path.as_os_str().as_bytes());
        bytes.push(0);
    }
    context::digest(&bytes)
}

/// Takes a tracked plan with its boxes as they were at the start.
fn undo_ticks(x: &dyn Executor, lease: &Lease, tree: &WorkTree, survey: &mut Survey) -> Result<()> {
    for plan in &lease.holding.furnishings.plans {
        let path = tree.top.join(plan);
        if !survey.present.contains(plan) || path.is_symlink() {
            continue;
        }
        let list = tree.git.command("ls-files").args(["--stage", "-z", "--"]);
        let entry = list.arg(git::with_path(":(literal)", plan)).text(x)?;
        let mut fields = entry.split(' ');
        let (Some(mode), Some(id)) = (fields.next(), fields.next()) else { continue };
        let for_path = git::with_path("--path=", plan);
        let old = tree.git.command("cat-file").arg("--filters").arg(&for_path).arg(id).run(x)?;
        let new = files::read(&path)?.unwrap_or_default();
        let undone = ticks::undo(&old, &new);
        if undone != new {
            let hash = tree.git.command("hash-object").args(["-w", "--stdin"]).arg(&for_path);
            let id = hash.input(undone).text(x)?;
            survey.present.retain(|other| other != plan);
            survey.entries.push((plan.clone(), Some(Object { mode: mode.into(), id })));
        }
    }
    Ok(())
}

/// Forgets for good each conflict without markers that the summary names.
fn unresolved(
    x: &dyn Executor,
    lease: &mut Lease,
    tree: &str,
    summary: Option<&str>,
) -> Result<Vec<Conflict>> {
    let prefix = &lease.context.prefix;
    let is_named = |conflict: &Conflict| {
        let mut forms = [Some(conflict.path.as_path()), conflict.path.strip_prefix(prefix).ok()]
            .into_iter()
            .flatten();
        conflict.kind != ConflictKind::Marked
            && summary.is_some_and(|summary| forms.any(|path| conflicts::names_path(summary, path)))
    };
    let mut open = lease.holding.conflicts.clone();
    open.retain(|conflict| !is_named(conflict));
    if open != lease.holding.conflicts {
        lease.holding.conflicts = open.clone();
        lease.save()?;
    }
    let mut changed = Vec::new();
    if open.iter().any(|conflict| conflict.kind != ConflictKind::Marked) {
        changed = objects::diff(x, &lease.git(), &lease.holding.start, tree)?;
    }
    let mut unresolved = Vec::new();
    for conflict in open {
        let is_unresolved = match conflict.kind {
            ConflictKind::Marked => {
                let contents = files::read(&lease.top().join(&conflict.path))?;
                contents.is_some_and(|contents| conflicts::has_markers(&contents))
            }
            _ => changed.iter().all(|change| change.path != conflict.path),
        };
        if is_unresolved {
            unresolved.push(conflict);
        }
    }
    Ok(unresolved)
}
