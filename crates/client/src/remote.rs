//! Another machine's daemon, through the user's own ssh and `tasklane relay` at its far end.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tasklane_core::protocol::{Envelope, Hello, WireError};
use tasklane_core::{Error, ErrorKind, Result};

use crate::launch::{self, Start};
use crate::wire::{self, Incoming};
use crate::{Paths, link, unavailable};

/// Tells the relay's first line from whatever the login shell prints.
const GREETING_MARK: &str = "tasklane relay: ";
/// A shell that ssh starts for one command seldom has a user's own programs on its path.
const RELAY: &str = r#"env PATH="$PATH:$HOME/.cargo/bin:$HOME/.local/bin" tasklane relay"#;
const CONNECT_TIME_MIN: Duration = Duration::from_secs(5);
const TYPING_TIME: Duration = Duration::from_secs(120);
const COMPLAINT_WAIT: Duration = Duration::from_millis(200);

#[derive(Clone, Debug)]
pub struct Remote {
    /// As ssh takes it.
    pub host: String,
    /// A shell command, to which the host and the command for it are added.
    pub ssh: String,
    /// A link that is silent for this long is dead.
    pub timeout: Duration,
    /// This process acts on Ctrl-C itself, and needs the link in order to do so.
    pub outlives_interrupt: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Greeting {
    Connected,
    NoDaemon,
    Failed(WireError),
}

impl Remote {
    pub(crate) fn connect(&self, start: Start) -> Result<Option<UnixStream>> {
        let cannot_run = |error| unavailable(format!("cannot run ssh: {error}"), "Install it.");
        let (ours, links) = UnixStream::pair().map_err(cannot_run)?;
        let mut ssh = self.command(start).spawn().map_err(cannot_run)?;
        let (to_far, mut from_far) = ssh.stdin.take().zip(ssh.stdout.take()).expect("piped");
        let complaints = complaints(&mut ssh);
        let outcome = match greeting(link::Timed(&mut from_far, self.login_time())) {
            Some(Greeting::Connected) => {
                let timeout = self.timeout;
                std::thread::spawn(move || {
                    link::carry(links, from_far, to_far, timeout);
                    end(ssh);
                });
                return Ok(Some(ours));
            }
            Some(Greeting::NoDaemon) => Ok(None),
            Some(Greeting::Failed(error)) => {
                let Error { message, hint, .. } = error.into();
                Err(unavailable(format!("on {}: {message}", self.host), hint))
            }
            None => {
                let said = std::iter::from_fn(|| complaints.recv_timeout(COMPLAINT_WAIT).ok());
                let said = said.filter(|line| !line.trim().is_empty()).collect::<Vec<_>>();
                let said =
                    if said.is_empty() { "it did not answer".into() } else { said.join(" ") };
                Err(unavailable(
                    format!("cannot reach tasklane on {}: {said}", self.host),
                    format!("Check that `ssh {} tasklane --version` works.", self.host),
                ))
            }
        };
        end(ssh);
        outcome
    }

    /// A person may be typing a password.
    fn login_time(&self) -> Duration {
        let usual = 2 * self.timeout.max(CONNECT_TIME_MIN);
        if File::open("/dev/tty").is_ok() { usual.max(TYPING_TIME) } else { usual }
    }

    fn command(&self, start: Start) -> Command {
        // ssh leaves a signal alone if it is ignored from the start.
        let trap = if self.outlives_interrupt { "trap '' INT HUP TERM; " } else { "" };
        let no_start = if start == Start::No { " --no-start" } else { "" };
        let mut command = Command::new("sh");
        command
            .args(["-c", &format!(r#"{trap}exec {} "$@""#, self.ssh), "ssh", "-T", "-o"])
            .arg(format!("ConnectTimeout={}", self.timeout.max(CONNECT_TIME_MIN).as_secs()))
            .args(["--", &self.host])
            .arg(format!("{RELAY} --link-timeout {}ms{no_start}", self.timeout.as_millis()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }
}

/// A byte at a time, so as to take nothing that comes after it.
fn greeting(from_far: impl Read) -> Option<Greeting> {
    let mut lines = BufReader::with_capacity(1, from_far).split(b'\n').map_while(io::Result::ok);
    lines.find_map(|line| {
        serde_json::from_str(String::from_utf8_lossy(&line).split_once(GREETING_MARK)?.1).ok()
    })
}

/// The first lines that ssh prints. The rest are read too, so that it never waits for us.
fn complaints(ssh: &mut Child) -> mpsc::Receiver<String> {
    let (stderr, (sender, lines)) = (ssh.stderr.take().expect("piped"), mpsc::sync_channel(5));
    std::thread::spawn(move || {
        for line in BufReader::new(stderr).lines().map_while(io::Result::ok) {
            _ = sender.try_send(line);
        }
    });
    lines
}

fn end(mut ssh: Child) {
    _ = ssh.kill();
    _ = ssh.wait();
}

/// The far end: joins standard input and output to this machine's daemon.
pub fn relay(paths: &Paths, start: Start, timeout: Duration) -> io::Result<()> {
    let stream =
        launch::connect(paths, start).and_then(|stream| stream.map(declare_remote).transpose());
    let greeting = match &stream {
        Ok(Some(_)) => Greeting::Connected,
        Ok(None) => Greeting::NoDaemon,
        Err(error) => Greeting::Failed(error.clone().into()),
    };
    writeln!(io::stdout(), "{GREETING_MARK}{}", serde_json::json!(greeting))?;
    if let Ok(Some(stream)) = stream {
        let unbuffered = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        link::carry(stream, unbuffered, io::stdout(), timeout);
    }
    Ok(())
}

/// Said here, and not left to the client, so that the daemon never takes its pids for local ones.
fn declare_remote(stream: UnixStream) -> Result<UnixStream> {
    let hello = Hello { remote: true, ..Hello::default() };
    _ = (&stream).write_all(wire::request(Some(0), &Envelope::default(), &hello).as_bytes());
    match wire::read(&mut BufReader::with_capacity(1, &stream)) {
        Ok(Incoming::Reply { result: Ok(_), .. }) => Ok(stream),
        Ok(Incoming::Reply { result: Err(Error { kind: ErrorKind::Invalid, .. }), .. }) => Err(
            unavailable("the daemon is too old for remote clients", "Run `tasklane stop` there."),
        ),
        _ => Err(unavailable("the daemon is stopping", "Try again.")),
    }
}
