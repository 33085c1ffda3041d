use std::time::Duration;

use tasklane_core::protocol::Recover;

use crate::context::Context;
use crate::exit::Result;
use crate::options::{millis, parse_duration};
use crate::words;

/// Ask workers what they hold, and release the tasks that nobody answers for
#[derive(clap::Args)]
pub struct Args {
    /// How long they have to answer [default: as after a restart]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    grace: Option<Duration>,
}

pub fn run(context: &mut Context, Args { grace }: Args) -> Result {
    let recovered = context.change(&Recover { agent: None, grace_ms: grace.map(millis) })?;
    context.say(&words::did("Released", &recovered.released, "Every task is accounted for."))
}
