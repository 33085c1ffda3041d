use serde_json::json;

use crate::context::Context;
use crate::exit::Result;

/// Let claims go on after a pause
#[derive(clap::Args)]
pub struct Args {}

pub fn run(context: &mut Context, _: Args) -> Result {
    super::configure::set_existing(context, json!({ "paused": false }))?;
    context.say("Resumed.")
}
