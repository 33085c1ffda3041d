//! The model, the method table and every rule of tasklane.
//!
//! This crate is deterministic: it opens no file or socket and reads no clock. An [`Engine`] takes
//! an [`Input`] and the time, and leaves revisions to store and replies to send in its [`Output`].

pub mod access;
mod edit;
mod engine;
mod error;
pub mod history;
pub mod limits;
mod list;
pub mod model;
pub mod protocol;
mod scope;
mod text;
mod time;

pub use edit::Rewind;
pub use engine::{Caller, ConnectionId, Effect, Engine, Host, Input, Output};
pub use error::{Error, ErrorKind, Permission, Result};
pub use list::{List, page_limit};
pub use text::{excerpt, fingerprint, id_from};
pub use time::{Now, Time};

/// Short strings are held inline, which most ids, names and run ids are.
pub type Text = compact_str::CompactString;

/// One word while it is empty, as most of a task's are.
pub type Texts = thin_vec::ThinVec<Text>;

/// Records omit their defaults, on the wire and on disk.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
