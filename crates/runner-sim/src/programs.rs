//! Models of the set-up and the check, and how any program starts and ends.

use std::sync::Arc;
use std::time::Duration;

use tasklane_runner::coordinator::{
    Assignment, Excerpt, Exit, ExitStatus, Interrupt, JobError, JobOutput, Program, ProgramKind,
    Situation,
};

use crate::child::Outage;
use crate::env::Event;
use crate::git::{Patch, PatchKind};
use crate::jobs::{JobId, State, Step};
use crate::runner::Holder;
use crate::world::World;

const SET_UP_TIME: Duration = Duration::from_secs(5);
const CHECK_TIME: Duration = Duration::from_secs(40);
const SIGNAL_TIME: Duration = Duration::from_millis(100);

/// What a child was told.
pub struct ChildStart {
    pub assignment: Arc<Assignment>,
    pub situation: Situation,
    pub at: Duration,
}

impl World {
    pub(crate) fn start_program(&mut self, id: JobId) {
        let holder = self.job(id).holder;
        let program = self.job(id).program().expect("it is a program").clone();
        let patches = self.patches_seen_by(holder, &program);
        let has = |kind| patches.iter().any(|patch| patch.kind == kind);
        let (longest, fails) = match &program.kind {
            ProgramKind::Child(situation) => {
                let assignment = program.assignment.clone().expect("a child has a task");
                self.start_child(id, &assignment);
                self.children.push(ChildStart {
                    assignment,
                    situation: (**situation).clone(),
                    at: self.env.now,
                });
                return;
            }
            ProgramKind::Check if has(PatchKind::HangsCheck) => {
                self.job(id).state = State::Hung;
                return;
            }
            ProgramKind::Check => (CHECK_TIME, has(PatchKind::BreaksCheck)),
            ProgramKind::SetUp => {
                (SET_UP_TIME, has(PatchKind::BreaksSetUp) || self.hinders_set_up(holder, &program))
            }
        };
        self.env.within(longest, Event::Job(id, Step::Exit(ExitStatus::Code(fails.into()))));
    }

    /// Without isolation a check sees only its own task's patches, so no task fails for another's.
    fn patches_seen_by(&mut self, holder: Holder, program: &Program) -> Vec<Patch> {
        match (self.repository.check_tree(holder), &program.assignment) {
            (Some(commit), _) => commit.tree.clone(),
            (None, Some(assignment)) => self.repository.workspace(&assignment.key).patches.clone(),
            (None, None) => Vec::new(),
        }
    }

    /// The check tree has its dependencies from the start of the run, so it then needs no network.
    fn hinders_set_up(&mut self, holder: Holder, program: &Program) -> bool {
        let is_offline = self.outage == Some(Outage::Network);
        match &program.assignment {
            None => is_offline,
            Some(_) if self.repository.check_tree(holder).is_some() => false,
            Some(assignment) => {
                is_offline || self.repository.workspace(&assignment.key).has_markers
            }
        }
    }

    pub(crate) fn interrupt_program(&mut self, id: JobId, interrupt: Interrupt) {
        let killed = Event::Job(id, Step::Exit(ExitStatus::Signal(9)));
        if interrupt == Interrupt::Kill {
            return self.env.within(SIGNAL_TIME, killed);
        }
        // A program may ignore the signal, or take it well and exit 0 with its work half done.
        match self.env.pick(&[None, Some(ExitStatus::Code(0)), Some(ExitStatus::Signal(15))]) {
            None => self.env.after(Interrupt::GRACE, killed),
            Some(status) => self.env.within(SIGNAL_TIME, Event::Job(id, Step::Exit(status))),
        }
    }

    pub(crate) fn exit_program(&mut self, id: JobId, status: ExitStatus) {
        if self.jobs[&id].is_child() {
            self.note_child_exit(id, status);
        }
        let running = &self.jobs[&id];
        self.checker.on_exit(running, status, &self.repository, self.env.now);
        let names_outage = running.child.as_ref().is_some_and(|child| child.names_outage);
        let output = Excerpt { names_outage, ..Excerpt::default() };
        let turn = self.turn_report(id, status);
        self.finish_job(id, Ok(JobOutput::Exited(Exit { status, turn, output, log: None })));
    }

    /// Kills the reaper of one of the programs that are running, which takes the program with it.
    pub fn kill_reaper(&mut self) {
        let programs = self.jobs.iter().filter(|(_, job)| job.program().is_some());
        let programs: Vec<JobId> = programs.map(|(&id, _)| id).collect();
        if let Some(id) = self.env.rng.choice(programs) {
            self.env.count("fault: reaper killed");
            self.finish_job(id, Err(JobError::ReaperKilled));
        }
    }
}
