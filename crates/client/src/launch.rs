//! Reaching the daemon, starting it if it is not there, and stopping it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::sockopt::socket_peercred;
use rustix::process::{PidfdFlags, pidfd_open};
use tasklane_core::protocol::{Envelope, Stop, WireError};
use tasklane_core::{Error, ErrorKind, Result};

use crate::{Paths, unavailable, wire};

/// How long another daemon may hold the lock without answering, as it does while it repairs.
const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE_MAX: Duration = Duration::from_millis(250);
const LOG_BYTES_MAX: u64 = 1 << 20;

/// `None` if no daemon is listening.
pub(crate) fn connect(paths: &Paths) -> Result<Option<UnixStream>> {
    let socket = paths.socket.display();
    match UnixStream::connect(&paths.address().path) {
        Ok(stream) if is_ours(&stream) => Ok(Some(stream)),
        Ok(_) => Err(unavailable(
            format!("{socket} is served by another user"),
            "Remove it, or set TASKLANE_SOCKET to a place that only you can write.",
        )),
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused
            ) =>
        {
            Ok(None)
        }
        Err(_) if !paths.socket.parent().is_some_and(|directory| directory.exists()) => Ok(None),
        Err(error) => Err(unavailable(
            format!("cannot connect to {socket}: {error}"),
            "Check its path and permissions. A sandbox must allow Unix sockets.",
        )),
    }
}

fn is_ours(stream: &UnixStream) -> bool {
    let me = rustix::process::geteuid();
    let peer = socket_peercred(stream);
    peer.is_ok_and(|peer| peer.uid == me || peer.uid.is_root() || me.is_root())
}

pub(crate) fn connect_or_start(paths: &Paths) -> Result<UnixStream> {
    let (began, mut pauses) = (Instant::now(), pauses());
    loop {
        if let Some(stream) = connect(paths)? {
            return Ok(stream);
        }
        match start(paths) {
            Ok(()) if began.elapsed() < PATIENCE => {}
            // Another client's daemon won the race, or the last one is still on its way out.
            Err(error) if error.kind == ErrorKind::Conflict && began.elapsed() < PATIENCE => {
                pauses.next().into_iter().for_each(std::thread::sleep);
            }
            Err(error) if error.kind != ErrorKind::Conflict => {
                return Err(Error { kind: ErrorKind::Unavailable, ..error });
            }
            _ => {
                let message = format!("a daemon is running, but not on {}", paths.socket.display());
                let hint = format!(
                    "Check TASKLANE_SOCKET, or end the process named in {}.",
                    paths.lock().display()
                );
                return Err(unavailable(message, hint));
            }
        }
    }
}

/// Growing pauses between tries.
pub(crate) fn pauses() -> impl Iterator<Item = Duration> {
    std::iter::successors(Some(Duration::from_millis(2)), |pause| Some(PAUSE_MAX.min(*pause * 2)))
}

/// Returns once the daemon is listening, or with the reason why it is not.
fn start(paths: &Paths) -> Result<()> {
    paths.create_state()?;
    let hint = format!("See {}, or run `tasklane serve`.", paths.log().display());
    let report = spawn(paths)
        .map_err(|error| unavailable(format!("cannot start the daemon: {error}"), &hint))?;
    match serde_json::from_str::<Option<WireError>>(&report) {
        Ok(error) => error.map_or(Ok(()), |error| Err(error.into())),
        Err(_) => Err(unavailable("the daemon died as it started", hint)),
    }
}

fn spawn(paths: &Paths) -> io::Result<String> {
    let log = File::options().create(true).append(true).open(paths.log())?;
    if log.metadata()?.len() > LOG_BYTES_MAX {
        log.set_len(0)?;
    }
    // Or the daemon would hold our caller's pipes and locks for as long as it lives.
    close_fds::set_fds_cloexec_threadsafe(3, &[]);
    let mut daemon = Command::new(std::env::current_exe()?)
        .args(["serve", "--detached"])
        .env("TASKLANE_HOME", &paths.state)
        .env("TASKLANE_SOCKET", &paths.socket)
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(log)
        .spawn()?;
    let mut report = String::new();
    daemon.stdout.take().map(|output| BufReader::new(output).read_line(&mut report)).transpose()?;
    // Or a caller that outlived the daemon would keep it as a zombie.
    std::thread::spawn(move || daemon.wait());
    Ok(report)
}

/// Returns once the daemon has exited, and says whether there was one.
pub fn stop(paths: &Paths) -> Result<bool> {
    let Some(mut stream) = connect(paths)? else { return Ok(false) };
    let process =
        socket_peercred(&stream).and_then(|daemon| pidfd_open(daemon.pid, PidfdFlags::empty()));
    // Either call fails only if the daemon has gone already.
    _ = stream.write_all(wire::request(None, &Envelope::default(), &Stop {}).as_bytes());
    _ = io::copy(&mut stream, &mut io::sink());
    // It closes its connections a moment before its database.
    if let Ok(process) = process {
        _ = rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&process, PollFlags::IN)], None));
    }
    Ok(true)
}

/// For `serve --detached`: tells the client that started it how the start went.
pub fn report_start(error: Option<Error>) {
    let report = serde_json::to_string(&error.map(WireError::from)).unwrap_or_default();
    // That client may have been killed meanwhile.
    _ = writeln!(io::stdout(), "{report}");
}
