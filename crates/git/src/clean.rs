//! `tasklane clean`: frees the idle pool, and lists what is held or kept.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use walkdir::WalkDir;

use crate::data::{Cleaned, Held, KeptBranches};
use crate::error::{At, Result};
use crate::executor::Executor;
use crate::git::{self, Git};
use crate::pool::Pool;
use crate::{discover, files, refs, scratch, work_branch};

/// Frees the idle directories of every repository. It never deletes work that has not landed.
pub fn clean(x: &dyn Executor, state: &Path, dry_run: bool) -> Result<Cleaned> {
    let pool = Pool { state: discover::real_path(&std::path::absolute(state).at(state)?) };
    // Git is asked first, so that a second try after its failure has as much to report.
    let mut cleaned = Cleaned { branches: kept_branches(x, &pool)?, ..Cleaned::default() };
    let mut listed = pool.list()?;
    listed.sort_by_key(|listed| listed.number);
    for listed in listed {
        let directory = pool.top(listed.number, &listed.record);
        let Some(slot) = pool.try_lock(listed.number)? else {
            cleaned.in_use.push(directory);
            continue;
        };
        if let Some(holding) = &slot.record.holding {
            let repository = slot.record.repository.clone();
            cleaned.held.push(Held { task: holding.id.clone(), directory, repository });
            continue;
        }
        cleaned.freed_bytes += size(&slot.parent()) + size(&slot.own());
        cleaned.freed.push(directory);
        if !dry_run {
            slot.delete()?;
        }
    }
    if !dry_run {
        scratch::sweep(&pool.scratch())?;
    }
    cleaned.kept = files::list(&pool.kept())?;
    let old = files::list(&pool.worktrees())?.into_iter();
    cleaned.kept.extend(old.filter(|path| path.is_dir() && *path != pool.root()));
    Ok(cleaned)
}

fn kept_branches(x: &dyn Executor, pool: &Pool) -> Result<Vec<KeptBranches>> {
    let mut kept = Vec::new();
    for registry in files::list(&pool.repositories())? {
        let repository = git::path(&files::read(&registry.join("path"))?.unwrap_or_default());
        if !repository.join("HEAD").is_file() {
            continue;
        }
        let git = Git::new(&repository).variable("GIT_DIR", &repository);
        let options = ["--format=%(refname:lstrip=2)", &refs::of_branch(work_branch::DIRECTORY)];
        let output = git.command("for-each-ref").args(options).try_run(x)?.unwrap_or_default();
        let branches: Vec<String> = git::text(&output).lines().map(String::from).collect();
        if !branches.is_empty() {
            kept.push(KeptBranches { repository, branches });
        }
    }
    Ok(kept)
}

/// The space that a directory takes on disk.
fn size(directory: &Path) -> u64 {
    let entries = WalkDir::new(directory).into_iter().filter_map(Result::ok);
    entries.filter_map(|entry| entry.metadata().ok()).map(|file| file.blocks() * 512).sum()
}
