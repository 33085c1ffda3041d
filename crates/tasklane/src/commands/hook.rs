use std::io::{self, Write};
use std::time::Duration;

use tasklane_client::project_list;
use tasklane_core::protocol::Digest;

use crate::context::Context;
use crate::exit::Result;
use crate::hook::{Dialect, Moment, Payload, knock};
use crate::mcp::Assignment;

/// The host waits for a hook, so it gives up sooner than a command would.
const PATIENCE: Duration = Duration::from_secs(5);

/// Answer an agent host's hook (`setup` installs this)
///
/// It reads the host's JSON on standard input. It prints the list's digest when a conversation starts,
/// steering after a tool, and a follow-up or a reminder when a turn ends. Otherwise it is silent.
#[derive(clap::Args)]
pub struct Args {
    host: Dialect,
}

/// Whatever goes wrong, the host must carry on as if there were no hook.
pub fn run(context: &mut Context, Args { host }: Args) -> Result {
    std::thread::spawn(|| {
        std::thread::sleep(PATIENCE);
        std::process::exit(0)
    });
    if let Some(answer) = answer(context, host) {
        _ = writeln!(io::stdout(), "{answer}");
    }
    Ok(())
}

fn answer(context: &mut Context, host: Dialect) -> Option<serde_json::Value> {
    let input = io::read_to_string(io::stdin()).ok()?;
    let payload: Payload = serde_json::from_str(&input).ok()?;
    let (visit, ticket) = host.read(&payload)?;
    let assigned = Assignment::from_env().map(|assignment| assignment.tag());
    let tag = ticket.map(|ticket| ticket.desk).or(assigned.clone());
    let text = match knock(&context.paths, tag.as_ref(), &visit) {
        None if visit.moment == Moment::Start && assigned.is_none() => digest(context, &payload)?,
        text => text?,
    };
    (!text.is_empty()).then(|| host.answer(&payload, visit.moment, &text))
}

/// For a conversation that has not claimed anything yet.
fn digest(context: &mut Context, payload: &Payload) -> Option<String> {
    if context.paths.remote.is_none()
        && !context.paths.socket.exists()
        && !context.paths.database().exists()
    {
        return None;
    }
    if let Some(directory) = payload.directory().filter(|_| !context.is_list_named) {
        context.list = project_list(directory);
    }
    context.describe(None).ok()?.filter(|list| list.counts.open() > 0)?;
    Some(context.fetch(&Digest { at: None }).ok()?.text)
}
