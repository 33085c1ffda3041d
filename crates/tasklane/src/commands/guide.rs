use crate::context::Context;
use crate::exit::Result;

/// Print instructions for an agent that uses the command line, to put in AGENTS.md
#[derive(clap::Args)]
pub struct Args {}

pub fn run(context: &mut Context, _: Args) -> Result {
    context.say(include_str!("guide.md").trim_end())
}
