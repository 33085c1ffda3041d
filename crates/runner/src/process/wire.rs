//! What the runner and a reaper say to each other: one line of JSON at a time, on a socket.

use std::ffi::OsString;
use std::io::{self, BufRead, Write};
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A program to start.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Spawn {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// `None` unsets one. Of two with one name, the later counts.
    pub variables: Vec<(String, Option<OsString>)>,
    pub directory: Option<PathBuf>,
    /// The file that is its standard input.
    pub input: Option<PathBuf>,
}

/// The first line that a reaper gets.
#[derive(Serialize, Deserialize)]
pub(super) struct Greeting {
    pub registration: PathBuf,
    /// Names the daemon's process, which a program may have had to start, and which is everyone's.
    pub daemon_lock: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Start(Spawn),
    /// SIGTERM now, and SIGKILL after this long.
    Stop(Duration),
}

/// The program's wait status, once all that it started is gone, or why it could not start.
pub(super) type Response = Result<i32, String>;

pub(super) fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}

/// `None` once the other end has gone.
pub(super) fn receive<T: DeserializeOwned>(socket: &mut impl BufRead) -> Option<T> {
    let mut line = String::new();
    socket.read_line(&mut line).ok()?;
    serde_json::from_str(&line).ok()
}

/// Waits until one of the sources can be read, and says which can.
pub(super) fn readable<const N: usize>(
    sources: [BorrowedFd; N],
    until: Option<Instant>,
) -> io::Result<[bool; N]> {
    let mut polled = sources.map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN));
    rustix::io::retry_on_intr(|| {
        let left = until.map(|until| until.saturating_duration_since(Instant::now()));
        poll(&mut polled, left.and_then(|left| Timespec::try_from(left).ok()).as_ref())
    })?;
    Ok(polled.map(|source| !source.revents().is_empty()))
}
