//! Three-way merges of commits, in one way for every version of git.
//!
//! `merge-recursive` needs a git directory and a work tree, and gets throwaway ones. The work tree
//! starts with only the attributes. Where a merge driver may run a script of the project's, it is a
//! whole checkout from the pool.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::context::Context;
use crate::data::ConflictKind;
use crate::error::Result;
use crate::executor::Executor;
use crate::index::Index;
use crate::objects::Object;
use crate::pool::{Role, Slot};
use crate::private_git::Layout;
use crate::scratch::Scratch;
use crate::work_tree::WorkTree;
use crate::{conflicts, files, git};

const LFS_POINTER: &str = "version https://git-lfs";

pub struct Merger<'a> {
    context: &'a Context,
    /// Where new objects go.
    objects: PathBuf,
    room: Option<Room>,
}

struct Room {
    tree: WorkTree,
    /// The tree that the index has, after a clean merge.
    holds: Option<String>,
    slot: Option<Slot>,
    scratch: Scratch,
}

pub struct Sides<'a> {
    pub base: &'a str,
    pub ours: &'a str,
    pub our_tree: &'a str,
    pub theirs: &'a str,
}

pub struct Merged {
    /// It has markers where there are conflicts.
    pub tree: String,
    pub conflicts: Vec<(PathBuf, ConflictKind)>,
}

impl<'a> Merger<'a> {
    pub fn new(context: &'a Context, objects: &Path) -> Self {
        Self { context, objects: objects.into(), room: None }
    }

    pub fn merge(&mut self, x: &dyn Executor, sides: &Sides) -> Result<Merged> {
        let mut room = match self.room.take() {
            Some(room) => room,
            None => self.make_room(sides.base)?,
        };
        if room.holds.take().as_deref() != Some(sides.our_tree) {
            self.load(x, &room, sides.our_tree)?;
        }
        let git = room.tree.git.clone();
        let git = git.variable(&format!("GITHEAD_{}", sides.ours), conflicts::OURS);
        let git = git.variable(&format!("GITHEAD_{}", sides.theirs), conflicts::THEIRS);
        let command =
            git.command("merge-recursive").args([sides.base, "--", sides.ours, sides.theirs]);
        let mut conflicts = Vec::new();
        if !command.run_allowing_one(x)?.status.success() {
            conflicts = settle(x, &room.tree, sides.base)?;
        }
        let tree = room.tree.write_tree(x)?;
        room.holds = conflicts.is_empty().then(|| tree.clone());
        self.room = Some(room);
        Ok(Merged { tree, conflicts })
    }

    fn make_room(&self, commit: &str) -> Result<Room> {
        let context = self.context;
        let scratch = Scratch::new(&context.pool.scratch())?;
        let git_directory = scratch.path().join("git");
        context.template().write(&git_directory, &Layout { commit, ..Layout::default() })?;
        let has_drivers = !context.config.all("merge", "driver").is_empty();
        let slot = has_drivers
            .then(|| context.pool.claim(context.idle_record(Role::Check)))
            .transpose()?;
        let top = slot.as_ref().map_or(scratch.path().join("tree"), Slot::top);
        let git = context.git_in(&git_directory).variable("GIT_OBJECT_DIRECTORY", &self.objects);
        let git = git.variable("GIT_LFS_SKIP_SMUDGE", "1").setting("merge.verbosity=2");
        let tree = WorkTree::new(&git, &top, &scratch.path().join("index"));
        Ok(Room { tree, holds: None, slot, scratch })
    }

    fn load(&self, x: &dyn Executor, room: &Room, tree: &str) -> Result<()> {
        if let Some(slot) = &room.slot {
            let mut checkout = self.context.work_tree(&slot.top(), &slot.index());
            checkout.git = checkout.git.borrowing(&self.objects);
            checkout.reset(x, tree, &self.context.caches)?;
            room.tree.unlock_index()?;
            return files::copy_index(&checkout.index, &room.tree.index);
        }
        let top = room.scratch.path().join("tree");
        files::remove(&top)?;
        files::make_directory(&top)?;
        room.tree.read_tree(x, tree)?;
        // Newer versions look for the merge attributes only on disk.
        let list = room.tree.git.command("ls-files").args(["-z", ":(glob)**/.gitattributes"]);
        room.tree.restore(x, &list.paths(x)?)
    }
}

/// Gives each conflicted path one entry in the index, and says what kind of conflict it has.
fn settle(x: &dyn Executor, tree: &WorkTree, like: &str) -> Result<Vec<(PathBuf, ConflictKind)>> {
    let index = tree.read_index(x)?;
    let mut sides: BTreeMap<&Path, [Option<Object>; 4]> = BTreeMap::new();
    for entry in index.entries().filter(|entry| entry.stage > 0) {
        sides.entry(entry.path).or_default()[usize::from(entry.stage)] = Some(entry.object());
    }
    let mut conflicts = Vec::new();
    let mut entries = Vec::new();
    let mut marked = Vec::new();
    for (path, [_, _, ours, theirs]) in sides {
        entries.push((path.to_owned(), None));
        let (kind, object) = match (ours, theirs) {
            (Some(ours), Some(_)) if ours.is_file() && is_marked(&tree.top.join(path))? => {
                conflicts.push((path.to_owned(), ConflictKind::Marked));
                marked.push(path.to_owned());
                entries.push((path.to_owned(), Some(ours)));
                continue;
            }
            (Some(ours), Some(_)) => (ConflictKind::Binary, ours),
            (Some(ours), None) => (ConflictKind::DeletedByThem, ours),
            (None, Some(theirs)) => (ConflictKind::DeletedByUs, theirs),
            (None, None) => continue,
        };
        let path = beside_directory(&index, path, kind);
        conflicts.push((path.clone(), kind));
        entries.push((path, Some(object)));
    }
    tree.set_entries(x, &entries, like)?;
    tree.add(x, &marked)?;
    Ok(conflicts)
}

/// Markers in an LFS pointer would be in no file that the child sees.
fn is_marked(path: &Path) -> Result<bool> {
    let contents = files::read(path)?.unwrap_or_default();
    let mut first_lines = contents.split(|&byte| byte == b'\n').take(2);
    let is_pointer = first_lines.any(|line| line.starts_with(LFS_POINTER.as_bytes()));
    Ok(!is_pointer && conflicts::has_markers(&contents))
}

/// Where the other side has made a directory of a file, the file goes beside it.
fn beside_directory(index: &Index, path: &Path, kind: ConflictKind) -> PathBuf {
    if !index.entries().any(|entry| entry.path != path && entry.path.starts_with(path)) {
        return path.into();
    }
    let side = if kind == ConflictKind::DeletedByUs { conflicts::THEIRS } else { conflicts::OURS };
    let mut name = git::with_path("", path);
    name.push(format!("~{side}"));
    name.into()
}
