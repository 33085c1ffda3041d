//! The configuration: defaults, under the system's file, under the user's, under variables and flags.
//! Nothing in a repository is ever read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tasklane_agents::{OUTAGE_WORDS, PRESETS, Permission, Preset};
use tasklane_client::{Paths, locate, read_toml};
use tasklane_core::{Error, Result, Text};

use crate::options::parse_duration;

/// Declares sections in which every key may be left out, and no other may be put.
macro_rules! sections {
    ($(pub struct $name:ident { $($key:ident: $kind:ty = $default:expr,)* })*) => {$(
        #[derive(Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            $(pub $key: $kind,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: $default,)* }
            }
        }
    )*};
}

// `config/config.toml` explains each.
sections! {
    pub struct Config {
        daemon: Daemon = Daemon::default(),
        remote: Remote = Remote::default(),
        shared: Shared = Shared::default(),
        run: Run = Run::default(),
        roles: BTreeMap<Text, Text> = BTreeMap::new(),
        agents: BTreeMap<Text, Preset> = BTreeMap::new(),
    }

    pub struct Daemon {
        grace: Span = Span(Duration::from_secs(15)),
        idle: Span = Span(Duration::from_hours(8)),
        history: Span = Span(tasklane_core::limits::HISTORY_AGE),
    }

    pub struct Remote {
        host: String = String::new(),
        ssh: String = "ssh".into(),
        link_timeout: Span = Span(Duration::from_secs(20)),
    }

    pub struct Shared {
        socket: String = String::new(),
        group: String = String::new(),
    }

    pub struct Run {
        allow: Vec<Permission> = Vec::new(),
        notify: String = String::new(),
        timeout: Span = Span(Duration::from_hours(1)),
        silence: Span = Span(Duration::from_mins(30)),
        backoff: Span = Span(Duration::from_secs(30)),
        patience: Span = Span(Duration::from_hours(12)),
        outage_words: Vec<String> = OUTAGE_WORDS.map(String::from).into(),
    }
}

/// A duration, as in "15s".
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span(pub Duration);

/// The settings of one source.
#[derive(Clone)]
pub struct Layer {
    pub source: String,
    pub values: Value,
}

impl Layer {
    /// Sets one key, from a variable or a flag.
    pub fn of(source: &str, section: &str, key: &str, value: impl Serialize) -> Self {
        Self { source: source.into(), values: json!({ section: { key: value } }) }
    }

    pub fn defaults() -> Self {
        Self { source: "default".into(), values: json!(Config::default()) }
    }

    /// The files that there are, the weaker first.
    pub fn files(paths: &Paths) -> Result<Vec<Self>> {
        let read = |path: &Path| {
            // As a `Config` first, since only that reading can name the line of a mistake.
            let values = read_toml::<Config>(path)?.map(|_| read_toml(path)).transpose()?.flatten();
            Ok(values.map(|values| Self { source: path.display().to_string(), values }))
        };
        [&paths.system_config(), &paths.config]
            .into_iter()
            .filter_map(|path| read(path).transpose())
            .collect()
    }
}

impl Config {
    pub fn from_layers(layers: &[Layer]) -> Result<Self> {
        let mut values = json!({});
        layers.iter().for_each(|layer| json_patch::merge(&mut values, &layer.values));
        tasklane_core::protocol::parse(values).map_err(|error| Error {
            hint: "`tasklane config` shows where it is set.".into(),
            ..error
        })
    }

    /// The user's keys, over those of the preset that it is `like` or else the built-in one of its name.
    pub fn preset(&self, name: &Text) -> Result<Preset> {
        let built_in = toml_edit::de::from_str::<Self>(PRESETS);
        let mut built_in = built_in
            .unwrap_or_else(|error| panic!("{}", locate(PRESETS, error.span(), error.message())))
            .agents;
        let known = Vec::from_iter(
            built_in.keys().chain(self.agents.keys()).cloned().collect::<BTreeSet<_>>(),
        );
        let unknown = |name: &Text| {
            let hint = format!(
                "There are {}. Add your own to the file that `tasklane config` names.",
                known.join(", ")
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

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        parse_duration(&text).map(Self)
    }
}

impl From<Span> for String {
    fn from(Span(duration): Span) -> Self {
        humantime::format_duration(duration).to_string()
    }
}
