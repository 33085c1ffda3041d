//! The rules for changing a list. Each command is one [`Transaction`]: all of it, or none.

mod add;
mod approval;
mod attempts;
mod guard;
mod lifecycle;
mod messages;
mod order;
mod patch;
mod records;
mod remove;
mod replace;
mod review;
mod rewind;
mod scope;
mod settle;
mod status;
mod transaction;

pub(crate) use attempts::Authority;
pub use rewind::Rewind;
pub(crate) use transaction::Transaction;

use self::guard::Guard;
use crate::error::Problems;
use crate::model::Action;
use crate::protocol::{Batch, Edit, Fail, Hold, Propose, Release, Reopen, SendBack};
use crate::{Error, Result, limits};

impl Transaction<'_> {
    /// Makes the edit that a caller asked for.
    pub fn apply(&mut self, edit: Edit) -> Result<()> {
        let guard = self.admit_to_scope(&edit)?;
        self.apply_one(edit)?;
        match guard {
            Some(guard) => guard.check(self.list),
            None => Ok(()),
        }
    }

    fn apply_one(&mut self, edit: Edit) -> Result<()> {
        match edit {
            Edit::Add(_) | Edit::Replace(_) | Edit::Configure(_) => self.makes_list = true,
            Edit::Batch(_) => {}
            _ if self.makes_list => {}
            _ => self.list.check_exists()?,
        }
        if !matches!(edit, Edit::Configure(_) | Edit::Batch(_)) {
            self.list.check_not_archived()?;
        }
        self.record.action = action(&edit);
        let result = match edit {
            Edit::Add(add) => self.add(add.tasks),
            Edit::Update(update) => self.update(update),
            Edit::Depend(depend) => self.depend(depend),
            Edit::Move(motion) => self.move_task(motion),
            Edit::Complete(complete) => self.complete(complete),
            Edit::Fail(Fail(fail)) => self.fail(fail),
            Edit::Release(Release(release)) => self.release(release),
            Edit::Hold(Hold(hold)) => self.hold(hold),
            Edit::Propose(Propose(propose)) => self.propose(propose),
            Edit::Record(record) => self.add_to_record(record),
            Edit::Reopen(Reopen(reopen)) => self.reopen(reopen),
            Edit::Abandon(abandon) => self.abandon(abandon),
            Edit::Remove(remove) => self.remove(remove),
            Edit::Decide(decide) => self.decide(decide),
            Edit::SendBack(SendBack(review)) => self.send_back(review),
            Edit::Revise(revise) => self.reject_all(revise),
            Edit::Replace(replace) => self.replace(replace),
            Edit::Clear(clear) => self.clear(clear),
            Edit::Configure(configure) => self.configure(configure),
            Edit::Batch(batch) => self.batch(batch),
            Edit::SendMessage(send) => self.send_message(send),
            Edit::AckMessages(ack) => self.ack_messages(ack),
            Edit::CancelMessages(cancel) => self.cancel_messages(cancel),
        };
        let mut problems = Problems::default();
        problems.note(result);
        self.settle(&mut problems);
        problems.finish()
    }

    /// Each edit sees the ones before it.
    fn batch(&mut self, batch: Batch) -> Result<()> {
        let Batch { edits, dry_run, source, guard, expected_revision } = batch;
        limits::check("the batch", edits.len(), limits::BATCH_EDITS, "edits")?;
        self.expect_list_revision(expected_revision)?;
        (self.is_dry_run, self.wants_outlook, self.plan) = (dry_run, dry_run, source);
        let guard = guard.map_or(Ok(None), |roles| Guard::before(self.list, &edits, roles))?;
        let mut problems = Problems::default();
        let is_alone = edits.len() == 1;
        let only_records = edits.iter().all(|edit| matches!(edit, Edit::Record(_)));
        let is_of_records = only_records && !edits.is_empty();
        for (index, edit) in edits.into_iter().enumerate() {
            let result = match &edit {
                Edit::Batch(_) => Err(Error::invalid("batches do not nest", "Make it one batch.")),
                Edit::Complete(complete) if complete.next.is_some() => {
                    Err(Error::invalid("a batch cannot claim", "Leave out `next`."))
                }
                _ => self.apply_one(edit),
            };
            let place = |error: Error| {
                if is_alone { error } else { error.at(format_args!("edits[{index}]")) }
            };
            problems.note(result.map_err(place));
        }
        // A batch of one is logged as what it does. So are records, which `undo` must pass over.
        if !is_alone && !is_of_records {
            self.record.action = Action::Batch;
        }
        self.subject = None;
        problems.finish()?;
        guard.map_or(Ok(()), |guard| guard.check(self.list))
    }
}

/// What the log calls the edit. A stored action has only these names, which every release knows.
fn action(edit: &Edit) -> Action {
    match edit {
        Edit::Add(_) => Action::Added,
        Edit::Update(_) | Edit::Depend(_) => Action::Edited,
        Edit::Move(_) => Action::Moved,
        Edit::Complete(_) => Action::Completed,
        Edit::Fail(_) => Action::Failed,
        Edit::Release(_) | Edit::Propose(_) => Action::Released,
        Edit::Hold(_) => Action::Held,
        Edit::Record(_) => Action::Reported,
        Edit::Reopen(_) => Action::Reopened,
        Edit::Abandon(_) => Action::Dropped,
        Edit::Remove(_) => Action::Removed,
        Edit::Decide(decide) if decide.approve => Action::Approved,
        Edit::Decide(_) | Edit::Revise(_) => Action::Rejected,
        Edit::SendBack(_) => Action::SentBack,
        Edit::Replace(_) => Action::Replaced,
        Edit::Clear(_) => Action::Cleared,
        Edit::Configure(_) => Action::Configured,
        Edit::Batch(_) => Action::Batch,
        Edit::SendMessage(_) => Action::Queued,
        Edit::AckMessages(_) | Edit::CancelMessages(_) => Action::Dequeued,
    }
}
