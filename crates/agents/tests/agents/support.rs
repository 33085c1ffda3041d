use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use tasklane_agents::{
    Agent, Driver, End, Event, Grant, Launch, OUTAGE_WORDS, PRESETS, Preset, Session, Stream, Turn,
};

/// Where the recordings were made.
pub const DIRECTORY: &str = "/home/user/repo";

#[derive(Deserialize)]
struct Config {
    #[serde(default)]
    agents: BTreeMap<String, Preset>,
}

/// The agent of this name, with the user's `config` over the built-in presets.
pub fn agent(name: &str, config: &str, words: &[&str]) -> Agent {
    let mut built_in = toml_edit::de::from_str::<Config>(PRESETS).unwrap().agents;
    let mut config = toml_edit::de::from_str::<Config>(config).unwrap();
    let own = config.agents.remove(name).unwrap_or_default();
    let base = built_in.remove(own.like.as_deref().unwrap_or(name)).unwrap_or_default();
    Agent::new(name.into(), own.over(base), words.iter().map(OsString::from).collect())
}

/// A turn, with all that its driver has given so far.
pub struct Run {
    pub launch: Launch,
    pub driver: Driver,
    pub events: Vec<Event>,
    pub now: Timestamp,
}

impl Run {
    pub fn begin(agent: &Agent, resume: Option<&Session>) -> Self {
        Self::with_grant(agent, resume, &Grant::new(Some("make test"), &[]))
    }

    pub fn with_grant(agent: &Agent, resume: Option<&Session>, grant: &Grant) -> Self {
        let now = Timestamp::UNIX_EPOCH;
        let turn = Turn {
            prompt: "The brief",
            prompt_file: Path::new("/state/brief.md"),
            resume,
            grant,
            directory: Path::new(DIRECTORY),
            top: Path::new(DIRECTORY),
            tasklane: Path::new("/bin/tasklane"),
            pi_extension: Path::new("/state/pi/index.ts"),
            opencode_plugin: Path::new("/state/opencode.js"),
            variables: &[("TASKLANE_RUN".into(), "r1".into())],
            outage_words: &OUTAGE_WORDS.map(String::from),
            now,
        };
        let (launch, driver) = agent.begin(&turn).unwrap();
        Self { launch, driver, events: Vec::new(), now }
    }

    pub fn feed(&mut self, stream: Stream, bytes: &[u8]) {
        self.events.extend(self.driver.output(stream, bytes, self.now));
    }

    pub fn print(&mut self, message: Value) {
        self.feed(Stream::Output, format!("{message}\n").as_bytes());
    }

    /// The messages for the agent since the last call.
    pub fn sent(&mut self) -> Vec<Value> {
        let input = String::from_utf8(self.driver.take_input()).unwrap();
        input.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn finish(mut self, succeeded: bool) -> (Vec<Event>, End) {
        let (events, end) = self.driver.finish(succeeded, self.now);
        self.events.extend(events);
        (self.events, end)
    }

    pub fn command_line(&self) -> String {
        let words = [&self.launch.program].into_iter().chain(&self.launch.arguments);
        words.map(|word| word.to_str().unwrap()).collect::<Vec<_>>().join(" ")
    }

    pub fn variable(&self, name: &str) -> &str {
        let (_, value) = self.launch.variables.iter().find(|(own, _)| own == name).unwrap();
        value.to_str().unwrap()
    }
}

pub fn log(events: &[Event]) -> String {
    events.iter().filter_map(Event::log_line).map(|line| line + "\n").collect()
}

/// The sums of input, cached and output tokens.
pub fn tokens(events: &[Event]) -> [u64; 3] {
    let mut sums = [0; 3];
    for event in events {
        if let Event::Usage(usage) = event {
            sums[0] += usage.input_tokens.unwrap_or(0);
            sums[1] += usage.cached_tokens.unwrap_or(0);
            sums[2] += usage.output_tokens.unwrap_or(0);
        }
    }
    sums
}
