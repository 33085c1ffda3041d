//! Which scripts the check runs, and whether a change is to one of them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::change::{FileChange, Status};
use super::names;
use super::shell::{self, Step};
use crate::data::FindingKind;
use crate::files::normalize;

const PACKAGE: &str = "package.json";
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "ksh", "fish"];
const INTERPRETERS: [&str; 14] = [
    ".", "source", "python", "pypy", "node", "tsx", "ts-node", "ruby", "perl", "php", "pwsh",
    "lua", "Rscript", "julia",
];
const PACKAGE_MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];
/// What `npm init` writes is no script yet.
const PLACEHOLDER: &str = "no test specified";

#[derive(Debug, PartialEq)]
pub enum Script {
    File(PathBuf),
    /// An entry of one `package.json`, or of all in a workspace.
    Entry {
        package: Option<PathBuf>,
        name: String,
    },
}

/// `read` gives the text of a `package.json`.
pub fn scripts(
    command: &str,
    directory: &Path,
    read: &dyn Fn(&Path) -> Option<String>,
) -> Vec<Script> {
    let mut search = Search { read, found: Vec::new() };
    search.line(command, directory);
    search.found
}

pub fn judge(change: &FileChange, scripts: &[Script]) -> Option<FindingKind> {
    let path = change.path.as_path();
    let mut is_config = names::is_check_config(path)
        || names::test_settings(path, &change.old_text)
            != names::test_settings(path, &change.new_text);
    let old = entries(&change.old_text);
    let new = entries(&change.new_text);
    for script in scripts {
        match script {
            Script::File(file) if file == path && change.status == Status::Added => {
                is_config = true
            }
            Script::File(file) if file == path => return Some(FindingKind::ChangedCheckScript),
            Script::Entry { package, name } if package.as_ref().is_none_or(|one| one == path) => {
                if with_hooks(name).iter().all(|name| old.get(name) == new.get(name)) {
                    continue;
                }
                if old.get(name).is_some_and(|command| !command.contains(PLACEHOLDER)) {
                    return Some(FindingKind::ChangedCheckScript);
                }
                is_config = true;
            }
            _ => {}
        }
    }
    is_config.then_some(FindingKind::ChangedCheckConfig)
}

fn entries(package: &str) -> BTreeMap<String, String> {
    let package: Value = serde_json::from_str(package).unwrap_or_default();
    let scripts = package["scripts"].as_object().into_iter().flatten();
    scripts.filter_map(|(name, command)| Some((name.clone(), command.as_str()?.into()))).collect()
}

fn with_hooks(name: &str) -> [String; 3] {
    [format!("pre{name}"), name.into(), format!("post{name}")]
}

struct Search<'a> {
    read: &'a dyn Fn(&Path) -> Option<String>,
    found: Vec<Script>,
}

impl Search<'_> {
    fn line(&mut self, line: &str, directory: &Path) {
        let mut directory = directory.to_owned();
        let mut outer = Vec::new();
        for step in shell::steps(line) {
            match step {
                Step::EnterSubshell => outer.push(directory.clone()),
                Step::LeaveSubshell => directory = outer.pop().unwrap_or(directory),
                Step::Command(words) if matches!(words[0].as_str(), "cd" | "pushd") => {
                    directory.extend(words.get(1));
                }
                Step::Command(words) => self.command(&words[0], &words[1..], &directory),
            }
        }
    }

    fn command(&mut self, program: &str, arguments: &[String], directory: &Path) {
        if program.contains('/') || program.contains('.') {
            self.file(program, directory);
        }
        let name = program.rsplit('/').next().unwrap_or(program);
        let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let operands = || arguments.iter().filter(|word| !word.starts_with('-'));
        let subcommand = arguments.first().map_or("", String::as_str);
        if SHELLS.contains(&name) {
            self.shell(arguments, directory);
        } else if name == "node" && subcommand == "--run" {
            self.package_manager("pnpm", &arguments[1..], directory);
        } else if INTERPRETERS.contains(&name) || INTERPRETERS.contains(&unversioned) {
            self.interpreter(arguments, directory);
        } else if matches!(name, "deno" | "go") && subcommand == "run" {
            self.interpreter(&arguments[1..], directory);
        } else if PACKAGE_MANAGERS.contains(&name) {
            self.package_manager(name, arguments, directory);
        } else if matches!(name, "npm-run-all" | "run-s" | "run-p") {
            for entry in operands() {
                self.entries_matching(entry, directory);
            }
        } else if matches!(name, "turbo" | "lerna") {
            for entry in operands() {
                self.found.push(Script::Entry { package: None, name: entry.clone() });
            }
        } else if name == "concurrently" {
            for line in operands() {
                match line.strip_prefix("npm:") {
                    Some(entry) => self.entries_matching(entry, directory),
                    None => self.line(line, directory),
                }
            }
        }
    }

    fn file(&mut self, word: &str, directory: &Path) {
        let word = word.trim_start_matches("$PWD/").trim_start_matches("${PWD}/");
        self.found.extend(normalize(&directory.join(word)).map(Script::File));
    }

    fn shell(&mut self, arguments: &[String], directory: &Path) {
        let mut is_inline = false;
        let mut words = arguments.iter();
        while let Some(word) = words.next() {
            if !word.starts_with(['-', '+']) {
                return if is_inline {
                    self.line(word, directory)
                } else {
                    self.file(word, directory)
                };
            }
            if !word.starts_with("--") {
                is_inline |= word.contains('c');
                if word.ends_with('o') {
                    words.next();
                }
            }
        }
    }

    /// The first operand is the script, unless an option has said that the code is elsewhere.
    fn interpreter(&mut self, arguments: &[String], directory: &Path) {
        let mut words = arguments.iter();
        while let Some(word) = words.next() {
            match word.as_str() {
                "-m" | "-c" | "-e" | "-l" | "--eval" | "--test" | "--check" => return,
                "-W" | "-X" | "-I" | "-r" | "--require" | "--import" | "--loader" => {
                    _ = words.next()
                }
                option if option.starts_with('-') => {}
                script => return self.file(script, directory),
            }
        }
    }

    fn package_manager(&mut self, manager: &str, arguments: &[String], directory: &Path) {
        let mut directory = directory.to_owned();
        let mut is_workspace = false;
        let mut operands = Vec::new();
        let mut words = arguments.iter().map(String::as_str).take_while(|word| *word != "--");
        while let Some(word) = words.next() {
            let (option, value) = match word.split_once('=') {
                Some((option, value)) => (option, Some(value)),
                None => (word, None),
            };
            match option {
                "--prefix" | "-C" | "--dir" | "--cwd" => {
                    directory.extend(value.or_else(|| words.next()))
                }
                "-w" | "--workspace" | "workspace" | "--filter" | "-F" => {
                    is_workspace = true;
                    if value.is_none() && (manager != "pnpm" || option != "-w") {
                        words.next();
                    }
                }
                "-r" | "--recursive" | "--workspaces" | "-ws" | "workspaces" | "foreach" => {
                    is_workspace = true;
                }
                _ if word.starts_with('-') => {}
                _ => operands.push(word),
            }
        }
        let name = match (manager, &operands[..]) {
            (_, ["run" | "run-script", name, ..]) => name,
            ("bun", ["test", ..]) => return,
            (_, ["t" | "tst" | "it" | "cit" | "install-test", ..]) => "test",
            (_, [name, ..]) => name,
            (_, []) => return,
        };
        if manager == "bun" {
            self.file(name, &directory);
        }
        if is_workspace {
            self.found.push(Script::Entry { package: None, name: name.into() });
        }
        self.entries_matching(name, &directory);
    }

    /// Follows the entries of the nearest `package.json`. A star ends a prefix, as in `test:*`.
    fn entries_matching(&mut self, pattern: &str, directory: &Path) {
        let Some(directory) = normalize(directory) else { return };
        let mut packages = directory.ancestors().map(|above| above.join(PACKAGE));
        let nearest = packages.find_map(|path| Some(((self.read)(&path)?, path)));
        let (text, package) = nearest.unwrap_or_else(|| (String::new(), directory.join(PACKAGE)));
        let entries = entries(&text);
        let names: Vec<&str> = match pattern.split_once('*') {
            Some((prefix, _)) => {
                entries.keys().map(String::as_str).filter(|name| name.starts_with(prefix)).collect()
            }
            None => vec![pattern],
        };
        for name in names {
            let entry = Script::Entry { package: Some(package.clone()), name: name.into() };
            if self.found.contains(&entry) {
                continue;
            }
            self.found.push(entry);
            for command in with_hooks(name).iter().filter_map(|name| entries.get(name)) {
                self.line(command, package.parent().unwrap_or(Path::new("")));
            }
        }
    }
}
