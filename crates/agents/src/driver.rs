//! Feeds what a process prints to its protocol's reader, and decides how the turn ended.

use std::collections::VecDeque;
use std::sync::Arc;

use jiff::Timestamp;
use minijinja::value::Serde;
use minijinja::{Environment, context};
use serde_json::Value;

use crate::event::brief;
use crate::lines::{Line, Lines};
use crate::preset::Protocol;
use crate::protocol::Reader;
use crate::state::State;
use crate::{End, Event, Outcome, Stream};

/// This much of the end of standard error is kept, where it is shown only after a failure.
const HELD_ERROR_BYTES: usize = 4 << 10;

/// One turn. Call [`Self::take_input`] at the start and after each [`Self::output`].
pub struct Driver {
    protocol: Protocol,
    reader: Option<Box<dyn Reader>>,
    transcript: Option<Transcript>,
    state: State,
    output_lines: Lines,
    error_lines: Lines,
    held_errors: VecDeque<u8>,
}

/// The user's template that puts a line of JSON into words.
pub(crate) struct Transcript {
    pub templates: Arc<Environment<'static>>,
    pub template: String,
}

impl Driver {
    pub(crate) fn new(
        protocol: Protocol,
        reader: Option<Box<dyn Reader>>,
        transcript: Option<Transcript>,
        state: State,
    ) -> Self {
        let reads_json = reader.is_some() || transcript.is_some();
        Self {
            protocol,
            reader,
            transcript,
            state,
            output_lines: Lines::new(if reads_json {
                Lines::JSON_BYTES
            } else {
                Lines::TEXT_BYTES
            }),
            error_lines: Lines::new(Lines::TEXT_BYTES),
            held_errors: VecDeque::new(),
        }
    }

    /// The bytes may be cut anywhere. With none, it only looks for news in the agent's session file.
    pub fn output(&mut self, stream: Stream, bytes: &[u8], now: Timestamp) -> Vec<Event> {
        self.state.now = now;
        let lines = match stream {
            Stream::Output => self.output_lines.push(bytes),
            Stream::Errors => self.error_lines.push(bytes),
        };
        let should_poll = bytes.is_empty() || !lines.is_empty();
        for line in lines {
            self.line(stream, line);
        }
        if should_poll && let Some(reader) = &mut self.reader {
            reader.poll(&mut self.state);
        }
        std::mem::take(&mut self.state.events)
    }

    /// What is to be written to the agent next, with [`crate::Input::Pipe`].
    pub fn take_input(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.state.input)
    }

    /// With [`crate::Input::Pipe`], the turn is over: close the pipe. Not every agent then exits.
    pub fn is_done(&self) -> bool {
        self.state.is_done
    }

    /// For when the process has ended, even if it was killed. `succeeded` is an exit code of 0.
    pub fn finish(mut self, succeeded: bool, now: Timestamp) -> (Vec<Event>, End) {
        self.state.now = now;
        if let Some(line) = self.output_lines.finish() {
            self.line(Stream::Output, line);
        }
        if let Some(line) = self.error_lines.finish() {
            self.line(Stream::Errors, line);
        }
        if let Some(reader) = &mut self.reader {
            reader.finish(&mut self.state);
        }

        let is_explained = self.state.outcome.is_some() || self.state.waiting.is_some();
        let outcome = self.outcome(succeeded);
        let has_errors = !self.held_errors.is_empty() && !self.state.last_words.is_empty();
        if has_errors && !is_explained && outcome != Outcome::Finished {
            self.state.events.push(Event::Output(Stream::Errors, self.held_errors.into()));
        }
        let State { session, can_resume, has_history, events, .. } = self.state;
        let is_resumable =
            can_resume && has_history && !session.id.is_empty() && outcome != Outcome::CannotResume;
        (events, End { session: if is_resumable { Some(session) } else { None }, outcome })
    }

    fn outcome(&mut self, succeeded: bool) -> Outcome {
        let state = &mut self.state;
        match state.outcome.take() {
            // The user's own command may go on after the agent in it, and then fail.
            Some(Outcome::Finished) if self.protocol == Protocol::Plain && !succeeded => {}
            Some(Outcome::Failed) => {}
            Some(outcome) => return outcome,
            // An agent's summary of good work may speak of anything, but then it exits 0.
            None if succeeded && !self.protocol.is_acp() => return Outcome::Finished,
            None => {}
        }
        if let Some((mut outage, detail)) = state.waiting.take() {
            outage.resets_at = outage.resets_at.filter(|reset| *reset > state.now);
            return Outcome::Outage(outage, detail);
        }
        if let Some((outage, line)) = state.last_words.outage(&state.outage_words, state.now) {
            return Outcome::Outage(outage, brief(&line));
        }
        // One that has said nothing may only have been stopped early, and still have its session.
        if state.is_resuming && !state.last_words.is_empty() {
            return Outcome::CannotResume;
        }
        Outcome::Failed
    }

    fn line(&mut self, stream: Stream, line: Line) {
        let is_plain = self.protocol == Protocol::Plain;
        match (stream, line) {
            (Stream::Errors, Line::Whole(bytes) | Line::Start(bytes) | Line::Rest(bytes)) => {
                self.error_line(bytes);
            }
            (Stream::Output, Line::Whole(bytes)) => {
                if !self.json_line(&bytes) && (is_plain || !bytes.trim_ascii().is_empty()) {
                    self.pass_on(stream, bytes);
                }
            }
            (Stream::Output, Line::Start(bytes) | Line::Rest(bytes)) if is_plain => {
                self.pass_on(stream, bytes);
            }
            (Stream::Output, Line::Start(bytes)) => {
                let start = brief(&String::from_utf8_lossy(&bytes));
                self.state.events.push(Event::Output(stream, start.into_bytes()));
            }
            (Stream::Output, Line::Rest(_)) => {}
        }
    }

    fn pass_on(&mut self, stream: Stream, bytes: Vec<u8>) {
        self.state.last_words.push(&String::from_utf8_lossy(&bytes));
        self.state.events.push(Event::Output(stream, bytes));
    }

    fn error_line(&mut self, bytes: Vec<u8>) {
        // These print warnings and stack traces there in every turn.
        let is_noisy = self.protocol.is_acp() || self.protocol == Protocol::Codex;
        if !is_noisy {
            return self.pass_on(Stream::Errors, bytes);
        }
        // What it printed before the model last replied explains no failure.
        if self.state.last_words.is_empty() {
            self.held_errors.clear();
        }
        if self.state.outcome.is_none() {
            self.state.last_words.push(&String::from_utf8_lossy(&bytes));
        }
        self.held_errors.extend(&bytes);
        self.held_errors.drain(..self.held_errors.len().saturating_sub(HELD_ERROR_BYTES));
    }

    /// Returns whether the line was understood.
    fn json_line(&mut self, bytes: &[u8]) -> bool {
        if self.reader.is_none() && self.transcript.is_none() {
            return false;
        }
        let Ok(message @ Value::Object(_)) = serde_json::from_slice(bytes) else { return false };
        let first_new = self.state.events.len();
        let mut is_understood = false;
        if let Some(reader) = &mut self.reader {
            is_understood = reader.message(&message, &mut self.state);
        }
        if let Some(words) = self.transcribe(&message) {
            let own = self.state.events.split_off(first_new);
            self.state.events.extend(own.into_iter().filter_map(without_words));
            self.state.say(words.trim());
            if !is_understood {
                self.state.last_words.push(&words);
            }
            return true;
        }
        is_understood
    }

    /// `None` if there is no template, or it cannot read this line.
    fn transcribe(&self, message: &Value) -> Option<String> {
        let Transcript { templates, template } = self.transcript.as_ref()?;
        // These come only because our driver asks for them.
        let is_ours = message["type"] == "stream_event" || message["type"] == "control_request";
        if self.protocol == Protocol::Claude && is_ours {
            return None;
        }
        let event = minijinja::Value::from(Serde(message));
        templates.render_str(template, context! { event }).ok()
    }
}

/// A transcript words the log, but the caller must still know when a tool is running.
fn without_words(event: Event) -> Option<Event> {
    match event {
        Event::Text(_) => None,
        Event::ToolCall { id, .. } => {
            Some(Event::ToolCall { id, name: "".into(), detail: String::new() })
        }
        Event::ToolResult { id, is_error, .. } => {
            Some(Event::ToolResult { id, is_error, brief: String::new() })
        }
        other => Some(other),
    }
}
