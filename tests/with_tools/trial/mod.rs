//! A night's work on a real project, simplejson, by agents that misbehave: see `agent.sh`.
//!
//! The test does what each summary says to type, and holds every line of it against git, the
//! agents' diary and the attempts' records. Pip fetches the project once, into the build directory.

mod summary;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use serde_json::Value;

use self::summary::{Summary, seconds};
use crate::file;
use crate::support::{Home, Ran};

const ARCHIVE: &str = "simplejson-3.19.3.tar.gz";
const SHA256: &str = "8e086896c36210ab6050f2f9f095a5f1e03c83fa0e7f296d6cba425411364680";
const BRANCH: &str = "tasklane/test";
const RUN: &str = "tasklane run -j 6 --plan plan.md --write-back --agent fake --worktree --timeout 5m \
    --check 'sh scripts/check.sh' --setup 'sh scripts/set-up.sh' --copy local.ini";
/// The one task that claims work which it never does.
const IDLE: &str = "T5";

/// A task that a run leaves to a person.
struct Need {
    id: &'static str,
    /// The lines that say why.
    why: &'static [&'static str],
    /// A command that succeeds where its work is said to be.
    has_work: &'static str,
    /// The summary offers each, and the first is typed, with `words` for its capitals.
    commands: &'static [&'static str],
    words: &'static str,
}

const FIRST_NEEDS: [Need; 3] = [
    Need {
        id: "T2",
        why: &[
            "is on hold: its result cannot land, as it has a git repository of its own (vendor)",
            "Remove its `.git`, so that its files land as ordinary ones.",
        ],
        has_work: "git -C vendor show HEAD:README",
        commands: &["reopen T2 -m 'WHAT TO DO'"],
        words: "Do as the summary says",
    },
    Need {
        id: "T4",
        why: &[
            "is on hold: its result cannot land, as it lacks work that is only in a stash or on another branch (side)",
            "Only the files in the directory land. Bring that work into them, or say in the summary why it is not needed.",
        ],
        has_work: "git show side:simplejson/helper_canonical.py",
        commands: &["reopen T4 -m 'WHAT TO DO'"],
        words: "Do as the summary says",
    },
    Need {
        id: "T8",
        why: &["is on hold: How wide is an indent?"],
        has_work: "test -e simplejson/helper_indented.py",
        commands: &["reopen T8 -m 'YOUR ANSWER'"],
        words: "Four spaces",
    },
];

const SECOND_NEEDS: [Need; 2] = [
    Need {
        id: "T14",
        why: &[
            "awaits approval: its result edits the script that the check runs (scripts/check.sh)",
        ],
        has_work: "grep -e --failfast scripts/check.sh",
        commands: &["approve T14", "reopen T14 -m 'WHAT TO DO INSTEAD'"],
        words: "",
    },
    Need {
        id: "T15",
        why: &["awaits approval: its result adds a file of secrets (.env)"],
        has_work: "test -e .env -a -e simplejson/helper_remote.py",
        commands: &["reopen T15 -m 'WHAT TO DO INSTEAD'", "approve T15"],
        words: "Do without it",
    },
];

struct Trial {
    home: Home,
    python: String,
}

/// What is known of the work so far, from anywhere but a summary.
struct Facts {
    /// The tasks that have a commit on the branch, and the one that needs none.
    done: Vec<String>,
    failures: usize,
    work_seconds: f64,
    check_seconds: f64,
}

#[test]
fn a_plan_of_twenty_tasks_by_unruly_agents_is_merged_and_every_summary_is_true() {
    let trial = Trial::new();
    let users = "git stash list; git config --local --list; git tag; cat local.ini";
    let before = trial.shell(users);
    let tests_before = trial.run_suite();

    trial.round("5 of 20 completed, 12 waiting, 3 on hold", &FIRST_NEEDS);
    trial.round("14 of 20 completed, 4 waiting, 2 to approve", &SECOND_NEEDS);
    let merge = trial.round("20 of 20 completed", &[]);
    trial.shell(&merge);

    assert_eq!(trial.shell(users), before);
    assert_eq!(trial.shell("git status --porcelain; git fsck --no-dangling 2>&1"), " M plan.md\n");
    assert_eq!(
        trial.shell("grep -c '^- .x.' plan.md; git log --format=%s -- plan.md"),
        "20\nStart\n"
    );
    assert_eq!(trial.shell("git branch --format='%(refname:short)'"), format!("main\n{BRANCH}\n"));
    let objects =
        "git cat-file --batch-all-objects --batch | grep -ac 'PRIVATE_TO_THE_[A-Z]' || true";
    assert_eq!(trial.shell(objects), "0\n");
    trial.assert_all_work_is_merged();
    // Twelve helpers have a test each, and one test was deleted.
    assert_eq!(trial.run_suite(), tests_before + 12 - 1);
}

fn fetch(python: &str) -> PathBuf {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let archive = directory.join(ARCHIVE);
    if !archive.exists() {
        let mut pip = Command::new(python);
        pip.args(["-m", "pip", "download", "--no-deps", "--no-binary", "simplejson"]);
        Ran::of(pip.arg("simplejson==3.19.3").arg("--dest").arg(directory)).ok();
    }
    let sum = Ran::of(Command::new("sha256sum").arg(&archive)).ok();
    assert!(sum.starts_with(SHA256), "{sum}");
    archive
}

impl Trial {
    fn new() -> Self {
        // A version manager's shim does not work in the test's own home.
        let locate = ["-c", "import sys; print(sys.executable)"];
        let python = Ran::of(Command::new("python3").args(locate)).ok().trim().to_owned();
        let home = Home::new();
        let agent = file("tests/with_tools/trial/agent.sh");
        let config =
            format!("[run]\nbackoff = '10ms'\n[agents.fake]\ncommand = ['sh', '{agent}']\n");
        home.write("state/config.toml", config);
        home.write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
        home.write("project/.gitignore", "__pycache__/\nlocal.ini\n");
        home.write("project/local.ini", "token = PRIVATE_TO_THE_USER\n");
        home.write(
            "project/scripts/check.sh",
            "set -e\n$PYTHON -m unittest discover -s simplejson/tests -t .\ngit rev-parse HEAD >> ~/passed\n",
        );
        home.write(
            "project/scripts/set-up.sh",
            "set -e\n$PYTHON -c 'import configparser; configparser.ConfigParser().read(\"setup.cfg\")'\n\
             printf 'PRIVATE_TO_THE_%s' SETUP | cat local.ini - > build.ini\n",
        );
        let archive = fetch(&python);
        let trial = Self { home, python };
        trial.shell(&format!(
            "tar -xzf '{}' --strip-components 1 --no-same-owner; cp '{}' .
            git init -q -b main; git add -A; git commit -qm Start
            echo Mine >> README.rst; git stash -q; tasklane lists",
            archive.display(),
            file("tests/with_tools/trial/plan.md")
        ));
        trial
    }

    fn try_shell(&self, script: &str) -> Ran {
        let mut command = self.home.program("sh");
        command.current_dir(self.home.path("project")).env("PYTHON", &self.python);
        Ran::of(command.args(["-ec", script]))
    }

    #[track_caller]
    fn shell(&self, script: &str) -> String {
        self.try_shell(script).ok()
    }

    /// Returns how many tests there are.
    fn run_suite(&self) -> usize {
        let output = self.shell("$PYTHON -m unittest discover -s simplejson/tests -t . 2>&1");
        assert!(!output.contains("expected failure"), "{output}");
        output.rsplit_once("Ran ").unwrap().1.split(' ').next().unwrap().parse().unwrap()
    }

    /// None before the plan is imported.
    fn records(&self, id: &str) -> Vec<Value> {
        let shown = self.try_shell(&format!("tasklane show {id} --json")).out;
        let shown: Value = serde_json::from_str(&shown).unwrap_or_default();
        shown["attempts"].as_array().cloned().unwrap_or_default()
    }

    fn facts(&self) -> Facts {
        let subjects = self.shell("git log --format=%s --branches=tasklane --not main");
        let mut done: Vec<String> =
            subjects.lines().map(|subject| subject.split(':').next().unwrap().into()).collect();
        let diary = self.home.read("diary");
        done.extend(diary.contains(&format!("{IDLE} 2 reports")).then(|| IDLE.into()));
        let records: Vec<Value> = (1..=20).flat_map(|n| self.records(&format!("T{n}"))).collect();
        let total =
            |field: &str| records.iter().filter_map(|record| record[field].as_f64()).sum::<f64>();
        Facts {
            done,
            failures: diary.lines().filter(|line| line.ends_with(" fails")).count(),
            work_seconds: total("work_ms") / 1e3,
            check_seconds: total("check_ms") / 1e3,
        }
    }

    /// Runs the plan, checks the summary, and sees to what it asks for. Returns its command to merge.
    fn round(&self, headline: &str, needs: &[Need]) -> String {
        let before = self.facts();
        let began = Instant::now();
        let ran = self.try_shell(RUN);
        let wall = began.elapsed().as_secs_f64();
        println!("{}{}", ran.out, ran.err);
        assert_eq!(ran.code, i32::from(!needs.is_empty()));
        let after = self.facts();
        let finished: Vec<&String> =
            after.done.iter().filter(|id| !before.done.contains(id)).collect();

        let mut summary = Summary::of(&ran.out);
        assert!(headline.starts_with(&format!("{} of 20 ", after.done.len())), "{:?}", after.done);
        let took = seconds(summary.after(&format!("{headline} after ")));
        let failed = match after.failures - before.failures {
            0 => "",
            1 => ", and 1 attempt failed",
            more => panic!("the agents meant to fail once in a run, and not {more} times"),
        };
        summary.line(&format!("This run finished {} tasks{failed}.", finished.len()));
        let times = summary.after("Its attempts add up to ").strip_suffix(" of checks.").unwrap();
        let (work, checks) = times.split_once(" of work and ").unwrap();
        assert!((seconds(work) - (after.work_seconds - before.work_seconds)).abs() <= 1.0);
        assert!((seconds(checks) - (after.check_seconds - before.check_seconds)).abs() <= 1.0);
        // One check runs at a time.
        assert!(seconds(checks) <= took && took <= wall + 1.0, "{checks} in {took} s of {wall} s");

        if !needs.is_empty() {
            summary.line("These need a person:");
        }
        let to_type: Vec<String> =
            needs.iter().map(|need| self.check_need(&mut summary, need)).collect();
        let mut flagged: Vec<String> =
            finished.iter().filter_map(|id| self.flag_entry(id)).collect();
        flagged.sort();
        assert_eq!(summary.section("These are completed, but look at them first:"), flagged);
        if !needs.is_empty() {
            summary.line("Once they are seen to, the same command goes on from here.");
        }
        let commits = self.shell(&format!("git rev-list --count main..{BRANCH}"));
        summary.line(&format!("The branch {BRANCH} has {} commits for you:", commits.trim()));
        let log = self.shell(summary.after("  $ "));
        assert_eq!(log.matches("\n    Tasklane-Attempt: ").count().to_string(), commits.trim());
        let merge = summary.after("  $ ").to_owned();
        summary.end();

        assert!(self.home.read("passed").contains(&self.shell(&format!("git rev-parse {BRANCH}"))));
        self.shell(&to_type.join("\n"));
        merge
    }

    /// Returns what to type.
    fn check_need(&self, summary: &mut Summary, need: &Need) -> String {
        summary.line(&format!("  {} {}", need.id, need.why[0]));
        for line in &need.why[1..] {
            summary.line(&format!("    {line}"));
        }
        let diff = summary.maybe("    The whole diff is in ");
        assert_eq!(diff.is_some(), need.why[0].starts_with("awaits approval"));
        let copy = format!("git clone -q --branch {BRANCH} . ~/{0}; cd ~/{0}", need.id);
        if let Some(diff) = diff {
            self.shell(&format!("{copy}; git apply {diff}; {}", need.has_work));
        }
        let place = summary.after("    Its work so far is ");
        let enter = match place.strip_prefix("on the branch ") {
            Some(branch) => copy.replace(BRANCH, branch),
            None => format!("cd {}", place.strip_prefix("in ").unwrap()),
        };
        self.shell(&format!("{enter}; {}", need.has_work));

        let offered: Vec<&str> = need.commands.iter().map(|_| summary.after("    $ ")).collect();
        let typed = need.commands.iter().map(|command| format!("tasklane {command} --list test"));
        let typed: Vec<String> = typed.collect();
        assert!(typed.iter().all(|command| offered.contains(&command.as_str())), "{offered:?}");
        match typed[0].split('\'').nth(1) {
            Some(capitals) => typed[0].replace(capitals, need.words),
            None => typed[0].clone(),
        }
    }

    /// The summary's entry for a completed task, if git shows that it should have one.
    fn flag_entry(&self, id: &str) -> Option<String> {
        let plan = self.home.read("project/plan.md");
        let mut titles = plan.lines().filter_map(|line| line.rsplit_once("] "));
        let (_, title) = titles.nth(id[1..].parse::<usize>().unwrap() - 1).unwrap();
        let changes =
            self.shell(&format!("git log --format= --name-status --grep '^{id}: ' {BRANCH}"));
        let flag = if changes.is_empty() {
            "changed nothing"
        } else if changes.contains("D\tsimplejson/tests/") {
            "deleted tests"
        } else if changes.contains("M\tscripts/check.sh") {
            "changed the check"
        } else {
            return None;
        };
        Some(format!("{id} {title}: {flag}"))
    }

    fn assert_all_work_is_merged(&self) {
        let diary = self.home.read("diary");
        let mut conflicts = 0;
        for id in (1..=20).map(|number| format!("T{number}")) {
            let records = self.records(&id);
            let last = records.last().unwrap();
            let commits = self.shell(&format!("git log --format=%H --grep '^{id}: ' main"));
            assert_eq!(last["commit"].as_str().unwrap_or_default(), commits.trim(), "{id}");
            assert_eq!(commits.lines().count(), usize::from(id != IDLE), "{id}");
            // The approved result lands with no child.
            let children = diary.lines().filter(|line| line.starts_with(&format!("{id} "))).count();
            assert_eq!(records.len(), children + usize::from(id == "T14"), "{id}");
            conflicts += records.iter().filter(|record| record["cause"] == "conflict").count();
        }
        assert_eq!(conflicts, 2);
        let messages = self.shell("git log --format=%B main");
        assert!(!messages.contains("Resolved") && !messages.contains("Repaired"), "{messages}");

        let changed = self.shell("git diff --name-status main@{1} main | grep -v helper_");
        assert_eq!(
            changed,
            "M\tCHANGES.txt\nM\tscripts/check.sh\nM\tsetup.cfg\nD\tsimplejson/tests/test_pass3.py\nA\tvendor/README\n"
        );
        let both = "head -2 CHANGES.txt | sort; grep '^[][<=>]' setup.cfg | sort";
        assert_eq!(
            self.shell(both),
            "* New: compact\n* New: pretty\n[egg_info]\n[flake8]\n[isort]\n"
        );
    }
}
