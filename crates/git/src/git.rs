//! Builds git's command lines, and tells an answer from a failure.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::executor::{Executor, Invocation, Output};

/// Inside a hook or an alias these are set, and would send git to the user's checkout.
pub const REDIRECTIONS: [&str; 12] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_GRAFT_FILE",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
    "GIT_CONFIG",
];

/// These would change what our own arguments mean.
const MODES: [&str; 6] = [
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_ATTR_SOURCE",
    "GIT_DIFF_OPTS",
];

/// Nobody is there to answer a prompt.
pub const NO_PROMPTS: [(&str, &str); 2] =
    [("GIT_TERMINAL_PROMPT", "0"), ("GCM_INTERACTIVE", "never")];

const UNATTENDED: [&str; 9] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=",
    "core.safecrlf=false",
    "commit.gpgSign=false",
    "log.showSignature=false",
    "rerere.enabled=false",
    "submodule.recurse=false",
    "gc.auto=0",
    "maintenance.auto=false",
];

/// A directory, options and variables that several commands share.
#[derive(Clone)]
pub struct Git {
    directory: PathBuf,
    options: Vec<OsString>,
    variables: Vec<(String, Option<OsString>)>,
}

impl Git {
    pub fn new(directory: &Path) -> Self {
        let unset = REDIRECTIONS.iter().chain(&MODES).map(|name| (name.to_string(), None));
        let mut git =
            Self { directory: directory.into(), options: Vec::new(), variables: unset.collect() };
        for (name, value) in NO_PROMPTS {
            git = git.variable(name, value);
        }
        for setting in UNATTENDED {
            git = git.setting(setting);
        }
        // An empty helper also keeps git from opening a window to ask.
        git.variable("GIT_ASKPASS", "")
            .variable("SSH_ASKPASS_REQUIRE", "never")
            .variable("GIT_OPTIONAL_LOCKS", "0")
    }

    pub fn directory(mut self, directory: &Path) -> Self {
        self.directory = directory.into();
        self
    }

    /// Takes `NAME=VALUE`.
    pub fn setting(mut self, setting: impl Into<OsString>) -> Self {
        self.options.extend(["-c".into(), setting.into()]);
        self
    }

    pub fn variable(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.variables.retain(|(other, _)| other != name);
        self.variables.push((name.into(), Some(value.into())));
        self
    }

    /// Lets git read the objects of another directory too.
    pub fn borrowing(self, objects: &Path) -> Self {
        // Quoted, as a colon would split the path.
        let mut quoted = vec![b'"'];
        for &byte in objects.as_os_str().as_bytes() {
            if matches!(byte, b'"' | b'\\') {
                quoted.push(b'\\');
            }
            quoted.push(byte);
        }
        quoted.push(b'"');
        self.variable("GIT_ALTERNATE_OBJECT_DIRECTORIES", OsStr::from_bytes(&quoted))
    }

    pub fn command(&self, name: &'static str) -> Command {
        let mut arguments = self.options.clone();
        arguments.push(name.into());
        let invocation = Invocation {
            arguments,
            variables: self.variables.clone(),
            directory: self.directory.clone(),
            input: Vec::new(),
        };
        Command { name, invocation }
    }
}

pub struct Command {
    name: &'static str,
    invocation: Invocation,
}

impl Command {
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.invocation.arguments.push(argument.as_ref().into());
        self
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        for argument in arguments {
            self = self.arg(argument);
        }
        self
    }

    pub fn input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.invocation.input = input.into();
        self
    }

    /// For a command that is given `-z --stdin`.
    pub fn input_paths(mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        for path in paths {
            self.invocation.input.extend(path.as_ref().as_os_str().as_bytes());
            self.invocation.input.push(0);
        }
        self
    }

    /// Returns standard output. Anything but success is an error.
    pub fn run(self, x: &dyn Executor) -> Result<Vec<u8>> {
        let (name, directory) = (self.name, self.invocation.directory.clone());
        let output = x.run(self.invocation)?;
        if !output.status.success() {
            return Err(failure(name, directory, &output));
        }
        Ok(output.stdout)
    }

    pub fn text(self, x: &dyn Executor) -> Result<String> {
        Ok(text(&self.run(x)?))
    }

    /// For a command that is given `-z`.
    pub fn paths(self, x: &dyn Executor) -> Result<Vec<PathBuf>> {
        Ok(fields(&self.run(x)?).map(path).collect())
    }

    /// For a command whose exit code 1 is an answer. That is `None` here.
    pub fn ask(self, x: &dyn Executor) -> Result<Option<Vec<u8>>> {
        self.run_twice(x, |code| code == 1)
    }

    /// For a command that reads what may be damaged or absent. `None` if git cannot make sense of it.
    pub fn try_run(self, x: &dyn Executor) -> Result<Option<Vec<u8>>> {
        self.run_twice(x, |code| code == 1 || code == 128)
    }

    /// Exit code 1 is returned as it is, for a command that changes something and cannot be repeated.
    pub fn run_allowing_one(self, x: &dyn Executor) -> Result<Output> {
        let output = x.run(self.invocation.clone())?;
        match output.status.code() {
            Some(0) => Ok(output),
            Some(1) if !output.stdout.is_empty() => Ok(output),
            _ => Err(failure(self.name, self.invocation.directory, &output)),
        }
    }

    /// A passing fault can exit as a "no" does, so a "no" counts only when git gives it twice.
    fn run_twice(self, x: &dyn Executor, is_no: fn(i32) -> bool) -> Result<Option<Vec<u8>>> {
        for _ in 0..2 {
            let output = x.run(self.invocation.clone())?;
            if output.status.success() {
                return Ok(Some(output.stdout));
            }
            if !output.status.code().is_some_and(is_no) {
                return Err(failure(self.name, self.invocation.directory, &output));
            }
        }
        Ok(None)
    }
}

fn failure(command: &str, directory: PathBuf, output: &Output) -> Error {
    const WORDS_MAX: usize = 100;
    let said = String::from_utf8_lossy(&output.stderr).replace(char::is_control, " ");
    let words: Vec<&str> = said.split_whitespace().collect();
    // The cause comes last, after any warnings.
    let mut said = words[words.len().saturating_sub(WORDS_MAX)..].join(" ");
    if said.is_empty() || output.status.code().is_none() {
        said = output.status.to_string();
    }
    Error::Git { command: command.into(), said, directory }
}

pub fn text(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end().into()
}

/// Splits the output of `-z`.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

pub fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// Joins an option or a setting to a path that need not be UTF-8.
pub fn with_path(prefix: &str, path: &Path) -> OsString {
    let mut joined = OsString::from(prefix);
    joined.push(path);
    joined
}

pub fn is_object_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Escapes a path from the top, so that as a line of `.gitignore` it matches only itself.
pub fn ignore_pattern(path: &Path) -> Vec<u8> {
    let mut pattern = vec![b'/'];
    for &byte in path.as_os_str().as_bytes() {
        match byte {
            b'\n' | b'\r' => pattern.push(b'?'),
            b'*' | b'?' | b'[' | b'\\' | b' ' => pattern.extend([b'\\', byte]),
            _ => pattern.push(byte),
        }
    }
    pattern
}
