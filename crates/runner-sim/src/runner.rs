//! A real coordinator, and a driver that carries out its commands as the real driver does.

use std::collections::BTreeMap;
use std::time::Duration;

use tasklane_core::protocol::{Edit, Query, Work};
use tasklane_runner::coordinator::{
    AttemptId, Command, Conclusion, Config, Coordinator, EndCall, Event, Halt, Notice, Owner,
};

use crate::checker::AttemptKey;
use crate::connection::Request;
use crate::session::{Key, Purpose, Session};
use crate::world::World;

/// One run, from its start until it concludes or is killed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunnerId(u64);

/// An owner of jobs, told from those of other runners.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Holder {
    pub runner: RunnerId,
    pub owner: Owner,
}

pub struct Runner {
    pub config: Config,
    pub session: Session,
    coordinator: Coordinator,
    began: Duration,
    attempts: BTreeMap<AttemptId, AttemptKey>,
    /// A notice that an attempt began has no id. The first command for a new id is that attempt's.
    last_begun: Option<AttemptKey>,
}

impl Runner {
    pub fn deadline(&self) -> Option<Duration> {
        self.began.checked_add(self.coordinator.next_deadline()?)
    }

    fn attempt_of(&mut self, owner: Owner) -> Option<AttemptKey> {
        let Owner::Attempt(id) = owner else { return None };
        let begun = || self.last_begun.take().expect("an attempt begins before its first job");
        Some(self.attempts.entry(id).or_insert_with(begun).clone())
    }
}

impl World {
    pub fn start_runner(&mut self, config: Config) -> RunnerId {
        let id = RunnerId(self.env.number());
        let config = Config { name: format!("run-{}", id.0).into(), ..config };
        self.checker.on_runner_started(id, &config);
        let runner = Runner {
            session: Session::new(id, config.name.clone()),
            coordinator: Coordinator::new(config.clone()),
            config,
            began: self.env.now,
            attempts: BTreeMap::new(),
            last_begun: None,
        };
        self.runners.insert(id, runner);
        self.carry_out_commands(id);
        id
    }

    pub fn halt(&mut self, id: RunnerId, halt: Halt) {
        self.env.count(format!("fault: {halt:?}"));
        self.checker.on_halt(id, halt, self.env.now);
        self.tell_runner(id, Event::Halt(halt));
    }

    /// Its programs outlive it for a moment, and its locks do not.
    pub fn kill_runner(&mut self, id: RunnerId) {
        self.env.count("fault: runner killed");
        self.checker.on_runner_killed(id);
        self.remove_runner(id);
    }

    pub(crate) fn tell_runner(&mut self, id: RunnerId, event: Event) {
        let Some(runner) = self.runners.get_mut(&id) else { return };
        self.env.trace(format_args!("{id:?} <- {event:?}"));
        self.checker.on_event(id, &event);
        runner.coordinator.handle(event, self.env.now - runner.began);
        self.carry_out_commands(id);
    }

    fn runner(&mut self, id: RunnerId) -> &mut Runner {
        self.runners.get_mut(&id).expect("the runner is alive")
    }

    fn carry_out_commands(&mut self, id: RunnerId) {
        for command in self.runner(id).coordinator.take_commands() {
            self.env.trace(format_args!("{id:?} -> {command:?}"));
            self.carry_out(id, command);
        }
        let Some(conclusion) = self.runner(id).coordinator.conclusion().cloned() else { return };
        self.checker.check_conclusion(id, &conclusion, self);
        self.env.count(format!("run ended: {}", name_of(&conclusion)));
        self.conclusions.insert(id, conclusion);
        self.remove_runner(id);
    }

    fn remove_runner(&mut self, id: RunnerId) {
        let runner = self.runners.remove(&id).expect("the runner is alive");
        runner.session.close(&mut self.env);
        self.repository.release(|holder| holder.runner == id);
        self.orphan_jobs(id);
    }

    fn carry_out(&mut self, id: RunnerId, command: Command) {
        let runner = self.runners.get_mut(&id).expect("the runner is alive");
        let env = &mut self.env;
        let session = &mut runner.session;
        match command {
            Command::Claim(claim) => {
                self.checker.on_claim(id);
                session.call(Purpose::Claim, Key::Unique, Request::Work(Work::Claim(claim)), env)
            }
            Command::CancelClaim => session.cancel_claim(env),
            Command::Find(find) => {
                session.call(Purpose::Find, Key::None, Request::Query(Query::Find(find)), env)
            }
            Command::Get(attempt, get) => {
                session.call(Purpose::Get(attempt), Key::None, Request::Query(Query::Get(get)), env)
            }
            Command::End(attempt, call) => {
                self.checker.on_end_call(id, attempt, &call);
                let (key, edit) = edit_of(call);
                session.call(Purpose::End(attempt), key, Request::Edit(edit), env)
            }
            Command::Refund(record) => {
                let purpose = Purpose::Refund(record.task.clone());
                session.call(purpose, Key::None, Request::Edit(Edit::Record(record)), env)
            }
            Command::Acknowledge(ack) => session.call(
                Purpose::Acknowledge,
                Key::None,
                Request::Edit(Edit::AckMessages(ack)),
                env,
            ),
            Command::ForgetRun(run) => _ = session.held.remove(&run),
            Command::StopWaitingForDaemon => session.hurry(env),
            Command::Start(owner, job) => {
                let attempt = runner.attempt_of(owner);
                self.start_job(Holder { runner: id, owner }, attempt, job);
            }
            Command::Interrupt(owner, interrupt) => {
                self.interrupt_job(Holder { runner: id, owner }, interrupt)
            }
            Command::Unlock(owner) => {
                let holder = Holder { runner: id, owner };
                self.checker.on_unlock(holder, &self.jobs, &self.repository);
                self.repository.release(|other| other == holder);
                self.wake_blocked_jobs();
            }
            Command::Tell(notice) => {
                if let Notice::Began(assignment) = &notice {
                    runner.last_begun = Some(AttemptKey::of(assignment));
                }
                self.checker.on_notice(id, notice, &self.repository, env);
            }
        }
    }
}

fn edit_of(call: EndCall) -> (Key, Edit) {
    match call {
        EndCall::Complete(call) if call.next.is_some() => (Key::None, Edit::Complete(call)),
        EndCall::Complete(call) => (Key::Unique, Edit::Complete(call)),
        EndCall::Fail(call) => (Key::Unique, Edit::Fail(call)),
        EndCall::Release(call) => (Key::Unique, Edit::Release(call)),
        EndCall::Hold(call) => (Key::Unique, Edit::Hold(call)),
        EndCall::Propose(call) => (Key::Unique, Edit::Propose(call)),
        EndCall::Record(call) => (Key::None, Edit::Record(call)),
    }
}

fn name_of(conclusion: &Conclusion) -> &'static str {
    match conclusion {
        Conclusion::Drained => "Drained",
        Conclusion::MaxTasks => "MaxTasks",
        Conclusion::Outage => "Outage",
        Conclusion::ServiceOutage(_) => "ServiceOutage",
        Conclusion::Budget(_) => "Budget",
        Conclusion::Halted => "Halted",
        Conclusion::SetUpFails(_) => "SetUpFails",
        Conclusion::Faults(_) => "Faults",
        Conclusion::Error(_) => "Error",
    }
}
