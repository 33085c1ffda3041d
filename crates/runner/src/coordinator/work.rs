//! The first half of an attempt: from its claim until there is a result to check, or none.

use std::sync::Arc;
use std::time::Duration;

use tasklane_core::Result;
use tasklane_core::model::{Cause, Flag};
use tasklane_core::protocol::{AckMessages, Get, Got};
use tasklane_git::{Contents, Entry, Landing, Snapshot, Start};

use super::assignment::Assignment;
use super::child::Child;
use super::context::Context;
use super::draft::{Draft, kept_record};
use super::job::{
    AttemptId, GitJob, Job, JobOutput, Occasion, Owner, Program, ProgramKind, Sign, Situation,
};
use super::messages::{Command, Notice, Step};
use super::setback::{Failure, Setback};
use super::supervisor::{Finished, Ran, Supervisor};
use super::verdict;

/// A child that gives its task back this often is not going to do it.
const GIVEN_BACK_MAX: usize = 3;

pub(super) struct Work {
    id: AttemptId,
    pub assignment: Arc<Assignment>,
    pub supervisor: Supervisor,
    pub draft: Draft,
    /// The attempt has been ended by someone other than the runner.
    pub is_lost: bool,
    stage: Stage,
    set_up_failure: Option<Failure>,
    /// How many `task.get` calls are under way. Only the last answer is up to date.
    reads: u32,
}

enum Stage {
    Idle,
    AwaitingProcesses,
    Opening(Start),
    SettingUp,
    NotingSetUp,
    Working(Box<Child>),
    Snapshotting,
    /// No child has run, as the workspace should have a result that was approved.
    SnapshottingApproved,
    Publishing,
}

pub(super) enum Outcome {
    /// The child did its task. There is an entry if that left anything to land.
    Result(Option<Entry>),
    AlreadyLanded(Landing),
    Setback(Setback),
    Lost,
}

impl Work {
    pub fn new(id: AttemptId, assignment: Arc<Assignment>) -> Self {
        Self {
            id,
            assignment,
            supervisor: Supervisor::new(Owner::Attempt(id)),
            draft: Draft::default(),
            is_lost: false,
            stage: Stage::Idle,
            set_up_failure: None,
            reads: 0,
        }
    }

    pub fn begin(&mut self, context: &mut Context) -> Option<Outcome> {
        let given_back = self.assignment.count(&[Cause::GaveBack, Cause::SentBack]);
        if let Some(outcome) = self.interruption(context) {
            return Some(outcome);
        }
        if given_back >= GIVEN_BACK_MAX {
            return Some(Outcome::Setback(Setback::GivenBackTooOften(given_back)));
        }
        // Even a first attempt has had others before it, if a backup was restored. Only for a plain
        // command with no workspace would looking for their processes cost a noticeable time.
        let is_light = !self.assignment.is_agent() && !context.config.is_isolated;
        if is_light && self.assignment.attempt() == 1 {
            return self.open(context);
        }
        let job = Job::AwaitProcesses(Some(self.assignment.key.clone()));
        self.start(Stage::AwaitingProcesses, job, context);
        None
    }

    pub fn on_job(&mut self, finished: Finished, context: &mut Context) -> Option<Outcome> {
        if let Some(took) = self.supervisor.take_program_time() {
            self.draft.note_work(took);
        }
        let output = match finished {
            Finished::NotYet => return None,
            Finished::Failed(_) if self.is_lost => return Some(Outcome::Lost),
            Finished::Failed(setback) => return Some(Outcome::Setback(setback)),
            Finished::Program(ran) => return self.on_exit(ran, context),
            Finished::Git(output) => output,
        };
        if let JobOutput::Opened(contents) = &output {
            self.note_workspace(contents, context);
        }
        if let Some(outcome) = self.interruption(context) {
            return Some(outcome);
        }
        match (std::mem::replace(&mut self.stage, Stage::Idle), output) {
            (Stage::AwaitingProcesses, _) => return self.open(context),
            (_, JobOutput::AlreadyLanded(landing)) => return Some(Outcome::AlreadyLanded(landing)),
            (Stage::Opening(Start::AsItIs), JobOutput::Opened(contents)) if contents.has_work => {
                self.snapshot(Stage::SnapshottingApproved, context)
            }
            (Stage::Opening(_), _) => self.set_up(context),
            // A child has worked here since the approval, and may not have finished.
            (Stage::SnapshottingApproved, JobOutput::Snapshot(snapshot))
                if !self.assignment.is_approved(&snapshot.digest) =>
            {
                self.set_up(context)
            }
            (Stage::NotingSetUp, _) => return self.start_child(context),
            (_, JobOutput::Snapshot(snapshot)) => return self.judge(&snapshot, context),
            (_, JobOutput::Published(commit)) => {
                let entry = self.draft.entry(commit, &self.assignment, &context.config);
                return Some(Outcome::Result(Some(entry)));
            }
            (_, output) => unreachable!("{output:?} is not of a job that a child's work needs"),
        }
        None
    }

    fn interruption(&self, context: &Context) -> Option<Outcome> {
        if self.is_lost {
            return Some(Outcome::Lost);
        }
        context.is_stopping().then_some(Outcome::Setback(Setback::Stopped))
    }

    fn start(&mut self, stage: Stage, job: impl Into<Job>, context: &mut Context) {
        self.stage = stage;
        self.supervisor.start(job, context);
    }

    fn open(&mut self, context: &mut Context) -> Option<Outcome> {
        if !context.config.is_isolated {
            return self.start_child(context);
        }
        let assignment = &self.assignment;
        // An agent can look at what is there. Most commands would do it all again on top.
        let can_go_on =
            assignment.is_agent() || (context.config.carry_on && assignment.follows_whole_work());
        let start = if assignment.has_approved_result() {
            Start::AsItIs
        } else if can_go_on && !assignment.follows_unwanted_work() {
            Start::Continue
        } else {
            Start::Afresh
        };
        let job = GitJob::Open(assignment.git_task(&context.config.list), start);
        context.tell(Notice::Step(Some(assignment.slot), Step::SettingUp));
        self.start(Stage::Opening(start), job, context);
        None
    }

    fn note_workspace(&mut self, contents: &Contents, context: &mut Context) {
        self.draft.note_kept(&contents.set_aside);
        self.draft.workspace = Some(contents.clone());
        let mut places = contents.set_aside.clone();
        places.retain(|place| !self.assignment.has_record_of(&kept_record(place)));
        if !places.is_empty() {
            let task = self.assignment.id().clone();
            context.tell(Notice::Kept { task, places, left_out: Vec::new() });
        }
    }

    fn set_up(&mut self, context: &mut Context) {
        if !context.config.has_set_up {
            return self.start(Stage::NotingSetUp, GitJob::NoteSetUp { has_run: false }, context);
        }
        let program = Program {
            kind: ProgramKind::SetUp,
            assignment: Some(self.assignment.clone()),
            place: self.draft.workspace.as_ref().map(|workspace| workspace.place.clone()),
        };
        self.start(Stage::SettingUp, Job::Run(program), context);
    }

    fn on_set_up(&mut self, ran: Ran, context: &mut Context) -> Option<Outcome> {
        if let Some(outcome) = self.interruption(context) {
            return Some(outcome);
        }
        if !ran.is_success() {
            // Unfinished work or conflict markers may be why, which only the child can put right.
            if !self.draft.workspace.as_ref().is_some_and(|workspace| workspace.has_work) {
                return Some(Outcome::Setback(Setback::SetUp(ran.into_failure())));
            }
            self.set_up_failure = Some(ran.into_failure());
        }
        self.start(Stage::NotingSetUp, GitJob::NoteSetUp { has_run: true }, context);
        None
    }

    fn start_child(&mut self, context: &mut Context) -> Option<Outcome> {
        // An agent has these in its brief. A command may never read that, so they stay for `tasklane inbox`.
        let queued = &self.assignment.briefing.queued;
        if self.assignment.is_agent() && !queued.is_empty() {
            let ids = queued.iter().map(|message| message.id).collect();
            context.command(Command::Acknowledge(AckMessages { ids }));
        }
        let situation = Situation {
            workspace: self.draft.workspace.clone(),
            set_up_failure: self.set_up_failure.take(),
            check_failed_before: context.check_failed_before,
            agent: None,
            session: self.assignment.session().cloned(),
            occasion: Occasion::NewAttempt,
        };
        let mut child = Child::new(self.assignment.clone(), situation, context);
        let setback = child.take_turn(&mut self.supervisor, context);
        self.stage = Stage::Working(child.into());
        setback.map(Outcome::Setback)
    }

    fn on_exit(&mut self, ran: Ran, context: &mut Context) -> Option<Outcome> {
        self.draft.note_log(ran.exit.log.as_deref());
        let Stage::Working(child) = &mut self.stage else { return self.on_set_up(ran, context) };
        let config = &context.config;
        let is_only_exit_code =
            !(self.assignment.is_agent() || config.is_isolated || config.has_check);
        if is_only_exit_code && ran.is_success() && !self.is_lost {
            return Some(self.result_without_commit(context));
        }
        child.on_exit(ran, &mut self.draft, context.now);
        if let Some(outcome) = self.interruption(context) {
            return Some(outcome);
        }
        self.read_task(context);
        None
    }

    pub fn read_task(&mut self, context: &mut Context) {
        self.reads += 1;
        let get = Get { task: self.assignment.id().clone(), at: None };
        context.command(Command::Get(self.id, get));
    }

    /// Counts an answer to [`Work::read_task`], and says whether it is the last.
    pub fn count_read(&mut self) -> bool {
        self.reads -= 1;
        self.reads == 0
    }

    pub fn on_got(&mut self, got: Result<Got>, context: &mut Context) -> Option<Outcome> {
        let interruption = self.interruption(context);
        let Stage::Working(child) = &mut self.stage else { return None };
        if child.is_running() {
            child.on_run_ended(got.ok().as_ref(), self.is_lost, &mut self.supervisor, context);
            return None;
        }
        if interruption.is_some() || child.is_paused() {
            return interruption;
        }
        let verdict = match got {
            Ok(got) if self.assignment.is_current_in(&got) => {
                child.on_report(got, &mut self.supervisor, context)?
            }
            Err(error) if !error.is_refusal() => Err(Setback::Fatal(error)),
            _ => return Some(Outcome::Lost),
        };
        match verdict {
            Ok(report) => self.draft.report = report.summary,
            Err(setback) => return Some(Outcome::Setback(setback)),
        }
        if !context.config.is_isolated {
            return Some(self.result_without_commit(context));
        }
        self.snapshot(Stage::Snapshotting, context);
        None
    }

    fn snapshot(&mut self, stage: Stage, context: &mut Context) {
        let summary = self.draft.report.as_ref().or_else(|| self.assignment.approved_report());
        let job = GitJob::Snapshot { summary: summary.map(ToString::to_string) };
        self.start(stage, job, context);
    }

    fn judge(&mut self, snapshot: &Snapshot, context: &mut Context) -> Option<Outcome> {
        self.draft.details.flags = verdict::flags(snapshot, &self.assignment);
        self.draft.details.diff = Some(snapshot.digest.as_str().into());
        self.draft.left_out.clone_from(&snapshot.left_out);
        if let Some(setback) = verdict::objection(snapshot, &self.assignment) {
            return Some(Outcome::Setback(setback));
        }
        if snapshot.files.is_empty() {
            return Some(self.result_without_commit(context));
        }
        self.finish_draft(context);
        self.start(Stage::Publishing, GitJob::Publish, context);
        None
    }

    fn result_without_commit(&mut self, context: &Context) -> Outcome {
        self.finish_draft(context);
        Outcome::Result(None)
    }

    fn finish_draft(&mut self, context: &Context) {
        if !context.config.has_check {
            self.draft.flag(Flag::Unchecked);
        }
        self.draft.summarize(&self.assignment);
    }

    pub fn on_run_ended(&mut self, context: &mut Context) {
        match self.stage {
            // A child that has itself ended the attempt is given a moment to exit.
            Stage::Working(_) => self.read_task(context),
            _ if self.is_lost => self.supervisor.cancel(context),
            _ => {}
        }
    }

    pub fn on_sign(&mut self, sign: Sign, context: &mut Context) {
        if let Stage::Working(child) = &mut self.stage {
            child.on_sign(sign, &mut self.draft, context);
        }
    }

    pub fn deadline(&self, context: &Context) -> Option<Duration> {
        match &self.stage {
            Stage::Working(child) => child.deadline(context),
            _ => self.supervisor.deadline(),
        }
    }

    pub fn tick(&mut self, context: &mut Context) -> Option<Outcome> {
        let interruption = self.interruption(context);
        match &mut self.stage {
            Stage::Working(child) if child.is_paused() && interruption.is_some() => interruption,
            Stage::Working(child) => {
                child.tick(&mut self.supervisor, context).map(Outcome::Setback)
            }
            _ => {
                self.supervisor.tick(context);
                None
            }
        }
    }

    /// The work is over, and no stage of it is waiting for anything.
    pub fn finish(&mut self) {
        self.stage = Stage::Idle;
    }
}
