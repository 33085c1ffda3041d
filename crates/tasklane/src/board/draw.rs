//! Painting: a heading, the panes, and a line for keys, questions and news.

use itertools::Itertools;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Clear, HighlightSpacing, List, Paragraph};
use tasklane_core::model::Status;
use unicode_width::UnicodeWidthStr;

use super::app::{App, Prompt, Purpose};
use super::editor::Draft;
use super::keys::HELP;
use super::screens::{self, Pane, styled};
use super::sight::{Screen, Sight};
use super::view::View;
use crate::words::{self, BAD, FAINT, GOOD, NEEDY, STRONG};

/// A lower screen has no room for a second line of heading, nor for two panes one over the other.
const ROOMY_HEIGHT: u16 = 12;

pub fn draw(frame: &mut Frame, app: &mut App) {
    let area = frame.area();
    app.lay_out(area.width);
    let is_roomy = area.height >= ROOMY_HEIGHT;
    let summary = match &app.view.sight {
        Some((_, Sight::List(list, _))) if is_roomy => Some(screens::summary(list)),
        _ => None,
    };
    let [top, body, bottom] = Layout::vertical([
        Constraint::Length(1 + u16::from(summary.is_some())),
        Constraint::Fill(1),
        Constraint::Length(1),
    ])
    .areas(area);
    frame.render_widget(
        styled(&format!("{}\n{}", heading(app, area.width.into()), summary.unwrap_or_default())),
        top,
    );
    panes(frame, &mut app.view, body, is_roomy);
    match &app.prompt {
        Some(prompt) => question(frame, prompt, bottom),
        None => frame.render_widget(styled(&footer(app)), bottom),
    }
    if app.is_helping {
        help(frame, area);
    }
}

fn heading(app: &App, width: usize) -> String {
    if let Some(staleness) = app.staleness() {
        return format!("{BAD}{}{BAD:#}", words::line(&staleness));
    }
    let place = &app.view.place;
    let tab = |(name, screen)| match place.screen == screen {
        true => format!("{STRONG}[{name}]{STRONG:#}"),
        false => format!("{FAINT} {name} {FAINT:#}"),
    };
    let tabs =
        [("1 columns", Screen::Kanban), ("2 tree", Screen::Tree), ("3 timeline", Screen::Timeline)];
    let tabs = if place.screen.is_of_a_revision() && width >= 60 {
        tabs.map(tab).concat()
    } else {
        String::new()
    };
    let filter = if place.filter.is_empty() {
        String::new()
    } else {
        format!("  /{}", words::line(&place.filter))
    };
    let name = if place.screen == Screen::Overview { "Every list" } else { &place.list };
    let room = width.saturating_sub(textwrap::core::display_width(&tabs) + filter.width() + 1);
    let left = format!("{STRONG}{}{STRONG:#}{NEEDY}{filter}{NEEDY:#}", screens::ending(name, room));
    screens::padded(&left, room + filter.width() + 1) + &tabs
}

fn panes(frame: &mut Frame, view: &mut View, area: Rect, is_roomy: bool) {
    let mut areas = vec![Rect::ZERO; view.panes.len()];
    let strip = view.panes.first().filter(|pane| pane.is_strip);
    let columns = usize::from(strip.is_some())..view.panes.len();
    let strip_height = match strip.map_or(0, |strip| strip.rows.len() as u16) {
        0 => 0,
        _ if !is_roomy => {
            if view.pane == 0 {
                area.height
            } else {
                0
            }
        }
        rows => (rows + 2).min(area.height / 3),
    };
    let [above, below] =
        Layout::vertical([Constraint::Length(strip_height), Constraint::Fill(1)]).areas(area);
    areas.iter_mut().take(1).for_each(|first| *first = above);
    let shown = screens::columns_in(area.width.into(), columns.len());
    let first = (view.pane + 1).saturating_sub(shown).max(columns.start);
    let cells = Layout::horizontal(vec![Constraint::Fill(1); shown]).split(below);
    areas.iter_mut().skip(first).zip(cells.iter()).for_each(|(area, cell)| *area = *cell);

    for (index, (pane, area)) in view.panes.iter().zip(areas).enumerate() {
        let is_focused = index == view.pane;
        let (inner, state) = &mut view.frames[index];
        *inner = border(frame, pane, area, is_focused);
        if pane.is_prose() {
            view.row = view.row.min(pane.rows.len().saturating_sub(inner.height.into()));
            let lines = pane
                .rows
                .iter()
                .skip(view.row)
                .take(inner.height.into())
                .flat_map(|row| row.text.lines.clone());
            frame.render_widget(Paragraph::new(lines.collect_vec()), *inner);
            continue;
        }
        // Selecting nothing would scroll it to the top.
        *state.selected_mut() = is_focused.then_some(view.row);
        let rows = pane.rows.iter().map(|row| {
            let mut text = row.text.clone();
            text.lines.truncate(inner.height.into());
            text
        });
        let list = List::new(rows)
            .highlight_symbol("▌")
            .repeat_highlight_symbol(true)
            .highlight_spacing(HighlightSpacing::Always);
        frame.render_stateful_widget(
            list.highlight_style(Style::reset().reversed()).scroll_padding(1),
            *inner,
            state,
        );
    }
}

/// Returns the room within it.
fn border(frame: &mut Frame, pane: &Pane, area: Rect, is_focused: bool) -> Rect {
    let style = if is_focused { Style::new() } else { Style::new().dim() };
    let title = styled(&pane.title).lines.pop().unwrap_or_default();
    let more = match (&pane.cursor, &pane.next) {
        (None, None) => "",
        (None, Some(_)) => " more ↓ ",
        (Some(_), None) => " more ↑ ",
        (Some(_), Some(_)) => " more ↑↓ ",
    };
    let block = Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(style)
        .title(title.not_dim());
    let block = block.title_bottom(Line::from(more).right_aligned());
    frame.render_widget(&block, area);
    block.inner(area)
}

fn footer(app: &App) -> String {
    let task = app.view.target().and_then(|target| target.task.as_ref());
    let keys = match task.map(|task| task.state.status) {
        Some(Status::AwaitingApproval) => "a approve,r reject,e edit",
        Some(Status::InProgress) => "s steer,R release,H hold",
        Some(Status::Pending) => "e edit,+- priority,H hold,D drop",
        Some(_) => "o reopen,e edit",
        None if app.view.place.screen == Screen::Timeline => "z zoom",
        None => "n new task",
    };
    let key = |hint: &str| {
        hint.split_once(' ')
            .map(|(key, what)| format!("{STRONG}{key}{STRONG:#} {FAINT}{what}{FAINT:#}"))
    };
    let is_shown =
        |draft: &Draft| task.is_some_and(|task| draft.is_of(&app.view.place.list, &task.spec.id));
    let kept = if app.drafts.iter().any(is_shown) { ". `e` goes on with your text" } else { "" };
    match &app.notice {
        Some(Ok(news)) => format!("{GOOD}✓{GOOD:#} {}", words::line(news)),
        Some(Err(why)) => format!("{BAD}×{BAD:#} {}{kept}", words::line(why)),
        None => format!("? help,{keys},Enter open,Esc back,q quit")
            .split(',')
            .filter_map(key)
            .join("  "),
    }
}

fn question(frame: &mut Frame, Prompt { question, input, purpose }: &Prompt, area: Rect) {
    let width = usize::from(area.width);
    let (room, suffix) = if matches!(purpose, Purpose::Consent(..)) {
        (width.saturating_sub(7), " [y/N]")
    } else {
        (width * 4 / 5, "")
    };
    let question = format!("{}{suffix} ", words::cut(&words::line(question), room));
    let [asked, typed] =
        Layout::horizontal([Constraint::Length(question.width() as u16), Constraint::Fill(1)])
            .areas(area);
    let scroll = input.visual_scroll(usize::from(typed.width.saturating_sub(1)));
    frame.render_widget(question.bold(), asked);
    frame.render_widget(Paragraph::new(input.value()).scroll((0, scroll as u16)), typed);
    frame.set_cursor_position((
        typed.x + input.visual_cursor().saturating_sub(scroll) as u16,
        typed.y,
    ));
}

/// In two columns, if the screen is low.
fn help(frame: &mut Frame, area: Rect) {
    let columns = if usize::from(area.height) < HELP.len() + 2 { 2 } else { 1 };
    let rows = HELP.len().div_ceil(columns);
    let area =
        area.centered(Constraint::Length(54 * columns as u16), Constraint::Length(rows as u16 + 2));
    let block = Block::bordered().border_type(BorderType::Rounded).title(" Keys ");
    frame.render_widget(Clear, area);
    frame.render_widget(&block, area);
    let cells = Layout::horizontal(vec![Constraint::Fill(1); columns]).split(block.inner(area));
    for (keys, cell) in HELP.chunks(rows).zip(cells.iter()) {
        let keys = keys
            .iter()
            .map(|(keys, what)| format!(" {STRONG}{keys:8}{STRONG:#} {what}"))
            .join("\n");
        frame.render_widget(styled(&keys), *cell);
    }
}
