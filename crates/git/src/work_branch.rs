//! The branches under `tasklane-work/`, which have the work that has not landed.

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::data::Conflict;
use crate::error::{Error, Result};
use crate::executor::Executor;
use crate::refs::{self, Ref, Update};

pub const DIRECTORY: &str = "tasklane-work";
const TRAILER: &str = "Tasklane-Work: ";

/// Written into the commit's message, so that the task can go on from the branch alone.
#[derive(Default, Serialize, Deserialize)]
pub struct Note {
    pub attempt: u32,
    pub base_name: Option<String>,
    pub conflicts: Vec<Conflict>,
}

impl Note {
    pub fn message(&self, id: &str) -> String {
        let id = id.replace(char::is_control, " ");
        format!("Work on {id}\n\n{TRAILER}{}\n", serde_json::json!(self))
    }

    pub fn parse(message: &str) -> Option<Self> {
        serde_json::from_str(message.trim_end().lines().last()?.strip_prefix(TRAILER)?).ok()
    }
}

pub fn name(key: &str) -> String {
    format!("{DIRECTORY}/{key}")
}

pub fn reference(key: &str) -> String {
    refs::of_branch(&name(key))
}

/// The pattern of the branches on which a task's work has been set aside.
pub fn aside_pattern(key: &str) -> String {
    format!("{}-attempt-*", reference(key))
}

pub fn check_not_in_use(context: &Context, branch: &Ref) -> Result<()> {
    match context.refs.use_of(branch)? {
        Some((place, how)) => {
            Err(Error::WorkBranchInUse { branch: branch.branch().into(), place, how })
        }
        None => Ok(()),
    }
}

/// Puts a commit on a branch that no attempt takes up, unless it is on one. Returns that branch.
pub fn keep_aside(
    x: &dyn Executor,
    context: &Context,
    key: &str,
    attempt: u32,
    commit: &str,
) -> Result<String> {
    let existing = context.refs.list(x, &[&aside_pattern(key)])?;
    if let Some(same) = existing.iter().find(|other| other.commit == commit) {
        return Ok(same.branch().into());
    }
    let first = format!("{}-attempt-{attempt}", name(key));
    let mut branch = first.clone();
    let mut number = 1;
    while existing.iter().any(|other| other.branch() == branch) {
        number += 1;
        branch = format!("{first}-{number}");
    }
    let reference = refs::of_branch(&branch);
    context.refs.update(x, &[Update::Create { name: &reference, new: commit }])?;
    context.refs.sync(&reference)?;
    Ok(branch)
}

/// Deletes a branch whose commit has landed, or is on another.
pub fn delete(x: &dyn Executor, context: &Context, branch: &Ref) -> Result<()> {
    check_not_in_use(context, branch)?;
    context.refs.update(x, &[Update::Delete { name: &branch.name, old: Some(&branch.commit) }])
}

/// For a branch whose work has landed. One that the user is looking at is left for a later run.
pub fn delete_if_free(x: &dyn Executor, context: &Context, branch: &Ref) -> Result<()> {
    match delete(x, context, branch) {
        Err(Error::WorkBranchInUse { .. } | Error::RefsLocked(_)) => Ok(()),
        other => other,
    }
}
