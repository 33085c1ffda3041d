//! The board. This thread only draws and takes keys, so it never waits for the daemon.
//!
//! A `Place` says what to look at, the `courier` fetches that as a `Sight`, `screens` lays it out as
//! panes of rows, and `draw` paints them. `keys` turns a key into a move or an `Action`.

mod action;
mod app;
mod courier;
mod draw;
mod editor;
mod keys;
mod screens;
mod sight;
mod terminal;
#[cfg(test)]
mod tests;
mod view;

use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use crate::context::Context;
use crate::exit::Result;
use app::{App, Effect};
use courier::{Courier, Report};
use sight::Screen;
use terminal::{Input, Terminal};

/// The clock's beat.
const TICK: Duration = Duration::from_secs(1);

enum Message {
    Input(Input),
    Report(Box<Report>),
    Quit,
}

pub fn run(context: &mut Context) -> Result {
    let has_list = context.is_list_named || context.describe(None)?.is_some();
    context.connection.close();
    let mut app = App::new(context.list.clone(), SystemTime::now().into());
    if has_list {
        app.open(context.list.clone(), Screen::Kanban);
    }
    let (sender, messages) = mpsc::channel();
    let mut courier = Courier::start(context.for_another_thread(), sender.clone());
    let mut terminal = Terminal::take(sender)?;
    loop {
        courier.look_at(app.wish());
        terminal.draw(|frame| draw::draw(frame, &mut app))?;
        let message = messages.recv_timeout(2 * TICK);
        app.now = SystemTime::now().into();
        match message {
            Ok(Message::Input(input)) => match keys::handle(&mut app, &input.event) {
                Some(Effect::Act(list, action)) => courier.act(list, action),
                Some(Effect::Edit(mut draft)) => {
                    let edited = terminal.lend(|| draft.edit())?;
                    app.edited(*draft, edited)
                        .into_iter()
                        .for_each(|(list, action)| courier.act(list, action));
                }
                Some(Effect::Quit) => return Ok(()),
                None => {}
            },
            Ok(Message::Report(report)) => app.take(*report),
            Ok(Message::Quit) => return Ok(()),
            Err(_) => {}
        }
    }
}
