//! Running a program so that nothing that it starts outlives it, or us.
//!
//! Each slot has a keeper: a process of our own that starts the slot's programs, and inherits whatever
//! they leave behind. If the runner dies, however it dies, the keeper sees its socket close.

mod descendants;
mod keeper;

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use rustix::process::Pid;
use serde::{Deserialize, Serialize};

pub use keeper::keep;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Job {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// `None` unsets one.
    pub variables: Vec<(String, Option<String>)>,
    pub directory: Option<PathBuf>,
    pub input: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
enum Order {
    Start(Job),
    /// SIGTERM now, and SIGKILL after this long.
    Stop(Duration),
}

/// The job's wait status, once all that it started is gone, or why it could not start.
type Report = Result<i32, String>;

#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Output,
    Errors,
}

pub enum Happening<'a> {
    Printed(Stream, &'a [u8]),
    Exited(ExitStatus),
    Unstartable(String),
    /// The bell has rung, or the time is up.
    Woken,
}

/// Wakes a thread that waits on a keeper.
pub struct Bell(OwnedFd);

pub struct Keeper {
    process: Child,
    orders: BufReader<UnixStream>,
    /// The keeper's own, which each job inherits.
    pipes: [OwnedFd; 2],
    buffer: Box<[u8]>,
}

impl Bell {
    pub fn new() -> io::Result<Self> {
        Ok(Self(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?))
    }

    pub fn ring(&self) {
        _ = rustix::io::write(&self.0, &1_u64.to_ne_bytes());
    }

    fn hush(&self) {
        _ = rustix::io::read(&self.0, &mut [0; 8]);
    }

    pub fn wait(&self, at_most: Duration) {
        _ = readable([self.0.as_fd()], Some(Instant::now() + at_most));
        self.hush();
    }
}

impl Keeper {
    pub fn start() -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        // This very build, even if the file has been replaced. Under another name, so that
        // `pkill tasklane` leaves it to clean up.
        let mut process = Command::new("/proc/self/exe")
            .arg0(keeper::NAME.to_string_lossy().as_ref())
            .arg("keep")
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let (output, errors) = process.stdout.take().zip(process.stderr.take()).expect("piped");
        let (pipes, buffer) = ([output.into(), errors.into()], vec![0; 64 * 1024].into());
        Ok(Self { process, orders: BufReader::new(ours), pipes, buffer })
    }

    pub fn begin(&mut self, job: Job) -> io::Result<()> {
        send(self.orders.get_ref(), &Order::Start(job))
    }

    pub fn stop(&mut self, grace: Duration) -> io::Result<()> {
        send(self.orders.get_ref(), &Order::Stop(grace))
    }

    /// All that a job printed comes before its exit.
    pub fn next(&mut self, bell: &Bell, until: Option<Instant>) -> io::Result<Happening<'_>> {
        let [output, errors] = [0, 1].map(|pipe| self.pipes[pipe].as_fd());
        // The report is looked for first, so that no output can slip in between.
        let [has_report, has_rung, has_errors, has_output] =
            readable([self.orders.get_ref().as_fd(), bell.0.as_fd(), errors, output], until)?;
        if has_rung || (!has_report && until.is_some_and(|until| until <= Instant::now())) {
            bell.hush();
            return Ok(Happening::Woken);
        }
        for (stream, pipe, has) in
            [(Stream::Errors, errors, has_errors), (Stream::Output, output, has_output)]
        {
            if has && let length @ 1.. = rustix::io::read(pipe, &mut self.buffer[..])? {
                return Ok(Happening::Printed(stream, &self.buffer[..length]));
            }
        }
        Ok(match receive::<Report>(&mut self.orders)? {
            Some(Ok(status)) => Happening::Exited(ExitStatus::from_raw(status)),
            Some(Err(why)) => Happening::Unstartable(why),
            None => return Err(io::Error::other("the process that keeps its programs was killed")),
        })
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        _ = self.orders.get_ref().shutdown(std::net::Shutdown::Both);
        let session = Pid::from_child(&self.process);
        if !self.process.wait().is_ok_and(|status| status.success()) {
            descendants::kill_session(session);
        }
    }
}

fn readable<const N: usize>(
    sources: [BorrowedFd; N],
    until: Option<Instant>,
) -> io::Result<[bool; N]> {
    let mut polled = sources.map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN));
    rustix::io::retry_on_intr(|| {
        let left = until.and_then(|until| {
            Timespec::try_from(until.saturating_duration_since(Instant::now())).ok()
        });
        poll(&mut polled, left.as_ref())
    })?;
    Ok(polled.map(|source| !source.revents().is_empty()))
}

fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}

/// `None` once the other end has gone.
fn receive<T: serde::de::DeserializeOwned>(socket: &mut impl BufRead) -> io::Result<Option<T>> {
    let mut line = String::new();
    _ = socket.read_line(&mut line);
    Ok(line.ends_with('\n').then(|| serde_json::from_str(&line)).transpose()?)
}
