//! What an integration branch of ours is cut from: a branch of the user's, or a detached commit.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::context::{self, Context};
use crate::error::{Error, Result};
use crate::executor::Executor;
use crate::refs::{self, Update};
use crate::{files, git};

/// Where 0.4.0 kept this, as a symbolic ref that dangles once its target is deleted.
const OLD_REFS: &str = "refs/tasklane/base";

/// A branch that has no such record is the user's own.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Base {
    /// `None` for a detached `HEAD`.
    pub branch: Option<String>,
    /// The last of its commits that the integration branch took in, if that is known.
    pub commit: Option<String>,
}

/// The user's `HEAD`.
pub struct Head {
    pub branch: Option<String>,
    pub commit: String,
}

impl Head {
    pub fn read(x: &dyn Executor, context: &Context) -> Result<Self> {
        let options = ["HEAD^{commit}", "--symbolic-full-name", "HEAD"];
        let output = context.git.command("rev-parse").args(options).text(x)?;
        let (commit, name) = output.split_once('\n').ok_or(Error::NoCommit)?;
        Ok(Self {
            branch: name.strip_prefix("refs/heads/").map(String::from),
            commit: commit.into(),
        })
    }

    pub fn as_base(&self) -> Base {
        Base { branch: self.branch.clone(), commit: Some(self.commit.clone()) }
    }
}

impl Base {
    pub fn read(context: &Context) -> Result<Option<Self>> {
        files::read_json(&file(context, &context.settings.branch))
    }

    pub fn write(&self, context: &Context) -> Result<()> {
        files::write_json(&file(context, &context.settings.branch), self)
    }

    pub fn remove(context: &Context) -> Result<()> {
        files::remove(&file(context, &context.settings.branch))
    }

    /// What the user would type for it.
    pub fn name(&self) -> String {
        let short = || self.commit.as_deref().unwrap_or("HEAD").chars().take(12).collect();
        self.branch.clone().unwrap_or_else(short)
    }
}

fn file(context: &Context, branch: &str) -> PathBuf {
    context.shared().join("branches").join(format!("{}.json", context::slug(branch)))
}

/// Turns each of 0.4.0's refs into a record.
pub fn migrate(x: &dyn Executor, context: &Context) -> Result<()> {
    let mut old: Vec<(String, Base)> = Vec::new();
    for found in context.refs.list(x, &[OLD_REFS])? {
        let branch = found.target.as_deref().and_then(|target| target.strip_prefix("refs/heads/"));
        let commit = found.target.is_none().then_some(found.commit);
        old.push((found.name, Base { branch: branch.map(String::from), commit }));
    }
    // Git lists no ref that dangles.
    let loose = WalkDir::new(context.common.join(OLD_REFS)).into_iter().filter_map(Result::ok);
    let loose = loose.filter(|entry| entry.file_type().is_file());
    let mut names: Vec<String> = loose
        .filter_map(|entry| Some(entry.path().strip_prefix(&context.common).ok()?.to_str()?.into()))
        .collect();
    if files::exists(&context.common.join("reftable")) {
        names.push(format!("{OLD_REFS}/{}", context.settings.branch));
    }
    for name in names.into_iter().filter(|name| !name.ends_with(".lock")) {
        if old.iter().all(|(other, _)| *other != name)
            && let Some(target) = context.git.command("symbolic-ref").args(["-q", &name]).ask(x)?
        {
            let branch = git::text(&target).strip_prefix("refs/heads/").map(String::from);
            old.push((name, Base { branch, commit: None }));
        }
    }
    for (name, base) in &mut old {
        let branch = &name[OLD_REFS.len() + 1..];
        if let Some(base_branch) = &base.branch {
            let sides = [base_branch, branch].map(refs::of_branch);
            let fork =
                context.git.command("merge-base").arg("--fork-point").args(sides).try_run(x)?;
            base.commit = fork.map(|output| git::text(&output));
        }
        if !files::exists(&file(context, branch)) {
            files::write_json(&file(context, branch), base)?;
        }
        context.refs.update(x, &[Update::Delete { name, old: None }])?;
    }
    Ok(())
}
