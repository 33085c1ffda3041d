//! Submodules. Git sees nothing in them from above, so each is filled and inspected by itself.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::child_git::ChildGit;
use crate::config::{self, Config};
use crate::context::{self, Context};
use crate::error::Result;
use crate::executor::Executor;
use crate::holding::Submodule;
use crate::index::Index;
use crate::private_git::{Layout, Template};
use crate::work_tree::{Listing, WorkTree};
use crate::{files, git, objects};

/// The submodules of one directory.
pub struct Submodules<'a> {
    pub context: &'a Context,
    pub top: &'a Path,
    /// Where their indexes are.
    pub own: &'a Path,
}

/// What is in a submodule now. Paths are from the top of the whole directory.
#[derive(Default)]
pub struct Inspected {
    pub submodule: Submodule,
    /// The submodule of the top that this one is, or is in.
    pub outermost: PathBuf,
    pub head: Option<String>,
    /// It has commits that no remote is known to have.
    pub has_own_commits: bool,
    pub listing: Listing,
}

/// The name of each submodule, by its path from `directory`.
pub fn declared(
    x: &dyn Executor,
    context: &Context,
    directory: &Path,
) -> Result<BTreeMap<PathBuf, String>> {
    let file = directory.join(".gitmodules");
    if !file.is_file() {
        return Ok(BTreeMap::new());
    }
    let config = Config::read_file(x, &context.git, &file)?;
    let paths = config.all("submodule", "path").into_iter();
    Ok(paths.map(|(name, path)| (git::path(path), name.into())).collect())
}

impl Submodules<'_> {
    /// Fills each from the user's clone of it, or empties it if they have none with that commit.
    ///
    /// `parent` is the submodule whose index this is. Those in `spared` are left as they are.
    pub fn fill(
        &self,
        x: &dyn Executor,
        index: &Index,
        parent: Option<&Submodule>,
        spared: &[Submodule],
    ) -> Result<Vec<Submodule>> {
        let mut filled = Vec::new();
        let gitlinks: Vec<_> = index.gitlinks().collect();
        if gitlinks.is_empty() {
            return Ok(filled);
        }
        let above = parent.map_or(Path::new(""), |parent| &parent.path);
        let names = declared(x, self.context, &self.top.join(above))?;
        for gitlink in gitlinks {
            let path = above.join(gitlink.path);
            if let Some(spared) = spared.iter().find(|spared| spared.path == path) {
                filled.push(spared.clone());
                continue;
            }
            let mut submodule =
                Submodule { path, commit: gitlink.object().id, ..Submodule::default() };
            match self.find_source(x, &submodule, names.get(gitlink.path), parent)? {
                Some(source) => self.fill_one(x, &mut submodule, source)?,
                None => {
                    files::remove(&self.index(&submodule))?;
                    files::remove(&self.top.join(&submodule.path))?;
                    files::make_directory(&self.top.join(&submodule.path))?;
                }
            }
            filled.push(submodule);
        }
        Ok(filled)
    }

    fn find_source(
        &self,
        x: &dyn Executor,
        submodule: &Submodule,
        name: Option<&String>,
        parent: Option<&Submodule>,
    ) -> Result<Option<PathBuf>> {
        let context = self.context;
        let owners = match parent {
            Some(parent) => vec![&parent.source],
            None => vec![&context.git_directory, &context.common],
        };
        let name = name.and_then(|name| files::normalize(Path::new(name)));
        let name = name.filter(|name| name.is_relative());
        let absorbed = name
            .iter()
            .flat_map(|name| owners.iter().map(move |owner| owner.join("modules").join(name)));
        let embedded = context.top.join(&submodule.path).join(".git");
        for source in absorbed.chain([embedded]) {
            if source.join("HEAD").is_file()
                && objects::find_commit(x, &self.module_git(&source), &submodule.commit)?.is_some()
            {
                return Ok(Some(source));
            }
        }
        Ok(None)
    }

    fn fill_one(&self, x: &dyn Executor, submodule: &mut Submodule, source: PathBuf) -> Result<()> {
        submodule.source = source;
        let tree = self.work_tree(submodule);
        files::make_directory(&self.own.join("modules"))?;
        let index = tree.reset(x, &submodule.commit, &Default::default())?;
        let git = self.module_git(&submodule.source);
        let template = Template::of_module(x, &git, &submodule.source, &self.context.outside)?;
        let layout = Layout {
            commit: &submodule.commit,
            is_detached: true,
            index: Some(&tree.index),
            ..Layout::default()
        };
        template.write(&tree.top.join(".git"), &layout)?;
        submodule.inner = self.fill(x, &index, Some(submodule), &[])?;
        Ok(())
    }

    /// Inspects these submodules, and all that are in them. The commits of `known` are nobody's work.
    pub fn inspect(
        &self,
        x: &dyn Executor,
        submodules: &[Submodule],
        known: &BTreeMap<PathBuf, String>,
    ) -> Result<Vec<Inspected>> {
        let mut all = Vec::new();
        let mut left: Vec<(Submodule, PathBuf)> = submodules
            .iter()
            .map(|submodule| (submodule.clone(), submodule.path.clone()))
            .collect();
        while let Some((submodule, outermost)) = left.pop() {
            let mut inspected = Inspected { submodule, outermost, ..Inspected::default() };
            let inner = self.inspect_one(x, &mut inspected, known)?;
            left.extend(inner.into_iter().map(|inner| (inner, inspected.outermost.clone())));
            all.push(inspected);
        }
        Ok(all)
    }

    /// Returns the submodules that are in this one.
    fn inspect_one(
        &self,
        x: &dyn Executor,
        inspected: &mut Inspected,
        known: &BTreeMap<PathBuf, String>,
    ) -> Result<Vec<Submodule>> {
        let submodule = &inspected.submodule;
        let top = self.top.join(&submodule.path);
        if !files::is_directory(&top) || files::list(&top)?.is_empty() {
            return Ok(Vec::new());
        }
        let child = ChildGit::find(&top);
        inspected.head = child.as_ref().and_then(ChildGit::head);
        let own_tree = self.work_tree(submodule);
        let is_filled = !submodule.source.as_os_str().is_empty() && own_tree.is_sound();
        let mut inner = submodule.inner.clone();
        let mut view = own_tree.with_index(&self.own.join("view.index"));
        if let Some(child) = child.as_ref().filter(|child| child.has_objects()) {
            view.git = child.lend_objects(view.git);
            inspected.has_own_commits =
                has_own_commits(x, &view, child, submodule, known.get(&submodule.path))?;
        }
        let listing = match &inspected.head {
            head if is_filled && head.as_ref().is_none_or(|head| *head == submodule.commit) => {
                own_tree.list(x)?
            }
            Some(head) if view.try_read_tree(x, head)? => {
                view.refresh(x)?;
                inner = self.inner_of(&view.read_index(x)?, submodule);
                view.list(x)?
            }
            _ => Listing { untracked: all_files(&top), ..Listing::default() },
        };
        let from_top =
            |paths: Vec<PathBuf>| paths.iter().map(|path| submodule.path.join(path)).collect();
        inspected.listing = Listing {
            changed: from_top(listing.changed),
            untracked: from_top(listing.untracked),
            ignored: from_top(listing.ignored),
        };
        Ok(inner)
    }

    fn inner_of(&self, index: &Index, parent: &Submodule) -> Vec<Submodule> {
        let gitlinks = index.gitlinks().map(|gitlink| {
            let path = parent.path.join(gitlink.path);
            let commit = gitlink.object().id;
            let filled =
                parent.inner.iter().find(|inner| inner.path == path && inner.commit == commit);
            filled.cloned().unwrap_or(Submodule { path, commit, ..Submodule::default() })
        });
        gitlinks.collect()
    }

    /// A clone that the set-up made has the real remote, to which the child could push.
    pub fn forbid_push(&self, submodule: &Submodule) -> Result<()> {
        let Some(clone) = ChildGit::find(&self.top.join(&submodule.path)) else { return Ok(()) };
        let file = clone.directory.join("config");
        if !clone.is_original()
            && file.canonicalize().is_ok_and(|real| real.starts_with(self.top))
            && let Some(mut text) = files::read(&file)?
        {
            config::forbid_push(&mut text, ["origin"]);
            files::write(&file, text)?;
        }
        Ok(())
    }

    /// The module's `core.worktree` may name a directory that is gone.
    fn module_git(&self, source: &Path) -> git::Git {
        self.context.git_in(source).variable("GIT_WORK_TREE", self.top)
    }

    fn work_tree(&self, submodule: &Submodule) -> WorkTree {
        let is_filled = !submodule.source.as_os_str().is_empty();
        let source = if is_filled { &submodule.source } else { &self.context.common };
        let top = self.top.join(&submodule.path);
        WorkTree::new(&self.context.git_in(source), &top, &self.index(submodule))
    }

    fn index(&self, submodule: &Submodule) -> PathBuf {
        self.own.join("modules").join(&context::digest(submodule.path.as_os_str().as_bytes())[..16])
    }
}

fn has_own_commits(
    x: &dyn Executor,
    view: &WorkTree,
    child: &ChildGit,
    submodule: &Submodule,
    after_set_up: Option<&String>,
) -> Result<bool> {
    let mut input = String::new();
    for commit in child.tips().into_iter().map(|tip| tip.commit).chain(child.head()) {
        input += &format!("{commit}\n");
    }
    let pinned = Some(&submodule.commit).filter(|commit| !commit.is_empty());
    for commit in child.known_commits().iter().chain(pinned).chain(after_set_up) {
        input += &format!("^{commit}\n");
    }
    // What the user has fetched into their own clone, or pushed from there, is shared too.
    let options = ["--max-count=1", "--ignore-missing", "--stdin", "--not", "--remotes", "--tags"];
    let own = view.git.command("rev-list").args(options).input(input).try_run(x)?;
    Ok(child.is_opaque() || own.is_none_or(|commits| !commits.is_empty()))
}

fn all_files(top: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(top).into_iter().filter_entry(|entry| entry.file_name() != ".git");
    let entries = entries.filter_map(Result::ok).filter(|entry| !entry.file_type().is_dir());
    entries.filter_map(|entry| Some(entry.path().strip_prefix(top).ok()?.into())).collect()
}
