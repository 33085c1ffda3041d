//! Lists as wholes: the overview, renaming and deleting.

use std::sync::Arc;

use tasklane_core::protocol::{AllLists, Delete, Empty, Lists, Rename, check_list_name};
use tasklane_core::{Error, Result, Text, page_limit};
use tasklane_store::Write;
use tokio::task::block_in_place;

use crate::Daemon;
use crate::mail::{Loan, Mail};
use crate::responder::Responder;

pub fn all_lists(daemon: &Arc<Daemon>, caller: Responder, all: AllLists) {
    let store = daemon.store.clone();
    tokio::spawn(async move {
        let read = block_in_place(|| {
            store.read(|reader| {
                let limit = page_limit(all.limit)?;
                let rows = reader.lists(all.cursor.as_deref().unwrap_or_default())?;
                let shown = rows.filter(|row| {
                    !row.as_ref().is_ok_and(|(name, list)| {
                        let is_private = caller
                            .peer
                            .user
                            .as_ref()
                            .is_some_and(|user| !user.owns(name) && !list.shared);
                        is_private || (list.archived && !all.archived)
                    })
                });
                let described =
                    shown.take(limit + 1).map(|row| row.map(|(name, list)| list.describe(name)));
                let mut lists = described.collect::<Result<Vec<_>, _>>()?;
                let more = lists.drain(limit.min(lists.len())..).count() > 0;
                let next_cursor = lists.last().filter(|_| more).map(|last| last.list.clone());
                Ok(Lists { lists, next_cursor })
            })
        });
        caller.answer(read.map_err(Error::from));
    });
}

/// As it was last committed.
pub fn is_shared(daemon: &Daemon, name: &str) -> Result<bool> {
    let read = || {
        daemon.store.read(|reader| {
            reader.find(name)?.map_or(Ok(false), |list| Ok(reader.summary(list)?.shared))
        })
    };
    Ok(block_in_place(read)?)
}

pub fn rename(daemon: &Arc<Daemon>, caller: Responder, from: Text, Rename { to }: Rename) {
    let daemon = daemon.clone();
    let renamed = async move {
        check_list_name(&to)?;
        let _one_at_a_time = daemon.renames.lock().await;
        let source = existing(&from, daemon.ask(&from, Mail::Borrow).await?)?;
        source.idle.clone()?;
        if to == from {
            return Ok(Empty {});
        }
        let target = daemon.ask(&to, Mail::Borrow).await?;
        if target.revision > 0 {
            return Err(Error::list_exists(&to));
        }
        daemon.writer.session().store(vec![Write::Rename { list: source.list, from, to }]).await?;
        Ok(Empty {})
    };
    tokio::spawn(async { caller.answer(renamed.await) });
}

pub fn delete(daemon: &Arc<Daemon>, caller: Responder, name: Text, delete: Delete) {
    let (session, loan) = (daemon.writer.session(), daemon.ask(&name, Mail::Borrow));
    let daemon = daemon.clone();
    let deleted = async move {
        let loan = existing(&name, loan.await?)?;
        delete.check(loan.revision, loan.idle.clone())?;
        session.store(vec![Write::Delete { list: loan.list, name }]).await?;
        daemon.freed.notify_one();
        Ok(Empty {})
    };
    tokio::spawn(async { caller.answer(deleted.await) });
}

fn existing(name: &str, loan: Loan) -> Result<Loan> {
    if loan.revision > 0 { Ok(loan) } else { Err(Error::no_such_list(name)) }
}
