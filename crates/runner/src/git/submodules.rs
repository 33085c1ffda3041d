//! Work inside a submodule, which exists nowhere but in its worktree.

use tasklane_core::Result;

use super::Worktree;

/// What the first set-up left in them, which is nobody's work.
const SET_UP: &str = "tasklane-submodules";
const GITLINK: &[u8] = b"160000";

impl Worktree<'_> {
    pub fn has_submodule_work(&self) -> Result<bool> {
        let unshared = self.unshared_in_submodules()?;
        if unshared.is_empty() {
            return Ok(false);
        }
        let set_up: Vec<String> = self.read_note(SET_UP)?.unwrap_or_default();
        Ok(unshared.iter().any(|line| !set_up.contains(line)))
    }

    pub(super) fn note_submodules(&self) -> Result<()> {
        if self.has_submodules() && self.read_note::<Vec<String>>(SET_UP)?.is_none() {
            self.write_note(SET_UP, &self.unshared_in_submodules()?)?;
        }
        Ok(())
    }

    fn has_submodules(&self) -> bool {
        self.top().join(".gitmodules").exists()
    }

    /// A line for each changed file, and for each commit that has not been pushed.
    fn unshared_in_submodules(&self) -> Result<Vec<String>> {
        if !self.has_submodules() {
            return Ok(Vec::new());
        }
        let unshared = r#"{ git status --porcelain; git rev-list --max-count=1 HEAD --not --remotes --tags; } |
            while read -r line; do echo "$displaypath $line"; done"#;
        let lines = self.git.text(&["submodule", "--quiet", "foreach", "--recursive", unshared])?;
        // git sees nothing that is written into a submodule which is not checked out.
        let absent = self
            .index_entries("--stage")?
            .into_iter()
            .filter(|(mode, _, path)| mode == GITLINK && !self.is_submodule(path));
        let unseen =
            absent.flat_map(|(_, _, path)| self.top().join(path).read_dir()).flatten().flatten();
        Ok(lines
            .lines()
            .map(String::from)
            .chain(unseen.map(|file| file.path().display().to_string()))
            .collect())
    }
}
