//! What an agent may do, in terms that each preset turns into its own.

mod judge;
mod programs;
mod shell;
mod workspace;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tasklane_core::Text;

pub(crate) use judge::{Action, Denial, Judge};

/// It runs the user's check, whatever its shell syntax.
pub const CHECK_COMMAND: &str = "tasklane check";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", rename_all = "lowercase")]
pub enum Permission {
    Edit,
    Web,
    Shell,
    /// With any further arguments.
    Command(String),
    /// The agent's own permission system is off.
    All,
}

/// Reading the workspace and reporting are always granted.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Grant {
    edit: bool,
    web: bool,
    shell: bool,
    commands: Vec<String>,
    all: bool,
    /// A task has taken the rest away, whatever the agent's own settings allow.
    narrowed: bool,
    /// The user's check, as it was given.
    check: String,
    /// The commands of the check, if it does nothing else.
    #[serde(skip)]
    whole_check: Option<Vec<String>>,
}

impl Grant {
    /// Editing, the check, and what is `allowed`.
    pub fn new(check: Option<&str>, allowed: &[Permission]) -> Self {
        let mut grant = Self { edit: true, ..Self::default() };
        if let Some(check) = check {
            grant.add_check(check);
        }
        for permission in allowed {
            grant.add(permission.clone());
        }
        grant
    }

    fn add_check(&mut self, check: &str) {
        self.check = check.into();
        self.add_command(CHECK_COMMAND);
        let script = shell::parse(check);
        let mut granted = Vec::new();
        for command in &script.commands {
            let words = programs::without_harmless_prefix(&command.words);
            let text = shell::join(words);
            if programs::is_safe_with_more_arguments(words) && is_plain(&text) {
                self.add_command(&text);
                granted.push(text);
            }
        }
        if script.is_whole && !granted.is_empty() && granted.len() == script.commands.len() {
            self.whole_check = Some(granted);
        }
    }

    fn add(&mut self, permission: Permission) {
        match permission {
            Permission::Edit => self.edit = true,
            Permission::Web => self.web = true,
            Permission::Shell => self.shell = true,
            Permission::Command(command) => self.add_command(&command),
            Permission::All => {
                self.edit = true;
                self.web = true;
                self.shell = true;
                self.all = true;
            }
        }
    }

    fn add_command(&mut self, command: &str) {
        if !self.commands.iter().any(|known| known == command) {
            self.commands.push(command.into());
        }
    }

    /// What both this and a task's `allowed_tools` allow.
    pub fn narrowed_to(&self, tools: &[Text]) -> Self {
        if tools.is_empty() {
            return self.clone();
        }
        let mut task = Self::default();
        for permission in tools.iter().filter_map(|tool| Permission::of_tool(tool)) {
            task.add(permission);
        }
        let mut both = Self {
            edit: self.edit && task.edit,
            web: self.web && task.web,
            shell: self.shell && task.shell,
            narrowed: true,
            check: self.check.clone(),
            ..Self::default()
        };
        if let Some(check) = &self.whole_check
            && check.iter().all(|command| task.covers(command))
        {
            both.add_command(CHECK_COMMAND);
        }
        for command in self.commands.iter().chain(&task.commands) {
            if self.covers(command) && task.covers(command) {
                both.add_command(command);
            }
        }
        both
    }

    /// Whether the agent may run [`CHECK_COMMAND`], if there is a check.
    pub fn allows_check(&self) -> bool {
        self.covers(CHECK_COMMAND)
    }

    pub(crate) fn is_narrowed(&self) -> bool {
        self.narrowed
    }

    fn covers(&self, command: &str) -> bool {
        let begins = |start: &String| {
            command.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
        };
        self.shell || self.commands.iter().any(begins)
    }
}

/// Whether a command can go into any agent's own rules, as it has nothing that they take for syntax.
pub(crate) fn is_plain(command: &str) -> bool {
    command.chars().all(|c| c.is_alphanumeric() || " ._-/:=@+".contains(c))
}

impl Permission {
    /// A tool as plans and agents name it. One that is unknown grants nothing.
    fn of_tool(tool: &str) -> Option<Self> {
        let (name, command) = tool.split_once(['(', ':']).unwrap_or((tool, ""));
        let command = command.trim_end_matches([')', '*', ':', ' ']).trim();
        let whole = match name.trim().to_lowercase().replace(['_', '-'], "").as_str() {
            "edit" | "multiedit" | "write" | "writefile" | "filewrite" | "editfile" | "replace"
            | "applypatch" => Self::Edit,
            "web" | "webfetch" | "websearch" | "googlewebsearch" => Self::Web,
            "shell" | "bash" | "runshellcommand" | "execcommand" => Self::Shell,
            _ => return None,
        };
        if command.is_empty() {
            Some(whole)
        } else if whole == Self::Shell && is_plain(command) {
            Some(Self::Command(command.into()))
        } else {
            None
        }
    }

    /// As it would be typed: `--allow 'shell:cargo fmt'`. Editing has none, as it is the default.
    pub fn flag(&self) -> Option<String> {
        let value = match self {
            Self::Edit => return None,
            Self::Web => "web".into(),
            Self::Shell => "shell".into(),
            Self::Command(command) => format!("shell:{command}"),
            Self::All => "all".into(),
        };
        Some(format!("--allow {}", shlex::try_quote(&value).ok()?))
    }
}

impl FromStr for Permission {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let command = text.strip_prefix("shell:").unwrap_or_default().trim();
        match text {
            "web" => Ok(Self::Web),
            "shell" => Ok(Self::Shell),
            "all" => Ok(Self::All),
            _ if !command.is_empty() && !command.contains('\n') => {
                Ok(Self::Command(command.into()))
            }
            _ => Err("expected `shell:COMMAND`, `shell`, `web` or `all`".into()),
        }
    }
}

impl TryFrom<String> for Permission {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// "read and edit files, run `cargo test`".
impl fmt::Display for Grant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.all {
            return formatter.write_str("do anything: their own permission systems are off");
        }
        formatter.write_str(if self.edit { "read and edit files" } else { "read files" })?;
        if self.shell {
            formatter.write_str(", run any command")?;
        } else {
            for command in &self.commands {
                write!(formatter, ", run `{command}`")?;
            }
        }
        formatter.write_str(if self.web { ", use the web" } else { "" })
    }
}

#[cfg(test)]
mod tests;
