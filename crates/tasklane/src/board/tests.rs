//! Each screen at two sizes, against `snapshots/`. `UPDATE_EXPECT=1 cargo test` writes those anew.

use itertools::Itertools;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::{Event, KeyCode};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tasklane_core::Time;
use tasklane_core::protocol::{Description, Got, TaskView};

use super::app::App;
use super::courier::Report;
use super::sight::{Body, Paged, Screen, Sight, column_of};
use super::{draw, keys};

/// By the local clock, as the board shows it.
fn at(hour: i8, minute: i8) -> Time {
    let time = jiff::civil::date(2026, 1, 15)
        .at(hour, minute, 0, 0)
        .to_zoned_datetime(jiff::tz::TimeZone::system());
    Time::from_millis(time.unwrap().timestamp().as_millisecond())
}

fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn tasks() -> Vec<TaskView> {
    let blocker = json!({ "id": "T3", "title": "Count visits", "status": "in_progress" });
    let tasks = [
        json!({ "title": "Create the project", "status": "completed", "phase": "Build" }),
        json!({ "title": "リンクを保存して短いコードを生成する", "status": "pending", "ready": true, "priority": 2, "phase": "Build", "depends_on": ["T1"] }),
        json!({ "title": "Count visits", "status": "in_progress", "owner": "night/1", "role": "backend", "attempt": 1, "started_at": at(2, 30), "phase": "Build", "depends_on": ["T1"] }),
        json!({ "title": "Serve redirects, and cache those that are asked for most", "status": "pending", "phase": "Ship", "depends_on": ["T3"], "blocked_by": [blocker],
                "failures": 1 }),
        json!({ "title": "Pick a licence", "status": "on_hold", "hold_reason": "MIT or Apache?", "phase": "Ship" }),
        json!({ "title": "Deploy", "status": "awaiting_approval", "phase": "Ship", "depends_on": ["T4"] }),
    ];
    let fill = |(task, number): (Value, u32)| {
        let mut whole = json!({ "id": format!("T{number}"), "ready": false, "blocked_by": [], "revision": 9, "updated_at": at(2, 0) });
        json_patch::merge(&mut whole, &task);
        parse(whole)
    };
    tasks.into_iter().zip(1..).map(fill).collect()
}

fn list(name: &str, outcome: &str, ready: usize, counts: Value) -> Description {
    parse(json!({
        "list": name, "revision": 12, "updated_at": at(2, 30), "counts": counts, "ready": ready, "outcome": outcome,
        "phases": [{ "name": "Build" }, { "name": "Ship", "after": ["Build"] }],
    }))
}

fn links() -> Description {
    list(
        "links",
        "busy",
        1,
        json!({ "completed": 1, "pending": 2, "in_progress": 1, "on_hold": 1, "awaiting_approval": 1 }),
    )
}

fn failed_once() -> Got {
    let failure = json!({
        "attempt": 1, "agent": "night/2", "outcome": "failed", "cause": "check_failed", "reason": "redirects",
        "started_at": at(1, 20), "ended_at": at(2, 0), "kept": [{ "branch": "tasklane-work/T4" }],
    });
    let answer = json!({ "id": 1, "kind": "steer", "text": "Use a 301", "by": "ada", "at": at(2, 10), "kept": true });
    parse(
        json!({ "revision": 12, "task": tasks()[3], "attempts": [failure], "guidance": [answer] }),
    )
}

fn held() -> Vec<Got> {
    let run = json!({ "agent": "night/1", "status": "running", "signals": { "connection": true }, "progress": "running the tests" });
    vec![parse(json!({ "revision": 12, "task": tasks()[2], "runs": [run] }))]
}

/// The newest first.
fn events() -> Vec<tasklane_core::protocol::Event> {
    let events = [
        (at(0, 0), "claimed", "T1", "in_progress", "night/1"),
        (at(0, 10), "claimed", "T2", "in_progress", "night/2"),
        (at(0, 40), "released", "T2", "pending", "night/2"),
        (at(1, 0), "completed", "T1", "completed", "night/1"),
        (at(1, 20), "claimed", "T4", "in_progress", "night/2"),
        (at(2, 0), "failed", "T4", "pending", "night/2"),
        (at(2, 30), "claimed", "T3", "in_progress", "night/1"),
    ];
    let event = |(index, (at, action, id, status, by))| {
        let task = json!({ "id": id, "status": status, "owner": by });
        parse(
            json!({ "list": "links", "revision": index + 6, "at": at, "by": by, "action": action, "changed": 1, "tasks": [task] }),
        )
    };
    events.into_iter().enumerate().rev().map(event).collect()
}

fn page<T>(items: impl IntoIterator<Item = T>) -> Paged<T> {
    Paged { items: items.into_iter().collect(), next: None }
}

fn sight(screen: &Screen) -> Sight {
    let column = |index| page(tasks().into_iter().filter(|task| column_of(task) == index));
    let body = match screen {
        Screen::Overview => {
            let others = [
                list("blog", "finished", 0, json!({ "completed": 8 })),
                list("docs", "busy", 3, json!({ "pending": 3 })),
                list("shop", "stuck", 0, json!({ "completed": 4, "on_hold": 1, "pending": 3 })),
            ];
            return Sight::Overview(page(
                others.into_iter().map(|list| (list, Vec::new())).chain([(links(), held())]),
            ));
        }
        Screen::Kanban => Body::Kanban((0..5).map(column).collect()),
        Screen::Tree => Body::Tree { needs: column(0), tasks: page(tasks()) },
        Screen::Timeline => Body::Timeline { events: events(), running: column(3).items },
        Screen::Worker(name) => Body::Worker { name: name.clone(), held: held() },
        Screen::Task(_) => Body::Task {
            got: failed_once().into(),
            causes: parse(json!([{ "skipped": 0, "reason": "T3 is in progress with night/1" }])),
            history: events()[2..3].into(),
            log: "running 2 tests\ntest redirects ... FAILED".into(),
        },
    };
    Sight::List(links().into(), body)
}

fn screens() -> Vec<(&'static str, App)> {
    let showing = |screen: Screen, sight: Sight| {
        let mut app = App::new("links".into(), at(3, 0));
        app.open("links".into(), screen);
        app.take(Report::Seen(app.wish(), sight));
        app
    };
    let screens = [
        ("overview", Screen::Overview),
        ("columns", Screen::Kanban),
        ("tree", Screen::Tree),
        ("timeline", Screen::Timeline),
        ("task", Screen::Task("T4".into())),
        ("worker", Screen::Worker("night/1".into())),
    ];
    let mut apps = screens
        .map(|(name, screen)| (name, showing(screen.clone(), sight(&screen))))
        .into_iter()
        .collect_vec();
    apps.push(("empty", showing(Screen::Kanban, Sight::Missing)));
    let mut helping = showing(Screen::Kanban, sight(&Screen::Kanban));
    helping.is_helping = true;
    apps.push(("help", helping));
    apps
}

fn drawn(app: &mut App, width: u16, height: u16) -> String {
    let mut terminal = ratatui::Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| draw::draw(frame, app)).unwrap();
    let screen = terminal.backend().to_string();
    screen.lines().map(|line| line.split(" Hidden by multi-width").next().unwrap()).join("\n")
}

#[test]
fn each_screen_is_as_its_snapshot() {
    for (name, mut app) in screens() {
        let both = format!("{}\n\n{}\n", drawn(&mut app, 80, 24), drawn(&mut app, 20, 5));
        expect_test::expect_file![format!(
            "{}/src/board/snapshots/{name}.txt",
            env!("CARGO_MANIFEST_DIR")
        )]
        .assert_eq(&both);
    }
}

#[test]
fn no_key_breaks_it_at_any_size() {
    use KeyCode::*;
    let letters = "jkhlgGzZ/?nDHy語".chars().map(Char);
    let codes = [PageDown, PageUp, Enter, Esc, Esc].into_iter().chain(letters).collect_vec();
    let mut random = fastrand::Rng::with_seed(1);
    for (_, mut app) in screens() {
        for _ in 0..300 {
            keys::handle(&mut app, &Event::Key((*random.choice(&codes).unwrap()).into()));
            app.take(Report::Seen(app.wish(), sight(&app.view.place.screen)));
            let (width, height) = (random.u16(1..90), random.u16(1..16));
            assert_eq!(drawn(&mut app, width, height).lines().count(), usize::from(height));
        }
    }
}
