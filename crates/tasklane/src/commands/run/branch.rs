//! The branch on which a list's results land, unless `--branch` names one.

use std::io::Write;
use std::path::PathBuf;

use tasklane_runner::slug;

use crate::context::Context;
use crate::exit::Result;

/// A list keeps its branch when it is renamed, as its later tasks build on what is there.
pub fn usual(context: &mut Context) -> Result<String> {
    if let Some(file) = file(context)?.filter(|file| file.exists()) {
        return Ok(std::fs::read_to_string(file)?);
    }
    let is_plain = context.list.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    let name = match (context.is_list_named, is_plain) {
        (false, _) => "work".into(),
        (true, true) => context.list.to_string(),
        (true, false) => slug(&context.list, &context.list),
    };
    Ok(format!("tasklane/{name}"))
}

pub fn remember(context: &mut Context, branch: &str) -> Result {
    let Some(file) = file(context)?.filter(|file| !file.exists()) else { return Ok(()) };
    let directory = file.parent().expect("it is in the state directory");
    std::fs::create_dir_all(directory)?;
    let mut new = tempfile::NamedTempFile::new_in(directory)?;
    new.write_all(branch.as_bytes())?;
    new.as_file().sync_all()?;
    new.persist(file).map_err(|error| error.error)?;
    Ok(())
}

/// `None` until there is a list.
fn file(context: &mut Context) -> Result<Option<PathBuf>> {
    let identity = context.describe(None)?.and_then(|list| list.identity);
    Ok(identity.map(|identity| context.paths.state.join("branches").join(slug("list", &identity))))
}
