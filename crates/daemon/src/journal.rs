//! One list's place in the store: its revisions going in, and when to snapshot and trim them.

use std::sync::Arc;
use std::time::SystemTime;

use tasklane_core::history::{self, Checkpoint};
use tasklane_core::model::{Change, Overflow, Revision};
use tasklane_core::{List, Result, Text};
use tasklane_store::{ChunkKind, Entries, ListId, Loaded, Write, chunks};
use tokio::task::{JoinHandle, block_in_place};

use crate::Daemon;
use crate::writer::Session;

/// A revision with more changes than this is spread over commits, so that it stalls no other list.
const BULK_CHANGES: usize = 1_000;

pub struct Journal {
    daemon: Arc<Daemon>,
    pub list: ListId,
    pub session: Session,
    checkpoints: Vec<Checkpoint>,
    /// Since the last snapshot was begun.
    bytes: u64,
    snapshot: Option<JoinHandle<Result<Checkpoint>>>,
}

impl Journal {
    /// Loads the list, once whatever an earlier actor queued for it has landed.
    pub async fn open(daemon: &Arc<Daemon>, session: Session, name: &Text) -> Result<(Self, List)> {
        session.flush().await?;
        let store = &daemon.store;
        let stored = block_in_place(|| {
            store.read(|reader| {
                let Some(id) = reader.find(name)? else { return Ok(None) };
                Ok(Some((id, reader.load(id, name.clone(), reader.summary(id)?.revision)?)))
            })
        })?;
        let (id, Loaded { list, checkpoints, journal_bytes }) = stored.unwrap_or_else(|| {
            let (list, checkpoints) = (List::new(name.clone()), vec![Checkpoint::default()]);
            (store.new_id(), Loaded { list, checkpoints, journal_bytes: 0 })
        });
        let mut journal = Self {
            daemon: daemon.clone(),
            list: id,
            session,
            checkpoints,
            bytes: journal_bytes,
            snapshot: None,
        };
        journal.trim(&list);
        Ok((journal, list))
    }

    /// The writes that store these revisions, after which the list is as it is now.
    pub async fn record(
        &mut self,
        list: &List,
        revisions: &mut Vec<Revision>,
    ) -> Result<Vec<Write>> {
        let mut writes = Vec::new();
        let Some(first) = revisions.first() else { return Ok(writes) };
        if first.revision == 1 {
            writes.push(Write::Create { list: self.list, name: list.name().clone() });
        }
        let mut entries = Entries::default();
        for mut revision in revisions.drain(..) {
            if revision.changes.len() > BULK_CHANGES {
                let rest = revision.changes.split_off(BULK_CHANGES);
                let tasks = rest.iter().filter_map(Change::task).count();
                let place = (self.list, revision.revision, ChunkKind::Revision);
                let (chunks, size) = Box::pin(store_chunks(&self.session, place, rest)).await?;
                revision.overflow = Overflow { chunks, tasks };
                self.bytes += size;
            }
            entries.push(&revision);
        }
        self.bytes += entries.size();
        writes.push(Write::Journal { list: self.list, entries, summary: list.summary() });
        Ok(writes)
    }

    /// Takes a snapshot in the background if one is due. All of the list's revisions must be queued.
    pub async fn maintain(&mut self, list: &List) {
        if let Some(snapshot) = self.snapshot.take_if(|snapshot| snapshot.is_finished()) {
            self.checkpoints.extend(snapshot.await.ok().and_then(Result::ok));
            self.trim(list);
        }
        let is_due = self
            .checkpoints
            .last()
            .is_some_and(|last| last.is_outgrown_by(self.bytes, list.task_count()));
        if !is_due || self.snapshot.is_some() {
            return;
        }
        let Revision { revision, at, changes, .. } = block_in_place(|| list.snapshot());
        let (list, session, journal_bytes) =
            (self.list, self.session.clone(), std::mem::take(&mut self.bytes));
        self.snapshot = Some(tokio::spawn(async move {
            let place = (list, revision, ChunkKind::Snapshot);
            let (chunks, snapshot_bytes) = store_chunks(&session, place, changes).await?;
            let checkpoint = Checkpoint { revision, at, snapshot_bytes, journal_bytes };
            session.store(vec![Write::Checkpoint { list, checkpoint, chunks }]).await?;
            Ok(checkpoint)
        }));
    }

    fn trim(&mut self, list: &List) {
        let (now, age) = (SystemTime::now().into(), self.daemon.settings.borrow().history);
        if let Some(floor) = history::new_floor(&self.checkpoints, list.revision(), now, age) {
            self.checkpoints.retain(|checkpoint| checkpoint.revision >= floor);
            drop(self.session.store(vec![Write::Trim { list: self.list, floor }]));
            self.daemon.freed.notify_one();
        }
    }
}

impl Drop for Journal {
    /// The next actor may snapshot the same revision, and their chunks must not mix.
    fn drop(&mut self) {
        self.snapshot.iter().for_each(JoinHandle::abort);
    }
}

/// Stores one chunk a commit, encoding the next meanwhile. Returns their number and size.
async fn store_chunks(
    session: &Session,
    (list, revision, kind): (ListId, u64, ChunkKind),
    changes: Vec<Change>,
) -> Result<(u32, u64)> {
    let (mut chunks, mut index, mut size) = (chunks(changes), 0, 0);
    let mut storing = session.store(Vec::new());
    while let Some(chunk) = block_in_place(|| chunks.next()) {
        storing.await?;
        size += chunk.size;
        storing = session.store(vec![Write::Chunk { list, revision, kind, index, chunk }]);
        index += 1;
    }
    storing.await.map(|()| (index, size))
}
