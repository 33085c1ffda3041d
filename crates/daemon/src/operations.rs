//! The daemon as a whole: how it is, and a copy of its database.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use tasklane_core::access::User;
use tasklane_core::protocol::{Backup, BackupPart, DaemonStatus};
use tasklane_core::{Error, ErrorKind, Result};

use crate::Daemon;

const PART_BYTES: u64 = 4 << 20;

/// Names only the workers that `asker` may know of.
pub fn status(daemon: &Daemon, asker: Option<&User>) -> Result<DaemonStatus> {
    let (lists, in_progress) = daemon.store.read(|reader| {
        reader
            .lists("")?
            .try_fold((0, 0), |(lists, running), row| Ok((lists + 1, running + row?.1.running())))
    })?;
    let mut times = daemon.writer.commit_times();
    times.sort();
    let percentile = |percent: usize| {
        times
            .get(times.len().saturating_sub(1) * percent / 100)
            .map(|time| time.as_secs_f64() * 1e3)
    };
    Ok(DaemonStatus {
        version: tasklane_core::protocol::RELEASE.into(),
        pid: std::process::id(),
        started_by: daemon.started_by,
        uptime_ms: daemon.started.elapsed().as_millis() as u64,
        workers: daemon.peers.worker_names(asker),
        commits: daemon.writer.commits(),
        commit_ms_median: percentile(50),
        commit_ms_p99: percentile(99),
        database_bytes: daemon.store.file_bytes(),
        lists,
        in_progress,
    })
}

/// One connection's copy of the database. It has no name, so nothing is left however that ends.
#[derive(Clone, Default)]
pub struct Copy(Arc<Mutex<Option<File>>>);

impl Copy {
    /// The client may be on another machine, or a user whose files the daemon cannot write.
    pub fn read(&self, daemon: &Daemon, Backup { offset }: Backup) -> Result<BackupPart> {
        let fail = |error: std::io::Error| {
            let message = format!("cannot make a copy in {}: {error}", daemon.directory.display());
            Error::new(
                ErrorKind::Storage,
                message,
                "It needs as much free space there as the database takes.",
            )
        };
        let (mut copy, offset) = (self.0.lock(), offset.unwrap_or(0));
        if offset == 0 {
            let file = tempfile::tempfile_in(&daemon.directory).map_err(fail)?;
            daemon.store.copy_to(file.try_clone().map_err(fail)?)?;
            *copy = Some(file);
        }
        let lost = || {
            Error::conflict("the copy went with the connection that it was made on", "Start again.")
        };
        let file = copy.take().ok_or_else(lost)?;
        let bytes = file.metadata().map_err(fail)?.len();
        let mut part = vec![0; bytes.saturating_sub(offset).min(PART_BYTES) as usize];
        file.read_exact_at(&mut part, offset).map_err(fail)?;
        *copy = (offset.saturating_add(PART_BYTES) < bytes).then_some(file);
        Ok(BackupPart { bytes, base64: BASE64_STANDARD.encode(part) })
    }
}
