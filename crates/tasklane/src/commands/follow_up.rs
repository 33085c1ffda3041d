use tasklane_core::model::MessageKind;

use super::steer::Letter;
use crate::context::Context;
use crate::exit::Result;

/// Queue a message for the end of a worker's turn
#[derive(clap::Args)]
#[command(
    override_usage = "tasklane follow-up <TASK> <TEXT>\n       tasklane follow-up --agent <AGENT> <TEXT>"
)]
pub struct Args {
    #[command(flatten)]
    letter: Letter,
}

pub fn run(context: &mut Context, args: Args) -> Result {
    args.letter.send(context, MessageKind::FollowUp)
}
