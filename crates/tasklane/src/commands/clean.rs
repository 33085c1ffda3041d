use std::path::Path;

use itertools::Itertools;
use serde_json::json;
use tasklane_git::Cleaned;
use tasklane_runner::with_git;

use crate::context::Context;
use crate::exit::Result;
use crate::words::{self, count};

/// Free the directories that `run --worktree` keeps for reuse, and list the work that is kept
///
/// It deletes no work that has not landed, and nothing that a runner is using. To remove a list's
/// tasks, see `clear`.
#[derive(clap::Args)]
pub struct Args {
    /// Say what would be freed, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(context: &mut Context, Args { dry_run }: Args) -> Result {
    let paths = &context.paths;
    let limit = Some(context.config.run.timeout.0).filter(|limit| !limit.is_zero());
    let cleaned = with_git(paths, limit, |git| tasklane_git::clean(git, &paths.state, dry_run))?;
    context.say_json(&as_json(&cleaned))?;
    let verb = if dry_run { "Would free" } else { "Freed" };
    context.say(&match cleaned.freed.len() {
        0 => "No directory is idle.".into(),
        freed => {
            format!("{verb} {}, {}.", count(freed, "workspace"), words::size(cleaned.freed_bytes))
        }
    })?;
    let held = cleaned
        .held
        .iter()
        .map(|held| format!("{}  {}", words::line(&held.task), show(&held.directory)));
    let branches = cleaned.branches.iter().flat_map(|kept| {
        kept.branches
            .iter()
            .map(|branch| format!("{}  in {}", words::line(branch), show(&kept.repository)))
    });
    let sections = [
        ("In use by a runner:", cleaned.in_use.iter().map(|path| show(path)).collect_vec()),
        ("Held by tasks that are not finished:", held.collect()),
        ("Kept until you delete it:", cleaned.kept.iter().map(|path| show(path)).collect()),
        ("Branches with work that did not land:", branches.collect()),
    ];
    for (heading, entries) in sections.iter().filter(|(_, entries)| !entries.is_empty()) {
        context.say(&format!("{heading}\n  {}", entries.join("\n  ")))?;
    }
    Ok(())
}

fn as_json(cleaned: &Cleaned) -> serde_json::Value {
    let texts = |paths: &[std::path::PathBuf]| {
        paths.iter().map(|path| path.display().to_string()).collect_vec()
    };
    let held = cleaned.held.iter().map(
        |held| json!({ "task": held.task, "directory": held.directory.display().to_string() }),
    );
    let branches = cleaned.branches.iter();
    let branches = branches.map(|kept| json!({ "repository": kept.repository.display().to_string(), "branches": kept.branches }));
    json!({
        "freed": texts(&cleaned.freed),
        "freed_bytes": cleaned.freed_bytes,
        "in_use": texts(&cleaned.in_use),
        "held": held.collect_vec(),
        "kept": texts(&cleaned.kept),
        "branches": branches.collect_vec(),
    })
}

fn show(path: &Path) -> String {
    words::line(&path.to_string_lossy())
}
