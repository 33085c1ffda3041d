use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use tasklane_core::model::Status;
use tasklane_core::protocol::{Describe, Description, Get, TaskView};
use tasklane_core::{Error, Text};
use tasklane_runner::LogPath;

use crate::context::Context;
use crate::exit::Result;
use crate::words::{self, FAINT};

const FOLLOW_PAUSE: Duration = Duration::from_millis(100);

/// Print what a task's command or agent printed, under a runner on this machine
#[derive(clap::Args)]
pub struct Args {
    /// An id or an exact title
    #[arg(env = "TASKLANE_TASK", hide_env_values = true)]
    task: Text,
    /// This attempt [default: the last that printed anything]
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
    /// Go on printing, through further attempts, until the task is finished or held
    #[arg(long, short, conflicts_with = "attempt")]
    follow: bool,
}

pub fn run(context: &mut Context, Args { task, attempt, follow }: Args) -> Result {
    let get = Get { task, at: None };
    let mut task = *context.fetch(&get)?.task;
    let paths = context.paths.clone();
    let mut list = context.fetch(&Describe { at: None })?;
    let path =
        |list: &Description, task: &TaskView, attempt| LogPath::of(&paths, list, task, attempt);
    let latest = task.state.attempt;
    let mut attempts = attempt.map_or(1..=latest, |only| only..=only);
    let found = attempts.rfind(|&attempt| path(&list, &task, attempt).0.exists());
    let Some(mut attempt) = found.filter(|_| !follow).or(follow.then_some(latest)) else {
        let message = format!(
            "{} has no log{}",
            task.spec.id,
            attempt.map(|n| format!(" of attempt {n}")).unwrap_or_default()
        );
        let hint = "Only `tasklane run` keeps one, if something is printed. `tasklane log` has the task's history.";
        return Err(Error::not_found(message, hint).into());
    };
    let mut reader = Reader::open(path(&list, &task, attempt))?;
    loop {
        reader.print_more()?;
        if follow && attempt < task.state.attempt {
            attempt += 1;
            // A list from 0.4.0 has no identity until it changes.
            list = context.fetch(&Describe { at: None })?;
            writeln!(anstream::stderr(), "{FAINT}Attempt {attempt}{FAINT:#}")?;
            reader = Reader::open(path(&list, &task, attempt))?;
        } else if follow && matches!(task.state.status, Status::Pending | Status::InProgress) {
            std::thread::sleep(FOLLOW_PAUSE);
            task = *context.fetch(&get)?.task;
        } else {
            return Ok(());
        }
    }
}

/// Reads a log that may yet be made, grow, or be moved aside for another.
struct Reader {
    path: LogPath,
    file: Option<File>,
}

impl Reader {
    fn open(path: LogPath) -> Result<Self> {
        let file = File::open(path.older()).ok();
        if file.is_some() {
            writeln!(
                anstream::stderr(),
                "{FAINT}This log is long, and its start may be gone.{FAINT:#}"
            )?;
        }
        Ok(Self { path, file })
    }

    fn print_more(&mut self) -> Result {
        let newest = File::open(&self.path.0).ok();
        let inode = |file: &Option<File>| {
            file.as_ref().and_then(|file| file.metadata().ok()).map(|file| file.ino())
        };
        let mut bytes = Vec::new();
        self.file.iter().try_for_each(|mut file| file.read_to_end(&mut bytes).map(drop))?;
        if newest.is_some() && inode(&newest) != inode(&self.file) {
            self.file = newest;
            self.file.iter().try_for_each(|mut file| file.read_to_end(&mut bytes).map(drop))?;
        }
        if io::stdout().is_terminal() {
            bytes = words::output(&bytes).into();
        }
        Ok(io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush())?)
    }
}
