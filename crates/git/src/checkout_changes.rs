//! What has changed in the user's own checkout. A child that was given an absolute path may work there.

use std::path::PathBuf;

use crate::error::Result;
use crate::executor::Executor;
use crate::git;
use crate::lease::Lease;
use crate::stamp::Moment;

/// It goes by the files' times, so it sees what the child went on to commit, and costs the start nothing.
pub fn since_set_up(x: &dyn Executor, lease: &Lease) -> Result<Vec<PathBuf>> {
    let context = &lease.context;
    let since = lease.holding.set_up.ended;
    let options = ["-z", "-t", "--cached", "--others", "--exclude-standard"];
    let mut list = context.git.command("ls-files").args(options);
    let state = context.pool.state.strip_prefix(&context.top).ok();
    if let Some(state) = state.filter(|state| !state.as_os_str().is_empty()) {
        list = list.arg("--").arg(git::with_path(":(exclude,literal)", state));
    }
    let mut changed = Vec::new();
    // An `S` marks what a sparse checkout leaves out.
    for entry in git::fields(&list.run(x)?).filter(|entry| !entry.starts_with(b"S ")) {
        let path = git::path(entry.get(2..).unwrap_or_default());
        let absolute = context.top.join(&path);
        // For a deleted file, the directory has the time.
        let nearest = absolute.ancestors().find_map(|path| path.symlink_metadata().ok());
        let is_newer = nearest.is_some_and(|file| Moment::of(&file) >= since);
        if is_newer && !absolute.is_dir() && !lease.holding.furnishings.plans.contains(&path) {
            changed.push(path);
        }
    }
    changed.sort();
    changed.dedup();
    Ok(changed)
}
