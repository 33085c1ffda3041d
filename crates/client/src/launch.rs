//! Reaching the daemon, starting it if it is not there, and stopping it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::net::sockopt::socket_peercred;
use rustix::process::{PidfdFlags, pidfd_open};
use tasklane_core::protocol::{Envelope, Stop, WireError};
use tasklane_core::{Error, ErrorKind, Result};

use crate::{Paths, SocketAddress, unavailable, wire};

/// How long another daemon may hold the lock without answering, as it does while it repairs.
const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE_MAX: Duration = Duration::from_millis(250);
const REMOTE_PAUSE_MAX: Duration = Duration::from_secs(5);
const LOG_BYTES_MAX: u64 = 1 << 20;

/// What a client that could be in one is told to do.
const SANDBOX_HINT: &str = "If this is an agent's sandbox, use the MCP tools, whose server runs outside it \
     (`tasklane setup HOST` adds them), or let the sandbox use Unix sockets.";

#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    IfAbsent,
    No,
}

/// `None` if no daemon is listening, and none was to be started.
pub(crate) fn connect(paths: &Paths, start: Start) -> Result<Option<UnixStream>> {
    match (&paths.remote, start) {
        (Some(remote), _) => remote.connect(start),
        (None, Start::IfAbsent) => connect_or_start(paths).map(Some),
        (None, Start::No) => connect_locally(paths),
    }
}

fn connect_locally(paths: &Paths) -> Result<Option<UnixStream>> {
    use io::ErrorKind::{ConnectionRefused, NotFound, PermissionDenied};

    let socket = paths.socket.display();
    match UnixStream::connect(&SocketAddress::of(&paths.socket).path) {
        Ok(stream) if is_ours(&stream) => Ok(Some(stream)),
        Ok(_) => Err(unavailable(
            format!("{socket} is served by another user"),
            "Remove it, or set TASKLANE_SOCKET to a place that only you can write.",
        )),
        Err(error) if matches!(error.kind(), NotFound | ConnectionRefused) => Ok(None),
        Err(error) if error.raw_os_error() == Some(Errno::PERM.raw_os_error()) => Err(unavailable(
            format!("a sandbox forbids this process to connect to {socket}"),
            SANDBOX_HINT,
        )),
        Err(error) if error.kind() == PermissionDenied => Err(unavailable(
            format!("cannot connect to {socket}: {error}"),
            format!("Check who owns it. {SANDBOX_HINT}"),
        )),
        Err(_) if !paths.socket.parent().is_some_and(|directory| directory.exists()) => Ok(None),
        Err(error) => {
            Err(unavailable(format!("cannot connect to {socket}: {error}"), "Check its path."))
        }
    }
}

fn is_ours(stream: &UnixStream) -> bool {
    let me = rustix::process::geteuid();
    let peer = socket_peercred(stream);
    peer.is_ok_and(|peer| peer.uid == me || peer.uid.is_root() || me.is_root())
}

fn connect_or_start(paths: &Paths) -> Result<UnixStream> {
    let (began, mut pauses) = (Instant::now(), pauses());
    loop {
        if let Some(stream) = connect_locally(paths)? {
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
    pauses_up_to(PAUSE_MAX)
}

/// Each try at another machine is a login there.
pub(crate) fn pauses_for(paths: &Paths) -> impl Iterator<Item = Duration> {
    pauses_up_to(if paths.remote.is_some() { REMOTE_PAUSE_MAX } else { PAUSE_MAX })
}

fn pauses_up_to(max: Duration) -> impl Iterator<Item = Duration> {
    std::iter::successors(Some(max / 128), move |pause| Some(max.min(*pause * 2)))
}

/// Returns once the daemon is listening, or with the reason why it is not.
fn start(paths: &Paths) -> Result<()> {
    paths
        .create_state()
        .map_err(|error| Error { hint: format!("{} {SANDBOX_HINT}", error.hint), ..error })?;
    let hint = format!("See {}, or run `tasklane serve`.", paths.log().display());
    let report = spawn(paths).map_err(|error| {
        let hint = if is_forbidden(&error) { SANDBOX_HINT } else { &hint };
        unavailable(format!("cannot start the daemon: {error}"), hint)
    })?;
    match serde_json::from_str::<Option<WireError>>(&report) {
        Ok(error) => error.map_or(Ok(()), |error| Err(error.into())),
        Err(_) => Err(unavailable("the daemon died as it started", hint)),
    }
}

/// How a sandbox refuses a write outside its workspace.
fn is_forbidden(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem)
}

fn spawn(paths: &Paths) -> io::Result<String> {
    let log = File::options().create(true).append(true).open(paths.log())?;
    if log.metadata()?.len() > LOG_BYTES_MAX {
        log.set_len(0)?;
    }
    // Or the daemon would hold our caller's pipes and locks for as long as it lives.
    close_fds::set_fds_cloexec_threadsafe(3, &[]);
    // By way of a shell that exits at once, as some hosts end every descendant of what they start.
    let mut shell = Command::new("/bin/sh")
        .args(["-c", r#""$0" serve --detached &"#])
        .arg(&paths.program)
        .env("TASKLANE_HOME", &paths.state)
        .env("TASKLANE_SOCKET", &paths.socket)
        .env_remove("TASKLANE_REMOTE")
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(log)
        .spawn()?;
    let mut report = String::new();
    shell.stdout.take().map(|output| BufReader::new(output).read_line(&mut report)).transpose()?;
    shell.wait()?;
    Ok(report)
}

/// Returns once the daemon has exited, and says whether there was one.
pub fn stop(paths: &Paths) -> Result<bool> {
    let Some(mut stream) = connect(paths, Start::No)? else { return Ok(false) };
    let process =
        socket_peercred(&stream).and_then(|daemon| pidfd_open(daemon.pid, PidfdFlags::empty()));
    // Either call fails only if the daemon has gone already.
    _ = stream.write_all(wire::request(None, &Envelope::default(), &Stop {}).as_bytes());
    _ = io::copy(&mut stream, &mut io::sink());
    // It closes its connections a moment before its database.
    if let (Ok(process), None) = (process, &paths.remote) {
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
