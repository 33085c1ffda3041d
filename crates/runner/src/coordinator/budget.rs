//! What a run's agents may spend, and what they have.

use tasklane_core::model::Usage;

/// What is running is stopped once the run has spent this many times its budget.
const FAR_PAST: f64 = 1.2;
/// For a quota, which cannot pass 100, it is this many points more.
const FAR_PAST_POINTS: f64 = 5.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    pub cost_usd: Option<f64>,
    /// Those in and out together. Tokens that are read from a cache do not count.
    pub tokens: Option<u64>,
    pub quota_percent: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BudgetKind {
    Cost,
    Tokens,
    Quota,
}

#[derive(Default)]
pub(super) struct Spending {
    pub usage: Usage,
    /// The most that any agent has reported.
    pub quota_percent: f64,
}

impl Budget {
    /// The budget at which nothing more starts, if the run has come to one.
    pub(super) fn reached(&self, spending: &Spending) -> Option<BudgetKind> {
        self.passed(spending, 1.0, 0.0)
    }

    pub(super) fn far_past(&self, spending: &Spending) -> Option<BudgetKind> {
        self.passed(spending, FAR_PAST, FAR_PAST_POINTS)
    }

    fn passed(&self, spending: &Spending, factor: f64, points: f64) -> Option<BudgetKind> {
        let usage = &spending.usage;
        let tokens =
            usage.input_tokens.unwrap_or(0).saturating_add(usage.output_tokens.unwrap_or(0));
        if self.cost_usd.is_some_and(|most| usage.cost_usd.unwrap_or(0.0) >= most * factor) {
            Some(BudgetKind::Cost)
        } else if self.tokens.is_some_and(|most| tokens as f64 >= most as f64 * factor) {
            Some(BudgetKind::Tokens)
        } else if self.quota_percent.is_some_and(|most| spending.quota_percent >= most + points) {
            Some(BudgetKind::Quota)
        } else {
            None
        }
    }
}
