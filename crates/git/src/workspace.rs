//! One attempt's directory, from the set-up until the task leaves it.

use std::path::PathBuf;

use crate::data::{Closed, Disposal, Snapshot};
use crate::error::{Error, Result};
use crate::executor::Executor;
use crate::holding::Phase;
use crate::lease::Lease;
use crate::lock::Lock;
use crate::set_up::Activity;
use crate::stage::{self, Staged};
use crate::{bounds, checkout_changes, close, git, publish, set_up};

/// Holds its directory's lock until it is closed. To drop it unclosed loses nothing.
pub struct Workspace {
    state: State,
}

enum State {
    Open(Box<Open>),
    Closed(Closed),
}

struct Open {
    lease: Lease,
    last: Option<Staged>,
    /// No child can have written since the last snapshot.
    is_current: bool,
    /// An object of the last snapshot may have been pruned.
    is_suspect: bool,
    /// This handle began with a reset of the directory.
    was_reset: bool,
    _task: Lock,
}

impl Workspace {
    pub(crate) fn new(lease: Lease, task: Lock, was_reset: bool) -> Self {
        let open = Open {
            lease,
            last: None,
            is_current: false,
            is_suspect: false,
            was_reset,
            _task: task,
        };
        Self { state: State::Open(Box::new(open)) }
    }

    /// Records that what is in the directory now is nobody's work. Call it just before a child starts.
    ///
    /// Once a child has been there, a further call only says that the files may change again.
    pub fn note_set_up(&mut self, x: &dyn Executor) -> Result<()> {
        self.note(x, Activity::Unknown)
    }

    /// Does the same for less, if nothing at all has run in the directory since it was opened.
    pub fn note_no_set_up(&mut self, x: &dyn Executor) -> Result<()> {
        let was_reset = self.open("note_no_set_up")?.was_reset;
        self.note(x, if was_reset { Activity::NoneSinceReset } else { Activity::Unknown })
    }

    fn note(&mut self, x: &dyn Executor, activity: Activity) -> Result<()> {
        let open = self.open("note_set_up")?;
        open.is_current = false;
        let lease = &mut open.lease;
        stage::repair(x, lease)?;
        if lease.holding.phase != Phase::Working {
            set_up::record(x, lease, activity)?;
            lease.holding.phase = Phase::Working;
        }
        lease.save()
    }

    /// Takes the files as they are, outside the user's repository.
    ///
    /// A conflict without markers is resolved for good if `summary` names its path.
    pub fn snapshot(&mut self, x: &dyn Executor, summary: Option<&str>) -> Result<Snapshot> {
        let open = self.open("snapshot")?;
        open.last = None;
        let staged = stage::stage(x, &mut open.lease, summary)?;
        let mut snapshot = Snapshot {
            digest: staged.digest.clone(),
            files: staged.changes.iter().map(|change| change.path.clone()).collect(),
            findings: staged.findings.clone(),
            unresolved: staged.unresolved.clone(),
            left_out: staged.left_out(),
            ..Snapshot::default()
        };
        if snapshot.files.is_empty() {
            snapshot.checkout_changes = checkout_changes::since_set_up(x, &open.lease)?;
        }
        if snapshot.findings.iter().any(|finding| finding.kind.needs_approval()) {
            snapshot.patch = Some(write_patch(x, &open.lease, &staged)?);
        }
        if !snapshot.left_out.is_empty() {
            open.lease.save()?;
        }
        open.is_current = snapshot.files.is_empty();
        open.is_suspect = false;
        open.last = Some(staged);
        Ok(snapshot)
    }

    /// Puts the last snapshot on the branch `tasklane-work/KEY`, whatever its findings. Returns the commit.
    pub fn publish(&mut self, x: &dyn Executor) -> Result<String> {
        let open = self.open("publish")?;
        let staged = open.last.as_mut().ok_or(Error::OutOfOrder("publish"))?;
        if open.is_suspect {
            let again = stage::stage(x, &mut open.lease, None)?;
            if again.digest != staged.digest {
                return Err(Error::ChangedSinceSnapshot(open.lease.top()));
            }
            *staged = again;
        }
        let published = publish::publish(x, &mut open.lease, staged);
        open.is_suspect = matches!(published, Err(Error::Git { .. }));
        open.is_current = published.is_ok();
        published
    }

    /// Keeps all that did not land, and frees the lock. A second call gives the same answer.
    pub fn close(&mut self, x: &dyn Executor, disposal: Disposal) -> Result<Closed> {
        let open = match &mut self.state {
            State::Open(open) => open,
            State::Closed(closed) => return Ok(closed.clone()),
        };
        let staged = match open.last.take() {
            Some(staged) if open.is_current && disposal == Disposal::Landed => staged,
            // Files may have been moved out, which a new snapshot would take for changes.
            Some(staged) if open.lease.has_begun_to_leave() => staged,
            _ => stage::stage(x, &mut open.lease, None)?,
        };
        let staged = open.last.insert(staged);
        let closed = match disposal {
            Disposal::Landed => close::landed(x, &mut open.lease, staged),
            Disposal::Hold => close::hold(x, &mut open.lease, staged),
            Disposal::SetAside => close::set_aside(x, &mut open.lease, staged),
        }?;
        let context = open.lease.context.clone();
        self.state = State::Closed(closed.clone());
        bounds::trim(x, &context);
        Ok(closed)
    }

    fn open(&mut self, call: &'static str) -> Result<&mut Open> {
        match &mut self.state {
            State::Open(open) => Ok(open),
            State::Closed(_) => Err(Error::OutOfOrder(call)),
        }
    }
}

/// It uses the user's attributes, as the child's could hide a change as binary.
fn write_patch(x: &dyn Executor, lease: &Lease, staged: &Staged) -> Result<PathBuf> {
    let patch = lease.private().join("changes.patch");
    let options = ["-r", "-M", "--stat", "--patch", "--no-ext-diff", "--no-color"];
    let command =
        lease.git().setting("core.bigFileThreshold=10m").command("diff-tree").args(options);
    command
        .arg(git::with_path("--output=", &patch))
        .args([&lease.holding.base, &staged.tree])
        .run(x)?;
    Ok(patch)
}
