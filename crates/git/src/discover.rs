//! Finds the repository, and refuses what cannot work. It changes nothing.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::config::{Config, FALLBACK_IDENTITY};
use crate::context::{self, Context};
use crate::data::Settings;
use crate::error::{At, Error, Result};
use crate::executor::Executor;
use crate::git::{self, Git};
use crate::patterns::Patterns;
use crate::pool::Pool;
use crate::refs::{self, Refs};
use crate::{copies, objects, work_branch};

const VERSION_MIN: [u32; 2] = [2, 34];

pub fn discover(
    x: &dyn Executor,
    state: &Path,
    here: &Path,
    settings: Settings,
) -> Result<Context> {
    let here = here.canonicalize().at(here)?;
    let mut git = Git::new(&here);
    check_version(&git.command("version").text(x)?)?;
    let [top, common, git_directory] = find_places(x, &git, &here)?;
    let prefix = here.strip_prefix(&top).unwrap_or(Path::new("")).to_owned();

    let config = Config::read(x, &git)?;
    let outside = Config::read(x, &git.clone().variable("GIT_DIR", "/dev/null"))?;
    for hook in config.hooks() {
        git = git.setting(format!("hook.{hook}.enabled=false"));
    }
    if git.command("var").arg("GIT_COMMITTER_IDENT").try_run(x)?.is_none() {
        for (key, value) in FALLBACK_IDENTITY {
            git = git.setting(format!("user.{key}={value}"));
        }
    }
    if objects::find_commit(x, &git, "HEAD")?.is_none() {
        return Err(Error::NoCommit);
    }
    let mut copied = Vec::new();
    for spec in &settings.copy {
        copied.extend(copies::find(x, &git, &top, spec)?);
    }
    let git = git.directory(&top);
    let context = Context {
        protect: Patterns::new(&settings.protect, &top, &prefix)?,
        caches: Patterns::new(&settings.cache, &top, &prefix)?,
        plan: settings.plan.as_ref().and_then(|plan| context::path_within(&top, &here.join(plan))),
        pool: Pool { state: real_path(&here.join(state)) },
        refs: Refs { git: git.clone(), common: common.clone() },
        run: OnceLock::new(),
        settings,
        top,
        prefix,
        common,
        git_directory,
        git,
        config,
        outside,
        copied,
    };
    check_branch(x, &context)?;
    Ok(context)
}

fn check_version(output: &str) -> Result<()> {
    let version = output.split_whitespace().nth(2).unwrap_or(output);
    let numbers: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
    if numbers[..] < VERSION_MIN[..] {
        return Err(Error::OldGit(version.into()));
    }
    Ok(())
}

/// The top of the checkout, the common git directory, and the checkout's own.
fn find_places(x: &dyn Executor, git: &Git, here: &Path) -> Result<[PathBuf; 3]> {
    let options = ["--path-format=absolute", "--show-toplevel", "--git-common-dir", "--git-dir"];
    let command = || git.command("rev-parse").args(options);
    let output = match command().try_run(x)? {
        Some(output) => output,
        // Once more, for git's reason.
        None => command().run(x).map_err(|error| match error {
            Error::Git { said, .. } => Error::NoRepository { directory: here.into(), said },
            other => other,
        })?,
    };
    let mut lines = output.split(|&byte| byte == b'\n').map(git::path);
    Ok(std::array::from_fn(|_| real_path(&lines.next().unwrap_or_default())))
}

/// Resolves the links in as much of a path as exists.
pub fn real_path(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Ok(real), _, _) => real,
        (Err(_), Some(parent), Some(name)) => real_path(parent).join(name),
        _ => path.into(),
    }
}

fn check_branch(x: &dyn Executor, context: &Context) -> Result<()> {
    let branch = &context.settings.branch;
    let name = context.branch_ref();
    if branch.starts_with('-')
        || matches!(branch.as_str(), "HEAD" | "@")
        || Path::new(branch).starts_with(work_branch::DIRECTORY)
        || branch.contains('\0')
        || context.git.command("check-ref-format").arg(&name).ask(x)?.is_none()
    {
        return Err(Error::BadBranchName(branch.clone()));
    }
    let first = refs::of_branch(branch.split('/').next().unwrap_or(branch));
    for other in context.refs.list(x, &[&first])? {
        if other.name == name {
            context.check_not_in_use(&other)?;
        } else if Path::new(&name).starts_with(&other.name)
            || Path::new(&other.name).starts_with(&name)
        {
            return Err(Error::BranchNameTaken {
                branch: branch.clone(),
                other: other.branch().into(),
            });
        }
    }
    Ok(())
}
