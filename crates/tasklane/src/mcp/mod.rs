//! The MCP server. `server` speaks the protocol, and a `desk` does what the `tools` ask.

mod assignment;
mod bridge;
mod claiming;
mod desk;
mod editing;
mod mail;
mod moments;
mod planning;
mod reading;
mod server;
mod tools;

pub use assignment::Assignment;
pub use desk::{Grants, Terms};
pub use server::{describe, serve};
