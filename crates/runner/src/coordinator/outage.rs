//! Tells a task that fails from a time when every task would: a usage limit, an expired login.
//!
//! A quick failure counts against its task. If more tasks then fail so, and none gets anywhere, it is
//! an outage, and those failures are refunded. If another task then succeeds, those that began the
//! outage are at fault after all.

use std::collections::BTreeSet;
use std::time::Duration;

use tasklane_core::Text;

use super::assignment::AttemptStamp;

/// Quick failures of this many tasks in a row are an outage.
const TASKS: usize = 3;
/// How often fewer tasks are tried, with no other sign of an outage, before they are blamed.
const DOUBTFUL_PROBES: u32 = 6;
const PAUSE_MAX: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Copy, Debug)]
pub struct BackoffPolicy {
    /// A failure within this time may not be the task's doing.
    pub quick: Duration,
    /// The first pause. Each next one is twice as long.
    pub pause: Duration,
    /// How long an outage is waited out. Zero stops the run.
    pub patience: Duration,
}

/// An attempt that failed without a report.
#[derive(Clone, Debug)]
pub(super) struct Crash {
    pub task: Text,
    pub attempt: AttemptStamp,
    pub took: Duration,
    pub names_outage: bool,
    /// Counting it would put the task on hold, and no other attempt can show whose fault it is.
    pub is_last_try: bool,
}

pub(super) struct OutageDetector {
    policy: Option<BackoffPolicy>,
    /// The tasks that have failed quickly since one last got anywhere, the latest last.
    failed: Vec<Text>,
    /// Those of their attempts that were counted.
    counted: Vec<(Text, AttemptStamp)>,
    /// Other tasks succeeded beside these, so their failures begin no outage.
    at_fault: BTreeSet<Text>,
    /// Nothing starts until then, so that a short outage cannot use up a task's attempts.
    paused_until: Option<Duration>,
    outage: Option<Outage>,
}

struct Outage {
    began: Duration,
    pause: Duration,
    probe: Probe,
    probes: u32,
    is_certain: bool,
    /// The tasks that failed before the first probe. A long outage fails every task that probes it.
    suspects: Vec<Text>,
}

/// The one attempt that finds out whether the outage is over.
#[derive(Clone, Copy)]
enum Probe {
    DueAt(Duration),
    RunningSince(Duration),
}

#[derive(Debug, PartialEq)]
pub(super) enum Ruling {
    Count,
    CountAndPause(Duration),
    /// An outage begins, and these attempts no longer count either.
    NewOutage(Vec<(Text, AttemptStamp)>),
    SameOutage,
}

#[derive(Debug, PartialEq)]
pub(super) enum Outlook {
    Go,
    WaitUntil(Duration),
    /// The run ends, unless an attempt that is still running succeeds.
    GiveUp,
}

impl OutageDetector {
    /// With no `policy` every failure is its task's.
    pub fn new(policy: Option<BackoffPolicy>) -> Self {
        Self {
            policy,
            failed: Vec::new(),
            counted: Vec::new(),
            at_fault: BTreeSet::new(),
            paused_until: None,
            outage: None,
        }
    }

    pub fn judge(&mut self, crash: Crash, now: Duration) -> Ruling {
        let Some(policy) = self.policy else { return Ruling::Count };
        if !crash.names_outage && crash.took >= policy.quick {
            self.reset();
            return Ruling::Count;
        }
        self.failed.retain(|other| *other != crash.task);
        self.failed.push(crash.task.clone());
        let is_blameless = !self.at_fault.contains(&crash.task);
        let blameless = self.failed.iter().filter(|task| !self.at_fault.contains(*task)).count();
        let is_certain = is_blameless && (crash.names_outage || blameless >= TASKS);
        let may_wait = is_blameless && !policy.patience.is_zero();

        if let Some(outage) = &mut self.outage {
            outage.is_certain |= is_certain;
            if !outage.is_certain && outage.probes >= DOUBTFUL_PROBES {
                self.at_fault.extend(self.failed.drain(..));
                self.reset();
                return Ruling::Count;
            }
            if outage.probes == 0 {
                outage.suspects.clone_from(&self.failed);
            }
            if let Probe::RunningSince(_) = outage.probe {
                outage.pause = (2 * outage.pause).min(PAUSE_MAX.max(policy.pause));
                outage.probe = Probe::DueAt(now + outage.pause);
            }
            return Ruling::SameOutage;
        }
        if is_certain || (may_wait && crash.is_last_try) {
            self.outage = Some(Outage {
                began: now,
                pause: policy.pause,
                probe: Probe::DueAt(now + policy.pause),
                probes: 0,
                is_certain,
                suspects: self.failed.clone(),
            });
            return Ruling::NewOutage(std::mem::take(&mut self.counted));
        }
        self.counted.push((crash.task, crash.attempt));
        if !may_wait {
            return Ruling::Count;
        }
        self.paused_until = Some(now + policy.pause);
        Ruling::CountAndPause(policy.pause)
    }

    /// The daemon did not take this attempt as a failure after all, so there is none to refund.
    pub fn uncount(&mut self, task: &Text, attempt: AttemptStamp) {
        self.counted.retain(|counted| counted.0 != *task || counted.1 != attempt);
    }

    /// An attempt at this task got somewhere, so there is no outage.
    pub fn note_progress(&mut self, task: &Text) {
        if let Some(outage) = self.outage.take() {
            self.at_fault.extend(outage.suspects);
        }
        self.reset();
        self.at_fault.remove(task);
    }

    /// Ends the series of failures, with no sign of whose fault they were.
    pub fn reset(&mut self) {
        // An outage that is waited out can pass. A command that works for other tasks never had one.
        if self.policy.is_some_and(|policy| policy.patience.is_zero()) {
            self.at_fault.extend(self.failed.drain(..));
        }
        self.failed.clear();
        self.counted.clear();
        self.paused_until = None;
        self.outage = None;
    }

    pub fn is_quiet(&self) -> bool {
        self.outage.is_none() && self.paused_until.is_none()
    }

    pub fn is_in_outage(&self) -> bool {
        self.outage.is_some()
    }

    /// Of these tasks, the one whose attempt would tell most: one that has not failed, or else the
    /// one that failed longest ago.
    pub fn choose_probe<'a>(&self, ready: impl Iterator<Item = &'a Text>) -> Option<&'a Text> {
        ready.min_by_key(|&task| {
            (self.at_fault.contains(task), self.failed.iter().position(|other| other == task))
        })
    }

    pub fn outlook(&self, now: Duration) -> Outlook {
        let until = match (&self.outage, self.policy) {
            (Some(outage), Some(policy)) => match outage.probe {
                Probe::DueAt(at) if at - outage.began >= policy.patience => return Outlook::GiveUp,
                Probe::DueAt(at) => at,
                // Once the probe has lasted, the other slots follow.
                Probe::RunningSince(began) => began + policy.quick,
            },
            _ => self.paused_until.unwrap_or_default(),
        };
        if now < until { Outlook::WaitUntil(until) } else { Outlook::Go }
    }

    /// A slot is about to claim.
    pub fn note_claim(&mut self, now: Duration) {
        if let Some(outage) = &mut self.outage
            && let Probe::DueAt(_) = outage.probe
        {
            outage.probe = Probe::RunningSince(now);
            outage.probes += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);
    const START: Duration = Duration::ZERO;
    const AGENT: BackoffPolicy = BackoffPolicy {
        quick: Duration::from_secs(60),
        pause: Duration::from_secs(30),
        patience: Duration::from_hours(12),
    };

    fn quick(task: &str) -> Crash {
        Crash {
            task: task.into(),
            attempt: AttemptStamp::default(),
            took: SECOND,
            names_outage: false,
            is_last_try: false,
        }
    }

    fn named(task: &str) -> Crash {
        Crash { names_outage: true, ..quick(task) }
    }

    #[test]
    fn a_success_blames_those_that_began_the_outage_and_not_those_that_probed_it() {
        let mut detector = OutageDetector::new(Some(AGENT));
        assert_eq!(detector.judge(named("began"), START), Ruling::NewOutage(Vec::new()));
        detector.note_claim(START);
        assert_eq!(detector.judge(named("probed"), START), Ruling::SameOutage);
        detector.note_progress(&"good".into());
        assert_eq!(detector.judge(named("began"), START), Ruling::Count);
        let refunds = vec![("began".into(), AttemptStamp::default())];
        assert_eq!(detector.judge(named("probed"), START), Ruling::NewOutage(refunds));
    }

    #[test]
    fn failures_that_are_slow_or_come_between_successes_are_no_outage() {
        let mut detector = OutageDetector::new(Some(AGENT));
        for task in ["a", "b", "c", "d"] {
            assert_eq!(detector.judge(quick(task), START), Ruling::CountAndPause(AGENT.pause));
            assert_eq!(detector.outlook(START), Outlook::WaitUntil(AGENT.pause));
            detector.note_progress(&"good".into());
        }
        for task in ["a", "b", "c", "d"] {
            let slow = Crash { took: AGENT.quick, ..quick(task) };
            assert_eq!(detector.judge(slow, START), Ruling::Count);
        }
    }

    #[test]
    fn the_third_task_refunds_the_others_and_one_slot_tries_ever_less_often_for_half_a_day() {
        let mut detector = OutageDetector::new(Some(AGENT));
        let rulings = ["a", "b", "c"].map(|task| detector.judge(quick(task), START));
        assert_eq!(
            rulings[2],
            Ruling::NewOutage(vec![
                ("a".into(), AttemptStamp::default()),
                ("b".into(), AttemptStamp::default())
            ])
        );
        let mut now = START;
        let mut pauses = Vec::new();
        while let Outlook::WaitUntil(due) = detector.outlook(now) {
            pauses.push((due - now).as_secs());
            now = due;
            assert_eq!(detector.outlook(now), Outlook::Go);
            detector.note_claim(now);
            assert_eq!(detector.outlook(now), Outlook::WaitUntil(now + AGENT.quick));
            assert_eq!(detector.judge(quick("a"), now), Ruling::SameOutage);
        }
        assert_eq!(pauses[..7], [30, 60, 120, 240, 480, 900, 900]);
        assert_eq!(detector.outlook(now), Outlook::GiveUp);
        assert!(now >= AGENT.patience - PAUSE_MAX);
    }

    #[test]
    fn a_task_is_not_held_for_quick_failures_until_six_probes_have_shown_no_outage() {
        let mut detector = OutageDetector::new(Some(AGENT));
        let last_try = Crash { is_last_try: true, ..quick("a") };
        assert_eq!(detector.judge(last_try.clone(), START), Ruling::NewOutage(Vec::new()));
        let rulings = [(); 6].map(|()| {
            detector.note_claim(START);
            detector.judge(last_try.clone(), START)
        });
        assert_eq!(rulings[4..], [Ruling::SameOutage, Ruling::Count]);
        assert_eq!(detector.judge(last_try, START), Ruling::Count);
    }

    #[test]
    fn a_probe_takes_an_untried_task_or_else_the_one_that_failed_longest_ago() {
        let mut detector = OutageDetector::new(Some(AGENT));
        for task in ["b", "a"] {
            detector.judge(named(task), START);
        }
        let tasks: [Text; 3] = ["a".into(), "b".into(), "c".into()];
        assert_eq!(detector.choose_probe(tasks.iter()), Some(&tasks[2]));
        assert_eq!(detector.choose_probe(tasks[..2].iter()), Some(&tasks[1]));
    }

    #[test]
    fn a_command_gives_up_unless_it_succeeds_beside_the_failures_which_are_then_their_own() {
        let command = BackoffPolicy { patience: Duration::ZERO, ..AGENT };
        let mut detector = OutageDetector::new(Some(command));
        let fail_all = |detector: &mut OutageDetector| {
            ["a", "b", "c"].map(|task| detector.judge(quick(task), START) == Ruling::Count)
        };
        assert_eq!(fail_all(&mut detector), [true, true, false]);
        assert_eq!(detector.outlook(START), Outlook::GiveUp);
        detector.note_progress(&"good".into());
        assert_eq!(fail_all(&mut detector), [true; 3]);
        assert_eq!(detector.outlook(START), Outlook::Go);
    }
}
