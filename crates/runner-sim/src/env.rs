//! What every model shares: the clock, the agenda, chance, and the counts of what happened.

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;

use crate::connection::{Connection, Incoming, Outgoing};
use crate::jobs::{JobId, Step};
use crate::runner::RunnerId;

pub type Counts = BTreeMap<String, u64>;

pub struct Env {
    pub rng: Rng,
    /// Always a whole number of milliseconds, as the times in a record are.
    pub now: Duration,
    pub counts: Counts,
    pub is_traced: bool,
    agenda: BTreeMap<(Duration, u64), Event>,
    last_number: u64,
}

pub enum Event {
    ToDaemon(Rc<Connection>, Box<Outgoing>),
    ToRunner(Rc<Connection>, Box<Incoming>),
    Connect(RunnerId),
    StartDaemon,
    Job(JobId, Step),
    /// Keeps time passing while everything else waits.
    Idle,
}

impl Env {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            now: Duration::ZERO,
            counts: Counts::new(),
            is_traced: false,
            agenda: BTreeMap::new(),
            last_number: 0,
        }
    }

    /// A number that has not been used before.
    pub fn number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    /// Events for one instant happen in the order in which they were scheduled.
    pub fn at(&mut self, time: Duration, event: Event) {
        let number = self.number();
        self.agenda.insert((time, number), event);
    }

    pub fn after(&mut self, delay: Duration, event: Event) {
        self.at(self.now + delay, event);
    }

    pub fn within(&mut self, longest: Duration, event: Event) {
        let delay = self.up_to(longest);
        self.after(delay, event);
    }

    pub fn next_time(&self) -> Duration {
        self.agenda.keys().next().expect("an idle event is always due").0
    }

    pub fn take_next(&mut self) -> Event {
        self.agenda.pop_first().expect("an idle event is always due").1
    }

    pub fn up_to(&mut self, longest: Duration) -> Duration {
        Duration::from_millis(self.rng.u64(1..=longest.as_millis() as u64))
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.rng.f64() < probability
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    pub fn count(&mut self, what: impl Into<String>) {
        let what = what.into();
        self.trace(format_args!("* {what}"));
        *self.counts.entry(what).or_default() += 1;
    }

    pub fn trace(&self, what: fmt::Arguments) {
        if self.is_traced {
            println!("{:>10.3} {what}", self.now.as_secs_f64());
        }
    }
}
