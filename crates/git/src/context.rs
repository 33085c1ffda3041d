//! What is known about the repository and the run. Every handle shares it, and none changes it.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use sha2::{Digest, Sha256};

use crate::config::Config;
use crate::copies::Copies;
use crate::data::Settings;
use crate::error::{Error, Result};
use crate::executor::Executor;
use crate::files;
use crate::git::Git;
use crate::lock::Lock;
use crate::patterns::Patterns;
use crate::pool::{Pool, Record, Role};
use crate::private_git::Template;
use crate::refs::{self, Ref, Refs};
use crate::work_tree::WorkTree;

pub struct Context {
    pub settings: Settings,
    /// The top of the user's checkout.
    pub top: PathBuf,
    /// From there to where the user is.
    pub prefix: PathBuf,
    /// The git directory that all of the user's worktrees share.
    pub common: PathBuf,
    /// That of this checkout alone.
    pub git_directory: PathBuf,
    /// Runs in the user's checkout.
    pub git: Git,
    pub refs: Refs,
    pub config: Config,
    /// The configuration that git reads in any directory.
    pub outside: Config,
    pub protect: Patterns,
    pub caches: Patterns,
    /// What `--copy` names, from the top.
    pub copied: Vec<PathBuf>,
    /// From the top, if it is in the checkout.
    pub plan: Option<PathBuf>,
    pub pool: Pool,
    pub run: OnceLock<Run>,
}

/// What `prepare` adds.
pub struct Run {
    /// Tells other runners that this one is at work on the branch.
    pub _live: Lock,
    pub copies: Copies,
    pub template: Template,
    /// The user's branch that the integration branch follows, if it follows one.
    pub base_name: Option<String>,
    pub base_commit: String,
}

impl Context {
    pub fn run(&self) -> Result<&Run> {
        self.run.get().ok_or(Error::OutOfOrder("open"))
    }

    pub fn branch_ref(&self) -> String {
        refs::of_branch(&self.settings.branch)
    }

    pub fn find_branch(&self, x: &dyn Executor) -> Result<Ref> {
        let found = self.refs.find(x, &self.branch_ref())?;
        found.ok_or_else(|| Error::BranchGone(self.settings.branch.clone()))
    }

    pub fn check_not_in_use(&self, branch: &Ref) -> Result<()> {
        match self.refs.use_of(branch)? {
            Some((place, how)) => {
                Err(Error::BranchInUse { branch: branch.branch().into(), place, how })
            }
            None => Ok(()),
        }
    }

    /// Where runners with different homes meet.
    pub fn shared(&self) -> PathBuf {
        self.common.join("tasklane")
    }

    /// One of the files that are about the integration branch.
    pub fn branch_file(&self, extension: &str) -> PathBuf {
        self.shared().join("branches").join(format!("{}.{extension}", slug(&self.settings.branch)))
    }

    /// One of our own refs that are about the integration branch.
    pub fn own_ref(&self, kind: &str) -> String {
        format!("refs/tasklane/{kind}/{}", slug(&self.settings.branch))
    }

    /// The directory of the refs that keep commits for what is in this state directory.
    pub fn pins(&self) -> String {
        format!("refs/tasklane/pins/{}", &digest(self.pool.state.as_os_str().as_bytes())[..8])
    }

    /// Where this state directory keeps what is about the repository as a whole.
    pub fn registry(&self) -> PathBuf {
        self.pool.repositories().join(&digest(self.common.as_os_str().as_bytes())[..16])
    }

    pub fn objects(&self) -> PathBuf {
        self.common.join("objects")
    }

    pub fn git_in(&self, git_directory: &Path) -> Git {
        self.git.clone().variable("GIT_DIR", git_directory)
    }

    /// The user's filters, keys, excludes and promisor remote apply to it.
    pub fn work_tree(&self, top: &Path, index: &Path) -> WorkTree {
        WorkTree::new(&self.git_in(&self.common), top, index)
    }

    pub fn template(&self) -> Template {
        let mut config = self.config.private_copy(&self.outside, &self.top);
        config.extend(self.config.fallback_identity());
        Template::new(&self.common, config)
    }

    pub fn idle_record(&self, role: Role) -> Record {
        let name = plain(&self.top.file_name().unwrap_or_default().to_string_lossy());
        Record { repository: self.common.clone(), name, role, holding: None }
    }
}

/// The path from the top of a checkout to a file in it. `None` for a file that is elsewhere.
pub fn path_within(top: &Path, path: &Path) -> Option<PathBuf> {
    let path = files::normalize(&top.join(path))?;
    let real = path.canonicalize().unwrap_or_else(|_| path.clone());
    let inside = real.strip_prefix(top).or_else(|_| path.strip_prefix(top)).ok()?;
    Some(inside.to_owned()).filter(|inside| !inside.iter().any(|part| part == ".git"))
}

pub fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A name of one part that stands for this branch alone.
pub fn slug(branch: &str) -> String {
    format!("{}-{}", plain(branch), &digest(branch.as_bytes())[..8])
}

fn plain(name: &str) -> String {
    let name = name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' });
    let name: String = name.skip_while(|&c| c == '-').take(40).collect();
    if name.is_empty() { "work".into() } else { name }
}
