//! How a command that does not succeed ends: its words and its exit code.

use std::io::{self, Write};
use std::process::ExitCode;

use tasklane_core::protocol::{Outcome, WireError};
use tasklane_core::{Error, ErrorKind};

use crate::words::{self, BAD, STRONG};

pub const HELP: &str = "\
Exit codes: 0 done, 1 refused or failed, 2 usage, 4 stale run, 5 no daemon to be had.
A claim that gets nothing exits 3 when the list is finished, 6 when busy and 7 when stuck.";

pub type Result<T = ()> = std::result::Result<T, Exit>;

pub enum Exit {
    Refused(Error),
    Usage(Error),
    /// A claim got nothing.
    Unclaimed(Outcome),
    /// The reason has been printed.
    Failed,
    /// Whoever read the output has had enough.
    PipeClosed,
}

impl Exit {
    pub fn usage(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Usage(Error::invalid(message, hint))
    }

    pub fn with_hint(mut self, reword: impl FnOnce(&str) -> String) -> Self {
        if let Self::Refused(error) | Self::Usage(error) = &mut self {
            error.hint = reword(&error.hint);
        }
        self
    }

    pub fn report(self, json: bool) -> ExitCode {
        let code = match &self {
            Self::PipeClosed => 0,
            Self::Refused(Error { kind: ErrorKind::StaleRun, .. }) => 4,
            Self::Refused(Error { kind: ErrorKind::Unavailable, .. }) => 5,
            Self::Refused(_) | Self::Failed => 1,
            Self::Usage(_) => 2,
            Self::Unclaimed(Outcome::Busy) => 6,
            Self::Unclaimed(Outcome::Stuck) => 7,
            Self::Unclaimed(_) => 3,
        };
        if let Self::Refused(error) | Self::Usage(error) = self {
            _ = match json {
                true => writeln!(io::stdout(), "{}", serde_json::json!(WireError::from(error))),
                false => write!(anstream::stderr(), "{}", describe(&error)),
            };
        }
        code.into()
    }
}

/// `None` if what was asked for is not found.
pub fn if_there<T>(fetched: Result<T>) -> Result<Option<T>> {
    match fetched {
        Err(Exit::Refused(Error { kind: ErrorKind::NotFound, .. })) => Ok(None),
        fetched => fetched.map(Some),
    }
}

fn describe(Error { message, hint, problems, .. }: &Error) -> String {
    let message = match problems.is_empty() {
        true => words::block(message, 2),
        false => {
            let count = message.split(':').next().unwrap_or_default();
            problems
                .iter()
                .fold(format!("{count}:"), |text, problem| text + "\n  - " + &words::line(problem))
        }
    };
    // Hints speak of parameters, which here are options.
    let as_option = |hint: String, name| hint.replace(&format!("`{name}`"), &format!("`--{name}`"));
    let hint = ["force", "cascade", "detach", "run"].into_iter().fold(words::line(hint), as_option);
    format!("{BAD}error:{BAD:#} {message}\n{STRONG}hint:{STRONG:#} {hint}\n")
}

impl From<Error> for Exit {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl From<io::Error> for Exit {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::PipeClosed,
            _ => Self::Refused(Error::invalid(error.to_string(), io_hint(&error))),
        }
    }
}

/// What to do about a file that cannot be read or written.
pub fn io_hint(error: &io::Error) -> &'static str {
    use io::ErrorKind::*;

    match error.kind() {
        NotFound => {
            "A file or directory is missing. Check the path, and that the current directory exists."
        }
        PermissionDenied => {
            "You lack the permission. `ls -ld` shows who owns a path, and `chmod` changes its mode."
        }
        ReadOnlyFilesystem => {
            "The file system is read-only here. Use another path, or leave the sandbox."
        }
        StorageFull | QuotaExceeded => {
            "The disk is full. Free some space (`df -h` shows where), and run this again."
        }
        IsADirectory | NotADirectory => {
            "A file and a directory have the same name. Move one away, or use another path."
        }
        InvalidData => "Save the file as text in UTF-8, and run this again.",
        _ => "The system refused a call. `tasklane doctor` checks the directories and the daemon.",
    }
}
