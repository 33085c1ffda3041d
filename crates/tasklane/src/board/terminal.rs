//! Taking the terminal, lending it, and giving it back however the board ends.

use std::io::{self, stdout};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};

use ratatui::Frame;
use ratatui::crossterm::cursor::Show;
use ratatui::crossterm::event::{
    self, DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture,
    Event,
};
use ratatui::crossterm::execute;
use ratatui::crossterm::terminal::{
    EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};
use ratatui::prelude::CrosstermBackend;
use ratatui::style::Color;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::Message;
use crate::options::variable;

pub struct Terminal {
    screen: ratatui::Terminal<CrosstermBackend<io::BufWriter<io::Stdout>>>,
    is_lent: Arc<AtomicBool>,
    has_colour: bool,
}

/// No more is read until this is dropped, so an editor gets all that is typed at it.
pub struct Input {
    pub event: Event,
    _turn: Sender<()>,
}

impl Terminal {
    pub fn take(messages: Sender<Message>) -> io::Result<Self> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            leave();
            report(panic);
            std::process::exit(101);
        }));
        let is_lent = Arc::<AtomicBool>::default();
        let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
        let (lent, quits) = (is_lent.clone(), messages.clone());
        std::thread::spawn(move || {
            // Ctrl-C in an editor is the editor's.
            let is_ours = |signal: &i32| *signal != SIGINT || !lent.load(Ordering::Relaxed);
            signals.forever().filter(is_ours).try_for_each(|_| quits.send(Message::Quit))
        });
        let screen = ratatui::Terminal::new(CrosstermBackend::new(io::BufWriter::new(stdout())))?;
        let terminal = Self { screen, is_lent, has_colour: variable("NO_COLOR").is_none() };
        enter()?;
        std::thread::spawn(move || {
            while let Ok(event) = event::read() {
                let (_turn, over) = mpsc::channel();
                _ = messages.send(Message::Input(Input { event, _turn }));
                _ = over.recv();
            }
            messages.send(Message::Quit)
        });
        Ok(terminal)
    }

    pub fn draw(&mut self, paint: impl FnOnce(&mut Frame)) -> io::Result<()> {
        let paint = |frame: &mut Frame| {
            paint(frame);
            if !self.has_colour {
                frame.buffer_mut().content.iter_mut().for_each(|cell| cell.fg = Color::Reset);
            }
        };
        self.screen.draw(paint).map(drop)
    }

    pub fn lend<T>(&mut self, borrower: impl FnOnce() -> T) -> io::Result<T> {
        self.is_lent.store(true, Ordering::Relaxed);
        leave();
        let result = borrower();
        enter()?;
        // Which also forgets what it thought was on the screen.
        let area = self.screen.size()?.into();
        self.screen.resize(area)?;
        self.is_lent.store(false, Ordering::Relaxed);
        Ok(result)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        leave();
    }
}

/// A paste is marked as one, or its letters would approve and drop tasks.
fn enter() -> io::Result<()> {
    enable_raw_mode()?;
    execute!(stdout(), EnterAlternateScreen, EnableMouseCapture, EnableBracketedPaste)
}

fn leave() {
    _ = execute!(stdout(), DisableBracketedPaste, DisableMouseCapture, LeaveAlternateScreen, Show);
    _ = disable_raw_mode();
}
