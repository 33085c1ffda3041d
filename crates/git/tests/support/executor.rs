//! Runs the git of the `PATH` with a cleared environment, and can make one call go wrong.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use tasklane_git::{Executor, Halted, Invocation, Output};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Git does nothing, and exits with this code.
    Exit(i32),
    /// Git does its work, and is killed before it can say so.
    KilledAfter,
    /// Git is killed while it has the locks of the index and the refs that it was to change.
    KilledDuring,
    /// The whole runner dies after git has done its work. The test unwinds in its place.
    Crash,
}

pub struct Plain {
    pub home: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    calls: Vec<String>,
    fault: Option<(usize, Fault)>,
    first_pause: Option<Instant>,
}

impl Plain {
    /// A test that still pauses this long after it first did is interrupted, so that none hangs.
    const PATIENCE: Duration = Duration::from_secs(120);

    pub fn new(home: &Path) -> Self {
        Self { home: home.into(), state: Mutex::default() }
    }

    pub fn command(
        &self,
        program: &str,
        directory: &Path,
        variables: &[(String, Option<OsString>)],
    ) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(directory);
        command.env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", &self.home).env("GIT_CONFIG_NOSYSTEM", "1");
        for (name, value) in variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    /// The subcommand of each call since this was last asked. A fault that has not come is dropped.
    pub fn take_calls(&self) -> Vec<String> {
        let mut state = self.state.lock().unwrap();
        state.fault = None;
        std::mem::take(&mut state.calls)
    }

    /// Counts from 0, and from now.
    pub fn spoil_call(&self, number: usize, fault: Fault) {
        let mut state = self.state.lock().unwrap();
        state.calls.clear();
        state.fault = Some((number, fault));
    }

    pub fn has_paused(&self) -> bool {
        self.state.lock().unwrap().first_pause.is_some()
    }

    fn run_git(&self, invocation: &Invocation) -> Result<Output, Halted> {
        let mut command = self.command("git", &invocation.directory, &invocation.variables);
        command
            .args(&invocation.arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut git = command.spawn().map_err(|error| Halted::CannotRun(error.to_string()))?;
        let mut stdin = git.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(&invocation.input));
            git.wait_with_output().unwrap()
        });
        Ok(Output { status: output.status, stdout: output.stdout, stderr: output.stderr })
    }

    fn leave_locks(&self, invocation: &Invocation) {
        let mut locks = Vec::new();
        if let Some((_, Some(index))) =
            invocation.variables.iter().find(|(name, _)| name == "GIT_INDEX_FILE")
        {
            locks.push(Path::new(index).with_added_extension("lock"));
        }
        let git = self.home.join("app/.git");
        for line in String::from_utf8_lossy(&invocation.input).lines() {
            if let [verb @ ("create" | "update" | "delete"), name, ..] =
                line.split(' ').collect::<Vec<_>>()[..]
            {
                locks.push(git.join(format!("{name}.lock")));
                locks.extend((verb == "delete").then(|| git.join("packed-refs.lock")));
            }
        }
        for lock in locks {
            std::fs::create_dir_all(lock.parent().unwrap()).unwrap();
            std::fs::write(lock, "").unwrap();
        }
    }
}

impl Executor for Plain {
    fn run(&self, invocation: Invocation) -> Result<Output, Halted> {
        let mut state = self.state.lock().unwrap();
        let number = state.calls.len();
        let fault = state.fault.take_if(|(spoilt, _)| *spoilt == number).map(|(_, fault)| fault);
        let name = invocation.arguments.chunks(2).find(|pair| pair[0] != "-c").unwrap();
        state.calls.push(name[0].to_string_lossy().into());
        drop(state);
        let killed = Output { status: ExitStatus::from_raw(9), ..Output::default() };
        match fault {
            None => self.run_git(&invocation),
            Some(Fault::Exit(code)) => {
                Ok(Output { status: ExitStatus::from_raw(code << 8), ..Output::default() })
            }
            Some(Fault::KilledAfter) => self.run_git(&invocation).map(|_| killed),
            Some(Fault::KilledDuring) => {
                self.leave_locks(&invocation);
                Ok(killed)
            }
            Some(Fault::Crash) => {
                self.run_git(&invocation)?;
                std::panic::resume_unwind(Box::new(Fault::Crash))
            }
        }
    }

    /// Sleeps for less than it is asked to, so that a lock goes stale sooner.
    fn pause(&self, duration: Duration) -> Result<(), Halted> {
        let first = *self.state.lock().unwrap().first_pause.get_or_insert_with(Instant::now);
        if first.elapsed() > Self::PATIENCE {
            return Err(Halted::Interrupted);
        }
        std::thread::sleep(duration.min(Duration::from_millis(10)));
        Ok(())
    }
}
