//! `--detach`: the same command again, in a session of its own, with its output in a file.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::Duration;

use serde_json::json;
use tasklane_client::unique;
use tasklane_runner::{log_directory, slug};

use super::args::Args;
use crate::context::Context;
use crate::exit::{Exit, Result};
use crate::words::{self, FAINT};

/// What the run prints as it starts is passed on this often.
const RELAY_PAUSE: Duration = Duration::from_millis(50);

/// Returns once the run has begun to claim, or has ended before that.
pub fn start(context: &Context, args: &Args) -> Result {
    if args.plan.as_ref().is_some_and(|plan| plan == "-") {
        return Err(Exit::usage(
            "a detached run has no standard input to read its plan from",
            "Run `tasklane import -` first, and leave out `--plan`.",
        ));
    }
    context.paths.create_state()?;
    let directory = log_directory(&context.paths);
    std::fs::create_dir_all(&directory)?;
    let path = directory.join(format!("{}.log", slug("run", &unique())));
    let log = File::options().create_new(true).append(true).open(&path)?;
    let (mut readiness, theirs) = UnixStream::pair()?;
    let mut run = Command::new(&context.paths.program)
        .args(arguments())
        .stdin(OwnedFd::from(theirs))
        .stdout(log.try_clone()?)
        .stderr(log)
        .spawn()?;
    let pid = run.id();
    // It goes on even if this command is interrupted, so its number comes first.
    context.say(&format!("Starting in the background, as process {pid}."))?;

    let mut printed = File::open(&path)?;
    readiness.set_read_timeout(Some(RELAY_PAUSE))?;
    let is_ready = loop {
        let heard = readiness.read(&mut [0]);
        relay(&mut printed, context.json)?;
        match heard {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            heard => break heard? > 0,
        }
    };
    if !is_ready {
        let status = run.wait()?;
        relay(&mut printed, context.json)?;
        return if status.success() { Ok(()) } else { Err(Exit::Failed) };
    }
    context.say_json(&json!({ "pid": pid, "log": path }))?;
    let commands = [
        (context.address.after("tasklane board"), "watch and steer"),
        (
            format!("tail -f {}", words::quoted(&path.to_string_lossy())),
            "its output, and its summary at the end",
        ),
        (format!("kill -INT {pid}"), "finish what is running, and end"),
        (format!("kill {pid}"), "stop now, and keep the work so far"),
    ];
    context.say("\nIt is running, and you can close this terminal.")?;
    for (command, purpose) in commands {
        context.say(&format!("  {FAINT}${FAINT:#} {command}  {FAINT}# {purpose}{FAINT:#}"))?;
    }
    Ok(())
}

/// Ours, with `--detached` in place of `--detach`. Any after `--` are the child's own.
fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    if let Some(option) = arguments.iter_mut().find(|argument| *argument == "--detach") {
        *option = "--detached".into();
    }
    arguments
}

/// With `--json`, standard output is kept for the one result.
fn relay(printed: &mut File, is_json: bool) -> io::Result<()> {
    let mut bytes = Vec::new();
    printed.read_to_end(&mut bytes)?;
    let text = words::output(&bytes);
    match is_json {
        true => io::stderr().write_all(text.as_bytes()),
        false => io::stdout().write_all(text.as_bytes()),
    }
}

pub fn leave_terminal() {
    // It fails only for the leader of a group, which a process that `start` made is not.
    _ = rustix::process::setsid();
}

pub fn report_ready() {
    // Whoever started this run may have been interrupted meanwhile.
    _ = rustix::io::write(io::stdin(), b"\n");
}
