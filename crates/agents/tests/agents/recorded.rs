//! Replays the streams of `streams/`, which `tests/agents/record` makes.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use expect_test::expect_file;
use jiff::Timestamp;
use serde_json::{Value, json};
use tasklane_agents::{End, Event, Input, OutageKind, Outcome, Session, Stream};

use crate::support::{Run, agent, log, tokens};

const AGENTS: [&str; 6] = ["claude", "codex", "gemini", "opencode", "pi", "qwen"];
const QWEN: &str = r#"agents.qwen = { protocol = "acp", command = ["qwen", "--acp"] }"#;

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/agents/streams").join(name)
}

/// What the scripted model knew of a trial.
fn facts(name: &str, trial: &str) -> Value {
    let all: Value = serde_json::from_slice(&fs::read(path("facts.json")).unwrap()).unwrap();
    all[format!("{name}-{trial}")].clone()
}

struct Replay<'a> {
    agent: &'a str,
    trial: &'a str,
    turn: u32,
    resume: Option<&'a Session>,
    chunk_bytes: usize,
}

impl<'a> Replay<'a> {
    fn of(agent: &'a str, trial: &'a str) -> Self {
        Self { agent, trial, turn: 1, resume: None, chunk_bytes: 61 }
    }

    /// A line of the stream `file` is a record that the agent added to its session file.
    fn run(&self) -> (Vec<Event>, End) {
        let home = tempfile::tempdir().unwrap();
        let directory = json!(home.path());
        let config = match self.agent {
            "qwen" => QWEN.into(),
            name => format!(
                "agents.{name}.env = {{ CODEX_HOME = {directory}, GEMINI_CLI_HOME = {directory} }}"
            ),
        };
        let mut run = Run::begin(&agent(self.agent, &config, &[]), self.resume);
        let name = format!("{}-{}-{}.txt", self.agent, self.trial, self.turn);
        let mut records = String::new();
        for line in fs::read_to_string(path(&name)).unwrap().lines() {
            let (time, rest) = line.split_once(' ').unwrap();
            let (stream, text) = rest.split_once(' ').unwrap_or((rest, ""));
            run.now = time.parse().unwrap();
            if stream == "file" {
                writeln!(records, "{text}").unwrap();
                write_session_file(home.path(), &run.events, &records);
                continue;
            }
            let stream = if stream == "stdout" { Stream::Output } else { Stream::Errors };
            for chunk in format!("{text}\n").as_bytes().chunks(self.chunk_bytes) {
                run.feed(stream, chunk);
            }
        }
        if self.trial == "good" {
            assert_eq!(run.driver.is_done(), run.launch.input == Input::Pipe, "{name}");
        }
        run.finish(self.trial == "good" || (self.agent == "pi" && self.trial != "lost"))
    }
}

/// In the places of both Codex and Gemini CLI.
fn write_session_file(home: &Path, events: &[Event], records: &str) {
    let Some(Event::Session(id)) = events.first() else { panic!("{events:?}") };
    let codex = format!("sessions/2027/01/04/rollout-{id}.jsonl");
    let gemini = format!(".gemini/tmp/repo/chats/session-{}.jsonl", &id[..8]);
    for file in [home.join(codex), home.join(gemini)] {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, records).unwrap();
    }
}

#[test]
fn a_good_turn_gives_one_readable_log_however_it_is_cut() {
    let mut logs = String::new();
    for name in AGENTS {
        let (events, end) = Replay::of(name, "good").run();
        assert_eq!(end.outcome, Outcome::Finished, "{name}");
        assert_eq!(events[0], Event::Session(end.session.unwrap().id), "{name}");
        let calls = events.iter().filter(|event| matches!(event, Event::ToolCall { .. }));
        let results = events.iter().filter(|event| matches!(event, Event::ToolResult { .. }));
        assert_eq!(calls.count(), results.count(), "{name}");
        for chunk_bytes in [1, 7, usize::MAX] {
            assert_eq!(
                Replay { chunk_bytes, ..Replay::of(name, "good") }.run().0,
                events,
                "{name}"
            );
        }
        write!(logs, "== {name}\n{}", log(&events)).unwrap();
    }
    expect_file![path("good.log")].assert_eq(&logs);
}

#[test]
fn the_tokens_are_those_that_the_model_sent_across_a_resume() {
    for name in AGENTS {
        let (mut events, first) = Replay::of(name, "good").run();
        let stored = serde_json::to_string(&first.session).unwrap();
        let session: Session = serde_json::from_str(&stored).unwrap();
        let (more, second) =
            Replay { turn: 2, resume: Some(&session), ..Replay::of(name, "good") }.run();
        assert_eq!(second.outcome, Outcome::Finished, "{name}");
        assert_eq!(second.session.unwrap().id, session.id, "{name}");
        assert!(!log(&more).contains("First."), "{name} shows its history again");
        events.extend(more);
        assert_eq!(json!(tokens(&events)), facts(name, "good")["tokens"], "{name}");
    }
}

#[test]
fn claudes_running_total_of_cost_is_counted_once() {
    let (mut events, first) = Replay::of("claude", "good").run();
    let resume = first.session.as_ref();
    events.extend(Replay { turn: 2, resume, ..Replay::of("claude", "good") }.run().0);
    let mut cost = 0.0;
    for event in events {
        if let Event::Usage(usage) = event {
            cost += usage.cost_usd.unwrap_or(0.0);
        }
    }
    let stream = fs::read_to_string(path("claude-good-2.txt")).unwrap();
    let (_, rest) = stream.split_once(r#""total_cost_usd":"#).unwrap();
    let total: f64 = rest.split(',').next().unwrap().parse().unwrap();
    assert!((cost - total).abs() < 1e-9, "{cost} is not {total}");
}

#[test]
fn an_outage_is_known_from_what_the_agent_reports_and_keeps_the_session_and_its_tokens() {
    let trials = [
        ("limit", OutageKind::Limit),
        ("login", OutageKind::Login),
        ("offline", OutageKind::Unreachable),
    ];
    for name in AGENTS {
        for (trial, kind) in trials {
            let (events, end) = Replay::of(name, trial).run();
            let Outcome::Outage(outage, _) = end.outcome else { panic!("{name} {trial}: {end:?}") };
            assert!(outage.kind == kind && !outage.is_guess, "{name} {trial}: {outage:?}");
            assert!(end.session.is_some(), "{name} {trial}");
            assert_eq!(json!(tokens(&events)), facts(name, trial)["tokens"], "{name} {trial}");
        }
    }
}

#[test]
fn a_limit_comes_with_its_end_from_all_but_pi() {
    for name in AGENTS {
        let (events, end) = Replay::of(name, "limit").run();
        let Outcome::Outage(outage, _) = end.outcome else { panic!("{name}: {end:?}") };
        let reset =
            Timestamp::from_second(facts(name, "limit")["reset"].as_i64().unwrap()).unwrap();
        let seconds_late = outage.resets_at.map(|time| reset.duration_until(time).as_secs());
        assert_eq!(
            seconds_late.is_some_and(|late| (0..=2).contains(&late)),
            name != "pi",
            "{name}"
        );
        let full = Event::Quota { percent: 100.0, resets_at: Some(reset) };
        assert_eq!(events.contains(&full), agent(name, QWEN, &[]).reports().quota, "{name}");
    }
}

#[test]
fn an_agent_that_waits_says_so() {
    let waits = [
        ("claude", "offline"),
        ("codex", "offline"),
        ("opencode", "offline"),
        ("opencode", "limit"),
        ("pi", "offline"),
        ("qwen", "limit"),
    ];
    for (name, trial) in waits {
        let (events, _) = Replay::of(name, trial).run();
        assert!(events.iter().any(|event| matches!(event, Event::Retry { .. })), "{name} {trial}");
    }
}

#[test]
fn a_bad_request_is_no_outage() {
    for name in AGENTS {
        let (events, end) = Replay::of(name, "invalid").run();
        assert_eq!(end.outcome, Outcome::Failed, "{name}");
        assert!(log(&events).contains("The request is malformed."), "{name}");
    }
}

#[test]
fn a_lost_session_cannot_be_resumed() {
    let session =
        serde_json::from_value(json!({ "id": "00000000-0000-4000-8000-000000000000" })).unwrap();
    for name in AGENTS {
        let (_, end) = Replay { resume: Some(&session), ..Replay::of(name, "lost") }.run();
        assert_eq!(end, End { session: None, outcome: Outcome::CannotResume }, "{name}");
    }
}
