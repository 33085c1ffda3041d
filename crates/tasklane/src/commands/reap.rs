use crate::context::Context;
use crate::exit::Result;

/// Start a runner's programs, and end all that they leave running
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {}

pub fn run(_: &mut Context, _: Args) -> Result {
    Ok(tasklane_runner::reap()?)
}
