use serde_json::json;

use crate::context::Context;
use crate::exit::Result;
use crate::words;

/// Put the list away: it can be read, but is no longer changed or listed
#[derive(clap::Args)]
pub struct Args {
    /// Bring it back
    #[arg(long)]
    undo: bool,
}

pub fn run(context: &mut Context, Args { undo }: Args) -> Result {
    super::configure::set_existing(context, json!({ "archived": !undo }))?;
    context.say(&format!(
        "{} {}",
        if undo { "Brought back" } else { "Archived" },
        words::line(&context.list)
    ))
}
