//! What the environment says when this command runs in a runner's child.

use std::path::Path;

use tasklane_client::Paths;
use tasklane_core::Text;
use tasklane_core::protocol::Scope;

use crate::options::variable;

/// The scope of a child whose work is checked.
pub fn scope(paths: &Paths) -> Option<Scope> {
    variable("TASKLANE_CHECKED")?;
    // The child's tests may run a daemon of their own, which the runner has no say over.
    if variable("TASKLANE_BRIEF").is_some_and(|brief| paths.is_apart_from(Path::new(&brief))) {
        return None;
    }
    let runs: Vec<Text> = variable("TASKLANE_RUN").into_iter().collect();
    Some(Scope { list: variable("TASKLANE_LIST"), runs: Some(runs), ..Scope::default() })
}

/// What a child is told when its scope refuses something.
pub fn hint() -> String {
    let task = variable("TASKLANE_TASK").unwrap_or("one task".into());
    format!(
        "This process was started for {task}. Report on it with `tasklane done`, `tasklane fail` or \
         `tasklane hold`, with no id and no `force`. `tasklane add` notes further work."
    )
}
