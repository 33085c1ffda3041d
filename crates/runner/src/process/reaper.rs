//! The reaper's own process. It starts the runner's programs, and adopts whatever they leave behind.
//! Requests come on standard input, which is a socket: however the runner dies, that closes.

use std::ffi::{CStr, OsString};
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{
    Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, setsid, test_kill_process,
    wait,
};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use super::registry::{self, LOOK_AGAIN};
use super::table::ProcessTable;
use super::wire::{Greeting, Request, Response, Spawn, readable, receive, send};

pub(super) const NAME: &CStr = c"lane-reaper";
/// How long what a program leaves running has to exit.
const STRAGGLER_GRACE: Duration = Duration::from_secs(2);

struct Reaper {
    requests: BufReader<UnixStream>,
    signals: UnixStream,
    /// The value of [`registry::VARIABLE`].
    mark: OsString,
    daemon_lock: PathBuf,
}

/// Serves the runner that started this process, until that is gone.
pub fn reap() -> io::Result<()> {
    // The terminal's Ctrl-C is the runner's to act on, and no program may ask a question there.
    setsid()?;
    set_child_subreaper(Some(getpid()))?;
    rustix::thread::set_name(NAME)?;
    let (signals, signaller) = UnixStream::pair()?;
    // The last three are caught so that they do not end the reaper before its programs.
    for signal in [SIGCHLD, SIGHUP, SIGINT, SIGTERM] {
        signal_hook::low_level::pipe::register(signal, signaller.try_clone()?)?;
    }
    let mut requests = BufReader::new(io::stdin().as_fd().try_clone_to_owned()?.into());
    let Some(Greeting { registration, daemon_lock }) = receive(&mut requests) else {
        return Ok(());
    };
    let _files = registry::join(&registration)?;
    let mark = registration.file_name().unwrap_or_default().to_owned();

    let mut reaper = Reaper { requests, signals, mark, daemon_lock };
    let served = reaper.serve();
    while wait(WaitOptions::NOHANG).is_ok() && reaper.signal_descendants(Signal::KILL) {
        std::thread::sleep(LOOK_AGAIN);
    }
    served
}

impl Reaper {
    fn serve(&mut self) -> io::Result<()> {
        while let Some(request) = receive(&mut self.requests) {
            // A stop may have crossed the last response.
            let Request::Start(spawn) = request else { continue };
            let response: Response = match self.start(spawn) {
                Ok(child) => match self.wait_for(child)? {
                    Some(status) => Ok(status),
                    None => break,
                },
                Err(error) => Err(error.to_string()),
            };
            send(self.requests.get_ref(), &response)?;
        }
        Ok(())
    }

    fn start(&self, spawn: Spawn) -> io::Result<Pid> {
        let mut command = Command::new(locate(&spawn));
        // It has a group of its own, so that its `kill 0` spares the reaper.
        command.arg0(&spawn.program).args(spawn.arguments).process_group(0);
        command.stdin(match spawn.input {
            Some(path) => File::open(path)?.into(),
            None => Stdio::null(),
        });
        for (name, value) in spawn.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command.env(registry::VARIABLE, &self.mark);
        if let Some(directory) = spawn.directory {
            // Some programs trust this variable over their real directory.
            command.env("PWD", &directory).current_dir(directory);
        }
        Ok(Pid::from_child(&command.spawn()?))
    }

    /// Returns the child's status once it and all its descendants are gone, or `None` if the runner is.
    fn wait_for(&mut self, child: Pid) -> io::Result<Option<i32>> {
        let mut status = None;
        let mut kill_at: Option<Instant> = None;
        loop {
            // Only the end of one of our own children is signalled. Those further down are looked for.
            let look_at = kill_at.map(|_| Instant::now() + LOOK_AGAIN);
            let [has_request, has_signal] = match self.requests.buffer() {
                [] => readable([self.requests.get_ref().as_fd(), self.signals.as_fd()], look_at)?,
                _ => [true, false],
            };
            if has_signal {
                _ = self.signals.read(&mut [0; 64])?;
            }
            let mut grace = None;
            if has_request {
                let Some(Request::Stop(asked)) = receive(&mut self.requests) else {
                    return Ok(None);
                };
                grace = Some(asked);
            }
            let has_children = collect_exits(child, &mut status);
            if status.is_some() {
                if !has_children || !self.has_descendants() {
                    return Ok(status);
                }
                grace = grace.or(Some(STRAGGLER_GRACE));
            }
            if let Some(grace) = grace {
                if kill_at.is_none() {
                    self.signal_descendants(Signal::TERM);
                }
                let due = Instant::now() + grace;
                kill_at = Some(kill_at.map_or(due, |earlier| earlier.min(due)));
            }
            if kill_at.is_some_and(|at| at <= Instant::now()) {
                self.signal_descendants(Signal::KILL);
            }
        }
    }

    fn descendants(&self) -> impl Iterator<Item = Pid> {
        let daemon = std::fs::read_to_string(&self.daemon_lock).ok();
        let daemon = daemon.and_then(|text| Pid::from_raw(text.trim().parse().ok()?));
        ProcessTable::read().own_descendants(daemon).into_iter()
    }

    /// A descendant that we may not signal, such as one of `sudo`'s, is not waited for.
    fn has_descendants(&self) -> bool {
        self.descendants().any(|pid| test_kill_process(pid).is_ok())
    }

    /// Says whether there was any to signal.
    fn signal_descendants(&self, signal: Signal) -> bool {
        self.descendants().filter(|&pid| kill_process(pid, signal).is_ok()).count() > 0
    }
}

/// Says whether any child is left.
fn collect_exits(child: Pid, status: &mut Option<i32>) -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some((pid, ended))) if pid == child => *status = Some(ended.as_raw()),
            Ok(Some(_)) => {}
            left => return left.is_ok(),
        }
    }
}

/// Left to search a `PATH` that is not ours, `Command::spawn` would fork, which takes far longer.
fn locate(spawn: &Spawn) -> PathBuf {
    let is_bare = !spawn.program.as_encoded_bytes().contains(&b'/');
    let path = spawn.variables.iter().rfind(|(name, _)| name == "PATH");
    let here = spawn.directory.as_deref().unwrap_or(Path::new("."));
    let found = match path {
        Some((_, Some(path))) if is_bare => which::which_in(&spawn.program, Some(path), here).ok(),
        _ => None,
    };
    found.unwrap_or_else(|| spawn.program.clone().into())
}
