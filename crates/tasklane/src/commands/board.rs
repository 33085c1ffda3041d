use crate::context::{Context, is_person};
use crate::exit::{Exit, Result};

/// See and steer every agent, on one screen
///
/// It opens on this repository's list, and Esc shows every list. `?` shows the keys.
#[derive(clap::Args)]
pub struct Args {}

pub fn run(context: &mut Context, _: Args) -> Result {
    if context.json || !is_person() {
        let hint = "For a program there are `tasklane list --json` and `tasklane watch --json`.";
        return Err(Exit::usage("the board needs a terminal", hint));
    }
    crate::board::run(context)
}
