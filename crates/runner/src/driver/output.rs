//! Where a program's output goes: its log, the excerpt that says why it failed, and the observer.

use std::time::{Duration, Instant};

use tasklane_agents::Stream;

use super::observer::{Observation, Observer};
use crate::coordinator::Sign;
use crate::excerpt::Excerpter;
use crate::log::Log;

/// The coordinator is told this often that a program is still printing.
const ACTIVITY_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Output<'a> {
    pub log: Log,
    pub excerpter: Excerpter,
    pub on_sign: &'a dyn Fn(Sign),
    observe: Observer<'a>,
    slot: Option<usize>,
    is_child: bool,
    last_active: Instant,
}

impl<'a> Output<'a> {
    pub fn new(
        log: Log,
        slot: Option<usize>,
        is_child: bool,
        observe: Observer<'a>,
        on_sign: &'a dyn Fn(Sign),
    ) -> Self {
        let excerpter = if is_child { Excerpter::of_end() } else { Excerpter::of_errors() };
        Self { log, excerpter, on_sign, observe, slot, is_child, last_active: Instant::now() }
    }

    pub fn note_activity(&mut self) {
        if self.last_active.elapsed() >= ACTIVITY_PAUSE {
            self.last_active = Instant::now();
            (self.on_sign)(Sign::Output);
        }
    }

    pub fn record(&mut self, stream: Stream, bytes: &[u8]) {
        self.log.write(bytes);
        self.excerpter.push(bytes);
        let Self { slot, is_child, .. } = *self;
        (self.observe)(Observation::Printed { slot, is_child, stream, bytes });
    }
}
