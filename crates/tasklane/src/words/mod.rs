//! Output for a person. What users wrote reaches a terminal only through [`line`] and [`block`].
//!
//! Styles are always written; `anstream` takes them out again when the output is not a terminal.

mod address;
pub mod attempt;
mod brief;
mod event;
pub mod model;
pub mod outage;
mod report;
mod run;
mod setback;
mod standing;
mod table;
mod task;
mod tree;

use std::time::Duration;

use anstyle::{AnsiColor, Style};
use itertools::Itertools;
use tasklane_core::{Text, Time};

pub use address::Address;
pub use brief::brief;
pub use event::{event, message, whole_event};
pub use report::Report;
pub use run::{liveness, progress, run};
pub use setback::{check_failure, paths, set_up_failure, setback};
pub use standing::{cause, tally};
pub use table::{Table, cut, fit};
pub use task::{LABEL_WIDTH, details, guidance, in_full, labelled, marked, new_status, standing};
pub use tree::tree;

pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const PLAIN: Style = Style::new();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BUSY: Style = AnsiColor::Cyan.on_default();
pub const NEEDY: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// Text on one line, with nothing in it that a terminal would act on.
pub fn line(text: &str) -> String {
    let inert = |c: char| match c {
        '\n' | '\r' | '\t' => ' ',
        // Overrides of direction can make a line read as another.
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
        _ if c.is_control() => char::REPLACEMENT_CHARACTER,
        _ => c,
    };
    text.chars().map(inert).collect()
}

/// Text of several lines, of which all but the first are indented.
pub fn block(text: &str, indent: usize) -> String {
    text.lines().map(line).join(&format!("\n{:indent$}", ""))
}

/// What a program printed, less its escape sequences and other controls.
pub fn output(bytes: &[u8]) -> String {
    let text = anstream::adapter::strip_str(&String::from_utf8_lossy(bytes)).to_string();
    text.replace("\r\n", "\n")
        .split(['\n', '\r'])
        .map(|row| row.split('\t').map(line).join("\t"))
        .join("\n")
}

/// As one word of a shell command.
pub fn quoted(text: &str) -> String {
    shlex::try_quote(&line(text)).map(String::from).unwrap_or_default()
}

/// The first few of some ids.
pub fn some(ids: &[Text]) -> String {
    const SHOWN: usize = 10;
    let first = ids.iter().take(SHOWN).map(|id| line(id)).join(", ");
    if ids.len() > SHOWN { format!("{first} and {} more", ids.len() - SHOWN) } else { first }
}

/// "Dropped T1, T2", or else that there was nothing to do.
pub fn did(verb: &str, ids: &[Text], otherwise: &str) -> String {
    if ids.is_empty() { otherwise.into() } else { format!("{verb} {}", some(ids)) }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0..60 => format!("{:.1}s", duration.as_secs_f64()),
        seconds => humantime::format_duration(Duration::from_secs(seconds)).to_string(),
    }
}

pub fn size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}

pub fn time(time: Time) -> String {
    time.timestamp().to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %T").to_string()
}

/// The protocol's name for a value, in words: "sent back".
pub fn name(value: impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().replace('_', " ")
}

/// Where in a batch a fault lay means nothing to one who sent none.
pub fn unbatched(message: &str) -> String {
    message.split(' ').filter(|word| !word.starts_with("edits[")).collect::<Vec<_>>().join(" ")
}
