//! The board, on a pseudo-terminal. Its screens are compared in `crates/tasklane/src/board/tests.rs`.

use rustix::process::Signal;
use rustix::termios::{LocalModes, tcgetattr};
use serde_json::{Value, json};

use crate::support::screen::Screen;
use crate::support::{Home, signal};

const ESCAPE: &str = "\u{1b}";

fn board(home: &Home) -> Screen {
    Screen::open(home.command(&["board"]).env("EDITOR", "sh editor"), 80, 24)
}

fn with_tasks(tasks: Value) -> Home {
    let home = Home::serving();
    home.connect().ok("task.add", json!({ "tasks": tasks }));
    home
}

fn numbered(count: usize) -> Home {
    with_tasks((1..=count).map(|number| json!({ "title": format!("Step {number}") })).collect())
}

#[test]
fn an_approval_reaches_a_waiting_worker() {
    let home = with_tasks(json!([{ "title": "Deploy", "needs_approval": true }]));
    let mut worker = home.worker("night");
    let claim = worker.send("task.claim", json!({ "wait_ms": 600_000, "follow": true }));
    let mut board = board(&home);
    board.sees("▌? T1 Deploy  to approve").press("a");
    assert_eq!(worker.reply(claim)["result"]["task"]["id"], "T1");
    board.sees("▌● T1").sees("night").press("s").sees("To the worker of T1:").press("Slowly\r");
    assert_eq!(worker.notification()["params"]["message"]["text"], "Slowly");
}

#[test]
fn an_empty_board_says_how_to_begin_and_each_key_makes_its_change() {
    let home = Home::serving();
    let mut board = board(&home);
    board.sees("to add a task").press("nFirst\r").sees("▌○ T1");
    board.press("+").sees("▌○ T1 +1").press("HWhich port?\r").sees("▌! T1 First  Which port?");
    board.press("o8080\r").sees("▌○ T1");
    let mut worker = home.worker("w");
    assert_eq!(worker.ok("task.claim", json!({}))["messages"][0]["text"], "8080");

    board
        .sees("▌● T1")
        .press("R")
        .sees("Release T1, and end the attempt of w? [y/N]")
        .press("y")
        .sees("▌○ T1");
    // Anything but `y` says no.
    board.press("D").sees("Drop T1 with").press("\r-").sees("T1 has priority 0");
    board.until("the new revision", |screen| !screen.contents().contains("+1"));
    board.press("Dy").sees("▌× T1").press("uy").sees("Undone: dropped T1").sees("▌○ T1");
    home.ok("edit T1 --needs-approval");
    board.sees("▌? T1").press("rToo risky\r").sees("T1 is rejected (Too risky)");
}

#[test]
fn an_action_is_refused_if_the_task_has_changed_since_it_was_shown() {
    let home = numbered(1);
    let mut board = board(&home);
    board.sees("▌○ T1").press("D").sees("Drop T1 with");
    home.ok("edit T1 --title Changed");
    board.sees("Changed").press("y").sees("revision");
    assert_eq!(home.counts("test"), json!({ "pending": 1 }));
}

#[test]
fn the_selection_follows_its_task_even_off_the_page() {
    let home = numbered(200);
    let mut board = board(&home);
    board
        .sees("▌○ T1 ")
        .press("G")
        .sees("▌○ T50")
        .press("j")
        .sees("▌○ T51")
        .press("j")
        .sees("▌○ T52");
    let done = (1..=120)
        .map(|id| json!({ "method": "task.complete", "params": { "task": format!("T{id}") } }));
    home.connect().ok("list.batch", json!({ "edits": Value::from_iter(done) }));
    board
        .sees("Done 120")
        .sees("▌✓ T52")
        .press("/step 177\r")
        .sees("▌○ T177")
        .press("\r")
        .sees("╭ Task");
    board.press(ESCAPE).sees("Ready 1 of 80");
}

#[test]
fn the_mouse_selects_scrolls_and_opens_and_a_paste_presses_no_key() {
    let home = numbered(5);
    let mut board = board(&home);
    let mouse = |button: u8| format!("{ESCAPE}[<{button};25;8M");
    board.sees("▌○ T1").press(&format!("{ESCAPE}[200~Dy{ESCAPE}[201~"));
    board
        .press(&mouse(0))
        .sees("▌○ T3")
        .press(&mouse(65))
        .sees("▌○ T4")
        .press(&mouse(64))
        .sees("▌○ T3");
    board.press(&mouse(0)).sees("T3  Step 3").sees("added       T3");
    assert_eq!(home.counts("test"), json!({ "pending": 5 }));
}

#[test]
fn an_edit_sends_what_changed_and_a_mistake_loses_no_text() {
    let home = numbered(1);
    home.write("editor", r#"read title; sed -i "s/Step 1/$title/; s/^notes/ntoes/" "$1""#);
    let mut board = board(&home);
    let edit = |board: &mut Screen| {
        _ = board.press("e").until("the editor", |screen| !screen.alternate_screen())
    };
    edit(board.sees("▌○ T1"));
    board.press("Typed\n").sees("line 6: unknown field `ntoes`");

    board.press("+").sees("priority 1").press("q").sees("is not stored. Quit?").press("n");
    home.ok("edit T1 --label theirs --title Meanwhile");
    home.write("editor", r#"read go; cp "$1" shown; sed -i 's/^ntoes/notes/' "$1""#);
    edit(board.sees("Meanwhile"));
    board.press("\n").sees("Edited T1");
    assert!(home.read("shown").starts_with("# Meanwhile, someone set "));
    assert!(home.read("shown").contains(r#"title = "Meanwhile""#));
    let task = home.connect().task("T1");
    assert_eq!((&task["title"], &task["labels"]), (&json!("Typed"), &json!(["theirs"])));
}

#[test]
fn it_says_when_it_is_out_of_date_and_reconnects() {
    let mut home = numbered(1);
    let mut board = board(&home);
    board.sees("▌○ T1");
    home.ok("stop");
    board.sees("Out of date").press("Dy").sees("nothing was sent");
    assert_eq!(home.daemon_pid(), None);
    home.start("1h");
    home.ok("add Later");
    board.sees("Later").sees("▌○ T1").sees("[1 columns]");
}

#[test]
fn escape_sequences_in_tasks_and_logs_stay_inert_and_no_color_is_heeded() {
    let home = with_tasks(
        json!([{ "title": "A \u{1b}[31mred\u{1b}[?1049l title", "notes": "\u{9b}32m\u{1b}]0;x\u{7}" }]),
    );
    home.ok(r#"run -- printf '\033[2J\033[33mlast words\033[?1049l'"#);
    let mut board = Screen::open(home.command(&["board"]).env("NO_COLOR", "1"), 80, 24);
    board.sees("▌✓ T1").press("\r").sees("[31mred").sees("last words");
    let screen = board.shown.screen();
    let mut cells =
        (0..24).flat_map(|row| (0..80).filter_map(move |column| screen.cell(row, column)));
    assert!(screen.alternate_screen() && cells.all(|cell| cell.fgcolor() == vt100::Color::Default));
}

#[test]
fn the_terminal_is_given_back_however_the_board_ends() {
    let home = numbered(1);
    for ending in [Ok("q"), Ok("\u{3}"), Err(Signal::TERM), Err(Signal::HUP), Err(Signal::INT)] {
        let mut board = board(&home);
        board.sees("Step 1");
        match ending {
            Ok(key) => _ = board.press(key),
            Err(sent) => signal(board.child.id(), sent),
        }
        board.until("the shell's screen", |screen| {
            let has_mouse = screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None;
            !(screen.alternate_screen() || screen.hide_cursor() || has_mouse)
        });
        assert!(board.child.wait().unwrap().success());
        assert!(tcgetattr(&board.pty).unwrap().local_modes.contains(LocalModes::ECHO));
    }
    home.run("board").ends(2, "needs a terminal");
}

#[test]
fn a_key_never_acts_on_a_task_that_only_seems_the_same() {
    let home = numbered(2);
    let mut board = board(&home);
    board.sees("▌○ T1").press("D").sees("Drop T1 with");
    home.shell("tasklane delete --yes; tasklane add Risky; tasklane add Safe").ok();
    board.press("y").sees("T1 is another task by now").sees("Safe");

    // Typed ahead of the filter's rows, a key does nothing.
    signal(home.daemon_pid().unwrap(), Signal::STOP);
    board.press("/safe\r+?").sees("╭ Keys").press("?");
    signal(home.daemon_pid().unwrap(), Signal::CONT);
    board.sees("▌○ T2").press("-").sees("T2 has priority -1");
    assert_eq!(home.connect().task("T1")["priority"], Value::Null);
}
