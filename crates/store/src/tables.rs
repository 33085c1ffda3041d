//! The layout of the file. Keys are integers or our own bytes, whose encoding redb never changes.

use std::ops::RangeInclusive;

use redb::{TableDefinition, WriteTransaction};

use crate::FORMAT;
use crate::error::Result;

pub(crate) const META: TableDefinition<&str, u64> = TableDefinition::new("meta");
pub(crate) const FORMAT_KEY: &str = "format";

/// A list's name to its id, so that a rename moves nothing else.
pub(crate) const NAMES: TableDefinition<&str, u64> = TableDefinition::new("names");

/// One row for each list in each commit, keyed by the last revision in it.
pub(crate) const JOURNAL: TableDefinition<u128, &[u8]> = TableDefinition::new("journal");

/// The pieces of snapshots and of large revisions. They count only once a checkpoint or a journal
/// row says how many there are.
pub(crate) const CHUNKS: TableDefinition<&[u8], &[u8]> = TableDefinition::new("chunks");

/// The points from which a list can be replayed. The first is the oldest revision kept.
pub(crate) const CHECKPOINTS: TableDefinition<u128, &[u8]> = TableDefinition::new("checkpoints");

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ListId(pub(crate) u64);

#[derive(Clone, Copy, Debug)]
pub enum ChunkKind {
    Revision = 0,
    Snapshot = 1,
}

impl ListId {
    pub(crate) fn key(self, revision: u64) -> u128 {
        u128::from(self.0) << 64 | u128::from(revision)
    }

    pub(crate) fn keys(self, revisions: RangeInclusive<u64>) -> RangeInclusive<u128> {
        self.key(*revisions.start())..=self.key(*revisions.end())
    }

    pub(crate) fn chunk_key(self, revision: u64, kind: ChunkKind, index: u32) -> Vec<u8> {
        [&self.key(revision).to_be_bytes()[..], &[kind as u8], &index.to_be_bytes()].concat()
    }
}

pub(crate) fn create(transaction: &WriteTransaction) -> Result<()> {
    transaction.open_table(META)?.insert(FORMAT_KEY, FORMAT)?;
    transaction.open_table(NAMES)?;
    transaction.open_table(JOURNAL)?;
    transaction.open_table(CHUNKS)?;
    transaction.open_table(CHECKPOINTS)?;
    Ok(())
}
