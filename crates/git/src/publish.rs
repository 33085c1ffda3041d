//! Copies a snapshot into the user's repository, as one commit on the task's branch.

use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::executor::Executor;
use crate::holding::Published;
use crate::lease::Lease;
use crate::refs::Update;
use crate::stage::Staged;
use crate::work_branch::{self, Note};
use crate::{context, files, git, objects};

/// An LFS pointer is smaller than this.
const POINTER_BYTES_MAX: u64 = 1024;

/// Returns the commit. Its parent is the base, and it is on disk.
pub fn publish(x: &dyn Executor, lease: &mut Lease, staged: &Staged) -> Result<String> {
    let context = lease.context.clone();
    let holding = &lease.holding;
    let name = work_branch::reference(&holding.key);
    let current = context.refs.find(x, &name)?;
    let at = current.as_ref().map(|branch| branch.commit.as_str());
    let identity = format!("{} {} {:?}", holding.base, staged.tree, staged.unresolved);
    let identity = context::digest(identity.as_bytes());
    let same = holding.published.as_ref().filter(|published| {
        published.identity == identity && Some(published.commit.as_str()) == at
    });
    let commit = match same {
        Some(published) => published.commit.clone(),
        None => {
            if let Some(branch) = &current {
                work_branch::check_not_in_use(&context, branch)?;
                if !holding.knows(&branch.commit) {
                    work_branch::keep_aside(
                        x,
                        &context,
                        &holding.key,
                        holding.attempt,
                        &branch.commit,
                    )?;
                }
            }
            let commit = commit(x, lease, staged)?;
            transfer(x, lease, staged, &commit)?;
            let digest = staged.digest.clone();
            lease.holding.published = Some(Published { commit: commit.clone(), digest, identity });
            lease.holding.replaced = at.map(String::from);
            lease.save()?;
            let update = match at {
                Some(old) => Update::Move { name: &name, new: &commit, old },
                None => Update::Create { name: &name, new: &commit },
            };
            context.refs.update(x, &[update])?;
            commit
        }
    };
    // Only now that a ref has the commit can no `git gc` take a part of it.
    let base = lease.holding.base.as_str();
    let verified = objects::verify_and_sync(x, &context.git, &context.objects(), &commit, &[base]);
    if let (Err(Error::Git { .. }), Some(published)) = (&verified, &mut lease.holding.published) {
        published.identity.clear();
    }
    verified?;
    context.refs.sync(&name)?;
    Ok(commit)
}

/// Makes the commit in the private objects.
pub fn commit(x: &dyn Executor, lease: &Lease, staged: &Staged) -> Result<String> {
    let holding = &lease.holding;
    let note = Note {
        attempt: holding.attempt,
        base_name: holding.base_name.clone(),
        conflicts: staged.unresolved.clone(),
    };
    objects::commit(x, &lease.git(), &staged.tree, &[&holding.base], &note.message(&holding.id))
}

/// Copies only what the commit has. Earlier snapshots may have left a secret beside it.
fn transfer(x: &dyn Executor, lease: &Lease, staged: &Staged, commit: &str) -> Result<()> {
    let options = ["--revs", "--stdout", "--quiet", "--local", "--window=0", "--threads=1"];
    let range = format!("{commit}\n^{}\n", lease.holding.base);
    let git = lease.git().setting("pack.useBitmaps=false");
    let pack = git.command("pack-objects").args(options).input(range).run(x)?;
    lease.context.git.command("unpack-objects").arg("-q").input(pack).run(x)?;
    transfer_large_files(x, lease, staged)
}

fn transfer_large_files(x: &dyn Executor, lease: &Lease, staged: &Staged) -> Result<()> {
    let private = lease.private().join("lfs/objects");
    if files::list(&private)?.is_empty() {
        return Ok(());
    }
    let context = &lease.context;
    let storage = context.config.get("lfs", "storage").map_or(PathBuf::from("lfs"), git::path);
    let store = context.common.join(storage).join("objects");
    let blobs =
        staged.changes.iter().filter_map(|change| change.new.as_ref().filter(|new| new.is_file()));
    let ids: String = blobs.map(|blob| format!("{}\n", blob.id)).collect();
    let format = "--batch-check=%(objectname) %(objectsize)";
    let sizes = lease.git().command("cat-file").arg(format).input(ids).text(x)?;
    let small = sizes.lines().filter_map(|line| {
        let (id, size) = line.split_once(' ')?;
        (size.parse::<u64>().ok()? < POINTER_BYTES_MAX).then(|| format!("{id}\n"))
    });
    let batch = lease.git().command("cat-file").arg("--batch").input(small.collect::<String>());
    let pointers = batch.text(x)?;
    let ids = pointers.lines().filter_map(|line| line.strip_prefix("oid sha256:"));
    for id in ids.filter(|id| git::is_object_id(id)) {
        let name: PathBuf = [&id[..2], &id[2..4], id].iter().collect();
        let to = store.join(&name);
        if private.join(&name).is_file() && !files::exists(&to) {
            let partial = store.with_file_name("tmp").join(format!("{id}-{}", lease.holding.key));
            files::copy(&private.join(&name), &partial)?;
            files::sync(&partial)?;
            files::rename(&partial, &to)?;
            for directory in to.ancestors().skip(1).take(3) {
                files::sync(directory)?;
            }
        }
    }
    Ok(())
}
