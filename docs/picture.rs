//! Makes the README's picture, from the real board at work on the example plan:
//! `cargo build && cargo run --example picture > docs/board.svg`.

#[allow(dead_code, reason = "shared with the tests")]
#[path = "../tests/support/screen.rs"]
mod screen;

use std::process::Command;
use std::time::Duration;

use anstyle::{Ansi256Color, Effects, Style};
use anstyle_svg::{Term, WIN10_CONSOLE};
use itertools::Itertools;
use screen::Screen;

const COLUMNS: u16 = 104;
const ROWS: u16 = 23;
const SCENE: &str = r#"
    tasklane import "$0"
    tasklane edit 'Tag the release' --needs-approval
    tasklane add 'Choose a domain name'
    claim() { tasklane --as "$1" claim "$2" --lease 0; sleep "$3"; }
    claim claude/1 T1 0; tasklane done T1 --force
    claim claude/1 T2 0; tasklane done T2 --force
    claim claude/1 T4 0; tasklane hold T4 --force -m 'Should links to localhost be refused?'
    claim codex/1 T3 4
    claim claude/1 T5 3"#;

fn main() {
    let (home, example) = (tempfile::tempdir().unwrap(), std::env::current_exe().unwrap());
    let path = format!("{}:/usr/bin:/bin", example.ancestors().nth(2).unwrap().display());
    let shell = |script: &str| {
        let mut shell = Command::new("sh");
        shell.args([
            "-ec",
            script,
            concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/example-plan.md"),
        ]);
        shell
            .env("PATH", &path)
            .env("TASKLANE_HOME", home.path())
            .env("TASKLANE_LIST", "link-shortener");
        shell
    };
    let scene = shell(SCENE).output().unwrap();
    let mut board = Screen::open(&shell("exec tasklane board"), COLUMNS, ROWS);
    board.sees("Needs you").read(Duration::from_millis(200));
    let picture = (0..ROWS).map(|row| styled(board.shown.screen(), row)).join("\n");
    drop(board);
    shell("tasklane stop").output().unwrap();
    assert!(scene.status.success(), "{}", String::from_utf8_lossy(&scene.stderr));
    print!("{}", Term::new().palette(WIN10_CONSOLE).render_svg(&picture));
}

/// A row's cells, each with its style.
fn styled(screen: &vt100::Screen, row: u16) -> String {
    let cell = |cell: &vt100::Cell| {
        let colour = match cell.fgcolor() {
            vt100::Color::Idx(index) => Some(Ansi256Color(index).into()),
            _ => None,
        };
        let effects = Effects::new()
            .set(Effects::BOLD, cell.bold())
            .set(Effects::DIMMED, cell.dim())
            .set(Effects::INVERT, cell.inverse());
        let style = Style::new().fg_color(colour).effects(effects);
        (style, if cell.has_contents() { cell.contents().to_owned() } else { " ".into() })
    };
    let cells = (0..COLUMNS).filter_map(|column| screen.cell(row, column)).map(cell);
    let runs = cells.coalesce(|(style, text), next| {
        if style == next.0 { Ok((style, text + &next.1)) } else { Err(((style, text), next)) }
    });
    runs.map(|(style, text)| format!("{style}{text}{style:#}")).collect()
}
