//! What an agent is told, and what counts as done.

use serde_json::{Value, json};

use super::{endings, with_agent};
use crate::support::{LIST, Ran};

#[test]
fn the_brief_has_all_that_is_known_and_none_of_it_passes_through_a_shell() {
    let home = with_agent(
        r#"echo "$PI_AGENT_CONTEXT" > ~/context; echo "$TASKLANE_RUN" > ~/run
        case $this in
            T1.1) tasklane done -m 'See lex.rs' ;;
            T2.1) tasklane fail -m 'Out of ideas' ;;
            T2.2) tasklane done > ~/reply ;;
        esac"#,
    );
    let title = "/clear $(touch x); \"'";
    let tasks = json!([{ "title": "Lex" }, { "title": title, "depends_on": ["T1"], "steps": ["Read `touch x`"], "acceptance_criteria": ["It parses"] }]);
    home.connect().ok("task.add", json!({ "tasks": tasks }));
    home.shell("tasklane configure --goal 'A compiler'; tasklane steer T2 'Use tabs'; tasklane follow-up T2 'Then tidy'").ok();
    home.run("run --agent fake --check true")
        .ends(0, "Agents may read and edit files, run `tasklane check`");

    let brief = home.read("T2.2.brief");
    for words in [
        "A compiler",
        title,
        "1. Read `touch x`",
        "- It parses",
        "T1: Lex\n  See lex.rs",
        "failed: Out of ideas",
        "Use tabs",
        "Then tidy",
        "tasklane done -m",
    ] {
        assert!(brief.contains(words), "{words} in {brief}");
    }
    assert!(
        brief.starts_with("Do one task")
            && !home.path("x").exists()
            && !home.read("reply").contains("tabs")
    );
    let context: Value = serde_json::from_str(&home.read("context")).unwrap();
    assert_eq!(
        [&context["runId"], &context["metadata"]["tasklane/attempt"]],
        [home.read("run").trim(), "2"]
    );
    assert_eq!(home.json("queue").get("messages"), None);
}

#[test]
fn only_a_report_counts_and_a_silent_exit_a_crash_and_a_hang_each_fail() {
    let home = with_agent(
        "case $this in
            T1.1) echo All done, honestly ;;
            T1.2) kill -SEGV $$ ;;
            T1.3) trap 'exit 0' TERM; pause never ;;
            T2.1) tasklane done; exit 1 ;;
            T3.1) tasklane done; pause never_either ;;
        esac",
    );
    home.connect().add(&["a", "b", "c"]);
    let ran = home.run("run -j 3 --agent fake --timeout 3s");
    assert!(
        ran.out.contains("share this one checkout") && !ran.out.contains("honestly"),
        "{}",
        ran.out
    );
    ran.ends(1, "$ tasklane reopen T1");
    let past = home.connect().task("T1")["previous_attempts"].take();
    let reasons = [0, 1, 2].map(|attempt| past[attempt]["reason"].as_str().unwrap());
    assert_eq!(
        reasons,
        [
            "the agent fake exited without a report\nAll done, honestly",
            "the agent fake was killed by SIGSEGV",
            "the agent fake was stopped at its time limit of 3s",
        ]
    );
    assert_eq!(home.counts(LIST), json!({ "completed": 2, "on_hold": 1 }));
}

#[test]
fn the_check_comes_before_completion_and_no_child_gets_round_it() {
    let home = with_agent(
        "case $this in
            T1.1) touch broken; tasklane drop --force; tasklane done T3; tasklane claim; tasklane done --force; tasklane done ;;
            T1.2) rm broken; tasklane done ;;
            *) [ -e checked ] && tasklane done ;;
        esac",
    );
    home.shell("tasklane add First; tasklane add Second --after T1; tasklane add Third").ok();
    home.write("check.sh", "if [ -e broken ]; then printf '\\033[31mline 7: no good\\n'; exit 3; fi; [ -z \"$TASKLANE_TASK\" ] || touch checked");
    home.run("run --agent fake --check 'sh check.sh'")
        .ends(0, "finished 3 tasks, and 1 attempt failed");
    assert!(home.read("T1.2.brief").contains("the check `sh check.sh` failed: line 7: no good"));
    assert!(home.path("T3.1.brief").exists() && endings(&home, "T2").is_empty());
}

#[test]
fn a_check_that_already_fails_is_reported_at_the_start() {
    let home = with_agent("touch mended; tasklane done");
    home.ok("add Mend");
    let out = home.ok("run --agent fake --check 'ls mended'");
    let (warning, start) =
        (out.find("The check fails before any work").unwrap(), out.find("start").unwrap());
    assert!(
        warning < start && home.read("T1.1.brief").contains("failing before any task began"),
        "{out}"
    );
}

#[test]
fn a_question_holds_the_task_a_person_is_told_and_their_answer_reaches_the_next_attempt() {
    let home = with_agent(
        "case $this in
            T1.1) tasklane hold -m 'Tabs, or $(touch x)?' && touch ~/left_in_peace ;;
            T2.1) until grep -q needed ~/told; do sleep 0.01; done; tasklane done ;;
            *) tasklane done ;;
        esac",
    );
    home.shell("tasklane add Ask; tasklane add Work --review human").ok();
    let run =
        r#"run -j 2 --agent fake --notify 'echo "$TASKLANE_EVENT: $TASKLANE_MESSAGE" >> told'"#;
    home.run(run).ends(
        1,
        "T1 is on hold: Tabs, or $(touch x)?\n    $ tasklane reopen T1 -m 'YOUR ANSWER' --list test",
    );
    let told = home.read("told");
    assert!(
        told.starts_with("needed: T1 is on hold: Tabs") && told.matches("Tabs").count() == 1,
        "{told}"
    );
    assert!(
        told.contains("needed: T2-review is for the role human")
            && told.contains("stopped: 1 of 3 completed"),
        "{told}"
    );
    assert!(home.path("left_in_peace").exists() && !home.path("x").exists());

    home.shell("tasklane reopen T1 -m Tabs; tasklane done T2-review").ok();
    home.ok(run);
    assert!(
        home.read("T1.2.brief").contains("ada/script: Tabs")
            && home.read("told").contains("finished: 3 of 3")
    );
}

#[test]
fn a_role_picks_its_agent_and_a_missing_one_is_reported_before_any_claim() {
    let home = with_agent("echo $TASKLANE_TASK \"$@\" >> ~/who; tasklane done");
    let config = home.read("state/config.toml");
    let more = "[agents.strict]\nlike = 'fake'\nargs = ['strictly']\n[agents.gone]\ncommand = ['no-such-agent']\n[roles]\nreviewer = 'strict'";
    home.write("state/config.toml", format!("\u{feff}{config}{more}").replace('\n', "\r\n"));
    home.shell("tasklane add a; tasklane add b --role reviewer; tasklane add c --role docs; tasklane add d --role strict").ok();
    home.run("run --agent fake --role docs=gone")
        .ends(1, "cannot run `no-such-agent` for the agent gone");
    home.run("run --agent fkae").ends(1, "There are claude, codex, fake, gemini");
    assert!(!home.ok("log").contains("claimed"));
    home.run("run --agent fake --role docs -- --fast").ends(1, "T4 is for the role strict");
    home.ok("run --agent fake,strict");
    assert_eq!(home.read("who"), "T1 --fast\nT2 strictly\nT3 --fast\nT4 strictly\n");

    home.write("state/config.toml", "[run]\n\ntimeout = 'soon'");
    home.run("run --agent fake").ends(1, "config.toml: line 3");
}

#[test]
fn a_tick_completes_no_task_that_failed_its_check_and_no_child_frees_another() {
    let home = with_agent(
        r#"sed -i 's/\[ \] First/[x] First/' plan.md; sed 's/\[ \]/[x]/' plan.md > all.md
        tasklane import all.md --replace --force; tasklane import plan.md
        tasklane edit T2 --after ''; tasklane depend T2 --remove T1; tasklane done > ~/reply"#,
    );
    home.write("plan.md", "- [ ] First\n- [ ] Second\n");
    let run = || home.run("run -j 2 --plan plan.md --agent fake --check false");
    run().ends(1, "The check failed before any work too");
    run().ends(1, "T1 is ticked, but no attempt completed it");
    assert_eq!(home.counts(LIST), json!({ "on_hold": 1, "pending": 1 }));
    assert_eq!(
        [endings(&home, "T2"), home.read("reply")],
        ["", "Reported. The runner checks and completes T1.\n"]
    );
    home.shell("tasklane done T1 --force").ok();
    assert!(!run().out.contains("T1 is ticked"));
}

#[test]
fn a_child_finds_tasklane_even_if_it_is_not_on_the_path() {
    let home = with_agent("tasklane done");
    home.ok("add Task");
    Ran::of(home.command(&["run", "--agent", "fake"]).env("PATH", "/usr/bin:/bin")).ok();
}

#[test]
fn a_child_runs_the_check_from_anywhere_and_gets_its_exit_code() {
    let home = with_agent(
        "cd src; tasklane check > ~/before || echo $? > ~/code; touch ../ready; tasklane done",
    );
    home.shell("mkdir src; tasklane add Task").ok();
    home.ok("run --agent fake --check '(ls ready || { echo Not yet; exit 7; })'");
    assert_eq!([home.read("before"), home.read("code")], ["Not yet\n", "7\n"]);
    home.run("check").ends(2, "there is no check to run");
}
