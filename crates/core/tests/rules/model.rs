//! Random commands, checked after each against a naive reading of the rules that shares no code
//! with them.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use tasklane_core::List;

use crate::ok;
use crate::sim::{PLAIN, Sim, got, tasks_of};

const IDS: [&str; 9] = ["a", "b", "c", "d", "e", "f", "g", "h", "i"];
const PHASES: [&str; 3] = ["p", "q", "r"];
const PATHS: [&str; 6] = ["x", "x/1", "x/2", "x/1/*.rs", "y", "xy"];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: ProptestConfig::default().cases / 4,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Each step has a seed of its own, so that a failure shrinks by leaving steps out.
    #[test]
    fn random_commands_keep_every_invariant(steps in prop::collection::vec(any::<u64>().no_shrink(), 1..250)) {
        check(&steps);
    }
}

fn check(steps: &[u64]) {
    let mut sim = Sim::of(&["a"]);
    let me = sim.connect("me", false);
    let mut seen = vec![Vec::new(), sim.tasks()];
    let mut runs: Vec<(Value, Value)> = Vec::new();
    for &seed in steps {
        let before = Naive::of(&mut sim);
        let (method, params) = command(&mut Rng::with_seed(seed), &runs, sim.revision());
        let revision = sim.revision();
        let result = sim.call(me, method, params.clone());
        let after = Naive::of(&mut sim);
        println!("{method} {params} → {:?}", result.as_ref().map(Value::to_string));
        if sim.revision() > revision {
            assert!(result.is_ok() && sim.revision() == revision + 1);
            seen.push(sim.tasks());
        }
        assert_eq!(seen.last(), Some(&sim.tasks()));
        after.check();
        match result {
            Ok(claimed) if method == "task.claim" => {
                before.check_claim(&params, &got(&claimed));
                runs.extend(claimed.get("run").map(|run| (got(&claimed), run.clone())));
            }
            Ok(reply) if method != "list.restore" && method != "list.undo" => {
                before.check_reported(&after, &reply)
            }
            _ => {}
        }
        let is_live = |(task, run): &&(Value, Value)| {
            sim.call(PLAIN, "run.heartbeat", json!({ "task": task, "run": run })).is_ok()
        };
        let mut live: Vec<&str> =
            runs.iter().filter(is_live).map(|(task, _)| task.as_str().unwrap()).collect();
        live.sort();
        assert_eq!(live, after.running().collect::<Vec<_>>(), "one owner each");
    }

    let mut replayed = List::new("list".into());
    for (revision, tasks) in sim.journal.iter().zip(&seen[1..]) {
        replayed.replay(revision.clone());
        assert_eq!(tasks_of(&replayed), *tasks);
    }
    let mut from_snapshot = List::new("list".into());
    from_snapshot.replay(sim.engine.list().snapshot());
    assert_eq!(
        (tasks_of(&from_snapshot), from_snapshot.summary()),
        (sim.tasks(), replayed.summary())
    );
}

fn some(random: &mut Rng, of: &[&str], max: usize) -> Vec<String> {
    (0..random.usize(..=max)).map(|_| random.choice(of).unwrap().to_string()).collect()
}

fn fields(random: &mut Rng) -> Value {
    let all = [
        ("depends_on", json!(some(random, &IDS, 2))),
        ("parent", json!(some(random, &IDS, 1).pop())),
        ("phase", json!(some(random, &PHASES, 1).pop())),
        ("group", json!(random.u8(..3) == 0)),
        ("needs_approval", json!(random.u8(..3) == 0)),
        ("priority", json!(random.i8(-1..2))),
        ("role", json!(some(random, &["coder"], 1).pop())),
        ("reviews", json!(random.choice(IDS).filter(|_| random.u8(..5) == 0))),
        ("title", json!(random.choice(["One", "Two"]))),
    ];
    let mut fields: Value = all.into_iter().filter(|_| random.u8(..4) == 0).collect();
    fields["paths"] = json!(some(random, &PATHS, 2));
    fields["resources"] = json!(some(random, &["db"], 1));
    fields
}

fn new_task(random: &mut Rng, id: &str) -> Value {
    let mut task = fields(random);
    (task["id"], task["title"]) = (id.into(), "Task".into());
    task["status"] =
        json!(random.choice(["done", "blocked", "rejected"]).filter(|_| random.u8(..6) == 0));
    task
}

fn command(random: &mut Rng, runs: &[(Value, Value)], revision: u64) -> (&'static str, Value) {
    let (task, other, force) =
        (random.choice(IDS).unwrap(), random.choice(IDS).unwrap(), random.bool());
    let (held, run) = random
        .choice(&runs[runs.len().saturating_sub(3)..])
        .cloned()
        .unwrap_or((task.into(), Value::Null));
    match random.u8(..40) {
        0..8 => ("task.add", json!({ "tasks": [new_task(random, task)] })),
        8..12 => {
            let mut patch = fields(random);
            (patch["task"], patch["force"]) = (task.into(), force.into());
            ("task.update", patch)
        }
        12..14 => ("task.depend", json!({ "task": task, "add": [other] })),
        14..20 => ("task.claim", json!({ "roles": some(random, &["coder"], 1) })),
        20 => ("task.claim", json!({ "task": task })),
        21..25 => (
            random.choice(["task.complete", "task.complete", "task.fail", "task.release"]).unwrap(),
            json!({ "task": held, "run": run }),
        ),
        25..30 => {
            let methods = [
                "task.complete",
                "task.hold",
                "task.reopen",
                "task.reopen",
                "task.drop",
                "task.send_back",
            ];
            let method = random.choice(methods).unwrap();
            let why = if method == "task.complete" { "summary" } else { "reason" };
            (method, json!({ "task": task, "force": force, why: "Because" }))
        }
        30 => (
            random.choice(["task.complete", "task.drop", "task.remove"]).unwrap(),
            json!({ "phase": random.choice(PHASES), "force": force }),
        ),
        31 => (
            "task.remove",
            json!({ "task": task, "force": force, random.choice(["cascade", "detach"]).unwrap(): random.bool() }),
        ),
        32 => ("task.decide", json!({ "task": task, "approve": random.u8(..4) > 0 })),
        33 => ("task.move", json!({ "task": task, "before": other })),
        34 => {
            let phases =
                PHASES.map(|name| json!({ "name": name, "after": some(random, &PHASES, 1) }));
            ("list.configure", json!({ "phases": phases }))
        }
        35 => (
            "list.configure",
            json!({ "resources": { "db": random.u8(1..3) }, "max_in_progress": random.choice([None, None, Some(2)]) }),
        ),
        36 => {
            let kept: Vec<&str> = IDS.into_iter().filter(|_| random.u8(..4) > 0).collect();
            (
                "list.replace",
                json!({ "tasks": kept.iter().map(|id| new_task(random, id)).collect::<Value>(), "force": force }),
            )
        }
        37 => ("list.restore", json!({ "at": random.u64(1..=revision), "force": force })),
        38 => ("list.undo", json!({})),
        _ => {
            let edits = (0..3)
                .map(|_| command(random, runs, revision))
                .filter(|(method, _)| method.starts_with("task.") && *method != "task.claim");
            (
                "list.batch",
                json!({ "edits": edits.map(|(method, params)| json!({ "method": method, "params": params })).collect::<Value>() }),
            )
        }
    }
}

/// A list as a client sees it, from which all that is derived is worked out afresh.
struct Naive {
    order: Vec<String>,
    tasks: BTreeMap<String, Value>,
    list: Value,
}

fn strings(value: &Value) -> Vec<&str> {
    value.as_array().into_iter().flatten().map(|item| item.as_str().unwrap()).collect()
}

impl Naive {
    fn of(sim: &mut Sim) -> Self {
        let tasks: Vec<_> = sim
            .tasks()
            .into_iter()
            .map(|task| (task["id"].as_str().unwrap().to_owned(), task))
            .collect();
        Self {
            order: tasks.iter().map(|(id, _)| id.clone()).collect(),
            tasks: tasks.into_iter().collect(),
            list: ok!(sim, "list.get", {}),
        }
    }

    fn ids(&self) -> impl Iterator<Item = &str> {
        self.tasks.keys().map(String::as_str)
    }

    fn is(&self, id: &str, statuses: &[&str]) -> bool {
        self.tasks
            .get(id)
            .is_some_and(|task| statuses.iter().any(|status| task["status"] == *status))
    }

    fn is_open(&self, id: &str) -> bool {
        !self.is(id, &["completed", "abandoned", "rejected"])
    }

    fn running(&self) -> impl Iterator<Item = &str> {
        self.ids().filter(|id| self.is(id, &["in_progress"]))
    }

    /// The task, and all above it.
    fn lineage<'a>(&'a self, id: &'a str) -> Vec<&'a str> {
        let lineage: Vec<&str> =
            std::iter::successors(Some(id), |id| self.tasks[*id]["parent"].as_str())
                .take(99)
                .collect();
        assert!(lineage.len() < 99, "parents form a cycle");
        lineage
    }

    fn phases_before(&self, phase: &str, depth: usize) -> Vec<&str> {
        assert!(depth < 9, "phases form a cycle");
        let declared = self.list["phases"]
            .as_array()
            .unwrap()
            .iter()
            .find(|other| other["name"] == phase)
            .unwrap();
        let after = strings(&declared["after"]);
        after
            .iter()
            .flat_map(|earlier| self.phases_before(earlier, depth + 1))
            .chain(after.clone())
            .collect()
    }

    fn waits_for<'a>(&'a self, id: &'a str) -> BTreeSet<&'a str> {
        let lineage = self.lineage(id);
        let phases = lineage.iter().filter_map(|id| self.tasks[*id]["phase"].as_str());
        let earlier: Vec<&str> = phases.flat_map(|phase| self.phases_before(phase, 0)).collect();
        let is_tied = |other: &&str| {
            self.tasks[*other]["parent"] == id
                || earlier.iter().any(|phase| self.tasks[*other]["phase"] == *phase)
        };
        self.ids()
            .filter(is_tied)
            .chain(lineage.iter().flat_map(|id| strings(&self.tasks[*id]["depends_on"])))
            .collect()
    }

    fn blockers<'a>(&'a self, id: &'a str) -> BTreeSet<&'a str> {
        let bars = |above: &&str| {
            let unapproved = self.tasks[*above]["needs_approval"] == true
                && self.tasks[*above]["approved"] != true;
            self.is(above, &["awaiting_approval", "on_hold", "rejected"])
                || (unapproved && self.is(above, &["abandoned"]))
        };
        let unmet = self
            .waits_for(id)
            .into_iter()
            .filter(|other| !self.is(other, &["completed", "abandoned"]));
        unmet.chain(self.lineage(id).into_iter().skip(1).filter(bars)).collect()
    }

    fn is_ready(&self, id: &str) -> bool {
        self.is(id, &["pending"]) && self.tasks[id]["group"] != true && self.blockers(id).is_empty()
    }

    /// All that the task waits for, however indirectly.
    fn awaits<'a>(&'a self, id: &'a str) -> BTreeSet<&'a str> {
        (0..IDS.len()).fold(self.waits_for(id), |all, _| {
            all.iter().flat_map(|id| self.waits_for(id)).chain(all.clone()).collect()
        })
    }

    fn check(&self) {
        for (id, task) in &self.tasks {
            assert!(!self.awaits(id).contains(&**id), "{id} is in a cycle");
            assert_eq!(task["ready"], self.is_ready(id), "{id}");
            let blockers = self
                .order
                .iter()
                .filter(|other| self.is_open(id) && self.blockers(id).contains(other.as_str()));
            let shown = task["blocked_by"]
                .as_array()
                .unwrap()
                .iter()
                .map(|blocker| blocker["id"].as_str().unwrap());
            assert_eq!(shown.collect::<Vec<_>>(), blockers.collect::<Vec<_>>(), "{id}");
            assert_eq!(task["owner"].is_string(), self.is(id, &["in_progress"]));
            let is_unapproved = task["needs_approval"] == true && task["approved"] != true;
            assert!(
                !(is_unapproved && self.is(id, &["pending", "in_progress"])),
                "{id} got round its approval"
            );
            let has_subtasks = self.tasks.values().any(|other| other["parent"] == **id);
            let is_gathered = task["group"] == true && has_subtasks && self.blockers(id).is_empty();
            assert!(!(is_gathered && self.is(id, &["pending"])), "{id} should have completed");
        }
        for (status, count) in self.list["counts"].as_object().unwrap() {
            assert_eq!(*count, self.ids().filter(|id| self.is(id, &[status])).count());
        }
    }

    fn check_reported(&self, after: &Naive, reply: &Value) {
        let completed: BTreeSet<&str> = strings(&reply["completed"])
            .into_iter()
            .filter(|id| self.tasks.contains_key(*id))
            .collect();
        let became =
            self.ids().filter(|id| !self.is(id, &["completed"]) && after.is(id, &["completed"]));
        assert_eq!(
            completed,
            became.filter(|id| after.tasks[*id]["finished_at"].is_string()).collect()
        );
        assert!(strings(&reply["unblocked"]).iter().all(|id| after.is_ready(id)));
    }

    fn shares_path(&self, one: &str, other: &str) -> bool {
        let prefixes = |id: &str| {
            strings(&self.tasks[id]["paths"])
                .iter()
                .map(|path| format!("{}/", path.trim_end_matches("/*.rs")))
                .collect::<Vec<_>>()
        };
        prefixes(one)
            .iter()
            .any(|a| prefixes(other).iter().any(|b| a.starts_with(b) || b.starts_with(a)))
    }

    fn shares_resource(&self, one: &str, other: &str) -> bool {
        [one, other].iter().all(|id| self.tasks[*id]["resources"].is_array())
    }

    fn is_stopped_by<'a>(&self, id: &str, holders: impl Iterator<Item = &'a str>) -> bool {
        let holders: Vec<&str> = holders.collect();
        let capacity = self.list["resources"]["db"].as_u64().unwrap_or(1) as usize;
        holders.iter().any(|other| self.shares_path(id, other))
            || holders.iter().filter(|other| self.shares_resource(id, other)).count() >= capacity
    }

    /// Whether a higher task bars a lower one depends on whether a claim has passed it over, so
    /// there is a task that the claim must beat, and some that it may not take.
    fn check_claim(&self, claim: &Value, got: &Value) {
        let mut ready: Vec<&str> =
            self.order.iter().map(String::as_str).filter(|id| self.is_ready(id)).collect();
        ready.sort_by_key(|id| -self.tasks[*id]["priority"].as_i64().unwrap_or(0));
        let rank = |id: &str| ready.iter().position(|other| *other == id);
        let has_room = self.list["max_in_progress"]
            .as_u64()
            .is_none_or(|max| (self.running().count() as u64) < max);
        let fits = |id: &str| {
            claim["task"] == id
                || self.tasks[id]["role"]
                    .as_str()
                    .is_none_or(|role| strings(&claim["roles"]).contains(&role))
        };
        if let Some(id) = got.as_str().filter(|id| self.tasks.contains_key(*id)) {
            assert!(has_room && fits(id) && rank(id).is_some());
            assert!(
                !self.is_stopped_by(
                    id,
                    self.running().filter(|other| !self.awaits(other).contains(id))
                ),
                "{id} overlaps"
            );
        } else {
            let is_busy = self.running().count() > 0 || !ready.is_empty();
            let is_open = self.ids().any(|id| self.is_open(id));
            assert_eq!(
                got,
                if is_busy {
                    "busy"
                } else if is_open {
                    "stuck"
                } else {
                    "finished"
                }
            );
        }
        let is_clear = |(index, id): &(usize, &&str)| {
            fits(id)
                && !self.is_stopped_by(id, self.running().chain(ready[..*index].iter().copied()))
        };
        if let Some((best, id)) =
            ready.iter().enumerate().find(is_clear).filter(|_| has_room && claim["task"].is_null())
        {
            assert!(
                got.as_str().and_then(rank).is_some_and(|rank| rank <= best),
                "{id} was free, and the claim got {got}"
            );
        }
    }
}
