//! An agent as the configuration file describes it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tasklane_core::Text;

/// The presets that are built in, as they would be written in the configuration file.
pub const PRESETS: &str = include_str!("../presets.toml");

/// A key that is left out is that of the preset that this one is `like`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Preset {
    pub like: Option<Text>,
    pub(crate) protocol: Option<Protocol>,
    pub(crate) command: Option<Vec<String>>,
    pub(crate) args: Option<Vec<String>>,
    #[serde(default)]
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) reports: Option<Channel>,
    pub(crate) usage: Option<Vec<Figure>>,
    pub(crate) caveat: Option<String>,
    pub(crate) transcript: Option<String>,
    /// The protocol of the command that this one replaces. Its JSON is understood if it comes.
    #[serde(skip)]
    pub(crate) replaced_protocol: Option<Protocol>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Protocol {
    #[default]
    Plain,
    Acp,
    Claude,
    Codex,
    Pi,
    /// The Agent Client Protocol, with a plugin that fills its gaps.
    Opencode,
}

/// How an agent is told to report.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Channel {
    Mcp,
    Cli,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Figure {
    Tokens,
    Cost,
    Quota,
}

impl Protocol {
    pub fn is_acp(self) -> bool {
        matches!(self, Self::Acp | Self::Opencode)
    }
}

impl Preset {
    pub fn over(self, mut base: Preset) -> Self {
        if let Some(command) = &self.command
            && self.protocol.is_none()
        {
            // Nothing says that the user's own command line speaks the protocol of the one it replaces.
            let asks_for_acp = command.iter().any(|word| word == "acp" || word == "--acp");
            if !(asks_for_acp && base.protocol.is_some_and(Protocol::is_acp)) {
                base.replaced_protocol = base.protocol.take().or(base.replaced_protocol);
                base.usage = None;
            }
        }
        if self.protocol.is_some() && self.protocol != base.protocol {
            base.usage = None;
        }
        base.env.extend(self.env);
        Self {
            like: self.like,
            protocol: self.protocol.or(base.protocol),
            command: self.command.or(base.command),
            args: self.args.or(base.args),
            env: base.env,
            reports: self.reports.or(base.reports),
            usage: self.usage.or(base.usage),
            caveat: self.caveat.or(base.caveat),
            transcript: self.transcript.or(base.transcript),
            replaced_protocol: self.replaced_protocol.or(base.replaced_protocol),
        }
    }
}
