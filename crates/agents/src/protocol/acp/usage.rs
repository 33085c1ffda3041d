//! Usage over ACP. Version 1 has only the session's cost, so tokens are read where agents put them.

use serde_json::Value;

use crate::state::State;
use crate::usage::{Tokens, count};

#[derive(Default)]
pub(super) struct Meter {
    /// A better source is counting, so the protocol's figures would count twice.
    pub is_replaced: bool,
    /// The sum of the results of this process's prompts.
    reported: Tokens,
}

impl Meter {
    pub fn update(&self, update: &Value, state: &mut State) {
        if self.is_replaced {
            return;
        }
        let mut cost = 0.0;
        if update["sessionUpdate"] == "usage_update" && update["cost"]["currency"] == "USD" {
            cost = state.cost_increment(update["cost"]["amount"].as_f64().unwrap_or(0.0));
        }
        // Qwen Code gives each reply's tokens here.
        state.add_usage(tokens(&update["_meta"]["usage"], false), cost);
    }

    pub fn prompt_ended(&mut self, usage: &Value, thoughts_are_apart: bool, state: &mut State) {
        if !self.is_replaced {
            self.reported = self.reported.plus(tokens(usage, thoughts_are_apart));
            state.add_usage(self.reported.above(state.counted), 0.0);
        }
    }
}

/// Agents differ in whether input includes the cache, and output the thoughts. Their total shows which.
fn tokens(usage: &Value, thoughts_are_apart: bool) -> Tokens {
    let cached = count(&usage["cachedReadTokens"]);
    let written = count(&usage["cachedWriteTokens"]);
    let thoughts = count(&usage["thoughtTokens"]);
    let total = count(&usage["totalTokens"]);
    let mut input = count(&usage["inputTokens"]);
    let mut output = count(&usage["outputTokens"]);

    let includes_cache = total == input + output || total == input + output + thoughts;
    input = if includes_cache { input.saturating_sub(cached) } else { input + written };
    if thoughts_are_apart || total == input + cached + output + thoughts {
        output += thoughts;
    }
    Tokens { input, cached, output }
}
