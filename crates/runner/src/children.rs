//! The child processes, each the leader of a group of its own.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};

use parking_lot::{Mutex, RwLock};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

#[derive(Default)]
pub struct Children {
    /// Read for as long as a child is being started, so that none slips past `close`.
    closed: RwLock<bool>,
    running: Mutex<Running>,
}

#[derive(Default)]
struct Running {
    groups: Vec<Pid>,
    terminated: bool,
}

impl Children {
    /// `None` if the command was not run, or was cut short, because the runner is quitting.
    pub fn run(&self, command: &mut Command) -> io::Result<Option<ExitStatus>> {
        let closed = self.closed.read();
        if *closed {
            return Ok(None);
        }
        let mut child = command.process_group(0).spawn()?;
        let group = Pid::from_child(&child);
        self.running.lock().groups.push(group);
        drop(closed);

        // Until it is reaped its pid is not reused, so a signal cannot reach a stranger.
        let exited = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        _ = rustix::io::retry_on_intr(|| waitid(WaitId::Pid(group), exited));
        let mut running = self.running.lock();
        running.groups.retain(|other| *other != group);
        if running.terminated {
            _ = kill_process_group(group, Signal::KILL);
        }
        // Many programs exit 0 when they are asked to stop, with their work half done.
        Ok(Some(child.wait()?).filter(|_| !running.terminated))
    }

    pub fn is_closed(&self) -> bool {
        *self.closed.read()
    }

    pub fn close(&self) {
        *self.closed.write() = true;
    }

    pub fn terminate(&self) {
        let mut running = self.running.lock();
        let signal = if running.terminated { Signal::KILL } else { Signal::TERM };
        running.terminated = true;
        running.groups.iter().for_each(|&group| _ = kill_process_group(group, signal));
    }
}
