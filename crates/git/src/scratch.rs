//! Temporary directories in the state directory, which a later run removes if this one is killed.

use std::path::{Path, PathBuf};

use crate::error::{At, Error, Result};
use crate::files;
use crate::lock::{Lock, Mode};

pub struct Scratch {
    path: PathBuf,
    _lock: Lock,
}

impl Scratch {
    pub fn new(parent: &Path) -> Result<Self> {
        files::make_private_directory(parent)?;
        // The lock comes first, so that a sweep never finds the directory without it.
        for _ in 0..10 {
            let file = tempfile::Builder::new().prefix("").suffix(".lock").tempfile_in(parent);
            let lock = file.at(parent)?.into_temp_path().keep();
            let lock = lock.map_err(|error| error.error).at(parent)?;
            if let Some(held) = Lock::try_take(&lock, Mode::Transient)? {
                let path = lock.with_extension("");
                files::remove(&path)?;
                files::make_directory(&path)?;
                return Ok(Self { path, _lock: held });
            }
        }
        Err(Error::Io { path: parent.into(), reason: "its locks cannot be taken".into() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = files::remove(&self.path);
    }
}

/// Removes those whose owners are dead.
pub fn sweep(parent: &Path) -> Result<()> {
    for path in files::list(parent)? {
        if let Some(_lock) = Lock::try_take(&path.with_extension("lock"), Mode::Transient)? {
            files::remove(&path.with_extension(""))?;
        }
    }
    Ok(())
}
