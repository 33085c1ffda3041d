//! The clocks of one run of a child's program, which decide when it is stopped.

use std::time::Duration;

use super::availability::ServiceOutage;
use super::budget::BudgetKind;

/// An agent that waits for its service is stopped after this long, so that the runner waits instead.
const WAITING_MAX: Duration = Duration::from_secs(2 * 60);
/// A child that has reported is stopped once it has been silent for this long.
const LAST_WORDS: Duration = Duration::from_secs(30);
/// It is stopped after this long in any case.
const LAST_WORDS_MAX: Duration = Duration::from_secs(120);
/// The silence that is allowed if the reply to its report may have brought it more to do.
const FOLLOW_UP_SILENCE: Duration = Duration::from_secs(600);

/// How long an agent has to exit once it has said that its turn is over.
const EXIT_TIME: Duration = Duration::from_secs(2);

pub(super) struct Turn {
    /// When the time limit is reached. It moves on by the time for which the agent waits.
    time_up_at: Option<Duration>,
    /// How long it may give no sign.
    silence: Option<Duration>,
    last_sign: Duration,
    is_in_tool: bool,
    /// Since when the agent has been waiting for its service.
    waiting: Option<(Duration, ServiceOutage)>,
    /// Present once it has reported, or its turn is over.
    exit_by: Option<Duration>,
    pub stop: Option<Stop>,
}

/// Why the runner stopped a turn.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Stop {
    TimeLimit,
    Silence(Duration),
    Outage(ServiceOutage),
    Budget(BudgetKind),
    /// It had nothing more to do, and did not exit.
    Lingered,
}

impl Turn {
    pub fn begin(time_left: Option<Duration>, silence: Option<Duration>, now: Duration) -> Self {
        Self {
            time_up_at: time_left.and_then(|left| now.checked_add(left)),
            silence,
            last_sign: now,
            is_in_tool: false,
            waiting: None,
            exit_by: None,
            stop: None,
        }
    }

    pub fn note_output(&mut self, now: Duration) {
        self.last_sign = now;
    }

    pub fn note_progress(&mut self, is_in_tool: bool, now: Duration) {
        self.time_up_at = self.time_left(now).and_then(|left| now.checked_add(left));
        self.waiting = None;
        self.is_in_tool = is_in_tool;
        self.last_sign = now;
    }

    pub fn note_waiting(&mut self, outage: ServiceOutage, now: Duration) {
        let since = self.waiting.take().map_or(now, |(since, _)| since);
        self.waiting = Some((since, outage));
    }

    pub fn note_report(&mut self, has_follow_up: bool, now: Duration) {
        self.silence = Some(if has_follow_up { FOLLOW_UP_SILENCE } else { LAST_WORDS });
        let exit_by = if has_follow_up { Duration::MAX } else { now + LAST_WORDS_MAX };
        self.exit_by = Some(self.exit_by.map_or(exit_by, |earlier| earlier.min(exit_by)));
        self.last_sign = now;
    }

    pub fn note_over(&mut self, now: Duration) {
        self.exit_by = Some(now + EXIT_TIME);
    }

    /// What is left of the time limit. Time in an outage does not count against it.
    pub fn time_left(&self, now: Duration) -> Option<Duration> {
        let counted_until = self.waiting.as_ref().map_or(now, |(since, _)| *since);
        Some(self.time_up_at?.saturating_sub(counted_until))
    }

    /// When the turn is next to be stopped, and why.
    pub fn next_stop(&self) -> Option<(Duration, Stop)> {
        let time_limit = self.time_up_at.map(|time| (time, Stop::TimeLimit));
        let silent_at = self.silence.map(|silence| self.last_sign.saturating_add(silence));
        let other = match (self.exit_by, &self.waiting) {
            (Some(exit_by), _) => Some((silent_at.unwrap_or(exit_by).min(exit_by), Stop::Lingered)),
            (None, Some((since, outage))) => {
                let patience = self.silence.unwrap_or(WAITING_MAX).min(WAITING_MAX);
                let is_long = outage.resets_in.is_some_and(|left| left > patience);
                let time = if is_long { *since } else { *since + patience };
                return Some((time, Stop::Outage(outage.clone())));
            }
            (None, None) if self.is_in_tool => None,
            (None, None) => silent_at.zip(self.silence.map(Stop::Silence)),
        };
        time_limit.into_iter().chain(other).min_by_key(|(time, _)| *time)
    }
}
