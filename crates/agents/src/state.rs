//! What is known of a turn so far. Each protocol's reader records what it understands here.

use jiff::Timestamp;
use serde_json::Value;
use tasklane_core::model::Usage;

use crate::event::brief;
use crate::grant::{Denial, Judge};
use crate::outage::LastWords;
use crate::usage::Tokens;
use crate::{Event, Outage, Outcome, Session, Turn};

pub(crate) struct State {
    pub now: Timestamp,
    pub judge: Judge,
    pub outage_words: Vec<String>,
    /// Not yet given to the caller.
    pub events: Vec<Event>,
    /// Not yet given to the agent.
    pub input: Vec<u8>,
    /// Its id is empty until it is known.
    pub session: Session,
    pub can_resume: bool,
    /// The model has replied in this session. Until then an agent may not have saved the prompt.
    pub has_history: bool,
    /// A resume was asked for, and the agent has not yet shown that it has the session.
    pub is_resuming: bool,
    /// The tokens of this process that have been given to the caller.
    pub counted: Tokens,
    /// How the agent itself said that the turn ended.
    pub outcome: Option<Outcome>,
    /// The outage that the agent is trying to wait out.
    pub waiting: Option<(Outage, String)>,
    /// Errors and unknown output since the model last replied.
    pub last_words: LastWords,
    pub is_done: bool,
}

impl State {
    pub fn new(turn: &Turn, can_resume: bool) -> Self {
        Self {
            now: turn.now,
            judge: Judge::new(turn.grant.clone(), turn.top, turn.directory),
            outage_words: turn.outage_words.to_vec(),
            events: Vec::new(),
            input: Vec::new(),
            session: turn.resume.cloned().unwrap_or_default(),
            can_resume,
            has_history: turn.resume.is_some(),
            is_resuming: turn.resume.is_some(),
            counted: Tokens::default(),
            outcome: None,
            waiting: None,
            last_words: LastWords::default(),
            is_done: false,
        }
    }

    pub fn send(&mut self, message: &Value) {
        self.input.extend_from_slice(format!("{message}\n").as_bytes());
    }

    pub fn session_began(&mut self, id: &str) {
        if id.is_empty() || (self.session.id == id && !self.is_resuming) {
            return;
        }
        self.is_resuming = false;
        self.session.id = id.into();
        self.events.push(Event::Session(id.into()));
    }

    /// The model has replied, so earlier errors are over.
    pub fn model_replied(&mut self) {
        self.has_history = true;
        self.waiting = None;
        self.last_words = LastWords::default();
    }

    pub fn say(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.events.push(Event::Text(text.trim_end().trim_start_matches('\n').into()));
        }
    }

    pub fn tool_called(&mut self, id: &str, name: &str, detail: &str) {
        let name = if name.is_empty() { "Tool".into() } else { brief(name).into() };
        self.events.push(Event::ToolCall { id: id.into(), name, detail: brief(detail) });
    }

    pub fn tool_ended(&mut self, id: &str, is_error: bool, result: &str) {
        self.events.push(Event::ToolResult { id: id.into(), is_error, brief: brief(result) });
    }

    pub fn denied(&mut self, what: &str, denial: Denial) {
        self.events.push(Event::Denied { what: brief(what), allow: denial.allow });
    }

    pub fn retrying(&mut self, outage: Outage, detail: &str) {
        let detail = brief(detail);
        self.waiting = Some((outage, detail.clone()));
        self.events.push(Event::Retry { outage, detail });
    }

    pub fn quota(&mut self, percent: f64, resets_at: Option<Timestamp>) {
        self.events.push(Event::Quota { percent, resets_at });
    }

    /// A cost of zero is unknown: it is what agents give for a model whose price they do not have.
    pub fn add_usage(&mut self, tokens: Tokens, cost_usd: f64) {
        let mut usage = Usage::default();
        if tokens != Tokens::default() {
            self.counted = self.counted.plus(tokens);
            usage.input_tokens = Some(tokens.input);
            usage.cached_tokens = Some(tokens.cached);
            usage.output_tokens = Some(tokens.output);
        }
        if cost_usd > 0.0 {
            usage.cost_usd = Some(cost_usd);
        }
        if usage != Usage::default() {
            self.events.push(Event::Usage(usage));
        }
    }

    /// The increment in a running total of the session's cost, which may have begun again at zero.
    pub fn cost_increment(&mut self, total_usd: f64) -> f64 {
        if total_usd <= 0.0 {
            return 0.0;
        }
        let before = std::mem::replace(&mut self.session.cost_usd, total_usd);
        if total_usd < before { total_usd } else { total_usd - before }
    }

    /// The agent says that the turn has ended with this error.
    pub fn failed(&mut self, outage: Option<Outage>, message: &str) {
        self.say(message);
        self.waiting = None;
        self.last_words = LastWords::default();
        self.last_words.push(message);
        self.outcome = Some(match outage {
            Some(outage) => Outcome::Outage(outage, brief(message)),
            None => Outcome::Failed,
        });
    }
}
