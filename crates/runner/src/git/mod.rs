//! Isolation in git: a worktree for each task, and one branch on which their results land.

mod base;
mod conflicts;
mod repository;
mod scratch;
mod strays;
mod submodules;
mod worktree;

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use itertools::Itertools;
use tasklane_core::{Error, Result};

pub use conflicts::Conflict;
pub use repository::{Isolation, Repository};
pub(crate) use strays::Strays;
pub(crate) use worktree::Worktree;

/// Set, as they are inside a git hook, these would send a worktree's git to the user's checkout.
pub(crate) const REDIRECTIONS: [&str; 4] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"];

/// Nobody is there to answer a hook or a signing key, and the check is the gate.
const UNATTENDED: [&str; 7] = [
    "core.hooksPath=/dev/null",
    "commit.gpgSign=false",
    "merge.verifySignatures=false",
    "rerere.enabled=false",
    "submodule.recurse=false",
    "gc.auto=0",
    "maintenance.auto=false",
];

/// The git command, in one directory.
#[derive(Clone)]
struct Git {
    directory: PathBuf,
    /// git does not know who the user is, and would refuse to commit.
    is_anonymous: bool,
}

impl Git {
    fn at(&self, directory: &Path) -> Self {
        Self { directory: directory.into(), ..*self }
    }

    fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(arguments, b"")?).trim_end().into())
    }

    fn succeeds(&self, arguments: &[&str]) -> bool {
        self.run(arguments, b"").is_ok()
    }

    fn commit_of(&self, name: &str) -> Option<String> {
        self.text(&["rev-parse", "--quiet", "--verify", &format!("{name}^{{commit}}")]).ok()
    }

    fn is_ancestor(&self, older: &str, newer: &str) -> bool {
        self.succeeds(&["merge-base", "--is-ancestor", older, newer])
    }

    /// For a command that is given `-z`.
    fn paths(&self, arguments: &[impl AsRef<OsStr>]) -> Result<Vec<PathBuf>> {
        let output = self.run(arguments, b"")?;
        let names = output.split(|&byte| byte == 0).filter(|name| !name.is_empty());
        Ok(names.map(|name| OsString::from_vec(name.into()).into()).collect())
    }

    fn update_index<'a>(
        &self,
        options: &[&str],
        paths: impl Iterator<Item = &'a PathBuf>,
    ) -> Result<()> {
        let names: Vec<u8> = paths
            .flat_map(|path| path.as_os_str().as_bytes().iter().chain(&[0]))
            .copied()
            .collect();
        self.run(&[&["update-index"], options, &["-z", "--stdin"]].concat(), &names).map(drop)
    }

    fn run(&self, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Vec<u8>> {
        let identity = ["user.name=tasklane", "user.email=tasklane@localhost"];
        let settings = UNATTENDED.iter().chain(identity.iter().filter(|_| self.is_anonymous));
        let mut command = Command::new("git");
        command.args(settings.flat_map(|setting| ["-c", setting])).args(arguments);
        REDIRECTIONS.iter().for_each(|name| _ = command.env_remove(name));
        // A worktree that has lost its `.git` must not be taken for part of whatever lies above it.
        command.envs(
            self.directory
                .parent()
                .filter(|_| self.is_ours())
                .map(|above| ("GIT_CEILING_DIRECTORIES", above)),
        );
        // In a group of its own, so that Ctrl-C leaves no lock behind.
        command.current_dir(&self.directory).process_group(0);
        let output = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .and_then(|mut git| {
                let stdin = git.stdin.take();
                std::thread::scope(|scope| {
                    scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
                    git.wait_with_output()
                })
            });
        let output = output.map_err(|error| {
            trouble(format!("cannot run git in {}: {error}", self.directory.display()))
        })?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = String::from_utf8_lossy(if output.stderr.is_empty() {
            &output.stdout
        } else {
            &output.stderr
        });
        // In one line, as the first line of a reason must stand by itself.
        let said = said.split_whitespace().join(" ");
        Err(trouble(format!("git {} failed: {said}", arguments[0].as_ref().display())))
    }

    fn is_ours(&self) -> bool {
        self.directory.parent().is_some_and(|above| above.ends_with(worktree::DIRECTORY))
    }
}

fn trouble(message: impl ToString) -> Error {
    Error::conflict(message.to_string(), "Mend that, and run this again. No work has been deleted.")
}
