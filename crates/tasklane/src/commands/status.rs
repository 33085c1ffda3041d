use std::time::Duration;

use tasklane_core::protocol::{GetStatus, StartedBy};
use tasklane_core::{Error, ErrorKind};

use crate::context::Context;
use crate::exit::Result;
use crate::words::{self, FAINT, PLAIN, Table, count};

/// Show how the daemon is. It is not started for this
#[derive(clap::Args)]
pub struct Args {}

pub fn run(context: &mut Context, _: Args) -> Result {
    tasklane_client::check_not_hung(&context.paths)?;
    if !context.connection.is_there()? {
        return Err(Error::new(
            ErrorKind::Unavailable,
            "the daemon is not running",
            "Any other command starts it.",
        )
        .into());
    }
    let status = context.read(&GetStatus {})?;
    let starter = match status.started_by {
        StartedBy::Command => "by a command",
        StartedBy::Hand => "by `tasklane serve`",
        StartedBy::Systemd => "by systemd",
    };
    let latency = status.commit_ms_median.zip(status.commit_ms_p99);
    let latency = latency.map(|(median, p99)| {
        format!(", of late {median:.2} ms at the median and {p99:.2} ms at p99")
    });
    let rows = [
        ("Version", status.version.to_string()),
        ("Process", format!("{}, started {starter}", status.pid)),
        ("Uptime", words::duration(Duration::from_millis(status.uptime_ms))),
        (
            "Lists",
            format!("{}, with {} in progress", status.lists, count(status.in_progress, "task")),
        ),
        ("Workers", words::did(&format!("{}:", status.workers.len()), &status.workers, "0")),
        ("Commits", format!("{}{}", status.commits, latency.unwrap_or_default())),
        ("Database", words::size(status.database_bytes)),
    ];
    let mut table = Table::default();
    rows.iter().for_each(|(label, value)| table.row([(FAINT, *label), (PLAIN, value)]));
    context.say(&table.render())
}
