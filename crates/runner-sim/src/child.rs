//! A model of an agent or a plain command at work.

use std::sync::Arc;
use std::time::Duration;

use tasklane_core::model::Spec;
use tasklane_core::protocol::{
    Add, Complete, Edit, Fail, Hello, Hold, NewTask, Release, Scope, SendBack, Transition,
};
use tasklane_runner::coordinator::{Assignment, ExitStatus, ServiceOutage, Sign, WorkerKind};

use crate::behaviour::{Behaviour, ChildCall, ChildExit, Subtask};
use crate::checker::AttemptKey;
use crate::conversation::sign;
use crate::env::Event;
use crate::git::{Patch, PatchKind};
use crate::jobs::{JobId, State, Step};
use crate::world::World;

const PRINT_PAUSE: Duration = Duration::from_secs(20);
pub(crate) const EXIT_TIME: Duration = Duration::from_millis(300);
const RETRY_PAUSE: Duration = Duration::from_secs(3);

/// A time when every child fails.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outage {
    /// An agent's last words name it.
    UsageLimit,
    /// Nothing names it, and the set-up fails too.
    Network,
}

pub struct Child {
    assignment: Arc<Assignment>,
    pub behaviour: Behaviour,
    pub names_outage: bool,
    /// What it reports as it ends.
    pub service_outage: Option<ServiceOutage>,
    /// When the daemon took its word that the task is done.
    pub reported_at: Option<Duration>,
}

pub enum ChildStep {
    Write,
    Call,
    Print,
}

impl Child {
    pub fn has_done_its_task(&self, status: ExitStatus, is_interrupted: bool) -> bool {
        let is_command = self.assignment.worker == WorkerKind::Command;
        self.reported_at.is_some()
            || (is_command && status == ExitStatus::Code(0) && !is_interrupted)
    }
}

impl World {
    pub(crate) fn child(&mut self, id: JobId) -> &mut Child {
        self.job(id).child.as_mut().expect("the job is a child")
    }

    pub(crate) fn start_child(&mut self, id: JobId, assignment: &Arc<Assignment>) {
        let config = &self.runners[&self.jobs[&id].holder.runner].config;
        let behaviour = self.behaviours.next(assignment, config, &mut self.env);
        self.env.trace(format_args!("the child of {} will {behaviour:?}", assignment.id()));
        let half = behaviour.takes / 2;
        let assignment = assignment.clone();
        self.job(id).child = Some(Child {
            assignment,
            behaviour,
            names_outage: false,
            service_outage: None,
            reported_at: None,
        });
        if !self.fails_in_outage(id) {
            self.env.after(half, Event::Job(id, Step::Child(ChildStep::Write)));
        }
    }

    pub(crate) fn step_child(&mut self, id: JobId, step: ChildStep) {
        match step {
            ChildStep::Write => {
                self.write(id);
                self.report_usage(id);
                let half = self.child(id).behaviour.takes / 2;
                self.env.after(half, Event::Job(id, Step::Child(ChildStep::Call)));
            }
            ChildStep::Call if self.fails_in_outage(id) => {}
            ChildStep::Call if !self.daemon.is_up => {
                self.env.after(RETRY_PAUSE, Event::Job(id, Step::Child(ChildStep::Call)))
            }
            ChildStep::Call => {
                self.make_calls(id);
                self.begin_exit(id);
            }
            ChildStep::Print => {
                self.env.after(PRINT_PAUSE, Event::Job(id, Step::Child(ChildStep::Print)));
                let holder = self.job(id).holder;
                self.tell_runner(holder.runner, sign(holder.owner, Sign::Output));
            }
        }
    }

    fn fails_in_outage(&mut self, id: JobId) -> bool {
        if self.meets_service_outage(id) {
            return true;
        }
        let Some(outage) = self.outage else { return false };
        let child = self.child(id);
        child.names_outage = outage == Outage::UsageLimit && child.assignment.is_agent();
        self.env.count(format!("child: fails in an outage ({outage:?})"));
        self.env.within(EXIT_TIME, Event::Job(id, Step::Exit(ExitStatus::Code(1))));
        true
    }

    fn write(&mut self, id: JobId) {
        let assignment = self.child(id).assignment.clone();
        let behaviour = self.child(id).behaviour.clone();
        let workspace = self.repository.workspace(&assignment.key);
        let before = workspace.patches.clone();
        if behaviour.repairs {
            let is_harmless =
                |kind| matches!(kind, PatchKind::Plain | PatchKind::Shared | PatchKind::Ignored);
            workspace.patches.retain(|patch| is_harmless(patch.kind));
            workspace.has_markers = false;
        }
        for kind in behaviour.writes {
            self.env.count(format!("child: writes {kind:?}"));
            workspace.patches.push(Patch { id: self.env.number(), kind });
        }
        workspace.is_finished &= workspace.patches == before;
        self.checker.on_written(&AttemptKey::of(&assignment), &before, &workspace.patches);
    }

    fn make_calls(&mut self, id: JobId) {
        let assignment = self.child(id).assignment.clone();
        let Behaviour { subtask, call, .. } = self.child(id).behaviour;
        if subtask == Some(Subtask::BeforeCall) {
            self.add_subtask(&assignment);
        }
        if let Some(call) = call {
            self.env.count(format!("child: calls {call:?}"));
            let is_taken = self.call(hello(&assignment), edit_of(call, &assignment)).is_ok();
            if is_taken && matches!(call, ChildCall::Done(_)) {
                self.child(id).reported_at = Some(self.env.now);
                self.repository.workspace(&assignment.key).is_finished = true;
            }
        }
        if subtask == Some(Subtask::AfterCall) {
            self.add_subtask(&assignment);
        }
    }

    fn add_subtask(&mut self, assignment: &Assignment) {
        let id = format!("s{}", self.env.number());
        let spec = Spec {
            id: id.as_str().into(),
            title: id.into(),
            parent: Some(assignment.id().clone()),
            ..Spec::default()
        };
        let add = Add { tasks: vec![NewTask { spec: spec.into(), ..NewTask::default() }] };
        if self.call(hello(assignment), Edit::Add(add)).is_ok() {
            self.env.count("child: adds a subtask");
        }
    }

    fn begin_exit(&mut self, id: JobId) {
        let exit = self.child(id).behaviour.exit;
        self.env.count(format!("child: exits {exit:?}"));
        match exit {
            ChildExit::Code(code) => {
                self.env.within(EXIT_TIME, Event::Job(id, Step::Exit(ExitStatus::Code(code))))
            }
            ChildExit::Never => self.job(id).state = State::Hung,
            ChildExit::NeverSilent => {
                self.job(id).state = State::Hung;
                self.env.after(PRINT_PAUSE, Event::Job(id, Step::Child(ChildStep::Print)));
            }
        }
    }

    pub(crate) fn note_child_exit(&mut self, id: JobId, status: ExitStatus) {
        let is_interrupted = self.job(id).is_interrupted;
        let child = self.child(id);
        if child.has_done_its_task(status, is_interrupted) {
            let key = child.assignment.key.clone();
            self.repository.workspace(&key).is_finished = true;
        }
    }
}

fn hello(assignment: &Assignment) -> Hello {
    let scope = Scope { runs: Some(vec![assignment.child_run.clone()]), ..Scope::default() };
    Hello { agent: Some(assignment.agent.clone()), scope: Some(scope), ..Hello::default() }
}

fn edit_of(call: ChildCall, assignment: &Assignment) -> Edit {
    let task = assignment.id().clone();
    let run = Some(assignment.child_run.clone());
    let transition = Transition {
        task: task.clone(),
        run: run.clone(),
        reason: Some("The child's reason".into()),
        ..Transition::default()
    };
    match call {
        ChildCall::Done(summary) => {
            let summary = Some(summary.into());
            Edit::Complete(Complete { task: Some(task), run, summary, ..Complete::default() })
        }
        ChildCall::Ask => Edit::Hold(Hold(transition)),
        ChildCall::GiveUp => Edit::Fail(Fail(transition)),
        ChildCall::GiveBack => Edit::Release(Release(transition)),
        ChildCall::SendBack => Edit::SendBack(SendBack(transition)),
    }
}
