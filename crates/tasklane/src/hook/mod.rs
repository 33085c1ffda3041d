//! Hooks. A host runs one at some moment of a conversation, and shows the model what it prints.
//!
//! Claims and messages are the MCP server's, so a hook only translates, and asks at that one's `door`.

mod dialect;
mod door;

use std::fmt;

use serde::{Deserialize, Serialize};
use tasklane_core::Text;

pub use dialect::{Dialect, Payload};
pub use door::{Door, knock};

#[derive(Serialize, Deserialize)]
pub struct Visit {
    pub moment: Moment,
    pub talker: Talker,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Moment {
    /// A conversation begins, is resumed or has been compacted.
    Start,
    /// The `ticket` is there if the tool was a claim.
    AfterTool {
        ticket: Option<u64>,
    },
    /// `is_busy` says that work goes on in the background.
    TurnEnd {
        is_busy: bool,
    },
    End,
}

/// Who the model is, as its host tells a hook.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Talker {
    pub conversation: Text,
    pub subagent: Option<Text>,
}

/// Hosts tell a server nothing of who calls, and a hook nothing of which server is its own. But a hook
/// sees a tool's reply, and the reply to a claim has this in it. It is no credential.
pub struct Ticket {
    pub desk: Text,
    pub number: u64,
}

impl Ticket {
    const OPENING: &str = "(ticket ";

    fn find(reply: &str) -> Option<Self> {
        let (desk, number) =
            reply.split_once(Self::OPENING)?.1.split_once(')')?.0.split_once('-')?;
        let is_tag = desk.chars().all(|digit| digit.is_ascii_hexdigit());
        is_tag.then_some(Self { desk: desk.into(), number: number.parse().ok()? })
    }
}

impl fmt::Display for Ticket {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}-{})", Self::OPENING, self.desk, self.number)
    }
}
