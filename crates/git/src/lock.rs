//! File locks, which the kernel frees when their holder dies.

use std::fs::{File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::{At, Result};
use crate::executor::Executor;
use crate::files;

const PAUSE_FIRST: Duration = Duration::from_millis(1);
const PAUSE_MAX: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Exclusive,
    Shared,
    /// Exclusive, and the file goes with the lock. For names of which there is no end.
    Transient,
}

pub struct Lock {
    file: File,
    path: PathBuf,
    mode: Mode,
}

impl Lock {
    /// `None` if another holds it.
    pub fn try_take(path: &Path, mode: Mode) -> Result<Option<Self>> {
        files::make_directory(path.parent().unwrap_or(path))?;
        let file = File::options().create(true).append(true).open(path).at(path)?;
        let taken = if mode == Mode::Shared { file.try_lock_shared() } else { file.try_lock() };
        match taken {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error).at(path),
        }
        // Its last holder may have removed it meanwhile.
        if file.metadata().at(path)?.nlink() == 0 {
            return Ok(None);
        }
        Ok(Some(Self { file, path: path.into(), mode }))
    }

    pub fn take(x: &dyn Executor, path: &Path, mode: Mode) -> Result<Self> {
        let mut pause = PAUSE_FIRST;
        loop {
            if let Some(lock) = Self::try_take(path, mode)? {
                return Ok(lock);
            }
            x.pause(pause)?;
            pause = PAUSE_MAX.min(pause * 2);
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if self.mode == Mode::Transient {
            _ = std::fs::remove_file(&self.path);
        }
        // Closing is not enough while another thread's new process has a copy of the descriptor.
        _ = self.file.unlock();
    }
}
