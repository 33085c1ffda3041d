//! Git, run as any other program is: under a reaper, with no terminal, and within a time limit.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use tasklane_agents::Stream;
use tasklane_git::{Executor, Halted, Invocation, Output};

use crate::process::{LaunchError, Launcher, Spawn, Stop};

/// A wait for a lock that lasts this long is worth a word.
const LONG_WAIT: Duration = Duration::from_secs(2);

pub struct Git<'a> {
    launcher: RefCell<&'a mut Launcher>,
    /// The limit for each process.
    limit: Option<Duration>,
    waited: Cell<Duration>,
    on_long_wait: &'a dyn Fn(),
}

impl<'a> Git<'a> {
    pub fn new(
        launcher: &'a mut Launcher,
        limit: Option<Duration>,
        on_long_wait: &'a dyn Fn(),
    ) -> Self {
        Self { launcher: launcher.into(), limit, waited: Cell::default(), on_long_wait }
    }
}

impl Executor for Git<'_> {
    fn run(&self, invocation: Invocation) -> Result<Output, Halted> {
        let Invocation { arguments, variables, directory, input } = invocation;
        let mut launcher = self.launcher.borrow_mut();
        let input = match input.is_empty() {
            true => None,
            false => Some(launcher.write_input(&input).map_err(halted)?),
        };
        let spawn = Spawn {
            program: "git".into(),
            arguments,
            variables,
            directory: Some(directory),
            input,
        };
        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        let collect = |stream, bytes: &[u8]| match stream {
            Stream::Output => stdout.extend_from_slice(bytes),
            Stream::Errors => stderr.extend_from_slice(bytes),
        };
        let ended = launcher.run(spawn, None, self.limit, collect).map_err(halted)?;
        match ended.stop {
            None => Ok(Output { status: ended.status, stdout, stderr }),
            Some(Stop::Interrupted) => Err(Halted::Interrupted),
            Some(Stop::TimedOut) => Err(Halted::TimedOut(self.limit.unwrap_or_default())),
        }
    }

    fn pause(&self, duration: Duration) -> Result<(), Halted> {
        let before = self.waited.replace(self.waited.get() + duration);
        if before < LONG_WAIT && self.waited.get() >= LONG_WAIT {
            (self.on_long_wait)();
        }
        match self.launcher.borrow().sleep(duration) {
            true => Ok(()),
            false => Err(Halted::Interrupted),
        }
    }
}

fn halted(error: LaunchError) -> Halted {
    match error {
        LaunchError::Interrupted => Halted::Interrupted,
        LaunchError::CannotStart(why) => Halted::CannotRun(why),
        LaunchError::ReaperKilled => {
            Halted::CannotRun("the process that started it was killed".into())
        }
        LaunchError::Io(error) => Halted::CannotRun(error.to_string()),
    }
}
