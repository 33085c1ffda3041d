use crate::context::Context;
use crate::exit::Result;
use crate::options::check_in_scope;
use crate::words;

/// Take back your last edit, unless someone has built on it
#[derive(clap::Args)]
pub struct Args {}

pub fn run(context: &mut Context, _: Args) -> Result {
    check_in_scope(None)?;
    context
        .undo()?
        .iter()
        .try_for_each(|event| context.say(&format!("Undone:\n{}", words::event(event))))
}
