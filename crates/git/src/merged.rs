//! Tells what became of the integration branch's work: whether the user has merged it, in any way.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::base::Head;
use crate::context::Context;
use crate::error::Result;
use crate::executor::Executor;
use crate::git::{self, Git};
use crate::merge::{Merger, Sides};
use crate::objects::{self, Change, Commit};
use crate::scratch::Scratch;
use crate::{private_git, refs, trailer};

/// No more commits than this are read of either side.
const COMMITS: &str = "--max-count=10000";
/// Each test for a squash costs a merge.
const SQUASH_TESTS_MAX: usize = 8;
const REFLOG_ENTRIES: &str = "--max-count=50";
/// Shorter lines, such as a closing brace, match by chance.
const LINE_MIN: usize = 3;
/// No more files than this are compared line by line.
const FILES_COMPARED_MAX: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Unmerged,
    /// The base has some of it, and nothing shows whether the rest was left out on purpose.
    Partly,
    Merged,
    /// The branch has had no work since it was cut.
    Empty,
}

pub struct Verdict {
    pub state: State,
    /// The commits whose work the user has taken.
    pub taken: Vec<Commit>,
    /// How many others there are.
    pub left: usize,
}

struct Comparison<'a> {
    context: &'a Context,
    tip: &'a str,
    head: &'a Head,
    /// Where the branch's own commits begin.
    fork: String,
    /// What they change, in all.
    changes: Vec<Change>,
}

/// `cut` is the last commit of the base that the branch took in.
pub fn judge(
    x: &dyn Executor,
    context: &Context,
    tip: &str,
    cut: Option<&str>,
    head: &Head,
) -> Result<Verdict> {
    let git = &context.git;
    let log = |from: &str, not: &[Option<&str>]| {
        let mut selection = vec![COMMITS, "--ignore-missing", "--no-merges", from, "--not"];
        selection.extend(not.iter().flatten());
        objects::log(x, git, &selection)
    };
    let own = log(tip, &[cut, Some(&head.commit)])?;
    let mut taken = log(tip, &[cut])?;
    taken.retain(|commit| has_trailer(commit) && own.iter().all(|other| other.id != commit.id));
    if own.is_empty() {
        let state = if taken.is_empty() { State::Empty } else { State::Merged };
        return Ok(Verdict { state, taken, left: 0 });
    }
    let is_begun = cut.is_some() && !taken.is_empty();
    let Some(fork) = fork(x, git, tip, cut, &head.commit)? else {
        return Ok(Verdict { state: State::Unmerged, taken, left: own.len() });
    };
    let changes = objects::diff(x, git, &fork, tip)?;
    let comparison = Comparison { context, tip, head, fork, changes };

    let theirs = objects::log(x, git, &[COMMITS, &head.commit, "--not", tip])?;
    let mut found = quoted_in(&own, &theirs);
    let mut is_whole = found.len() == own.len() || comparison.is_squashed(x, &theirs)?;
    if !is_whole && found.is_empty() && !theirs.is_empty() {
        found = comparison.resembling(x, &own)?;
    }
    if !is_whole && (is_begun || !found.is_empty()) && comparison.was_merged(x, &own)? {
        // The user merged all of it, and then amended that, or reset a part of it away.
        if theirs.is_empty() {
            return Ok(Verdict { state: State::Merged, taken, left: 0 });
        }
        is_whole = true;
    }
    if is_whole {
        taken.extend(own);
        return Ok(Verdict { state: State::Merged, taken, left: 0 });
    }
    let state = if found.is_empty() { State::Unmerged } else { State::Partly };
    let left = (own.len() - found.len()).max(1);
    taken.extend(found);
    Ok(Verdict { state, taken, left })
}

/// The newest commit of the branch that is not its own work.
fn fork(
    x: &dyn Executor,
    git: &Git,
    tip: &str,
    cut: Option<&str>,
    head: &str,
) -> Result<Option<String>> {
    let cut = match cut {
        Some(cut) => objects::find_commit(x, git, cut)?,
        None => None,
    };
    let commits: Vec<&str> = [tip, head].into_iter().chain(cut.as_deref()).collect();
    objects::merge_base(x, git, &commits)
}

fn has_trailer(commit: &Commit) -> bool {
    trailer::find(&commit.message).next().is_some()
}

/// Those of our commits whose trailers are in their messages, as after a rebase or most squashes.
fn quoted_in(own: &[Commit], theirs: &[Commit]) -> Vec<Commit> {
    let quoted: BTreeSet<&str> =
        theirs.iter().flat_map(|commit| trailer::find(&commit.message)).collect();
    let messages: BTreeSet<&str> = theirs.iter().map(|commit| commit.message.as_str()).collect();
    let is_quoted = |commit: &&Commit| match trailer::find(&commit.message).last() {
        Some(trailer) => quoted.contains(trailer),
        // One that the user added to the branch counts only along with some of ours.
        None => !quoted.is_empty() && messages.contains(commit.message.as_str()),
    };
    own.iter().filter(is_quoted).cloned().collect()
}

impl Comparison<'_> {
    /// Whether one of their commits has all of the work, even if a later one edits or reverts it.
    fn is_squashed(&self, x: &dyn Executor, theirs: &[Commit]) -> Result<bool> {
        let by_id: BTreeMap<&str, &Commit> =
            theirs.iter().map(|commit| (commit.id.as_str(), commit)).collect();
        let mut line: Vec<Commit> = Vec::new();
        let mut next = by_id.get(self.head.commit.as_str());
        while let Some(&commit) = next {
            next = commit.parents.first().and_then(|parent| by_id.get(parent.as_str()));
            line.push(commit.clone());
        }
        line.reverse();
        // Only a commit by which every path of the work has been touched can have it all.
        let paths: BTreeSet<&Path> =
            self.changes.iter().map(|change| change.path.as_path()).collect();
        let mut touched = BTreeSet::new();
        let mut candidates = BTreeSet::new();
        for (commit, change) in objects::changes_of(x, &self.context.git, &line)? {
            if let Some(&path) = paths.get(change.path.as_path()) {
                touched.insert(path);
                if touched.len() == paths.len() {
                    candidates.insert(commit);
                }
            }
        }
        line.retain(|commit| candidates.contains(&commit.id));
        self.is_contained_in_any(x, &line)
    }

    fn is_contained_in_any(&self, x: &dyn Executor, commits: &[Commit]) -> Result<bool> {
        if commits.is_empty() {
            return Ok(false);
        }
        let scratch = Scratch::new(&self.context.pool.scratch())?;
        private_git::write_alternates(scratch.path(), &[&self.context.objects()])?;
        let mut merger = Merger::new(self.context, scratch.path());
        for commit in commits.iter().take(SQUASH_TESTS_MAX) {
            let sides = Sides {
                base: &self.fork,
                ours: &commit.id,
                our_tree: &commit.tree,
                theirs: self.tip,
            };
            let merged = merger.merge(x, &sides)?;
            if merged.conflicts.is_empty() && merged.tree == commit.tree {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the base's reflog shows that it once had all of the work.
    fn was_merged(&self, x: &dyn Executor, own: &[Commit]) -> Result<bool> {
        let git = &self.context.git;
        let name = self.head.branch.as_deref().map_or("HEAD".into(), refs::of_branch);
        let entries = git.command("rev-list").args(["--walk-reflogs", REFLOG_ENTRIES, &name, "--"]);
        let entries = git::text(&entries.try_run(x)?.unwrap_or_default());
        if self.head.branch.is_none() && entries.lines().any(|entry| entry == self.tip) {
            // The user may only have looked at the branch.
            return Ok(false);
        }
        let mut selection = vec![COMMITS, "--ignore-missing"];
        selection.extend(entries.lines());
        selection.extend(["--not", &self.head.commit, &self.fork]);
        let mut abandoned = objects::log(x, git, &selection)?;
        if abandoned.iter().any(|commit| commit.id == self.tip) {
            return Ok(true);
        }
        abandoned.retain(|commit| own.iter().all(|other| other.id != commit.id));
        Ok(quoted_in(own, &abandoned).len() == own.len()
            || self.is_contained_in_any(x, &abandoned)?)
    }

    /// Those of our commits that change a file in much the way that the base now has it changed.
    fn resembling(&self, x: &dyn Executor, own: &[Commit]) -> Result<Vec<Commit>> {
        let git = &self.context.git;
        let theirs = objects::diff(x, git, &self.fork, &self.head.commit)?;
        let theirs: BTreeMap<&Path, &Change> =
            theirs.iter().map(|change| (change.path.as_path(), change)).collect();
        let shared =
            self.changes.iter().filter_map(|ours| Some((ours, theirs.get(ours.path.as_path())?)));
        let mut alike: BTreeSet<&PathBuf> = BTreeSet::new();
        for (ours, theirs) in shared.take(FILES_COMPARED_MAX) {
            if ours.new == theirs.new || self.shares_lines(x, &ours.path)? {
                alike.insert(&ours.path);
            }
        }
        if alike.is_empty() {
            return Ok(Vec::new());
        }
        let changes = objects::changes_of(x, git, own)?.into_iter();
        let ids: BTreeSet<String> = changes
            .filter(|(_, change)| alike.contains(&change.path))
            .map(|(commit, _)| commit)
            .collect();
        Ok(own.iter().filter(|commit| ids.contains(&commit.id)).cloned().collect())
    }

    /// Whether the base has added at least half of the lines that the branch adds to a file.
    fn shares_lines(&self, x: &dyn Executor, path: &Path) -> Result<bool> {
        let added = |commit: &str| -> Result<BTreeSet<String>> {
            let options = ["-r", "-p", "-U0", "--no-ext-diff", &self.fork, commit, "--"];
            let diff = self.context.git.command("diff-tree").args(options);
            let diff = diff.arg(git::with_path(":(literal)", path)).text(x)?;
            let lines = diff.lines().skip_while(|line| !line.starts_with("@@"));
            let lines = lines.filter_map(|line| line.strip_prefix('+')).map(str::trim);
            let is_telling =
                |line: &&str| line.chars().filter(|c| c.is_alphanumeric()).count() >= LINE_MIN;
            Ok(lines.filter(is_telling).map(String::from).collect())
        };
        let ours = added(self.tip)?;
        Ok(!ours.is_empty()
            && 2 * ours.intersection(&added(&self.head.commit)?).count() >= ours.len())
    }
}
