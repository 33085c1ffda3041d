//! The live runs of an attempt.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Report;
use crate::{Text, Time, is_default};

const OWN_PREFIX: &str = "tl_";
const OWN_DIGITS: usize = 20;

/// At least one of `claimant` and `delegate` is present: with its last run, an attempt ends.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Runs {
    pub claimant: Option<Run>,
    pub delegate: Option<Run>,
    /// Delegated runs of this attempt that may never come back.
    pub ended: Vec<Text>,
    /// When the latest delegated run began, by its own clock.
    pub delegated_at: Option<Time>,
    /// Only the claimant may complete the task.
    pub verify: bool,
    /// What a repeat of the claim is known by: a hash of its key, or of the run that it followed.
    pub receipt: Option<u64>,
    /// What the latest delegated run reported, under `verify`.
    pub report: Option<Box<Report>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub id: Text,
    pub agent: Text,
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: RunStatus,
    #[serde(default, skip_serializing_if = "is_default")]
    pub signals: Signals,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Seat {
    Claimant,
    Delegate,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    Queued,
    Started,
    #[default]
    Running,
    Completed,
    Failed,
    Stopped,
    Interrupted,
}

/// What a run lives by. The loss of any one interrupts it.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Signals {
    pub connection: bool,
    pub process: Option<Process>,
    /// 0 is for ever.
    pub lease_ms: Option<u64>,
}

/// One process for all time: another with its pid differs in `start` or in `boot`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Process {
    pub pid: u32,
    pub start: u64,
    pub boot: u32,
}

impl Run {
    pub(crate) fn own_id(random: u128) -> Text {
        let digits = random & ((1 << (4 * OWN_DIGITS)) - 1);
        compact_str::format_compact!("{OWN_PREFIX}{digits:0OWN_DIGITS$x}")
    }

    /// A run that a claim returned needs no record of its end: if it is not live, it has ended.
    pub(crate) fn is_own_id(id: &str) -> bool {
        id.strip_prefix(OWN_PREFIX).is_some_and(|digits| digits.len() == OWN_DIGITS)
    }
}

impl RunStatus {
    pub fn is_active(self) -> bool {
        matches!(self, Self::Queued | Self::Started | Self::Running)
    }
}

impl Runs {
    pub(crate) fn get(&self, seat: Seat) -> Option<&Run> {
        match seat {
            Seat::Claimant => self.claimant.as_ref(),
            Seat::Delegate => self.delegate.as_ref(),
        }
    }

    pub(crate) fn seat_mut(&mut self, seat: Seat) -> &mut Option<Run> {
        match seat {
            Seat::Claimant => &mut self.claimant,
            Seat::Delegate => &mut self.delegate,
        }
    }

    pub(crate) fn live(&self) -> impl Iterator<Item = (Seat, &Run)> {
        [Seat::Claimant, Seat::Delegate]
            .into_iter()
            .filter_map(|seat| Some((seat, self.get(seat)?)))
    }

    pub(crate) fn find(&self, id: &str) -> Option<(Seat, &Run)> {
        self.live().find(|(_, run)| run.id == id)
    }

    /// The delegated run that began with the claim, while it is live.
    pub(crate) fn delegated_by_claim(&self) -> Option<&Run> {
        self.delegate.as_ref().filter(|run| Run::is_own_id(&run.id))
    }

    pub(crate) fn current(&self) -> Seat {
        if self.delegate.is_some() { Seat::Delegate } else { Seat::Claimant }
    }

    /// Whether the delegated run has no signal of its own, and lives by the claimant's.
    pub(crate) fn shares_signals(&self) -> bool {
        self.claimant.is_some()
            && self.delegate.as_ref().is_some_and(|run| is_default(&run.signals))
    }

    pub(crate) fn end(&mut self, seat: Seat) {
        let inherits = seat == Seat::Claimant && self.shares_signals();
        let Some(run) = self.seat_mut(seat).take() else { return };
        match &mut self.delegate {
            Some(delegate) if inherits => delegate.signals = run.signals,
            _ if seat == Seat::Delegate => self.ended.push(run.id),
            _ => {}
        }
    }
}
