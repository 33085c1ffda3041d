//! Answers an agent's request for permission from the grant.
//!
//! This guards against mistakes and short cuts. It is no sandbox: a check runs the agent's own code.

use std::path::{Path, PathBuf};

use super::programs::{self, Effect};
use super::shell::{self, Command, Word};
use super::workspace::Workspace;
use super::{Grant, Permission, is_plain};

/// Each `cd` doubles the directories in which later commands may run.
const DIRECTORIES_MAX: usize = 64;

pub(crate) enum Action<'a> {
    /// A tool of our own MCP server, or one that touches nothing.
    Harmless,
    Read(Vec<&'a str>),
    Edit(Vec<&'a str>),
    Run {
        script: &'a str,
        directory: Option<&'a str>,
    },
    Web,
    Unknown,
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Denial {
    pub allow: Option<Permission>,
}

pub(crate) struct Judge {
    grant: Grant,
    workspace: Workspace,
    directory: PathBuf,
}

impl Judge {
    pub fn new(grant: Grant, top: &Path, directory: &Path) -> Self {
        Self { grant, workspace: Workspace::new(top), directory: directory.into() }
    }

    pub fn judge(&self, action: &Action) -> Result<(), Denial> {
        match self.missing_permission(action) {
            Some(permission) if !self.grant.all => Err(self.denial(permission)),
            _ => Ok(()),
        }
    }

    /// No `--allow` gives back what a task has taken away.
    fn denial(&self, missing: Permission) -> Denial {
        Denial { allow: if self.grant.narrowed { None } else { Some(missing) } }
    }

    /// What the model is told, so that it can find another way.
    pub fn explanation(&self) -> String {
        format!(
            "That is not permitted, and nobody is there to ask. In your workspace you may {}, and \
             look around with simple commands such as `ls`, `grep` and `git diff`. Go on without it.",
            self.grant
        )
    }

    fn missing_permission(&self, action: &Action) -> Option<Permission> {
        let all_are = |paths: &[&str], is_allowed: fn(&Workspace, &Path) -> bool| {
            paths.iter().all(|path| {
                !path.starts_with('~') && is_allowed(&self.workspace, &self.directory.join(path))
            })
        };
        match action {
            Action::Harmless => None,
            Action::Read(paths) if all_are(paths, Workspace::contains) => None,
            Action::Edit(_) if !self.grant.edit => Some(Permission::Edit),
            Action::Edit(paths) if !paths.is_empty() && all_are(paths, Workspace::may_write) => {
                None
            }
            Action::Run { .. } if self.grant.shell => None,
            Action::Run { script, directory } => self.missing_for_script(script, *directory),
            Action::Web if self.grant.web => None,
            Action::Web => Some(Permission::Web),
            Action::Read(_) | Action::Edit(_) | Action::Unknown => Some(Permission::All),
        }
    }

    fn missing_for_script(&self, script: &str, directory: Option<&str>) -> Option<Permission> {
        let script = shell::parse(script);
        // A shell may still be where an earlier call left it. From the top, `..` reaches furthest.
        let mut directories = match directory {
            Some(directory) => vec![self.directory.join(directory)],
            None => vec![self.directory.clone(), self.workspace.top.clone()],
        };
        directories.dedup();
        if !script.is_whole {
            return Some(Permission::Shell);
        }

        let mut missing = None;
        for command in &script.commands {
            if !self.follow_cd(command, &mut directories)
                || !self.may_redirect(command, &directories)
            {
                return Some(Permission::Shell);
            }
            let words = programs::without_harmless_prefix(&command.words);
            if is_cd(command) || self.is_granted(words) || self.is_ordinary(words, &directories) {
                continue;
            }
            let permission = permission_for(words);
            if missing.is_some_and(|earlier| earlier != permission) {
                return Some(Permission::Shell);
            }
            missing = Some(permission);
        }
        missing
    }

    /// Returns whether the shell is sure to be in the workspace after this command. A `cd` may fail, or
    /// be in a subshell, so the earlier directories stay possible.
    fn follow_cd(&self, command: &Command, directories: &mut Vec<PathBuf>) -> bool {
        if is_cd(command) {
            let [_, target] = &command.words[..] else { return false };
            if target.is_glob || target.is_in_home || target.text.starts_with('-') {
                return false;
            }
            let reached: Vec<PathBuf> =
                directories.iter().map(|from| from.join(&target.text)).collect();
            directories.extend(reached);
        }
        directories.len() <= DIRECTORIES_MAX
            && directories.iter().all(|directory| self.workspace.contains(directory))
    }

    fn may_redirect(&self, command: &Command, directories: &[PathBuf]) -> bool {
        let may_write = |file: &Word| {
            file.text == "/dev/null" || self.may_change(file, directories, Workspace::may_write)
        };
        let may_read = |file: &Word| {
            let is_inside = |from: &PathBuf| self.workspace.contains(&from.join(&file.text));
            file.text == "/dev/null" || (!file.is_in_home && directories.iter().all(is_inside))
        };
        command.reads.iter().all(may_read) && command.writes.iter().all(may_write)
    }

    fn is_granted(&self, words: &[Word]) -> bool {
        self.grant.commands.iter().any(|granted| {
            let script = shell::parse(granted);
            let [granted] = &script.commands[..] else { return false };
            let start = programs::without_harmless_prefix(&granted.words);
            script.is_whole
                && (1..=words.len()).contains(&start.len())
                && start.iter().zip(words).all(|(a, b)| a.text == b.text)
        })
    }

    /// Whether it only looks around or edits, in the workspace.
    fn is_ordinary(&self, words: &[Word], directories: &[PathBuf]) -> bool {
        let mut arguments = words.iter().skip(1);
        match programs::effect(words) {
            Effect::Nothing => true,
            Effect::Reads => arguments.all(|word| self.may_read(word, directories)),
            Effect::Writes => {
                arguments.all(|word| self.may_change(word, directories, Workspace::may_write))
            }
            Effect::Removes => {
                arguments.all(|word| self.may_change(word, directories, Workspace::may_remove))
            }
            Effect::Unknown => false,
        }
    }

    /// An argument that names nothing on disk is a pattern or an option, whatever it looks like.
    fn may_read(&self, word: &Word, directories: &[PathBuf]) -> bool {
        let value = match word.text.split_once('=') {
            Some((option, value)) if option.starts_with("--") => value,
            _ => &word.text,
        };
        let is_allowed = |from: &PathBuf| {
            let path = from.join(value);
            self.workspace.contains(&path) || !(word.is_glob || path.exists())
        };
        value == "/dev/null" || (!word.is_in_home && directories.iter().all(is_allowed))
    }

    fn may_change(
        &self,
        word: &Word,
        directories: &[PathBuf],
        is_allowed: fn(&Workspace, &Path) -> bool,
    ) -> bool {
        // A pattern could match `..` or `.git`, or lead through a link.
        let (parents, name) = word.text.rsplit_once('/').unwrap_or(("", &word.text));
        let is_unsure =
            word.is_glob && (name.starts_with('.') || parents.contains(['*', '?', '[']));
        self.grant.edit
            && !word.is_in_home
            && !is_unsure
            && directories.iter().all(|from| is_allowed(&self.workspace, &from.join(&word.text)))
    }
}

fn is_cd(command: &Command) -> bool {
    command.words.first().is_some_and(|word| word.text == "cd")
}

/// The program, with its subcommand if it seems to have one.
fn permission_for(words: &[Word]) -> Permission {
    let is_subcommand = |word: &Word| {
        !word.text.starts_with('-') && word.text.chars().all(|c| c.is_ascii_lowercase() || c == '-')
    };
    let length = if words.get(1).is_some_and(is_subcommand) { 2 } else { 1 };
    let command = shell::join(&words[..length]);
    if is_plain(&command) && !command.contains('=') {
        Permission::Command(command)
    } else {
        Permission::Shell
    }
}
