//! A user's home with a repository in it, and a runner's steps in short.

mod executor;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use executor::{Fault, Plain};
use tasklane_git::*;
use tempfile::TempDir;

pub const BRANCH: &str = "tasklane/work";

const GITCONFIG: &str = "[user]\nname = Test\nemail = test@example.com\n\
    [init]\ndefaultBranch = main\n[protocol \"file\"]\nallow = always\n[advice]\ndetachedHead = false\n";

pub struct Home {
    directory: TempDir,
    pub x: Plain,
}

/// A prepared run.
pub struct Run<'a> {
    pub home: &'a Home,
    pub repository: Repository,
    pub prepared: Prepared,
}

/// A task's open workspace.
pub struct Attempt<'a> {
    home: &'a Home,
    pub task: Task,
    pub workspace: Workspace,
    pub contents: Contents,
}

pub fn settings() -> Settings {
    Settings { branch: BRANCH.into(), slots: 2, ..Settings::default() }
}

pub fn task(id: &str, attempt: u32) -> Task {
    Task {
        key: format!("{id}-new"),
        old_key: format!("{id}-old"),
        id: id.into(),
        attempt,
        unfinished: (1..attempt).collect(),
        ..Task::default()
    }
}

pub fn names(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

/// The findings, as in `Secret: .env; LargeFile: a b`.
pub fn findings(snapshot: &Snapshot) -> String {
    let describe = |finding: &Finding| format!("{:?}: {}", finding.kind, names(&finding.paths));
    snapshot.findings.iter().map(describe).collect::<Vec<_>>().join("; ")
}

#[track_caller]
pub fn kept_path(kept: &[Kept]) -> &Path {
    let path = kept.iter().find_map(|kept| match kept {
        Kept::Path(path) => Some(path),
        Kept::Branch(_) => None,
    });
    path.unwrap_or_else(|| panic!("no path in {kept:?}"))
}

impl Home {
    /// Has no repository yet.
    pub fn empty() -> Self {
        let directory = tempfile::Builder::new().prefix("a home").tempdir().unwrap();
        let home = Self { x: Plain::new(&directory.path().canonicalize().unwrap()), directory };
        fs::write(home.path(".gitconfig"), GITCONFIG).unwrap();
        fs::create_dir(home.path("app")).unwrap();
        home
    }

    /// Its repository has one commit, of the file `shared` and of what `script` makes.
    pub fn new(script: &str) -> Self {
        let home = Self::empty();
        home.sh(&format!(
            "git init -q; echo start > shared\n{script}\ngit add -A; git commit -qm Start"
        ));
        home
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.x.home.join(name)
    }

    /// Runs a script in the user's checkout, and returns its output without the last newline.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.sh_at(&self.path("app"), script)
    }

    #[track_caller]
    pub fn sh_at(&self, directory: &Path, script: &str) -> String {
        self.sh_in(&Place { directory: directory.into(), ..Place::default() }, script)
    }

    #[track_caller]
    pub fn sh_in(&self, place: &Place, script: &str) -> String {
        let mut command = self.x.command("sh", &place.directory, &place.variables);
        let output = command.args(["-ec", script]).output().unwrap();
        let stdout = String::from_utf8_lossy(&output.stdout);
        assert!(
            output.status.success(),
            "{script}\n{stdout}{}",
            String::from_utf8_lossy(&output.stderr)
        );
        stdout.trim_end().into()
    }

    /// Types the command that a remedy has between its `number`th pair of backquotes.
    #[track_caller]
    pub fn follow(&self, error: &Error, number: usize) {
        self.sh(error.remedy().split('`').nth(2 * number + 1).unwrap());
    }

    pub fn discover(&self, here: &str, settings: Settings) -> Result<Repository> {
        Repository::discover(&self.x, &self.path("state"), &self.path(here), settings)
    }

    pub fn try_run(&self, here: &str, settings: Settings) -> Result<Run<'_>> {
        let repository = self.discover(here, settings)?;
        let prepared = repository.prepare(&self.x)?;
        Ok(Run { home: self, repository, prepared })
    }

    #[track_caller]
    pub fn run_with(&self, settings: Settings) -> Run<'_> {
        self.try_run("app", settings).unwrap()
    }

    #[track_caller]
    pub fn run(&self) -> Run<'_> {
        self.run_with(settings())
    }

    #[track_caller]
    pub fn refusal(&self, settings: Settings) -> Error {
        let error = self.try_run("app", settings).err().expect("a refusal");
        assert_eq!(error.kind(), ErrorKind::Refused, "{error}");
        error
    }

    /// The files on the integration branch.
    pub fn files(&self) -> String {
        self.sh(&format!("git ls-tree -r --name-only {BRANCH}")).replace('\n', " ")
    }

    #[track_caller]
    pub fn show(&self, file: &str) -> String {
        self.sh(&format!("git show {BRANCH}:{file}"))
    }

    pub fn work_branches(&self) -> String {
        self.sh("git for-each-ref --format='%(refname:short)' refs/heads/tasklane-work")
            .replace('\n', " ")
    }

    /// Whether any object in the user's repository has this text, reachable or not.
    pub fn has_object_with(&self, text: &str) -> bool {
        self.sh("git cat-file --batch-all-objects --batch").contains(text)
    }

    /// All that is the user's own, to be compared before and after.
    pub fn users_things(&self) -> String {
        self.sh("git status --porcelain --branch --ignored; git diff HEAD; git stash list; git worktree list
            git for-each-ref | grep -v tasklane; cat .git/config; ls .git/hooks; ls .git | grep -v -e tasklane -e packed-refs")
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        // Tests leave directories that only root could remove as they are.
        _ = Command::new("chmod").args(["-R", "u+rwx"]).arg(self.directory.path()).output();
    }
}

impl<'a> Run<'a> {
    #[track_caller]
    pub fn open_task(&self, task: Task, start: Start) -> Attempt<'a> {
        match self.repository.open(&self.home.x, &task, start).unwrap() {
            Opened::Workspace(workspace, contents) => {
                Attempt { home: self.home, task, workspace, contents }
            }
            Opened::Landed(landing) => panic!("{} has landed: {landing:?}", task.id),
        }
    }

    #[track_caller]
    pub fn open(&self, id: &str, attempt: u32) -> Attempt<'a> {
        self.open_task(task(id, attempt), Start::Continue)
    }

    /// A first attempt, whose child has run `script`.
    #[track_caller]
    pub fn attempt(&self, id: &str, script: &str) -> Attempt<'a> {
        let mut attempt = self.open(id, 1);
        attempt.child(script);
        attempt
    }

    #[track_caller]
    pub fn landed(&self, task: &Task) -> Option<Landing> {
        match self.repository.open(&self.home.x, task, Start::Continue).unwrap() {
            Opened::Landed(landing) => Some(landing),
            Opened::Workspace(..) => None,
        }
    }

    /// Publishes, stacks and advances, and leaves the workspace open.
    #[track_caller]
    pub fn submit(&self, attempt: &mut Attempt) -> Stacked {
        let x = &self.home.x;
        let entry = attempt.entry();
        let mut lock = self.repository.lock(x).unwrap();
        let mut stack = lock.stack(x, &[entry]).unwrap();
        lock.advance(x, &stack).unwrap();
        stack.entries.remove(0)
    }

    #[track_caller]
    pub fn land(&self, mut attempt: Attempt) -> Closed {
        let stacked = self.submit(&mut attempt);
        assert!(matches!(stacked, Stacked::Commit(_)), "{stacked:?}");
        attempt.close(Disposal::Landed)
    }

    #[track_caller]
    pub fn complete(&self, id: &str, script: &str) -> Closed {
        self.land(self.attempt(id, script))
    }

    /// T1 runs `first`, and loses to T2, which runs `second`. Returns T1's next attempt.
    #[track_caller]
    pub fn conflict(&self, first: &str, second: &str) -> Attempt<'a> {
        let mut loser = self.attempt("T1", first);
        self.complete("T2", second);
        let stacked = self.submit(&mut loser);
        assert!(matches!(stacked, Stacked::Conflict(_)), "{stacked:?}");
        loser.close(Disposal::Hold);
        self.open("T1", 2)
    }

    /// Runs a script in a check tree of the tip.
    #[track_caller]
    pub fn check(&self, script: &str) -> String {
        let tip = self.home.sh_at(self.repository.top(), &format!("git rev-parse {BRANCH}"));
        let tree = self.repository.check_tree(&self.home.x, &tip).unwrap();
        self.home.sh_in(tree.place(), script)
    }
}

impl Attempt<'_> {
    pub fn top(&self) -> PathBuf {
        self.contents.place.top.clone()
    }

    /// Before `child`, this is the set-up.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.home.sh_in(&self.contents.place, script)
    }

    #[track_caller]
    pub fn child(&mut self, script: &str) -> String {
        self.workspace.note_set_up(&self.home.x).unwrap();
        self.sh(script)
    }

    #[track_caller]
    pub fn snapshot(&mut self) -> Snapshot {
        self.workspace.snapshot(&self.home.x, None).unwrap()
    }

    #[track_caller]
    pub fn entry(&mut self) -> Entry {
        assert_eq!(self.snapshot().unresolved, []);
        let result = self.workspace.publish(&self.home.x).unwrap();
        let id = &self.task.id;
        Entry {
            task: self.task.clone(),
            result,
            message: format!("{id}: Title\n\nSummary"),
            note: format!("Of {id}"),
        }
    }

    #[track_caller]
    pub fn close(mut self, disposal: Disposal) -> Closed {
        self.workspace.close(&self.home.x, disposal).unwrap()
    }
}

/// A run from `here` with a conflict, a child's use of git, a check and a squash. It needs `shared`.
#[track_caller]
pub fn live_a_whole_life(home: &Home, here: &str) {
    let run = home.try_run(here, settings()).unwrap();
    let mut second =
        run.conflict("echo one > shared", "echo two > shared; mkdir -p new; touch new/a");
    second.child("git log --oneline; echo both > shared; git stash -q; git stash pop -q; git commit -qam Both");
    run.land(second);
    assert_eq!(run.check("git status --short; cat shared new/a"), "both");
    drop(run);
    let user = |script: &str| home.sh_at(&home.path(here), script);
    user(&format!("git merge -q --squash {BRANCH}; git commit -qm Mine"));
    let remarks = home.try_run(here, settings()).unwrap().prepared.remarks;
    assert!(matches!(remarks[..], [Remark::Restarted { .. }]), "{remarks:?}");
    assert_eq!(
        user(
            "git fsck --strict --no-dangling; git status --short; git branch --list 'tasklane-work/*'"
        ),
        ""
    );
}
