//! Puts tasklane into an agent host's configuration, and takes it out again.
//!
//! `hosts` says what each host needs. `json` and `toml` make that so in a file's text, and leave the
//! rest of it as it was.

mod hosts;
mod json;
mod toml;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::exit::io_hint;
use tasklane_client::Paths;
use tasklane_core::{Error, Result};

pub use hosts::{Host, Launch, Scope};

/// What one file must hold.
pub struct Need {
    pub path: PathBuf,
    content: Content,
}

enum Content {
    Json(Vec<json::Entry>),
    /// The keys of `mcp_servers.tasklane`.
    Toml(serde_json::Value),
    /// The file is ours.
    Whole(String),
}

/// The objects and arrays that were there, and empty, before we wrote in them. They stay when we go.
type Vacancies = Vec<String>;

pub struct Change {
    pub path: PathBuf,
    /// `None` for no file.
    pub before: Option<String>,
    pub after: Option<String>,
    pub is_ours: bool,
    vacancies: Vacancies,
}

impl Need {
    pub fn change(&self, paths: &Paths, remove: bool) -> Result<Change> {
        let refuse = |why: String| {
            let message = format!("cannot use {}: {why}", self.path.display());
            Error::invalid(
                message,
                "Correct that in the file, or move the file away, and run this again. Nothing was changed.",
            )
        };
        let before = match std::fs::read_to_string(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => {
                let message = format!("cannot read {}: {error}", self.path.display());
                let hint = format!("{} Nothing was changed.", io_hint(&error));
                return Err(Error::invalid(message, hint));
            }
            Ok(text) => Some(text),
        };
        let mut vacancies = remembered(paths).remove(&self.path).unwrap_or_default();
        let after = match &before {
            None if remove => None,
            None => self.edit("", remove, &mut Vec::new()).map_err(refuse)?,
            Some(text) => {
                let style = Style::of(text);
                let plain = style.strip(text);
                if plain.trim().is_empty() && !remove {
                    vacancies.push(BLANK.into());
                }
                let edited = self.edit(&plain, remove, &mut vacancies).map_err(refuse)?;
                // A link is the user's, and so is the file behind it.
                let is_json = matches!(self.content, Content::Json(_));
                let emptied =
                    self.path.is_symlink().then(|| if is_json { "{}\n" } else { "" }.into());
                let blank =
                    vacancies.iter().any(|place| place == BLANK).then(String::new).or(emptied);
                edited
                    .or(blank)
                    .map(|edited| if edited == plain { text.clone() } else { style.apply(&edited) })
            }
        };
        let (path, is_ours) = (self.path.clone(), matches!(self.content, Content::Whole(_)));
        Ok(Change {
            path,
            before,
            after,
            is_ours,
            vacancies: if remove { Vec::new() } else { vacancies },
        })
    }

    /// `None` if the file is left with nothing.
    fn edit(
        &self,
        text: &str,
        remove: bool,
        vacancies: &mut Vacancies,
    ) -> Result<Option<String>, String> {
        match (&self.content, remove) {
            (Content::Json(entries), false) => json::add(text, entries, vacancies).map(Some),
            (Content::Json(entries), true) => json::remove(text, entries, vacancies),
            (Content::Toml(keys), false) => toml::add(text, keys).map(Some),
            (Content::Toml(_), true) => toml::remove(text),
            (Content::Whole(whole), _) => Ok((!remove).then(|| whole.clone())),
        }
    }
}

/// Among a file's vacancies, the file itself.
const BLANK: &str = "(blank)";

impl Change {
    pub fn is_needed(&self) -> bool {
        self.before != self.after
    }

    /// Removes the directories within the scope that the change has left empty.
    pub fn tidy(&self, scope: &Scope) {
        let (Scope::User(top) | Scope::Project(top)) = scope;
        let is_within = |above: &&Path| above.starts_with(top) && above != top;
        _ = self.path.ancestors().skip(1).take_while(is_within).try_for_each(std::fs::remove_dir);
    }

    pub fn apply(&self, paths: &Paths) -> Result<()> {
        paths.create_state()?;
        let mut all = remembered(paths);
        all.insert(self.path.clone(), self.vacancies.clone());
        all.retain(|_, vacancies| !vacancies.is_empty());
        let written = match &self.after {
            Some(text) => replace(&self.path, text),
            None => std::fs::remove_file(&self.path),
        };
        written.and_then(|()| replace(&memory(paths), &serde_json::json!(all).to_string())).map_err(
            |error| {
                let message = format!("cannot write {}: {error}", self.path.display());
                Error::invalid(
                    message,
                    format!("{} The next `setup` goes on from here.", io_hint(&error)),
                )
            },
        )
    }
}

fn memory(paths: &Paths) -> PathBuf {
    paths.state.join("setup.json")
}

fn remembered(paths: &Paths) -> BTreeMap<PathBuf, Vacancies> {
    let json = std::fs::read(memory(paths)).unwrap_or_default();
    serde_json::from_slice(&json).unwrap_or_default()
}

/// All at once, as the host may be reading. A link stays a link, and the file keeps its mode.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let target =
        path.read_link().map_or(path.into(), |target| path.with_file_name("").join(target));
    let path = path.canonicalize().unwrap_or(target);
    let directory = path.parent().unwrap_or(Path::new("."));
    std::fs::create_dir_all(directory)?;
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    if let Ok(old) = path.metadata() {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}

/// How a file was saved, which editing must not change.
struct Style {
    has_bom: bool,
    has_crlf: bool,
    ends_bare: bool,
}

impl Style {
    fn of(text: &str) -> Self {
        Self {
            has_bom: text.starts_with('\u{feff}'),
            has_crlf: text.contains("\r\n")
                && text.matches('\n').count() == text.matches("\r\n").count(),
            ends_bare: !text.is_empty() && !text.ends_with('\n'),
        }
    }

    fn strip(&self, text: &str) -> String {
        let text = text.trim_start_matches('\u{feff}');
        if self.has_crlf { text.replace("\r\n", "\n") } else { text.into() }
    }

    fn apply(&self, text: &str) -> String {
        let text = if self.ends_bare { text.trim_end_matches('\n') } else { text };
        let text = if self.has_crlf { text.replace('\n', "\r\n") } else { text.into() };
        if self.has_bom { format!("\u{feff}{text}") } else { text }
    }
}
