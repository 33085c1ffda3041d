//! `--notify`: the user's own command, run when a person is needed and at the end.

use std::collections::HashSet;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process_group};
use tasklane_client::Connection;
use tasklane_core::protocol::Hello;
use tasklane_core::{Error, Text};
use tasklane_runner::Options;
use tasklane_runner::coordinator::Notice;

use super::needs::{Need, needy_tasks};
use super::summary::Summary;
use crate::context::Context;
use crate::exit::{Exit, Result};
use crate::words;

/// A command that takes longer is killed.
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// The pause between two looks at the list, however often it changes.
const LOOK_PAUSE: Duration = Duration::from_millis(200);
const MESSAGE_CHARS: usize = 4_000;

/// Without a command it does nothing.
pub struct Notifier {
    options: Arc<Options>,
    thread: Option<(Sender<News>, JoinHandle<()>)>,
}

enum News {
    ListChanged,
    Outage(String),
    /// With the event and the message to end on, if there are any.
    Over(Option<(&'static str, String)>),
}

struct Watcher {
    script: String,
    context: Context,
    options: Arc<Options>,
    /// The tasks whose needs have been told of, or were there when the user started the run.
    known: HashSet<Text>,
}

impl Notifier {
    pub fn start(context: &Context, options: &Arc<Options>, script: &str) -> Self {
        let options = options.clone();
        if script.is_empty() {
            return Self { options, thread: None };
        }
        let mut watcher = Watcher {
            script: script.into(),
            context: context.for_another_thread(),
            options: options.clone(),
            known: HashSet::new(),
        };
        let (sender, news) = mpsc::channel();
        follow_list(&mut watcher.context, sender.clone());
        _ = watcher.new_needs();
        let thread = std::thread::spawn(move || watcher.serve(&news));
        Self { options, thread: Some((sender, thread)) }
    }

    pub fn observe(&self, notice: &Notice) {
        let Some((sender, _)) = &self.thread else { return };
        let news = match notice {
            Notice::Outage(setback) => News::Outage(format!(
                "Every attempt is failing: {}",
                words::setback(&self.options, setback)
            )),
            Notice::ServiceOutage { outage, pause, fallback, is_new: true } => {
                let pause = words::outage::pause(outage, *pause, fallback.as_ref());
                News::Outage(format!("{pause} {}", outage.said))
            }
            _ => return,
        };
        _ = sender.send(news);
    }

    pub fn finish(self, summary: &Result<Summary>) {
        let Some((sender, thread)) = self.thread else { return };
        let last = match summary {
            Ok(summary) if summary.is_finished() => Some(("finished", summary.headline.clone())),
            Ok(summary) => Some(("stopped", summary.headline.clone())),
            Err(Exit::Refused(error)) => Some(("stopped", error.message.clone())),
            Err(_) => None,
        };
        _ = sender.send(News::Over(last));
        _ = thread.join();
    }
}

/// Others' changes make needs too.
fn follow_list(context: &mut Context, sender: Sender<News>) {
    let since = context.describe(None).ok().map(|list| list.unwrap_or_default().revision);
    let mut connection = Connection::new(context.paths.clone(), Hello::default());
    let list = context.list.clone();
    // It is not waited for, as it lasts until the process ends.
    std::thread::spawn(move || {
        connection.follow(&list, since, |_| {
            _ = sender.send(News::ListChanged);
            Ok::<_, Error>(())
        })
    });
}

impl Watcher {
    fn serve(&mut self, news: &Receiver<News>) {
        while let Ok(first) = news.recv() {
            for item in [first].into_iter().chain(news.try_iter()) {
                match item {
                    News::ListChanged => {}
                    News::Outage(message) => self.notify("failing", &message),
                    News::Over(last) => {
                        self.tell_of_needs();
                        if let Some((event, message)) = last {
                            self.notify(event, &message);
                        }
                        return;
                    }
                }
            }
            self.tell_of_needs();
            std::thread::sleep(LOOK_PAUSE);
        }
    }

    fn tell_of_needs(&mut self) {
        let needs = self.new_needs().unwrap_or_default();
        if !needs.is_empty() {
            self.notify("needed", &needs.iter().map(|need| &need.reason).join("\n"));
        }
    }

    fn new_needs(&mut self) -> Result<Vec<Need>> {
        // A daemon that has been stopped is not waited for.
        self.context.connection.deadline = Some(Instant::now());
        let tasks = needy_tasks(&mut self.context, &self.options)?;
        let new = tasks.iter().filter(|task| !self.known.contains(&task.spec.id));
        let needs = new.map(|task| Need::of(&mut self.context, task)).try_collect()?;
        self.known = tasks.iter().map(|task| task.spec.id.clone()).collect();
        Ok(needs)
    }

    /// The message may have a task's text in it, so it is only ever a variable.
    fn notify(&self, event: &str, message: &str) {
        let message = words::model::split(message, MESSAGE_CHARS).0.replace('\0', "");
        let mut command = Command::new("/bin/sh");
        // In a group of its own it is spared the signals of a terminal that is closing.
        command.args(["-c", &self.script]).process_group(0);
        command.stdin(Stdio::null()).stdout(std::io::stderr());
        command.env("TASKLANE_EVENT", event).env("TASKLANE_MESSAGE", message);
        command.env("TASKLANE_LIST", &*self.options.list);
        if let Err(how) = run_within_limit(command) {
            // The terminal may be gone.
            _ = writeln!(std::io::stderr(), "The command of --notify {how}.");
        }
    }
}

fn run_within_limit(mut command: Command) -> std::result::Result<(), String> {
    let mut child = command.spawn().map_err(|error| format!("cannot be run: {error}"))?;
    let group = Pid::from_child(&child);
    let (sender, exit) = mpsc::channel();
    std::thread::spawn(move || sender.send(child.wait()));
    match exit.recv_timeout(TIME_LIMIT) {
        Ok(Ok(status)) if status.success() => Ok(()),
        Ok(Ok(status)) => Err(format!("ended with {status}")),
        Ok(Err(error)) => Err(format!("cannot be waited for: {error}")),
        Err(_) => {
            _ = kill_process_group(group, Signal::KILL);
            Err(format!("was killed after {} s", TIME_LIMIT.as_secs()))
        }
    }
}
