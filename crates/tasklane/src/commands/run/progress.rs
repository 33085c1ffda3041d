//! What a run shows while it lasts: live lines on a terminal, and plain ones anywhere else.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use parking_lot::Mutex;
use tasklane_client::{Connection, Paths, on};
use tasklane_core::Text;
use tasklane_core::protocol::{Describe, Hello, TaskView};
use tasklane_runner::{Ending, Event, Halt, Options, Step, Stream, Worker};

use crate::context::Context;
use crate::words::{self, BAD, BUSY, FAINT, GOOD, NEEDY};

const TICK: Duration = Duration::from_millis(250);
/// Of a failure that is shown at length.
const TAIL_LINES: usize = 10;

pub struct Progress {
    live: Option<Live>,
    is_silent: bool,
    echoes: bool,
    waits_out_storms: bool,
    tally: Mutex<Tally>,
}

/// What this runner did.
#[derive(Clone)]
pub struct Tally {
    pub done: usize,
    failed: usize,
    refunded: usize,
    /// What one slot would have had to do: no waits for others, and no attempts that were given back.
    pub work: Duration,
    pub began: Instant,
    /// The last reason for which every attempt failed.
    pub storm: Option<String>,
    pub check_failed_before: bool,
}

impl Tally {
    /// Those that count against their tasks.
    pub fn failed_attempts(&self) -> usize {
        self.failed.saturating_sub(self.refunded)
    }
}

struct Live {
    screen: MultiProgress,
    bar: ProgressBar,
    slots: Mutex<Vec<Option<ProgressBar>>>,
    paths: Paths,
    list: Text,
}

impl Progress {
    pub fn new(context: &Context, options: &Options, verbose: bool) -> Self {
        let target = ProgressDrawTarget::stdout();
        let is_live =
            io::stdout().is_terminal() && !target.is_hidden() && !context.json && !verbose;
        let live = is_live.then(|| {
            let screen = MultiProgress::with_draw_target(target);
            let bar = screen.add(
                ProgressBar::new(1).with_style(style("{bar:24} {elapsed_precise}  {wide_msg}")),
            );
            let slots = Mutex::new(vec![None; options.slots.get()]);
            Live { screen, bar, slots, paths: context.paths.clone(), list: context.list.clone() }
        });
        let is_plain = options.workers().map(Worker::agent).all(|agent| agent.is_none());
        let tally = Tally {
            done: 0,
            failed: 0,
            refunded: 0,
            work: Duration::ZERO,
            began: Instant::now(),
            storm: None,
            check_failed_before: false,
        };
        Self {
            echoes: verbose || (is_plain && live.is_none()),
            waits_out_storms: options.patience.is_some_and(|patience| !patience.limit.is_zero()),
            is_silent: context.json,
            tally: tally.into(),
            live,
        }
    }

    pub fn observe(&self, event: Event) {
        match event {
            Event::Began { slot, task } => match &self.live {
                Some(live) => live.begin(slot, &format!("{} {}", task.spec.id, task.spec.title)),
                None => self.say_of(slot, task, BUSY, "● start", &task.spec.title),
            },
            Event::Step { slot, step } => self.live.iter().for_each(|live| live.step(slot, step)),
            Event::Printed { slot, step, stream, bytes } => match (&self.live, stream) {
                (Some(live), _) => live.print(slot, bytes),
                _ if !self.echoes || step != Step::Working => {}
                (None, Stream::Output) if !self.is_silent => echo(io::stdout().lock(), bytes),
                (None, _) => echo(io::stderr().lock(), bytes),
            },
            Event::Ended { slot, task, ending, took, queued } => {
                if !matches!(ending, Ending::Released(_)) {
                    self.tally.lock().work += took.saturating_sub(queued);
                }
                self.end(slot, task, ending, took);
            }
            Event::Refunded { task, failures } => {
                self.tally.lock().refunded += failures;
                self.say(&format!(
                    "{task} is reopened, with {} taken back.",
                    words::count(failures, "failure")
                ));
            }
            Event::Storm(reason) => {
                self.tally.lock().storm = Some(reason.into());
                let what = if self.waits_out_storms {
                    "Backing off, to try again with one slot"
                } else {
                    "Starting no more"
                };
                self.warn(
                    &format!("Every attempt is failing, which costs the tasks nothing. {what}:"),
                    reason,
                );
            }
            Event::Remark(remark) => self.say(&words::line(remark)),
        }
    }

    fn end(&self, slot: usize, task: &TaskView, ending: &Ending, took: Duration) {
        let mut tally = self.tally.lock();
        tally.done += usize::from(matches!(ending, Ending::Done));
        tally.failed += usize::from(matches!(ending, Ending::Failed(_) | Ending::Exhausted(_)));
        drop(tally);
        let (style, word, detail) = match ending {
            Ending::Done => {
                (GOOD, "✓ done", format!("{} ({})", task.spec.title, words::duration(took)))
            }
            Ending::Failed(why) => {
                (BAD, "× failed", format!("attempt {}: {why}", task.state.attempt))
            }
            Ending::Exhausted(why) | Ending::Held(why) => (NEEDY, "! on hold", why.clone()),
            Ending::Released(why) => (NEEDY, "○ released", why.clone()),
            Ending::TakenAway(why) => (NEEDY, "○ stopped", why.clone()),
            Ending::CutShort(why) => (BAD, "× error", why.clone()),
        };
        self.live.iter().for_each(|live| live.end(slot));
        self.say_of(slot, task, style, word, detail.lines().next().unwrap_or_default());
    }

    pub fn warn_of_check(&self, failure: &str) {
        self.tally.lock().check_failed_before = true;
        self.warn(
            "The check fails before any work, so no task can be completed until one mends that:",
            failure,
        );
    }

    pub fn tell_of_halt(&self, halt: Halt, is_ctrl_c: bool) {
        self.say(match halt {
            Halt::Drain => {
                "Finishing what is running. Ctrl-C again stops it, and releases its tasks."
            }
            Halt::Stop if is_ctrl_c => "Stopping what is running. Ctrl-C again kills it.",
            Halt::Stop => "Stopping what is running. What has not ended in 5 s is killed.",
            Halt::No | Halt::Kill => "Killing what is running.",
        });
    }

    /// Keeps the bar up to date. It is of the whole list, on which others may be working too.
    pub fn while_counting<T>(&self, work: impl FnOnce() -> T) -> T {
        let (_until_dropped, dropped) = mpsc::channel::<()>();
        if let Some(Live { bar, paths, list, .. }) = &self.live {
            bar.reset_elapsed();
            let (bar, list, mut connection) =
                (bar.clone(), on(list), Connection::new(paths.clone(), Hello::default()));
            // Not waited for, as it may itself be waiting for a daemon that was stopped.
            std::thread::spawn(move || {
                while dropped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                    if let Ok(list) = connection.call(&list, &Describe { at: None }) {
                        bar.set_length(list.counts.total() as u64);
                        bar.set_position((list.counts.total() - list.counts.open()) as u64);
                        bar.set_message(words::tally(&list));
                    }
                }
            });
        }
        self.live.iter().for_each(|live| live.end(1));
        self.tally.lock().began = Instant::now();
        work()
    }

    pub fn finish(self) -> Tally {
        if let Some(live) = &self.live {
            live.end(1);
            live.bar.finish_and_clear();
            _ = live.screen.clear();
            live.screen.set_draw_target(ProgressDrawTarget::hidden());
        }
        self.tally.into_inner()
    }

    fn warn(&self, headline: &str, failure: &str) {
        self.say(&format!("{NEEDY}{headline}{NEEDY:#}\n  {}", words::block(&abridged(failure), 2)));
    }

    fn say_of(
        &self,
        slot: usize,
        task: &TaskView,
        style: anstyle::Style,
        word: &str,
        detail: &str,
    ) {
        let rest = words::fit(format!("{:<4} {detail}", task.spec.id).trim_end(), 16);
        self.say(&format!("{FAINT}[{slot}]{FAINT:#} {style}{word:<10}{style:#} {rest}"));
    }

    fn say(&self, text: &str) {
        let write = || _ = anstream::stdout().write_all(format!("{text}\n").as_bytes());
        match &self.live {
            Some(live) => live.screen.suspend(write),
            None if self.is_silent => {}
            None => write(),
        }
    }
}

impl Live {
    fn begin(&self, slot: usize, label: &str) {
        let line = ProgressBar::no_length()
            .with_style(style("{prefix:36!} {elapsed:>4}  {wide_msg:.dim}"));
        let line = self
            .screen
            .insert_before(&self.bar, line.with_prefix(format!("[{slot}] {}", words::line(label))));
        line.enable_steady_tick(2 * TICK);
        self.slots.lock()[slot - 1] = Some(line);
    }

    fn step(&self, slot: usize, step: Step) {
        if self.slots.lock()[slot - 1].is_none() {
            self.begin(slot, "On the untouched tree");
        }
        self.print(
            slot,
            match step {
                Step::SettingUp => b"setting up",
                Step::Working => b"working",
                Step::Queued => b"waiting for its turn to be checked",
                Step::Checking => b"checking",
            },
        );
    }

    fn print(&self, slot: usize, bytes: &[u8]) {
        let mut lines = bytes.rsplit(|byte| b"\r\n".contains(byte)).map(words::output);
        if let Some((line, last)) =
            self.slots.lock()[slot - 1].as_ref().zip(lines.find(|line| !line.trim().is_empty()))
        {
            line.set_message(words::line(&tasklane_core::excerpt(last.trim(), 300)));
        }
    }

    fn end(&self, slot: usize) {
        if let Some(line) = self.slots.lock()[slot - 1].take() {
            line.finish_and_clear();
            self.screen.remove(&line);
        }
    }
}

/// Its first line, and its last few.
pub fn abridged(failure: &str) -> String {
    let lines: Vec<&str> = failure.lines().collect();
    [
        &lines[..1.min(lines.len())],
        &lines[lines.len().saturating_sub(TAIL_LINES).max(1).min(lines.len())..],
    ]
    .concat()
    .join("\n")
}

fn echo(mut to: impl Write + IsTerminal, bytes: &[u8]) {
    _ = if to.is_terminal() {
        to.write_all(words::output(bytes).as_bytes())
    } else {
        to.write_all(bytes)
    };
    _ = to.flush();
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is ours")
}
