//! Gives a directory what it needs besides its tracked files: submodules, copies and a `.git`.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::context::Context;
use crate::data::Place;
use crate::error::Result;
use crate::executor::Executor;
use crate::holding::{Carried, Furnishings, Submodule};
use crate::index::Index;
use crate::pool::{Role, Slot};
use crate::private_git::Layout;
use crate::submodules::Submodules;
use crate::{files, git};

#[derive(Default)]
pub struct Order<'a> {
    /// What the directory's `HEAD` is to be.
    pub commit: &'a str,
    /// Where the objects of earlier work are.
    pub objects: Option<&'a Path>,
    pub plans: &'a [PathBuf],
    /// Changed copies in here are left as they are.
    pub carried: Option<&'a Carried>,
    /// Submodules that have work in them.
    pub spared: &'a [Submodule],
}

pub fn furnish(
    x: &dyn Executor,
    context: &Context,
    slot: &Slot,
    index: &Index,
    order: &Order,
) -> Result<Furnishings> {
    let run = context.run()?;
    let top = slot.top();
    let submodules = Submodules { context, top: &top, own: &slot.own() };
    let submodules = submodules.fill(x, index, None, order.spared)?;

    let mut plans: Vec<PathBuf> = order.plans.iter().chain(&context.plan).cloned().collect();
    plans.sort();
    plans.dedup();
    let mut wanted: BTreeSet<&Path> =
        run.copies.paths.iter().chain(&plans).map(PathBuf::as_path).collect();
    if !wanted.is_empty() {
        // A file that the branch has come to track is no longer the user's to copy in.
        for entry in index.entries() {
            wanted.remove(entry.path);
        }
    }
    let mut copies = Vec::new();
    for path in wanted {
        let is_plan = plans.iter().any(|plan| plan == path);
        if (is_plan && !is_untracked_plan(x, context, path)?)
            || !files::has_plain_parents(&top, path)
            || files::is_directory(&top.join(path))
        {
            continue;
        }
        let is_changed = order.carried.is_some_and(|carried| carried.since(path).is_some());
        if !is_changed || !files::exists(&top.join(path)) {
            files::copy(&run.copies.source(path), &top.join(path))?;
        }
        copies.push(path.to_owned());
    }

    // A child that switches to the base must not undo the other tasks, so for it the base is the tip.
    let base = if slot.record.role == Role::Task { order.commit } else { &run.base_commit };
    let mut branches = vec![(context.settings.branch.as_str(), order.commit)];
    branches.extend(run.base_name.as_deref().map(|name| (name, base)));
    let layout = Layout {
        commit: order.commit,
        is_detached: false,
        branches,
        objects: order.objects,
        side_work: order.carried.map_or(&[], |carried| &carried.side_work),
        excluded: &copies,
        index: Some(&slot.index()),
    };
    // A submodule that the set-up cloned has its git directory in the one that is replaced here.
    let clones = slot.own().join("clones");
    if !order.spared.is_empty() && !files::exists(&clones) && files::is_directory(&top.join(".git"))
    {
        files::rename(&top.join(".git/modules"), &clones)?;
    }
    run.template.write(&top.join(".git"), &layout)?;
    files::rename(&clones, &top.join(".git/modules"))?;
    // Earlier work may have put a file there, and the child will then hear of it from its shell.
    _ = files::make_directory(&top.join(&context.prefix));
    Ok(Furnishings { copies, plans, submodules })
}

/// A plan that the user tracks and the branch has not is no copy: a task may have deleted it.
fn is_untracked_plan(x: &dyn Executor, context: &Context, plan: &Path) -> Result<bool> {
    let copies = &context.run()?.copies;
    if files::exists(&copies.source(plan)) {
        return Ok(true);
    }
    let command = context.git.command("ls-tree").args(["-z", "HEAD", "--"]);
    let is_tracked = !command.arg(git::with_path(":(literal)", plan)).run(x)?.is_empty();
    Ok(!is_tracked && copies.add_plan(&context.top, plan)?)
}

pub fn place(context: &Context, slot: &Slot) -> Place {
    let top = slot.top();
    let mut variables: Vec<(String, Option<OsString>)> =
        git::REDIRECTIONS.iter().map(|name| (name.to_string(), None)).collect();
    variables.extend(git::NO_PROMPTS.map(|(name, value)| (name.into(), Some(value.into()))));
    // Once a child deletes `.git`, its git would otherwise find whatever repository lies above.
    variables.push(("GIT_CEILING_DIRECTORIES".into(), Some(slot.parent().into())));
    let directory = top.join(&context.prefix).components().collect();
    Place { top, directory, port: slot.port(), variables }
}
