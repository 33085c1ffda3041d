//! The real agents under the runner, against the scripted model of `tests/agents`.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::file;
use crate::support::Ran;

/// It has a subshell, which no agent's own rules can spell.
const CHECK: &str =
    "(test ! -e broken || { echo error: MARK-broken; exit 1; }) && echo MARK-checked";

struct Sandbox {
    home: TempDir,
    output: String,
}

impl Sandbox {
    fn run(steps: &Value, commands: &str) -> Self {
        let home = TempDir::new().unwrap();
        std::fs::write(home.path().join("steps.json"), steps.to_string()).unwrap();
        let mut command = Command::new(file("tests/agents/sandbox"));
        command.env("PROGRAMS", env!("CARGO_BIN_EXE_tasklane"));
        let ran = Ran::of(command.arg(home.path()).args(["/opt/rig/scenario", commands]));
        let mut sandbox = Self { home, output: ran.out + &ran.err };
        sandbox.output += &sandbox.read("model/log");
        assert_eq!(ran.code, 0, "{}", sandbox.output);
        sandbox
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.home.path().join(name)).unwrap_or_default()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// The cause of each attempt. One that completed the task has none.
    fn causes(&self, task: &str) -> Vec<Value> {
        let attempts = self.json(&format!("{task}.json"))["attempts"].take();
        attempts.as_array().unwrap().iter().map(|record| record["cause"].clone()).collect()
    }

    #[track_caller]
    fn assert_has(&self, name: &str, words: &str) {
        let text = self.read(name);
        assert!(text.contains(words), "{name} lacks {words:?}:\n{text}\n{}", self.output);
    }
}

fn write(name: &str) -> Value {
    json!({ "write": name, "text": "Text\n" })
}

fn done(summary: &str) -> Value {
    json!({ "report": "done", "text": summary })
}

fn end() -> Value {
    json!({ "say": "That is all." })
}

fn night_steps() -> Value {
    let steered =
        json!({ "report": "done", "text": "Early", "before": "tasklane steer T4 'Add MARK-late'" });
    let question = json!({ "report": "hold", "text": "Tabs?" });
    json!({
        "Your task: T1": [write("good"), { "shell": "ls" }, { "shell": "tasklane check" }, done("Good"), end()],
        "Your task: T2": [write("reminded"), end(), done("Reminded"), end()],
        "Your task: T3": [write("repaired"), write("broken"), done("First"), end(), { "shell": "rm broken" }, done("Repair"), end()],
        "Your task: T4": [write("early"), steered, end(), write("late"), done("Early and late"), end()],
        "Your task: T5": [write("limited"), { "error": "limit", "seconds": 4 }, done("Limited"), end()],
        "Your task: T6": [write("offline"), { "offline": 3 }, done("Offline"), end()],
        "Your task: T7": [question, end(), write("answered"), done("Answered"), end()],
    })
}

/// One task for each thing that a night brings.
fn night(agent: &str) {
    let run = format!("tasklane run --agent {agent} --worktree --check '{CHECK}' --deadline 10m");
    let commands = format!(
        "export GITHUB_SHA=0
        for title in Good Unreported Broken Steered Limited Offline Asked; do tasklane add $title; done
        {run} > ~/first || true
        tasklane reopen T7 -m MARK-answer
        {run} > ~/second || true
        cat ~/first ~/second
        for task in T1 T2 T3 T4 T5 T6 T7; do tasklane --json show $task > ~/$task.json; done
        tasklane logs T1 > ~/T1.log
        git ls-tree --name-only tasklane/work | xargs > ~/files"
    );
    let sandbox = Sandbox::run(&night_steps(), &commands);
    let output = &sandbox.output;

    let tasks = ["T1", "T2", "T3", "T4", "T5", "T6", "T7"];
    let causes = json!(tasks.map(|task| sandbox.causes(task)));
    let expected = json!([
        [null],
        [null],
        ["check_failed", null],
        ["steered", null],
        [null],
        [null],
        ["question", null]
    ]);
    assert_eq!(causes, expected, "{output}");
    sandbox.assert_has("files", "answered early good late limited offline reminded repaired\n");
    sandbox.assert_has("first", "T7 is on hold: Tabs?");
    sandbox.assert_has("second", "7 of 7 completed");

    // Each task had one conversation, which was told what had happened.
    assert_eq!(output.matches("(a new conversation)").count(), tasks.len(), "{output}");
    for words in ["MARK-checked", "MARK-broken", "MARK-late", "MARK-answer"] {
        sandbox.assert_has("model/log", words);
    }
    for words in ["tasklane check", "MARK-checked", "That is all."] {
        sandbox.assert_has("T1.log", words);
    }
    assert!(!sandbox.read("T1.log").contains('\x1b'));

    let sent = sandbox.json("model/usage.json")["conversation"].take();
    for kind in ["input_tokens", "cached_tokens", "output_tokens"] {
        let recorded = tasks
            .map(|task| sandbox.json(&format!("{task}.json"))["totals"]["usage"][kind].as_u64());
        assert_eq!(
            recorded.into_iter().sum::<Option<u64>>(),
            sent[kind].as_u64(),
            "{kind}\n{output}"
        );
    }
}

/// After `setup`, the agent is started by hand, and works on the list by itself.
fn by_hand(agent: &str, command: &str) {
    let report = json!({ "report": "done", "id": "T1", "text": "By hand" });
    let steps = json!([{ "tool": "todo_claim" }, { "tool": "todo_list" }, report, end()]);
    let commands = format!(
        "tasklane add Work; tasklane setup {agent} --yes; timeout 5m {command} 'Work on the list'
        tasklane --json show T1 > ~/T1.json"
    );
    let sandbox = Sandbox::run(&steps, &commands);
    assert_eq!(sandbox.causes("T1"), [Value::Null], "{}", sandbox.output);
    assert_eq!(sandbox.json("T1.json")["task"]["summary"], "By hand", "{}", sandbox.output);
}

macro_rules! agents {
    ($($agent:ident $command:literal,)*) => {$(
        mod $agent {
            #[test]
            fn gets_through_a_night() {
                super::night(stringify!($agent));
            }

            #[test]
            fn claims_and_reports_after_setup() {
                super::by_hand(stringify!($agent), $command);
            }
        }
    )*};
}

agents! {
    claude "claude --allowedTools=mcp__tasklane -p",
    codex "codex exec --config=mcp_servers.tasklane.default_tools_approval_mode=approve",
    gemini "env GEMINI_CLI_TRUST_WORKSPACE=true gemini --approval-mode=yolo -p",
    opencode "opencode run",
    pi "pi -p",
}

#[test]
fn an_agent_that_speaks_acp_needs_one_line_and_what_it_is_denied_is_in_the_summary() {
    let steps = json!([write("work"), { "shell": "python3 -c 'print(1)'" }, done("Done"), end()]);
    let commands = "tasklane add Work; tasklane run --agent qwen --worktree --check true > ~/out
        git ls-tree --name-only tasklane/work > ~/files";
    let sandbox = Sandbox::run(&steps, commands);
    sandbox.assert_has("files", "work\n");
    sandbox.assert_has("out", "Agents were not allowed these:\n  T1: ");
    sandbox.assert_has("out", "--allow shell:python3");
}

#[test]
fn a_fallback_works_through_a_limit_and_a_budget_ends_the_run() {
    let limit = json!({ "error": "limit", "seconds": 3600, "only": "/v1/messages" });
    let steps = json!({
        "Your task: T1": [write("begun"), limit, write("finished"), done("Done"), end()],
        "Your task: T2": [write("second"), done("Done"), end()],
    });
    let commands = "tasklane add First; tasklane add Second; tasklane add Third
        tasklane run --agent claude --fallback codex --max-cost 5 2> ~/refused || true
        tasklane run --agent claude --fallback codex --worktree --max-tasks 1 > ~/first || true
        tasklane run --agent codex --worktree --max-quota 40 > ~/second || true
        git ls-tree --name-only tasklane/work | xargs > ~/files";
    let sandbox = Sandbox::run(&steps, commands);
    sandbox.assert_has("refused", "the agent codex does not report its cost");
    sandbox.assert_has(
        "first",
        "claude cannot work, as a usage limit is reached. codex works in its place until",
    );
    sandbox.assert_has("second", "That is its `--max-quota`");
    sandbox.assert_has("files", "begun finished second\n");
}
