//! What attempts cost, one by one and together.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Details;
use crate::{Error, Result, is_default, limits};

/// Each figure is there only if the agent reported it.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Usage {
    pub input_tokens: Option<u64>,
    pub cached_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
}

/// Of all of a task's attempts, including those whose records are gone. Nothing takes them back.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Totals {
    /// Those that have ended.
    pub attempts: u32,
    /// How often the task has become completed, in whatever way.
    pub completions: u32,
    pub usage: Option<Usage>,
    pub work_ms: u64,
    pub check_ms: u64,
}

impl Usage {
    /// A figure stays unknown until one of the two has it.
    pub fn add(&mut self, more: &Usage) {
        recount_tokens(&mut self.input_tokens, None, more.input_tokens);
        recount_tokens(&mut self.cached_tokens, None, more.cached_tokens);
        recount_tokens(&mut self.output_tokens, None, more.output_tokens);
        if let Some(cost) = more.cost_usd {
            self.cost_usd =
                Some((self.cost_usd.unwrap_or(0.0) + cost).clamp(0.0, limits::COST_USD));
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.cost_usd.is_some_and(|cost| !(0.0..=limits::COST_USD).contains(&cost)) {
            let message = format!("`cost_usd` is not between 0 and {}", limits::COST_USD);
            return Err(Error::invalid(message, "Leave it out if it is not known."));
        }
        Ok(())
    }
}

impl Totals {
    /// Counts `new` in place of `old`, so that details which are given twice count once.
    pub(crate) fn recount(&mut self, old: &Details, new: &Details) {
        self.work_ms = recount(self.work_ms, old.work_ms, new.work_ms);
        self.check_ms = recount(self.check_ms, old.check_ms, new.check_ms);
        let Some(new) = new.usage else { return };
        let old = old.usage.unwrap_or_default();
        let total = self.usage.get_or_insert_default();
        recount_tokens(&mut total.input_tokens, old.input_tokens, new.input_tokens);
        recount_tokens(&mut total.cached_tokens, old.cached_tokens, new.cached_tokens);
        recount_tokens(&mut total.output_tokens, old.output_tokens, new.output_tokens);
        if let Some(cost) = new.cost_usd {
            let rise = cost - old.cost_usd.unwrap_or(0.0);
            total.cost_usd = Some((total.cost_usd.unwrap_or(0.0) + rise).max(0.0));
        }
    }
}

fn recount(total: u64, old: Option<u64>, new: Option<u64>) -> u64 {
    total.saturating_sub(old.unwrap_or(0)).saturating_add(new.unwrap_or(0))
}

fn recount_tokens(total: &mut Option<u64>, old: Option<u64>, new: Option<u64>) {
    if new.is_some() {
        *total = Some(recount(total.unwrap_or(0), old, new));
    }
}
