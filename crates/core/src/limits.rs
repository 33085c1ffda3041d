//! Every bound and default, in one place. `docs/protocol.md` lists those that a client can meet.

use std::time::Duration;

use crate::{Error, ErrorKind, Result};

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub const FRAME_BYTES: usize = 16 * MIB;
/// A request gathered from parts.
pub const REQUEST_BYTES: usize = 1024 * MIB;
/// A connection is not read while this many of its requests are being worked on.
pub const REQUESTS_IN_FLIGHT: usize = 128;
/// A client that leaves this much unread is disconnected.
pub const UNREAD_BYTES: usize = 64 * MIB;
/// Of the requests that one connection has waiting.
pub const WAITING_BYTES: usize = 64 * MIB;
/// What all connections but the largest may hold together, in requests and replies.
pub const BUFFERED_BYTES: usize = 256 * MIB;
/// Fewer if the daemon is short of descriptors.
pub const CONNECTIONS: usize = 10_000;
/// Lists that do not exist yet, and that claims are waiting for.
pub const AWAITED_LISTS: usize = 1_000;
pub const WATCHES_PER_CONNECTION: usize = 1_000;
pub const WAITERS: usize = 50_000;
pub const RECOVERIES: usize = 100;

pub const TASKS: usize = 2_000_000;
pub const PHASES: usize = 10_000;
pub const BATCH_EDITS: usize = 100_000;
pub const MESSAGES: usize = 1_000;
/// Of one task. Each of its dependents waits for each, so they multiply.
pub const REVIEWS: usize = 100;
/// The dependencies that a plan's ranges and implied order come to. A few lines can ask for many.
pub const PLAN_TIES: usize = 5_000_000;

pub const TITLE_CHARS: usize = 500;
/// Ids, and the names of lists, agents, phases, roles, labels and resources.
pub const NAME_CHARS: usize = 200;
pub const TEXT_BYTES: usize = 64 * KIB;
/// Entries in one field, such as `steps`. Only the size of the list bounds `depends_on`.
pub const ENTRIES: usize = 1_000;
/// The entries of one field together.
pub const ENTRIES_BYTES: usize = MIB;
pub const PATH_DEPTH: usize = 100;
pub const METADATA_DEPTH: usize = 32;

pub const PAGE_DEFAULT: usize = 100;
pub const PAGE: usize = 1_000;
/// A page ends early once its tasks hold this much text.
pub const PAGE_BYTES: usize = 2 * MIB;
/// Blockers, dependencies or changed tasks that one task, claim or event names.
pub const NAMED_TASKS: usize = 100;
pub const PROBLEMS: usize = 100;
pub const DIGEST_CHARS: usize = 4_000;

/// Earlier attempts that a task remembers.
pub const PAST_ATTEMPTS: usize = 10;
/// Entries in the `files` of an attempt, and in its `kept`.
pub const ATTEMPT_FILES: usize = 100;
pub const ATTEMPT_DENIALS: usize = 20;
/// Each of those entries, and an attempt's `log` and `session`.
pub const PATH_BYTES: usize = 4 * KIB;
/// Of one attempt. It keeps a total finite.
pub const COST_USD: f64 = 1e9;
/// Messages in one task's guidance. Past this or `GUIDANCE_BYTES`, the oldest go first.
pub const GUIDANCE: usize = 50;
pub const GUIDANCE_BYTES: usize = 2 * TEXT_BYTES;
/// The tasks that a briefing tells of. Past this or `INPUTS_BYTES`, the furthest are left out.
pub const INPUTS: usize = 100;
pub const INPUTS_BYTES: usize = 4 * TEXT_BYTES;
/// The tasks and phases that are looked at in order to find them.
pub const INPUTS_STEPS: usize = 1_000;
/// Past this many ended runs an attempt takes no new one, as forgetting would let one back in.
pub const ENDED_RUNS: usize = 1_000;
/// Removed tasks with numbered ids whose last attempts are sure to be remembered one by one.
pub const REMOVED_IDS: usize = 10_000;
pub const FAILURES_DEFAULT: u32 = 3;
pub const LEASE_DEFAULT: Duration = Duration::from_secs(60 * 60);

pub const KEY_AGE: Duration = DAY;
pub const KEYS: usize = 200_000;
pub const KEYS_BYTES: usize = 256 * MIB;

pub const HISTORY_AGE: Duration = DAY.saturating_mul(30);
/// Of one list, before compression.
pub const HISTORY_BYTES: u64 = 1024 * MIB as u64;
pub const HISTORY_REVISIONS_MIN: u64 = 1_000;
/// A journal shorter than this is replayed faster than a snapshot is worth.
pub const SNAPSHOT_JOURNAL_BYTES_MIN: u64 = MIB as u64;
/// How many revisions back `undo` looks for the caller's last edit.
pub const UNDO_REACH: usize = 100_000;

const _: () = assert!(FRAME_BYTES < REQUEST_BYTES && FRAME_BYTES < UNREAD_BYTES);
// JSON can take six bytes to write one.
const _: () = assert!(6 * PAGE_BYTES < FRAME_BYTES);

/// Refuses an `amount` above `max`, naming the limit.
pub fn check(what: &str, amount: usize, max: usize, unit: &str) -> Result<()> {
    if amount <= max {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::Limit,
        format!("{what} has {amount} {unit}, and the limit is {max}"),
        "Shorten it or split it up.",
    ))
}

pub(crate) fn check_name(what: &str, name: &str) -> Result<()> {
    if name.trim().is_empty() || name.contains(char::is_control) {
        return Err(Error::invalid(
            format!("{what} is blank or has a control character"),
            "Use one line of ordinary text.",
        ));
    }
    check_name_length(what, name)
}

pub(crate) fn check_name_length(what: &str, name: &str) -> Result<()> {
    check(what, name.chars().count(), NAME_CHARS, "characters")
}

pub(crate) fn check_text(what: &str, text: &str) -> Result<()> {
    check(what, text.len(), TEXT_BYTES, "bytes")
}
