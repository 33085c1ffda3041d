//! The drivers, on what the real programs printed against a scripted model (see tests/agents/ at the top).

mod configuration;
mod protocols;
mod recorded;
mod support;
