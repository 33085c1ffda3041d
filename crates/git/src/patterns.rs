//! The paths that `--protect` and `--cache` name.

use std::ffi::OsString;
use std::path::Path;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::error::{Error, Result};
use crate::files;

/// As in `.gitignore`, a name with no slash matches at any depth, and a directory covers all in it.
/// Any other pattern starts from where the user is.
#[derive(Clone, Default)]
pub struct Patterns {
    globs: GlobSet,
}

impl Patterns {
    /// `prefix` leads from `top` to where the user is.
    pub fn new(patterns: &[OsString], top: &Path, prefix: &Path) -> Result<Self> {
        let mut globs = GlobSetBuilder::new();
        let bad =
            |pattern: &str, reason: String| Error::BadPattern { pattern: pattern.into(), reason };
        for pattern in patterns {
            let pattern = pattern.to_string_lossy();
            // A name such as `[id].tsx` is both a glob and a file, so each reading is tried.
            let mut errors = Vec::new();
            for reading in [pattern.to_string(), globset::escape(&pattern)] {
                let glob = from_top(&reading, top, prefix)
                    .ok_or_else(|| bad(&pattern, "it leads out of the checkout".into()))?;
                match GlobBuilder::new(&glob).literal_separator(true).build() {
                    Ok(glob) => _ = globs.add(glob),
                    Err(error) => errors.push(error.kind().to_string()),
                }
            }
            if errors.len() == 2 {
                return Err(bad(&pattern, errors.remove(0)));
            }
        }
        let globs = globs.build().map_err(|error| bad("", error.to_string()))?;
        Ok(Self { globs })
    }

    pub fn is_empty(&self) -> bool {
        self.globs.is_empty()
    }

    /// Whether a pattern matches this path from the top, or a directory that it is in.
    pub fn covers(&self, path: &Path) -> bool {
        !self.globs.is_empty()
            && path.components().as_path().ancestors().any(|path| self.globs.is_match(path))
    }
}

fn from_top(pattern: &str, top: &Path, prefix: &Path) -> Option<String> {
    let name = pattern.trim_end_matches('/');
    if !name.contains('/') && !matches!(name, "" | "." | "..") {
        return Some(format!("**/{name}"));
    }
    let path = match Path::new(pattern).strip_prefix(top) {
        Ok(inside) => inside.to_owned(),
        Err(_) if Path::new(pattern).is_absolute() && Path::new(pattern).exists() => return None,
        Err(_) if pattern.starts_with('/') => pattern.trim_start_matches('/').into(),
        Err(_) => Path::new(&globset::escape(&prefix.to_string_lossy())).join(pattern),
    };
    let path = files::normalize(&path)?.to_string_lossy().into_owned();
    Some(if path.is_empty() { "**".into() } else { path })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_read_as_in_gitignore_from_where_the_user_is() {
        for (pattern, path, expected) in [
            ("*.lock", "other/deep/a.lock", true),
            ("ci", "app/ci/run", true),
            ("ci/", "ci/run", true),
            ("ci", "app/city", false),
            ("ci/*.sh", "app/ci/a.sh", true),
            ("ci/*.sh", "ci/a.sh", false),
            ("ci/*.sh", "app/ci/deep/a.sh", false),
            ("./Makefile", "app/lib/Makefile", false),
            ("../LICENSE", "LICENSE", true),
            ("/work/docs", "docs/a.md", true),
            ("/LICENSE-NOT-ON-DISK", "LICENSE-NOT-ON-DISK", true),
            (".", "app/a", true),
            (".", "b", false),
            ("pages/[id].tsx", "app/pages/[id].tsx", true),
        ] {
            let patterns = Patterns::new(&[pattern.into()], Path::new("/work"), Path::new("app"));
            assert_eq!(patterns.unwrap().covers(Path::new(path)), expected, "{pattern} {path}");
        }
    }

    #[test]
    fn a_pattern_that_leads_out_is_refused() {
        assert!(Patterns::new(&["../../x".into()], Path::new("/work"), Path::new("app")).is_err());
    }
}
