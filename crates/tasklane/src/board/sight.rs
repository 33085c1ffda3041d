//! What a screen shows, and the requests that fetch it. No screen needs a whole list.

use std::collections::HashSet;
use std::io::{Read, Seek, SeekFrom};

use tasklane_core::model::Status;
use tasklane_core::protocol::{
    AllLists, Describe, Description, Event, Find, Get, Got, Log, TaskView, WaitCause, Why,
};
use tasklane_core::{Text, limits};
use tasklane_runner::LogPath;

use crate::context::Context;
use crate::exit::{Result, if_there};
use crate::words;

const CARDS: usize = 50;
const ROWS: usize = 200;
const WORKERS: usize = 40;
const TIMELINE_PAGES: usize = 3;
const HISTORY: usize = 15;
const LOG_BYTES: u64 = 8 << 10;

/// In the order in which a task goes through them. Each is its statuses, and whether they are ready.
const COLUMNS: [(&[Status], Option<bool>); 5] = [
    (&[Status::AwaitingApproval, Status::OnHold], None),
    (&[Status::Pending], Some(false)),
    (&[Status::Pending], Some(true)),
    (&[Status::InProgress], None),
    (&[Status::Completed, Status::Abandoned, Status::Rejected], None),
];

#[derive(Clone, Default, PartialEq)]
pub struct Place {
    pub list: Text,
    pub screen: Screen,
    pub filter: String,
    /// For each pane, the cursors of the pages that it has turned to.
    pub pages: [Vec<Text>; COLUMNS.len()],
}

#[derive(Clone, Default, PartialEq)]
pub enum Screen {
    #[default]
    Overview,
    Kanban,
    Tree,
    Timeline,
    Task(Text),
    Worker(Text),
}

#[derive(Clone, Default, PartialEq)]
pub struct Wish {
    pub place: Place,
    /// The selected task, to be shown even if it has moved off its page.
    pub pinned: Option<Text>,
}

pub enum Sight {
    /// Each list, with its tasks in progress.
    Overview(Paged<(Description, Vec<Got>)>),
    List(Box<Description>, Body),
    /// The list or the task is not there.
    Missing,
}

pub enum Body {
    Kanban(Vec<Paged<TaskView>>),
    Tree {
        needs: Paged<TaskView>,
        tasks: Paged<TaskView>,
    },
    /// The events are the newest first.
    Timeline {
        events: Vec<Event>,
        running: Vec<TaskView>,
    },
    Task {
        got: Box<Got>,
        causes: Vec<WaitCause>,
        history: Vec<Event>,
        log: String,
    },
    Worker {
        name: Text,
        held: Vec<Got>,
    },
}

pub struct Paged<T> {
    pub items: Vec<T>,
    pub next: Option<Text>,
}

/// A task's history. It is fetched apart, as the change that added the task may be a very large one.
#[derive(Default)]
pub struct History {
    /// The list, the task and its revision.
    of: (Text, Text, u64),
    events: Vec<Event>,
}

impl History {
    /// Returns whether it was out of date.
    pub fn catch_up(&mut self, context: &mut Context, task: Text, revision: u64) -> Result<bool> {
        let of = (context.list.clone(), task.clone(), revision);
        if self.of == of {
            return Ok(false);
        }
        let events =
            context.fetch(&Log { task: Some(task), before: None, limit: Some(HISTORY) })?.events;
        *self = Self { of, events };
        Ok(true)
    }
}

impl Screen {
    /// Whether it shows only what changes with its list's revision. Progress and logs do not.
    pub fn is_of_a_revision(&self) -> bool {
        matches!(self, Self::Kanban | Self::Tree | Self::Timeline)
    }
}

impl Place {
    pub fn admits(&self, name: &str) -> bool {
        self.filter.to_lowercase().split_whitespace().all(|word| name.to_lowercase().contains(word))
    }
}

pub fn column_of(task: &TaskView) -> usize {
    let has = |(statuses, ready): &(&[Status], Option<bool>)| {
        statuses.contains(&task.state.status) && ready.is_none_or(|ready| ready == task.ready)
    };
    COLUMNS.iter().position(has).unwrap_or_default()
}

pub fn column_sizes(list: &Description) -> [usize; COLUMNS.len()] {
    COLUMNS.map(|(statuses, ready)| {
        let all = statuses.iter().map(|&status| list.counts.of(status)).sum();
        ready.map_or(all, |ready| if ready { list.ready } else { all - list.ready })
    })
}

/// The context must be on the list of the place.
pub fn fetch(
    context: &mut Context,
    Wish { place, pinned }: &Wish,
    history: &History,
) -> Result<Sight> {
    let mut fetch = || {
        let body = match &place.screen {
            Screen::Overview => return overview(context, place).map(Sight::Overview),
            Screen::Kanban => kanban(context, place, pinned.as_ref())?,
            Screen::Tree => {
                let needs = column(context, place, 0)?;
                Body::Tree {
                    needs,
                    tasks: page(context, place, 1, Find { limit: Some(ROWS), ..Find::default() })?,
                }
            }
            Screen::Timeline => timeline(context)?,
            Screen::Task(id) => task(context, id, history)?,
            Screen::Worker(name) => {
                Body::Worker { name: name.clone(), held: held(context, Some(name.clone()))? }
            }
        };
        Ok(Sight::List(context.fetch(&Describe { at: None })?.into(), body))
    };
    Ok(if_there(fetch())?.unwrap_or(Sight::Missing))
}

fn overview(context: &mut Context, place: &Place) -> Result<Paged<(Description, Vec<Got>)>> {
    let mut found = Paged { items: Vec::new(), next: place.pages[0].last().cloned() };
    loop {
        let page =
            context.fetch(&AllLists { archived: false, limit: Some(ROWS), cursor: found.next })?;
        for list in page.lists.into_iter().filter(|list| place.admits(&list.list)) {
            context.list = list.list.clone();
            // Asking a list with no worker would load it.
            let has_workers = list.counts.of(Status::InProgress) > 0;
            let held = if has_workers { if_there(held(context, None))? } else { None };
            found.items.push((list, held.unwrap_or_default()));
        }
        found.next = page.next_cursor;
        if found.next.is_none() || found.items.len() >= ROWS {
            return Ok(found);
        }
    }
}

fn in_progress(owner: Option<Text>) -> Find {
    Find { status: vec![Status::InProgress], owner, blockers: Some(0), ..Find::default() }
}

fn held(context: &mut Context, owner: Option<Text>) -> Result<Vec<Got>> {
    let (tasks, _) = context.find(in_progress(owner), WORKERS)?;
    let got = |task: &TaskView| {
        if_there(context.fetch(&Get { task: task.spec.id.clone(), at: None })).transpose()
    };
    // One that has ended since is still shown as its worker's, so that the row does not blink.
    let as_listed = |task: &TaskView, got: Got| Got { task: task.clone().into(), ..got };
    tasks
        .iter()
        .zip(tasks.iter().map(got))
        .filter_map(|(task, got)| Some(got?.map(|got| as_listed(task, got))))
        .collect()
}

fn page(context: &mut Context, place: &Place, pane: usize, find: Find) -> Result<Paged<TaskView>> {
    let text = Some(place.filter.trim().into()).filter(|text: &Text| !text.is_empty());
    let cursor = place.pages[pane].last().cloned();
    let page = context.fetch(&Find { text, cursor, blockers: Some(3), ..find })?;
    Ok(Paged { items: page.tasks, next: page.next_cursor })
}

fn column(context: &mut Context, place: &Place, index: usize) -> Result<Paged<TaskView>> {
    let (status, ready) = COLUMNS[index];
    page(
        context,
        place,
        index,
        Find { status: status.into(), ready, limit: Some(CARDS), ..Find::default() },
    )
}

fn kanban(context: &mut Context, place: &Place, pinned: Option<&Text>) -> Result<Body> {
    let mut columns = (0..COLUMNS.len())
        .map(|index| column(context, place, index))
        .collect::<Result<Vec<_>>>()?;
    // A task that moved on between two requests is in both.
    let mut seen = HashSet::new();
    for column in columns.iter_mut().rev() {
        column.items.retain(|task| seen.insert(task.spec.id.clone()));
    }
    if let Some(id) = pinned.filter(|id| !seen.contains(*id))
        && let Some(got) = if_there(context.fetch(&Get { task: id.clone(), at: None }))?
    {
        columns[column_of(&got.task)].items.insert(0, *got.task);
    }
    Ok(Body::Kanban(columns))
}

fn timeline(context: &mut Context) -> Result<Body> {
    let (running, _) = context.find(in_progress(None), limits::PAGE)?;
    let (mut events, mut before) = (Vec::new(), None);
    for _ in 0..TIMELINE_PAGES {
        let page = context.fetch(&Log { task: None, before, limit: Some(limits::PAGE) })?;
        events.extend(page.events);
        before = page.next_before;
        if before.is_none() {
            break;
        }
    }
    Ok(Body::Timeline { events, running })
}

fn task(context: &mut Context, id: &Text, history: &History) -> Result<Body> {
    let got = context.fetch(&Get { task: id.clone(), at: None })?;
    let causes = context.fetch(&Why { task: id.clone(), at: None })?.causes;
    let is_known = (&history.of.0, &history.of.1) == (&context.list, id);
    let history = if is_known { history.events.clone() } else { Vec::new() };
    let list = context.describe(None)?.unwrap_or_default();
    let mut logs = (1..=got.task.state.attempt)
        .rev()
        .map(|attempt| LogPath::of(&context.paths, &list, &got.task, attempt));
    let log = logs.find_map(|path| tail(&path).ok()).unwrap_or_default();
    Ok(Body::Task { got: got.into(), causes, history, log })
}

fn tail(path: &LogPath) -> std::io::Result<String> {
    let (mut file, mut bytes) = (std::fs::File::open(&path.0)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LOG_BYTES)))?;
    file.take(LOG_BYTES).read_to_end(&mut bytes)?;
    Ok(words::output(&bytes))
}
