//! The user's git configuration, and the part of it that a private git directory gets.
//!
//! It is copied and not included: an include would miss an `includeIf gitdir:` identity, and would
//! let `git push` reach the real remote.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::error::Result;
use crate::executor::Executor;
use crate::files;
use crate::git::{self, Git};

/// No repository can be at this URL.
const NO_PUSH: &str = "/dev/null/no-push";

pub const FALLBACK_IDENTITY: [(&str, &str); 2] =
    [("name", "tasklane"), ("email", "tasklane@localhost")];

const DROPPED_SECTIONS: [&str; 6] =
    ["extensions", "include", "includeif", "branch", "hook", "maintenance"];

const DROPPED_CORE_KEYS: [&str; 8] = [
    "repositoryformatversion",
    "bare",
    "worktree",
    "hookspath",
    "fsmonitor",
    "splitindex",
    "sparsecheckout",
    "sparsecheckoutcone",
];

#[derive(Clone)]
struct Entry {
    origin: Vec<u8>,
    section: String,
    subsection: Option<String>,
    key: String,
    /// `None` for a key with no `=`, which means true.
    value: Option<Vec<u8>>,
}

#[derive(Clone, Default)]
pub struct Config {
    entries: Vec<Entry>,
}

impl Config {
    pub fn read(x: &dyn Executor, git: &Git) -> Result<Self> {
        let output = git.command("config").args(["-z", "--list", "--show-origin"]).run(x)?;
        Ok(Self::parse(&output))
    }

    /// Reads a file such as `.gitmodules`. One that is malformed has no entries.
    pub fn read_file(x: &dyn Executor, git: &Git, path: &Path) -> Result<Self> {
        let options = ["-z", "--list", "--show-origin", "--no-includes", "--file"];
        let output = git.command("config").args(options).arg(path).try_run(x)?;
        Ok(Self::parse(&output.unwrap_or_default()))
    }

    fn parse(output: &[u8]) -> Self {
        let mut entries = Vec::new();
        let mut fields = git::fields(output);
        while let (Some(origin), Some(entry)) = (fields.next(), fields.next()) {
            let mut parts = entry.splitn(2, |&byte| byte == b'\n');
            let name = String::from_utf8_lossy(parts.next().unwrap_or_default());
            let Some((section, rest)) = name.split_once('.') else { continue };
            let (subsection, key) = match rest.rsplit_once('.') {
                Some((subsection, key)) => (Some(subsection.into()), key),
                None => (None, rest),
            };
            entries.push(Entry {
                origin: origin.into(),
                section: section.into(),
                subsection,
                key: key.into(),
                value: parts.next().map(Vec::from),
            });
        }
        Self { entries }
    }

    /// The last value of a key that has no subsection. Git gives names in lower case.
    pub fn get(&self, section: &str, key: &str) -> Option<&[u8]> {
        let matches = |entry: &&Entry| {
            entry.section == section && entry.subsection.is_none() && entry.key == key
        };
        self.entries.iter().rfind(matches)?.value.as_deref()
    }

    /// Each subsection that has this key, with the value.
    pub fn all(&self, section: &str, key: &str) -> Vec<(&str, &[u8])> {
        let entries = self.entries.iter();
        let entries = entries.filter(|entry| entry.section == section && entry.key == key);
        entries
            .filter_map(|entry| Some((entry.subsection.as_deref()?, entry.value.as_deref()?)))
            .collect()
    }

    /// Hooks that are set in the configuration run whatever `core.hooksPath` says.
    pub fn hooks(&self) -> BTreeSet<&str> {
        self.all("hook", "event").into_iter().map(|(name, _)| name).collect()
    }

    /// Lines of configuration that let a child commit where the user has no identity.
    pub fn fallback_identity(&self) -> Vec<u8> {
        let mut text = Vec::new();
        for (key, value) in FALLBACK_IDENTITY {
            if self.get("user", key).is_none() {
                add(&mut text, "user", None, key, value);
            }
        }
        text
    }

    /// The text of a private git directory's `config`.
    ///
    /// `outside` is what git reads in any directory. `checkout` is what relative URLs start from.
    pub fn private_copy(&self, outside: &Config, checkout: &Path) -> Vec<u8> {
        let mut text = Vec::new();
        let is_sha256 = self.get("extensions", "objectformat") == Some(b"sha256");
        let version = if is_sha256 { "1" } else { "0" };
        add(&mut text, "core", None, "repositoryformatversion", version);
        if is_sha256 {
            add(&mut text, "extensions", None, "objectformat", "sha256");
        }
        let shared: BTreeSet<&Vec<u8>> =
            outside.entries.iter().map(|entry| &entry.origin).collect();
        for entry in &self.entries {
            if shared.contains(&entry.origin) || is_dropped(entry) {
                continue;
            }
            let mut value = entry.value.clone().unwrap_or_else(|| b"true".into());
            if entry.section == "remote" && entry.key == "url" && value.starts_with(b".") {
                let url = files::normalize(&checkout.join(git::path(&value))).unwrap_or_default();
                value = url.as_os_str().as_bytes().into();
            }
            add(&mut text, &entry.section, entry.subsection.as_deref(), &entry.key, value);
        }
        if let Some(remote) = self.get("extensions", "partialclone") {
            add(&mut text, "remote", Some(&git::text(remote)), "promisor", "true");
        }
        // These override the global files too.
        for (section, key, value) in [
            ("core", "fsmonitor", ""),
            ("core", "splitindex", "false"),
            ("commit", "gpgsign", "false"),
            ("tag", "gpgsign", "false"),
            ("gc", "auto", "0"),
            ("maintenance", "auto", "false"),
            // A shared store would let a child's `lfs prune` delete the user's files.
            ("lfs", "storage", "lfs"),
        ] {
            add(&mut text, section, None, key, value);
        }
        for hook in outside.hooks() {
            add(&mut text, "hook", Some(hook), "enabled", "false");
        }
        forbid_push(&mut text, self.all("remote", "url").into_iter().map(|(remote, _)| remote));
        text
    }
}

pub fn forbid_push<'a>(text: &mut Vec<u8>, remotes: impl IntoIterator<Item = &'a str>) {
    // The last line alone would lose to a `pushInsteadOf` of the user's.
    for remote in remotes {
        add(text, "remote", Some(remote), "pushurl", NO_PUSH);
    }
    add(text, "url", Some(&format!("{NO_PUSH}/")), "pushinsteadof", "");
}

fn is_dropped(entry: &Entry) -> bool {
    let key = entry.key.as_str();
    match entry.section.as_str() {
        "core" => DROPPED_CORE_KEYS.contains(&key),
        "index" => key == "sparse",
        "remote" => matches!(key, "pushurl" | "push" | "mirror"),
        // What is left is what `git submodule init` would write.
        "submodule" => !matches!(key, "url" | "active"),
        section => DROPPED_SECTIONS.contains(&section),
    }
}

/// Appends one entry to a configuration's text.
pub fn add(
    text: &mut Vec<u8>,
    section: &str,
    subsection: Option<&str>,
    key: &str,
    value: impl AsRef<[u8]>,
) {
    text.push(b'[');
    text.extend(section.as_bytes());
    if let Some(subsection) = subsection {
        text.push(b' ');
        add_quoted(text, subsection.as_bytes());
    }
    text.extend(format!("]\n\t{key} = ").as_bytes());
    add_quoted(text, value.as_ref());
    text.push(b'\n');
}

fn add_quoted(text: &mut Vec<u8>, value: &[u8]) {
    text.push(b'"');
    for &byte in value {
        match byte {
            b'"' | b'\\' => text.extend([b'\\', byte]),
            b'\n' => text.extend(b"\\n"),
            _ => text.push(byte),
        }
    }
    text.push(b'"');
}
