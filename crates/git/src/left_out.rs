//! What a child does to ignored files and to copies. It never lands, so it is named and kept.
//!
//! Ordinary build output is kept too, until so much of it is there that one more would only fill
//! the disk. From then on it is neither named nor kept.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::authorship::Authorship;
use crate::context::Context;
use crate::error::{At, Result};
use crate::stamp::Moment;
use crate::{caches, files};

const BUILD_DIRECTORIES: [&str; 16] = [
    "build",
    "_build",
    ".build",
    "dist",
    "dist-newstyle",
    "out",
    "target",
    "bin",
    "obj",
    "coverage",
    "htmlcov",
    ".next",
    ".nuxt",
    ".svelte-kit",
    ".turbo",
    ".zig-cache",
];
const BUILD_EXTENSIONS: [&str; 9] = ["o", "a", "so", "obj", "class", "jar", "pyc", "rlib", "wasm"];
/// So many tasks' output of one name is kept, however large it is.
const BUILDS_KEPT_MIN: usize = 3;
/// More is kept while as many builds as are kept, at this one's size, come to no more than this.
const BUILD_BYTES_MAX: u64 = 256 << 20;

#[derive(Clone)]
pub struct LeftOut {
    /// From the top. A directory's ends in a slash.
    pub path: PathBuf,
    /// From when the files there are the child's.
    pub since: Moment,
    /// The child's files there, or the directory itself if all of it is the child's.
    parts: Vec<PathBuf>,
    is_build_output: bool,
}

/// Those of these paths that have something of the child's. `landing` has files that it force-added.
pub fn find(
    context: &Context,
    authorship: &Authorship,
    paths: &[PathBuf],
    landing: &[PathBuf],
    named: &[PathBuf],
) -> Result<Vec<LeftOut>> {
    let mut found = Vec::new();
    let mut build_bytes = 0;
    for path in paths.iter().filter(|path| !authorship.is_in_cache(path)) {
        let mut parts = Vec::new();
        let mut bytes = 0;
        let mut is_whole = true;
        for file in authorship.files_under(path) {
            if !landing.contains(&file.path) && authorship.is_childs(&file.path)? {
                bytes += file.size;
                parts.push(file.path);
            } else {
                is_whole = false;
            }
        }
        if parts.is_empty() {
            continue;
        }
        let is_build_output = is_build_output(authorship.top, path);
        if is_build_output {
            build_bytes += bytes;
        }
        if is_whole && !has_cache(&authorship.top.join(path)) {
            parts = vec![path.components().collect()];
        }
        let since = authorship.since(path);
        found.push(LeftOut { path: path.clone(), since, parts, is_build_output });
    }
    let builds = if build_bytes > 0 { kept_builds(context)? } else { Vec::new() };
    if build_bytes.saturating_mul(builds.len() as u64) > BUILD_BYTES_MAX {
        let named: HashSet<&PathBuf> = named.iter().collect();
        found.retain(|LeftOut { path, is_build_output, .. }| {
            let copies = builds.iter().filter(|build| files::exists(&build.join(path)));
            !is_build_output
                || named.contains(path)
                || copies.take(BUILDS_KEPT_MIN).count() < BUILDS_KEPT_MIN
        });
    }
    Ok(found)
}

/// Moves them from `top` to the same paths under `to`. What has been moved already is skipped.
pub fn keep(context: &Context, top: &Path, left_out: &[LeftOut], to: &Path) -> Result<()> {
    if left_out.is_empty() {
        return Ok(());
    }
    files::make_private_directory(to)?;
    for part in left_out.iter().flat_map(|left_out| &left_out.parts) {
        files::rename(&top.join(part), &to.join(part))?;
    }
    if left_out.iter().any(|left_out| left_out.is_build_output) {
        let ledger = ledger(context);
        files::make_directory(&context.registry())?;
        let mut file = File::options().create(true).append(true).open(&ledger).at(&ledger)?;
        file.write_all(format!("{}\n", files::name(to)).as_bytes()).at(&ledger)?;
    }
    files::sync(to)?;
    files::sync(&context.pool.kept())
}

/// Names the directories under `kept` that were given build output from this repository.
fn ledger(context: &Context) -> PathBuf {
    context.registry().join("build-output")
}

/// Those of them that the user has not deleted.
fn kept_builds(context: &Context) -> Result<Vec<PathBuf>> {
    let ledger = files::read_text(&ledger(context))?.unwrap_or_default();
    let names: HashSet<&str> = ledger.lines().collect();
    let mut builds = files::list(&context.pool.kept())?;
    builds.retain(|build| names.contains(files::name(build)));
    Ok(builds)
}

fn is_build_output(top: &Path, path: &Path) -> bool {
    if files::is_directory(&top.join(path)) {
        return BUILD_DIRECTORIES.iter().any(|name| path.ends_with(name));
    }
    let mut magic = [0; 4];
    let is_program = top.join(path).is_file()
        && File::open(top.join(path)).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == *b"\x7fELF";
    is_program
        || BUILD_EXTENSIONS.iter().any(|extension| path.extension() == Some(extension.as_ref()))
}

fn has_cache(path: &Path) -> bool {
    let mut entries =
        WalkDir::new(path).follow_root_links(false).into_iter().filter_map(Result::ok);
    entries.any(|entry| entry.file_type().is_dir() && caches::is_cache(entry.path()))
}
