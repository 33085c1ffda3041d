//! The integration branch. It is checked out nowhere, and gains one commit for each task.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};

use tasklane_core::model::Ending;
use tasklane_core::protocol::TaskView;
use tasklane_core::{Error, Result, excerpt};

use super::{Git, trouble, worktree};

pub(super) const TRAILER: &str = "Tasklane-Attempt";

/// What the user asks for with `--worktree`.
pub struct Isolation {
    pub branch: String,
    /// A shell command that makes a fresh worktree usable.
    pub setup: Option<String>,
    /// A plain command goes on from its work after a failed check or a conflict, as an agent does.
    pub carry_on: bool,
    /// git pathspecs, of files that git does not track.
    pub copy: Vec<OsString>,
    /// Copied too, if it is in the repository and untracked.
    pub plan: Option<PathBuf>,
}

pub struct Repository {
    pub isolation: Isolation,
    /// At the top of the user's checkout.
    pub(super) git: Git,
    /// From there to where the user is.
    pub(super) prefix: PathBuf,
    /// From the top.
    pub(super) copies: Vec<PathBuf>,
    pub(super) worktrees: PathBuf,
    /// Where small files that cannot be merged are kept.
    pub(super) kept: PathBuf,
    /// Beside git's own files, as runners with other homes may share the repository.
    locks: PathBuf,
}

impl Repository {
    /// Changes nothing.
    pub fn open(state: &Path, isolation: Isolation) -> Result<Self> {
        let here =
            Git { directory: std::env::current_dir().map_err(trouble)?, is_anonymous: false };
        let places = [
            "rev-parse",
            "--path-format=absolute",
            "--show-toplevel",
            "--git-common-dir",
            "--show-prefix",
        ];
        let places = here.text(&places).map_err(|error| Error {
            hint: "`--worktree` needs git 2.31 or later, and a repository: `git init`, and commit once.".into(),
            ..error
        })?;
        let mut places = places.lines().map(PathBuf::from);
        let [top, common, prefix] = [(); 3].map(|()| places.next().unwrap_or_default());
        let git =
            Git { directory: top, is_anonymous: !here.succeeds(&["var", "GIT_COMMITTER_IDENT"]) };
        if git.commit_of("HEAD").is_none() {
            return Err(Error::invalid(
                "the repository has no commit to start from",
                "Commit once, even with `--allow-empty`.",
            ));
        }
        if !git.succeeds(&["check-ref-format", &format!("refs/heads/{}", isolation.branch)]) {
            return Err(Error::invalid(
                format!("`{}` cannot be a branch", isolation.branch),
                "Choose another `--branch`.",
            ));
        }
        let mut above = Path::new(&isolation.branch).ancestors().skip(1).filter_map(Path::to_str);
        if let Some(other) =
            above.find(|name| git.commit_of(&format!("refs/heads/{name}")).is_some())
        {
            return Err(Error::conflict(
                format!("git cannot have a branch {} beside the branch {other}", isolation.branch),
                "Choose another name with `--branch`.",
            ));
        }
        let list = |which: &str, spec: &OsStr| {
            here.paths(
                &[&["ls-files", which, "--full-name", "-z", "--"].map(OsStr::new)[..], &[spec]]
                    .concat(),
            )
        };
        let plan = isolation.plan.as_ref().and_then(|plan| list("--others", plan.as_os_str()).ok());
        let mut copies = plan.unwrap_or_default();
        for spec in &isolation.copy {
            let untracked = list("--others", spec)?;
            if untracked.is_empty() && list("--cached", spec)?.is_empty() {
                return Err(Error::not_found(
                    format!("there is no {} to copy", spec.display()),
                    "Check `--copy`.",
                ));
            }
            copies.extend(untracked);
        }
        let (worktrees, locks) = (state.join(worktree::DIRECTORY), common.join("tasklane"));
        let repository =
            Self { isolation, git, prefix, copies, worktrees, kept: state.join("kept"), locks };
        repository.check_not_checked_out()?;
        repository.check_base()?;
        Ok(repository)
    }

    pub(super) fn reference(&self) -> String {
        format!("refs/heads/{}", self.isolation.branch)
    }

    /// Never a commit that may yet be taken back.
    pub(crate) fn tip(&self) -> Result<String> {
        let _settled = self.lock_references()?;
        self.git
            .commit_of(&self.reference())
            .ok_or_else(|| trouble(format!("the branch {} is gone", self.isolation.branch)))
    }

    /// How many commits the branch has that the user's checkout has not.
    pub fn commits_ahead(&self) -> usize {
        let count = self.git.text(&[
            "rev-list",
            "--count",
            "--no-merges",
            &format!("HEAD..{}", self.reference()),
        ]);
        count
            .ok()
            .filter(|_| self.has_unmerged_work())
            .and_then(|count| count.parse().ok())
            .unwrap_or(0)
    }

    /// Whether an attempt reached the branch, and was cut off before it could complete the task.
    pub(crate) fn has_landed(&self, key: &str, task: &TaskView) -> Result<bool> {
        // One that did complete it has left a gap in the numbers, or was sent back.
        let past = task.state.previous_attempts.iter().rev().zip((1..task.state.attempt).rev());
        let unfinished = past.take_while(|(past, number)| {
            past.attempt == *number && past.outcome != Ending::SentBack
        });
        let patterns: Vec<String> =
            unfinished.map(|(_, number)| format!("--grep=^{TRAILER}: {key} {number}$")).collect();
        if patterns.is_empty() {
            return Ok(false);
        }
        // A day's leeway, for the clock of a daemon on another machine.
        let (since, tip) = (
            format!("--since=@{}", task.state.created_at.timestamp().as_second() - 86_400),
            self.tip()?,
        );
        let search = ["rev-list", "--max-count=1", &since, &tip]
            .into_iter()
            .chain(patterns.iter().map(String::as_str));
        Ok(!self.git.text(&search.collect::<Vec<_>>())?.is_empty())
    }

    /// Puts the tree of `result` on the branch, which is at `tip`, and then calls `complete`. If the
    /// daemon refuses that, the commit is taken back before anything can be built on it.
    pub(crate) fn land<T>(
        &self,
        key: &str,
        task: &TaskView,
        [tip, result]: [&str; 2],
        complete: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let [before, after] = [tip, result]
            .map(|commit| self.git.text(&["rev-parse", &format!("{commit}^{{tree}}")]));
        let tree = after?;
        if before? == tree {
            return complete();
        }
        let TaskView { spec, state, .. } = task;
        // Indented, no line of it can pose as the trailer.
        let summary = spec
            .summary
            .iter()
            .flat_map(|summary| summary.lines())
            .map(|line| line.replace(TRAILER, &format!(" {TRAILER}")) + "\n");
        let summary = Some(summary.collect::<String>())
            .filter(|text| !text.is_empty())
            .map_or(String::new(), |text| text + "\n");
        let message = format!(
            "{}: {}\n\n{summary}{TRAILER}: {key} {}\n",
            spec.id,
            excerpt(&spec.title, 200),
            state.attempt
        );
        let message = message.replace(|c: char| c.is_control() && c != '\n', " ");
        let commit = self.git.run(&["commit-tree", &tree, "-p", tip], message.as_bytes())?;
        let (commit, branch) =
            (String::from_utf8_lossy(&commit).trim().to_owned(), self.reference());

        let _unsettled = self.lock_references()?;
        self.check_not_checked_out()?;
        // On the disk before the daemon says so there.
        let synced = ["-c", "core.fsync=committed,reference", "update-ref", &branch];
        self.git.text(&[&synced[..], &[&commit, tip]].concat())?;
        complete().or_else(|error| {
            if error.is_refusal() {
                self.git.text(&[&synced[..], &[tip, &commit]].concat())?;
            }
            Err(error)
        })
    }

    /// To move it would change the files that git takes that checkout to have.
    fn check_not_checked_out(&self) -> Result<()> {
        match self
            .git
            .text(&["for-each-ref", "--format=%(worktreepath)", &self.reference()])?
            .trim()
        {
            "" => Ok(()),
            place => Err(Error::conflict(
                format!("the branch {} is checked out in {place}", self.isolation.branch),
                "Switch that to another branch, or use `git switch --detach` to look at it, and run this again.",
            )),
        }
    }

    /// Held from the merge of a result until it has landed.
    pub(crate) fn try_lock_landing(&self) -> Result<Option<File>> {
        let file = self.lock_file(&self.landing_lock())?;
        Ok(file.try_lock().is_ok().then_some(file))
    }

    pub(super) fn lock_landing(&self) -> Result<File> {
        self.lock(&self.landing_lock())
    }

    fn landing_lock(&self) -> String {
        format!("landing-{}", crate::slug(&self.isolation.branch, &self.isolation.branch))
    }

    /// Held for a moment, around a change of the branch or of the set of worktrees.
    pub(super) fn lock_references(&self) -> Result<File> {
        self.lock("references")
    }

    fn lock(&self, name: &str) -> Result<File> {
        let file = self.lock_file(name)?;
        file.lock().map(|()| file).map_err(trouble)
    }

    fn lock_file(&self, name: &str) -> Result<File> {
        let open = || File::options().create(true).append(true).open(self.locks.join(name));
        std::fs::create_dir_all(&self.locks)
            .and_then(|()| open())
            .map_err(|error| trouble(format!("cannot lock in {}: {error}", self.locks.display())))
    }
}
