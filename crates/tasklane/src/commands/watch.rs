use std::io::Write;

use tasklane_client::Connection;
use tasklane_core::protocol::Hello;

use crate::context::Context;
use crate::exit::Result;
use crate::words;

/// Print each change as it happens
#[derive(clap::Args)]
pub struct Args {
    /// Start after this revision [default: the present one]
    #[arg(long, value_name = "REVISION")]
    since: Option<u64>,
}

pub fn run(context: &mut Context, Args { since }: Args) -> Result {
    let mut connection = Connection::new(context.paths.clone(), Hello::default());
    let Err(end) = connection.follow(&context.list, since, |event| match context.json {
        true => Ok(writeln!(std::io::stdout(), "{}", serde_json::json!(event))?),
        false => context.say(&words::event(&event)),
    });
    Err(end)
}
