//! Tells whether a file has changed since the set-up.

use std::fs::{File, Metadata};
use std::hash::Hasher;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

use crate::error::{At, Result};
use crate::{files, ticks};

/// A time by the file system's own clock, which lags the system's. The default is before all others.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment(i64, i64);

impl Moment {
    /// When a file last changed. Unlike its modification time, no program can set this.
    pub fn of(file: &Metadata) -> Self {
        Self(file.ctime(), file.ctime_nsec())
    }

    /// Reads the clock by writing to `probe`.
    pub fn now(probe: &Path) -> Result<Self> {
        files::remove(probe)?;
        files::write(probe, "")?;
        Ok(Self::of(&probe.metadata().at(probe)?))
    }
}

/// A file's contents. Its times will not do: a child's `git stash` and `stash pop` change them.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Stamp {
    Absent,
    File { size: u64, hash: u64, is_executable: bool },
    Link { hash: u64 },
    Directory,
}

impl Stamp {
    pub fn of(path: &Path) -> Result<Self> {
        let Some(file) = files::metadata(path)? else { return Ok(Self::Absent) };
        if file.is_dir() {
            return Ok(Self::Directory);
        }
        if file.is_symlink() {
            let target = path.read_link().at(path)?;
            return Ok(Self::Link { hash: XxHash64::oneshot(0, target.as_os_str().as_bytes()) });
        }
        if !file.is_file() {
            return Ok(Self::Absent);
        }
        files::allow(path, &file, 0o400)?;
        let mut reader = BufReader::with_capacity(1 << 16, File::open(path).at(path)?);
        let mut hasher = XxHash64::default();
        loop {
            let bytes = reader.fill_buf().at(path)?;
            if bytes.is_empty() {
                break;
            }
            hasher.write(bytes);
            let count = bytes.len();
            reader.consume(count);
        }
        let is_executable = file.mode() & 0o100 != 0;
        Ok(Self::File { size: file.len(), hash: hasher.finish(), is_executable })
    }

    /// For a plan, in which a tick is no change.
    pub fn without_ticks(path: &Path) -> Result<Self> {
        match (Self::of(path)?, files::read(path)?) {
            (Self::File { size, is_executable, .. }, Some(text)) => {
                let hash = XxHash64::oneshot(0, &ticks::clear(&text));
                Ok(Self::File { size, hash, is_executable })
            }
            (other, _) => Ok(other),
        }
    }
}
