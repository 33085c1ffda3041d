//! Real Pi, offline, with the extension as `setup` installs it and the model of `tests/node/script.mjs`.

use serde_json::{Value, json};

use crate::file;
use crate::support::{Client, Home, LIST, Process, running, wait_until};

struct Pi {
    process: Process,
    client: Client,
}

impl Pi {
    fn start(home: &Home, options: &[&str]) -> Self {
        let mut command = home.program(&file("tests/node/node_modules/.bin/pi"));
        command.args(["--offline", "--mode", "rpc", "--provider", "scripted", "--model", "script"]);
        command.args(["-e", &file("tests/node/script.mjs")]).args(options);
        let (process, client) = Client::of(command);
        Self { process, client }
    }

    fn send(&mut self, command: Value) {
        self.client.write(format!("{command}\n")).unwrap();
    }

    fn wait_for(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let sound = |line: &Value| line["type"] != "extension_error" && line["success"] != false;
        let line = self.client.next(|line| is_wanted(line) || !sound(line)).expect("Pi is running");
        assert!(sound(&line), "{line}");
        line
    }

    fn command(&mut self, command: Value) -> Value {
        self.send(command);
        self.wait_for(|line| line["type"] == "response")["data"].take()
    }

    /// Returns the results of the tools that the model called.
    fn prompt(&mut self, message: &str) -> Vec<Value> {
        let mut results = Vec::new();
        if self.command(json!({ "type": "prompt", "message": message }))["disposition"] == "started"
        {
            let is_wanted = |line: &Value| {
                line["type"] == "tool_execution_end" || line["type"] == "agent_settled"
            };
            while let Some(result) = self.wait_for(is_wanted).get("result") {
                results.push(result.clone());
            }
        }
        results
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.prompt(&json!([[tool, arguments]]).to_string()).remove(0)
    }

    fn list(&mut self) -> String {
        self.call("todo_list", json!({}))["details"]["list_id"].as_str().unwrap().into()
    }

    /// Waits for a notice, a widget or a question with these words.
    fn shows(&mut self, words: &str) -> Value {
        self.wait_for(|line| {
            line["type"] == "extension_ui_request" && line.to_string().contains(words)
        })
    }

    fn quit(mut self) {
        self.client.reader.get_ref().shutdown(std::net::Shutdown::Write).unwrap();
        assert_eq!(self.process.code(), Some(0));
    }
}

fn with_plan() -> (Home, Pi) {
    let home = Home::serving();
    home.ok("setup pi --yes");
    let mut pi = Pi::start(&home, &[]);
    let item = |id, after: &[&str]| json!({ "id": id, "subject": format!("Do {id}"), "depends_on": after });
    let items = [item("a", &[]), item("b", &[]), item("c", &["a"])];
    let written = pi.call("write_todo", json!({ "items": items, "global_direction": "Ship it" }));
    assert_eq!(written["details"], json!({ "list_id": LIST, "revision": 1, "task_count": 3 }));
    (home, pi)
}

/// What the model had been given when it last answered.
fn seen(home: &Home) -> Vec<String> {
    serde_json::from_str(home.read("seen.jsonl").lines().last().unwrap()).unwrap()
}

fn text(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap()
}

#[test]
fn it_plans_claims_delegates_and_ignores_the_late_events_of_a_run_that_failed() {
    let (home, mut pi) = with_plan();
    let claimed = pi.call("todo_claim", json!({ "id": "a" }));
    let first = claimed["details"]["metadata"].clone();
    assert_eq!(
        claimed["details"]["agent_start_item"],
        json!({ "agent": "worker", "task": "Do a", "metadata": first })
    );
    assert!(
        text(&claimed).contains(&first.to_string())
            && seen(&home).last().unwrap().contains("You still hold a")
    );
    pi.shows("● a Do a (pi-");

    let event = |run, status, metadata: &Value| json!({ "run": run, "status": status, "metadata": metadata });
    pi.call("agent_event", event("r1", "running", &first));
    assert_eq!(home.connect().task("a")["owner"], "agent-r1");
    pi.call("agent_event", event("r1", "failed", &first));
    let second = pi.call("todo_claim", json!({ "id": "a" }))["details"]["metadata"].take();
    assert!(seen(&home).concat().contains("Attempt 1 (agent-r1) failed"));
    for status in ["running", "failed"] {
        pi.call("agent_event", event("r1", status, &first));
    }
    let task = home.connect().task("a");
    assert!(task["owner"].as_str().unwrap().starts_with("pi-") && task["attempt"] == 2, "{task}");

    let script =
        json!([["todo_update", { "id": "a", "status": "completed", "summary": "By the child" }]]);
    pi.call("agent_start", json!({ "run": "r2", "metadata": second, "script": script }));
    assert!(
        text(&pi.call("todo_claim", json!({ "id": "c" }))).contains("Result of a: By the child")
    );
    assert_eq!(home.json("log a")["events"][0]["by"], "agent-r2");
    pi.quit();
    assert_eq!(home.connect().task("c")["previous_attempts"][0]["outcome"], "released");
}

#[test]
fn it_is_steered_keeps_its_claims_through_a_reload_and_is_given_the_digest_when_told_to_go_on() {
    let (home, mut pi) = with_plan();
    pi.call("todo_claim", json!({ "id": "a" }));
    pi.prompt("/again");
    home.ok("steer a 'Wake up'");
    pi.wait_for(|line| line["type"] == "agent_settled");
    assert!(seen(&home).iter().any(|text| text.ends_with("Wake up")));

    pi.call(
        "bash",
        json!({ "command": "tasklane steer a 'Use tabs'; tasklane follow-up a 'Then tidy'" }),
    );
    let last: Vec<String> = seen(&home).into_iter().rev().take(2).collect();
    assert!(last[1].ends_with("Use tabs") && last[0].ends_with("Then tidy"), "{last:?}");
    for (prompt, has_digest) in [("continue", true), ("What is a lexer?", false), ("继续", true)]
    {
        pi.prompt(prompt);
        assert_eq!(
            seen(&home).last().unwrap().contains("Yours, still to finish: a."),
            has_digest,
            "{prompt}"
        );
    }
    home.ok("edit a -d Long");
    let cleared =
        pi.call("todo_update", json!({ "id": "a", "description": null }))["details"].take();
    assert_eq!((&cleared["subject"], cleared.get("description")), (&json!("Do a"), None));
}

#[test]
fn a_resumed_session_has_its_list_and_frees_the_tasks_of_subagents_that_do_not_answer() {
    let (home, pi) = with_plan();
    pi.quit();
    let delegated = ["a", "b"].map(|id| {
        let claimed = home.json(&format!("claim {id}"));
        let mut event = running(&claimed);
        (event["runId"], event["agentId"]) = (id.into(), format!("agent-{id}").into());
        home.connect().ok("agent.lifecycle", event);
        json!({ "run": id, "metadata": claimed["metadata"] })
    });
    home.write("alive.json", json!([delegated[1]]).to_string());

    let mut pi = Pi::start(&home, &["--continue"]);
    assert_eq!(pi.list(), LIST);
    let [a, b] = ["a", "b"].map(|id| home.connect().task(id));
    assert_eq!([&a["previous_attempts"][0]["outcome"], &b["owner"]], ["recovered", "agent-b"]);
    assert!(seen(&home).concat().contains("In progress (1):\n- b: Do b (agent-b)"));
}

#[test]
fn a_fork_or_a_move_in_the_tree_gets_a_copy_of_the_list_as_it_was_without_claims() {
    let (home, mut pi) = with_plan();
    let leaf = |pi: &mut Pi| {
        pi.command(json!({ "type": "get_tree" }))["leafId"].as_str().unwrap().to_owned()
    };
    let planned = leaf(&mut pi);
    pi.prompt(r#"[["todo_claim", {}], ["todo_update", {"id": "a", "status": "completed"}], ["todo_claim", {}]]"#);
    let (tip, session) =
        (leaf(&mut pi), pi.command(json!({ "type": "get_state" }))["sessionFile"].take());

    let mut forked = Pi::start(&home, &["--fork", session.as_str().unwrap()]);
    assert_eq!(home.counts(&forked.list()), json!({ "completed": 1, "pending": 2 }));
    forked.call("todo_delete", json!({ "id": "b" }));
    assert_eq!(home.counts(LIST), json!({ "completed": 1, "in_progress": 1, "pending": 1 }));
    let first_copy = forked.list();
    forked.command(json!({ "type": "clone" }));
    let second_copy = forked.list();
    assert!(
        second_copy != first_copy
            && home.counts(&second_copy) == json!({ "completed": 1, "pending": 1 })
    );
    forked.prompt("/todo use");
    assert_eq!(forked.list(), LIST);

    // What others did since is no reason to leave the list.
    home.ok("edit c --notes Theirs");
    pi.prompt("A question");
    pi.prompt(&format!("/goto {tip}"));
    pi.prompt("/todo use");
    assert_eq!((pi.list(), home.counts(LIST)["in_progress"].take()), (LIST.into(), json!(1)));

    pi.prompt(&format!("/goto {planned}"));
    assert_eq!(home.counts(&pi.list()), json!({ "pending": 3 }));
    pi.prompt(&format!("/goto {tip}"));
    assert_eq!(pi.list(), LIST);
}

#[test]
fn the_todo_command_imports_shows_and_asks_before_it_deletes() {
    let home = Home::serving();
    home.ok("setup pi --yes");
    home.write("plan.md", "- [ ] Parse \u{1b}[2J\n- [ ] Print\n");
    let mut pi = Pi::start(&home, &[]);
    for (command, words) in [
        ("/todo show T1", "inspect ID"),
        ("/todo plna.md", "cannot read"),
        ("/todo plan.md", "2 tasks added"),
        ("/todo list", "Print"),
        ("/todo inspect T2", "after T1"),
    ] {
        pi.prompt(command);
        pi.shows(words);
    }
    pi.shows("○ T1 Parse  [2J");
    for (command, confirmed, left) in
        [("/todo delete T2", false, 2), ("/todo delete T2", true, 1), ("/todo clear", true, 0)]
    {
        pi.send(json!({ "type": "prompt", "message": command }));
        let question = pi.shows("\"confirm\"");
        pi.command(json!({ "type": "extension_ui_response", "id": question["id"], "confirmed": confirmed }));
        assert_eq!(home.json("list")["tasks"].as_array().unwrap().len(), left);
    }
    pi.prompt("/todo update the state, then add tests");
    wait_until("the text is a plan", || home.json("list")["counts"]["pending"] == 2);
}

#[test]
fn the_runner_takes_it_through_a_plan_with_or_without_the_extension_installed() {
    for setup in ["lists", "setup pi --yes"] {
        let home = Home::serving();
        home.ok(setup);
        home.write("project/plan.md", "- [ ] [P] One\n- [ ] [P] Two\n- [ ] Three\n");
        home.shell("cd project; git init -q; git -c user.name=Test -c user.email=test@example.com commit -q --allow-empty -m Start").ok();
        let script = json!([
            ["write", { "path": "$TASK.txt", "content": "Written" }],
            ["bash", { "command": "true" }],
            ["todo_update", { "id": "$TASK", "status": "completed", "summary": "Wrote $TASK" }],
        ]);
        let model = format!(
            "--offline --provider scripted --model script -e {}",
            file("tests/node/script.mjs")
        );
        let run = format!(
            "cd project; PATH={}:$PATH SCRIPT='{script}' tasklane run --plan plan.md -j 2 --agent pi --worktree -- {model}",
            file("tests/node/node_modules/.bin")
        );
        home.shell(&run).ends(0, "This run finished 3 tasks.");
        assert_eq!(
            home.shell("git -C project ls-tree --name-only tasklane/test").ok(),
            "T1.txt\nT2.txt\nT3.txt\n"
        );
        let seen = seen(&home).concat();
        assert!(
            seen.contains("T2: Two\n  Wrote T2")
                && !seen.contains("/project/plan.md")
                && seen.contains("bash not found")
                && seen.contains("is recorded"),
            "{seen}"
        );
    }
}

#[test]
fn pi_still_starts_once_tasklane_is_gone() {
    let home = Home::new();
    home.shell("ln -s $(command -v tasklane) link; ./link setup pi --yes; rm link").ok();
    Pi::start(&home, &[]).shows("tasklane setup pi");
}
