//! Each reaper has a directory in the state directory, by which any runner can tell what it is doing,
//! and can find what it left running if it was killed.
//!
//! | File | Is |
//! |---|---|
//! | `task` | Locked by the runner. It has the key of the task that a program is running for |
//! | `alive` | Locked by the reaper |
//! | `mark` | Open in every program, which also has the directory's name in [`VARIABLE`] |

use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Signal, kill_process};

use super::table::ProcessTable;

pub(super) const VARIABLE: &str = "TASKLANE_REAPER";
/// A killed process takes a moment to go.
pub(super) const LOOK_AGAIN: Duration = Duration::from_millis(10);
/// A key is padded to this length, so that one write replaces the last.
const KEY_BYTES: usize = 64;

/// The runner's hold on a reaper's directory, which goes with it.
pub(super) struct Registration {
    pub directory: PathBuf,
    task: File,
    /// Rewritten for each program, which is quicker than a file for each.
    input: Option<File>,
}

impl Registration {
    pub fn create(state: &Path) -> io::Result<Self> {
        let name = tasklane_client::unique();
        // Under a hidden name until it is locked, or another runner would take it for abandoned.
        let hidden = directory(state).join(format!(".{name}"));
        std::fs::create_dir_all(&hidden)?;
        let task = File::create_new(hidden.join("task"))?;
        task.lock()?;
        File::create_new(hidden.join("alive"))?;
        File::create_new(hidden.join("mark"))?;
        let directory = directory(state).join(name);
        std::fs::rename(hidden, &directory)?;
        Ok(Self { directory: directory.canonicalize()?, task, input: None })
    }

    pub fn set_task(&self, key: &str) -> io::Result<()> {
        self.task.write_all_at(format!("{key:KEY_BYTES$}").as_bytes(), 0)
    }

    /// Returns the file's path.
    pub fn write_input(&mut self, bytes: &[u8]) -> io::Result<PathBuf> {
        let path = self.directory.join("input.md");
        // A program may have deleted or replaced it.
        self.input.take_if(|file| file.metadata().is_ok_and(|file| file.nlink() == 0));
        let file = match &mut self.input {
            Some(file) => file,
            none => none.insert(File::create(&path)?),
        };
        file.write_all_at(bytes, 0)?;
        file.set_len(bytes.len() as u64)?;
        Ok(path)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        _ = std::fs::remove_dir_all(&self.directory);
    }
}

/// For the reaper, which keeps both files open for as long as it lives.
pub(super) fn join(registration: &Path) -> io::Result<[File; 2]> {
    let alive = File::open(registration.join("alive"))?;
    alive.lock()?;
    let mark = File::open(registration.join("mark"))?;
    fcntl_setfd(&mark, FdFlags::empty())?;
    Ok([alive, mark])
}

/// Kills what dead reapers left. Says whether there is still something to wait for: a dead runner's
/// reaper that has yet to finish, or a program that is running for the task with this key.
pub(super) fn sweep(state: &Path, key: Option<&str>) -> bool {
    let mut must_wait = false;
    for entry in directory(state).read_dir().into_iter().flatten().flatten() {
        let Ok(registration) = entry.path().canonicalize() else { continue };
        if entry.file_name().as_bytes().starts_with(b".") {
            continue;
        }
        if is_locked(&registration.join("task")) {
            let task = std::fs::read_to_string(registration.join("task")).unwrap_or_default();
            must_wait |= key == Some(task.trim_end());
        } else if is_locked(&registration.join("alive")) {
            must_wait = true;
        } else {
            kill_survivors(&registration);
            _ = std::fs::remove_dir_all(registration);
        }
    }
    must_wait
}

/// A program that clears its environment keeps its descriptors, and one that closes those keeps that.
pub(super) fn kill_survivors(registration: &Path) {
    let mark = registration.join("mark");
    let name = registration.file_name().unwrap_or_default();
    let variable = [VARIABLE.as_bytes(), b"=", name.as_bytes()].concat();
    let is_marked = |process: &Path| {
        let environment = std::fs::read(process.join("environ")).unwrap_or_default();
        let mut descriptors = process.join("fd").read_dir().into_iter().flatten().flatten();
        environment.split(|&byte| byte == 0).any(|entry| entry == variable)
            || descriptors.any(|open| open.path().read_link().is_ok_and(|file| file == mark))
    };
    loop {
        let survivors = ProcessTable::read().families(is_marked).into_iter();
        if survivors.filter(|&pid| kill_process(pid, Signal::KILL).is_ok()).count() == 0 {
            return;
        }
        std::thread::sleep(LOOK_AGAIN);
    }
}

fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| file.try_lock_shared().is_err())
}

fn directory(state: &Path) -> PathBuf {
    state.join("reapers")
}
