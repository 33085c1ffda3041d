//! Every decision of a run, as `(state, event, now) → commands`.
//!
//! It opens no file, starts no process and reads no clock. A driver passes each [`Event`] to
//! [`Coordinator::handle`], carries out [`Coordinator::take_commands`] in order, and passes
//! [`Event::Tick`] at [`Coordinator::next_deadline`], until there is a [`Coordinator::conclusion`].
//!
//! `claims` fills the slots. Each `attempt` has its `work` done, and the `queue` checks and lands the
//! result. They know nothing of each other's state: this file passes on what one needs of another.

mod assignment;
mod attempt;
mod availability;
mod budget;
mod check;
mod child;
mod claims;
mod config;
mod context;
mod draft;
mod job;
mod messages;
mod outage;
mod queue;
mod setback;
mod startup;
mod supervisor;
mod turn;
mod verdict;
mod work;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tasklane_core::model::{Cause, Details, Ending, Status};
use tasklane_core::protocol::{Edited, Record};
use tasklane_core::{Result, Text};

pub use self::assignment::Assignment;
use self::assignment::{AttemptStamp, was_ended_by_its_child};
use self::attempt::{Attempt, Need};
use self::availability::Availability;
pub use self::availability::ServiceOutage;
use self::budget::Spending;
pub use self::budget::{Budget, BudgetKind};
use self::claims::Claims;
pub use self::config::{AgentProfile, Config, Describe, WorkerKind};
use self::context::Context;
pub use self::job::{
    AttemptId, Exit, ExitStatus, GitJob, Interrupt, Job, JobError, JobOutput, Occasion, Owner,
    Program, ProgramKind, Sign, Situation, TurnEnd, TurnReport,
};
pub use self::messages::{
    Command, Conclusion, EndCall, Ended, Event, Halt, Notice, Step, Unrecorded,
};
pub use self::outage::BackoffPolicy;
use self::outage::{Crash, Ruling};
use self::queue::Queue;
pub use self::setback::{Excerpt, Failure, FailureStatus, Setback, refusal};
use self::startup::Startup;

/// If git or the reaper fails for this many tasks in a row, the fault is not a task's.
const FAULTY_TASKS_MAX: usize = 3;

pub struct Coordinator {
    context: Context,
    /// Present until claims can begin.
    startup: Option<Startup>,
    claims: Claims,
    attempts: BTreeMap<AttemptId, Attempt>,
    last_attempt: u64,
    queue: Queue,
    /// How many refunds the daemon has yet to answer.
    refunds: usize,
    faulty_tasks: BTreeSet<Text>,
    /// Why the run is being wound up, if that is not for a halt from outside.
    failure: Option<Conclusion>,
    conclusion: Option<Conclusion>,
}

impl Coordinator {
    /// Time is counted from this call.
    pub fn new(config: Config) -> Self {
        let claims = Claims::new(&config);
        let mut context = Context {
            config,
            now: Duration::ZERO,
            halt: None,
            check_failed_before: false,
            availability: Availability::default(),
            spending: Spending::default(),
            commands: Vec::new(),
        };
        Self {
            startup: Some(Startup::begin(&mut context)),
            context,
            claims,
            attempts: BTreeMap::new(),
            last_attempt: 0,
            queue: Queue::new(),
            refunds: 0,
            faulty_tasks: BTreeSet::new(),
            failure: None,
            conclusion: None,
        }
    }

    pub fn take_commands(&mut self) -> Vec<Command> {
        std::mem::take(&mut self.context.commands)
    }

    /// Present once the run is over. No job or call is then under way.
    pub fn conclusion(&self) -> Option<&Conclusion> {
        self.conclusion.as_ref()
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        let attempts = self.attempts.values().map(|attempt| attempt.work.deadline(&self.context));
        let startup = self.startup.as_ref().and_then(|startup| startup.supervisor.deadline());
        // No claim is made before the refunds are answered, however late that is.
        let claims = self.claims.deadline().filter(|_| self.refunds == 0);
        let others = [startup, self.queue.supervisor.deadline(), claims];
        attempts.chain(others).flatten().min()
    }

    pub fn handle(&mut self, event: Event, now: Duration) {
        self.context.now = now;
        match event {
            Event::Claimed(claimed) => match self.claims.on_claimed(claimed, &mut self.context) {
                Ok(Some(assignment)) => self.admit(assignment, true),
                Ok(None) => {}
                Err(error) => self.fail(Conclusion::Error(error)),
            },
            Event::Found(page) => self.claims.on_found(page, &mut self.context),
            Event::Got(id, got) => self.update(id, |attempt, context| attempt.on_got(got, context)),
            Event::Ended(id, edited) => self.on_ended(id, edited),
            Event::Refunded(task, edited) => self.on_refunded(task, edited),
            Event::RunEnded(run) => self.on_run_ended(&run),
            Event::JobFinished(Owner::Queue, result) => self.on_queue_job(result),
            Event::JobFinished(Owner::Attempt(id), result) => {
                self.update(id, |attempt, context| {
                    let finished = attempt.work.supervisor.finish(result, context);
                    attempt.on_job(finished, context)
                })
            }
            Event::Sign(id, sign) => self.on_sign(id, sign),
            Event::Halt(halt) => self.halt(halt),
            Event::Tick => self.tick(),
        }
        self.advance();
    }

    /// Does all that has become possible, and finds out whether the run is over.
    fn advance(&mut self) {
        if let Some(budget) = self.context.config.budget.reached(&self.context.spending) {
            self.fail(Conclusion::Budget(budget));
        }
        loop {
            if let Some(verdict) = self.queue.next_verdict() {
                self.update(verdict.attempt, |attempt, context| {
                    attempt.on_verdict(verdict, context)
                });
            } else if let Some(id) = self.attempt_to_begin() {
                self.update(id, Attempt::begin);
            } else {
                break;
            }
        }
        if self.startup.is_some() || self.refunds > 0 {
            return;
        }
        let conclusion = self.claims.poll(self.attempts.len(), &mut self.context);
        if conclusion.is_some() && self.queue.is_idle() {
            self.conclusion = self.failure.clone().or(conclusion);
        }
    }

    fn attempt_to_begin(&self) -> Option<AttemptId> {
        let is_over = |other: &AttemptId| !self.attempts.contains_key(other);
        let can_begin =
            |attempt: &Attempt| attempt.waits_for().is_some_and(|all| all.iter().all(is_over));
        self.attempts.iter().find(|(_, attempt)| can_begin(attempt)).map(|(&id, _)| id)
    }

    /// A task's last child is gone before its next starts. The answer to a claim that `was_waiting`
    /// can overtake that to the call which freed its task, so it also waits for what is ending.
    fn admit(&mut self, assignment: Assignment, was_waiting: bool) {
        let is_earlier = |other: &Attempt| {
            other.assignment().id() == assignment.id() || (was_waiting && other.is_ending())
        };
        let earlier = self.attempts.iter().filter(|(_, other)| is_earlier(other));
        let waits_for = earlier.map(|(&id, _)| id).collect();
        self.last_attempt += 1;
        let id = AttemptId(self.last_attempt);
        self.attempts.insert(id, Attempt::new(id, Arc::new(assignment), waits_for));
    }

    /// Gives an attempt an event, and sees to what it then needs.
    fn update(
        &mut self,
        id: AttemptId,
        handle: impl FnOnce(&mut Attempt, &mut Context) -> Option<Need>,
    ) {
        // A read that was sent while its child ran may be answered after an attempt is over.
        let Some(attempt) = self.attempts.get_mut(&id) else { return };
        let assignment = attempt.assignment().clone();
        match handle(attempt, &mut self.context) {
            None => {}
            Some(Need::Queue(candidate)) => self.queue.push(candidate, &mut self.context),
            Some(Need::Complete) => {
                self.claims.outages.note_progress(assignment.id());
                self.faulty_tasks.clear();
                let next = self.claims.next_with_completion(assignment.slot, &self.context);
                attempt.complete(next, &mut self.context);
            }
            Some(Need::End(setback)) => {
                let setback = self.weigh(setback, &assignment);
                self.attempts
                    .get_mut(&id)
                    .expect("it is not over")
                    .end(&setback, &mut self.context);
            }
            Some(Need::Over(ended)) => self.remove(id, ended),
        }
    }

    /// Decides what a setback means for the run. Returns it as the attempt's record is to have it.
    fn weigh(&mut self, setback: Setback, assignment: &Assignment) -> Setback {
        let task = assignment.id();
        if setback.follows_work() {
            self.claims.outages.note_progress(task);
            self.faulty_tasks.clear();
        } else if setback.is_fault() {
            self.faulty_tasks.insert(task.clone());
            if self.faulty_tasks.len() >= FAULTY_TASKS_MAX {
                self.fail(Conclusion::Faults(setback.clone()));
            }
        } else if let Setback::Fatal(error) = &setback {
            self.fail(Conclusion::Error(error.clone()));
        } else if let Setback::ServiceOutage(outage) = &setback {
            self.fail(Conclusion::ServiceOutage(outage.clone()));
        }
        let Some(failure) = setback.crash() else { return setback };
        let crash = Crash {
            task: task.clone(),
            attempt: assignment.stamp(),
            took: failure.took,
            names_outage: failure.output.names_outage,
            // While others work, there is no outage. If they then fail too, this failure is refunded.
            is_last_try: assignment.would_be_held_by_a_failure() && self.attempts.len() == 1,
        };
        let ruling = self.claims.outages.judge(crash, self.context.now);
        if ruling != Ruling::Count {
            self.claims.cancel(&mut self.context);
        }
        match ruling {
            Ruling::Count => setback,
            Ruling::CountAndPause(pause) => {
                self.context.tell(Notice::Paused(task.clone(), pause));
                setback
            }
            Ruling::NewOutage(counted) => {
                self.context.tell(Notice::Outage(setback.clone()));
                for (task, attempt) in counted {
                    self.refund(task, attempt);
                }
                Setback::Outage(setback.into())
            }
            Ruling::SameOutage => Setback::Outage(setback.into()),
        }
    }

    /// An attempt that is still ending is refunded once it is over, as someone else may end it first.
    fn refund(&mut self, task: Text, attempt: AttemptStamp) {
        let is_named = |other: &&mut Attempt| {
            *other.assignment().id() == task && other.assignment().stamp() == attempt
        };
        if let Some(ending) = self.attempts.values_mut().find(is_named) {
            ending.is_refund_due = true;
            return;
        }
        let details = Details { cause: Some(Cause::Outage), ..Details::default() };
        self.refunds += 1;
        let AttemptStamp { number, started_at } = attempt;
        let record =
            Record { task, attempt: number, started_at, details: details.into(), refund: true };
        self.context.command(Command::Refund(record));
    }

    fn on_refunded(&mut self, task: Text, edited: Result<Edited>) {
        self.refunds -= 1;
        self.claims.note_change();
        // It fails only if the task is gone, or with an error that the next call meets too.
        if let Some(record) = edited.ok().and_then(|edited| edited.attempt) {
            self.context.tell(Notice::Refunded(task, record));
        }
    }

    fn remove(&mut self, id: AttemptId, ended: Box<Ended>) {
        let attempt = self.attempts.remove(&id).expect("an attempt is over once");
        let assignment = ended.assignment.clone();
        let needs_person = ended.task.as_ref().is_some_and(|task| {
            matches!(task.state.status, Status::OnHold | Status::AwaitingApproval)
        });
        let has_failed = ended.record.as_ref().is_ok_and(|record| record.outcome == Ending::Failed);
        if !has_failed {
            self.claims.outages.uncount(assignment.id(), assignment.stamp());
        } else if attempt.is_refund_due {
            self.refund(assignment.id().clone(), assignment.stamp());
        }
        match &ended.record {
            Ok(record) => {
                if was_ended_by_its_child(record) {
                    self.claims.outages.note_progress(assignment.id());
                }
                let is_ours = !assignment::was_taken_away(record);
                if assignment::was_completed_by_runner(record) || (needs_person && is_ours) {
                    self.claims.count_finished_task();
                }
            }
            Err(Unrecorded::Error(error)) => self.fail(Conclusion::Error(error.clone())),
            Err(Unrecorded::Gone) => {}
        }
        self.context.command(Command::Unlock(Owner::Attempt(id)));
        self.context.command(Command::ForgetRun(assignment.run.clone()));
        self.context.command(Command::ForgetRun(assignment.child_run.clone()));
        self.context.tell(Notice::Ended(ended));
        let config = &self.context.config;
        match attempt.next.and_then(|next| Assignment::new(config, assignment.slot, next)) {
            Some(next) => {
                self.claims.note_change();
                self.admit(next, false);
            }
            None => self.claims.free(assignment.slot),
        }
    }

    fn on_ended(&mut self, id: AttemptId, edited: Result<Edited>) {
        let is_refused = edited.as_ref().is_err_and(|error| error.is_refusal());
        self.queue.settle(id, is_refused, &mut self.context);
        self.update(id, |attempt, context| attempt.on_ended(edited, context));
    }

    fn on_sign(&mut self, id: AttemptId, sign: Sign) {
        if let Some(attempt) = self.attempts.get_mut(&id) {
            attempt.work.on_sign(sign, &mut self.context);
        }
    }

    fn on_run_ended(&mut self, run: &Text) {
        let has_run = |attempt: &Attempt| {
            let assignment = attempt.assignment();
            assignment.run == *run || assignment.child_run == *run
        };
        let Some((&id, attempt)) = self.attempts.iter_mut().find(|(_, attempt)| has_run(attempt))
        else {
            return;
        };
        attempt.on_run_ended(run, &mut self.context);
        if attempt.work.is_lost && attempt.is_queued() {
            self.queue.withdraw(id, &mut self.context);
        }
    }

    fn on_queue_job(&mut self, result: Result<JobOutput, JobError>) {
        let Some(startup) = &mut self.startup else {
            let finished = self.queue.supervisor.finish(result, &mut self.context);
            self.queue.on_job(finished, &mut self.context);
            if let Some(error) = self.queue.error.take() {
                self.fail(Conclusion::Error(error));
            }
            // Taking a commit back may outlast every attempt, and the list may change meanwhile.
            if self.attempts.is_empty() {
                self.claims.note_change();
            }
            return;
        };
        let finished = startup.supervisor.finish(result, &mut self.context);
        let Some(readiness) = startup.on_job(finished, &mut self.context) else { return };
        self.startup = None;
        match readiness {
            Ok(()) => self.context.tell(Notice::Ready),
            Err(conclusion) => self.fail(conclusion),
        }
    }

    /// Lets what is running finish, and then ends the run for this reason.
    fn fail(&mut self, conclusion: Conclusion) {
        self.failure.get_or_insert(conclusion);
        self.halt(Halt::Drain);
    }

    fn halt(&mut self, halt: Halt) {
        if self.context.halt >= Some(halt) {
            return;
        }
        let context = &mut self.context;
        context.halt = Some(halt);
        self.claims.cancel(context);
        if context.is_stopping() {
            context.command(Command::StopWaitingForDaemon);
        }
        if let Some(startup) = &mut self.startup {
            startup.supervisor.halt(context);
        }
        self.queue.halt(context);
        for attempt in self.attempts.values_mut() {
            attempt.work.supervisor.halt(context);
        }
    }

    fn tick(&mut self) {
        let context = &mut self.context;
        if let Some(startup) = &mut self.startup {
            startup.supervisor.tick(context);
        }
        self.queue.supervisor.tick(context);
        for id in Vec::from_iter(self.attempts.keys().copied()) {
            self.update(id, Attempt::tick);
        }
    }
}
