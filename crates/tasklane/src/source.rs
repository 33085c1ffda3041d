//! Where a plan comes from, and the name by which the list knows it.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use tasklane_client::{project_list, project_root};
use tasklane_core::{Error, Text, fingerprint, id_from};
use tasklane_plans::File;

use crate::context::{Context, read_text};
use crate::exit::Result;

/// Where tools keep their tasks, from the directory that a person would name.
const USUAL_FILES: [&str; 4] = ["tasks.json", "tasks/tasks.json", "issues.jsonl", "tasks.md"];
/// File names that say less than their directory's does.
const USUAL_STEMS: [&str; 4] = ["tasks", "todo", "plan", "issues"];

pub struct Source {
    pub files: Vec<File>,
    /// What the plan's tasks have as their `source`.
    pub name: Text,
    /// A word for the plan.
    pub prefix: Text,
}

impl Source {
    /// Text that has no file is known by its content.
    pub fn text(label: &str, text: String) -> Self {
        let name = format!("{label}:{:016x}", fingerprint(&text)).into();
        Self { files: vec![File::new(label, text)], name, prefix: label.into() }
    }

    pub fn path(context: &Context, path: &Path) -> Result<Self> {
        if path == "-" {
            return Ok(Self::text("stdin", read_text(path)?));
        }
        let usual = USUAL_FILES.iter().map(|name| path.join(name)).find(|file| file.is_file());
        let path = usual.as_deref().unwrap_or(path);
        let paths = if path.is_dir() { json_files(path)? } else { vec![path.into()] };
        let read = |path: &PathBuf| Ok(File::new(path.to_string_lossy(), read_text(path)?));
        let files = paths.iter().map(read).collect::<Result<Vec<File>>>()?;
        let Ok(whole) = path.canonicalize() else {
            // A pipe, as from `<(command)`.
            return Ok(Self::text("stdin", files.iter().map(File::text).collect()));
        };
        Ok(Self {
            files,
            name: name(context, &whole).to_string_lossy().into(),
            prefix: prefix(&whole),
        })
    }

    /// Stands for the repository that the plan is in. Text is in the one that the user is in.
    pub fn project(&self) -> Result<Text> {
        match Self::project_of(&self.name) {
            Some(project) => Ok(project),
            None => Ok(project_list(&std::env::current_dir()?)),
        }
    }

    /// The same for a task's `source`, if that is a path in some repository.
    pub fn project_of(name: &str) -> Option<Text> {
        let directory = Path::new(name).parent().filter(|directory| directory.is_absolute())?;
        let root = project_root(directory);
        root.join(".git").exists().then(|| project_list(root))
    }

    /// The file that a task's `source` names.
    pub fn locate(name: &str) -> Result<PathBuf> {
        Ok(project_root(&std::env::current_dir()?).join(name))
    }
}

/// From the top of the worktree, so that a plan is the same plan in all of them.
fn name<'a>(context: &Context, whole: &'a Path) -> &'a Path {
    let root = project_root(whole.parent().unwrap_or(whole));
    whole.strip_prefix(root).ok().filter(|_| project_list(root) == context.list).unwrap_or(whole)
}

fn prefix(whole: &Path) -> Text {
    let mut stems =
        whole.ancestors().filter_map(|path| id_from(&path.file_stem()?.to_string_lossy()));
    let telling = stems.find(|stem| !USUAL_STEMS.contains(&stem.to_lowercase().as_str()));
    telling.map_or("plan".into(), |stem| stem.chars().take(40).collect())
}

fn json_files(directory: &Path) -> Result<Vec<PathBuf>> {
    let boards = Some(directory.join("graph.todos")).filter(|boards| boards.is_dir());
    let paths: Vec<PathBuf> = boards
        .as_deref()
        .unwrap_or(directory)
        .read_dir()?
        .map_ok(|entry| entry.path())
        .try_collect()?;
    let is_json = |path: &PathBuf| {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
    };
    let paths = paths.into_iter().filter(is_json).sorted().collect_vec();
    if paths.is_empty() {
        let message = format!(
            "{} has no plan: no tasks.md, tasks.json, issues.jsonl or other JSON",
            directory.display()
        );
        return Err(Error::invalid(message, "Name the plan's own file.").into());
    }
    Ok(paths)
}
