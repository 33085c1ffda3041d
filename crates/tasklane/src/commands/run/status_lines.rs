//! The lines that a terminal shows under a run's output: one for each busy slot, and a bar.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::time::Duration;

use anstream::adapter::strip_str;
use anstream::{AutoStream, ColorChoice};
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use parking_lot::Mutex;
use tasklane_client::{Connection, on};
use tasklane_core::protocol::{Describe, Hello};

use crate::context::Context;
use crate::words;

const TICK: Duration = Duration::from_millis(250);

pub struct StatusLines {
    screen: MultiProgress,
    bar: ProgressBar,
    /// By slot. `None` is the line for the steps before any work.
    lines: Mutex<HashMap<Option<usize>, ProgressBar>>,
}

impl StatusLines {
    /// `None` away from a terminal.
    pub fn new(context: &Context) -> Option<Self> {
        let target = ProgressDrawTarget::stdout();
        if !std::io::stdout().is_terminal() || target.is_hidden() {
            return None;
        }
        let screen = MultiProgress::with_draw_target(target);
        let bar = screen.add(
            ProgressBar::new(1)
                .with_style(style("{bar:24} {elapsed_precise}  {wide_msg} {prefix:.dim}")),
        );
        keep_counting(bar.clone(), context);
        Some(Self { screen, bar, lines: Mutex::default() })
    }

    pub fn begin(&self, slot: Option<usize>, label: &str) {
        let line = ProgressBar::no_length()
            .with_style(style("{prefix:36!} {elapsed:>4}  {wide_msg:.dim}"));
        let line = self.screen.insert_before(&self.bar, line.with_prefix(words::line(label)));
        line.enable_steady_tick(2 * TICK);
        self.end(slot);
        self.lines.lock().insert(slot, line);
    }

    /// Shows the last line of this output that is not blank.
    pub fn show(&self, slot: Option<usize>, output: &[u8]) {
        let mut printed = output.rsplit(|byte| b"\r\n".contains(byte)).map(words::output);
        let Some(last) = printed.find(|line| !line.trim().is_empty()) else { return };
        if let Some(line) = self.lines.lock().get(&slot) {
            line.set_message(words::line(&tasklane_core::excerpt(last.trim(), 300)));
        }
    }

    pub fn show_usage(&self, usage: &str) {
        self.bar.set_prefix(usage.to_owned());
    }

    pub fn end(&self, slot: Option<usize>) {
        if let Some(line) = self.lines.lock().remove(&slot) {
            line.finish_and_clear();
            self.screen.remove(&line);
        }
    }

    /// This does not use `suspend`, which panics once the terminal has been closed.
    pub fn print_above(&self, styled: &str) {
        match AutoStream::choice(&std::io::stdout()) {
            ColorChoice::Never => _ = self.screen.println(strip_str(styled).to_string()),
            _ => _ = self.screen.println(styled),
        }
    }

    pub fn finish(&self) {
        self.end(None);
        self.bar.finish_and_clear();
        _ = self.screen.clear();
        self.screen.set_draw_target(ProgressDrawTarget::hidden());
    }
}

/// The bar is of the whole list, on which others may be working too.
fn keep_counting(bar: ProgressBar, context: &Context) {
    let list = on(&context.list);
    let mut connection = Connection::new(context.paths.clone(), Hello::default());
    // It is not waited for, as it may itself be waiting for a daemon that was stopped.
    std::thread::spawn(move || {
        while !bar.is_finished() {
            if let Ok(list) = connection.call(&list, &Describe { at: None }) {
                bar.set_length(list.counts.total() as u64);
                bar.set_position((list.counts.total() - list.counts.open()) as u64);
                bar.set_message(words::tally(&list));
            }
            std::thread::sleep(TICK);
        }
    });
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is ours")
}
