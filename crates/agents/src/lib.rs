//! Starts and continues one agent's conversation, and turns what it prints into one event type.
//!
//! A conversation is made of turns, and each turn is one process. [`Agent::begin`] gives its command
//! line and a [`Driver`]. The caller runs the process, and passes bytes between it and the driver.
//!
//! This crate knows nothing of tasks or git. It starts no process, writes no file and reads no clock.
//! It does look at the workspace, to judge a path, and at the session files of Codex and Gemini CLI.

mod agent;
mod driver;
mod event;
mod grant;
mod lines;
mod outage;
mod preset;
mod protocol;
mod session_file;
mod state;
mod turn;
mod usage;

pub use agent::{Agent, Reports};
pub use driver::Driver;
pub use event::{Event, Stream};
pub use grant::{CHECK_COMMAND, Grant, Permission};
pub use outage::{OUTAGE_WORDS, Outage, OutageKind};
pub use preset::{Channel, PRESETS, Preset};
pub use protocol::opencode::OPENCODE_PLUGIN;
pub use turn::{End, Input, Launch, Outcome, Session, Turn};
