//! How a git job goes wrong, by a script or by chance.

use tasklane_runner::coordinator::GitJob;

use crate::env::Env;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GitStep {
    Open,
    NoteSetUp,
    Snapshot,
    Publish,
    Close,
    Prepare,
    Stack,
    OpenCheckTree,
    Advance,
    Retract,
}

#[derive(Clone, Copy, Debug)]
pub struct GitFault {
    pub failure: GitFailure,
    pub takes_effect: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum GitFailure {
    Error,
    /// It lasts until it is interrupted, or reaches the time limit if there is one.
    Hang,
    /// Only the user can help.
    Refusal,
}

#[derive(Default)]
pub struct GitFaults {
    /// The chance that a job goes wrong.
    pub(crate) rate: f64,
    /// Each befalls the next job of its kind.
    pub(crate) due: Vec<(GitStep, GitFault)>,
}

impl GitStep {
    pub(crate) fn of(job: &GitJob) -> Self {
        match job {
            GitJob::Open(..) => Self::Open,
            GitJob::NoteSetUp { .. } => Self::NoteSetUp,
            GitJob::Snapshot { .. } => Self::Snapshot,
            GitJob::Publish => Self::Publish,
            GitJob::Close(_) => Self::Close,
            GitJob::Prepare => Self::Prepare,
            GitJob::Stack(_) => Self::Stack,
            GitJob::OpenCheckTree { .. } => Self::OpenCheckTree,
            GitJob::Advance(_) => Self::Advance,
            GitJob::Retract => Self::Retract,
        }
    }
}

impl GitFaults {
    pub fn expect(&mut self, step: GitStep, fault: GitFault, times: usize) {
        self.due.extend(std::iter::repeat_n((step, fault), times));
    }

    pub(crate) fn next(&mut self, step: GitStep, env: &mut Env) -> Option<GitFault> {
        if let Some(index) = self.due.iter().position(|(other, _)| *other == step) {
            return Some(self.due.remove(index).1);
        }
        if !env.chance(self.rate) {
            return None;
        }
        let failure = match env.rng.u8(..20) {
            0 => GitFailure::Refusal,
            1..5 => GitFailure::Hang,
            _ => GitFailure::Error,
        };
        let fault = GitFault { failure, takes_effect: env.rng.bool() };
        // What broke one try often breaks the next ones too.
        if matches!(failure, GitFailure::Error) && env.rng.bool() {
            self.expect(step, fault, 2);
        }
        Some(fault)
    }
}
