//! The account is true: what a run tells equals the daemon's records, and those equal what happened.

use std::time::Duration;

use tasklane_core::Text;
use tasklane_core::model::{Attempt, Cause};
use tasklane_runner::coordinator::Ended;

use super::{AttemptFacts, AttemptKey, Checker, TRUE_ACCOUNT};
use crate::runner::RunnerId;

pub(super) enum Told {
    Ended(Option<Attempt>),
    Refunded(Attempt),
}

/// The figures of a run's summary.
#[derive(Debug, Default, PartialEq)]
pub struct Tally {
    pub done: usize,
    /// The attempts that count against their tasks.
    pub failed: isize,
    pub work: Duration,
    pub checks: Duration,
}

impl Tally {
    fn add(&mut self, record: &Attempt) {
        self.done +=
            usize::from(record.is_completed() && record.details.cause != Some(Cause::Forced));
        self.failed += isize::from(record.outcome.is_failure());
        self.work += Duration::from_millis(record.details.work_ms.unwrap_or(0));
        self.checks += Duration::from_millis(record.details.check_ms.unwrap_or(0));
    }

    /// Adds notices up as the command line does.
    fn of<'a>(notices: impl Iterator<Item = &'a Told>) -> Self {
        let mut tally = Self::default();
        for told in notices {
            match told {
                Told::Ended(Some(record)) => tally.add(record),
                Told::Refunded(record) if !record.outcome.is_failure() => tally.failed -= 1,
                Told::Ended(None) | Told::Refunded(_) => {}
            }
        }
        tally
    }
}

impl Checker {
    pub fn tally(&self, runner: RunnerId) -> Tally {
        Tally::of(self.runs[&runner].told.iter().map(|(_, told)| told))
    }

    pub(super) fn on_ended(&mut self, runner: RunnerId, ended: &Ended) {
        let key = AttemptKey::of(&ended.assignment);
        let run = self.run(runner);
        assert!(run.under_way.remove(&key), "{TRUE_ACCOUNT}: {key:?} ends twice");
        run.told.push((key, Told::Ended(ended.record.as_ref().ok().cloned())));
    }

    pub(super) fn on_refunded(&mut self, runner: RunnerId, task: &Text, record: Attempt) {
        self.run(runner).told.push((AttemptKey::of_record(task, &record), Told::Refunded(record)));
    }

    pub(super) fn check_cause(&self, key: &AttemptKey, record: &Attempt) {
        let facts = &self.attempts[key];
        let run = &self.runs[&facts.runner];
        let Some(cause) = record.details.cause.filter(|_| facts.has_sound_record()) else { return };
        let is_true = match cause {
            // The daemon writes these by itself.
            Cause::Question | Cause::GaveUp | Cause::GaveBack | Cause::SentBack | Cause::Forced => {
                true
            }
            Cause::Steered => self.steered.contains(&key.task),
            Cause::Budget => run.config.budget.tokens.is_some(),
            Cause::Stopped => run.stopped_at.is_some(),
            Cause::RunnerFault if run.has_lost_daemon => true,
            _ => facts.causes.contains(&cause),
        };
        assert!(is_true, "{TRUE_ACCOUNT}: {key:?} says {cause:?}, after {:?}", facts.causes);
    }

    pub(super) fn check_tally(&self, runner: RunnerId) {
        let run = &self.runs[&runner];
        assert!(run.under_way.is_empty(), "{TRUE_ACCOUNT}: no end is told of {:?}", run.under_way);
        if let Some(most) = run.config.max_tasks {
            assert!(self.tally(runner).done <= most, "{TRUE_ACCOUNT}: more than {most} are done");
        }
        if run.has_lost_daemon {
            return;
        }
        let mut recorded = Tally::default();
        for (key, facts) in &self.attempts {
            if facts.runner != runner || !facts.has_sound_record() {
                continue;
            }
            let record = facts.record.as_ref();
            let record = record.unwrap_or_else(|| panic!("{TRUE_ACCOUNT}: {key:?} has no record"));
            let details = &record.details;
            let times = [details.work_ms, details.check_ms]
                .map(|ms| Duration::from_millis(ms.unwrap_or(0)));
            assert_eq!(
                times,
                [facts.work_time, facts.check_time],
                "{TRUE_ACCOUNT}: the times of {key:?}"
            );
            recorded.add(record);
        }
        let is_remembered =
            |key: &AttemptKey| self.attempts.get(key).is_none_or(AttemptFacts::has_sound_record);
        let told = run.told.iter().filter(|(key, _)| is_remembered(key)).map(|(_, told)| told);
        assert_eq!(
            Tally::of(told),
            recorded,
            "{TRUE_ACCOUNT}: what {runner:?} told, and the records"
        );
    }
}
