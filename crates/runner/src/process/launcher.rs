//! The runner's side of a reaper.

use std::io::{self, BufReader};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tasklane_agents::Stream;
use tasklane_client::Paths;

use super::interrupter::Interrupter;
use super::reaper::NAME;
use super::registry::{self, Registration};
use super::wire::{Greeting, Request, Response, Spawn, readable, receive, send};
use crate::coordinator::Interrupt;

/// How often another runner's programs are looked for, while they are waited for.
const SWEEP_PAUSE: Duration = Duration::from_millis(20);
const READ_BYTES: usize = 64 * 1024;

/// Runs one program at a time, so that nothing which that starts outlives it, or us.
pub struct Launcher {
    paths: Paths,
    interrupter: Arc<Interrupter>,
    /// Started at its first use, and again if it is killed.
    reaper: Option<ReaperHandle>,
}

pub struct Ended {
    pub status: ExitStatus,
    pub stop: Option<Stop>,
}

/// Why a program was sent a signal.
#[derive(Clone, Copy, PartialEq)]
pub enum Stop {
    Interrupted,
    TimedOut,
}

pub enum LaunchError {
    /// The program was never started.
    Interrupted,
    CannotStart(String),
    /// All that it had started has been killed too.
    ReaperKilled,
    /// The state directory cannot be written, or no process can be made.
    Io(io::Error),
}

struct ReaperHandle {
    process: Child,
    socket: BufReader<UnixStream>,
    /// The reaper's own standard output and error, which each program inherits.
    pipes: [OwnedFd; 2],
    buffer: Box<[u8]>,
    registration: Registration,
}

impl Launcher {
    pub fn new(paths: Paths, interrupter: Arc<Interrupter>) -> Self {
        Self { paths, interrupter, reaper: None }
    }

    /// Writes the file that the next program is to read, and returns its path.
    pub fn write_input(&mut self, bytes: &[u8]) -> Result<PathBuf, LaunchError> {
        Ok(self.reaper()?.registration.write_input(bytes)?)
    }

    /// Other runners are shown that it is running for the task with this `key`.
    pub fn run(
        &mut self,
        spawn: Spawn,
        key: Option<&str>,
        limit: Option<Duration>,
        mut output: impl FnMut(Stream, &[u8]),
    ) -> Result<Ended, LaunchError> {
        let interrupter = self.interrupter.clone();
        let reaper = self.reaper()?;
        if let Some(key) = key {
            reaper.registration.set_task(key)?;
        }
        let deadline = limit.and_then(|limit| Instant::now().checked_add(limit));
        let ended = match interrupter.get() {
            None => reaper.run(spawn, &interrupter, deadline, &mut output),
            Some(_) => Err(LaunchError::Interrupted),
        };
        match ended {
            Err(LaunchError::ReaperKilled | LaunchError::Io(_)) => self.reaper = None,
            _ if key.is_some() => reaper.registration.set_task("")?,
            _ => {}
        }
        ended
    }

    /// Says whether it slept undisturbed.
    pub fn sleep(&self, duration: Duration) -> bool {
        self.interrupter.sleep(duration)
    }

    /// Waits until no dead runner has a process left, and none has one for the task with this key.
    pub fn await_processes(&self, key: Option<&str>) -> Result<(), LaunchError> {
        while registry::sweep(&self.paths.state, key) {
            if !self.sleep(SWEEP_PAUSE) {
                return Err(LaunchError::Interrupted);
            }
        }
        Ok(())
    }

    fn reaper(&mut self) -> io::Result<&mut ReaperHandle> {
        // One that was killed while it was idle has cost nothing.
        self.reaper.take_if(|reaper| !matches!(reaper.process.try_wait(), Ok(None)));
        match &mut self.reaper {
            Some(reaper) => Ok(reaper),
            none => Ok(none.insert(ReaperHandle::start(&self.paths)?)),
        }
    }
}

impl ReaperHandle {
    fn start(paths: &Paths) -> io::Result<Self> {
        paths.create_state().map_err(io::Error::other)?;
        let registration = Registration::create(&paths.state)?;
        let (ours, theirs) = UnixStream::pair()?;
        send(
            &ours,
            &Greeting { registration: registration.directory.clone(), daemon_lock: paths.lock() },
        )?;
        // It is this very build, even if the file has been replaced. It has another name, so that
        // `pkill tasklane` leaves it to clean up.
        let mut process = Command::new("/proc/self/exe")
            .arg0(NAME.to_string_lossy().as_ref())
            .arg("reap")
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let output = process.stdout.take().expect("it is piped");
        let errors = process.stderr.take().expect("it is piped");
        Ok(Self {
            process,
            socket: BufReader::new(ours),
            pipes: [output.into(), errors.into()],
            buffer: vec![0; READ_BYTES].into(),
            registration,
        })
    }

    fn run(
        &mut self,
        spawn: Spawn,
        interrupter: &Interrupter,
        mut deadline: Option<Instant>,
        output: &mut impl FnMut(Stream, &[u8]),
    ) -> Result<Ended, LaunchError> {
        self.request(&Request::Start(spawn))?;
        let mut stop = None;
        loop {
            let [printed, complained] = self.pipes.each_ref().map(AsFd::as_fd);
            // The response is looked for first, so that no output can slip in between.
            let sources = [self.socket.get_ref().as_fd(), interrupter.waker(), printed, complained];
            let [has_response, is_woken, has_output, has_errors] = readable(sources, deadline)?;
            if has_response {
                let response: Response =
                    receive(&mut self.socket).ok_or(LaunchError::ReaperKilled)?;
                let status = response.map_err(LaunchError::CannotStart)?;
                if has_output || has_errors {
                    self.drain(output)?;
                }
                return Ok(Ended { status: ExitStatus::from_raw(status), stop });
            }
            self.read([has_output, has_errors], output)?;
            if is_woken {
                interrupter.acknowledge();
                if let Some(interrupt) = interrupter.get() {
                    stop.get_or_insert(Stop::Interrupted);
                    self.stop(interrupt)?;
                }
            }
            if deadline.take_if(|deadline| *deadline <= Instant::now()).is_some() {
                stop.get_or_insert(Stop::TimedOut);
                self.stop(Interrupt::Terminate)?;
            }
        }
    }

    fn stop(&self, interrupt: Interrupt) -> Result<(), LaunchError> {
        self.request(&Request::Stop(match interrupt {
            Interrupt::Terminate => Interrupt::GRACE,
            Interrupt::Kill => Duration::ZERO,
        }))
    }

    fn request(&self, request: &Request) -> Result<(), LaunchError> {
        send(self.socket.get_ref(), request).map_err(|_| LaunchError::ReaperKilled)
    }

    /// Passes on what the program printed last. A process that we could not kill may print for ever,
    /// so this reads no more than a pipe can hold.
    fn drain(&mut self, output: &mut impl FnMut(Stream, &[u8])) -> io::Result<()> {
        const PIPE_BYTES_MAX: usize = 1 << 20;
        for _ in 0..PIPE_BYTES_MAX / READ_BYTES {
            let ready = readable(self.pipes.each_ref().map(AsFd::as_fd), Some(Instant::now()))?;
            if ready == [false; 2] {
                break;
            }
            self.read(ready, output)?;
        }
        Ok(())
    }

    fn read(&mut self, ready: [bool; 2], output: &mut impl FnMut(Stream, &[u8])) -> io::Result<()> {
        for (index, stream) in [Stream::Output, Stream::Errors].into_iter().enumerate() {
            if ready[index] {
                let length = rustix::io::read(&self.pipes[index], &mut self.buffer[..])?;
                if length > 0 {
                    output(stream, &self.buffer[..length]);
                }
            }
        }
        Ok(())
    }
}

impl Drop for ReaperHandle {
    fn drop(&mut self) {
        _ = self.socket.get_ref().shutdown(std::net::Shutdown::Both);
        if !self.process.wait().is_ok_and(|status| status.success()) {
            registry::kill_survivors(&self.registration.directory);
        }
    }
}

impl From<io::Error> for LaunchError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}
