//! The signals that live runs are watched by. None of this is stored: it is made anew at a restart.

use std::collections::BTreeSet;
use std::time::Duration;

use foldhash::HashMap;
use serde_json::Value;

use super::{ConnectionId, Effect};
use crate::model::{Process, Run, Runs, Seat, Signals};
use crate::{Now, Text, limits};

/// A run, by its task and its place in the attempt.
pub(super) type Seated = (Text, Seat);

pub(super) struct Pulse {
    pub run: Run,
    pub seat: Seat,
    pub connection: Option<ConnectionId>,
    /// The value of `Liveness::clock` when the run last proved itself alive.
    pub confirmed: u64,
    expires: Option<Duration>,
    progress: Option<Value>,
}

struct Attempt {
    /// The current run is the last.
    pulses: Vec<Pulse>,
    shares_signals: bool,
    receipt: Option<u64>,
}

#[derive(Default)]
pub(super) struct Liveness {
    /// By task.
    attempts: HashMap<Text, Attempt>,
    leases: BTreeSet<(Duration, Seated)>,
    /// How many runs live by each.
    processes: HashMap<Process, usize>,
    receipts: HashMap<u64, Text>,
    /// Rises with each recovery that begins.
    pub clock: u64,
}

impl Pulse {
    /// A run that nothing else watches gets the default lease, so that none can strand its task.
    fn lease(&self) -> Option<Duration> {
        let Signals { process, lease_ms, .. } = self.run.signals;
        match lease_ms {
            Some(0) => None,
            Some(millis) => Some(Duration::from_millis(millis)),
            None => {
                (self.connection.is_none() && process.is_none()).then_some(limits::LEASE_DEFAULT)
            }
        }
    }
}

impl Attempt {
    /// The run that carries the signals of this one.
    fn carrier(&mut self, run: &str) -> Option<&mut Pulse> {
        let index = self.pulses.iter().position(|pulse| pulse.run.id == run)?;
        self.pulses.get_mut(if self.shares_signals { 0 } else { index })
    }

    fn leases(&self, task: &Text) -> impl Iterator<Item = (Duration, Seated)> {
        let carriers = self.pulses.iter().take(if self.shares_signals { 1 } else { 2 });
        carriers.filter_map(|pulse| Some((pulse.expires?, (task.clone(), pulse.seat))))
    }

    fn processes(&self) -> impl Iterator<Item = Process> {
        self.pulses.iter().filter_map(|pulse| pulse.run.signals.process)
    }
}

impl Liveness {
    /// Follows a change of a task's runs. Returns the agent whose run is no longer the current one.
    pub fn track(
        &mut self,
        task: &Text,
        runs: Option<&Runs>,
        connection: Option<ConnectionId>,
        now: Now,
        effects: &mut Vec<Effect>,
    ) -> Option<Text> {
        let old = self.attempts.remove(task);
        let new = runs.map(|runs| self.follow(old.as_ref(), runs, connection, now));
        if let Some(old) = &old {
            old.leases(task).for_each(|lease| _ = self.leases.remove(&lease));
            old.receipt.iter().for_each(|receipt| _ = self.receipts.remove(receipt));
        }
        if let Some(new) = &new {
            self.leases.extend(new.leases(task));
            self.receipts.extend(new.receipt.map(|receipt| (receipt, task.clone())));
        }
        for process in new.iter().flat_map(Attempt::processes) {
            let count = self.processes.entry(process).or_default();
            *count += 1;
            effects.extend((*count == 1).then_some(Effect::Watch(process)));
        }
        for process in old.iter().flat_map(Attempt::processes) {
            if self.processes.get_mut(&process).is_some_and(|count| {
                *count -= 1;
                *count == 0
            }) {
                self.processes.remove(&process);
                effects.push(Effect::Unwatch(process));
            }
        }
        let is_current = |id: &Text| {
            new.as_ref().and_then(|new| new.pulses.last()).is_some_and(|p| p.run.id == id)
        };
        let left = old.and_then(|mut old| old.pulses.pop()).filter(|was| !is_current(&was.run.id));
        self.attempts.extend(new.map(|new| (task.clone(), new)));
        left.map(|pulse| pulse.run.agent)
    }

    /// The task's runs that live by a connection, and are not among `runs`.
    pub fn ending(
        &self,
        task: &Text,
        runs: Option<&Runs>,
    ) -> impl Iterator<Item = (ConnectionId, &Text)> {
        let pulses = self.attempts.get(task).into_iter().flat_map(|attempt| &attempt.pulses);
        let gone =
            pulses.filter(move |pulse| runs.and_then(|runs| runs.find(&pulse.run.id)).is_none());
        gone.filter_map(|pulse| Some((pulse.connection?, &pulse.run.id)))
    }

    fn follow(
        &self,
        old: Option<&Attempt>,
        runs: &Runs,
        connection: Option<ConnectionId>,
        now: Now,
    ) -> Attempt {
        let pulse = |(seat, run): (Seat, &Run)| {
            let known = old.and_then(|old| old.pulses.iter().find(|pulse| pulse.run.id == run.id));
            // A delegated run that outlives the claimant's takes over the signals that they shared.
            let inherits = known.is_some() && runs.claimant.is_none();
            let carrier = old
                .filter(|old| inherits && old.shares_signals)
                .map(|old| &old.pulses[0])
                .or(known);
            let mut pulse = Pulse {
                run: run.clone(),
                seat,
                connection: carrier
                    .map_or(connection.filter(|_| run.signals.connection), |c| c.connection),
                confirmed: known.map_or(self.clock, |known| known.confirmed),
                expires: None,
                progress: known.and_then(|known| known.progress.clone()),
            };
            pulse.expires =
                carrier.map_or(pulse.lease().map(|lease| now.uptime + lease), |c| c.expires);
            pulse
        };
        let receipt = runs.receipt.filter(|_| runs.claimant.is_some());
        Attempt {
            pulses: runs.live().map(pulse).collect(),
            shares_signals: runs.shares_signals(),
            receipt,
        }
    }

    /// A call has named the run. That is no proof of its connection, unless it came on a worker's.
    pub fn renew(&mut self, task: &Text, run: &str, connection: Option<ConnectionId>, now: Now) {
        let clock = self.clock;
        self.update(task, run, now, |pulse| {
            if connection.is_some() || !pulse.run.signals.connection {
                pulse.confirmed = clock;
                pulse.connection =
                    pulse.connection.or(connection.filter(|_| pulse.run.signals.connection));
            }
        });
    }

    /// The run's holder has said that it is alive, and it moves to the connection that was used.
    pub fn confirm(&mut self, task: &Text, run: &str, connection: Option<ConnectionId>, now: Now) {
        let clock = self.clock;
        self.update(task, run, now, |pulse| {
            pulse.confirmed = clock;
            pulse.connection =
                connection.filter(|_| pulse.run.signals.connection).or(pulse.connection);
        });
    }

    /// Changes a run's pulse, and starts its lease afresh.
    fn update(&mut self, task: &Text, run: &str, now: Now, change: impl FnOnce(&mut Pulse)) {
        let Some(attempt) = self.attempts.get_mut(task) else { return };
        let Some(pulse) = attempt.pulses.iter_mut().find(|pulse| pulse.run.id == run) else {
            return;
        };
        change(pulse);
        attempt.leases(task).for_each(|lease| _ = self.leases.remove(&lease));
        if let Some(carrier) = attempt.carrier(run) {
            carrier.expires = carrier.lease().map(|lease| now.uptime + lease);
        }
        self.leases.extend(attempt.leases(task));
    }

    pub fn set_progress(&mut self, task: &str, run: &str, progress: Value) {
        let mut pulses = self.attempts.get_mut(task).into_iter().flat_map(|a| &mut a.pulses);
        if let Some(pulse) = pulses.find(|pulse| pulse.run.id == run) {
            pulse.progress = Some(progress);
        }
    }

    pub fn progress(&self, task: &str) -> impl Iterator<Item = Option<Value>> {
        self.attempts
            .get(task)
            .into_iter()
            .flat_map(|a| &a.pulses)
            .map(|pulse| pulse.progress.clone())
    }

    pub fn current(&self, task: &str) -> Option<&Pulse> {
        self.attempts.get(task)?.pulses.last()
    }

    /// The task and the claimant's run, if that is still live.
    pub fn claimed_with(&self, receipt: u64) -> Option<(Text, Text)> {
        let task = self.receipts.get(&receipt)?;
        Some((task.clone(), self.attempts[task].pulses[0].run.id.clone()))
    }

    pub fn next_expiry(&self) -> Option<Duration> {
        self.leases.first().map(|&(expires, _)| expires)
    }

    pub fn expired(&self, now: Now) -> Vec<Seated> {
        let due = self.leases.iter().take_while(|(expires, _)| *expires <= now.uptime);
        due.map(|(_, seated)| seated.clone()).collect()
    }

    pub fn on_connection(&self, connection: ConnectionId) -> Vec<Seated> {
        self.select(|_, pulse| pulse.connection == Some(connection)).collect()
    }

    pub fn of_process(&self, process: Process) -> Vec<Seated> {
        self.select(|_, pulse| pulse.run.signals.process == Some(process)).collect()
    }

    /// The runs that `chosen` picks, which is given each attempt's current run as well.
    pub fn select(&self, chosen: impl Fn(&Pulse, &Pulse) -> bool) -> impl Iterator<Item = Seated> {
        let pulses = self.attempts.iter().flat_map(|(task, Attempt { pulses, .. })| {
            pulses.iter().map(move |pulse| (task, &pulses[pulses.len() - 1], pulse))
        });
        let chosen = pulses.filter(move |(_, current, pulse)| chosen(current, pulse));
        chosen.map(|(task, _, pulse)| (task.clone(), pulse.seat))
    }
}
