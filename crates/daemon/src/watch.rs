//! `list.watch`. Events are read from the journal as it grows, so none can be early, missed or
//! repeated, and a slow watcher costs no memory.

use std::sync::Arc;

use tasklane_core::protocol::{Notification, Watch, Watching};
use tasklane_core::{Result, Text, limits};
use tokio::sync::watch;
use tokio::task::block_in_place;

use crate::mail::{Mail, Pinned};
use crate::peer::Peer;
use crate::responder::Responder;
use crate::{Daemon, wire};

/// How much is read from the journal at a time, and how much may be waiting to be sent.
const BATCH_BYTES: usize = 256 * 1024;

/// One connection's watches. Dropped, each sends what is committed, and ends.
#[derive(Default)]
pub struct Watches(watch::Sender<()>);

impl Watches {
    pub fn start(
        &self,
        daemon: &Arc<Daemon>,
        caller: Responder,
        name: Text,
        Watch { since }: Watch,
    ) {
        let count = self.0.receiver_count() + 1;
        if let Err(error) =
            limits::check("the connection", count, limits::WATCHES_PER_CONNECTION, "watches")
        {
            return caller.refuse(error);
        }
        let (daemon, closed) = (daemon.clone(), self.0.subscribe());
        let pinned = daemon.ask(&name, Mail::Pin);
        tokio::spawn(async move {
            let pinned = pinned.await.and_then(|pinned| {
                let since = since.unwrap_or(pinned.revision);
                block_in_place(|| {
                    daemon.store.read(|reader| reader.check_kept(pinned.list, since))
                })?;
                Ok((pinned, since))
            });
            let peer = caller.peer.clone();
            let (pinned, since) = match pinned {
                Ok(pinned) => pinned,
                Err(error) => return caller.refuse(error),
            };
            caller.answer(Ok(Watching { revision: pinned.revision }));
            if !follow(&daemon, &peer, &name, pinned, since, closed).await.unwrap_or(false) {
                // There is no other way to say that events have stopped. The client resumes.
                peer.disconnect();
            }
        });
    }
}

/// Says whether it was the client that ended the watch.
async fn follow(
    daemon: &Daemon,
    peer: &Arc<Peer>,
    name: &Text,
    Pinned { list, mut committed, .. }: Pinned,
    mut sent: u64,
    mut closed: watch::Receiver<()>,
) -> Result<bool> {
    loop {
        let head = *committed.borrow_and_update();
        while sent < head {
            peer.wait_for_room(BATCH_BYTES).await;
            let mut lines = Vec::new();
            block_in_place(|| {
                daemon.store.read(|reader| {
                    reader.check_kept(list, sent)?;
                    let mut revisions = reader.revisions(list, sent + 1..=head)?;
                    while lines.len() < BATCH_BYTES
                        && let Some(revision) = revisions.next().transpose()?
                    {
                        lines.extend(wire::notification(&Notification::Event(
                            revision.event(name, None),
                        )));
                        sent = revision.revision;
                    }
                    Ok(())
                })
            })?;
            if lines.is_empty() {
                return Ok(false);
            }
            peer.send(&lines);
        }
        tokio::select! {
            biased;
            _ = closed.changed() => return Ok(true),
            changed = committed.changed() => if changed.is_err() { return Ok(false) },
        }
    }
}
