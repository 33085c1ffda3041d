//! What an attempt's programs print, kept in the state directory within bounds.

use std::cmp::Reverse;
use std::fs::{DirEntry, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use tasklane_client::Paths;
use tasklane_core::protocol::{Description, TaskView};

use crate::key::{slug, task_key};

/// A log is rotated at this size, and one old file is kept.
const ROTATE_BYTES: u64 = 2 << 20;
/// The most that all logs together may take.
const TOTAL_BYTES_MAX: u64 = 1 << 30;
/// What the smallest file takes of a disk.
const FILE_BYTES_MIN: u64 = 4096;
const AGE_MAX: Duration = Duration::from_hours(30 * 24);

pub struct LogPath(pub PathBuf);

/// Its file is made at the first byte. Work goes on even if it cannot be written.
pub(crate) struct Log {
    path: LogPath,
    file: Option<File>,
    length: u64,
}

impl LogPath {
    pub(crate) fn new(paths: &Paths, key: &str, attempt: u32) -> Self {
        Self(directory(paths).join(format!("{key}.{attempt}.log")))
    }

    pub(crate) fn before_any_work(paths: &Paths, list: &str) -> Self {
        Self(directory(paths).join(format!("{}.log", slug("start", &list))))
    }

    /// Where this attempt's log is, or will be.
    pub fn of(paths: &Paths, list: &Description, task: &TaskView, attempt: u32) -> Self {
        // 0.4.0 knew a list by its name.
        let by_name = Self::new(paths, &task_key(&list.list, task), attempt);
        match &list.identity {
            Some(identity) if !by_name.0.exists() => {
                Self::new(paths, &task_key(identity, task), attempt)
            }
            _ => by_name,
        }
    }

    pub fn older(&self) -> PathBuf {
        self.0.with_extension("older.log")
    }
}

impl Log {
    pub fn new(path: LogPath) -> Self {
        Self { path, file: None, length: 0 }
    }

    pub fn write(&mut self, bytes: &[u8]) {
        if self.length + bytes.len() as u64 > ROTATE_BYTES {
            _ = std::fs::rename(&self.path.0, self.path.older());
            self.file = None;
        }
        if self.file.is_none() {
            self.open();
        }
        if let Some(file) = &mut self.file {
            _ = file.write_all(bytes);
            self.length += bytes.len() as u64;
        }
    }

    /// The set-up, the child and the check write to one file in turn.
    fn open(&mut self) {
        if let Some(directory) = self.path.0.parent() {
            _ = std::fs::create_dir_all(directory);
        }
        self.file = File::options().create(true).append(true).open(&self.path.0).ok();
        let metadata = self.file.as_ref().and_then(|file| file.metadata().ok());
        self.length = metadata.map_or(0, |metadata| metadata.len());
    }

    /// Its path, if anything was written.
    pub fn written(self) -> Option<PathBuf> {
        self.file.map(|_| self.path.0)
    }
}

/// Removes the logs that are too old, and then the oldest until the rest fit.
pub(crate) fn prune(paths: &Paths) {
    let describe = |log: DirEntry| {
        let file = log.metadata().ok()?;
        Some((file.modified().ok()?, file.len().max(FILE_BYTES_MIN), log.path()))
    };
    let entries = directory(paths).read_dir().into_iter().flatten().flatten();
    let mut logs: Vec<_> = entries.filter_map(describe).collect();
    logs.sort_by_key(|&(modified, ..)| Reverse(modified));
    let mut total = 0;
    for (modified, bytes, path) in logs {
        total += bytes;
        if total > TOTAL_BYTES_MAX || modified.elapsed().is_ok_and(|age| age > AGE_MAX) {
            _ = std::fs::remove_file(path);
        }
    }
}

pub fn directory(paths: &Paths) -> PathBuf {
    paths.state.join("logs")
}
