use serde_json::json;
use tasklane_core::Error;

use crate::context::Context;
use crate::exit::Result;
use crate::words;

/// On a shared daemon, let its other users see, change and work on this list
///
/// Whatever they write in a task, your runners and agents will act on.
#[derive(clap::Args)]
pub struct Args {
    /// Make it yours alone again
    #[arg(long)]
    undo: bool,
}

pub fn run(context: &mut Context, Args { undo }: Args) -> Result {
    let name = context.fetch(&tasklane_core::protocol::Describe { at: None })?.list;
    if !name.starts_with('~') {
        let hint = "An administrator can set one up, with `tasklane service install --system`.";
        return Err(Error::invalid("this daemon is yours alone, and not a shared one", hint).into());
    }
    super::configure::set(context, json!({ "shared": !undo }))?;
    context.say(&match undo {
        true => "Only you can use it now.".into(),
        false => format!("Shared. Others use it with `--list {}`.", words::quoted(&name)),
    })
}
