//! What the user should be told as a run starts.

use std::fmt;
use std::path::PathBuf;

use crate::data::Kept;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prepared {
    pub tip: String,
    /// The user's branch or, if their `HEAD` is detached, its short commit id. `None` if the
    /// integration branch is the user's own.
    pub base: Option<String>,
    pub remarks: Vec<Remark>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Remark {
    UncommittedChanges,
    /// The branch's work has been merged. `previous` is a ref to the old tip.
    Restarted {
        branch: String,
        base: String,
        previous: String,
    },
    /// The user deleted the branch while it had work that is not known to be merged.
    RestartedAfterDeletion {
        branch: String,
        base: String,
        previous: String,
    },
    MergedBase {
        branch: String,
        base: String,
    },
    Unmerged {
        branch: String,
        commits: usize,
    },
    /// The branch is the user's own, and lacks `behind` commits of their `HEAD`.
    ExistingBranch {
        branch: String,
        behind: usize,
    },
    /// Another runner is at work on the branch.
    Joined {
        branch: String,
    },
    /// A runner was killed while this task held a directory.
    Recovered {
        task: String,
        kept: Vec<Kept>,
    },
    /// That directory could not be read, and is left as it is.
    NotRecovered {
        task: String,
        directory: PathBuf,
    },
    /// Work that 0.4.0 left, or that the user has added to. A task that claims it takes it up.
    Leftovers(Vec<Kept>),
}

impl fmt::Display for Remark {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let text = match self {
            Self::UncommittedChanges => {
                "Your uncommitted changes will not be in the worktrees.".into()
            }
            Self::Restarted { branch, base, previous } => format!(
                "You have merged {branch}, so it starts again from {base}. Its old tip is {previous}"
            ),
            Self::RestartedAfterDeletion { branch, base, previous } => format!(
                "You have deleted {branch}, so it starts again from {base}. Its old tip is {previous}"
            ),
            Self::MergedBase { branch, base } => {
                format!("Merged what is new on {base} into {branch}.")
            }
            Self::Unmerged { branch, commits } => format!(
                "{branch} has {} that you have not merged, and new work goes on top.",
                count_commits(*commits)
            ),
            Self::ExistingBranch { branch, behind: 0 } => {
                format!("The branch {branch} exists already, and is taken as it is.")
            }
            Self::ExistingBranch { branch, behind } => format!(
                "The branch {branch} exists already, and is taken as it is. It lacks {} of your HEAD.",
                count_commits(*behind)
            ),
            Self::Joined { branch } => {
                format!("Another runner is at work on {branch}, so it is taken as it is.")
            }
            Self::Recovered { task, kept } => {
                format!("What an interrupted attempt at {task} left is kept {}", list(kept))
            }
            Self::NotRecovered { task, directory } => format!(
                "What an interrupted attempt at {task} left could not be read, and stays in {}",
                directory.display()
            ),
            Self::Leftovers(kept) => format!(
                "There is earlier work that stays until its task is run again: {}",
                list(kept)
            ),
        };
        formatter.write_str(&text)
    }
}

fn count_commits(count: usize) -> String {
    if count == 1 { "1 commit".into() } else { format!("{count} commits") }
}

fn list(kept: &[Kept]) -> String {
    kept.iter().map(Kept::to_string).collect::<Vec<_>>().join(", ")
}
