use crate::context::Context;
use crate::exit::Result;
use crate::words;

/// Take back your last edit, unless someone has built on it
#[derive(clap::Args)]
pub struct Args {}

pub fn run(context: &mut Context, _: Args) -> Result {
    context
        .undo()?
        .iter()
        .try_for_each(|event| context.say(&format!("Undone:\n{}", words::event(event))))
}
