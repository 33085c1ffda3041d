//! Makes the command line and the driver of a turn from a preset.

use std::ffi::OsString;
use std::sync::Arc;

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value, context};
use tasklane_core::{Error, Result, Text};

use crate::driver::Transcript;
use crate::grant::is_plain;
use crate::preset::{Figure, Protocol};
use crate::protocol::acp::Acp;
use crate::protocol::claude::Claude;
use crate::protocol::codex::Codex;
use crate::protocol::pi::Pi;
use crate::protocol::{Reader, claude, codex, opencode, pi};
use crate::state::State;
use crate::{Channel, Driver, Input, Launch, Preset, Turn};

/// With one of these, Claude Code, Codex or Pi keeps no session.
const EPHEMERAL_FLAGS: [&str; 3] = ["--no-session-persistence", "--ephemeral", "--no-session"];

pub struct Agent {
    pub name: Text,
    preset: Preset,
    protocol: Protocol,
    /// From the command line, after the preset's own.
    extra_arguments: Vec<OsString>,
    templates: Arc<Environment<'static>>,
}

/// What an agent can be relied on to report.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reports {
    pub tokens: bool,
    pub cost: bool,
    /// Only a subscription has one.
    pub quota: bool,
}

impl Agent {
    pub fn new(name: Text, preset: Preset, extra_arguments: Vec<OsString>) -> Self {
        let mut templates = Environment::new();
        templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        templates.add_filter("quote", |word: &str| {
            shlex::try_quote(word).map(String::from).unwrap_or_default()
        });
        templates.add_test("plain", is_plain);
        let protocol = preset.protocol.unwrap_or_default();
        let mut agent =
            Self { name, preset, protocol, extra_arguments, templates: templates.into() };
        if protocol == Protocol::Opencode && agent.user_words().any(opencode::needs_run) {
            agent.protocol = Protocol::Plain;
        }
        agent
    }

    pub fn channel(&self) -> Channel {
        let usual = if self.protocol.is_acp() { Channel::Mcp } else { Channel::Cli };
        self.preset.reports.unwrap_or(usual)
    }

    /// Where the agent can do more than its grant says.
    pub fn caveat(&self) -> Option<&str> {
        self.preset.caveat.as_deref()
    }

    pub fn needs_pi_extension(&self) -> bool {
        self.word_templates().any(|word| word.contains("pi_extension"))
    }

    pub fn needs_opencode_plugin(&self) -> bool {
        self.protocol == Protocol::Opencode
    }

    /// A resume may still end with [`crate::Outcome::CannotResume`].
    pub fn can_resume(&self) -> bool {
        self.protocol != Protocol::Plain
            && !self.user_words().any(|word| EPHEMERAL_FLAGS.contains(&word))
    }

    pub fn reports(&self) -> Reports {
        if self.protocol == Protocol::Plain && self.lenient_reader().is_none() {
            return Reports::default();
        }
        let figures = self.preset.usage.as_deref().unwrap_or_default();
        Reports {
            tokens: figures.contains(&Figure::Tokens),
            cost: figures.contains(&Figure::Cost),
            quota: figures.contains(&Figure::Quota),
        }
    }

    pub fn begin(&self, turn: &Turn) -> Result<(Launch, Driver)> {
        if turn.resume.is_some() && !self.can_resume() {
            return Err(self.refusal("cannot resume a conversation"));
        }
        let mut launch = self.render(turn)?;
        let mut state = State::new(turn, self.can_resume());
        let reader: Option<Box<dyn Reader>> = match self.protocol {
            Protocol::Plain => self.lenient_reader(),
            Protocol::Claude => Some(Box::new(claude::begin(turn, &mut launch, &mut state))),
            Protocol::Codex => Some(Box::new(codex::begin(turn, &mut launch))),
            Protocol::Pi => Some(Box::new(pi::begin(turn, &mut launch))),
            Protocol::Acp => Some(Box::new(Acp::begin(turn, &mut launch, Vec::new(), &mut state))),
            Protocol::Opencode => {
                let settings =
                    opencode::prepare(turn, &mut launch).map_err(|why| self.refusal(&why))?;
                Some(Box::new(Acp::begin(turn, &mut launch, settings, &mut state)))
            }
        };
        // A transcript is written for the lines of an agent's JSON mode, which ACP does not have.
        let template = self.preset.transcript.clone().filter(|_| !self.protocol.is_acp());
        let transcript =
            template.map(|template| Transcript { templates: self.templates.clone(), template });
        Ok((launch, Driver::new(self.protocol, reader, transcript, state)))
    }

    /// For a command of the user's that may or may not print the JSON of the one that it replaces.
    fn lenient_reader(&self) -> Option<Box<dyn Reader>> {
        match self.preset.replaced_protocol? {
            Protocol::Claude => Some(Box::new(Claude::default())),
            Protocol::Codex => Some(Box::new(Codex::default())),
            Protocol::Pi => Some(Box::new(Pi)),
            Protocol::Plain | Protocol::Acp | Protocol::Opencode => None,
        }
    }

    fn word_templates(&self) -> impl Iterator<Item = &String> {
        self.preset.command.iter().chain(&self.preset.args).flatten()
    }

    /// The words of `args`, as they are written, and those from the command line.
    fn user_words(&self) -> impl Iterator<Item = &str> {
        let own = self.preset.args.iter().flatten().map(String::as_str);
        own.chain(self.extra_arguments.iter().filter_map(|word| word.to_str()))
    }

    /// Each line that a template of the command gives is an argument, unless it is blank.
    fn render(&self, turn: &Turn) -> Result<Launch> {
        let variables: Vec<String> = turn.variables.iter().map(|(name, _)| name.clone()).collect();
        // None of this is a task's text.
        let known = context! {
            tasklane => turn.tasklane.to_string_lossy(),
            pi_extension => turn.pi_extension.to_string_lossy(),
            directory => turn.directory.to_string_lossy(),
            brief => turn.prompt_file.to_string_lossy(),
            variables,
            acp => self.protocol.is_acp(),
            ..Value::from(Serde(turn.grant))
        };
        let render = |template: &str| {
            self.templates.render_str(template, &known).map_err(|error| {
                self.refusal(&format!("has a bad template, {template:?}: {error}"))
            })
        };

        let mut words = Vec::new();
        for template in self.word_templates() {
            let text = render(template)?;
            words.extend(
                text.lines().map(str::trim).filter(|word| !word.is_empty()).map(OsString::from),
            );
        }
        if words.is_empty() {
            return Err(self.refusal("has no `command`"));
        }
        let program = words.remove(0);
        words.extend(self.extra_arguments.iter().cloned());

        let mut variables = Vec::new();
        for (name, template) in &self.preset.env {
            variables.push((name.clone(), render(template)?.into()));
        }
        Ok(Launch { program, arguments: words, variables, input: Input::Prompt })
    }

    fn refusal(&self, why: &str) -> Error {
        Error::invalid(
            format!("the agent `{}` {why}", self.name),
            "Correct its preset, in the file that `tasklane config` names.",
        )
    }
}
