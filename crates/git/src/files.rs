//! File operations that cope with what a child leaves, and with a crash.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{At, Result};

/// Follows no link. `None` if nothing is there.
pub fn metadata(path: &Path) -> Result<Option<Metadata>> {
    absent_as_none(path.symlink_metadata()).at(path)
}

pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// A link to a directory is not one.
pub fn is_directory(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|file| file.is_dir())
}

/// Whether all that leads from `top` to `path` is a real directory, or is yet to be made.
pub fn has_plain_parents(top: &Path, path: &Path) -> bool {
    let parents = path.ancestors().skip(1).filter(|parent| !parent.as_os_str().is_empty());
    parents.map(|parent| top.join(parent)).all(|parent| is_directory(&parent) || !exists(&parent))
}

/// `None` unless it is a regular file, as a FIFO would block for ever.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match absent_as_none(path.metadata()).at(path)? {
        Some(file) if file.is_file() => absent_as_none(fs::read(path)).at(path),
        _ => Ok(None),
    }
}

pub fn read_text(path: &Path) -> Result<Option<String>> {
    Ok(read(path)?.map(|bytes| String::from_utf8_lossy(&bytes).into()))
}

/// `None` if the file is absent or damaged.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    Ok(read(path)?.and_then(|json| serde_json::from_slice(&json).ok()))
}

/// The paths in a directory, in order. One that is absent has none.
pub fn list(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in absent_as_none(directory.read_dir()).at(directory)?.into_iter().flatten() {
        paths.push(entry.at(directory)?.path());
    }
    paths.sort();
    Ok(paths)
}

/// Empty if the name is not UTF-8, as none of ours is.
pub fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub fn make_directory(path: &Path) -> Result<()> {
    fs::create_dir_all(path).at(path)
}

/// For a directory that may come to hold secrets.
pub fn make_private_directory(path: &Path) -> Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path).at(path)
}

fn make_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), make_directory)
}

pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    make_parent(path)?;
    fs::write(path, contents).at(path)
}

/// Replaces a file atomically, and durably. The caller holds a lock that covers it.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let directory = path.parent().unwrap_or(path);
    if !exists(directory) {
        make_directory(directory)?;
        sync(directory.parent().unwrap_or(directory))?;
    }
    let temporary = path.with_added_extension("new");
    let json = serde_json::to_vec(value).map_err(io::Error::other).at(path)?;
    let mut file = File::create(&temporary).at(path)?;
    file.write_all(&json).at(path)?;
    file.sync_all().at(path)?;
    fs::rename(&temporary, path).at(path)?;
    sync(directory)
}

/// Syncs a file or a directory, if it is there.
pub fn sync(path: &Path) -> Result<()> {
    match absent_as_none(File::open(path)).at(path)? {
        Some(file) => file.sync_all().at(path),
        None => Ok(()),
    }
}

/// Gives the owner these permissions, if any is missing.
pub fn allow(path: &Path, file: &Metadata, bits: u32) -> Result<()> {
    let mode = file.permissions().mode();
    if file.is_symlink() || mode & bits == bits {
        return Ok(());
    }
    fs::set_permissions(path, Permissions::from_mode(mode | bits)).at(path)
}

/// Removes whatever is there, read-only or not. It follows no link.
pub fn remove(path: &Path) -> Result<()> {
    let Some(file) = metadata(path)? else { return Ok(()) };
    if !file.is_dir() {
        return absent_as_none(fs::remove_file(path)).map(drop).at(path);
    }
    if fs::remove_dir_all(path).is_ok() {
        return Ok(());
    }
    allow(path, &file, 0o700)?;
    for entry in list(path)? {
        remove(&entry)?;
    }
    absent_as_none(fs::remove_dir(path)).map(drop).at(path)
}

/// Moves whatever is there, if anything is.
pub fn rename(from: &Path, to: &Path) -> Result<()> {
    let Some(file) = metadata(from)? else { return Ok(()) };
    make_parent(to)?;
    if file.is_dir() {
        allow(from, &file, 0o700)?;
    }
    match fs::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            copy_tree(from, to)?;
            remove(from)
        }
        result => result.at(from),
    }
}

/// Copies links as links, and skips what holds no data.
pub fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    let Some(file) = metadata(from)? else { return Ok(()) };
    if file.is_dir() {
        make_directory(to)?;
        for entry in list(from)? {
            copy_tree(&entry, &to.join(entry.file_name().unwrap_or_default()))?;
        }
    } else if file.is_symlink() {
        remove(to)?;
        symlink(from.read_link().at(from)?, to).at(to)?;
    } else if file.is_file() {
        copy(from, to)?;
    }
    Ok(())
}

/// Copies a file's contents and mode, in place of whatever is at `to`.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    make_parent(to)?;
    remove(to)?;
    fs::copy(from, to).map(drop).at(from)
}

/// Git compares files' times with the index's own, to know which entries it cannot trust.
pub fn copy_index(from: &Path, to: &Path) -> Result<()> {
    copy(from, to)?;
    let modified = from.metadata().and_then(|file| file.modified()).at(from)?;
    File::open(to).and_then(|file| file.set_modified(modified)).at(to)
}

/// Resolves `.` and `..` without looking at the disk. `None` if a relative path leads out.
pub fn normalize(path: &Path) -> Option<PathBuf> {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if !normal.pop() => return None,
            Component::ParentDir => {}
            other => normal.push(other),
        }
    }
    Some(normal)
}

fn absent_as_none<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
