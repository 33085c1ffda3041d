//! How a task keeps the records of its attempts.
//!
//! Most tasks are claimed once and completed. Such a task stores no record: its state and its
//! spec hold all that the record would, so it is *implied*, and is stored only once they change.

use std::fmt;
use std::sync::Arc;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::{Attempt, Details, Ending, PastAttempt, State, Status, Task, Totals};
use crate::{Text, is_default, limits};

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Records {
    /// Oldest first.
    pub attempts: Vec<Attempt>,
    /// These leave out an implied record, and the completion of a task that is completed now.
    pub totals: Totals,
}

impl Records {
    pub(crate) fn push(&mut self, record: Attempt) {
        if record.started_at.is_some() {
            self.totals.attempts = self.totals.attempts.saturating_add(1);
        }
        self.totals.recount(&Details::default(), &record.details);
        self.attempts.reserve_exact(1);
        self.attempts.push(record);
        self.trim();
    }

    /// Keeps the last few records, and as many unsuccessful ones for `previous_attempts`.
    fn trim(&mut self) {
        let mut all = self.attempts.len();
        let mut unsuccessful = self.unsuccessful().count();
        self.attempts.retain(|record| {
            let is_needed = all <= limits::PAST_ATTEMPTS
                || (!record.is_completed() && unsuccessful <= limits::PAST_ATTEMPTS);
            all -= 1;
            unsuccessful -= usize::from(!record.is_completed());
            is_needed
        });
    }

    fn unsuccessful(&self) -> impl DoubleEndedIterator<Item = &Attempt> {
        self.attempts.iter().filter(|record| !record.is_completed())
    }

    /// The notes that a reader of `previous_attempts` will still have after one more record.
    pub(crate) fn known_notes(&self) -> Option<&Text> {
        let mut staying = self.unsuccessful().rev().take(limits::PAST_ATTEMPTS - 1);
        staying.find_map(|record| record.notes.as_ref())
    }

    /// The index of an attempt's own record, which comes before any other with its number.
    pub(crate) fn position(&self, attempt: u32) -> Option<usize> {
        self.attempts
            .iter()
            .position(|record| record.attempt == attempt && record.outcome != Ending::SentBack)
    }

    /// Releases before 0.5 stored only the unsuccessful attempts, and no totals.
    fn from_previous_attempts(attempts: Vec<Attempt>) -> Self {
        let sent_back = attempts.iter().filter(|record| record.outcome == Ending::SentBack).count();
        let ended = match attempts.last() {
            Some(last) if attempts.len() >= limits::PAST_ATTEMPTS => last.attempt,
            _ => attempts.len() as u32,
        };
        let totals = Totals { attempts: ended, completions: sent_back as u32, ..Totals::default() };
        Self { attempts, totals }
    }
}

/// Reads the records, or the `previous_attempts` that an earlier release stored in their place.
pub(super) fn deserialize<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Arc<Records>>, D::Error> {
    struct EitherShape;

    impl<'de> Visitor<'de> for EitherShape {
        type Value = Records;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("the records of attempts")
        }

        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Records, A::Error> {
            Records::deserialize(MapAccessDeserializer::new(map))
        }

        fn visit_seq<A: SeqAccess<'de>>(self, seq: A) -> Result<Records, A::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(seq)).map(Records::from_previous_attempts)
        }
    }

    Ok(Some(deserializer.deserialize_any(EitherShape)?.into()))
}

impl State {
    pub(crate) fn stored_attempts(&self) -> &[Attempt] {
        self.records.as_ref().map_or(&[], |records| &records.attempts)
    }

    pub(crate) fn records_mut(&mut self) -> &mut Records {
        Arc::make_mut(self.records.get_or_insert_default())
    }

    pub(crate) fn previous_attempts(&self) -> Vec<PastAttempt> {
        let Some(records) = &self.records else { return Vec::new() };
        records.unsuccessful().map(PastAttempt::from).collect()
    }

    fn implies_record(&self) -> bool {
        // A task that an earlier release completed has the run, but not the agent.
        self.status == Status::Completed
            && self.attempt > 0
            && (self.agent.is_some() || self.completed_by.is_some())
            && self.stored_attempts().last().is_none_or(|last| last.attempt != self.attempt)
    }

    pub(crate) fn totals(&self) -> Totals {
        let stored = self.records.as_ref().map(|records| records.totals).unwrap_or_default();
        let is_completed = self.status == Status::Completed;
        Totals {
            attempts: stored.attempts.saturating_add(self.implies_record().into()),
            completions: stored.completions.saturating_add(is_completed.into()),
            ..stored
        }
    }

    /// Gives an earlier state what going back must not lose of `present`: its totals, and the
    /// records that say where work is and what it cost.
    pub(crate) fn carry_records_from(&mut self, present: &State) {
        let mut attempts = self.stored_attempts().to_vec();
        for record in present.stored_attempts().iter().filter(|r| r.details.tells_of_work()) {
            let is_same = |known: &&mut Attempt| {
                known.attempt == record.attempt && known.started_at == record.started_at
            };
            match attempts.iter_mut().find(is_same) {
                Some(known) => known.details = record.details.clone(),
                None => attempts.push(Attempt { approved: false, ..record.clone() }),
            }
        }
        attempts.sort_by_key(|record| record.attempt);
        let records = self.records_mut();
        records.attempts = attempts;
        records.trim();

        let mut totals = present.totals();
        totals.attempts = totals.attempts.saturating_sub(self.implies_record().into());
        if self.status == Status::Completed && present.status == Status::Completed {
            totals.completions -= 1;
        }
        self.records_mut().totals = totals;
        self.records.take_if(|records| is_default(&**records));
    }
}

impl Task {
    /// The last records, oldest first.
    pub(crate) fn attempts(&self) -> Vec<Attempt> {
        let implied = self.implied_record();
        let stored = self.state.stored_attempts();
        let room = limits::PAST_ATTEMPTS - usize::from(implied.is_some());
        stored[stored.len().saturating_sub(room)..].iter().cloned().chain(implied).collect()
    }

    pub(crate) fn implied_record(&self) -> Option<Attempt> {
        let Task { spec, state } = self;
        if !state.implies_record() {
            return None;
        }
        Some(Attempt {
            agent: state.agent.clone(),
            notes: spec.notes.clone(),
            summary: spec.summary.clone(),
            started_at: state.started_at,
            ..Attempt::new(state.attempt, Ending::Completed, state.finished_at?)
        })
    }
}
