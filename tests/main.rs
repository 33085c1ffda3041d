//! The real binary, end to end. The rules themselves are tested in `crates/core/tests`.

mod bad_input;
mod commands;
mod crashes;
mod docs;
mod history;
mod import;
mod lifecycle;
mod race;
mod runner;
mod service;
mod socket;
mod stored;
mod support;
mod terminal;
