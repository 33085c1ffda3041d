//! The real binary, end to end. The rules themselves are tested in `crates/core/tests`.

mod bad_input;
mod board;
mod commands;
mod crashes;
mod docs;
mod faults;
mod history;
mod hooks;
mod import;
mod lifecycle;
mod limits;
mod mcp;
mod race;
mod records;
mod runner;
mod scope;
mod service;
mod setup;
mod socket;
mod stored;
mod support;
mod terminal;
