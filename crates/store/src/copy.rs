//! The file as a whole: copying it, checking a copy, and giving back its free space.

use std::fs::File;

use redb::backends::FileBackend;
use redb::{
    CompactionMode, Database, Key, ReadableDatabase, ReadableTable, TableDefinition, Value,
};

use crate::error::{Error, Result};
use crate::tables::{CHECKPOINTS, CHUNKS, JOURNAL, META, NAMES};
use crate::{CACHE_BYTES, Store};

/// Less than this is not worth a pause.
const SPARE_BYTES_MIN: u64 = 4 << 20;

impl Store {
    /// Makes an empty file a store that has what this one had at one instant. Commits go on meanwhile.
    pub fn copy_to(&self, file: File) -> Result<(), Error> {
        let copy = || {
            let source = self.database()?;
            let (from, target) = (
                source.begin_read()?,
                Database::builder()
                    .set_cache_size(CACHE_BYTES)
                    .create_with_backend(FileBackend::new(file))?,
            );
            let to = target.begin_write()?;
            copy_table(&from, &to, META)?;
            copy_table(&from, &to, NAMES)?;
            copy_table(&from, &to, JOURNAL)?;
            copy_table(&from, &to, CHUNKS)?;
            copy_table(&from, &to, CHECKPOINTS)?;
            to.commit()?;
            Ok(target.close()?)
        };
        copy().map_err(|fault| self.error(fault))
    }

    /// Checks every page and loads every list. Returns how many lists and tasks there are.
    pub(crate) fn verify(&self) -> Result<(usize, usize), Error> {
        let is_sound = self.database.write().as_mut().map(Database::check_integrity).transpose();
        if is_sound.map_err(|error| self.error(error.into()))? == Some(false) {
            return Err(self.error(crate::Fault::Damaged("a checksum is wrong".into())));
        }
        self.read(|reader| {
            reader.lists("")?.try_fold((0, 0), |(lists, tasks), row| {
                let (name, summary) = row?;
                let id = reader.find(&name)?.expect("it was just listed");
                Ok((lists + 1, tasks + reader.load(id, name, summary.revision)?.list.task_count()))
            })
        })
    }

    pub fn file_bytes(&self) -> u64 {
        self.path.metadata().map_or(0, |file| file.len())
    }

    /// Shrinks the file if much of it is free, during which nothing is read or written.
    /// Returns `false`, having done nothing, if something is being.
    pub fn reclaim(&self) -> Result<bool, Error> {
        let Some(mut open) = self.database.try_write() else { return Ok(false) };
        let Some(database) = open.as_mut() else { return Ok(true) };
        let mut reclaim = || {
            let transaction = database.begin_write()?;
            let stats = transaction.stats()?;
            transaction.abort()?;
            let used = stats.allocated_pages() * stats.page_size() as u64;
            // redb doubles a small file when it grows, so up to half is free in the usual way.
            if self.file_bytes() > 2 * used + SPARE_BYTES_MIN {
                database.compact(CompactionMode::Balanced)?;
            }
            Ok(true)
        };
        reclaim().map_err(|fault| {
            *open = None;
            self.error(fault)
        })
    }
}

fn copy_table<K: Key + 'static, V: Value + 'static>(
    from: &redb::ReadTransaction,
    to: &redb::WriteTransaction,
    table: TableDefinition<K, V>,
) -> Result<()> {
    let mut copy = to.open_table(table)?;
    for row in from.open_table(table)?.iter()? {
        let (key, value) = row?;
        copy.insert(key.value(), value.value())?;
    }
    Ok(())
}
