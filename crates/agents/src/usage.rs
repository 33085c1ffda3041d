//! Counting tokens, which agents report as increments, as running totals, or as both.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tasklane_core::Text;

/// The three do not overlap: see [`crate::Event::Usage`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tokens {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
}

impl Tokens {
    pub fn plus(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            cached: self.cached.saturating_add(other.cached),
            output: self.output.saturating_add(other.output),
        }
    }

    /// How far each count is above that of `other`.
    pub fn above(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_sub(other.input),
            cached: self.cached.saturating_sub(other.cached),
            output: self.output.saturating_sub(other.output),
        }
    }
}

/// A count that is missing is zero. One that is absurd is capped, so that sums cannot overflow.
pub(crate) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0).min(1 << 48)
}

/// The latest replies of the model, for agents that report each one's tokens several times.
#[derive(Default)]
pub(crate) struct Replies(VecDeque<(Text, Tokens)>);

impl Replies {
    const KEPT: usize = 256;

    /// Returns what had not been reported for this reply before.
    pub fn report(&mut self, id: &str, tokens: Tokens) -> Tokens {
        if let Some((_, known)) = self.0.iter_mut().find(|(known, _)| known == id) {
            let new = tokens.above(*known);
            *known = known.plus(new);
            return new;
        }
        if self.0.len() == Self::KEPT {
            self.0.pop_front();
        }
        self.0.push_back((id.into(), tokens));
        tokens
    }
}
