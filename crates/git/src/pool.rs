//! The numbered directories under `worktrees/pool`, which all repositories of a state directory share.
//!
//! Number 7 has a lock, `7.lock`; our own files, in `7.own`; and the files that programs see, in
//! `7/NAME-7`. A record is changed only under its lock.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::executor::Executor;
use crate::holding::Holding;
use crate::lock::{Lock, Mode};
use crate::{files, stored};

const PORT_FIRST: u16 = 20_000;
const PORTS_EACH: u16 = 10;
/// The ports stay below those that Linux gives to outgoing connections.
const SLOTS_MAX: u16 = 1_200;

#[derive(Clone)]
pub struct Pool {
    pub state: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Role {
    Task,
    /// No child ever works there.
    Check,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    /// The common git directory.
    #[serde(with = "stored::path")]
    pub repository: PathBuf,
    /// Tools name things after their directory, so it has the checkout's name.
    pub name: String,
    pub role: Role,
    pub holding: Option<Holding>,
}

/// A record as it was a moment ago, read without its lock.
pub struct Listed {
    pub number: u16,
    pub record: Record,
    pub changed: SystemTime,
}

pub struct Slot {
    pool: Pool,
    pub number: u16,
    pub record: Record,
    _lock: Lock,
}

impl Pool {
    pub fn worktrees(&self) -> PathBuf {
        self.state.join("worktrees")
    }

    pub fn root(&self) -> PathBuf {
        self.worktrees().join("pool")
    }

    pub fn scratch(&self) -> PathBuf {
        self.root().join("scratch")
    }

    /// Has a directory for each repository that has used the pool.
    pub fn repositories(&self) -> PathBuf {
        self.root().join("repositories")
    }

    pub fn kept(&self) -> PathBuf {
        self.state.join("kept")
    }

    /// A path under `kept` at which nothing is yet.
    pub fn new_kept(&self, name: &str) -> PathBuf {
        let mut path = self.kept().join(name);
        let mut number = 1;
        while files::exists(&path) {
            number += 1;
            path = self.kept().join(format!("{name}-{number}"));
        }
        path
    }

    /// All that is kept of a task's attempts.
    pub fn kept_of(&self, key: &str) -> Result<Vec<PathBuf>> {
        let mut kept = files::list(&self.kept())?;
        kept.retain(|path| files::name(path).rsplit_once('.').is_some_and(|(name, _)| name == key));
        Ok(kept)
    }

    /// The most recently changed comes first.
    pub fn list(&self) -> Result<Vec<Listed>> {
        let mut listed = Vec::new();
        for path in files::list(&self.root())? {
            let number = files::name(&path).strip_suffix(".own").and_then(|name| name.parse().ok());
            let Some(number) = number else { continue };
            let file = self.record_file(number);
            if let Some(record) = files::read_json(&file)?
                && let Ok(changed) = file.metadata().and_then(|file| file.modified())
            {
                listed.push(Listed { number, record, changed });
            }
        }
        listed.sort_by_key(|listed| std::cmp::Reverse(listed.changed));
        Ok(listed)
    }

    /// `None` if it is in use, or gone.
    pub fn try_lock(&self, number: u16) -> Result<Option<Slot>> {
        match Lock::try_take(&self.lock_file(number), Mode::Exclusive)? {
            Some(lock) => self.load(number, lock),
            None => Ok(None),
        }
    }

    /// The directory that a task holds. The caller has the task's lock.
    pub fn find(&self, x: &dyn Executor, repository: &Path, key: &str) -> Result<Option<Slot>> {
        let is_held = |record: &Record| {
            record.repository == repository
                && record.holding.as_ref().is_some_and(|holding| holding.key == key)
        };
        let Some(listed) = self.list()?.into_iter().find(|listed| is_held(&listed.record)) else {
            return Ok(None);
        };
        let lock = Lock::take(x, &self.lock_file(listed.number), Mode::Exclusive)?;
        Ok(self.load(listed.number, lock)?.filter(|slot| is_held(&slot.record)))
    }

    /// An idle directory that is like `wanted`, or else a new one.
    pub fn claim(&self, wanted: Record) -> Result<Slot> {
        let fits = |record: &Record| {
            record.repository == wanted.repository
                && record.role == wanted.role
                && record.holding.is_none()
        };
        for listed in self.list()?.into_iter().filter(|listed| fits(&listed.record)) {
            if let Some(slot) = self.try_lock(listed.number)?.filter(|slot| fits(&slot.record)) {
                return Ok(slot);
            }
        }
        for number in (0..SLOTS_MAX).filter(|&number| !files::exists(&self.record_file(number))) {
            let Some(lock) = Lock::try_take(&self.lock_file(number), Mode::Exclusive)? else {
                continue;
            };
            if files::exists(&self.record_file(number)) {
                continue;
            }
            let slot = Slot { pool: self.clone(), number, record: wanted, _lock: lock };
            // Files that have lost their record may be anybody's work.
            if !files::list(&slot.parent())?.is_empty() {
                files::rename(&slot.parent(), &self.new_kept(&format!("unknown.{number}")))?;
            }
            files::remove(&slot.own())?;
            files::make_private_directory(&slot.own())?;
            files::sync(&self.root())?;
            slot.save()?;
            return Ok(slot);
        }
        Err(Error::PoolFull(self.root()))
    }

    pub fn top(&self, number: u16, record: &Record) -> PathBuf {
        self.root().join(number.to_string()).join(format!("{}-{number}", record.name))
    }

    fn load(&self, number: u16, lock: Lock) -> Result<Option<Slot>> {
        let record = files::read_json(&self.record_file(number))?;
        Ok(record.map(|record| Slot { pool: self.clone(), number, record, _lock: lock }))
    }

    fn lock_file(&self, number: u16) -> PathBuf {
        self.root().join(format!("{number}.lock"))
    }

    fn record_file(&self, number: u16) -> PathBuf {
        self.root().join(format!("{number}.own/record.json"))
    }
}

impl Slot {
    pub fn top(&self) -> PathBuf {
        self.pool.top(self.number, &self.record)
    }

    /// Holds only the top, so that a child which writes to `..` harms nothing.
    pub fn parent(&self) -> PathBuf {
        self.pool.root().join(self.number.to_string())
    }

    pub fn own(&self) -> PathBuf {
        self.pool.root().join(format!("{}.own", self.number))
    }

    pub fn index(&self) -> PathBuf {
        self.own().join("index")
    }

    pub fn port(&self) -> u16 {
        PORT_FIRST + PORTS_EACH * self.number
    }

    pub fn save(&self) -> Result<()> {
        files::write_json(&self.pool.record_file(self.number), &self.record)
    }

    /// Only for one that is idle.
    pub fn delete(self) -> Result<()> {
        // With no index, what a crash leaves half deleted is made afresh.
        files::remove(&self.index())?;
        files::remove(&self.parent())?;
        files::remove(&self.own())
    }
}
