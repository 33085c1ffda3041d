use tasklane_core::Text;
use tasklane_core::protocol::Rename;

use crate::context::Context;
use crate::exit::Result;
use crate::words;

/// Give the list another name
#[derive(clap::Args)]
pub struct Args {
    /// The new name
    to: Text,
}

pub fn run(context: &mut Context, Args { to }: Args) -> Result {
    let name = words::quoted(&to);
    context.change(&Rename { to })?;
    context.say(&format!("Renamed. Use it with `--list {name}`."))
}
