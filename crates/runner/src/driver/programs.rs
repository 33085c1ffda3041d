//! Runs the set-up, a child or the check: its environment, its brief, and where its output goes.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};

use serde_json::json;
use tasklane_agents::{Agent, Input, Stream};
use tasklane_client::Paths;
use tasklane_core::Error;

use super::conversation::Conversation;
use super::observer::Observer;
use super::output::Output;
use super::sessions::SessionFile;
use crate::coordinator::{
    Assignment, Exit, ExitStatus, JobError, Program, ProgramKind, Sign, Situation, TurnReport,
};
use crate::log::{Log, LogPath};
use crate::options::{
    CHECK_DIRECTORY_VARIABLE, CHECK_VARIABLE, Options, Prompt, TurnPlace, Worker,
};
use crate::process::{LaunchError, Launcher, Spawn};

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
        on_sign: &dyn Fn(Sign),
    ) -> Result<Exit, JobError> {
        let assignment = program.assignment.as_deref();
        let log = Log::new(match assignment {
            Some(assignment) => LogPath::new(self.paths, &assignment.key, assignment.attempt()),
            None => LogPath::before_any_work(self.paths, &self.options.list),
        });
        let slot = assignment.map(|assignment| assignment.slot);
        let is_child = matches!(program.kind, ProgramKind::Child(_));
        let mut output = Output::new(log, slot, is_child, self.observe, on_sign);
        let spawn = match (&program.kind, assignment) {
            (ProgramKind::Child(situation), Some(assignment)) => {
                match self.options.worker_of_turn(&assignment.task.spec, situation) {
                    Worker::Agent(agent) => {
                        return self
                            .run_agent(agent, program, assignment, situation, launcher, output);
                    }
                    Worker::Command { program, arguments } => {
                        let prompt = Prompt { assignment, situation, is_resuming: false };
                        let (_, brief) = self.write_prompt(&prompt, launcher)?;
                        let variables = self.child_variables(assignment, situation, brief);
                        Spawn {
                            program: program.clone(),
                            arguments: arguments.clone(),
                            variables,
                            ..Spawn::default()
                        }
                    }
                }
            }
            (ProgramKind::SetUp, _) => script(self.options.set_up.as_deref(), &mut output.log),
            _ => script(self.options.check.as_deref(), &mut output.log),
        };
        let status = self.launch(program, spawn, launcher, |stream, bytes| {
            output.note_activity();
            output.record(stream, bytes);
        })?;
        Ok(Exit {
            status,
            turn: None,
            output: output.excerpter.finish(),
            log: output.log.written(),
        })
    }

    fn run_agent(
        &self,
        agent: &Agent,
        program: &Program,
        assignment: &Assignment,
        situation: &Situation,
        launcher: &mut Launcher,
        mut output: Output,
    ) -> Result<Exit, JobError> {
        let Self { options, paths, .. } = self;
        let directory = directory_of(situation);
        let session_file = SessionFile::new(paths, &assignment.key, &agent.name, &directory);
        let resume = situation
            .session
            .as_ref()
            .filter(|_| agent.can_resume())
            .and_then(|id| session_file.load(id));
        let prompt = Prompt { assignment, situation, is_resuming: resume.is_some() };
        let (prompt, prompt_file) = self.write_prompt(&prompt, launcher)?;
        let mut variables = self.child_variables(assignment, situation, prompt_file.clone());
        let turn = TurnPlace {
            prompt: &prompt,
            prompt_file: &prompt_file,
            resume: resume.as_ref(),
            directory: &directory,
            top: situation.workspace.as_ref().map_or(&directory, |workspace| &workspace.place.top),
            variables: &server_variables(variables.iter().chain(&self.task_variables(assignment))),
        };
        let tools = &assignment.task.spec.allowed_tools;
        let (launch, driver) =
            options.begin_turn(paths, agent, tools, &turn).map_err(JobError::Fatal)?;

        let mut conversation = Conversation::new(agent.name.clone(), driver);
        let input = match launch.input {
            Input::Prompt => prompt_file,
            Input::Pipe => {
                conversation.open_pipe().map_err(|error| job_error(error.into(), paths))?
            }
        };
        // They go last, so that a preset's own `PATH` counts.
        variables.extend(launch.variables.into_iter().map(|(name, value)| (name, Some(value))));
        let spawn = Spawn {
            program: launch.program,
            arguments: launch.arguments,
            variables,
            directory: None,
            input: Some(input),
        };
        let status = self.launch(program, spawn, launcher, |stream, bytes| {
            output.note_activity();
            conversation.on_output(stream, bytes, &mut output);
        })?;

        let ending = conversation.finish(status == ExitStatus::Code(0), &mut output);
        let saved = ending.session.and_then(|session| {
            let id = session.id.clone();
            session_file.save(session).ok().map(|()| id)
        });
        let mut excerpt = output.excerpter.finish();
        excerpt.names_outage = ending.names_outage;
        let turn = TurnReport { agent: agent.name.clone(), session: saved, end: ending.end };
        Ok(Exit { status, turn: Some(turn), output: excerpt, log: output.log.written() })
    }

    fn launch(
        &self,
        program: &Program,
        mut spawn: Spawn,
        launcher: &mut Launcher,
        on_output: impl FnMut(Stream, &[u8]),
    ) -> Result<ExitStatus, JobError> {
        let assignment = program.assignment.as_deref();
        spawn.variables.extend(assignment.into_iter().flat_map(|task| self.task_variables(task)));
        if let Some(place) = &program.place {
            spawn.directory = Some(place.directory.clone());
            spawn.variables.extend(place.variables.iter().cloned());
            spawn.variables.extend(port_variables(place.port));
        }
        let name = spawn.program.clone();
        let key = assignment.map(|assignment| assignment.key.as_str());
        let ended = launcher.run(spawn, key, None, on_output).map_err(|error| match error {
            LaunchError::CannotStart(why) => JobError::Fatal(cannot_start(&name, &why)),
            other => job_error(other, self.paths),
        })?;
        Ok(match ended.status.code() {
            Some(code) => ExitStatus::Code(code),
            None => ExitStatus::Signal(ended.status.signal().unwrap_or_default()),
        })
    }

    /// Returns its text, and the path of its file.
    fn write_prompt(
        &self,
        prompt: &Prompt,
        launcher: &mut Launcher,
    ) -> Result<(String, PathBuf), JobError> {
        let text = (self.options.brief)(self.options, prompt);
        let path =
            launcher.write_input(text.as_bytes()).map_err(|error| job_error(error, self.paths))?;
        Ok((text, path))
    }

    fn child_variables(
        &self,
        assignment: &Assignment,
        situation: &Situation,
        brief: PathBuf,
    ) -> Variables {
        let Self { options, paths, .. } = self;
        let context = json!({
            "version": 2,
            "agentId": assignment.agent,
            "runId": assignment.child_run,
            "parentSessionId": options.name,
            "metadata": assignment.metadata,
        });
        let is_checked = options.check.is_some() || options.repository.is_some();
        let variables: [(&str, Option<OsString>); 9] = [
            ("TASKLANE_RUN", Some(assignment.child_run.as_str().into())),
            ("TASKLANE_AGENT", Some(assignment.agent.as_str().into())),
            ("TASKLANE_BRIEF", Some(brief.into())),
            ("TASKLANE_SOCKET", Some(paths.socket.clone().into())),
            ("TASKLANE_REMOTE", paths.remote.as_ref().map(|remote| remote.host.clone().into())),
            ("TASKLANE_CHECKED", is_checked.then(|| "1".into())),
            (CHECK_VARIABLE, options.check.as_ref().map(Into::into)),
            (
                CHECK_DIRECTORY_VARIABLE,
                options.check.as_ref().map(|_| directory_of(situation).into()),
            ),
            ("PI_AGENT_CONTEXT", Some(context.to_string().into())),
        ];
        let search_path = self.search_path.clone().map(|path| ("PATH", Some(path)));
        variables.into_iter().chain(search_path).map(|(name, value)| (name.into(), value)).collect()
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

fn directory_of(situation: &Situation) -> PathBuf {
    match &situation.workspace {
        Some(workspace) => workspace.place.directory.clone(),
        None => std::path::absolute(".").unwrap_or_default(),
    }
}

/// What `tasklane mcp` needs of the child's environment, as many agents give a server only what is named.
fn server_variables<'a>(
    own: impl Iterator<Item = &'a (String, Option<OsString>)> + Clone,
) -> Vec<(String, String)> {
    let value = |name: &str| match own.clone().find(|(own, _)| own == name) {
        Some((_, value)) => value.clone(),
        None => std::env::var_os(name),
    };
    let named = |name: &str| Some((name.into(), value(name)?.into_string().ok()?));
    tasklane_client::VARIABLES.into_iter().filter_map(named).collect()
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
