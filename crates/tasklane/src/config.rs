//! The configuration file. It is only ever the user's own: nothing in a repository is read.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Deserializer};
use tasklane_client::Paths;
use tasklane_core::{Error, Result, Text};
use tasklane_runner::{PRESETS, Permission, Preset};

use crate::options::parse_duration;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub run: Run,
    /// The agent for each role.
    pub roles: BTreeMap<Text, Text>,
    agents: BTreeMap<Text, Preset>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Run {
    pub allow: Vec<Permission>,
    pub notify: Option<String>,
    #[serde(deserialize_with = "duration")]
    pub timeout: Duration,
    #[serde(deserialize_with = "duration")]
    pub backoff: Duration,
    #[serde(deserialize_with = "duration")]
    pub patience: Duration,
    pub outage_words: Vec<String>,
}

impl Default for Run {
    fn default() -> Self {
        let outage_words = [
            "usage limit",
            "rate limit",
            "rate_limit",
            "hit your limit",
            "quota",
            "credit balance",
            "overloaded",
            "too many requests",
            "/login",
            "not logged in",
            "api key",
            "unauthorized",
            "token has expired",
        ];
        Self {
            allow: Vec::new(),
            notify: None,
            timeout: Duration::from_hours(1),
            backoff: Duration::from_secs(30),
            patience: Duration::from_hours(12),
            outage_words: outage_words.map(String::from).into(),
        }
    }
}

impl Config {
    pub fn load(paths: &Paths) -> Result<Self> {
        let refuse = |why: String| {
            Error::invalid(
                format!("{}: {why}", paths.config.display()),
                "Mend the file, or remove it for the defaults.",
            )
        };
        match std::fs::read_to_string(&paths.config) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Self::default()),
            read => Self::parse(&read.map_err(|error| refuse(error.to_string()))?).map_err(refuse),
        }
    }

    fn parse(text: &str) -> Result<Self, String> {
        toml_edit::de::from_str(text).map_err(|error| locate(text, error.span(), error.message()))
    }

    /// The user's keys, over those of the preset that it is `like` or else the built-in one of its name.
    pub fn preset(&self, name: &Text) -> Result<Preset> {
        let mut built_in = Self::parse(PRESETS).expect("the presets are tested").agents;
        let known = built_in
            .keys()
            .chain(self.agents.keys())
            .cloned()
            .collect::<std::collections::BTreeSet<_>>();
        let unknown = |name: &Text| {
            let hint = format!(
                "There are {}. Add your own to config.toml.",
                Vec::from_iter(known.clone()).join(", ")
            );
            Error::not_found(format!("there is no agent `{name}`"), hint)
        };
        let mut plain = |name: &Text| match (self.agents.get(name).cloned(), built_in.remove(name))
        {
            (Some(own), Some(base)) => Ok(own.over(base)),
            (own, base) => own.or(base).ok_or_else(|| unknown(name)),
        };
        let preset = plain(name)?;
        match &preset.like {
            Some(like) => plain(like).map(|base| preset.over(base)),
            None => Ok(preset),
        }
    }
}

/// A TOML error, with its line.
pub fn locate(text: &str, span: Option<std::ops::Range<usize>>, message: &str) -> String {
    let before = span.and_then(|span| text.get(..span.start)).unwrap_or_default();
    format!("line {}: {message}", before.matches('\n').count() + 1)
}

fn duration<'de, D: Deserializer<'de>>(toml: D) -> Result<Duration, D::Error> {
    parse_duration(&String::deserialize(toml)?).map_err(serde::de::Error::custom)
}
