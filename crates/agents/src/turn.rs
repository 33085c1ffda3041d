//! What goes into one turn of a conversation, and what comes out of it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tasklane_core::Text;

use crate::usage::Tokens;
use crate::{Grant, Outage};

#[derive(Clone, Copy)]
pub struct Turn<'a> {
    pub prompt: &'a str,
    /// The caller has written the prompt there.
    pub prompt_file: &'a Path,
    /// It must have begun in the same directory.
    pub resume: Option<&'a Session>,
    pub grant: &'a Grant,
    /// Absolute, as are all of these paths.
    pub directory: &'a Path,
    /// The top of the workspace that `directory` is in.
    pub top: &'a Path,
    pub tasklane: &'a Path,
    pub pi_extension: &'a Path,
    /// A `.js` file to which the caller has written [`crate::OPENCODE_PLUGIN`], if the agent needs it.
    pub opencode_plugin: &'a Path,
    /// All that `tasklane mcp` needs. The caller also puts them in the process's environment.
    pub variables: &'a [(String, String)],
    /// In lower case.
    pub outage_words: &'a [String],
    pub now: Timestamp,
}

#[derive(Clone, Debug)]
pub struct Launch {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// To be set besides those of the turn.
    pub variables: Vec<(String, OsString)>,
    pub input: Input,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input {
    /// Standard input is the turn's `prompt_file`.
    Prompt,
    /// Standard input gets what [`crate::Driver::take_input`] gives, starting before any output.
    Pipe,
}

#[derive(Clone, Debug, PartialEq)]
pub struct End {
    /// `None` if there is nothing to resume, as when the model never replied to the first prompt.
    pub session: Option<Session>,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Finished,
    Failed,
    /// With what the agent said.
    Outage(Outage, String),
    /// Start afresh, with the whole brief.
    CannotResume,
}

/// All that a resume needs. Some agents report running totals, so each turn gives a new one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub id: Text,
    /// The agent's running totals, as far as they have been counted.
    #[serde(default)]
    pub(crate) tokens: Tokens,
    #[serde(default)]
    pub(crate) cost_usd: f64,
}

impl Launch {
    /// A variable as the process will see it.
    pub(crate) fn path_variable(&self, name: &str) -> Option<PathBuf> {
        let own = self.variables.iter().rev().find(|(own, _)| own == name);
        let value = own.map(|(_, value)| value.clone()).or_else(|| std::env::var_os(name))?;
        if value.is_empty() { None } else { Some(value.into()) }
    }
}
