//! Runs the set-up, a child or the check: its environment, its brief, and where its output goes.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::json;
use tasklane_client::Paths;
use tasklane_core::Error;

use super::observer::{Observation, Observer};
use crate::agent::Transcriber;
use crate::coordinator::{Assignment, Exit, ExitStatus, JobError, Program, ProgramKind, Situation};
use crate::excerpt::Excerpter;
use crate::log::{Log, LogPath};
use crate::options::Options;
use crate::outage_words;
use crate::process::{LaunchError, Launcher, Spawn, Stream};

/// The coordinator is told this often that a program is still printing.
const ACTIVITY_PAUSE: Duration = Duration::from_secs(1);

type Variables = Vec<(String, Option<OsString>)>;

pub(super) struct Programs<'a> {
    options: &'a Options,
    paths: &'a Paths,
    observe: Observer<'a>,
    /// The children's `PATH`, if ours will not do.
    search_path: Option<OsString>,
}

impl<'a> Programs<'a> {
    pub fn new(options: &'a Options, paths: &'a Paths, observe: Observer<'a>) -> Self {
        Self { options, paths, observe, search_path: search_path(&paths.program) }
    }

    pub fn run(
        &self,
        program: &Program,
        launcher: &mut Launcher,
        on_active: &dyn Fn(),
    ) -> Result<Exit, JobError> {
        let assignment = program.assignment.as_deref();
        let mut log = Log::new(match assignment {
            Some(assignment) => LogPath::new(self.paths, &assignment.key, assignment.attempt()),
            None => LogPath::before_any_work(self.paths, &self.options.list),
        });
        let mut agent = None;
        let mut spawn = match (&program.kind, assignment) {
            (ProgramKind::Child(situation), Some(assignment)) => {
                agent = self.options.worker_for(&assignment.task.spec).agent();
                self.child(assignment, situation, launcher)?
            }
            (ProgramKind::SetUp, _) => script(self.options.set_up.as_deref(), &mut log),
            _ => script(self.options.check.as_deref(), &mut log),
        };
        spawn.variables.extend(assignment.into_iter().flat_map(|task| self.task_variables(task)));
        if let Some(place) = &program.place {
            spawn.directory = Some(place.directory.clone());
            spawn.variables.extend(place.variables.iter().cloned());
            spawn.variables.extend(port_variables(place.port));
        }

        let is_child = matches!(program.kind, ProgramKind::Child(_));
        let slot = assignment.map(|assignment| assignment.slot);
        let mut excerpter = if is_child { Excerpter::of_end() } else { Excerpter::of_errors() };
        let mut record = |stream, bytes: &[u8]| {
            log.write(bytes);
            excerpter.push(bytes);
            (self.observe)(Observation::Printed { slot, is_child, stream, bytes });
        };
        let mut transcriber = agent.and_then(Transcriber::new);
        let mut last_active = Instant::now();
        let on_output = |stream, bytes: &[u8]| {
            if last_active.elapsed() >= ACTIVITY_PAUSE {
                last_active = Instant::now();
                on_active();
            }
            match &mut transcriber {
                Some(transcriber) if stream == Stream::Output => {
                    transcriber.push(bytes, |words| record(stream, words))
                }
                _ => record(stream, bytes),
            }
        };
        let name = spawn.program.clone();
        let key = assignment.map(|assignment| assignment.key.as_str());
        let ended = launcher.run(spawn, key, None, on_output).map_err(|error| match error {
            LaunchError::CannotStart(why) => JobError::Fatal(cannot_start(&name, &why)),
            other => job_error(other, self.paths),
        })?;
        if let Some(transcriber) = transcriber {
            transcriber.finish(|words| record(Stream::Output, words));
        }

        let mut output = excerpter.finish();
        // An agent's summary of good work may speak of anything, but then it exits 0.
        output.names_outage = agent.is_some()
            && !ended.status.success()
            && outage_words::are_in(&output.text, &self.options.outage_words);
        let status = match ended.status.code() {
            Some(code) => ExitStatus::Code(code),
            None => ExitStatus::Signal(ended.status.signal().unwrap_or_default()),
        };
        Ok(Exit {
            status,
            agent: agent.map(|agent| agent.name.clone()),
            output,
            log: log.written(),
        })
    }

    fn child(
        &self,
        assignment: &Assignment,
        situation: &Situation,
        launcher: &mut Launcher,
    ) -> Result<Spawn, JobError> {
        let Self { options, paths, .. } = self;
        let brief = (options.brief)(options, assignment, situation);
        let brief =
            launcher.write_input(brief.as_bytes()).map_err(|error| job_error(error, paths))?;
        let directory = match &situation.workspace {
            Some(workspace) => workspace.place.directory.clone(),
            None => std::path::absolute(".").unwrap_or_default(),
        };
        let spawn = options.spawn(paths, &assignment.task.spec, &directory, &brief);
        let mut spawn = spawn.map_err(JobError::Fatal)?;
        // It goes first, so that a preset's own counts.
        if let Some(path) = &self.search_path {
            spawn.variables.insert(0, ("PATH".into(), Some(path.clone())));
        }
        let context = json!({
            "version": 2,
            "agentId": assignment.agent,
            "runId": assignment.child_run,
            "parentSessionId": options.name,
            "metadata": assignment.metadata,
        });
        let is_checked = options.check.is_some() || options.repository.is_some();
        let variables: [(&str, Option<OsString>); 7] = [
            ("TASKLANE_RUN", Some(assignment.child_run.as_str().into())),
            ("TASKLANE_AGENT", Some(assignment.agent.as_str().into())),
            ("TASKLANE_BRIEF", Some(brief.into())),
            ("TASKLANE_SOCKET", Some(paths.socket.clone().into())),
            ("TASKLANE_REMOTE", paths.remote.as_ref().map(|remote| remote.host.clone().into())),
            ("TASKLANE_CHECKED", is_checked.then(|| "1".into())),
            ("PI_AGENT_CONTEXT", Some(context.to_string().into())),
        ];
        spawn.variables.extend(variables.map(|(name, value)| (name.into(), value)));
        Ok(spawn)
    }

    fn task_variables(&self, assignment: &Assignment) -> Variables {
        let named = [
            ("TASKLANE_LIST", self.options.list.to_string()),
            ("TASKLANE_TASK", assignment.id().to_string()),
            ("TASKLANE_TITLE", assignment.task.spec.title.replace('\0', "")),
            ("TASKLANE_ATTEMPT", assignment.attempt().to_string()),
        ];
        named.into_iter().map(|(name, value)| (name.into(), Some(value.into()))).collect()
    }
}

/// One of the user's own shell commands. It holds no run, even if the runner was started with one.
fn script(script: Option<&str>, log: &mut Log) -> Spawn {
    let script = script.expect("only what the run has is asked for");
    log.write(format!("$ {script}\n").as_bytes());
    Spawn {
        program: "/bin/sh".into(),
        arguments: vec!["-c".into(), script.into()],
        variables: vec![("TASKLANE_RUN".into(), None), ("PI_AGENT_CONTEXT".into(), None)],
        ..Spawn::default()
    }
}

fn port_variables(port: u16) -> Variables {
    let mut variables = vec![("TASKLANE_PORT".into(), Some(port.to_string().into()))];
    if std::env::var_os("PORT").is_none() {
        variables.push(("PORT".into(), Some(port.to_string().into())));
    }
    variables
}

/// A `PATH` on which `tasklane` is this program, unless ours is one already.
fn search_path(program: &Path) -> Option<OsString> {
    let mut directories: Vec<_> = std::env::split_paths(&std::env::var_os("PATH")?).collect();
    let own = program.parent()?.to_owned();
    match which::which("tasklane") {
        Ok(found) if found.canonicalize().is_ok_and(|found| found == program) => return None,
        Ok(_) => directories.insert(0, own),
        // At the end, its neighbours hide no other program.
        Err(_) => directories.push(own),
    }
    std::env::join_paths(directories).ok()
}

pub(super) fn job_error(error: LaunchError, paths: &Paths) -> JobError {
    match error {
        LaunchError::Interrupted => JobError::Interrupted,
        LaunchError::ReaperKilled => JobError::ReaperKilled,
        LaunchError::CannotStart(why) => {
            JobError::Fatal(system_error(&std::io::Error::other(why), paths))
        }
        LaunchError::Io(error) => JobError::Fatal(system_error(&error, paths)),
    }
}

pub(crate) fn system_error(error: &std::io::Error, paths: &Paths) -> Error {
    let state = paths.state.display();
    Error::invalid(
        format!("cannot start a process, or write its files in {state}: {error}"),
        "`tasklane doctor` checks that directory and its disk. If processes or descriptors have run out, lower `-j`.",
    )
}

fn cannot_start(program: &OsString, why: &str) -> Error {
    Error::invalid(
        format!("cannot run `{}`: {why}", program.display()),
        "Check its name, and that it is executable. With `--worktree` it must be committed, or named by `--copy`.",
    )
}
