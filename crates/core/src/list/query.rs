//! Reads.

use std::sync::Arc;

use itertools::Itertools;

use super::tags::{self, Field, Tagged};
use super::{Key, List, Shelf};
use crate::model::{Seat, Settings, State, Status};
use crate::protocol::{
    Brief, Counts, Description, Find, Got, ListMessages, ListSources, Messages, Outcome, Page,
    Query, Reply, RunView, Sources, StateView, Summary, TaskView,
};
use crate::{Error, Result, Text, excerpt, limits};

impl List {
    /// Answers from this revision, whichever the query names.
    pub fn query(&self, query: &Query) -> Result<Reply> {
        self.check_exists()?;
        Ok(match query {
            Query::Get(get) => Reply::Got(self.got(self.resolve(&get.task)?)),
            Query::Find(find) => Reply::Page(self.find(find)?),
            Query::Why(why) => Reply::Explanation(self.explain(self.resolve(&why.task)?)),
            Query::Describe(_) => Reply::Description(Description {
                settings: self.settings.clone(),
                identity: self.identity(),
                last_number: self.counters.task,
                ..self.summary().describe(self.name.clone())
            }),
            Query::Digest(_) => Reply::Digest(self.digest()),
            Query::ListSources(list) => Reply::Sources(self.sources(list)),
            Query::ListMessages(filter) => Reply::Messages(self.queued(filter)?),
        })
    }

    pub fn check_exists(&self) -> Result<()> {
        if self.exists() { Ok(()) } else { Err(Error::no_such_list(&self.name)) }
    }

    pub(crate) fn check_not_archived(&self) -> Result<()> {
        if !self.settings.archived {
            return Ok(());
        }
        let message = format!("the list `{}` is archived", self.name);
        Err(Error::conflict(message, "Bring it back with `tasklane archive --undo`."))
    }

    /// Workers know a list by its name, so it is not renamed or put away under them.
    pub fn check_idle(&self) -> Result<()> {
        let Some(key) = self.in_progress().next() else { return Ok(()) };
        Err(Error::conflict(
            format!("{} is in progress", self.id(key)),
            "Pause the list and let its tasks finish, or end each with `tasklane release ID --force`.",
        ))
    }

    pub fn summary(&self) -> Summary {
        let goal = self.settings.goal.as_ref().map(|goal| excerpt(goal, 60));
        Summary { goal, ..self.tally() }
    }

    /// What a claim that gets nothing is told.
    pub(crate) fn outcome(&self) -> Outcome {
        self.tally().outcome()
    }

    fn tally(&self) -> Summary {
        let ready = self.shelf_len(Shelf::Ready);
        let mut counts = Status::ALL.map(|status| self.shelf_len(Shelf::Status(status)));
        counts[Status::Pending as usize] += ready;
        Summary {
            revision: self.revision,
            updated_at: self.updated_at,
            goal: None,
            counts,
            ready,
            paused: self.settings.paused,
            archived: self.settings.archived,
            shared: self.settings.shared,
        }
    }

    pub(crate) fn brief(&self, key: Key) -> Brief {
        let spec = &self[key].spec;
        Brief { id: spec.id.clone(), title: spec.title.clone(), status: self.status(key) }
    }

    pub(crate) fn view(&self, key: Key) -> TaskView {
        self.view_naming(key, limits::NAMED_TASKS)
    }

    fn view_naming(&self, key: Key, blockers_max: usize) -> TaskView {
        let task = &self[key];
        let room = if task.state.status.is_open() { blockers_max + 1 } else { 0 };
        let mut blockers: Vec<Key> = self.blockers(key).take(room).collect();
        let more_blockers = blockers.len() > blockers_max;
        blockers.truncate(blockers_max);
        self.sort_in_plan_order(&mut blockers);
        TaskView {
            spec: task.spec.clone(),
            state: StateView::from(&*task.state),
            ready: self.is_ready(key),
            blocked_by: blockers.into_iter().map(|blocker| self.brief(blocker)).collect(),
            more_blockers,
        }
    }

    fn got(&self, key: Key) -> Got {
        let runs = self.runs(key).into_iter().flat_map(|runs| runs.live());
        let runs = runs.map(|(seat, run)| RunView {
            agent: run.agent.clone(),
            delegated: seat == Seat::Delegate,
            status: run.status,
            signals: run.signals,
            progress: None,
        });
        let task = &self[key];
        Got {
            revision: self.revision,
            task: self.view(key).into(),
            runs: runs.collect(),
            attempts: task.attempts(),
            totals: task.state.totals(),
            guidance: self.guidance(&task.spec.id),
            reported: self.runs(key).and_then(|runs| runs.report.as_deref()).cloned(),
        }
    }

    pub fn find(&self, find: &Find) -> Result<Page> {
        let limit = page_limit(find.limit)?;
        let after = find.cursor.as_ref().map_or(Ok(0), |cursor| cursor.parse()).map_err(|_| {
            Error::invalid("that is not a cursor", "Pass the `next_cursor` of the last page.")
        })?;
        let on_shelf = |shelf| {
            let status = if let Shelf::Status(status) = shelf { status } else { Status::Pending };
            (find.status.is_empty() || find.status.contains(&status))
                && find.ready.is_none_or(|ready| ready == (shelf == Shelf::Ready))
                && (find.owner.is_none() || status == Status::InProgress)
        };
        let (named, matches) = (self.named(find)?, self.filter(find)?);
        let tags: Vec<&Tagged> = self.wanted_tags(find)?.into_iter().chain(&named).collect();
        let mut found =
            self.tagged_after(after, on_shelf, &tags).filter(|&key| matches(key)).peekable();
        let (mut tasks, mut bytes, mut last) = (Vec::new(), 0, after);
        while let Some(key) = found.next_if(|_| tasks.len() < limit && bytes < limits::PAGE_BYTES) {
            let view =
                self.view_naming(key, find.blockers.unwrap_or(usize::MAX).min(limits::NAMED_TASKS));
            bytes += view.text_bytes();
            last = self[key].state.position;
            tasks.push(view);
        }
        let next_cursor = found.peek().map(|_| compact_str::format_compact!("{last}"));
        Ok(Page { revision: self.revision, counts: self.summary().counts(), tasks, next_cursor })
    }

    fn wanted_tags(&self, find: &Find) -> Result<Vec<&Tagged>> {
        let Find { phase, parent, role, source, labels, .. } = find;
        phase.iter().try_for_each(|phase| self.check_phase(phase))?;
        limits::check("`labels`", labels.len(), limits::ENTRIES, "entries")?;
        let parent = self.resolve_id(parent.as_ref())?;
        let wanted = tags::named([phase, &parent, role, source], labels);
        Ok(wanted.map(|(field, name)| self.tags.tasks(field, name)).collect())
    }

    fn named(&self, find: &Find) -> Result<Option<Tagged>> {
        let Some(ids) = &find.ids else { return Ok(None) };
        limits::check("`ids`", ids.len(), limits::ENTRIES, "entries")?;
        let keys = ids.iter().filter_map(|id| self.key(id));
        Ok(Some(keys.map(|key| (self[key].state.position, key)).collect()))
    }

    fn sources(&self, ListSources { cursor }: &ListSources) -> Sources {
        let left = self.tags.names(Field::Source).filter(|&name| Some(name) > cursor.as_ref());
        let (mut left, mut bytes) = (left.sorted().peekable(), 0);
        let fits = |name: &&Text| {
            bytes += name.len() + size_of::<Text>();
            bytes < limits::PAGE_BYTES
        };
        let sources: Vec<Text> = left.peeking_take_while(fits).cloned().collect();
        let next_cursor = left.peek().and(sources.last()).cloned();
        Sources { sources, next_cursor }
    }

    /// What no index answers.
    fn filter(&self, find: &Find) -> Result<impl Fn(Key) -> bool> {
        let text = find.text.as_deref().unwrap_or_default().to_lowercase();
        let words: Vec<String> = text.split_whitespace().map(String::from).collect();
        limits::check("`text`", words.len(), limits::ENTRIES, "words")?;
        limits::check("`roles`", find.roles.iter().flatten().count(), limits::ENTRIES, "entries")?;
        Ok(move |key| {
            let has_words = || {
                let prose: Vec<Text> = self[key].spec.prose().map(Text::to_lowercase).collect();
                words.iter().all(|word| prose.iter().any(|text| text.contains(word)))
            };
            (find.owner.is_none() || find.owner.as_ref() == self[key].state.owner())
                && find.roles.iter().all(|roles| self[key].spec.is_for(roles))
                && (words.is_empty() || has_words())
        })
    }

    pub(crate) fn resolve_id(&self, name: Option<&Text>) -> Result<Option<Text>> {
        name.map(|name| Ok(self.id(self.resolve(name)?).clone())).transpose()
    }

    fn queued(&self, ListMessages { task, agent }: &ListMessages) -> Result<Messages> {
        let task = self.resolve_id(task.as_ref())?;
        let all = task.is_none() && agent.is_none();
        let messages = self.messages.values();
        let chosen =
            messages.filter(|message| all || message.is_for(task.as_ref(), agent.as_ref()));
        Ok(Messages { messages: chosen.cloned().collect() })
    }
}

/// How many entries a page may have.
pub fn page_limit(asked: Option<usize>) -> Result<usize> {
    let limit = asked.unwrap_or(limits::PAGE_DEFAULT);
    limits::check("the page asked for", limit, limits::PAGE, "entries")?;
    if limit == 0 {
        return Err(Error::invalid("`limit` is 0", "Ask for at least one entry."));
    }
    Ok(limit)
}

impl From<&State> for StateView {
    fn from(state: &State) -> Self {
        Self {
            status: state.status,
            hold_reason: state.hold_reason.clone(),
            owner: state.owner().cloned(),
            attempt: state.attempt,
            failures: state.failures,
            approved: state.approved,
            reopened: state.reopened,
            previous_attempts: state.previous_attempts(),
            revision: state.revision,
            created_at: state.created_at,
            updated_at: state.updated_at,
            started_at: state.started_at,
            finished_at: state.finished_at,
        }
    }
}

impl TaskView {
    /// Roughly, for ending a page before it grows too large.
    fn text_bytes(&self) -> usize {
        let spec = &self.spec;
        let names = spec.references().chain(&spec.labels).chain(&spec.allowed_tools);
        let past =
            self.state.previous_attempts.iter().flat_map(|a| a.reason.iter().chain(&a.notes));
        let blockers = self.blocked_by.iter().flat_map(|brief| [&brief.id, &brief.title]);
        let rest = spec
            .resources
            .iter()
            .chain(&spec.session)
            .chain(&spec.source)
            .chain(&self.state.hold_reason);
        let metadata =
            spec.metadata.iter().map(|(name, value)| name.len() + value.to_string().len());
        let texts = spec.prose().chain(names).chain(past).chain(blockers).chain(rest);
        texts.map(Text::len).chain(metadata).sum()
    }
}

impl Summary {
    pub fn counts(&self) -> Counts {
        Counts(Status::ALL.into_iter().zip(self.counts).collect())
    }

    pub fn running(&self) -> usize {
        self.counts[Status::InProgress as usize]
    }

    fn outcome(&self) -> Outcome {
        if Status::ALL
            .into_iter()
            .all(|status| !status.is_open() || self.counts[status as usize] == 0)
        {
            Outcome::Finished
        } else if self.running() > 0 || (self.ready > 0 && !self.paused && !self.archived) {
            Outcome::Busy
        } else {
            Outcome::Stuck
        }
    }

    pub fn describe(self, list: Text) -> Description {
        let (counts, outcome) = (self.counts(), self.outcome());
        let Self { revision, updated_at, goal, ready, paused, archived, shared, .. } = self;
        let settings = Arc::new(Settings { goal, paused, archived, shared, ..Settings::default() });
        Description {
            list,
            identity: None,
            revision,
            updated_at,
            counts,
            ready,
            outcome,
            last_number: 0,
            settings,
        }
    }
}
