//! What an agent may do, in terms that each preset turns into its own.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tasklane_core::Text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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

/// Reading and reporting are always granted.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Grant {
    edit: bool,
    web: bool,
    shell: bool,
    commands: Vec<String>,
    all: bool,
    /// A task has taken the rest away, whatever the agent's own settings allow.
    narrowed: bool,
}

impl Grant {
    /// Editing, each command of the check, and what is `allowed`.
    pub fn new(check: Option<&str>, allowed: &[Permission]) -> Self {
        let commands = check.into_iter().flat_map(simple_commands).map(Permission::Command);
        Self::of([Permission::Edit].into_iter().chain(commands).chain(allowed.iter().cloned()))
    }

    fn of(permissions: impl Iterator<Item = Permission>) -> Self {
        let mut grant = Self::default();
        for permission in permissions {
            match permission {
                Permission::Edit => grant.edit = true,
                Permission::Web => grant.web = true,
                Permission::Shell => grant.shell = true,
                Permission::Command(command) if grant.commands.contains(&command) => {}
                Permission::Command(command) => grant.commands.push(command),
                Permission::All => {
                    (grant.edit, grant.web, grant.shell, grant.all) = (true, true, true, true)
                }
            }
        }
        grant
    }

    /// What both this and a task's `allowed_tools` allow.
    pub fn narrowed_to(&self, tools: &[Text]) -> Self {
        if tools.is_empty() {
            return self.clone();
        }
        let task = Self::of(tools.iter().filter_map(|tool| Permission::of_tool(tool)));
        let ours = self.commands.iter().filter(|command| task.covers(command));
        let theirs = task.commands.iter().filter(|command| self.covers(command));
        let both = Self::of(ours.chain(theirs).cloned().map(Permission::Command));
        let (edit, web, shell) =
            (self.edit && task.edit, self.web && task.web, self.shell && task.shell);
        Self { edit, web, shell, narrowed: true, ..both }
    }

    fn covers(&self, command: &str) -> bool {
        let begins = |start: &String| {
            command.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
        };
        self.shell || self.commands.iter().any(begins)
    }
}

impl Permission {
    /// A tool as plans and agents name it. One that is unknown grants nothing.
    fn of_tool(tool: &str) -> Option<Self> {
        let (name, command) = tool.split_once(['(', ':']).unwrap_or((tool, ""));
        let command = command.trim_end_matches([')', '*', ':', ' ']).trim();
        // It is a task's text, and goes into the agent's own rules.
        let is_plain = command.chars().all(|c| c.is_alphanumeric() || " ._-/:=@+".contains(c));
        match &*name.trim().to_lowercase().replace(['_', '-'], "") {
            "edit" | "multiedit" | "write" | "writefile" | "filewrite" | "editfile" | "replace"
            | "applypatch" => command.is_empty().then_some(Self::Edit),
            "web" | "webfetch" | "websearch" | "googlewebsearch" => {
                command.is_empty().then_some(Self::Web)
            }
            "shell" | "bash" | "runshellcommand" | "execcommand" if command.is_empty() => {
                Some(Self::Shell)
            }
            "shell" | "bash" | "runshellcommand" | "execcommand" => {
                is_plain.then(|| Self::Command(command.into()))
            }
            _ => None,
        }
    }
}

/// Agents judge each command of `a && b` by itself. An operator in quotes is part of its command.
fn simple_commands(script: &str) -> Vec<String> {
    let (mut quote, mut last) = (None, ' ');
    let is_operator = |c: char| {
        if matches!(c, '\'' | '"') && quote.is_none_or(|open| open == c) {
            quote = quote.xor(Some(c));
        }
        let is_redirection = std::mem::replace(&mut last, c) == '>';
        c == '\n' || (quote.is_none() && !is_redirection && "&|;".contains(c))
    };
    script.split(is_operator).filter_map(without_keywords).map(String::from).collect()
}

/// The command in `do make`. There is none in `done` or `for x in y`.
fn without_keywords(text: &str) -> Option<&str> {
    let text = text.trim();
    let (first, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    match first {
        "if" | "then" | "elif" | "else" | "while" | "until" | "do" | "!" | "{" => {
            without_keywords(rest)
        }
        "" | "for" | "case" | "esac" | "fi" | "done" | "}" | "exit" => None,
        _ => Some(text),
    }
}

impl FromStr for Permission {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once(':').map_or((text, None), |(name, rest)| (name, Some(rest.trim()))) {
            ("web", None) => Ok(Self::Web),
            ("shell", None) => Ok(Self::Shell),
            ("all", None) => Ok(Self::All),
            ("shell", Some(command)) if !command.is_empty() && !command.contains('\n') => {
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
        match self.shell {
            true => formatter.write_str(", run any command")?,
            false => self
                .commands
                .iter()
                .try_for_each(|command| write!(formatter, ", run `{command}`"))?,
        }
        formatter.write_str(if self.web { ", use the web" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(allowed: &[&str], tools: &[&str], expected: &str) {
        let allowed: Vec<Permission> = allowed.iter().map(|text| text.parse().unwrap()).collect();
        let tools: Vec<Text> = tools.iter().map(|&tool| tool.into()).collect();
        assert_eq!(
            Grant::new(Some("cargo test"), &allowed).narrowed_to(&tools).to_string(),
            expected
        );
    }

    #[test]
    fn a_task_narrows_the_grant_and_never_widens_it() {
        check(&["web"], &[], "read and edit files, run `cargo test`, use the web");
        check(&["web"], &["Read", "telepathy", "all"], "read files");
        check(&[], &["write_file", "Bash", "WebFetch"], "read and edit files, run `cargo test`");
        check(
            &[],
            &["Bash(cargo:*)", "Bash(rm *)", "Bash(cargo testify)"],
            "read files, run `cargo test`",
        );
        check(
            &[],
            &["shell:cargo test --lib", "Edit(docs/**)"],
            "read files, run `cargo test --lib`",
        );
        check(&["all"], &["Edit", "Bash(ls)", "Bash(a),Bash(*b)"], "read and edit files, run `ls`");
    }

    #[test]
    fn each_command_of_the_check_is_granted() {
        let commands = simple_commands("make lint && make test 2>&1 | tail;grep -q 'a|\"b' x\nls");
        assert_eq!(commands, ["make lint", "make test 2>&1", "tail", "grep -q 'a|\"b' x", "ls"]);
        let compound = "for f in *.sh; do if ! sh -n $f; then exit 1; fi; done";
        assert_eq!(simple_commands(compound), ["sh -n $f"]);
    }
}
