//! A clean tree for the check.

use crate::context::Context;
use crate::data::Place;
use crate::error::Result;
use crate::executor::Executor;
use crate::files;
use crate::furnish::{self, Order};
use crate::pool::{Role, Slot};

/// A directory in which no child has ever worked. It goes back to the pool when this is dropped.
pub struct CheckTree {
    place: Place,
    _slot: Slot,
}

impl CheckTree {
    pub(crate) fn new(x: &dyn Executor, context: &Context, commit: &str) -> Result<Self> {
        let slot = context.pool.claim(context.idle_record(Role::Check))?;
        let top = slot.top();
        for stranger in files::list(&slot.parent())?.iter().filter(|path| **path != top) {
            files::remove(stranger)?;
        }
        let index = context.work_tree(&top, &slot.index()).reset(x, commit, &context.caches)?;
        furnish::furnish(x, context, &slot, &index, &Order { commit, ..Order::default() })?;
        Ok(Self { place: furnish::place(context, &slot), _slot: slot })
    }

    pub fn place(&self) -> &Place {
        &self.place
    }
}
