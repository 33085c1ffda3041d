//! Random lists and plans, from fixed seeds.

use fastrand::Rng;
use itertools::Itertools;
use serde_json::{Value, json};
use tasklane_core::protocol::TaskView;
use tasklane_plans::export;

use crate::board::Board;

const SEEDS: u64 = 150;

fn awkward(random: &mut Rng) -> String {
    let pieces = [
        "a",
        "b c",
        "\"",
        "'",
        "`",
        "```",
        "[",
        "]",
        "(x)",
        "\n",
        "\r\n- [ ] ",
        "\t",
        "\\",
        "*",
        "_",
        "#",
        "<b>",
        "&amp;",
        "|",
        "1. ",
        "- ",
        ": ",
        "字",
        "\u{a0}",
        "\u{1b}[2J",
        "-->",
        "}",
        ";",
        "Depends on T1",
        "[P]",
        "src/a.rs",
    ];
    let text: String = (0..random.usize(1..6)).map(|_| random.choice(pieces).unwrap()).collect();
    if text.trim().is_empty() { "x".into() } else { text }
}

fn random_list(random: &mut Rng) -> Board {
    let mut board = Board::new();
    let phases = json!([{ "name": "p \"1\"" }, { "name": "empty", "after": ["p \"1\""] }, { "name": "#q", "after": ["empty"] }]);
    board.ok("list.configure", json!({ "goal": awkward(random), "phases": phases, "max_failures": 5, "resources": { "db": 2 } }));
    board.ok("task.add", json!({ "tasks": [{ "title": awkward(random) }] }));
    for _ in 0..30 {
        let task = format!("T{}", random.u8(1..8));
        let fields = [
            ("description", json!(awkward(random))),
            ("notes", json!(awkward(random))),
            ("steps", json!([awkward(random)])),
            ("depends_on", json!([task])),
            ("parent", json!(task)),
            ("phase", json!(random.choice(["p \"1\"", "#q"]))),
            ("group", json!(true)),
            ("needs_approval", json!(true)),
            ("priority", json!(-3)),
            ("role", json!("r")),
            ("paths", json!(["x"])),
            ("metadata", json!({ "k": [0.1, null] })),
            ("review", json!("human")),
        ];
        let mut new: Value = fields.into_iter().filter(|_| random.u8(..5) == 0).collect();
        new["title"] = awkward(random).into();
        let (method, params) = match random.u8(..9) {
            0..4 => ("task.add", json!({ "tasks": [new] })),
            4 => ("task.claim", json!({ "agent": "w" })),
            5 => (
                "task.complete",
                json!({ "task": task, "force": true, "summary": awkward(random) }),
            ),
            6 => ("task.decide", json!({ "task": task, "approve": random.bool() })),
            _ => (
                random.choice(["task.hold", "task.drop"]).unwrap(),
                json!({ "task": task, "reason": awkward(random) }),
            ),
        };
        _ = board.call::<Value>(method, params);
    }
    for task in board.tasks().iter().filter(|task| task.state.owner.is_some()) {
        board.ok("task.release", json!({ "task": task.spec.id, "force": true }));
    }
    board
}

/// Less the history of its claims, and where it was imported from.
fn substance(task: &TaskView) -> Value {
    let mut task = json!(task);
    let history = [
        "revision",
        "attempt",
        "previous_attempts",
        "started_at",
        "finished_at",
        "reopened",
        "source",
        "imported",
    ];
    task.as_object_mut().unwrap().retain(|field, _| !history.contains(&field.as_str()));
    task
}

#[test]
fn json_imports_back_as_an_equal_list() {
    for seed in 0..SEEDS {
        let mut board = random_list(&mut Rng::with_seed(seed));
        let (settings, tasks) = (board.describe().settings, board.tasks());
        let mut copy = Board::of(&export::json(&settings, &tasks));
        assert_eq!(
            copy.tasks().iter().map(substance).collect_vec(),
            tasks.iter().map(substance).collect_vec(),
            "seed {seed}"
        );
        assert_eq!(copy.describe().settings, settings);
    }
}

#[test]
fn text_stays_text_in_markdown() {
    for seed in 0..SEEDS {
        let tasks = random_list(&mut Rng::with_seed(seed)).tasks();
        let words = |tasks: &[TaskView]| {
            let words = tasks.iter().map(|TaskView { spec, .. }| {
                json!([spec.id, spec.title, spec.description, spec.notes, spec.steps, spec.parent])
            });
            words.map(|words| words.to_string()).sorted().collect_vec()
        };
        assert_eq!(
            words(&Board::of(&export::markdown(&Default::default(), &tasks)).tasks()),
            words(&tasks),
            "seed {seed}"
        );
    }
}

#[test]
fn text_stays_text_in_mermaid() {
    let line = regex::Regex::new(r#"^(flowchart TD|  end| +(t\d+|subgraph p\d+ )\["([^"`#<>&;\\\[\]]|#\d+;)+"\]|  [tp]\d+ (-->|-\.->|==>) [tp]\d+)$"#).unwrap();
    for seed in 0..SEEDS {
        let mut board = random_list(&mut Rng::with_seed(seed));
        let diagram = export::mermaid(&board.describe().settings.phases, &board.tasks());
        diagram.lines().for_each(|text| assert!(line.is_match(text), "{text}"));
        assert_eq!(
            diagram.matches("    t").count()
                + diagram
                    .lines()
                    .filter(|text| text.starts_with("  t") && text.ends_with(']'))
                    .count(),
            board.tasks().len()
        );
    }
}

fn random_plan(random: &mut Rng) -> String {
    let (has_ids, mut depth) = (random.bool(), 0);
    let line = |number: usize| {
        let heading = if random.u8(..6) == 0 {
            format!("\n## Part {}\n\n", random.u8(..3))
        } else {
            String::new()
        };
        depth = if heading.is_empty() && number > 1 { random.usize(..=depth + 1) } else { 0 };
        let id = if has_ids { format!("T{number:03} ") } else { String::new() };
        let mark = random.choice([" ", " ", " ", " ", "x", "-"]).unwrap();
        let words = random.choice(["Test", "[P] Test", "[P] Build é", "Ship"]).unwrap();
        let stated = if has_ids && random.u8(..12) == 0 {
            format!(". Depends on T{:03}", random.u8(1..20))
        } else {
            String::new()
        };
        format!("{heading}{}- [{mark}] {id}{words}{stated}\n", "  ".repeat(depth))
    };
    (1..20).map(line).collect()
}

#[test]
fn writing_back_changes_only_marks_and_importing_that_changes_nothing() {
    let mut imported = 0;
    for seed in 0..2 * SEEDS {
        let random = &mut Rng::with_seed(seed);
        let text = random_plan(random).replace('\n', if seed % 3 == 0 { "\r\n" } else { "\n" });
        // Only what it states can make a cycle.
        let stated =
            tasklane_plans::Options { order: tasklane_plans::Order::Stated, ..Default::default() };
        if crate::board::parse(&text, &stated).is_err() {
            continue;
        }
        let mut board = Board::of(&text);
        for _ in 0..random.usize(..25) {
            let free = board
                .tasks()
                .into_iter()
                .filter(|task| task.state.status.is_open() && task.blocked_by.is_empty())
                .collect_vec();
            let Some(task) = random.choice(free) else { break };
            _ = board
                .call::<Value>("task.complete", json!({ "task": task.spec.id, "force": true }));
        }
        let (ticked, revision) = (board.write_back(&text), board.describe().revision);
        assert!(
            text.bytes().zip(ticked.bytes()).all(|(old, new)| old == new || new == b'x')
                && text.len() == ticked.len()
        );
        assert_eq!(
            Board::of(&ticked).column("status").replace("on_hold", "pending"),
            board.column("status").replace("on_hold", "pending"),
            "seed {seed}"
        );
        board.import(&ticked);
        assert_eq!(board.describe().revision, revision, "seed {seed}\n{ticked}");
        imported += 1;
    }
    assert!(imported > SEEDS);
}
