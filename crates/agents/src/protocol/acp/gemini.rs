//! What Gemini CLI tells only outside the protocol: each reply's tokens.

use std::path::PathBuf;

use jiff::Timestamp;

use crate::Outage;
use crate::protocol::text;
use crate::session_file::SessionFile;
use crate::state::State;
use crate::usage::{Replies, Tokens, count};

pub(super) struct Gemini {
    home: Option<PathBuf>,
    session_file: Option<SessionFile>,
    /// Older replies have been counted, though their records may be written again.
    since: Timestamp,
    replies: Replies,
}

impl Gemini {
    pub fn new(home: Option<PathBuf>) -> Self {
        Self { home, session_file: None, since: Timestamp::MIN, replies: Replies::default() }
    }

    pub fn follow(&mut self, session: &str, now: Timestamp) {
        let Some(home) = &self.home else { return };
        let start: String = session.chars().take(8).collect();
        let mut file = SessionFile::new(home.join(".gemini/tmp"), 3, format!("-{start}.jsonl"));
        file.skip_to_end();
        self.session_file = Some(file);
        self.since = now;
    }

    pub fn poll(&mut self, state: &mut State) {
        let Some(file) = &mut self.session_file else { return };
        file.read(|record| {
            let counts = &record["tokens"];
            let time = text(&record["timestamp"]).parse::<Timestamp>();
            if !counts.is_object() || !time.is_ok_and(|time| time >= self.since) {
                return;
            }
            let cached = count(&counts["cached"]);
            let tokens = Tokens {
                input: count(&counts["input"]).saturating_sub(cached),
                cached,
                output: count(&counts["output"]) + count(&counts["thoughts"]),
            };
            state.add_usage(self.replies.report(text(&record["id"]), tokens), 0.0);
        });
    }
}

/// It gives the code 500 to any error that has no status, so there the words decide.
pub(super) fn outage(code: Option<u64>, message: &str, now: Timestamp) -> Option<Outage> {
    Outage::in_error(code.filter(|code| *code != 500), message, now)
}
