//! Why a request was refused, and what to do about it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::limits;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// The line is not JSON.
    Parse,
    /// The line is JSON, but no JSON-RPC request.
    BadRequest,
    UnknownMethod,
    Invalid,
    NotFound,
    Conflict,
    Cycle,
    NotReady,
    AtCapacity,
    StaleRun,
    RunRequired,
    Expired,
    /// It is another user's, on a shared daemon, or a scope or a batch's `guard` rules it out.
    Forbidden,
    Limit,
    Storage,
    /// The daemon is stopping, or cannot be reached.
    Unavailable,
    #[serde(other)]
    Internal,
}

/// What a caller lacked, when its scope or its `guard` was the reason for a refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Permission {
    Approve,
    Force,
    /// The scope has `runs`, and this is no report on them.
    OtherTasks,
    /// No scope allows it.
    #[serde(other)]
    Unscoped,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub hint: String,
    /// Each problem, when there are several. `kind` and `hint` are then those of the first.
    pub problems: Vec<String>,
    pub needs: Option<Permission>,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: hint.into(), problems: Vec::new(), needs: None }
    }

    pub fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message, hint)
    }

    pub fn conflict(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(ErrorKind::Conflict, message, hint)
    }

    pub fn not_found(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(ErrorKind::NotFound, message, hint)
    }

    pub(crate) fn denied(needs: Permission, message: impl Into<String>) -> Self {
        let hint = match needs {
            Permission::OtherTasks => {
                "Report on your own task, and add any further work as a task."
            }
            _ => "Ask a person to do it.",
        };
        Self { needs: Some(needs), ..Self::new(ErrorKind::Forbidden, message, hint) }
    }

    pub fn no_such_list(name: &str) -> Self {
        Self::not_found(
            format!("there is no list `{name}`"),
            "Adding a task makes it. `tasklane lists` shows the lists that exist.",
        )
    }

    pub fn list_exists(name: &str) -> Self {
        Self::conflict(
            format!("there is already a list `{name}`"),
            "Choose another name, or delete that list first.",
        )
    }

    pub(crate) fn unless_revision(what: &str, actual: u64, expected: Option<u64>) -> Result<()> {
        match expected {
            Some(expected) if expected != actual => Err(Self::conflict(
                format!("{what} is at revision {actual}, not {expected}"),
                "Read it again, and repeat the call if it still makes sense.",
            )),
            _ => Ok(()),
        }
    }

    /// Whether the request surely changed nothing.
    pub fn is_refusal(&self) -> bool {
        !matches!(self.kind, ErrorKind::Storage | ErrorKind::Unavailable | ErrorKind::Internal)
    }

    /// Says where the problem is.
    pub(crate) fn at(mut self, place: impl std::fmt::Display) -> Self {
        for text in self.problems.iter_mut().chain([&mut self.message]) {
            *text = format!("{place}: {text}");
        }
        self
    }
}

/// Gathers errors, so that one refusal names them all.
#[derive(Default)]
pub(crate) struct Problems {
    first: Option<Error>,
    messages: Vec<String>,
    count: usize,
}

impl Problems {
    pub fn add(&mut self, error: Error) {
        let single = std::slice::from_ref(&error.message);
        let messages = if error.problems.is_empty() { single } else { &error.problems };
        self.count += messages.len();
        let room = limits::PROBLEMS - self.messages.len();
        self.messages.extend(messages.iter().take(room).cloned());
        self.first.get_or_insert(error);
    }

    pub fn note<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.add(error)).ok()
    }

    pub fn finish(self) -> Result<()> {
        let Some(mut error) = self.first else { return Ok(()) };
        if self.count > 1 {
            error.message = format!("{} problems: {}", self.count, self.messages.join("; "));
            error.problems = self.messages;
        }
        Err(error)
    }
}
