//! Finding tasks: by name, by status, and by their ties to others.

use std::collections::BTreeSet;
use std::ops::{Bound, RangeBounds};

use itertools::{Either, Itertools};
use twox_hash::XxHash64;

use super::graph::NodeId;
use super::tags::{Field, Tagged};
use super::{Key, List, Shelf, Slot};
use crate::model::{Runs, Spec, Status, Task};
use crate::{Error, ErrorKind, Result, Text, excerpt};

fn title_hash(title: &str) -> u32 {
    XxHash64::oneshot(0, title.as_bytes()) as u32
}

fn keys_under<T: Ord + Copy>(index: &BTreeSet<(T, Key)>, first: T) -> impl Iterator<Item = Key> {
    index.range((first, Key::MIN)..=(first, Key::MAX)).map(|&(_, key)| key)
}

fn past(position: u64) -> impl RangeBounds<(u64, Key)> {
    (Bound::Excluded((position, Key::MAX)), Bound::Unbounded)
}

impl List {
    pub(super) fn reindex(&mut self, key: Key, old: Option<&Spec>, new: Option<&Spec>) {
        if let Some(old) = old {
            self.titles.remove(&(title_hash(&old.title), key));
            if let Some(work) = old.reviews.as_ref().map(|id| self.intern(id)) {
                self.reviews.remove(&(work, key));
            }
        }
        if let Some(new) = new {
            self.titles.insert((title_hash(&new.title), key));
            if let Some(work) = new.reviews.as_ref().map(|id| self.intern(id)) {
                self.reviews.insert((work, key));
            }
        }
    }

    pub fn task_count(&self) -> usize {
        self.titles.len()
    }

    pub(crate) fn get(&self, key: Key) -> Option<&Task> {
        self.slots[key.index()].task.as_ref()
    }

    pub(crate) fn id(&self, key: Key) -> &Text {
        self.slots.get_index(key.index()).expect("the key is of this list").0
    }

    pub(super) fn node(&self, key: Key) -> NodeId {
        self.slots[key.index()].node
    }

    pub(crate) fn key(&self, id: &str) -> Option<Key> {
        let (index, _, slot) = self.slots.get_full(id)?;
        slot.task.as_ref().map(|_| Key(index as u32))
    }

    /// The key of an id whose task may have been removed.
    pub(crate) fn slot_of(&self, id: &str) -> Option<Key> {
        self.slots.get_index_of(id).map(|index| Key(index as u32))
    }

    pub(crate) fn task(&self, id: &str) -> Option<&Task> {
        self.slots.get(id)?.task.as_ref()
    }

    pub(crate) fn titled(&self, title: &str) -> impl Iterator<Item = Key> {
        keys_under(&self.titles, title_hash(title))
            .filter(move |&key| self[key].spec.title == title)
    }

    /// The task with this id, or else the only one with exactly this title.
    pub(crate) fn resolve(&self, name: &str) -> Result<Key> {
        let name = name.trim();
        if let Some(key) = self.key(name) {
            return Ok(key);
        }
        match self.titled(name).take(10).collect::<Vec<_>>()[..] {
            [key] => Ok(key),
            [] => Err(Error::not_found(
                format!("there is no task `{}`", excerpt(name, 80)),
                "Name a task by its id or exact title; `tasklane list` shows both.",
            )),
            ref several => Err(Error::conflict(
                format!("several tasks have the title `{}`", excerpt(name, 80)),
                format!("Use an id: {}.", several.iter().map(|&key| self.id(key)).join(", ")),
            )),
        }
    }

    /// The id that a name stands for, and the last revision that may have changed that task.
    /// A name that is not known may be the id of a task that was removed.
    pub fn identify(&self, name: &str) -> Result<(Text, u64)> {
        match self.resolve(name) {
            Ok(key) => Ok((self.id(key).clone(), self[key].state.revision)),
            Err(error) if error.kind == ErrorKind::NotFound => Ok((name.into(), self.revision)),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn status(&self, key: Key) -> Status {
        self[key].state.status
    }

    pub(crate) fn runs(&self, key: Key) -> Option<&Runs> {
        self.get(key)?.state.runs.as_deref()
    }

    pub(crate) fn is_ready(&self, key: Key) -> bool {
        self.slots[key.index()].shelf == Some(Shelf::Ready)
    }

    /// Whether anything that the task waits for is unmet.
    pub(crate) fn is_waiting(&self, key: Key) -> bool {
        self.graph.is_waiting(self.node(key))
    }

    pub(crate) fn shelf_len(&self, shelf: Shelf) -> usize {
        self.shelves[shelf.index()].len()
    }

    pub(crate) fn running(&self) -> usize {
        self.shelf_len(Shelf::Status(Status::InProgress))
    }

    pub(crate) fn shelf(&self, shelf: Shelf) -> impl Iterator<Item = Key> {
        self.shelves[shelf.index()].iter().map(|&(_, key)| key)
    }

    pub(crate) fn in_progress(&self) -> impl Iterator<Item = Key> {
        self.shelf(Shelf::Status(Status::InProgress))
    }

    /// The tasks past `position` on the chosen shelves, in plan order.
    pub(crate) fn tasks_after(
        &self,
        position: u64,
        chosen: impl Fn(Shelf) -> bool,
    ) -> impl Iterator<Item = Key> {
        let shelves = self.chosen_shelves(chosen);
        shelves.map(move |shelf| shelf.range(past(position))).kmerge().map(|&(_, key)| key)
    }

    /// Those of them that are in all of `tags`. It walks the shelves or a tag, whichever has fewest.
    pub(super) fn tagged_after(
        &self,
        position: u64,
        chosen: impl Fn(Shelf) -> bool + Copy,
        tags: &[&Tagged],
    ) -> impl Iterator<Item = Key> {
        let shelved = self.chosen_shelves(chosen).map(Tagged::len).sum();
        let candidates =
            match tags.iter().min_by_key(|tasks| tasks.len()).filter(|tasks| tasks.len() < shelved)
            {
                Some(rarest) => Either::Left(rarest.range(past(position)).map(|&(_, key)| key)),
                None => Either::Right(self.tasks_after(position, chosen)),
            };
        candidates.filter(move |&key| {
            let Slot { shelf, position, .. } = self.slots[key.index()];
            shelf.is_some_and(chosen) && tags.iter().all(|tasks| tasks.contains(&(position, key)))
        })
    }

    fn chosen_shelves(&self, chosen: impl Fn(Shelf) -> bool) -> impl Iterator<Item = &Tagged> {
        let shelves = Status::ALL.map(Shelf::Status).into_iter().chain([Shelf::Ready]);
        shelves.filter(move |&shelf| chosen(shelf)).map(|shelf| &self.shelves[shelf.index()])
    }

    pub(crate) fn tasks(&self) -> impl Iterator<Item = Key> {
        self.tasks_after(0, |_| true)
    }

    /// Those with this source, or all, in plan order.
    pub(crate) fn plan_tasks(&self, source: Option<&str>) -> impl Iterator<Item = Key> {
        match source.map(|source| self.tags.tasks(Field::Source, source)) {
            Some(tagged) => Either::Left(tagged.iter().map(|&(_, key)| key)),
            None => Either::Right(self.tasks()),
        }
    }

    /// Those that any task has.
    pub(crate) fn roles(&self) -> impl Iterator<Item = &Text> {
        self.tags.names(Field::Role)
    }

    pub(crate) fn role_tasks(&self, role: &str) -> impl Iterator<Item = Key> {
        self.tags.tasks(Field::Role, role).iter().map(|&(_, key)| key)
    }

    /// The greatest position in use below `position`, or 0.
    pub(crate) fn position_before(&self, position: u64) -> u64 {
        let lasts = self.shelves.iter().filter_map(|s| s.range(..(position, Key::MIN)).next_back());
        lasts.map(|&(position, _)| position).max().unwrap_or(0)
    }

    pub(crate) fn sort_in_plan_order(&self, keys: &mut Vec<Key>) {
        keys.sort_by_cached_key(|&key| self[key].state.position);
        keys.dedup();
    }

    pub(crate) fn dependents(&self, key: Key) -> impl Iterator<Item = Key> {
        self.graph.waiting_tasks(self.node(key))
    }

    pub(crate) fn subtasks(&self, key: Key) -> impl Iterator<Item = Key> {
        let span = self.slots[key.index()].subtasks;
        span.into_iter().flat_map(|span| self.graph.waiting_tasks(span.start))
    }

    pub(crate) fn has_reviews(&self) -> bool {
        !self.reviews.is_empty()
    }

    pub(crate) fn reviews_of(&self, key: Key) -> impl Iterator<Item = Key> {
        keys_under(&self.reviews, key)
    }

    pub(crate) fn parent(&self, key: Key) -> Option<Key> {
        self.key(self.get(key)?.spec.parent.as_ref()?)
    }

    /// The task, and all that are above it.
    pub(crate) fn lineage(&self, key: Key) -> impl Iterator<Item = Key> {
        // In the middle of a command, parents may for now form a cycle.
        std::iter::successors(Some(key), |&key| self.parent(key)).take(self.task_count())
    }

    pub(crate) fn phase_tasks(&self, name: &str) -> impl Iterator<Item = Key> {
        self.phases.get(name).into_iter().flat_map(|span| self.graph.waiting_tasks(span.start))
    }

    /// The phases that this one comes directly after.
    pub(super) fn phases_before(&self, name: &str) -> &[Text] {
        self.phase_indexes.get(name).map_or(&[], |&index| &self.settings.phases[index].after)
    }

    pub(crate) fn check_phase(&self, name: &str) -> Result<()> {
        if self.settings.phases.iter().any(|phase| phase.name == name) {
            return Ok(());
        }
        let known = self.settings.phases.iter().take(20).map(|phase| &phase.name).join("`, `");
        Err(Error::not_found(
            format!("there is no phase `{}`", excerpt(name, 80)),
            if known.is_empty() {
                "This list has none.".into()
            } else {
                format!("It has `{known}`.")
            },
        ))
    }
}
