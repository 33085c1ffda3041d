//! Records of what has landed, so that no crash, restore or merge lets a task land twice.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::data::{Landing, Task};
use crate::error::Result;
use crate::executor::Executor;
use crate::objects::{self, Commit};
use crate::{files, trailer};

/// The newest so many of each kind of record are kept.
const RECORDS_MAX: usize = 4_096;
/// How far back the branch is searched for a trailer.
const SEARCHED: &str = "--max-count=2000";

/// Written before the branch moves, so it says only that the commit may have landed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub key: String,
    pub attempt: u32,
    pub completions: u32,
    /// The commit of the task's own branch that it was made from.
    pub result: String,
    pub landing: Landing,
}

/// A commit of the branch that the user has merged, in whatever way.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Merged {
    commit: String,
    trailer: String,
}

fn directory(context: &Context) -> PathBuf {
    context.shared().join("landed")
}

fn file(context: &Context, key: &str) -> PathBuf {
    directory(context).join(format!("{key}.json"))
}

fn merged_file(context: &Context) -> PathBuf {
    context.shared().join("merged.json")
}

pub fn read(context: &Context, key: &str) -> Result<Option<Record>> {
    files::read_json(&file(context, key))
}

pub fn write(context: &Context, record: &Record) -> Result<()> {
    files::write_json(&file(context, &record.key), record)
}

pub fn remove(context: &Context, key: &str) -> Result<()> {
    files::remove(&file(context, key))
}

/// Returns the record if its commit is on the branch or has been merged. A rebase changes its id.
pub fn confirm(
    x: &dyn Executor,
    context: &Context,
    mut record: Record,
    tip: &str,
) -> Result<Option<Record>> {
    if !objects::is_ancestor(x, &context.git, &record.landing.commit, tip)? {
        let trailers = [trailer::of(&record.key, record.attempt)];
        let Some(commit) = find_trailer(x, context, &trailers, tip)? else { return Ok(None) };
        record.landing.commit = commit;
    }
    Ok(Some(record))
}

/// The record of a landing of which the daemon does not know.
pub fn find(x: &dyn Executor, context: &Context, task: &Task, tip: &str) -> Result<Option<Record>> {
    match read(context, &task.key)? {
        Some(record) if record.completions >= task.completions => confirm(x, context, record, tip),
        _ => Ok(None),
    }
}

/// A landing by 0.4.0, which left only its trailer.
pub fn find_old(
    x: &dyn Executor,
    context: &Context,
    task: &Task,
    tip: &str,
) -> Result<Option<Landing>> {
    if task.unfinished.is_empty() || task.old_key.is_empty() {
        return Ok(None);
    }
    let trailers: Vec<String> =
        task.unfinished.iter().map(|&attempt| trailer::of(&task.old_key, attempt)).collect();
    let Some(commit) = find_trailer(x, context, &trailers, tip)? else { return Ok(None) };
    let found = objects::log(x, &context.git, &["--ignore-missing", "--max-count=1", &commit])?;
    let changes = objects::changes_of(x, &context.git, &found)?;
    let files = changes.into_iter().map(|(_, change)| change.path).collect();
    Ok(Some(Landing { commit, files, note: String::new() }))
}

fn find_trailer(
    x: &dyn Executor,
    context: &Context,
    trailers: &[String],
    tip: &str,
) -> Result<Option<String>> {
    let merged: Vec<Merged> = files::read_json(&merged_file(context))?.unwrap_or_default();
    if let Some(merged) = merged.into_iter().find(|merged| trailers.contains(&merged.trailer)) {
        return Ok(Some(merged.commit));
    }
    let has_trailer = |commit: &Commit| {
        trailer::find(&commit.message).any(|found| trailers.iter().any(|wanted| wanted == found))
    };
    let commits = objects::log(x, &context.git, &[SEARCHED, tip])?;
    Ok(commits.into_iter().find(has_trailer).map(|commit| commit.id))
}

/// Remembers that these commits, newest first, have been merged. The caller has the lock of `prepare`.
pub fn note_merged(context: &Context, commits: &[Commit]) -> Result<()> {
    let before: Vec<Merged> = files::read_json(&merged_file(context))?.unwrap_or_default();
    let mut merged = Vec::new();
    for commit in commits {
        let trailers = trailer::find(&commit.message);
        merged.extend(
            trailers.map(|trailer| Merged { commit: commit.id.clone(), trailer: trailer.into() }),
        );
    }
    merged.retain(|new| !before.contains(new));
    if merged.is_empty() {
        return Ok(());
    }
    merged.extend(before);
    merged.truncate(RECORDS_MAX);
    files::write_json(&merged_file(context), &merged)
}

pub fn prune(context: &Context) -> Result<()> {
    let mut records = files::list(&directory(context))?;
    if records.len() > RECORDS_MAX {
        records.sort_by_cached_key(|path| path.metadata().and_then(|file| file.modified()).ok());
        for path in &records[..records.len() - RECORDS_MAX] {
            files::remove(path)?;
        }
    }
    Ok(())
}
