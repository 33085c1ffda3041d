//! What a claimant is told besides its task. The work of finding it is bounded, whatever the list.

use std::collections::VecDeque;

use foldhash::HashSet;
use itertools::Itertools;

use super::tags::Field;
use super::{Key, List};
use crate::model::{Status, Task};
use crate::protocol::{Briefing, Input};
use crate::{Text, limits};

impl List {
    pub(crate) fn briefing(&self, key: Key, agent: &Text) -> Briefing {
        let task = &self[key];
        let id = &task.spec.id;
        let queued = self.messages.values().filter(|message| message.is_for(Some(id), Some(agent)));
        let mut search =
            Search { list: self, inputs: Vec::new(), seen: HashSet::default(), bytes: 0, steps: 0 };
        let more_inputs = search.run(key).is_err();
        Briefing {
            identity: self.identity().unwrap_or_default(),
            goal: self.settings.goal.clone(),
            failure_limit: self.settings.failure_limit(),
            attempts: task.attempts(),
            totals: task.state.totals(),
            guidance: self.guidance(id),
            queued: queued.cloned().collect(),
            inputs: search.inputs,
            more_inputs,
        }
    }
}

/// The search has reached one of its limits.
struct CutShort;

/// Gathers what one task waited for.
struct Search<'a> {
    list: &'a List,
    inputs: Vec<Input>,
    seen: HashSet<Key>,
    bytes: usize,
    steps: usize,
}

impl<'a> Search<'a> {
    fn run(&mut self, key: Key) -> Result<(), CutShort> {
        let list = self.list;
        if let Some(work) = &list[key].spec.reviews {
            self.add_named(work)?;
        }
        let mut phases = Vec::new();
        for above in list.lineage(key) {
            self.step()?;
            let spec = &list[above].spec;
            for id in &spec.depends_on {
                self.add_named(id)?;
            }
            phases.extend(&spec.phase);
        }
        for subtask in self.tagged(Field::Parent, list.id(key)) {
            self.add(subtask)?;
        }
        self.add_phases_before(phases)
    }

    fn add_phases_before(&mut self, own: Vec<&'a Text>) -> Result<(), CutShort> {
        let mut later = VecDeque::from(own);
        let mut seen = HashSet::default();
        while let Some(name) = later.pop_front() {
            for earlier in self.list.phases_before(name) {
                self.step()?;
                if seen.insert(earlier) && !self.add_phase(earlier)? {
                    later.push_back(earlier);
                }
            }
        }
        Ok(())
    }

    /// Says whether the phase has any task that was not dropped.
    fn add_phase(&mut self, name: &str) -> Result<bool, CutShort> {
        let mut has_work = false;
        for key in self.tagged(Field::Phase, name) {
            has_work |= self.list.status(key) != Status::Abandoned;
            self.add(key)?;
        }
        Ok(has_work)
    }

    fn add_named(&mut self, id: &str) -> Result<(), CutShort> {
        match self.list.key(id) {
            Some(key) => self.add(key),
            None => Ok(()),
        }
    }

    /// A group stands for its subtasks, and a review brings the work that it reviewed.
    fn add(&mut self, first: Key) -> Result<(), CutShort> {
        let list = self.list;
        let mut queue = VecDeque::from([first]);
        while let Some(key) = queue.pop_front() {
            self.step()?;
            if !self.seen.insert(key) {
                continue;
            }
            let spec = &list[key].spec;
            if !spec.group || spec.summary.is_some() {
                self.push(input(&list[key]))?;
            }
            if spec.group {
                // One more than there are steps left is enough to find that they run out.
                let room = (limits::INPUTS_STEPS + 1).saturating_sub(self.steps + queue.len());
                queue.extend(self.tagged(Field::Parent, &spec.id).take(room));
            }
            queue.extend(spec.reviews.as_ref().and_then(|work| list.key(work)));
        }
        Ok(())
    }

    fn push(&mut self, input: Input) -> Result<(), CutShort> {
        let texts = [&input.id, &input.title].into_iter().chain(&input.summary);
        self.bytes += texts.chain(&input.commits).map(Text::len).sum::<usize>();
        if self.inputs.len() == limits::INPUTS || self.bytes > limits::INPUTS_BYTES {
            return Err(CutShort);
        }
        self.inputs.push(input);
        Ok(())
    }

    fn step(&mut self) -> Result<(), CutShort> {
        self.steps += 1;
        if self.steps > limits::INPUTS_STEPS { Err(CutShort) } else { Ok(()) }
    }

    /// In plan order.
    fn tagged(&self, field: Field, name: &str) -> impl Iterator<Item = Key> + use<'a> {
        self.list.tags.tasks(field, name).iter().map(|&(_, key)| key)
    }
}

fn input(Task { spec, state }: &Task) -> Input {
    // An implied record has neither a commit nor flags.
    let records = state.stored_attempts();
    let commits = records.iter().filter_map(|record| record.details.commit.clone());
    let completion = records.iter().rfind(|record| record.is_completed());
    Input {
        id: spec.id.clone(),
        title: spec.title.clone(),
        status: state.status,
        summary: spec.summary.clone(),
        commits: commits.dedup().collect(),
        flags: completion.map(|record| record.details.flags.clone()).unwrap_or_default(),
    }
}
