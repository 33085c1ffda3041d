//! Writes the git directory that a child gets. It borrows the user's objects, and shares nothing else.

use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use crate::child_git::{INITIAL_REFS, Tip};
use crate::config::{self, Config};
use crate::error::Result;
use crate::executor::Executor;
use crate::files;
use crate::git::{self, Git};

const BRANCH_NAME: &str = "task";
const BRANCH: &str = "refs/heads/task";
/// Without `shallow`, `git log` fails in a shallow clone.
const COPIED: [&str; 4] = ["shallow", "info/exclude", "info/attributes", "git-crypt"];

/// What all private git directories of one repository have in common.
pub struct Template {
    /// The user's git directory.
    source: PathBuf,
    config: Vec<u8>,
    /// Lines of `packed-refs`.
    refs: String,
}

/// What differs from one to the next.
#[derive(Default)]
pub struct Layout<'a> {
    pub commit: &'a str,
    pub is_detached: bool,
    /// Further branches, each with its commit.
    pub branches: Vec<(&'a str, &'a str)>,
    /// Another directory of objects to borrow.
    pub objects: Option<&'a Path>,
    /// An earlier attempt's branches and stashes. With any, the directory's own objects stay.
    pub side_work: &'a [Tip],
    pub excluded: &'a [PathBuf],
    pub index: Option<&'a Path>,
}

impl Template {
    pub fn new(source: &Path, config: Vec<u8>) -> Self {
        Self { source: source.into(), config, refs: String::new() }
    }

    /// Builds take their version from tags, and checks compare with `origin/main`.
    ///
    /// Few are copied, as one whose commit the user prunes breaks the child's `git log --all`.
    pub fn with_refs(mut self, x: &dyn Executor, git: &Git, base: Option<&str>) -> Result<Self> {
        let branches = ["HEAD", "main", "master"].into_iter().chain(base);
        let patterns = branches.map(|branch| format!("refs/remotes/*/{branch}"));
        let format = ["--format=%(objectname) %(refname)", "refs/tags"];
        let refs = git.command("for-each-ref").args(format).args(patterns).run(x)?;
        self.refs = String::from_utf8_lossy(&refs).into();
        Ok(self)
    }

    /// The template of a submodule, whose git directory `git` is in.
    pub fn of_module(x: &dyn Executor, git: &Git, source: &Path, outside: &Config) -> Result<Self> {
        let config = Config::read(x, git)?.private_copy(outside, source);
        Self::new(source, config).with_refs(x, git, None)
    }

    /// Replaces whatever is at `directory`. Doing it by hand spares `git init`, and its templates.
    pub fn write(&self, directory: &Path, layout: &Layout) -> Result<()> {
        if layout.side_work.is_empty() {
            files::remove(directory)?;
        } else {
            remove_all_but_objects(directory)?;
        }
        for name in ["objects/pack", "refs/tags", "hooks", "info"] {
            files::make_directory(&directory.join(name))?;
        }
        for name in COPIED {
            let source = self.source.join(name);
            files::copy_tree(&source.canonicalize().unwrap_or(source), &directory.join(name))?;
        }
        let mut config = self.config.clone();
        let hooks = directory.join("hooks");
        config::add(&mut config, "core", None, "hookspath", hooks.as_os_str().as_bytes());
        files::write(&directory.join("config"), config)?;

        let users = self.source.join("objects");
        let borrowed: Vec<&Path> = [users.as_path()].into_iter().chain(layout.objects).collect();
        write_alternates(&directory.join("objects"), &borrowed)?;
        self.write_refs(directory, layout)?;
        write_side_work(directory, layout)?;
        exclude(directory, layout.excluded)?;
        if let Some(index) = layout.index {
            files::copy_index(index, &directory.join("index"))?;
        }
        Ok(())
    }

    fn write_refs(&self, directory: &Path, layout: &Layout) -> Result<()> {
        let mut refs = self.refs.clone();
        let mut names = vec![BRANCH.to_owned()];
        for (branch, commit) in &layout.branches {
            let name = format!("refs/heads/{branch}");
            let path = Path::new(&name);
            if names.iter().all(|other| !path.starts_with(other)) {
                refs += &format!("{commit} {name}\n");
                names.push(name);
            }
        }
        files::write(&directory.join("packed-refs"), &refs)?;
        let commit = layout.commit;
        files::write(&directory.join(INITIAL_REFS), format!("{refs}{commit} {BRANCH}\n"))?;
        files::write(&directory.join(BRANCH), format!("{commit}\n"))?;
        let head = if layout.is_detached { commit.into() } else { format!("ref: {BRANCH}") };
        files::write(&directory.join("HEAD"), head + "\n")
    }
}

fn remove_all_but_objects(directory: &Path) -> Result<()> {
    for entry in files::list(directory)?.iter().filter(|entry| !entry.ends_with("objects")) {
        files::remove(entry)?;
    }
    files::remove(&directory.join("objects/info"))
}

fn write_side_work(directory: &Path, layout: &Layout) -> Result<()> {
    let (stashes, branches): (Vec<&Tip>, Vec<&Tip>) =
        layout.side_work.iter().partition(|tip| tip.is_stash);
    let ours = layout.branches.iter().map(|(name, _)| *name).chain([BRANCH_NAME]);
    for tip in branches {
        let name = Path::new(&tip.name);
        // The child wrote these names, and may have used one of the directory's own.
        let is_plain = name.components().all(|part| matches!(part, Component::Normal(_)));
        let is_taken =
            ours.clone().any(|own| name.starts_with(own) || Path::new(own).starts_with(name));
        let name = match is_plain && !is_taken && !tip.commit.starts_with(&tip.name) {
            true => tip.name.clone(),
            false => format!("earlier-{}", &tip.commit[..12]),
        };
        files::write(&directory.join("refs/heads").join(name), format!("{}\n", tip.commit))?;
    }
    let Some(newest) = stashes.first() else { return Ok(()) };
    // Git keeps all stashes but the newest only in this log, oldest first.
    let mut log = String::new();
    let mut previous = "0".repeat(newest.commit.len());
    for stash in stashes.iter().rev() {
        log +=
            &format!("{previous} {} tasklane <> 1 +0000\tFrom an earlier attempt\n", stash.commit);
        previous.clone_from(&stash.commit);
    }
    files::write(&directory.join("logs/refs/stash"), log)?;
    files::write(&directory.join("refs/stash"), format!("{}\n", newest.commit))
}

pub fn write_alternates(objects: &Path, borrowed: &[&Path]) -> Result<()> {
    let mut text = Vec::new();
    for directory in borrowed {
        text.extend(directory.as_os_str().as_bytes());
        text.push(b'\n');
    }
    files::write(&objects.join("info/alternates"), text)
}

pub fn exclude(directory: &Path, paths: &[PathBuf]) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    let file = directory.join("info/exclude");
    let mut text = files::read(&file)?.unwrap_or_default();
    for path in paths {
        text.push(b'\n');
        text.extend(git::ignore_pattern(path));
    }
    text.push(b'\n');
    files::remove(&file)?;
    files::write(&file, text)
}
