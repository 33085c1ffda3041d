//! `--notify`: the user's own command, run when a person is needed and at the end.

use std::collections::HashSet;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};

use itertools::Itertools;
use parking_lot::Mutex;
use tasklane_client::Connection;
use tasklane_core::protocol::Hello;
use tasklane_core::{Error, Text};
use tasklane_runner::{Event, Options};

use super::progress::abridged;
use super::summary::{Summary, needs};
use crate::context::Context;
use crate::exit::{Exit, Result};

/// A command that takes longer is not waited for.
const PATIENCE: Duration = Duration::from_secs(30);
/// Between two looks at the list, however many attempts end.
const LOOK_PAUSE: Duration = Duration::from_millis(200);

pub struct Notifier<'a> {
    command: Option<String>,
    options: &'a Options,
    context: Mutex<Context>,
    /// `true` says that the list may have changed, and `false` that the run has ended.
    nudges: (SyncSender<bool>, Mutex<Receiver<bool>>),
    storm: Mutex<Option<String>>,
}

impl<'a> Notifier<'a> {
    pub fn new(context: &Context, options: &'a Options, command: Option<String>) -> Self {
        let (sender, receiver) = mpsc::sync_channel(1);
        let nudges = (sender, receiver.into());
        Self {
            command,
            options,
            context: context.for_another_thread().into(),
            nudges,
            storm: Mutex::default(),
        }
    }

    pub fn observe(&self, event: &Event) {
        match event {
            Event::Storm(reason) => *self.storm.lock() = Some(abridged(reason)),
            Event::Ended { .. } => _ = self.nudges.0.try_send(true),
            _ => {}
        }
    }

    /// Tells of each need once. Those that were there at the start are known to whoever started it.
    pub fn while_watching<T>(&self, work: impl FnOnce() -> T) -> T {
        if self.command.is_none() {
            return work();
        }
        let look = || {
            let mut context = self.context.lock();
            // A daemon that has been stopped is not waited for.
            context.connection.deadline = Some(Instant::now());
            needs(&mut context, self.options).ok()
        };
        self.watch_list();
        let mut known: HashSet<Text> = look().into_iter().flatten().map(|need| need.task).collect();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let nudges = self.nudges.1.lock();
                while nudges.recv() == Ok(true) {
                    if let Some(reason) = self.storm.lock().take() {
                        self.run("failing", &format!("Every attempt is failing: {reason}"));
                    }
                    if let Some(needs) = look() {
                        let new = needs
                            .iter()
                            .filter(|need| !known.contains(&need.task))
                            .map(|need| &need.reason)
                            .join("\n");
                        known = needs.into_iter().map(|need| need.task).collect();
                        if !new.is_empty() {
                            self.run("needed", &new);
                        }
                    }
                    std::thread::sleep(LOOK_PAUSE);
                }
            });
            let result = work();
            _ = self.nudges.0.send(false);
            result
        })
    }

    /// Others' changes make needs too.
    fn watch_list(&self) {
        let mut context = self.context.lock();
        let since = context.describe(None).ok().map(|list| list.unwrap_or_default().revision);
        let mut connection = Connection::new(context.paths.clone(), Hello::default());
        let (list, nudges) = (context.list.clone(), self.nudges.0.clone());
        // Not waited for, as it lasts until the process ends.
        std::thread::spawn(move || {
            connection.follow(&list, since, |_| {
                _ = nudges.try_send(true);
                Ok::<_, Error>(())
            })
        });
    }

    pub fn finish(&self, summary: &Result<Summary>) {
        match summary {
            Ok(summary) => self
                .run(if summary.is_finished() { "finished" } else { "stopped" }, &summary.headline),
            Err(Exit::Refused(error)) => self.run("stopped", &error.message),
            Err(_) => {}
        }
    }

    /// The message may have a task's text in it, so it is only ever a variable.
    fn run(&self, event: &str, message: &str) {
        let Some(script) = &self.command else { return };
        let message = crate::words::model::split(message, 4_000).0.replace('\0', "");
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]).stdin(Stdio::null()).stdout(std::io::stderr());
        command
            .env("TASKLANE_EVENT", event)
            .env("TASKLANE_MESSAGE", message)
            .env("TASKLANE_LIST", &*self.options.list);
        let (sender, status) = mpsc::channel();
        std::thread::spawn(move || sender.send(command.status()));
        match status.recv_timeout(PATIENCE) {
            Ok(Ok(status)) if status.success() => {}
            Ok(Ok(status)) => eprintln!("The command of --notify ended with {status}."),
            Ok(Err(error)) => eprintln!("The command of --notify cannot be run: {error}."),
            Err(_) => eprintln!("The command of --notify is still running."),
        }
    }
}
