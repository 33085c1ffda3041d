//! The last resort: whether an agent's last words tell of an outage.

use std::collections::VecDeque;

use jiff::Timestamp;

use super::{Outage, OutageKind};
use crate::event::printable;

/// The default of `run.outage_words`.
#[rustfmt::skip]
pub const OUTAGE_WORDS: [&str; 21] = [
    "usage limit", "rate limit", "rate_limit", "hit your limit", "hour limit", "weekly limit", "session limit", "quota",
    "credit balance", "overloaded", "at capacity", "too many requests", "/login", "not logged in", "api key",
    "unauthorized", "token has expired", "internal server error", "connection error", "cannot connect to api",
    "fetch failed",
];

const LINES: usize = 5;
const LINE_BYTES: usize = 2 << 10;
/// How a transcript begins the line of a tool's call.
const TOOL_CALL: &str = "> ";

/// The last few lines since a tool was called. Tool calls are about the task, so they do not count.
#[derive(Default)]
pub(crate) struct LastWords(VecDeque<String>);

impl LastWords {
    pub fn push(&mut self, text: &str) {
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            if line.starts_with(TOOL_CALL) {
                self.0.clear();
                continue;
            }
            if self.0.len() == LINES {
                self.0.pop_front();
            }
            self.0.push_back(line[..line.floor_char_boundary(LINE_BYTES)].into());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// With the line that tells of it. `phrases` are in lower case.
    pub fn outage(&self, phrases: &[String], now: Timestamp) -> Option<(Outage, String)> {
        for line in self.0.iter().rev() {
            let line = printable(line);
            let words = without_paths(&line);
            if phrases.iter().any(|phrase| words.contains(phrase)) {
                let outage =
                    Outage::in_error(None, &line, now).unwrap_or(Outage::of(OutageKind::Limit));
                return Some((Outage { is_guess: true, ..outage }, line));
            }
        }
        None
    }
}

/// In lower case. A path such as `src/quota.rs` is about the task.
fn without_paths(line: &str) -> String {
    let is_in_path = |c: char| c.is_alphanumeric() || "/._-".contains(c);
    let is_path =
        |word: &str| word.trim_matches(|c: char| !c.is_alphanumeric()).contains(['/', '.']);
    let words = line.split_inclusive(|c| !is_in_path(c));
    words.filter(|word| !is_path(word)).collect::<String>().to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::OutageKind::*;
    use super::*;

    #[test]
    fn errors_name_an_outage_and_paths_and_tool_calls_do_not() {
        let cases = [
            ("> Read a.rs\nYou've reached your Usage Limit.", Some(Limit)),
            ("You've hit your 5-hour limit · resets 7:29pm (UTC)", Some(Limit)),
            (r#"API Error: 429 {"type":"rate_limit_error","see":"https://a.b/c"}"#, Some(Limit)),
            ("Please run /login", Some(Login)),
            ("\x1b[31mOver\x1b[0mloaded", Some(Overloaded)),
            ("cannot compile src/quota.rs:7", None),
            ("in quota.rs, src/login", None),
            ("A quota!\n> Bash grep quota\nPanic", None),
            ("A quota!\n1\n2\n3\n4\n5", None),
        ];
        let phrases = OUTAGE_WORDS.map(String::from);
        for (output, expected) in cases {
            let mut words = LastWords::default();
            words.push(output);
            let found = words.outage(&phrases, Timestamp::UNIX_EPOCH);
            assert_eq!(found.map(|(outage, _)| outage.kind), expected, "{output}");
        }
    }
}
