//! What each key and click does.

use ratatui::crossterm::event::{
    Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::layout::Position;
use tasklane_core::Text;
use tasklane_core::model::Status;
use tasklane_core::protocol::TaskView;
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};

use super::action::{Action, Verb};
use super::app::{App, Effect, Prompt, Purpose};
use super::editor::Draft;
use super::screens::ending;
use super::sight::Screen;
use crate::words;

const PAGE: isize = 10;
const NAME_WIDTH: usize = 24;
const ZOOM_MAX: u32 = 16;

pub const HELP: [(&str, &str); 20] = [
    ("↑ ↓ k j", "Move; also PgUp, PgDn, g, G"),
    ("← → h l", "Go to another column"),
    ("Enter", "Open; so does a second click"),
    ("Esc", "Clear the filter, or go back"),
    ("1 2 3", "Columns, tree or timeline"),
    ("z Z", "Zoom the timeline in or out"),
    ("/", "Filter"),
    ("q", "Close the board"),
    ("", ""),
    ("n", "Add a task"),
    ("e", "Edit it in $EDITOR"),
    ("a", "Approve it"),
    ("r", "Reject it"),
    ("H", "Put it on hold"),
    ("o", "Reopen it, with an answer"),
    ("R", "Release it from its worker"),
    ("D", "Drop it"),
    ("+ -", "Raise or lower its priority"),
    ("s", "Steer its worker"),
    ("u", "Undo your last edit"),
];

pub fn handle(app: &mut App, event: &Event) -> Option<Effect> {
    let effect = match event {
        Event::Key(KeyEvent {
            code: KeyCode::Char('c'), modifiers: KeyModifiers::CONTROL, ..
        }) => Some(Effect::Quit),
        Event::Key(_) | Event::Paste(_) if app.prompt.is_some() => answer(app, event),
        Event::Key(key) if (key.modifiers - KeyModifiers::SHIFT).is_empty() => {
            app.notice = None;
            if std::mem::take(&mut app.is_helping) { None } else { press(app, key.code) }
        }
        Event::Mouse(mouse) if app.prompt.is_none() && !app.is_helping => {
            point(app, *mouse);
            None
        }
        _ => None,
    };
    // It would wait for the daemon, and happen when nobody expects it.
    if matches!(effect, Some(Effect::Act(..))) && app.staleness().is_some() {
        app.notice = Some(Err("nothing was sent, as the daemon is away".into()));
        return None;
    }
    effect
}

fn point(app: &mut App, MouseEvent { kind, column, row, .. }: MouseEvent) {
    let pointer = Position::new(column, row);
    match kind {
        MouseEventKind::ScrollDown => app.view.scroll(pointer, 1),
        MouseEventKind::ScrollUp => app.view.scroll(pointer, -1),
        MouseEventKind::Down(MouseButton::Left) if app.view.click(pointer) => open(app),
        _ => {}
    }
}

fn press(app: &mut App, key: KeyCode) -> Option<Effect> {
    use KeyCode::*;
    let list = app.view.target().map_or(&app.view.place.list, |target| &target.list).clone();
    match key {
        Char('q') => match app.drafts.first() {
            None => return Some(Effect::Quit),
            Some(draft) => ask(
                app,
                format!("Your edit of {} is not stored. Quit?", draft.task.spec.id),
                Purpose::Consent(Effect::Quit),
            ),
        },
        Down | Char('j') => app.view.step(1),
        Up | Char('k') => app.view.step(-1),
        PageDown | Char(' ') => app.view.step(PAGE),
        PageUp => app.view.step(-PAGE),
        End | Char('G') => app.view.step(isize::MAX),
        Home | Char('g') => app.view.step(isize::MIN),
        Right | Tab | Char('l') => app.view.cross(1),
        Left | BackTab | Char('h') => app.view.cross(-1),
        Enter => open(app),
        Esc => app.go_back(),
        Char('?') => app.is_helping = true,
        Char('1') => view_as(app, list, Screen::Kanban),
        Char('2') => view_as(app, list, Screen::Tree),
        Char('3') => view_as(app, list, Screen::Timeline),
        Char(zoom @ ('z' | 'Z')) => {
            app.view.zoom =
                app.view.zoom.saturating_add_signed(if zoom == 'z' { 1 } else { -1 }).min(ZOOM_MAX);
            app.lay_out_again();
        }
        Char('/') if !matches!(app.view.place.screen, Screen::Task(_) | Screen::Worker(_)) => {
            let input = Input::new(app.view.place.filter.clone());
            app.prompt =
                Some(Prompt { question: "Filter:".into(), input, purpose: Purpose::Filter });
        }
        Char('n') => ask(
            app,
            format!("New task in {}:", ending(&list, NAME_WIDTH)),
            Purpose::Text(list, Action::Add(Text::default())),
        ),
        Char('u') => ask(
            app,
            format!(
                "Undo your last edit of {}, made here or by a command?",
                ending(&list, NAME_WIDTH)
            ),
            Purpose::Consent(Effect::Act(list, Action::Undo)),
        ),
        Char(letter) => return act(app, list, app.view.target()?.task.clone()?, letter),
        _ => {}
    }
    None
}

fn open(app: &mut App) {
    let elsewhere =
        app.view.target().filter(|target| target.screen != app.view.place.screen).cloned();
    elsewhere.into_iter().for_each(|target| app.open(target.list, target.screen));
}

fn view_as(app: &mut App, list: Text, screen: Screen) {
    match &app.view.place.screen {
        shown if *shown == screen => {}
        shown if shown.is_of_a_revision() => app.switch(screen),
        _ => app.open(list, screen),
    }
}

fn act(app: &mut App, list: Text, task: TaskView, letter: char) -> Option<Effect> {
    let id = task.spec.id.clone();
    let owner = task.state.owner.as_ref().filter(|_| task.state.status == Status::InProgress);
    let ends = owner.map(|owner| format!(", and end the attempt of {owner}")).unwrap_or_default();
    // Only for a task in progress is the change forced. Otherwise a subtask at work refuses it.
    let with_subtasks = owner.map_or(" with any subtasks".into(), |owner| {
        format!(" with any subtasks, and end all their attempts ({owner})")
    });
    let on = |verb| Action::On(task.clone().into(), verb, Text::default());
    let consent = |verb| Purpose::Consent(Effect::Act(list.clone(), on(verb)));
    let (question, purpose) = match letter {
        'a' => return Some(Effect::Act(list, on(Verb::Approve))),
        '+' | '-' => {
            let priority = task.spec.priority.saturating_add(if letter == '+' { 1 } else { -1 });
            return Some(Effect::Act(list, on(Verb::Prioritise(priority))));
        }
        'e' => {
            let draft = match app.drafts.iter().position(|draft| draft.is_of(&list, &id)) {
                Some(kept) => app.drafts.remove(kept).resume(task),
                None => Draft::of(list, task),
            };
            return Some(Effect::Edit(draft.into()));
        }
        'r' => (format!("Reject {id}? Why:"), Purpose::Text(list, on(Verb::Reject))),
        'H' => (format!("Hold {id}{with_subtasks}? Why:"), Purpose::Text(list, on(Verb::Hold))),
        'o' => {
            (format!("Reopen {id}{ends}? Tell its worker:"), Purpose::Text(list, on(Verb::Reopen)))
        }
        's' => (format!("To the worker of {id}:"), Purpose::Text(list, on(Verb::Steer))),
        'R' => (format!("Release {id}{ends}?"), consent(Verb::Release)),
        'D' => (
            format!("Drop {id}{with_subtasks}? What depends on it goes ahead."),
            consent(Verb::Drop),
        ),
        _ => return None,
    };
    ask(app, question, purpose);
    None
}

fn ask(app: &mut App, question: String, purpose: Purpose) {
    app.prompt = Some(Prompt { question, input: Input::default(), purpose });
}

fn answer(app: &mut App, event: &Event) -> Option<Effect> {
    let Prompt { question, mut input, purpose } = app.prompt.take()?;
    match (purpose, event.as_key_event().map(|key| key.code)) {
        (Purpose::Consent(effect), Some(KeyCode::Char('y' | 'Y'))) => return Some(effect),
        (Purpose::Consent(..), _)
        | (Purpose::Text(..), Some(KeyCode::Esc))
        | (Purpose::Filter, Some(KeyCode::Enter)) => {}
        (Purpose::Filter, Some(KeyCode::Esc)) => app.filter(""),
        (Purpose::Text(list, mut action), Some(KeyCode::Enter)) => {
            if let Action::Add(text) | Action::On(_, _, text) = &mut action {
                *text = input.value().into();
            }
            return Some(Effect::Act(list, action));
        }
        (purpose, _) => {
            match event {
                Event::Paste(text) => words::line(text)
                    .chars()
                    .for_each(|letter| _ = input.handle(InputRequest::InsertChar(letter))),
                _ => _ = input.handle_event(event),
            }
            if matches!(purpose, Purpose::Filter) && input.value() != app.view.place.filter {
                app.filter(input.value());
            }
            app.prompt = Some(Prompt { question, input, purpose });
        }
    }
    None
}
