//! The child's part of an attempt. A command runs once. An agent's conversation goes on, a turn at a
//! time, after an outage, a silence or a missing report.

use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use tasklane_agents::OutageKind;
use tasklane_core::Text;
use tasklane_core::model::Report;
use tasklane_core::protocol::Got;

use super::assignment::{Assignment, was_ended_by_its_child};
use super::availability::{Prospect, ServiceOutage};
use super::config::AgentProfile;
use super::context::Context;
use super::draft::Draft;
use super::job::{Job, Occasion, Program, ProgramKind, Sign, Situation, TurnEnd};
use super::messages::{Notice, Step};
use super::setback::{FailureStatus, Setback};
use super::supervisor::{Ran, Supervisor};
use super::turn::{Stop, Turn};

pub(super) struct Child {
    assignment: Arc<Assignment>,
    /// What the next turn is started with.
    situation: Situation,
    state: State,
    time_left: Option<Duration>,
    was_reminded: bool,
    was_silent: bool,
}

enum State {
    /// No agent that could do the task is available until then.
    Paused(Duration),
    Running(Turn),
    /// The daemon is being asked whether the child has reported.
    Exited(Ran, Option<Stop>),
}

pub(super) type Verdict = Result<Report, Setback>;

impl Child {
    /// Nothing runs until [`Child::take_turn`].
    pub fn new(assignment: Arc<Assignment>, situation: Situation, context: &Context) -> Self {
        Self {
            assignment,
            situation,
            state: State::Paused(context.now),
            time_left: context.config.timeout,
            was_reminded: false,
            was_silent: false,
        }
    }

    pub fn is_running(&self) -> bool {
        matches!(self.state, State::Running(_))
    }

    pub fn is_paused(&self) -> bool {
        matches!(self.state, State::Paused(_))
    }

    pub fn deadline(&self, context: &Context) -> Option<Duration> {
        match &self.state {
            State::Paused(_) if context.halt.is_some() => Some(context.now),
            State::Paused(until) => Some(*until),
            State::Running(turn) => self.next_stop(turn, context).map(|(time, _)| time),
            State::Exited(..) => None,
        }
    }

    fn next_stop(&self, turn: &Turn, context: &Context) -> Option<(Duration, Stop)> {
        if turn.stop.is_some() || context.is_stopping() {
            return None;
        }
        match context.config.budget.far_past(&context.spending) {
            Some(budget) if self.assignment.is_agent() => Some((context.now, Stop::Budget(budget))),
            _ => turn.next_stop(),
        }
    }

    /// Starts a turn, or pauses until one can start.
    pub fn take_turn(
        &mut self,
        supervisor: &mut Supervisor,
        context: &mut Context,
    ) -> Option<Setback> {
        let slot = Some(self.assignment.slot);
        let mut silence = None;
        if let Some(own) = self.assignment.agent_profile() {
            if let Some(budget) = context.config.budget.reached(&context.spending) {
                return Some(Setback::Budget(budget));
            }
            // A conversation that only needs a nudge is not handed to another agent.
            let is_nudge =
                matches!(self.situation.occasion, Occasion::Reminder | Occasion::Silence);
            let preferred = self.situation.agent.as_ref().filter(|_| is_nudge);
            let agent = match choose(own, preferred, context) {
                Choice::Use(agent) => agent,
                // A run that is ending does not wait for hours.
                Choice::WaitUntil(_) if context.halt.is_some() => return Some(Setback::Stopped),
                Choice::WaitUntil(time) => {
                    self.state = State::Paused(time);
                    context.tell(Notice::Step(slot, Step::WaitingForService));
                    return None;
                }
                Choice::GiveUp(outage) => return Some(Setback::ServiceOutage(outage)),
            };
            silence = agent.silence;
            self.situation.agent = Some(agent.name.clone());
        }
        let program = Program {
            kind: ProgramKind::Child(self.situation.clone().into()),
            assignment: Some(self.assignment.clone()),
            place: self.situation.workspace.as_ref().map(|workspace| workspace.place.clone()),
        };
        self.state = State::Running(Turn::begin(self.time_left, silence, context.now));
        context.tell(Notice::Step(slot, Step::Working));
        supervisor.start(Job::Run(program), context);
        None
    }

    pub fn tick(&mut self, supervisor: &mut Supervisor, context: &mut Context) -> Option<Setback> {
        if self.deadline(context)? > context.now {
            return None;
        }
        let State::Running(turn) = &self.state else { return self.take_turn(supervisor, context) };
        let stop = self.next_stop(turn, context).map(|(_, stop)| stop);
        if let State::Running(turn) = &mut self.state {
            turn.stop = stop;
        }
        supervisor.cancel(context);
        None
    }

    pub fn on_sign(&mut self, sign: Sign, draft: &mut Draft, context: &mut Context) {
        let State::Running(turn) = &mut self.state else { return };
        match sign {
            Sign::Output => turn.note_output(context.now),
            Sign::Progress { is_in_tool } => turn.note_progress(is_in_tool, context.now),
            Sign::Waiting(outage) if context.config.backoff.is_some() => {
                turn.note_waiting(outage, context.now)
            }
            Sign::Waiting(_) => turn.note_output(context.now),
            Sign::Usage(usage) => {
                draft.details.usage.get_or_insert_default().add(&usage);
                context.spending.usage.add(&usage);
                context.tell(Notice::Spent(context.spending.usage));
            }
            Sign::Quota { percent } => {
                context.spending.quota_percent = context.spending.quota_percent.max(percent);
            }
            Sign::TurnOver => turn.note_over(context.now),
            Sign::Denied(denial) => draft.note_denial(denial),
        }
    }

    /// One of the attempt's runs has ended while the child is running, and this is the task now.
    pub fn on_run_ended(
        &mut self,
        got: Option<&Got>,
        is_lost: bool,
        supervisor: &mut Supervisor,
        context: &mut Context,
    ) {
        let State::Running(turn) = &mut self.state else { return };
        let assignment = &self.assignment;
        let has_reported = got.is_some_and(|got| match assignment.is_current_in(got) {
            true => got.reported.is_some(),
            false => assignment.record_in(got).is_some_and(was_ended_by_its_child),
        });
        if has_reported {
            // A command is given its messages with the reply to its report. An agent gets another turn.
            let is_command = !assignment.is_agent();
            let has_more = !is_lost
                && is_command
                && got.is_some_and(|got| assignment.has_unseen_guidance(got));
            turn.note_report(has_more, context.now);
        } else if is_lost {
            supervisor.cancel(context);
        }
    }

    pub fn on_exit(&mut self, ran: Ran, draft: &mut Draft, now: Duration) {
        let State::Running(turn) = &mut self.state else {
            unreachable!("only a running child exits")
        };
        self.time_left = turn.time_left(now);
        draft.details.session = ran.exit.turn.as_ref().and_then(|turn| turn.session.clone());
        self.state = State::Exited(ran, turn.stop.take());
    }

    /// The child has exited, and the attempt is still the runner's. `None` if the conversation goes on.
    pub fn on_report(
        &mut self,
        got: Got,
        supervisor: &mut Supervisor,
        context: &mut Context,
    ) -> Option<Verdict> {
        let State::Exited(ran, stop) =
            std::mem::replace(&mut self.state, State::Paused(context.now))
        else {
            unreachable!("the report is read once the child has exited");
        };
        let outage = match (&stop, ran.exit.turn.as_ref().map(|turn| &turn.end)) {
            (_, Some(TurnEnd::Outage(outage))) | (Some(Stop::Outage(outage)), _) => {
                Some(outage.clone())
            }
            _ => None,
        };
        if let (None, Some(agent)) = (&outage, &self.situation.agent) {
            context.availability.note_success(agent, context.now);
        }
        if let Some(report) = got.reported {
            let is_queued = got.guidance.iter().any(|message| !message.kept);
            let is_steered =
                self.assignment.is_agent() && (report.has_unread_messages || is_queued);
            return Some(if is_steered { Err(Setback::Steered) } else { Ok(report) });
        }
        if !self.assignment.is_agent() && ran.is_success() {
            return Some(Ok(Report::default()));
        }
        let occasion = match self.occasion_to_go_on(ran, stop, outage, context) {
            Ok(occasion) => occasion,
            Err(setback) => return Some(Err(setback)),
        };
        self.situation.occasion = occasion;
        self.take_turn(supervisor, context).map(Err)
    }

    fn occasion_to_go_on(
        &mut self,
        ran: Ran,
        stop: Option<Stop>,
        outage: Option<ServiceOutage>,
        context: &mut Context,
    ) -> Result<Occasion, Setback> {
        if let Some(Stop::Budget(budget)) = stop {
            return Err(Setback::Budget(budget));
        }
        let turn = ran.exit.turn.clone();
        let session = turn.as_ref().and_then(|turn| turn.session.clone());
        let was_resuming = std::mem::replace(&mut self.situation.session, session).is_some();
        if let Some(outage) = outage
            && note_outage(outage, context)
        {
            return Ok(Occasion::Outage);
        }
        let mut failure = ran.into_failure();
        match (stop, turn.map(|turn| turn.end)) {
            (Some(Stop::TimeLimit), _) => {
                failure.status =
                    FailureStatus::TimedOut(context.config.timeout.unwrap_or_default());
            }
            (Some(Stop::Silence(_)), _) if !self.was_silent => {
                self.was_silent = true;
                return Ok(Occasion::Silence);
            }
            (Some(Stop::Silence(silence)), _) => failure.status = FailureStatus::Silent(silence),
            (_, Some(TurnEnd::CannotResume)) if was_resuming => return Ok(self.situation.occasion),
            (_, Some(TurnEnd::Finished))
                if self.situation.session.is_some() && !self.was_reminded =>
            {
                self.was_reminded = true;
                return Ok(Occasion::Reminder);
            }
            (Some(Stop::Lingered), _) => failure.status = FailureStatus::NoReport,
            _ => {}
        }
        Err(Setback::Child(failure))
    }
}

/// Says whether the run waits outages out.
fn note_outage(outage: ServiceOutage, context: &mut Context) -> bool {
    let Some(policy) = context.config.backoff else { return false };
    if outage.kind == OutageKind::Limit && outage.resets_in.is_some() {
        context.spending.quota_percent = 100.0;
    }
    let is_new = !context.availability.is_retrying(&outage, context.now);
    if let Some(pause) = context.availability.note_outage(outage.clone(), policy, context.now) {
        let is_available = |agent: &&Text| {
            context.availability.prospect(agent, context.now) == Prospect::Available
        };
        let fallback =
            context.config.fallback.as_ref().map(|agent| &agent.name).filter(is_available).cloned();
        context.tell(Notice::ServiceOutage { outage, pause, fallback, is_new });
    }
    true
}

enum Choice<'a> {
    Use(&'a AgentProfile),
    WaitUntil(Duration),
    GiveUp(ServiceOutage),
}

/// The task's own agent whenever it is available, and the fallback meanwhile.
fn choose<'a>(own: &'a AgentProfile, preferred: Option<&Text>, context: &'a Context) -> Choice<'a> {
    let agents = [own].into_iter().chain(&context.config.fallback);
    let mut choice = None;
    for agent in agents.sorted_by_key(|agent| Some(&agent.name) != preferred) {
        choice = match (context.availability.prospect(&agent.name, context.now), choice) {
            (Prospect::Available, _) => return Choice::Use(agent),
            (Prospect::BackAt(time), Some(Choice::WaitUntil(other))) => {
                Some(Choice::WaitUntil(time.min(other)))
            }
            (Prospect::BackAt(time), _) => Some(Choice::WaitUntil(time)),
            (Prospect::Hopeless(outage), None) => Some(Choice::GiveUp(outage.clone())),
            (Prospect::Hopeless(_), earlier) => earlier,
        };
    }
    choice.expect("a task has an agent of its own")
}
