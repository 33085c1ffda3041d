//! A task's directory: opening it, reading it, and closing it.

use std::path::PathBuf;

use tasklane_git::{Closed, Conflict, Contents, Disposal, Finding, Kept, Place, Snapshot, Start};

use super::{Patch, PatchKind, Repository, SHARED_FILE};
use crate::runner::Holder;

#[derive(Clone, Debug, Default)]
pub struct Workspace {
    key: String,
    pub holder: Option<Holder>,
    pub patches: Vec<Patch>,
    pub has_markers: bool,
    /// The last child that changed anything here went on to finish its task.
    pub is_finished: bool,
    /// The tree that its patches are on top of.
    base: Vec<Patch>,
    last_snapshot: Vec<Patch>,
    /// What has been set aside, and no opening has told of yet.
    set_aside: Vec<Kept>,
}

pub fn directory(key: &str) -> PathBuf {
    format!("/pool/{key}").into()
}

pub fn digest(patches: impl Iterator<Item = Patch>) -> String {
    let ids: Vec<u64> = patches.map(|patch| patch.id).collect();
    format!("{:016x}", tasklane_core::fingerprint(&ids))
}

impl Workspace {
    pub fn tracked(&self) -> impl Iterator<Item = Patch> {
        self.patches.iter().copied().filter(Patch::is_tracked)
    }

    pub(super) fn conflicts_with(&self, tree: &[Patch]) -> bool {
        let is_shared = |patch: &&Patch| patch.kind == PatchKind::Shared;
        let is_known = |patch: &Patch| self.base.contains(patch) || self.patches.contains(patch);
        self.patches.iter().filter(is_shared).any(|ours| !tree.contains(ours))
            && tree.iter().filter(is_shared).any(|theirs| !is_known(theirs))
    }

    fn conflicts(&self) -> Vec<Conflict> {
        match self.has_markers {
            true => vec![Conflict { path: SHARED_FILE.into(), ..Conflict::default() }],
            false => Vec::new(),
        }
    }

    fn left_out(&self) -> Vec<PathBuf> {
        self.patches
            .iter()
            .filter(|patch| patch.kind == PatchKind::Ignored)
            .map(Patch::path)
            .collect()
    }

    pub(super) fn snapshot(&mut self) -> Snapshot {
        self.last_snapshot = self.tracked().collect();
        let finding =
            |patch: &Patch| Some(Finding { kind: patch.finding()?, paths: vec![patch.path()] });
        Snapshot {
            digest: digest(self.tracked()),
            files: self.tracked().map(|patch| patch.path()).collect(),
            findings: self.patches.iter().filter_map(finding).collect(),
            unresolved: self.conflicts(),
            left_out: self.left_out(),
            ..Snapshot::default()
        }
    }
}

impl Repository {
    pub fn workspace(&mut self, key: &str) -> &mut Workspace {
        let new = || Workspace { key: key.into(), ..Workspace::default() };
        self.workspaces.entry(key.into()).or_insert_with(new)
    }

    pub(super) fn workspace_of(&mut self, holder: Holder) -> &mut Workspace {
        let mut workspaces = self.workspaces.values_mut();
        workspaces
            .find(|workspace| workspace.holder == Some(holder))
            .expect("a workspace is opened first")
    }

    pub(super) fn ready_workspace(&mut self, key: &str, start: Start) {
        if start == Start::Afresh {
            let kept = self.set_aside(key);
            self.workspace(key).set_aside.extend(kept);
        }
        let tree = self.tip().tree.clone();
        let workspace = self.workspace(key);
        if start != Start::AsItIs || workspace.patches.is_empty() {
            workspace.has_markers |= workspace.conflicts_with(&tree);
            workspace.patches.retain(|patch| !tree.contains(patch));
            workspace.base = tree;
        }
    }

    pub(super) fn open(&mut self, holder: Holder, key: &str, start: Start) -> Contents {
        self.ready_workspace(key, start);
        let workspace = self.workspace(key);
        workspace.holder = Some(holder);
        workspace.last_snapshot.clear();
        Contents {
            place: Place { top: directory(key), directory: directory(key), ..Place::default() },
            has_work: !workspace.patches.is_empty(),
            conflicts: workspace.conflicts(),
            set_aside: std::mem::take(&mut workspace.set_aside),
        }
    }

    pub(super) fn close(&mut self, holder: Holder, disposal: Disposal) -> Closed {
        let workspace = self.workspace_of(holder);
        let key = workspace.key.clone();
        let left_out = workspace.left_out();
        if disposal == Disposal::Landed {
            // This takes the coordinator's word, so a wrong word destroys work.
            let landed = std::mem::take(&mut workspace.last_snapshot);
            workspace.patches.retain(|patch| !landed.contains(patch));
        }
        let kept = match disposal {
            Disposal::Hold => self.keep_on_work_branch(holder),
            Disposal::Landed | Disposal::SetAside => self.set_aside(&key),
        };
        self.workspace(&key).holder = None;
        Closed { kept: kept.into_iter().collect(), left_out }
    }

    pub(super) fn keep_on_work_branch(&mut self, holder: Holder) -> Option<Kept> {
        let workspace = self.workspace_of(holder);
        let name = format!("work/{}", workspace.key);
        let patches = workspace.patches.clone();
        self.keep(name, patches)
    }

    fn set_aside(&mut self, key: &str) -> Option<Kept> {
        let name = format!("aside/{key}-{}", self.kept.len());
        let workspace = self.workspace(key);
        workspace.has_markers = false;
        let patches = std::mem::take(&mut workspace.patches);
        self.keep(name, patches)
    }

    fn keep(&mut self, name: String, patches: Vec<Patch>) -> Option<Kept> {
        if patches.is_empty() {
            return None;
        }
        self.kept.insert(name.clone(), patches);
        Some(Kept::Branch(name))
    }
}
