//! Agents are presets: templates that make a command line from what the agent may do.

mod grant;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value, context};
use serde::{Deserialize, Serialize};
use tasklane_core::{Error, Result, Text};

pub use grant::{Grant, Permission};

use crate::process::Spawn;

/// The presets that are built in, as they would be written in the configuration file.
pub const PRESETS: &str = include_str!("../../presets.toml");

/// A key that is left out is that of the preset that this one is `like`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Preset {
    pub like: Option<Text>,
    command: Option<Vec<String>>,
    args: Option<Vec<String>>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    reports: Option<Channel>,
    caveat: Option<String>,
    transcript: Option<String>,
}

/// How an agent is told to report.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Channel {
    Mcp,
    #[default]
    Cli,
}

pub struct Agent {
    pub name: Text,
    preset: Preset,
    /// From the command line, after the preset's own.
    extra: Vec<OsString>,
    templates: Environment<'static>,
}

/// What templates know of an attempt, besides the grant. None of it is a task's text.
pub struct Setting<'a> {
    pub tasklane: &'a Path,
    pub pi_extension: &'a Path,
    pub directory: &'a Path,
    pub brief: &'a Path,
}

impl Preset {
    pub fn over(self, base: Preset) -> Self {
        Self {
            like: self.like,
            command: self.command.or(base.command),
            args: self.args.or(base.args),
            env: base.env.into_iter().chain(self.env).collect(),
            reports: self.reports.or(base.reports),
            caveat: self.caveat.or(base.caveat),
            transcript: self.transcript.or(base.transcript),
        }
    }
}

impl Agent {
    pub fn new(name: Text, preset: Preset, extra: Vec<OsString>) -> Self {
        let mut templates = Environment::new();
        templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        templates.add_filter("quote", |word: &str| {
            shlex::try_quote(word).map(String::from).unwrap_or_default()
        });
        Self { name, preset, extra, templates }
    }

    pub fn channel(&self) -> Channel {
        self.preset.reports.unwrap_or_default()
    }

    /// Where the agent can do more than its grant says.
    pub fn caveat(&self) -> Option<&str> {
        self.preset.caveat.as_deref()
    }

    pub fn needs_pi_extension(&self) -> bool {
        self.words().any(|word| word.contains("pi_extension"))
    }

    fn words(&self) -> impl Iterator<Item = &String> {
        self.preset.command.iter().chain(&self.preset.args).flatten()
    }

    /// Each line that a template of the command gives is an argument, unless it is blank.
    pub fn spawn(&self, grant: &Grant, setting: &Setting) -> Result<Spawn> {
        let [tasklane, pi_extension, directory, brief] =
            [setting.tasklane, setting.pi_extension, setting.directory, setting.brief]
                .map(Path::to_string_lossy);
        let variables = tasklane_client::VARIABLES.to_vec();
        let known = context! { tasklane, pi_extension, directory, brief, variables, ..Value::from(Serde(grant)) };
        let refuse = |why: String| {
            Error::invalid(
                format!("the agent `{}` {why}", self.name),
                "Correct its preset, in the file that `tasklane config` names.",
            )
        };
        let render = |template: &String| {
            self.templates
                .render_str(template, &known)
                .map_err(|error| refuse(format!("has a bad template, {template:?}: {error}")))
        };
        let text = self.words().map(render).collect::<Result<Vec<_>>>()?.join("\n");
        let mut words =
            text.lines().map(str::trim).filter(|word| !word.is_empty()).map(OsString::from);
        let variables = self
            .preset
            .env
            .iter()
            .map(|(name, value)| Ok((name.clone(), Some(render(value)?.into()))));
        Ok(Spawn {
            program: words.next().ok_or_else(|| refuse("has no `command`".into()))?,
            arguments: words.chain(self.extra.iter().cloned()).collect(),
            variables: variables.collect::<Result<_>>()?,
            directory: None,
            input: Some(setting.brief.into()),
        })
    }

    /// A line of JSON in words. Any other, or one that the template cannot read, stays as it is.
    fn transcribe(&self, line: &[u8]) -> Vec<u8> {
        let event = serde_json::from_slice::<serde_json::Value>(line)
            .ok()
            .filter(|event| event.is_object());
        let words = event.zip(self.preset.transcript.as_ref()).and_then(|(event, template)| {
            self.templates
                .render_str(template, context! { event => Value::from(Serde(event)) })
                .ok()
        });
        match words.as_deref().map(str::trim) {
            Some("") => Vec::new(),
            Some(words) => format!("{words}\n").into(),
            None => line.into(),
        }
    }
}

/// Puts an agent's output into words, a line at a time.
pub(crate) struct Transcriber<'a> {
    agent: &'a Agent,
    line: Vec<u8>,
}

impl<'a> Transcriber<'a> {
    /// A longer line is not read as JSON.
    const LINE_BYTES: usize = 16 << 20;

    /// `None` if the agent's output is in words already.
    pub fn new(agent: &'a Agent) -> Option<Self> {
        agent.preset.transcript.is_some().then(|| Self { agent, line: Vec::new() })
    }

    pub fn push(&mut self, bytes: &[u8], mut emit: impl FnMut(&[u8])) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(piece);
            if piece.ends_with(b"\n") || self.line.len() > Self::LINE_BYTES {
                let words = self.agent.transcribe(&std::mem::take(&mut self.line));
                if !words.is_empty() {
                    emit(&words);
                }
            }
        }
    }

    pub fn finish(self, mut emit: impl FnMut(&[u8])) {
        if !self.line.is_empty() {
            emit(&self.line);
        }
    }
}
