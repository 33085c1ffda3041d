use crate::context::Context;
use crate::exit::Result;

/// Start and end the programs of one of a runner's slots
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {}

pub fn run(_: &mut Context, _: Args) -> Result {
    Ok(tasklane_runner::keep()?)
}
