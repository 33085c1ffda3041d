//! What every command has at hand: the list, the daemon, and whoever is reading.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tasklane_client::{Connection, Paths, Remote, decode, find_all, on, once_on, project_list};
use tasklane_core::model::Message;
use tasklane_core::protocol::{
    AckMessages, Complete, Describe, Description, Edited, Envelope, Event, Find, Hello, Log,
    Method, Outcome, TaskView, Undo,
};
use tasklane_core::{Error, Text};

use crate::advice::advice;
use crate::child;
use crate::config::{Config, Layer, Span};
use crate::exit::{Exit, Result, if_there};
use crate::options::{parse_duration, variable};
use crate::words::{self, Address};

const REMOTE_FLAG: &str = "--remote";
const LINK_TIMEOUT_MIN: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Globals {
    /// The list to use [default: this repository's]
    #[arg(long, global = true, env = "TASKLANE_LIST", hide_env_values = true)]
    list: Option<Text>,
    /// Your name in the log, and as the owner of a task [default: $USER, or $USER/script away from a terminal]
    #[arg(
        long = "as",
        global = true,
        env = "TASKLANE_AGENT",
        hide_env_values = true,
        value_name = "NAME"
    )]
    identity: Option<Text>,
    /// Use this machine's daemon, through ssh [env: TASKLANE_REMOTE]
    #[arg(long, global = true, value_name = "HOST")]
    remote: Option<String>,
    /// Give up on a link to another machine after this much silence [default: 20s] [env: TASKLANE_LINK_TIMEOUT]
    #[arg(long, global = true, value_name = "DURATION", value_parser = parse_duration)]
    link_timeout: Option<Duration>,
    /// Print the protocol's result or error
    #[arg(long, global = true)]
    pub json: bool,
}

pub struct Context {
    pub paths: Paths,
    pub list: Text,
    /// The user chose it, and it is not just this project's.
    pub is_list_named: bool,
    pub address: Address,
    pub agent: Text,
    pub is_agent_named: bool,
    pub link_timeout: Duration,
    pub config: Arc<Config>,
    /// What `config` is made of, the weakest first.
    pub layers: Vec<Layer>,
    pub json: bool,
    pub connection: Connection,
}

impl Context {
    /// `is_lenient` takes the defaults in place of a configuration that is wrong.
    pub fn new(
        Globals { list, identity, remote, link_timeout, json }: Globals,
        is_lenient: bool,
    ) -> Result<Self> {
        // A variable still holds for the next command.
        let flagged =
            list.as_deref().filter(|&list| variable("TASKLANE_LIST").is_none_or(|set| set != list));
        let address = Address::new(flagged, remote.as_deref());
        let variables = [
            ("TASKLANE_REMOTE", "host"),
            ("TASKLANE_SSH", "ssh"),
            ("TASKLANE_LINK_TIMEOUT", "link_timeout"),
        ];
        let variables = variables
            .map(|(name, key)| variable(name).map(|value| Layer::of(name, "remote", key, value)));
        let flags = [
            remote.map(|host| Layer::of(REMOTE_FLAG, "remote", "host", host)),
            link_timeout.map(|timeout| {
                Layer::of("--link-timeout", "remote", "link_timeout", Span(timeout))
            }),
        ];
        let paths = Paths::unconfigured()?;
        let configured = Layer::files(&paths).and_then(|mut layers| {
            layers.extend(variables.into_iter().chain(flags).flatten());
            Ok((Config::from_layers(&layers)?, layers))
        });
        let (config, layers) = match configured {
            Err(_) if is_lenient => Default::default(),
            configured => configured?,
        };
        let paths = paths.with_shared_socket(config.shared.socket.clone().into());
        let link_timeout = config.remote.link_timeout.0.max(LINK_TIMEOUT_MIN);
        let remote =
            Some(config.remote.host.clone()).filter(|host| !host.is_empty()).map(|host| Remote {
                host,
                ssh: config.remote.ssh.clone(),
                timeout: link_timeout,
                outlives_interrupt: false,
            });
        // Asked now, as an upgrade may replace the file while this process lives.
        let paths = Paths { program: std::env::current_exe()?, remote, ..paths };
        let paths = Paths { scope: child::scope(&paths), ..paths };
        let (list, agent) =
            (list.filter(|list| !list.is_empty()), identity.filter(|name| !name.is_empty()));
        let (is_list_named, is_agent_named) = (list.is_some(), agent.is_some());
        let list = match list {
            Some(list) => list,
            None => project_list(&std::env::current_dir()?),
        };
        let agent = agent.unwrap_or_else(default_identity);
        let mut connection = Connection::new(
            paths.clone(),
            Hello { agent: Some(agent.clone()), ..Hello::default() },
        );
        connection.warn = |Error { message, hint, .. }| {
            _ = writeln!(io::stderr(), "Still waiting: {message}. {hint}");
        };
        Ok(Self {
            paths,
            list,
            is_list_named,
            address,
            agent,
            is_agent_named,
            config: config.into(),
            layers,
            link_timeout,
            json,
            connection,
        })
    }

    pub fn is_remote_flagged(&self) -> bool {
        self.layers.iter().any(|layer| layer.source == REMOTE_FLAG)
    }

    /// For a file that lasts. A link that an upgrade moves on is named, and not what it points to today.
    pub fn program_as_called(&self) -> PathBuf {
        let is_this =
            |path: &PathBuf| path.canonicalize().is_ok_and(|file| file == self.paths.program);
        let called = std::env::args_os().next().and_then(|name| which::which(name).ok());
        called.filter(is_this).unwrap_or_else(|| self.paths.program.clone())
    }

    /// With a connection of its own, and printing no JSON.
    pub fn for_another_thread(&self) -> Self {
        let hello = Hello { agent: Some(self.agent.clone()), ..Hello::default() };
        let (paths, list, agent) = (self.paths.clone(), self.list.clone(), self.agent.clone());
        Self {
            connection: Connection::new(paths.clone(), hello),
            json: false,
            config: self.config.clone(),
            layers: Vec::new(),
            address: self.address.clone(),
            paths,
            list,
            agent,
            ..*self
        }
    }

    /// A project is known by its path, which on another machine means another project or none.
    pub fn check_list_is_known(&self) -> Result {
        match self.paths.remote.as_ref().filter(|_| !self.is_list_named) {
            Some(Remote { host, .. }) => Err(Exit::usage(
                format!("it is not clear which list on {host} is meant"),
                format!(
                    "Name it with `--list`. `tasklane --remote {} lists` shows them.",
                    words::quoted(host)
                ),
            )),
            None => Ok(()),
        }
    }

    /// For a command that gives its tasks back when it is interrupted.
    pub fn worker_paths(&self) -> Paths {
        let remote =
            self.paths.remote.clone().map(|remote| Remote { outlives_interrupt: true, ..remote });
        Paths { remote, ..self.paths.clone() }
    }

    /// A request on the way to what the command was asked for, which may safely be repeated.
    pub fn fetch<M: Method>(&mut self, params: &M) -> Result<M::Reply> {
        Ok(self.connection.call(&on(&self.list), params)?)
    }

    /// Reads what the command was asked for, which with `--json` is its output.
    pub fn read<M: Method>(&mut self, params: &M) -> Result<M::Reply> {
        self.call(&on(&self.list), params)
    }

    /// Makes the change that the command was asked for, once even if the daemon restarts.
    pub fn change<M: Method>(&mut self, params: &M) -> Result<M::Reply> {
        self.call(&once_on(&self.list), params)
    }

    fn call<M: Method>(&mut self, envelope: &Envelope, params: &M) -> Result<M::Reply> {
        let result = self.connection.call_raw(envelope, params)?;
        self.say_json(&result)?;
        Ok(decode(&result)?)
    }

    /// Makes an edit, and tells of it and of what follows from it.
    pub fn edit<M: Method<Reply = Edited>>(
        &mut self,
        params: &M,
        headline: impl FnOnce(&Edited) -> String,
    ) -> Result<Edited> {
        let edited = self.change(params)?;
        self.say(&headline(&edited))?;
        let mut others = edited.unblocked.clone();
        others.retain(|id| edited.task.as_ref().is_none_or(|task| task.spec.id != id));
        self.say(&words::did("Now ready:", &others, ""))?;
        self.hand_over(&edited.messages)?;
        if edited.unblocked.is_empty() {
            let may_be_last = M::NAME == Complete::NAME;
            self.advise(|outcome| {
                outcome == Outcome::Stuck || (outcome == Outcome::Finished && may_be_last)
            })?;
        }
        Ok(edited)
    }

    /// Says what to do next, if the list has come to an outcome that is worth it.
    pub fn advise(&mut self, is_worth_it: impl Fn(Outcome) -> bool) -> Result {
        // What to do next is not for a runner's child to decide.
        if self.json || variable("TASKLANE_BRIEF").is_some() {
            return Ok(());
        }
        match self.describe(None)?.filter(|list| is_worth_it(list.outcome)) {
            Some(list) => {
                let advice = advice(self, &list)?;
                self.say(&advice)
            }
            None => Ok(()),
        }
    }

    /// Prints messages that came with a reply. Only then are they taken off the queue.
    pub fn hand_over(&mut self, messages: &[Arc<Message>]) -> Result {
        if !messages.is_empty() {
            messages.iter().try_for_each(|message| self.say(&words::message(message)))?;
            self.fetch(&AckMessages { ids: messages.iter().map(|message| message.id).collect() })?;
        }
        Ok(())
    }

    /// `None` if the list has not been made.
    pub fn describe(&mut self, at: Option<u64>) -> Result<Option<Description>> {
        let described = self.fetch(&Describe { at });
        if at.is_none() { if_there(described) } else { described.map(Some) }
    }

    /// Takes back the caller's last edit, and returns that edit.
    pub fn undo(&mut self) -> Result<Option<Event>> {
        let before = self.change(&Undo::default())?.undone.map(|undone| undone + 1);
        Ok(self.fetch(&Log { task: None, before, limit: Some(1) })?.events.pop())
    }

    /// Up to `max` of the tasks that match, and whether there are more.
    pub fn find(&mut self, find: Find, max: usize) -> Result<(Vec<TaskView>, bool)> {
        find_all(Find { limit: Some(max), ..find }, |find| self.fetch(find))
    }

    /// The tasks that came from a plan, with no `blocked_by`.
    pub fn plan_tasks(&mut self, source: &Text) -> Result<Vec<TaskView>> {
        let find = Find { source: Some(source.clone()), blockers: Some(0), ..Find::default() };
        Ok(self.find(find, usize::MAX)?.0)
    }

    /// Every task of the list, with no `blocked_by`.
    pub fn all_tasks(&mut self, at: Option<u64>) -> Result<Vec<TaskView>> {
        Ok(self.find(Find { at, blockers: Some(0), ..Find::default() }, usize::MAX)?.0)
    }

    /// Prints words for a person, unless the output is JSON.
    pub fn say(&self, text: &str) -> Result {
        if !self.json && !text.is_empty() {
            anstream::stdout().write_all(format!("{text}\n").as_bytes())?;
        }
        Ok(())
    }

    /// As `say`, for words that suggest a command.
    pub fn suggest(&self, text: &str) -> Result {
        self.say(&self.address.within(text))
    }

    /// Prints a result for a program, if the output is JSON.
    pub fn say_json(&self, result: &impl Serialize) -> Result {
        if self.json {
            writeln!(io::stdout(), "{}", serde_json::to_string(result).map_err(io::Error::from)?)?;
        }
        Ok(())
    }

    /// Asks at a terminal, and anywhere else needs `--yes`.
    pub fn confirm(&self, yes: bool, action: &str) -> Result {
        if yes {
            return Ok(());
        }
        if !io::stdin().is_terminal() {
            return Err(Error::invalid(
                format!("this would {action}"),
                "Pass `--yes` to go ahead.",
            )
            .into());
        }
        write!(io::stderr(), "This will {}. Go ahead? [y/N] ", words::line(action))?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        if matches!(&*answer.trim().to_lowercase(), "y" | "yes") {
            return Ok(());
        }
        self.say("Nothing was changed.")?;
        Err(Exit::Failed)
    }
}

/// Whether a person is typing and reading, and not a script that a person started.
pub fn is_person() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// A person's `undo` must not take back what their agents did, nor the other way round.
fn default_identity() -> Text {
    let user =
        std::env::var("USER").ok().filter(|user| !user.is_empty()).unwrap_or_else(|| "user".into());
    if io::stdin().is_terminal() { user.into() } else { format!("{user}/script").into() }
}

/// The text of a file, or of standard input for `-`.
pub fn read_text(path: &Path) -> Result<String> {
    let text =
        if path == "-" { io::read_to_string(io::stdin()) } else { std::fs::read_to_string(path) };
    text.map_err(|error| {
        let is_text = error.kind() != io::ErrorKind::InvalidData;
        let hint = if is_text { "Check the path." } else { "Save it as text in UTF-8." };
        Error::invalid(format!("cannot read {}: {error}", path.display()), hint).into()
    })
}

pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path, hint: &str) -> Result<T> {
    let parsed = serde_json::from_str(read_text(path)?.trim_start_matches('\u{feff}'));
    Ok(parsed.map_err(|error| Error::invalid(format!("{}: {error}", path.display()), hint))?)
}
