//! The daemon's log, on standard error: a terminal, the journal, or a file of bounded size.

use std::fmt;
use std::io;
use std::path::PathBuf;

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

use crate::words;

/// At this size the file's text is moved to `daemon.old.log`.
const FILE_BYTES_MAX: i64 = 1 << 20;

/// `file` is where standard error is appended, if it is ours to bound.
pub fn start(file: Option<PathBuf>) {
    let writer = move || {
        let is_full =
            || rustix::fs::fstat(io::stderr()).is_ok_and(|log| log.st_size > FILE_BYTES_MAX);
        if let Some(path) = file.as_ref().filter(|_| is_full()) {
            _ = std::fs::copy(path, path.with_extension("old.log"));
            _ = rustix::fs::ftruncate(io::stderr(), 0);
        }
        io::stderr()
    };
    tracing_subscriber::fmt()
        .event_format(Line { is_for_journal: is_journal() })
        .with_writer(writer)
        .init();
}

/// The variable is inherited by all that a service starts, so it must name this very stream.
fn is_journal() -> bool {
    let stream = rustix::fs::fstat(io::stderr())
        .map(|stream| format!("{}:{}", stream.st_dev, stream.st_ino));
    stream.is_ok_and(|stream| std::env::var("JOURNAL_STREAM") == Ok(stream))
}

struct Line {
    /// It adds the time itself, and reads a priority from the start of a line.
    is_for_journal: bool,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static>
    FormatEvent<S, N> for Line
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let (level, mut text) = (*event.metadata().level(), String::new());
        context.format_fields(Writer::new(&mut text), event)?;
        let priority = match level {
            Level::ERROR => 3,
            Level::WARN => 4,
            _ => 6,
        };
        match self.is_for_journal {
            true => writeln!(writer, "<{priority}>{}", words::line(&text)),
            false => {
                writeln!(writer, "{:.3} {level:>5} {}", jiff::Timestamp::now(), words::line(&text))
            }
        }
    }
}
