//! An outage that an agent has reported, and a budget that a run has come to.

use std::time::Duration;

use jiff::ZonedDateTime;
use tasklane_core::Text;
use tasklane_runner::coordinator::{BudgetKind, ServiceOutage};

use super::{duration, line};

/// "claude cannot work, as a usage limit is reached".
pub fn cause(outage: &ServiceOutage) -> String {
    format!("{} cannot work, as {}", line(&outage.agent), outage.kind)
}

pub fn pause(outage: &ServiceOutage, pause: Duration, fallback: Option<&Text>) -> String {
    let now = ZonedDateTime::now();
    let until = now.saturating_add(pause);
    let format = if until.date() == now.date() { "%T" } else { "%F %T" };
    let until = format!("{} (in {})", until.strftime(format), duration(pause));
    let plan = match fallback {
        Some(fallback) => format!("{} works in its place until {until}", line(fallback)),
        None if outage.resets_in.is_some() => format!("Sleeping until {until}"),
        None => format!("Trying again at {until}"),
    };
    format!("{}. {plan}, which costs no attempt:", cause(outage))
}

pub fn budget_option(budget: BudgetKind) -> &'static str {
    match budget {
        BudgetKind::Cost => "`--max-cost`",
        BudgetKind::Tokens => "`--max-tokens`",
        BudgetKind::Quota => "`--max-quota`",
    }
}
