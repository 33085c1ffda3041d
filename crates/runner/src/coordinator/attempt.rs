//! One attempt, from its claim until the daemon has its record and its workspace is closed.
//!
//! Work that lands is completed first, and its workspace closed afterwards. Any other work is kept
//! first, so that the call which ends the attempt can say where it is.

use std::sync::Arc;

use tasklane_core::model::{self, Cause, Details, Flag, Status};
use tasklane_core::protocol::{
    Claim, Claimed, Complete, Edited, Fail, Got, Hold, Propose, Record, Release, TaskView,
    Transition,
};
use tasklane_core::{Error, ErrorKind, Result, Text, limits};
use tasklane_git::{Closed, Disposal, Kept, Landing};

use super::assignment::{Assignment, was_taken_away};
use super::context::Context;
use super::job::{AttemptId, GitJob, JobOutput};
use super::messages::{Command, EndCall, Ended, Notice, Unrecorded};
use super::queue::{Candidate, Verdict};
use super::setback::{Consequence, Setback};
use super::supervisor::Finished;
use super::work::{Outcome, Work};

/// A task for which git or the reaper fails this often is put on hold.
const FAULTS_MAX: usize = 3;

pub(super) struct Attempt {
    id: AttemptId,
    pub work: Work,
    stage: Stage,
    /// The daemon's record, once the attempt has ended there.
    record: Option<model::Attempt>,
    task: Option<Box<TaskView>>,
    /// The claim that came with the completion.
    pub next: Option<Claimed>,
    /// An outage began after its failure was counted.
    pub is_refund_due: bool,
    /// Work that is kept for the next attempt. Only the record names it, unless that comes to nothing.
    untold: Option<Closed>,
}

enum Stage {
    /// These attempts must be over first.
    Waiting(Vec<AttemptId>),
    Working,
    Queued,
    Completing,
    /// Someone else ended the attempt, and its record says who.
    ReadingRecord,
    Closing(AfterClosing),
    /// The call that ends the attempt, or fills in its record, is under way.
    Reporting,
}

enum AfterClosing {
    End(Setback),
    FillInRecord,
    /// The completion had all that was known then.
    RecordKeptWork,
    Gone,
}

/// What the rest of the coordinator must see to.
pub(super) enum Need {
    Queue(Candidate),
    /// Answered by [`Attempt::complete`].
    Complete,
    /// Answered by [`Attempt::end`].
    End(Setback),
    Over(Box<Ended>),
}

impl Attempt {
    pub fn new(id: AttemptId, assignment: Arc<Assignment>, waits_for: Vec<AttemptId>) -> Self {
        let work = Work::new(id, assignment);
        Self {
            id,
            work,
            stage: Stage::Waiting(waits_for),
            record: None,
            task: None,
            next: None,
            is_refund_due: false,
            untold: None,
        }
    }

    pub fn assignment(&self) -> &Arc<Assignment> {
        &self.work.assignment
    }

    /// Whether the daemon may already have offered the tasks that this one's end frees.
    pub fn is_ending(&self) -> bool {
        !matches!(self.stage, Stage::Waiting(_) | Stage::Working | Stage::Queued)
    }

    pub fn is_completing(&self) -> bool {
        matches!(self.stage, Stage::Completing)
    }

    pub fn is_queued(&self) -> bool {
        matches!(self.stage, Stage::Queued)
    }

    /// The attempts that it waits for, unless it has begun.
    pub fn waits_for(&self) -> Option<&[AttemptId]> {
        if let Stage::Waiting(others) = &self.stage { Some(others) } else { None }
    }

    pub fn begin(&mut self, context: &mut Context) -> Option<Need> {
        self.stage = Stage::Working;
        context.tell(Notice::Began(self.assignment().clone()));
        let outcome = self.work.begin(context)?;
        self.on_outcome(outcome, context)
    }

    pub fn on_job(&mut self, finished: Finished, context: &mut Context) -> Option<Need> {
        if let Stage::Working = self.stage {
            let outcome = self.work.on_job(finished, context)?;
            return self.on_outcome(outcome, context);
        }
        if let Finished::NotYet = finished {
            return None;
        }
        let Stage::Closing(after) = std::mem::replace(&mut self.stage, Stage::Reporting) else {
            unreachable!("after its work, an attempt's only job is to close its workspace");
        };
        let has_kept_more = self.note_closed(finished, &after, context);
        self.after_closing(after, has_kept_more, context)
    }

    pub fn tick(&mut self, context: &mut Context) -> Option<Need> {
        let outcome = self.work.tick(context)?;
        self.on_outcome(outcome, context)
    }

    fn on_outcome(&mut self, outcome: Outcome, context: &mut Context) -> Option<Need> {
        self.work.finish();
        match outcome {
            Outcome::Result(None) if !context.config.has_check => Some(Need::Complete),
            Outcome::Result(entry) => {
                self.stage = Stage::Queued;
                Some(Need::Queue(Candidate {
                    attempt: self.id,
                    assignment: self.assignment().clone(),
                    left_out: self.work.draft.left_out.clone(),
                    entry,
                }))
            }
            Outcome::AlreadyLanded(landing) => Some(self.note_landing(Some(&landing), context)),
            Outcome::Setback(setback) => self.set_back(setback, context),
            Outcome::Lost => self.read_record(context),
        }
    }

    pub fn on_verdict(&mut self, verdict: Verdict, context: &mut Context) -> Option<Need> {
        if let Some(took) = verdict.check_time {
            self.work.draft.note_check(took, verdict.log.as_deref());
        }
        match verdict.result {
            Ok(landing) => Some(self.note_landing(landing.as_ref(), context)),
            Err(_) if self.work.is_lost => self.read_record(context),
            Err(setback) => self.set_back(setback, context),
        }
    }

    fn note_landing(&mut self, landing: Option<&Landing>, context: &Context) -> Need {
        let is_review = self.assignment().task.spec.reviews.is_some();
        match landing {
            Some(landing) => self.work.draft.note_landing(landing),
            // Other tasks may have landed all that it did.
            None if context.config.is_isolated && !is_review => {
                self.work.draft.flag(Flag::NoChange)
            }
            None => {}
        }
        Need::Complete
    }

    pub fn complete(&mut self, next: Option<Claim>, context: &mut Context) {
        let assignment = &self.work.assignment;
        let complete = Complete {
            task: Some(assignment.id().clone()),
            run: Some(assignment.run.clone()),
            summary: self.work.draft.task_summary(assignment),
            details: Some(self.work.draft.details.clone().into()),
            next: next.map(Box::new),
            ..Complete::default()
        };
        self.stage = Stage::Completing;
        context.command(Command::End(self.id, EndCall::Complete(complete)));
    }

    pub fn end(&mut self, setback: &Setback, context: &mut Context) {
        let assignment = &self.work.assignment;
        let details = Details { cause: Some(setback.cause()), ..self.work.draft.details.clone() };
        let reason = (context.config.describe)(setback);
        let transition = Transition {
            task: assignment.id().clone(),
            run: Some(assignment.run.clone()),
            reason: Some(reason[..reason.floor_char_boundary(limits::TEXT_BYTES)].into()),
            details: Some(details.into()),
            ..Transition::default()
        };
        let faults = 1 + assignment.count(&[Cause::Git, Cause::RunnerFault]);
        let call = match setback.consequence() {
            _ if setback.is_fault() && faults >= FAULTS_MAX => EndCall::Hold(Hold(transition)),
            Consequence::Fail => EndCall::Fail(Fail(transition)),
            Consequence::Release => EndCall::Release(Release(transition)),
            Consequence::Hold => EndCall::Hold(Hold(transition)),
            Consequence::Propose => EndCall::Propose(Propose(transition)),
        };
        self.stage = Stage::Reporting;
        context.command(Command::End(self.id, call));
    }

    pub fn on_ended(&mut self, edited: Result<Edited>, context: &mut Context) -> Option<Need> {
        let was_completing = self.is_completing();
        let error = match edited {
            Ok(edited) => {
                self.record = edited.attempt.map(|record| *record);
                self.task = edited.task.or(self.task.take());
                self.next = edited.next.map(|next| *next).or(self.next.take());
                return match was_completing {
                    true => self.close(Disposal::Landed, AfterClosing::RecordKeptWork, context),
                    false => Some(self.over(Unrecorded::Gone, context)),
                };
            }
            Err(error) => error,
        };
        self.work.draft.forget_landing();
        match error.kind {
            // The attempt had ended, and only the rest of its record could not be filled in.
            _ if self.record.is_some() && error.is_refusal() => {
                Some(self.over(Unrecorded::Gone, context))
            }
            ErrorKind::StaleRun | ErrorKind::NotFound => self.read_record(context),
            ErrorKind::NotReady if was_completing => {
                self.set_back(Setback::NotReady(error), context)
            }
            _ if was_completing => self.set_back(Setback::Fatal(error), context),
            _ => Some(self.over(Unrecorded::Error(error), context)),
        }
    }

    fn set_back(&mut self, setback: Setback, context: &mut Context) -> Option<Need> {
        self.work.draft.details.flags.retain(|&flag| flag != Flag::Unchecked);
        self.close(Disposal::Hold, AfterClosing::End(setback), context)
    }

    fn read_record(&mut self, context: &mut Context) -> Option<Need> {
        self.work.is_lost = true;
        self.stage = Stage::ReadingRecord;
        self.work.read_task(context);
        None
    }

    pub fn on_got(&mut self, got: Result<Got>, context: &mut Context) -> Option<Need> {
        if !self.work.count_read() {
            return None;
        }
        match self.stage {
            Stage::Working => {
                let outcome = self.work.on_got(got, context)?;
                self.on_outcome(outcome, context)
            }
            Stage::ReadingRecord => self.on_record(got, context),
            _ => None,
        }
    }

    fn on_record(&mut self, got: Result<Got>, context: &mut Context) -> Option<Need> {
        let got = match got {
            Ok(got) => Some(got),
            Err(Error { kind: ErrorKind::NotFound, .. }) => None,
            Err(error) => return self.set_back(Setback::Fatal(error), context),
        };
        self.record = got.as_ref().and_then(|got| self.assignment().record_in(got)).cloned();
        self.task = got.map(|got| got.task);
        match &self.record {
            None => self.close(Disposal::SetAside, AfterClosing::Gone, context),
            Some(record) if was_taken_away(record) => {
                self.close(Disposal::SetAside, AfterClosing::FillInRecord, context)
            }
            Some(_) => self.close(Disposal::Hold, AfterClosing::FillInRecord, context),
        }
    }

    fn close(
        &mut self,
        disposal: Disposal,
        after: AfterClosing,
        context: &mut Context,
    ) -> Option<Need> {
        if self.work.draft.workspace.is_none() {
            return self.after_closing(after, false, context);
        }
        self.stage = Stage::Closing(after);
        self.work.supervisor.start(GitJob::Close(disposal), context);
        None
    }

    /// Says whether any work was kept.
    fn note_closed(
        &mut self,
        finished: Finished,
        after: &AfterClosing,
        context: &mut Context,
    ) -> bool {
        let workspace = self.work.draft.workspace.take().expect("it was open");
        let closed = match finished {
            Finished::Git(JobOutput::Closed(closed)) => closed,
            failed => {
                if let Finished::Failed(Setback::Git(error)) = failed {
                    context.tell(Notice::NotClosed(self.assignment().id().clone(), error));
                }
                let has_landed = matches!(after, AfterClosing::RecordKeptWork);
                let draft = &self.work.draft;
                let is_all_landed = has_landed
                    && draft.left_out.is_empty()
                    && !draft.details.flags.contains(&Flag::SideWork);
                let kept =
                    if is_all_landed { Vec::new() } else { vec![Kept::Path(workspace.place.top)] };
                Closed { kept, left_out: Vec::new() }
            }
        };
        self.work.draft.note_kept(&closed.kept);
        let has_kept = !closed.kept.is_empty();
        // Work that the next attempt goes on from needs no word of its own.
        let is_final = !matches!(after, AfterClosing::End(_))
            && self.record.as_ref().is_none_or(was_taken_away);
        if has_kept && is_final {
            self.tell_kept(closed, context);
        } else if has_kept {
            self.untold = Some(closed);
        }
        has_kept
    }

    fn tell_kept(&self, closed: Closed, context: &mut Context) {
        let task = self.assignment().id().clone();
        context.tell(Notice::Kept { task, places: closed.kept, left_out: closed.left_out });
    }

    fn after_closing(
        &mut self,
        after: AfterClosing,
        has_kept: bool,
        context: &mut Context,
    ) -> Option<Need> {
        let effort = self.work.draft.effort();
        let details = match after {
            AfterClosing::End(setback) => return Some(Need::End(setback)),
            AfterClosing::Gone => return Some(self.over(Unrecorded::Gone, context)),
            AfterClosing::RecordKeptWork if self.record.is_some() && !has_kept => {
                return Some(self.over(Unrecorded::Gone, context));
            }
            AfterClosing::RecordKeptWork => Details { kept: effort.kept, ..Details::default() },
            AfterClosing::FillInRecord => effort,
        };
        let assignment = self.assignment();
        let record = Record {
            task: assignment.id().clone(),
            attempt: assignment.attempt(),
            started_at: assignment.stamp().started_at,
            details: details.into(),
            refund: false,
        };
        self.stage = Stage::Reporting;
        context.command(Command::End(self.id, EndCall::Record(record)));
        None
    }

    fn over(&mut self, otherwise: Unrecorded, context: &mut Context) -> Need {
        let kept = &self.work.draft.details.kept;
        let is_named = self.record.as_ref().is_some_and(|record| record.details.kept == *kept);
        if let Some(closed) = self.untold.take().filter(|_| !is_named) {
            self.tell_kept(closed, context);
        }
        let task = self.task.take().filter(|task| task.state.status != Status::Completed);
        let record = self.record.take().ok_or(otherwise);
        Need::Over(Ended { assignment: self.assignment().clone(), record, task }.into())
    }

    pub fn on_run_ended(&mut self, run: &Text, context: &mut Context) {
        self.work.is_lost |= *run == self.assignment().run;
        if let Stage::Working = self.stage {
            self.work.on_run_ended(context);
        }
    }
}
