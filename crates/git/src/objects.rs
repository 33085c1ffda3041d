//! Questions about commits and trees.
//!
//! Where git allows it, a "no" comes as output and not as an exit code, which a failure could mimic.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::executor::Executor;
use crate::files;
use crate::git::{self, Git};

pub const LINK: &str = "120000";
pub const GITLINK: &str = "160000";

/// A path's entry in a tree or an index.
#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub mode: String,
    pub id: String,
}

impl Object {
    pub fn is_file(&self) -> bool {
        self.mode.starts_with("100")
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub path: PathBuf,
    pub old: Option<Object>,
    pub new: Option<Object>,
}

#[derive(Clone)]
pub struct Commit {
    pub id: String,
    pub tree: String,
    pub parents: Vec<String>,
    pub message: String,
}

/// The id that each name stands for, if it stands for any.
pub fn resolve(x: &dyn Executor, git: &Git, names: &[String]) -> Result<Vec<Option<String>>> {
    let command = git.command("cat-file").arg("--batch-check=%(objectname)");
    let output = command.input(names.join("\n") + "\n").text(x)?;
    let mut lines = output.lines();
    let mut next = || lines.next().filter(|line| git::is_object_id(line)).map(String::from);
    Ok(names.iter().map(|_| next()).collect())
}

pub fn find_commit(x: &dyn Executor, git: &Git, name: &str) -> Result<Option<String>> {
    Ok(resolve(x, git, &[format!("{name}^{{commit}}")])?.pop().flatten())
}

pub fn tree_of(x: &dyn Executor, git: &Git, commit: &str) -> Result<String> {
    git.command("rev-parse").args(["--verify", &format!("{commit}^{{tree}}")]).text(x)
}

/// A commit that no longer exists is nobody's ancestor.
pub fn is_ancestor(x: &dyn Executor, git: &Git, older: &str, newer: &str) -> Result<bool> {
    if older == newer {
        return Ok(true);
    }
    if find_commit(x, git, older)?.is_none() {
        return Ok(false);
    }
    let beyond = git.command("rev-list").args(["--max-count=1", older, "--not", newer, "--"]);
    Ok(beyond.run(x)?.is_empty())
}

pub fn merge_base(x: &dyn Executor, git: &Git, commits: &[&str]) -> Result<Option<String>> {
    Ok(git.command("merge-base").args(commits).ask(x)?.map(|output| git::text(&output)))
}

/// The commits that `rev-list` selects with these arguments.
pub fn log(x: &dyn Executor, git: &Git, selection: &[&str]) -> Result<Vec<Commit>> {
    Ok(parse_log(&git.command("rev-list").args(LOG).args(selection).arg("--").run(x)?))
}

/// The options with which `rev-list` prints what [`parse_log`] reads.
pub const LOG: [&str; 3] = ["--no-commit-header", "--encoding=UTF-8", "--format=%x00%H %T %P%n%B"];

pub fn parse_log(output: &[u8]) -> Vec<Commit> {
    let mut commits = Vec::new();
    for entry in git::fields(output) {
        let entry = String::from_utf8_lossy(entry);
        let (header, message) = entry.split_once('\n').unwrap_or((&entry, ""));
        let mut ids = header.split_whitespace().map(String::from);
        if let (Some(id), Some(tree)) = (ids.next(), ids.next()) {
            commits.push(Commit { id, tree, parents: ids.collect(), message: message.into() });
        }
    }
    commits
}

pub fn read_commit(x: &dyn Executor, git: &Git, id: &str) -> Result<Commit> {
    log(x, git, &["--max-count=1", id])?.pop().ok_or(Error::OutOfOrder("stack"))
}

pub fn commit(
    x: &dyn Executor,
    git: &Git,
    tree: &str,
    parents: &[&str],
    message: &str,
) -> Result<String> {
    let git = git.clone().setting("i18n.commitEncoding=UTF-8");
    let parents = parents.iter().flat_map(|parent| ["-p", parent]);
    git.command("commit-tree").arg(tree).args(parents).input(message).text(x)
}

/// The options with which `diff-tree` prints what [`parse_changes`] reads.
const RAW_DIFF: [&str; 5] = ["-r", "-z", "--raw", "--no-renames", "--ignore-submodules=none"];

pub fn diff(x: &dyn Executor, git: &Git, old: &str, new: &str) -> Result<Vec<Change>> {
    if old == new {
        return Ok(Vec::new());
    }
    let output = git.command("diff-tree").args(RAW_DIFF).args([old, new, "--"]).run(x)?;
    Ok(parse_changes(&output).into_iter().map(|(_, change)| change).collect())
}

/// What each commit changes from its first parent, in the order of the commits.
pub fn changes_of(
    x: &dyn Executor,
    git: &Git,
    commits: &[Commit],
) -> Result<Vec<(String, Change)>> {
    if commits.is_empty() {
        return Ok(Vec::new());
    }
    let line = |commit: &Commit| match commit.parents.first() {
        Some(parent) => format!("{} {parent}\n", commit.id),
        None => format!("{}\n", commit.id),
    };
    let command = git.command("diff-tree").args(RAW_DIFF).args(["--root", "--stdin"]);
    Ok(parse_changes(&command.input(commits.iter().map(line).collect::<String>()).run(x)?))
}

/// Each change, with the commit that `diff-tree --stdin` named before it.
fn parse_changes(output: &[u8]) -> Vec<(String, Change)> {
    let object = |mode: &str, id: &str| {
        (mode != "000000").then(|| Object { mode: mode.into(), id: id.into() })
    };
    let mut changes = Vec::new();
    let mut commit = String::new();
    let mut fields = git::fields(output);
    while let Some(field) = fields.next() {
        let field = git::text(field);
        let Some(header) = field.strip_prefix(':') else {
            commit = field;
            continue;
        };
        let parts: Vec<&str> = header.split(' ').collect();
        if let ([old_mode, new_mode, old, new, _], Some(path)) = (&parts[..], fields.next()) {
            let change = Change {
                path: git::path(path),
                old: object(old_mode, old),
                new: object(new_mode, new),
            };
            changes.push((commit.clone(), change));
        }
    }
    changes
}

/// Where each file went that git takes to have been renamed.
pub fn renames(
    x: &dyn Executor,
    git: &Git,
    old: &str,
    new: &str,
) -> Result<BTreeMap<PathBuf, PathBuf>> {
    let options = ["-r", "-z", "--name-status", "-M", "--diff-filter=R", old, new, "--"];
    let fields = git.command("diff-tree").args(options).paths(x)?;
    Ok(fields.chunks_exact(3).map(|rename| (rename[1].clone(), rename[2].clone())).collect())
}

pub fn blob_size(x: &dyn Executor, git: &Git, id: &str) -> Result<u64> {
    Ok(git.command("cat-file").args(["-s", id]).text(x)?.parse().unwrap_or(u64::MAX))
}

/// Fails unless every object that `new` adds to `old` is there. Then syncs those in `objects`.
///
/// No setting of git's syncs a directory, or an object that was there already.
pub fn verify_and_sync(
    x: &dyn Executor,
    git: &Git,
    objects: &Path,
    new: &str,
    old: &[&str],
) -> Result<()> {
    let command = git.command("rev-list").args(["--objects", "--no-object-names", new, "--not"]);
    let mut directories = BTreeSet::new();
    for id in command.args(old).arg("--").text(x)?.lines().filter(|id| git::is_object_id(id)) {
        let directory = objects.join(&id[..2]);
        files::sync(&directory.join(&id[2..]))?;
        directories.insert(directory);
    }
    for directory in directories {
        files::sync(&directory)?;
    }
    files::sync(objects)
}
