//! Claims, and those who wait for one.

use std::time::Duration;

use super::{Caller, Engine, Host, deadline, worker_connection};
use crate::list::{Key, Shelf};
use crate::model::{Run, RunStatus, Runs, Signals};
use crate::protocol::{Claim, Claimed, Dependency, Edited, Outcome, Reply, RunMetadata};
use crate::{Error, Result, Text, fingerprint, limits};

/// A claim that has been checked.
pub(super) struct Wish {
    claim: Claim,
    agent: Text,
    signals: Signals,
    receipt: Option<u64>,
}

pub(super) struct Waiter<C> {
    caller: C,
    wish: Wish,
    deadline: Duration,
    /// The completion whose `next` this is.
    completion: Option<Edited>,
}

impl Wish {
    fn keeps_waiting(&self, outcome: Outcome, running: usize) -> bool {
        self.claim.follow
            || if self.claim.until_idle { running > 0 } else { outcome == Outcome::Busy }
    }

    /// With the agent's name in the receipt, two workers that chance on one key do not get one run.
    pub fn with_key(mut self, key: Option<&Text>) -> Self {
        let by_key = key.map(|key| fingerprint(&(&self.agent, key, &self.claim.task)));
        self.receipt = self.receipt.or(by_key);
        self
    }

    pub fn with_receipt(self, receipt: Option<u64>) -> Self {
        Self { receipt, ..self }
    }
}

impl<C: Caller, H: Host> Engine<C, H> {
    pub(super) fn claim(&mut self, caller: C, key: Option<Text>, claim: Claim) {
        let exists =
            if claim.follow && claim.task.is_none() { Ok(()) } else { self.list.check_exists() };
        match exists.and_then(|()| self.wish(&caller, claim, None)) {
            Ok(wish) => self.pursue(caller, wish.with_key(key.as_ref()), None),
            Err(error) => self.reply(caller, Err(error)),
        }
    }

    pub(super) fn wish(&self, caller: &C, claim: Claim, agent: Option<&Text>) -> Result<Wish> {
        self.list.check_not_archived()?;
        if let Some(scope) = &caller.hello().scope {
            scope.admit_claim(&claim)?;
        }
        if claim.delegate && !(claim.verify && caller.hello().worker) {
            return Err(Error::invalid(
                "`delegate` needs `verify`, and a worker's connection",
                "Pass `verify`, and say `hello` with `worker` first.",
            ));
        }
        let agent = claim.agent.as_ref().or(agent).or(caller.hello().agent.as_ref());
        let agent =
            agent.ok_or_else(|| Error::invalid("missing field `agent`", "Say who claims."))?;
        limits::check_name("`agent`", agent)?;
        for (what, names) in [("`roles`", &claim.roles), ("`labels`", &claim.labels)] {
            limits::check(what, names.len(), limits::ENTRIES, "entries")?;
            names.iter().try_for_each(|name| limits::check_name_length(what, name))?;
        }
        claim.roles.iter().try_for_each(|role| self.list.settings().check_role(role))?;
        if claim.wait_ms.is_some_and(|wait_ms| wait_ms > 0) {
            limits::check("the list", self.waiters.len() + 1, limits::WAITERS, "waiting claims")?;
        }
        if claim.pid.is_some() && caller.hello().remote {
            return Err(Error::invalid(
                "a `pid` on another machine cannot be watched",
                "Claim with a lease, and renew it; or on a worker's connection, as `tasklane run` does.",
            ));
        }
        let process = claim.pid.map(|pid| {
            self.host.process(pid).ok_or_else(|| {
                let hint = "Pass the pid of a living process on the daemon's machine, or a lease.";
                Error::invalid(format!("there is no process {pid}"), hint)
            })
        });
        let (connection, lease_ms) = (caller.hello().worker, claim.lease_ms);
        let signals = Signals { connection, process: process.transpose()?, lease_ms };
        Ok(Wish { agent: agent.trim().into(), claim, signals, receipt: None })
    }

    /// Answers a claim now, or lets it wait.
    pub(super) fn pursue(&mut self, mut caller: C, wish: Wish, completion: Option<Edited>) {
        let granted = self.grant(&caller, &wish);
        let wait_ms = wish.claim.wait_ms.unwrap_or(0);
        match granted {
            Ok(None)
                if wait_ms > 0 && wish.keeps_waiting(self.list.outcome(), self.list.running()) =>
            {
                caller.start_waiting();
                let deadline = deadline(self.now, wait_ms);
                self.arrivals += 1;
                self.waiter_deadlines.insert((deadline, self.arrivals));
                self.waiters.insert(self.arrivals, Waiter { caller, wish, deadline, completion });
            }
            Ok(claimed) => self.answer(caller, &wish, claimed, completion),
            // The completion stands, even if the task named as the next cannot be had.
            Err(_) if completion.is_some() => self.answer(caller, &wish, None, completion),
            Err(error) => self.reply(caller, Err(error)),
        }
    }

    pub(super) fn has_granted(&self, wish: &Wish) -> bool {
        wish.receipt.and_then(|receipt| self.liveness.claimed_with(receipt)).is_some()
    }

    /// The task that the claim gets, or that it got when it was first made.
    fn grant(&mut self, caller: &C, wish: &Wish) -> Result<Option<Key>> {
        let Wish { claim, agent, signals, receipt } = wish;
        if let Some((task, run)) = receipt.and_then(|receipt| self.liveness.claimed_with(receipt)) {
            let key = self.list.key(&task);
            let delegated = key.and_then(|key| self.list.runs(key)?.delegated_by_claim());
            for run in [&run].into_iter().chain(delegated.map(|run| &run.id)) {
                self.liveness.confirm(&task, run, worker_connection(caller), self.now);
            }
            return Ok(key);
        }
        let picked = match claim.task {
            Some(_) => None,
            None => match self.list.pick(&claim.roles, &claim.labels) {
                None => return Ok(None),
                picked => picked,
            },
        };
        let mut new_run = || Run {
            id: Run::own_id(self.host.random()),
            agent: agent.clone(),
            status: RunStatus::Running,
            signals: *signals,
        };
        let runs = Runs {
            claimant: Some(new_run()),
            delegate: claim.delegate.then(new_run),
            verify: claim.verify,
            receipt: *receipt,
            ..Runs::default()
        };
        let started = self.transact(Some(caller), |transaction| {
            let name = claim.task.as_deref().unwrap_or_default();
            let key = picked.map_or_else(|| transaction.claimable(name, claim), Ok)?;
            transaction.start_attempt(key, runs);
            Ok(key)
        });
        Ok(Some(started?.value))
    }

    fn answer(&mut self, caller: C, wish: &Wish, granted: Option<Key>, completion: Option<Edited>) {
        let mut claimed = match granted {
            Some(key) => self.describe_claim(key, wish),
            None => Claimed {
                outcome: self.list.outcome(),
                revision: self.list.revision(),
                ..Claimed::default()
            },
        };
        let task = granted.map(|key| self.list.id(key));
        if granted.is_some() || self.list.messages.is_empty() || !caller.has_gone() {
            claimed.messages = self.deliveries.offer(&self.list, &caller, task, &wish.agent, false);
        }
        let reply = match completion {
            Some(edited) => {
                let revision = edited.revision.max(claimed.revision);
                Reply::Edited(Edited { revision, next: Some(claimed.into()), ..edited })
            }
            None => Reply::Claimed(claimed),
        };
        self.reply(caller, Ok(reply));
    }

    fn describe_claim(&self, key: Key, wish: &Wish) -> Claimed {
        let list = &self.list;
        let mut task = list.view(key);
        let dependencies = task.spec.depends_on.iter().filter_map(|id| list.task(id));
        let dependencies = dependencies.take(limits::NAMED_TASKS).map(|dependency| Dependency {
            id: dependency.spec.id.clone(),
            title: dependency.spec.title.clone(),
            status: dependency.state.status,
            summary: dependency.spec.summary.clone(),
        });
        Claimed {
            outcome: Outcome::Claimed,
            revision: task.state.revision,
            run: list.runs(key).and_then(|runs| runs.claimant.as_ref()).map(|run| run.id.clone()),
            metadata: Some(RunMetadata {
                list: list.name().clone(),
                task: task.spec.id.clone(),
                attempt: compact_str::ToCompactString::to_compact_string(&task.state.attempt),
            }),
            dependencies: dependencies.collect(),
            previous_attempts: std::mem::take(&mut task.state.previous_attempts),
            task: Some(task.into()),
            messages: Vec::new(),
            delegated_run: list
                .runs(key)
                .and_then(Runs::delegated_by_claim)
                .map(|run| run.id.clone()),
            briefing: wish.claim.briefing.then(|| list.briefing(key, &wish.agent).into()),
        }
    }

    /// Only once a request is over, as between a completion and its `next` no task may be running.
    pub(super) fn settle_waiters(&mut self) {
        self.serve_waiters();
        if self.list.running() == 0 && !self.waiters.is_empty() {
            let outcome = self.list.outcome();
            self.dismiss(|waiter| !waiter.wish.keeps_waiting(outcome, 0));
        }
    }

    /// Hands out what is ready, in order of arrival.
    pub(super) fn serve_waiters(&mut self) {
        let mut next = 0;
        while self.list.shelf_len(Shelf::Ready) > 0
            && let Some((&arrival, Waiter { wish, .. })) = self.waiters.range(next..).next()
        {
            next = arrival + 1;
            if self.list.pick(&wish.claim.roles, &wish.claim.labels).is_some() {
                let Waiter { caller, wish, completion, .. } = self.stop_waiting(arrival);
                let died =
                    wish.signals.process.is_some_and(|p| self.host.process(p.pid) != Some(p));
                let is_here = !died && !caller.has_gone();
                let granted =
                    if is_here { self.grant(&caller, &wish).ok().flatten() } else { None };
                self.answer(caller, &wish, granted, completion);
            }
        }
    }

    pub(super) fn end_waits(&mut self, chosen: impl Fn(&C) -> bool) {
        self.dismiss(|waiter| chosen(&waiter.caller));
    }

    pub(super) fn time_out_waiters(&mut self) {
        while let Some(&(deadline, arrival)) = self.waiter_deadlines.first()
            && deadline <= self.now.uptime
        {
            self.send_away(arrival);
        }
    }

    fn dismiss(&mut self, chosen: impl Fn(&Waiter<C>) -> bool) {
        let waiters = self.waiters.iter().filter(|(_, waiter)| chosen(waiter));
        let arrivals: Vec<u64> = waiters.map(|(&arrival, _)| arrival).collect();
        arrivals.into_iter().for_each(|arrival| self.send_away(arrival));
    }

    fn send_away(&mut self, arrival: u64) {
        let Waiter { caller, wish, completion, .. } = self.stop_waiting(arrival);
        match self.list.check_exists() {
            Err(gone) if !wish.claim.follow && completion.is_none() => {
                self.reply(caller, Err(gone))
            }
            _ => self.answer(caller, &wish, None, completion),
        }
    }

    fn stop_waiting(&mut self, arrival: u64) -> Waiter<C> {
        let waiter = self.waiters.remove(&arrival).expect("the claim is waiting");
        self.waiter_deadlines.remove(&(waiter.deadline, arrival));
        waiter
    }
}
