use clap::ArgGroup;
use tasklane_core::Text;
use tasklane_core::protocol::Depend;

use crate::context::Context;
use crate::exit::Result;
use crate::options::split_ids;
use crate::words;

/// Add or remove dependencies (`edit --after` replaces them)
#[derive(clap::Args)]
#[command(group = ArgGroup::new("ties").args(["on", "remove"]).required(true).multiple(true))]
pub struct Args {
    /// The task that waits
    task: Text,
    /// A task that it is to wait for
    #[arg(long, value_name = "TASK")]
    on: Vec<Text>,
    /// A task that it is no longer to wait for
    #[arg(long, value_name = "TASK")]
    remove: Vec<Text>,
}

pub fn run(context: &mut Context, Args { task, on, remove }: Args) -> Result {
    let [add, remove] =
        [on, remove].map(|names| names.iter().flat_map(|names| split_ids(names)).collect());
    context
        .edit(&Depend { task, add, remove, expected_revision: None }, words::new_status)
        .map(drop)
}
