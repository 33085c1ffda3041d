//! Works through a list with child processes. To the daemon it is a client like any other.

mod children;
mod slot;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::time::Duration;

use tasklane_client::{Paths, Session, WhenAway};
use tasklane_core::protocol::{Hello, TaskView};
use tasklane_core::{Result, Text};

use crate::children::Children;

pub struct Options {
    pub list: Text,
    /// Slot n works as the agent `<agent>/n`.
    pub agent: Text,
    pub slots: NonZeroUsize,
    pub roles: Vec<Text>,
    pub labels: Vec<Text>,
    /// Run as it is, never through a shell.
    pub program: OsString,
    pub arguments: Vec<OsString>,
}

pub enum Progress<'a> {
    Started,
    Ended { verdict: &'a Verdict, took: Duration },
}

pub enum Verdict {
    Completed,
    Failed(String),
    /// The runner was asked to quit, and gave the task back.
    Released,
    /// Someone else, or the child itself, had ended the attempt.
    Superseded(String),
}

pub struct Runner {
    options: Options,
    paths: Paths,
    session: Session,
    children: Children,
}

impl Runner {
    pub fn connect(paths: Paths, options: Options) -> Result<Self> {
        // Steering is for the children, which do the work.
        let hello = Hello {
            agent: Some(options.agent.clone()),
            worker: true,
            ignore_messages: true,
            remote: false,
        };
        hello.check()?;
        let session = Session::new(paths.clone(), hello, WhenAway::Wait, drop);
        Ok(Self { options, paths, session, children: Children::default() })
    }

    /// Returns when no task is in progress and none is left that this runner can take.
    /// `observe` is told of each attempt, with the number of its slot.
    pub fn run(&self, observe: &(dyn Fn(usize, &TaskView, Progress) + Sync)) -> Result<()> {
        std::thread::scope(|scope| {
            let work = |number| {
                let slot = slot::Slot { runner: self, number, observe };
                scope.spawn(move || slot.work().inspect_err(|_| self.wind_down()))
            };
            let slots: Vec<_> = (1..=self.options.slots.get()).map(work).collect();
            slots.into_iter().try_for_each(|slot| slot.join().expect("a slot does not panic"))
        })
    }

    /// Ends the children and releases their tasks. The first call asks them; the next does not.
    pub fn quit(&self) {
        self.wind_down();
        self.children.terminate();
    }

    /// Lets what is running finish, and starts nothing more.
    fn wind_down(&self) {
        self.children.close();
        self.session.hurry();
    }
}
