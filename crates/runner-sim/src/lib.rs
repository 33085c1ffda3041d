//! A deterministic simulation of the runner's real coordinator and the daemon's real engine.
//!
//! A [`World`] has those two on a virtual clock, with models of the connection, git and the user's
//! programs between them. The `checker` watches every world, whether a test scripts it or
//! [`simulate`] fills it with random faults. One seed decides everything, so it replays any failure.

mod behaviour;
mod checker;
mod child;
mod connection;
mod conversation;
mod daemon;
mod env;
mod git;
mod jobs;
mod person;
mod programs;
mod runner;
mod scenario;
mod session;
mod setup;
mod world;

pub use behaviour::{Behaviour, ChildCall, ChildExit, Subtask};
pub use checker::Tally;
pub use child::Outage;
pub use conversation::{Downtime, TURN_TOKENS};
pub use env::Counts;
pub use git::{Commit, GitFailure, GitFault, GitStep, Patch, PatchKind};
pub use programs::ChildStart;
pub use runner::RunnerId;
pub use scenario::{Scenario, simulate};
pub use setup::{AGENT_BACKOFF, TIME_LIMIT, plain_config};
pub use world::World;
