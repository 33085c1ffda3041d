//! Which ignored directories are caches: they stay from task to task, and are nobody's work.

use std::path::Path;

use crate::files;

/// The directories of package managers.
const NAMES: [&str; 14] = [
    "node_modules",
    "bower_components",
    ".pnpm-store",
    ".yarn/cache",
    ".yarn/unplugged",
    "vendor/bundle",
    "Pods",
    ".gradle",
    ".tox",
    ".nox",
    ".terraform",
    ".dart_tool",
    ".stack-work",
    "elm-stuff",
];

/// What marks a tagged cache, a virtual environment, a conda environment or Composer's packages.
const MARKERS: [&str; 4] = ["CACHEDIR.TAG", "pyvenv.cfg", "conda-meta", "composer"];

pub fn has_cache_name(directory: &Path) -> bool {
    NAMES.iter().any(|name| directory.ends_with(name))
}

/// Whether an entry of this name makes its directory a cache.
pub fn is_marker(directory: &Path, name: &str) -> bool {
    MARKERS.contains(&name) && (name != "composer" || directory.ends_with("vendor"))
}

/// `directory` is absolute.
pub fn is_cache(directory: &Path) -> bool {
    let is_marked =
        |name: &&str| is_marker(directory, name) && files::exists(&directory.join(name));
    has_cache_name(directory) || MARKERS.iter().any(is_marked)
}

/// Neither work nor worth sparing. Python would take stale bytecode for a file of the same second.
pub fn is_litter(path: &Path) -> bool {
    path.ends_with("__pycache__") || path.ends_with(".DS_Store")
}
