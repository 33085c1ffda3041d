//! Private, pooled git workspaces, and the branch on which their work lands.
#![allow(dead_code)]

mod data;
mod error;
mod executor;
mod remark;
mod stored;

pub use data::*;
pub use error::{BranchUse, Error, ErrorKind, Result};
pub use executor::{Executor, Halted, Invocation, Output};
pub use remark::{Prepared, Remark};
