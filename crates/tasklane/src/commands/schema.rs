use std::io::Write;

use crate::context::Context;
use crate::exit::Result;

/// Print the protocol's JSON Schema
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: &mut Context, _: Args) -> Result {
    Ok(writeln!(std::io::stdout(), "{:#}", tasklane_core::protocol::schema())?)
}
