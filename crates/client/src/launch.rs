//! Reaching the daemon, starting it if it is not there, and stopping it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::net::sockopt::socket_peercred;
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use tasklane_core::protocol::{Envelope, Hello, Scope, Stop, WireError};
use tasklane_core::{Error, ErrorKind, Result};

use crate::link::is_readable_within;
use crate::wire::{self, Incoming};
use crate::{Paths, SocketAddress, handover, unavailable};

/// How long another daemon may hold the lock without answering, as it does while it repairs.
const PATIENCE: Duration = Duration::from_secs(30);
pub(crate) const PAUSE_MAX: Duration = Duration::from_millis(250);
const REMOTE_PAUSE_MAX: Duration = Duration::from_secs(5);
const ANSWER_PATIENCE: Duration = Duration::from_secs(5);
const MANAGER_PATIENCE: Duration = Duration::from_secs(2);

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
    connect_or_warn(paths, start, |_| {})
}

/// `warn` is told if the daemon is there but does not answer. The wait goes on.
pub(crate) fn connect_or_warn(
    paths: &Paths,
    start: Start,
    warn: fn(&Error),
) -> Result<Option<UnixStream>> {
    let stream = match (&paths.remote, start) {
        (Some(remote), _) => remote.connect(start)?,
        (None, Start::IfAbsent) => Some(connect_or_start(paths, warn)?),
        (None, Start::No) => connect_locally(paths)?,
    };
    if let Some(stream) = &stream
        && let Some(scope) = &paths.scope
    {
        declare_scope(stream, scope)?;
    }
    Ok(stream)
}

/// Waits for the answer, as a daemon that knows no scopes would go on without one.
fn declare_scope(mut stream: &UnixStream, scope: &Scope) -> Result<()> {
    let hello = Hello { scope: Some(scope.clone()), ..Hello::default() };
    hello.check()?;
    _ = stream.write_all(wire::request(Some(0), &Envelope::default(), &hello).as_bytes());
    match handover::read_welcome(stream) {
        Some(Err(Error { kind: ErrorKind::Invalid, .. })) => Err(unavailable(
            "the daemon is too old to limit what an agent may do",
            "Upgrade tasklane on the daemon's machine, and restart the daemon.",
        )),
        Some(welcome) => welcome.map(drop),
        // The daemon is on its way out, which the caller's first request will find.
        None => Ok(()),
    }
}

fn connect_locally(paths: &Paths) -> Result<Option<UnixStream>> {
    use io::ErrorKind::{ConnectionRefused, NotFound, PermissionDenied};

    let socket = paths.socket.display();
    match UnixStream::connect(&SocketAddress::of(&paths.socket).path) {
        Ok(stream) if is_trusted(&stream, paths) => Ok(Some(stream)),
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
            match paths.is_shared {
                true => "Ask to be added to its group, and log in again. `tasklane config` names the group.".into(),
                false => format!("Check who owns it. {SANDBOX_HINT}"),
            },
        )),
        Err(_) if !paths.socket.parent().is_some_and(|directory| directory.exists()) => Ok(None),
        Err(error) => {
            Err(unavailable(format!("cannot connect to {socket}: {error}"), "Check its path."))
        }
    }
}

/// A shared daemon is whoever alone can write the directory that the configuration names.
fn is_trusted(stream: &UnixStream, paths: &Paths) -> bool {
    let Ok(peer) = socket_peercred(stream) else { return false };
    let directory =
        paths.socket.parent().filter(|_| paths.is_shared).and_then(|above| above.metadata().ok());
    let is_keeper = directory
        .is_some_and(|above| above.uid() == peer.uid.as_raw() && above.mode() & 0o022 == 0);
    peer.uid == rustix::process::geteuid() || peer.uid.is_root() || is_keeper
}

fn connect_or_start(paths: &Paths, warn: fn(&Error)) -> Result<UnixStream> {
    let (began, mut pauses) = (Instant::now(), pauses());
    loop {
        let greet = |stream: UnixStream| {
            handover::say_hello(&stream);
            if is_silent(&stream) {
                warn(&silence(paths));
            }
            handover::read_welcome(&stream).map(|welcome| (welcome, stream))
        };
        match connect_locally(paths)?.and_then(greet) {
            Some((Ok(daemon), stream)) if !paths.is_shared && handover::should_replace(&daemon) => {
                stop_through(stream, paths)?;
                continue;
            }
            Some((welcome, stream)) => return welcome.map(|_| stream),
            // systemd's socket is gone for a moment when its unit restarts.
            None if paths.is_managed() && began.elapsed() < MANAGER_PATIENCE => {}
            None if paths.is_managed() => return Err(not_managed_to_start(paths)),
            None => match start(paths) {
                Ok(()) if began.elapsed() < PATIENCE => continue,
                // Another client's daemon won the race, or the last one is still on its way out.
                Err(error) if error.kind != ErrorKind::Conflict => {
                    return Err(Error { kind: ErrorKind::Unavailable, ..error });
                }
                _ => {}
            },
        }
        if began.elapsed() > PATIENCE {
            let message = format!("a daemon is running, but not on {}", paths.socket.display());
            let hint = format!(
                "Check TASKLANE_SOCKET, or end the process named in {}.",
                paths.lock().display()
            );
            return Err(unavailable(message, hint));
        }
        pauses.next().into_iter().for_each(std::thread::sleep);
    }
}

fn not_managed_to_start(paths: &Paths) -> Error {
    let hint = match paths.is_shared {
        true => {
            "An administrator can see why with `systemctl status tasklane`. `tasklane config` shows what names it."
        }
        false => {
            "Run `systemctl --user restart tasklane.socket`, in a login session or after `loginctl enable-linger`. \
                  `tasklane service uninstall` lets commands start it."
        }
    };
    unavailable(
        format!("no daemon answers on {}, and it is systemd's to start", paths.socket.display()),
        hint,
    )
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
    let log = File::options().create(true).append(true).mode(0o600).open(paths.log())?;
    // Or the daemon would hold our caller's pipes and locks for as long as it lives.
    close_fds::set_fds_cloexec_threadsafe(3, &[]);
    // The rest of the environment is one caller's: its secrets, its task, its service manager.
    let located = [
        ("TASKLANE_HOME", &paths.state),
        ("TASKLANE_SOCKET", &paths.socket),
        ("TASKLANE_ETC", &paths.etc),
    ];
    // By way of a shell that exits at once, as some hosts end every descendant of what they start.
    let mut shell = Command::new("/bin/sh")
        .args(["-c", r#""$0" serve --detached &"#])
        .arg(&paths.program)
        .env_clear()
        .envs(located.into_iter().filter(|(name, _)| std::env::var_os(name).is_some()))
        .envs(["HOME", "PATH"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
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

/// Fails if a daemon listens here but does not answer. Any other request would wait for it.
pub fn check_not_hung(paths: &Paths) -> Result<()> {
    let stream = connect_locally(paths).ok().flatten().filter(|_| paths.remote.is_none());
    let is_hung = stream.inspect(handover::say_hello).is_some_and(|stream| is_silent(&stream));
    if is_hung { Err(silence(paths)) } else { Ok(()) }
}

fn is_silent(stream: &UnixStream) -> bool {
    is_readable_within(stream, ANSWER_PATIENCE) == Ok(false)
}

fn silence(paths: &Paths) -> Error {
    let pid = std::fs::read_to_string(paths.lock()).ok().filter(|_| !paths.is_shared);
    let cure =
        pid.map_or("systemctl restart tasklane".into(), |pid| format!("kill -9 {}", pid.trim()));
    unavailable(
        format!("the daemon has not answered for {} seconds", ANSWER_PATIENCE.as_secs()),
        format!(
            "It may be checking its database after a crash. If not, `{cure}` loses nothing that was acknowledged."
        ),
    )
}

/// Returns once the daemon has exited, and says whether there was one.
pub fn stop(paths: &Paths) -> Result<bool> {
    connect(paths, Start::No)?
        .map_or(Ok(false), |stream| stop_through(stream, paths).map(|()| true))
}

fn stop_through(mut stream: UnixStream, paths: &Paths) -> Result<()> {
    // The socket's own peer may be systemd or ssh.
    let daemon = handover::greet(&stream).transpose()?.filter(|_| paths.remote.is_none());
    let process = daemon.and_then(|daemon| {
        pidfd_open(Pid::from_raw(daemon.pid.try_into().ok()?)?, PidfdFlags::empty()).ok()
    });
    // Either call fails only if the daemon has gone already.
    _ = stream.write_all(wire::request(Some(1), &Envelope::default(), &Stop {}).as_bytes());
    let mut reader = BufReader::new(stream);
    while let Ok(incoming) = wire::read(&mut reader) {
        if let Incoming::Reply { result: Err(error), .. } = incoming {
            return Err(error);
        }
    }
    // It closes its connections a moment before its database. In a sandbox the pid may be a stranger's.
    if let Some(process) = process {
        _ = is_readable_within(&process, PATIENCE);
    }
    Ok(())
}

/// For `serve --detached`: tells the client that started it how the start went.
pub fn report_start(error: Option<Error>) {
    let report = serde_json::to_string(&error.map(WireError::from)).unwrap_or_default();
    // That client may have been killed meanwhile.
    _ = writeln!(io::stdout(), "{report}");
}
