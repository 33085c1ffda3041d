//! Tells a task that fails from a time when every task would: a usage limit, an expired login.
//!
//! A quick failure is charged to its task. If more tasks then fail so, and none gets anywhere, it is a
//! storm, and the charges are refunded. Time is an argument.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use tasklane_core::Text;

/// Quick failures of this many tasks in a row are a storm.
const TASKS: usize = 3;
const PAUSE_MAX: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Copy)]
pub struct Patience {
    /// A failure within this time may not be the task's doing.
    pub quick: Duration,
    /// The first pause. Each next is twice as long.
    pub backoff: Duration,
    /// How long a storm is sat out. Zero stops the run.
    pub limit: Duration,
}

pub struct Weather {
    patience: Option<Patience>,
    /// The tasks that have failed quickly since one last got anywhere, each with its revision then.
    charged: BTreeMap<Text, u64>,
    /// Others succeeded beside these, so their failures are their own.
    at_fault: HashSet<Text>,
    storm: Option<Storm>,
}

struct Storm {
    began: Instant,
    pause: Duration,
    /// When to try again, or when the one slot that is trying began.
    turn: Result<Instant, Instant>,
}

#[derive(Debug, PartialEq)]
pub enum Ruling {
    Charge,
    /// `refunds` is empty, and `is_new` false, for the further failures of a storm.
    Spare {
        refunds: BTreeMap<Text, u64>,
        was_charged: bool,
        is_new: bool,
    },
}

#[derive(Debug, PartialEq)]
pub enum Outlook {
    Go,
    WaitUntil(Instant),
    /// Unless an attempt that is still running succeeds.
    GiveUp,
}

impl Weather {
    /// With no `patience` every failure is its task's.
    pub fn new(patience: Option<Patience>) -> Self {
        Self { patience, charged: BTreeMap::new(), at_fault: HashSet::new(), storm: None }
    }

    /// A child has failed without a report. `is_outage` says that its last words told of one.
    pub fn rule(&mut self, task: &Text, took: Duration, is_outage: bool, now: Instant) -> Ruling {
        let Some(patience) = self.patience else { return Ruling::Charge };
        if !is_outage && took >= patience.quick {
            self.clear();
        }
        let is_suspect = took < patience.quick && !self.at_fault.contains(task);
        let tasks = self.charged.len() + usize::from(!self.charged.contains_key(task));
        if !(is_outage || is_suspect && (self.storm.is_some() || tasks >= TASKS)) {
            self.charged.extend(is_suspect.then(|| (task.clone(), 0)));
            return Ruling::Charge;
        }
        let (is_new, pause) = (self.storm.is_none(), patience.backoff);
        let storm = self.storm.get_or_insert(Storm { began: now, pause, turn: Ok(now + pause) });
        if storm.turn.is_err() {
            storm.pause = PAUSE_MAX.max(pause).min(2 * storm.pause);
            storm.turn = Ok(now + storm.pause);
        }
        let was_charged = self.charged.insert(task.clone(), 0).is_some();
        let refunds = self.charged.iter().filter(|(_, revision)| is_new && **revision > 0);
        let refunds = refunds.map(|(task, revision)| (task.clone(), *revision)).collect();
        Ruling::Spare { refunds, was_charged, is_new }
    }

    /// A refund is made only if nobody has touched the task since this revision.
    pub fn note_charge(&mut self, task: &Text, revision: u64) {
        self.charged.get_mut(task).into_iter().for_each(|known| *known = revision);
    }

    /// An attempt got somewhere, so it is not that nothing can.
    pub fn clear(&mut self) {
        let suspects = std::mem::take(&mut self.charged).into_keys();
        // A storm that is sat out can pass. A command that works for other tasks never had one.
        self.at_fault.extend(suspects.filter(|_| self.patience.is_some_and(|p| p.limit.is_zero())));
        self.storm = None;
    }

    pub fn is_calm(&self) -> bool {
        self.storm.is_none()
    }

    pub fn outlook(&self, now: Instant) -> Outlook {
        let Some((storm, patience)) = self.storm.as_ref().zip(self.patience) else {
            return Outlook::Go;
        };
        let until = match storm.turn {
            Ok(at) if at - storm.began >= patience.limit => return Outlook::GiveUp,
            Ok(at) => at,
            // Once the one slot has lasted, the others follow.
            Err(began) => began + patience.quick,
        };
        if now < until { Outlook::WaitUntil(until) } else { Outlook::Go }
    }

    /// A slot is going to claim.
    pub fn set_out(&mut self, now: Instant) {
        if let Some(storm) = self.storm.as_mut().filter(|storm| storm.turn.is_ok()) {
            storm.turn = Err(now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);
    const AGENT: Patience = Patience {
        quick: Duration::from_secs(60),
        backoff: Duration::from_secs(30),
        limit: Duration::from_secs(12 * 3600),
    };

    fn fail(weather: &mut Weather, task: &str, now: Instant) -> Ruling {
        let ruling = weather.rule(&task.into(), SECOND, false, now);
        if ruling == Ruling::Charge {
            weather.note_charge(&task.into(), 7);
        }
        ruling
    }

    #[test]
    fn one_task_that_keeps_failing_is_no_storm_nor_are_slow_failures_or_those_among_successes() {
        let (mut weather, now) = (Weather::new(Some(AGENT)), Instant::now());
        for task in ["a", "b", "c", "d"] {
            assert!((0..5).all(|_| fail(&mut weather, task, now) == Ruling::Charge));
            weather.clear();
        }
        for task in ["a", "b", "c", "d"] {
            assert_eq!(weather.rule(&task.into(), AGENT.quick, false, now), Ruling::Charge);
        }
    }

    #[test]
    fn the_third_task_refunds_the_others_and_one_slot_tries_ever_less_often_for_half_a_day() {
        let (mut weather, began) = (Weather::new(Some(AGENT)), Instant::now());
        let rulings = ["a", "b", "c"].map(|task| fail(&mut weather, task, began));
        let refunds = [("a".into(), 7), ("b".into(), 7)].into();
        assert_eq!(rulings[2], Ruling::Spare { refunds, was_charged: false, is_new: true });
        let (mut now, mut pauses) = (began, Vec::new());
        while let Outlook::WaitUntil(turn) = weather.outlook(now) {
            pauses.push((turn - now).as_secs());
            now = turn;
            assert_eq!(weather.outlook(now), Outlook::Go);
            weather.set_out(now);
            assert_eq!(weather.outlook(now), Outlook::WaitUntil(now + AGENT.quick));
            assert!(matches!(fail(&mut weather, "a", now), Ruling::Spare { is_new: false, .. }));
        }
        assert_eq!(pauses[..7], [30, 60, 120, 240, 480, 900, 900]);
        assert!(
            weather.outlook(now) == Outlook::GiveUp
                && now - began > AGENT.limit - PAUSE_MAX - SECOND
        );
    }

    #[test]
    fn an_outage_that_is_named_needs_no_other_task_however_long_the_attempt_ran() {
        let (mut weather, now) = (Weather::new(Some(AGENT)), Instant::now());
        assert!(matches!(
            weather.rule(&"a".into(), 3600 * SECOND, true, now),
            Ruling::Spare { .. }
        ));
        weather.clear();
        assert_eq!(weather.outlook(now), Outlook::Go);
    }

    #[test]
    fn a_command_gives_up_unless_it_succeeds_beside_the_failures_which_are_then_their_own() {
        let (mut weather, now) =
            (Weather::new(Some(Patience { limit: Duration::ZERO, ..AGENT })), Instant::now());
        let fail_all = |weather: &mut Weather| {
            ["a", "b", "c"].map(|task| fail(weather, task, now) == Ruling::Charge)
        };
        assert_eq!(
            (fail_all(&mut weather), weather.outlook(now)),
            ([true, true, false], Outlook::GiveUp)
        );
        weather.clear();
        assert_eq!((fail_all(&mut weather), weather.outlook(now)), ([true; 3], Outlook::Go));
    }
}
