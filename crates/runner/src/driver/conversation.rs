//! Passes bytes between an agent's process and its driver, and tells the coordinator what they show.

use std::collections::HashSet;
use std::io::{self, PipeReader, Write};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use jiff::Timestamp;
use tasklane_agents::{Driver, Event, Outage, Outcome, Session, Stream};
use tasklane_core::model::Denial;
use tasklane_core::{Text, excerpt};

use super::output::Output;
use crate::coordinator::{ServiceOutage, Sign, TurnEnd};

const DENIAL_CHARS: usize = 200;

/// One turn of it.
pub(super) struct Conversation {
    driver: Driver,
    pipe: Option<InputPipe>,
    translator: Translator,
}

pub(super) struct Ending {
    pub end: TurnEnd,
    pub session: Option<Session>,
    /// Only its last words tell of an outage, and they may be the task's doing.
    pub names_outage: bool,
}

/// An agent's standard input. A thread writes it, as the agent may print before it reads on.
struct InputPipe {
    /// The reaper opens it through `/proc`.
    reader: PipeReader,
    /// The pipe is closed once this is dropped.
    sender: Option<Sender<Vec<u8>>>,
}

struct Translator {
    agent: Text,
    running_tools: HashSet<Text>,
}

impl Conversation {
    pub fn new(agent: Text, driver: Driver) -> Self {
        Self { driver, pipe: None, translator: Translator { agent, running_tools: HashSet::new() } }
    }

    /// Returns the path that is to be the agent's standard input.
    pub fn open_pipe(&mut self) -> io::Result<PathBuf> {
        let (reader, mut writer) = io::pipe()?;
        let (sender, received) = mpsc::channel::<Vec<u8>>();
        _ = sender.send(self.driver.take_input());
        // An agent that has exited says why in its output.
        std::thread::Builder::new()
            .spawn(move || received.iter().try_for_each(|bytes| writer.write_all(&bytes)))?;
        let pipe = self.pipe.insert(InputPipe { reader, sender: Some(sender) });
        Ok(format!("/proc/{}/fd/{}", std::process::id(), pipe.reader.as_raw_fd()).into())
    }

    pub fn on_output(&mut self, stream: Stream, bytes: &[u8], output: &mut Output) {
        for event in self.driver.output(stream, bytes, Timestamp::now()) {
            self.translator.pass_on(event, output);
        }
        let Some(InputPipe { sender: open @ Some(_), .. }) = &mut self.pipe else { return };
        let input = self.driver.take_input();
        if let Some(sender) = open.as_ref().filter(|_| !input.is_empty()) {
            _ = sender.send(input);
        }
        if self.driver.is_done() {
            *open = None;
            (output.on_sign)(Sign::TurnOver);
        }
    }

    pub fn finish(mut self, succeeded: bool, output: &mut Output) -> Ending {
        let (events, end) = self.driver.finish(succeeded, Timestamp::now());
        for event in events {
            self.translator.pass_on(event, output);
        }
        let names_outage = matches!(end.outcome, Outcome::Outage(..));
        let session = end.session;
        let end = match end.outcome {
            Outcome::Finished => TurnEnd::Finished,
            Outcome::Failed => TurnEnd::Failed,
            Outcome::Outage(Outage { is_guess: true, resets_at: None, .. }, _) => TurnEnd::Failed,
            Outcome::Outage(outage, said) => TurnEnd::Outage(self.translator.outage(outage, said)),
            Outcome::CannotResume => TurnEnd::CannotResume,
        };
        Ending { end, session, names_outage }
    }
}

impl Translator {
    fn pass_on(&mut self, event: Event, output: &mut Output) {
        if let Some(line) = event.log_line() {
            let stream = if let Event::Output(stream, _) = event { stream } else { Stream::Output };
            output.record(stream, format!("{line}\n").as_bytes());
        }
        let sign = match event {
            Event::Session(_) | Event::Output(..) => return,
            Event::Text(_) => self.progress(),
            Event::ToolCall { id, .. } => {
                self.running_tools.insert(id);
                self.progress()
            }
            Event::ToolResult { id, .. } => {
                self.running_tools.remove(&id);
                self.progress()
            }
            Event::Usage(usage) => {
                (output.on_sign)(self.progress());
                Sign::Usage(usage)
            }
            Event::Denied { what, allow } => Sign::Denied(Denial {
                what: excerpt(&what, DENIAL_CHARS),
                allow: allow
                    .and_then(|allow| allow.flag())
                    .filter(|flag| flag.len() <= DENIAL_CHARS)
                    .map(Into::into),
            }),
            Event::Retry { outage, detail } => Sign::Waiting(self.outage(outage, detail)),
            Event::Quota { percent, .. } => Sign::Quota { percent },
        };
        (output.on_sign)(sign);
    }

    fn progress(&self) -> Sign {
        Sign::Progress { is_in_tool: !self.running_tools.is_empty() }
    }

    fn outage(&self, outage: Outage, said: String) -> ServiceOutage {
        let left = outage.resets_at.map(|reset| Timestamp::now().duration_until(reset));
        let resets_in = left.and_then(|left| Duration::try_from(left).ok());
        ServiceOutage { agent: self.agent.clone(), kind: outage.kind, resets_in, said }
    }
}
