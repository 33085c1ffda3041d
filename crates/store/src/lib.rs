//! Lists on disk: a journal of revisions and snapshots of it, in one redb file.
//!
//! Everything here blocks. One thread calls [`Store::commit`]; any may take a [`Reader`].

mod codec;
mod copy;
mod error;
mod read;
mod tables;
mod write;

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{MappedRwLockReadGuard, RwLock, RwLockReadGuard};
use redb::{Database, DatabaseError, ReadOnlyDatabase, ReadableDatabase, ReadableTable};

pub use codec::{Chunk, Entries, chunks};
pub use error::{Error, Fault};
pub use read::{Loaded, Reader};
pub use tables::{ChunkKind, ListId};
pub use write::Write;

use error::Result;

/// Rises with any change that an earlier build could not read. See `docs/architecture.md`.
pub const FORMAT: u64 = 1;

/// Lists live in memory, so the cache serves only the journal's tail and reads of history.
const CACHE_BYTES: usize = 4 << 20;

pub struct Store {
    path: PathBuf,
    /// Empty while the file cannot be opened again after a failure.
    database: RwLock<Option<Database>>,
    last_id: AtomicU64,
}

impl Store {
    /// Opens the store, making it if there is no file.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let store = Self::closed(path);
        let ready = if path.exists() { check_format_untouched(path) } else { create(path) };
        ready.map_err(|fault| store.error(fault))?;
        let last_id = store.read(|reader| reader.last_id())?;
        store.last_id.store(last_id, Ordering::Relaxed);
        if hinted_format(path) != Some(FORMAT) {
            _ = std::fs::write(path.with_extension("format"), format!("{FORMAT}\n"));
        }
        Ok(store)
    }

    /// Checks a copy that is the caller's to change. Returns how many lists and tasks it has.
    pub fn examine(path: &Path) -> Result<(usize, usize), Error> {
        let store = Self::closed(path);
        let examine =
            std::panic::AssertUnwindSafe(|| store.read(|_| Ok(())).and_then(|()| store.verify()));
        // redb may panic on a file that was damaged from outside.
        std::panic::catch_unwind(examine)
            .unwrap_or_else(|_| Err(store.error(Fault::Damaged("it cannot be read".into()))))
    }

    fn closed(path: &Path) -> Self {
        Self { path: path.into(), database: RwLock::new(None), last_id: 0.into() }
    }

    /// For a list that is yet to be made. It is stored with the list's first revision.
    pub fn new_id(&self) -> ListId {
        ListId(self.last_id.fetch_add(1, Ordering::Relaxed) + 1)
    }

    /// Stores all of the writes or none, and returns once they are on disk.
    ///
    /// After a failure the file is opened afresh, and they may or may not turn out to be in it.
    pub fn commit(&self, writes: impl IntoIterator<Item = Write>) -> Result<(), Error> {
        let result = self.database().and_then(|database| write::commit(&database, writes));
        result.map_err(|fault| {
            // redb refuses all further I/O on a handle that has seen an error.
            *self.database.write() = None;
            self.error(fault)
        })
    }

    /// Reads from one consistent view of the store.
    pub fn read<T>(&self, read: impl FnOnce(&Reader) -> Result<T>) -> Result<T, Error> {
        let result = self.database().and_then(|database| read(&Reader::new(&database)?));
        result.map_err(|fault| self.error(fault))
    }

    fn database(&self) -> Result<MappedRwLockReadGuard<'_, Database>> {
        loop {
            if let Ok(database) = RwLockReadGuard::try_map(self.database.read(), Option::as_ref) {
                return Ok(database);
            }
            let mut closed = self.database.write();
            if closed.is_none() {
                *closed = Some(open(&self.path)?);
            }
        }
    }

    fn error(&self, fault: Fault) -> Error {
        Error { path: self.path.clone(), fault }
    }
}

/// Under another name until it is whole, so that an empty file is always a damaged one.
fn create(path: &Path) -> Result<()> {
    let draft = path.with_extension("new");
    File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    let database = Database::create(&draft)?;
    let transaction = database.begin_write()?;
    tables::create(&transaction)?;
    transaction.commit()?;
    database.close()?;
    std::fs::rename(&draft, path)?;
    Ok(File::open(path.parent().unwrap_or(path))?.sync_all()?)
}

fn open(path: &Path) -> Result<Database> {
    let database = Database::builder().set_cache_size(CACHE_BYTES).open(path)?;
    check_format(&database).map(|()| database)
}

/// To open a file for writing changes it. One that a crash has left cannot be read without that, so
/// each build also notes its format beside the file.
fn check_format_untouched(path: &Path) -> Result<()> {
    match ReadOnlyDatabase::open(path) {
        Err(DatabaseError::RepairAborted) => match hinted_format(path) {
            Some(newer) if newer > FORMAT => Err(Fault::NewerFormat(newer)),
            _ => Ok(()),
        },
        opened => check_format(&opened?),
    }
}

fn hinted_format(path: &Path) -> Option<u64> {
    std::fs::read_to_string(path.with_extension("format")).ok()?.trim().parse().ok()
}

fn check_format(database: &impl ReadableDatabase) -> Result<()> {
    let meta = database.begin_read()?.open_table(tables::META)?;
    match meta.get(tables::FORMAT_KEY)?.map(|format| format.value()) {
        Some(FORMAT) => Ok(()),
        Some(newer) if newer > FORMAT => Err(Fault::NewerFormat(newer)),
        _ => Err(Fault::Damaged("it has no format version".into())),
    }
}
