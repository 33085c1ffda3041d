//! The runs that a person has claimed at a terminal, kept so that they need not be typed back.

use std::io::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tasklane_core::Text;

use crate::context::{Context, is_person};
use crate::exit::Result;

#[derive(Serialize, Deserialize)]
pub struct Held {
    list: Text,
    pub task: Text,
    pub title: Text,
    pub run: Text,
}

/// One file a run, so that two terminals never write the same one.
fn directory(context: &Context) -> PathBuf {
    context.paths.state.join("claims")
}

pub fn remember(context: &Context, task: Text, title: Text, run: Text) -> Result {
    all(context).iter().filter(|old| old.task == task).for_each(|old| forget(context, &old.run));
    context.paths.create_state()?;
    std::fs::create_dir_all(directory(context))?;
    let mut file = std::fs::File::create(directory(context).join(&*run))?;
    Ok(write!(
        file,
        "{}",
        serde_json::json!(Held { list: context.list.clone(), task, title, run })
    )?)
}

/// Those of this list. A script or an agent gets none: they are not its own.
pub fn all(context: &Context) -> Vec<Held> {
    let files =
        is_person().then(|| directory(context).read_dir().ok()).flatten().into_iter().flatten();
    let held = files.filter_map(|file| {
        serde_json::from_slice::<Held>(&std::fs::read(file.ok()?.path()).ok()?).ok()
    });
    held.filter(|held| held.list == context.list).collect()
}

pub fn forget(context: &Context, run: &str) {
    _ = std::fs::remove_file(directory(context).join(run));
}
