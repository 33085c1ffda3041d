//! Each limit, at its value and one past it, and each thing that a list forgets.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use tasklane_core::history::{Checkpoint, last_edit, new_floor};
use tasklane_core::limits::*;
use tasklane_core::model::{Answer, Change, Revision};
use tasklane_core::{Error, ErrorKind, Time};

use crate::sim::{PLAIN, Sim};
use crate::{ok, refused};

fn text(bytes: usize) -> Value {
    "x".repeat(bytes).into()
}

/// Wider than a byte, as names are measured in characters.
fn name(chars: usize) -> Value {
    "é".repeat(chars).into()
}

fn many(count: usize, entry: impl Fn(String) -> Value) -> Value {
    (0..count).map(|n| entry(format!("n{n}"))).collect()
}

fn names(count: usize) -> Value {
    many(count, Value::from)
}

/// An object that is this long as JSON.
fn object(bytes: usize) -> Value {
    json!({ "k": text(bytes - r#"{"k":""}"#.len()) })
}

fn event(run: Value, agent: Value, status: &str) -> Value {
    json!({
        "version": 2, "eventId": "e", "runId": run, "agentId": agent, "parentSessionId": "p",
        "status": status, "timestamp": "2026-03-01T10:00:00Z",
        "metadata": { "pi.todo/list-id": "list", "pi.todo/task-id": "a" },
    })
}

/// In a list where `a` is claimed and `b` is not. `$run` stands for the run of `a`.
#[track_caller]
fn check(limit: usize, method: &str, params: impl Fn(usize) -> Value) {
    let mut sim = Sim::of(&["a", "b"]);
    let run = sim.claim("a").to_string();
    let params = |amount| params(amount).to_string().replace(r#""$run""#, &run).parse().unwrap();
    let before = sim.engine.list().snapshot();
    assert_names(sim.call(PLAIN, method, params(limit + 1)).unwrap_err(), limit);
    assert_eq!(sim.engine.list().snapshot(), before);
    sim.call(PLAIN, method, params(limit)).unwrap();
}

#[track_caller]
fn assert_names(error: Error, limit: usize) {
    let is_named = error.message.ends_with(&format!("the limit is {limit}"));
    assert!(error.kind == ErrorKind::Limit && is_named, "{error}");
}

/// Both in a new task, after one that is fine, and in an edit.
#[track_caller]
fn check_field(limit: usize, field: &str, value: impl Fn(usize) -> Value) {
    check(
        limit,
        "task.add",
        |n| json!({ "tasks": [{ "title": "t" }, { "title": "t", field: value(n) }] }),
    );
    check(limit, "task.update", |n| json!({ "task": "b", field: value(n) }));
}

#[test]
fn the_fields_of_a_task() {
    check_field(TITLE_CHARS, "title", name);
    for field in ["description", "active_form", "notes", "summary", "session", "source", "imported"]
    {
        check_field(TEXT_BYTES, field, text);
    }
    for field in ["phase", "role"] {
        check_field(NAME_CHARS, field, name);
    }
    for field in ["labels", "resources"] {
        check_field(NAME_CHARS, field, |n| json!([name(n)]));
        check_field(ENTRIES, field, names);
    }
    for field in ["steps", "acceptance_criteria", "evidence", "allowed_tools", "paths"] {
        check_field(TEXT_BYTES, field, |n| json!([text(n)]));
        check_field(ENTRIES, field, names);
    }
    check_field(ENTRIES_BYTES, "steps", |n| (0..32).map(|part| text((n + part) / 32)).collect());
    check_field(PATH_DEPTH, "paths", |n| json!([vec!["d"; n].join("/")]));
    check_field(TEXT_BYTES, "metadata", object);
    check_field(METADATA_DEPTH, "metadata", |n| (0..n).fold(json!(0), |v, _| json!({ "k": v })));
}

#[test]
fn the_parameters_of_each_method() {
    type Params = fn(usize) -> Value;
    #[rustfmt::skip]
    let cases: &[(usize, &str, Params)] = &[
        (NAME_CHARS, "list.get", |n| json!({ "list": name(n) })),
        (NAME_CHARS, "task.hold", |n| json!({ "task": "b", "key": name(n) })),
        (TEXT_BYTES, "task.hold", |n| json!({ "task": "b", "reason": text(n) })),
        (NAME_CHARS, "task.add", |n| json!({ "tasks": [{ "title": "t", "id": name(n) }] })),
        (TEXT_BYTES, "task.add", |n| json!({ "tasks": [{ "title": "t", "hold_reason": text(n) }] })),
        (REVIEWS, "task.add", |n| json!({ "tasks": many(n, |t| json!({ "title": t, "reviews": "b" })) })),
        (TEXT_BYTES, "task.fail", |n| json!({ "task": "a", "run": "$run", "reason": text(n) })),
        (TEXT_BYTES, "task.complete", |n| json!({ "task": "a", "run": "$run", "summary": text(n) })),
        (ENTRIES, "task.complete", |n| json!({ "task": "a", "run": "$run", "evidence": names(n) })),
        (NAME_CHARS, "task.complete", |n| json!({ "task": "a", "run": "$run", "next": { "agent": name(n) } })),
        (TEXT_BYTES, "run.heartbeat", |n| json!({ "task": "a", "run": "$run", "progress": object(n) })),
        (NAME_CHARS, "task.claim", |n| json!({ "agent": name(n) })),
        (ENTRIES, "task.claim", |n| json!({ "agent": "w", "roles": names(n) })),
        (ENTRIES, "task.claim", |n| json!({ "agent": "w", "labels": names(n) })),
        (NAME_CHARS, "task.claim", |n| json!({ "agent": "w", "roles": [name(n)] })),
        (NAME_CHARS, "task.claim", |n| json!({ "agent": "w", "labels": [name(n)] })),
        (NAME_CHARS, "agent.lifecycle", |n| event(name(n), json!("d"), "running")),
        (NAME_CHARS, "agent.lifecycle", |n| event(json!("r"), name(n), "running")),
        (NAME_CHARS, "list.recover", |n| json!({ "agent": name(n) })),
        (NAME_CHARS, "message.send", |n| json!({ "agent": name(n), "text": "t" })),
        (TEXT_BYTES, "message.send", |n| json!({ "agent": "w", "text": text(n) })),
        (PAGE, "task.list", |n| json!({ "limit": n })),
        (ENTRIES, "task.list", |n| json!({ "text": "w ".repeat(n) })),
        (TEXT_BYTES, "list.configure", |n| json!({ "goal": text(n) })),
        (ENTRIES, "list.configure", |n| json!({ "roles": names(n) })),
        (ENTRIES, "list.configure", |n| json!({ "resources": Map::from_iter((0..n).map(|n| (n.to_string(), json!(1)))) })),
        (NAME_CHARS, "list.configure", |n| json!({ "phases": [{ "name": name(n) }] })),
        (PHASES, "list.configure", |n| json!({ "phases": many(n, |name| json!({ "name": name })) })),
        (PHASES, "task.add", |n| json!({ "tasks": many(n, |name| json!({ "title": "t", "phase": name })) })),
        (MESSAGES, "list.batch", |n| batch(n, "message.send", json!({ "agent": "w", "text": "t" }))),
    ];
    cases.iter().for_each(|&(limit, method, params)| check(limit, method, params));
}

fn batch(edits: usize, method: &str, params: Value) -> Value {
    json!({ "edits": vec![json!({ "method": method, "params": params }); edits] })
}

#[test]
fn those_who_wait() {
    let claim = ("task.claim", json!({ "agent": "w", "wait_ms": u64::MAX }));
    let recover = ("list.recover", json!({ "agent": "other", "grace_ms": u64::MAX }));
    for (limit, (method, params)) in [(WAITERS, claim), (RECOVERIES, recover)] {
        let mut sim = Sim::of(&["a"]);
        let worker = sim.connect("holder", true);
        sim.call(worker, "task.claim", json!({})).unwrap();
        // The recovery that follows a restart takes nobody's place.
        sim.restart();
        let last = (0..limit).map(|_| sim.send(PLAIN, method, params.clone())).max().unwrap();
        assert_eq!(sim.reply(last), None);
        assert_names(sim.call(PLAIN, method, params).unwrap_err(), limit);
        assert_eq!(sim.next_with(json!({ "wait_ms": 0 })), "busy");
    }
}

#[test]
fn a_reply_names_only_so_many() {
    let count = |array: &Value| array.as_array().unwrap().len();
    for (tasks, more) in [(NAMED_TASKS, Value::Null), (NAMED_TASKS + 1, json!(true))] {
        let mut sim = Sim::with(many(tasks, |id| json!({ "id": id, "phase": "p" })));
        sim.add(json!([{ "id": "last", "depends_on": names(tasks) }]));
        let last = sim.task("last");
        assert_eq!((count(&last["blocked_by"]), &last["more_blockers"]), (NAMED_TASKS, &more));
        let event = sim.journal[0].event(&"list".into(), None);
        assert_eq!((event.tasks.len(), event.changed), (NAMED_TASKS, tasks));
        ok!(sim, "task.complete", { "phase": "p", "force": true });
        assert_eq!(count(&ok!(sim, "task.claim", { "agent": "w" })["dependencies"]), NAMED_TASKS);
    }
    let mut sim = Sim::with(many(40, |id| json!({ "id": id, "notes": text(TEXT_BYTES) })));
    assert_eq!(sim.tasks().len(), PAGE_BYTES / TEXT_BYTES);
    let blank = many(PROBLEMS + 1, |_| json!({ "title": "" }));
    let error = sim.call(PLAIN, "task.add", json!({ "tasks": blank })).unwrap_err();
    assert_eq!(error.problems.len(), PROBLEMS);
}

#[test]
fn past_attempts_are_forgotten_and_their_runs_stay_out() {
    let mut sim = Sim::of(&["a"]);
    let first = sim.claim("a");
    for _ in 0..=PAST_ATTEMPTS {
        ok!(sim, "task.release", { "task": "a", "force": true });
        sim.claim("a");
    }
    let past = sim.task("a")["previous_attempts"].take();
    assert_eq!((past.as_array().unwrap().len(), &past[0]["attempt"]), (PAST_ATTEMPTS, &json!(2)));
    refused!(sim, StaleRun, "task.complete", { "task": "a", "run": first });
}

#[test]
fn an_attempt_takes_no_more_runs_rather_than_forget_one() {
    let mut sim = Sim::of(&["a"]);
    sim.claim("a");
    let mut report = |run: usize| sim.event(PLAIN, "a", ("d", &json!(run.to_string())), "running");
    // Each ends the one before it.
    assert!((0..=ENDED_RUNS).all(&mut report));
    assert_eq!([ENDED_RUNS + 1, 0, 1, ENDED_RUNS].map(report), [false, false, false, true]);
}

/// Gives the list a past that would take too long to live through.
fn replay(sim: &mut Sim, changes: impl Iterator<Item = Change>) {
    let revision = sim.revision() + 1;
    sim.journal.push(Revision { revision, changes: changes.collect(), ..Revision::default() });
    sim.engine.load(sim.at(revision));
}

#[test]
fn the_oldest_key_makes_way_and_its_run_stays_out() {
    for (keys, bytes) in [(KEYS, 0), (256, KEYS_BYTES / 256)] {
        let mut sim = Sim::of(&["a"]);
        let answer = |key: String, bytes| {
            // Zeros take no memory until they are written.
            let json = String::from_utf8(vec![0; bytes]).unwrap();
            Change::Answer(Arc::new(Answer {
                key: key.into(),
                at: Time::default(),
                fingerprint: 0,
                json,
            }))
        };
        replay(&mut sim, (0..keys).map(|key| answer(key.to_string(), bytes)));
        refused!(sim, Conflict, "task.hold", { "task": "a", "key": "0" });
        let run = sim.claim("a");
        ok!(sim, "task.release", { "task": "a", "run": run, "key": "new" });
        refused!(sim, Conflict, "task.hold", { "task": "a", "key": "1" });
        sim.claim("a");
        refused!(sim, StaleRun, "task.release", { "task": "a", "run": run, "key": "0" });
    }
}

#[test]
fn a_key_lasts_a_day_and_its_run_stays_out() {
    let mut sim = Sim::of(&["a"]);
    let release = json!({ "task": "a", "run": sim.claim("a"), "key": "k" });
    let first = ok!(sim, "task.release", release);
    sim.next_with(json!({ "lease_ms": 0 }));
    sim.pass(KEY_AGE.as_millis() as u64);
    assert_eq!(ok!(sim, "task.release", release), first);
    sim.pass(1);
    refused!(sim, StaleRun, "task.release", release);
}

#[test]
fn removed_ids_are_forgotten_and_their_runs_stay_out() {
    let mut sim = Sim::of(&["T1", "named", &format!("T{}", 2 * REMOVED_IDS)]);
    for id in ["T1", "named"] {
        sim.claim(id);
        ok!(sim, "task.remove", { "task": id, "force": true });
    }
    replay(&mut sim, (2..2 * REMOVED_IDS).map(|n| Change::Removed(format!("T{n}").into(), 1)));
    ok!(sim, "list.get", {});
    let snapshot = sim.engine.list().snapshot();
    let removed = snapshot.changes.iter().filter(|change| matches!(change, Change::Removed(..)));
    assert_eq!(removed.count(), REMOVED_IDS + 1);

    *sim.journal.last_mut().unwrap() = snapshot.clone();
    let mut list = tasklane_core::List::new("list".into());
    list.replay(snapshot);
    sim.engine.load(list);
    let new =
        sim.add(json!([{ "id": "T1" }, { "id": "named" }, { "id": "other" }, { "title": "t" }]));
    for (id, attempt) in new["ids"].as_array().unwrap().iter().zip([2, 2, 1, 1]) {
        assert_eq!(
            ok!(sim, "task.claim", { "agent": "w", "task": id })["task"]["attempt"],
            attempt
        );
    }
    let mut late = event(json!("old"), json!("d"), "running");
    late["metadata"] =
        json!({ "pi.todo/list-id": "list", "pi.todo/task-id": "T1", "tasklane/attempt": "1" });
    assert_eq!(ok!(sim, "agent.lifecycle", late)["applied"], false);
}

#[test]
fn history_goes_once_it_is_too_large_or_too_old_and_undo_looks_only_so_far() {
    let floor = |journal_bytes, age: u128| {
        let second = Checkpoint { revision: 1, journal_bytes, ..Checkpoint::default() };
        let (head, now) = (1 + HISTORY_REVISIONS_MIN, Time::from_millis(age as i64));
        new_floor(&[Checkpoint::default(), second], head, now, HISTORY_AGE)
    };
    let age = HISTORY_AGE.as_millis();
    assert_eq!(floor(HISTORY_BYTES, age), None);
    assert_eq!([floor(HISTORY_BYTES + 1, age), floor(HISTORY_BYTES, age + 1)], [Some(1); 2]);

    let finds = |back: usize| {
        let by = |n| (n == back).then(|| "ada".into());
        let revisions =
            (1..).map(|n| Ok::<_, Error>(Revision { by: by(n), ..Revision::default() }));
        last_edit(Some("ada"), revisions).unwrap().is_some()
    };
    assert_eq!([UNDO_REACH, UNDO_REACH + 1].map(finds), [true, false]);
}

#[test]
fn the_protocols_page_has_these_values() {
    let page = include_str!("../../../../docs/protocol.md");
    let section = page.split_once("\n## Limits").unwrap().1.split("\n## ").next().unwrap();
    let words: Vec<String> = section.split_whitespace().map(|word| word.replace(',', "")).collect();
    let amount = |(at, word): (usize, &String)| {
        let unit = words
            .get(at + 1)
            .and_then(|unit| ["KiB", "MiB", "GiB"].iter().position(|u| unit.starts_with(u)));
        let number: usize = word.trim_end_matches([';', '.']).parse().ok()?;
        Some(number << unit.map_or(0, |power| 10 + 10 * power))
    };
    let stated: Vec<usize> = words.iter().enumerate().filter_map(amount).collect();
    let days = |age: std::time::Duration| age.as_secs() as usize / 86_400;
    #[rustfmt::skip]
    assert_eq!(stated, [
        FRAME_BYTES, REQUEST_BYTES, TASKS, PHASES, BATCH_EDITS, REVIEWS, TITLE_CHARS, NAME_CHARS, TEXT_BYTES,
        ENTRIES, ENTRIES_BYTES, ATTEMPT_FILES, ATTEMPT_DENIALS, PATH_BYTES, METADATA_DEPTH, PATH_DEPTH,
        PAGE, ENTRIES, MESSAGES, WAITERS, RECOVERIES,
        // The bare numbers are the daemon's own ways of counting.
        WATCHES_PER_CONNECTION, WAITING_BYTES, 768, AWAITED_LISTS, CONNECTIONS, 64, 16, 17,
        REQUESTS_IN_FLIGHT, 256 << 10, UNREAD_BYTES / 2, UNREAD_BYTES, BUFFERED_BYTES, 64 << 10,
        KEYS, KEYS_BYTES, PAST_ATTEMPTS, PAST_ATTEMPTS, GUIDANCE, GUIDANCE_BYTES,
        INPUTS, INPUTS_BYTES, INPUTS_STEPS, ENDED_RUNS, REMOVED_IDS,
        days(HISTORY_AGE), HISTORY_BYTES as usize, HISTORY_REVISIONS_MIN as usize, UNDO_REACH,
    ]);
}
