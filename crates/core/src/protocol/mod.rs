//! The method table, and the types that cross the socket.
//!
//! A new method is a row here, its parameters in `params`, and one arm where its enum is matched.

mod extras;
mod frame;
mod params;
mod replies;
mod schema;

use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use frame::{Envelope, Frame, WireError, check_list_name, parse};
pub use params::*;
pub use replies::*;
pub use schema::schema;

use crate::{Error, ErrorKind, Result, excerpt};

/// Rises only when a client that follows the documentation would break.
pub const VERSION: u32 = 1;

/// The version of this build.
pub const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// The parameters of a method, which know its name and its result.
pub trait Method: Serialize {
    const NAME: &'static str;
    type Reply: Serialize + DeserializeOwned;
}

macro_rules! methods {
    ($($(#[$doc:meta])* $kind:ident { $($name:literal $params:ident -> $reply:ty,)* })*) => {
        #[derive(Debug)]
        pub enum Request {
            $($kind($kind),)*
        }

        $(
            $(#[$doc])*
            #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
            #[serde(tag = "method", content = "params", deny_unknown_fields)]
            pub enum $kind {
                $(#[serde(rename = $name)] $params($params),)*
            }

            $(impl Method for $params {
                const NAME: &'static str = $name;
                type Reply = $reply;
            })*
        )*

        pub const METHODS: &[&str] = &[$($($name,)*)*];

        fn describe_methods(generator: &mut SchemaGenerator) -> Vec<serde_json::Value> {
            let names_list = |kind, name| kind != "Control" && name != Lifecycle::NAME;
            vec![$($(schema::describe::<$params>(generator, names_list(stringify!($kind), $name)),)*)*]
        }

        fn decode_params(method: &str, json: &str) -> Result<(Envelope, Request)> {
            match method {
                $($($name => {
                    let (envelope, params) = frame::parse_params(json)?;
                    Ok((envelope, Request::$kind($kind::$params(params))))
                })*)*
                _ => Err(Error::new(
                    ErrorKind::UnknownMethod,
                    format!("unknown method `{}`", excerpt(method, 60)),
                    format!("The methods are {}.", METHODS.join(", ")),
                )),
            }
        }
    };
}

methods! {
    /// About the connection or the daemon. These name no list.
    Control {
        "hello" Hello -> Welcome,
        "cancel" Cancel -> Empty,
        "part" Part -> Empty,
        "daemon.stop" Stop -> Empty,
        "daemon.status" GetStatus -> DaemonStatus,
        "daemon.backup" Backup -> BackupPart,
        "list.all" AllLists -> Lists,
    }
    /// One change to a list, all or nothing. A batch is made of these.
    Edit {
        "task.add" Add -> Edited,
        "task.update" Update -> Edited,
        "task.depend" Depend -> Edited,
        "task.move" Move -> Edited,
        "task.complete" Complete -> Edited,
        "task.fail" Fail -> Edited,
        "task.release" Release -> Edited,
        "task.hold" Hold -> Edited,
        "task.propose" Propose -> Edited,
        "task.record" Record -> Edited,
        "task.reopen" Reopen -> Edited,
        "task.drop" Abandon -> Edited,
        "task.remove" Remove -> Edited,
        "task.decide" Decide -> Edited,
        "task.send_back" SendBack -> Edited,
        "list.revise" Revise -> Edited,
        "list.replace" Replace -> Edited,
        "list.clear" Clear -> Edited,
        "list.configure" Configure -> Edited,
        "list.batch" Batch -> Edited,
        "message.send" SendMessage -> Edited,
        "message.ack" AckMessages -> Edited,
        "message.cancel" CancelMessages -> Edited,
    }
    /// A read of a list, now or `at` a revision.
    Query {
        "task.get" Get -> Got,
        "task.list" Find -> Page,
        "task.why" Why -> Explanation,
        "list.get" Describe -> Description,
        "list.digest" Digest -> DigestText,
        "list.sources" ListSources -> Sources,
        "message.list" ListMessages -> Messages,
    }
    /// What workers say, which depends on who is waiting or alive.
    Work {
        "task.claim" Claim -> Claimed,
        "run.heartbeat" Heartbeat -> Messages,
        "agent.lifecycle" Lifecycle -> Applied,
        "list.recover" Recover -> Recovered,
        "message.take" TakeMessages -> Messages,
    }
    /// What needs the stored history, or more than one list.
    Stored {
        "list.watch" Watch -> Watching,
        "list.log" Log -> LogPage,
        "list.fork" Fork -> Edited,
        "list.restore" Restore -> Edited,
        "list.undo" Undo -> Edited,
        "list.rename" Rename -> Empty,
        "list.delete" Delete -> Empty,
    }
}

impl Query {
    /// The revision asked for, if it is not the present one.
    pub fn at(&self) -> Option<u64> {
        match self {
            Self::Get(Get { at, .. })
            | Self::Find(Find { at, .. })
            | Self::Why(Why { at, .. })
            | Self::Describe(Describe { at })
            | Self::Digest(Digest { at }) => *at,
            Self::ListSources(_) | Self::ListMessages(_) => None,
        }
    }
}
