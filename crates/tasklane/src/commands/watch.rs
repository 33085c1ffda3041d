use std::io::Write;

use tasklane_core::protocol::{Describe, Notification, Watch};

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

pub fn run(context: &mut Context, Args { mut since }: Args) -> Result {
    // Once for each daemon that serves it.
    loop {
        if since > Some(0) {
            // It may have been renamed or deleted meanwhile.
            context.fetch(&Describe { at: None })?;
        }
        let watching = context.fetch(&Watch { since })?;
        since = since.or(Some(watching.revision));
        while let Some(notification) = context.connection.notification() {
            let Notification::Event(event) = notification else { continue };
            since = Some(event.revision);
            match context.json {
                true => writeln!(std::io::stdout(), "{}", serde_json::json!(event))?,
                false => context.say(&words::event(&event))?,
            }
        }
    }
}
