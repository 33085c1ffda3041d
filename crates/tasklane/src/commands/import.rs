use std::path::{Path, PathBuf};

use tasklane_core::Error;
use tasklane_core::protocol::{Find, Replace};

use crate::context::{Context, read_text};
use crate::exit::Result;
use crate::words;

/// Turn a Markdown checklist into tasks
#[derive(clap::Args)]
pub struct Args {
    /// The plan
    file: PathBuf,
}

pub fn run(context: &mut Context, Args { file }: Args) -> Result {
    import(context, &file)
}

pub fn import(context: &mut Context, file: &Path) -> Result {
    let plan = tasklane_plans::read(&read_text(file)?)?;
    let source = Some(file.canonicalize()?.to_string_lossy().into());
    if context.describe(None)?.is_some_and(|list| list.counts.total() > 0)
        && context.find(Find { source: source.clone(), ..Find::default() }, 1)?.0.is_empty()
    {
        return Err(Error::conflict("the list holds another plan", "Choose another list with `--list`.").into());
    }
    let replace = Replace { tasks: plan.tasks, goal: plan.goal, phases: Some(plan.phases), source, ..Replace::default() };
    let imported = context.change(&replace)?;
    context.say(&format!("The plan has {}.", words::count(imported.ids.len(), "task")))
}
