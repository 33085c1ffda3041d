use tasklane_core::Text;
use tasklane_core::protocol::{CancelMessages, ListMessages};

use crate::context::Context;
use crate::exit::{Exit, Result};
use crate::words::{self, FAINT, PLAIN, Table};

/// Show or cancel the messages that no worker has acknowledged yet
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Only those for this task
    #[arg(long, global = true)]
    task: Option<Text>,
    /// Only those for this agent
    #[arg(long, global = true)]
    agent: Option<Text>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Take messages off the queue
    Cancel {
        /// Their numbers
        ids: Vec<u64>,
        /// Every message of the list
        #[arg(long)]
        all: bool,
    },
}

pub fn run(context: &mut Context, Args { action, task, agent }: Args) -> Result {
    if let Some(Action::Cancel { ids, all }) = action {
        if ids.is_empty() && !all && task.is_none() && agent.is_none() {
            return Err(Exit::usage(
                "no message is named",
                "Give their numbers, or `--task`, `--agent` or `--all`.",
            ));
        }
        let cancelled = context.change(&CancelMessages { ids, task, agent, all })?;
        return context
            .say(&format!("Cancelled {}.", words::count(cancelled.message_ids.len(), "message")));
    }
    let queued = context.read(&ListMessages { task, agent })?.messages;
    if queued.is_empty() {
        return context.say("No message is queued.");
    }
    let mut table = Table::default();
    for message in queued {
        let to = message.task.as_ref().or(message.agent.as_ref()).map(|to| format!("for {to}"));
        let cells = [
            message.id.to_string(),
            words::name(message.kind),
            to.unwrap_or_default(),
            message.text.to_string(),
        ];
        table.row([FAINT, PLAIN, PLAIN, PLAIN].into_iter().zip(cells));
    }
    context.say(&table.render())
}
