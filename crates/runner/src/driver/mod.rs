//! Carries out the coordinator's commands, and tells it what comes of them.
//!
//! One thread owns the coordinator. The daemon's answers and the ends of jobs reach it on one channel.

mod conversation;
mod daemon;
mod git;
mod jobs;
mod observer;
mod output;
mod programs;
mod sessions;

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use tasklane_client::Paths;
use tasklane_core::Result;
use tasklane_git::Executor;

use self::daemon::Daemon;
use self::git::Git;
use self::jobs::{Jobs, Message, Shared};
pub use self::observer::{Observation, Observer};
use self::programs::{Programs, system_error};
use crate::coordinator::{Command, Conclusion, Coordinator, Event, Halt, Notice, refusal};
use crate::log;
use crate::options::Options;
use crate::process::{Interrupter, Launcher};

/// A runner that follows a list may last for months, so it prunes the logs after this many attempts.
const PRUNE_ATTEMPTS: usize = 256;

pub struct Runner {
    paths: Paths,
    options: Arc<Options>,
    sender: Sender<Message>,
    messages: Receiver<Message>,
}

/// Halts a run from another thread.
pub struct HaltHandle(Sender<Message>);

impl Runner {
    /// Refuses a program that is missing, or a preset that is wrong.
    pub fn new(paths: Paths, options: Arc<Options>) -> Result<Self> {
        options.check_workers(&paths)?;
        paths.create_state()?;
        let (sender, messages) = mpsc::channel();
        Ok(Self { paths, options, sender, messages })
    }

    pub fn halt_handle(&self) -> HaltHandle {
        HaltHandle(self.sender.clone())
    }

    /// When this returns, every process that the run started is gone.
    pub fn run(self, observe: Observer) -> Conclusion {
        let Self { paths, options, sender, messages } = &self;
        let programs = Programs::new(options, paths, observe);
        let mut daemon = Daemon::new(paths, &options.list, &options.name, sender.clone());
        std::thread::scope(|scope| {
            let shared =
                Shared { options, paths, programs: &programs, observe, messages: sender.clone() };
            let mut jobs = Jobs::new(scope, shared);
            let mut coordinator = Coordinator::new(Options::config(options));
            let began = Instant::now();
            let mut attempts = 0_usize;
            scope.spawn(|| log::prune(paths));
            loop {
                for command in coordinator.take_commands() {
                    if let Command::Tell(Notice::Ended(_)) = command {
                        attempts += 1;
                        if attempts.is_multiple_of(PRUNE_ATTEMPTS) {
                            scope.spawn(|| log::prune(paths));
                        }
                    }
                    carry_out(command, &mut daemon, &mut jobs, observe);
                }
                if let Some(conclusion) = coordinator.conclusion() {
                    return conclusion.clone();
                }
                let wait = coordinator.next_deadline().map(|at| at.saturating_sub(began.elapsed()));
                let event = match receive(messages, wait) {
                    Message::Event(event) => event,
                    Message::Finished(owner, resources, result) => {
                        jobs.finish(owner, resources);
                        Event::JobFinished(owner, result)
                    }
                };
                coordinator.handle(event, began.elapsed());
            }
        })
    }
}

/// A deadline that is due comes first, however many messages wait.
fn receive(messages: &Receiver<Message>, wait: Option<Duration>) -> Message {
    let message = match wait {
        Some(Duration::ZERO) => None,
        Some(wait) => messages.recv_timeout(wait).ok(),
        None => messages.recv().ok(),
    };
    message.unwrap_or(Event::Tick.into())
}

fn carry_out(command: Command, daemon: &mut Daemon, jobs: &mut Jobs, observe: Observer) {
    match command {
        Command::Claim(claim) => daemon.claim(&claim),
        Command::CancelClaim => daemon.cancel_claim(),
        Command::Find(find) => daemon.find(&find),
        Command::Get(attempt, get) => daemon.get(attempt, &get),
        Command::End(attempt, call) => daemon.end(attempt, &call),
        Command::Refund(record) => daemon.refund(&record),
        Command::Acknowledge(ack) => daemon.acknowledge(&ack),
        Command::ForgetRun(run) => daemon.session.let_go(&run),
        Command::StopWaitingForDaemon => daemon.session.hurry(),
        Command::Start(owner, job) => jobs.start(owner, job),
        Command::Interrupt(owner, interrupt) => jobs.interrupt(owner, interrupt),
        Command::Unlock(owner) => jobs.unlock(owner),
        Command::Tell(notice) => observe(Observation::Notice(notice)),
    }
}

impl HaltHandle {
    pub fn halt(&self, halt: Halt) {
        // If the run is over, there is nothing to halt.
        _ = self.0.send(Event::Halt(halt).into());
    }
}

/// Uses git outside a run, with each of its processes held to `limit`.
pub fn with_git<T>(
    paths: &Paths,
    limit: Option<Duration>,
    work: impl FnOnce(&dyn Executor) -> Result<T, tasklane_git::Error>,
) -> Result<T> {
    let interrupter = Interrupter::new().map_err(|error| system_error(&error, paths))?;
    let mut launcher = Launcher::new(paths.clone(), interrupter.into());
    work(&Git::new(&mut launcher, limit, &|| {})).map_err(|error| refusal(&error))
}
