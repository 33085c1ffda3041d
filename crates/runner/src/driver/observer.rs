//! What a run lets its caller see.

use tasklane_agents::Stream;

use crate::coordinator::Notice;

/// It is called from several threads.
pub type Observer<'a> = &'a (dyn Fn(Observation) + Sync);

pub enum Observation<'a> {
    Notice(Notice),
    Printed {
        /// `None` before any work.
        slot: Option<usize>,
        is_child: bool,
        stream: Stream,
        bytes: &'a [u8],
    },
    /// It has the lock of the branch, or of a workspace.
    WaitingForAnotherRunner,
}
