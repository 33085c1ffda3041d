//! One agent's place at a list: the tasks that it holds, and what it has yet to be told.
//!
//! Run ids stay in here. A model names tasks, and can act only on the runs of its own desk.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use serde_json::Value;
use tasklane_client::{CallId, Paths, Session, WhenAway, on, once_on};
use tasklane_core::protocol::{
    Batch, Describe, Description, Edit, Edited, Get, Got, Hello, Method, Notification, Release,
    TaskView, Transition,
};
use tasklane_core::{Error, ErrorKind, Permission, Result, Text, access};

use super::assignment::Assignment;
use super::mail::Letter;
use super::tools::{NO_PLAN, Request};
use crate::hook::Talker;
use crate::words::{model, unbatched};

/// The longest reply, in characters, and its shares.
pub const REPLY_CHARS: usize = 8_000;
pub const MAIL_CHARS: usize = 2_000;
pub const BODY_CHARS: usize = REPLY_CHARS - MAIL_CHARS;

/// What the user allows a model besides its own tasks. The daemon enforces it, as a scope.
#[derive(Clone, Copy, Default)]
pub struct Grants {
    pub approve: bool,
    pub force: bool,
}

/// What the user has settled, and a model cannot change.
#[derive(Clone)]
pub struct Terms {
    pub paths: Paths,
    pub list: Text,
    /// Tells this server from others, in its agent's name and for its hooks.
    pub tag: Text,
    /// The agent's name, if the user gave one.
    pub agent: Option<Text>,
    pub grants: Grants,
    pub roles: Vec<Text>,
    /// A claim ends after this much silence.
    pub lease: Duration,
    pub assignment: Option<Assignment>,
    /// The host is Pi's extension, which wants pi-todo's `details` with each reply.
    pub bridged: bool,
}

pub struct Desk {
    pub terms: Terms,
    pub agent: Text,
    pub session: Session,
    pub books: Arc<Mutex<Books>>,
    /// Read from when a claim is sent until what it got is in the books.
    pub claims_under_way: RwLock<()>,
}

#[derive(Default)]
pub struct Books {
    pub holdings: Vec<Holding>,
    pub letters: Vec<Letter>,
    /// The host's requests that are under way and not cancelled, each with its claim once that is sent.
    pub requests: HashMap<Text, Option<CallId>>,
    pub last_ticket: u64,
    /// It began the list's plan, so what it adds is part of that.
    pub has_plan: bool,
}

#[derive(Clone)]
pub struct Holding {
    pub task: Text,
    pub run: Text,
    /// The host's request that claimed it.
    pub request: Option<Text>,
    /// Shown in the reply to the claim, by which a hook learns whose it is.
    pub ticket: u64,
    pub talker: Option<Talker>,
    pub was_reminded: bool,
    pub renewed: Instant,
}

pub struct Reply {
    pub text: String,
    pub details: Option<Value>,
    /// The task that it is about, by its id.
    pub task: Option<Text>,
}

impl Holding {
    pub fn new(task: Text, run: Text) -> Self {
        let renewed = Instant::now();
        Self { task, run, request: None, ticket: 0, talker: None, was_reminded: false, renewed }
    }
}

impl Desk {
    /// `host` is what the host calls itself. `listener` hears of each notification, once it is filed.
    pub fn open(
        terms: Terms,
        host: &str,
        listener: impl Fn(&Notification) + Send + Sync + 'static,
    ) -> Self {
        let host = tasklane_core::id_from(model::split(host, 30).0).unwrap_or("agent".into());
        let agent = terms.agent.clone().unwrap_or_else(|| format!("{host}-{}", terms.tag).into());
        // An assigned run lives by the signals of whoever assigned it.
        let worker = terms.assignment.is_none();
        let hello = Hello { agent: Some(agent.clone()), worker, ..Hello::default() };
        let books = Arc::new(Mutex::new(Books::default()));
        let (filed, own) = (books.clone(), terms.list.clone());
        let hear = move |notification| {
            // A message for an agent of this name may be on another list.
            if !matches!(&notification, Notification::Message { list, .. } if !access::is_called(list, &own))
            {
                filed.lock().file(&notification);
            }
            listener(&notification);
        };
        let session = Session::new(terms.paths.clone(), hello, WhenAway::Insist, hear);
        let desk = Self { terms, agent, session, books, claims_under_way: RwLock::new(()) };
        desk.terms.assignment.iter().for_each(|assignment| assignment.take_up(&desk));
        desk
    }

    /// Runs a tool. `request` is the host's id for the call. Messages ride on an error too.
    pub fn answer(&self, request: &Text, call: Request) -> Result<Reply, String> {
        let named = call.task().cloned();
        self.renew_claims();
        let result = match call {
            Request::Write(write) => self.write_plan(write),
            Request::Create(create) => self.create(create),
            Request::List(list) => self.list(list),
            Request::Get(get) => self.get(get),
            Request::Update(update) => self.update(update),
            Request::Claim(claim) => self.claim(request, claim),
            Request::Release(release) => self.release(release),
            Request::Delete(delete) => self.delete(delete),
        };
        let is_wanted = self.books.lock().requests.remove(request).is_some();
        if !is_wanted {
            return Err("The call was cancelled.".into());
        }
        let with_mail = |text: &str, task: Option<&Text>| {
            format!("{}{}", model::split(text, BODY_CHARS).0, self.mail_with_reply(task))
        };
        match result {
            Ok(reply) => Ok(Reply { text: with_mail(&reply.text, reply.task.as_ref()), ..reply }),
            Err(error) => Err(with_mail(&explain(&error, &self.terms), named.as_ref())),
        }
    }

    pub fn close(&self) {
        self.session.hurry();
        // A claim that is under way may yet be granted.
        let _no_claim = self.claims_under_way.write();
        self.give_back(|_| true, "its agent closed");
    }

    pub fn read<M: Method>(&self, params: &M) -> Result<M::Reply> {
        self.session.call(&on(&self.terms.list), params)
    }

    pub fn change<M: Method>(&self, params: &M) -> Result<M::Reply> {
        self.session.call(&once_on(&self.terms.list), params)
    }

    /// Makes the edits as one.
    pub fn change_all(&self, edits: Vec<Edit>, expected_revision: Option<u64>) -> Result<Edited> {
        self.change(&Batch { edits, expected_revision, ..Batch::default() })
    }

    /// That of an empty list, if it has not been made.
    pub fn describe(&self) -> Result<Description> {
        match self.read(&Describe { at: None }) {
            Err(Error { kind: ErrorKind::NotFound, .. }) => Ok(Description::default()),
            described => described,
        }
    }

    pub fn task(&self, name: &Text) -> Result<TaskView> {
        Ok(*self.got(name)?.task)
    }

    pub fn got(&self, name: &Text) -> Result<Got> {
        self.read(&Get { task: name.clone(), at: None })
    }

    pub fn run_of(&self, task: &str) -> Option<Text> {
        let books = self.books.lock();
        books.holdings.iter().find(|holding| holding.task == task).map(|held| held.run.clone())
    }

    pub fn row(&self, task: &TaskView) -> String {
        model::row(task, task.state.owner.is_some() && self.run_of(&task.spec.id).is_some())
    }

    pub fn reply(&self, text: String, task: Option<&Text>, details: impl Fn() -> Value) -> Reply {
        Reply { text, details: self.terms.bridged.then(details), task: task.cloned() }
    }

    /// The run is over, and its holder knows.
    pub fn let_go(&self, run: &Text) {
        self.session.let_go(run);
        self.books.lock().remove_holding(run);
    }

    /// Gives tasks back as a release, which counts as no failure. An assigned one is not ours to give.
    pub fn give_back(&self, chosen: impl Fn(&Holding) -> bool, reason: &str) {
        let is_given = |holding: &mut Holding| self.terms.assignment.is_none() && chosen(holding);
        let holdings: Vec<Holding> = self.books.lock().holdings.extract_if(.., is_given).collect();
        let release = |Holding { task, run, .. }: &Holding| {
            self.books.lock().forward_mail(task);
            let (task, run, reason) = (task.clone(), Some(run.clone()), Some(reason.into()));
            let release = Release(Transition { task, run, reason, ..Transition::default() });
            self.session.send(&on(&self.terms.list), &release)
        };
        // If one fails, its run has ended already or is about to.
        holdings
            .iter()
            .map(release)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|call| _ = call.wait());
        holdings.iter().for_each(|holding| self.session.let_go(&holding.run));
    }
}

/// The daemon's hints speak of runs and commands. A model has tools.
pub fn explain(error: &Error, terms: &Terms) -> String {
    let scope_hint = error.needs.map(|needs| scope_hint(needs, terms));
    let hint = match error.kind {
        _ if let Some(hint) = &scope_hint => hint,
        ErrorKind::RunRequired => {
            "That task is not yours: leave it as it is, and in the plan. todo_claim gives you your own."
        }
        ErrorKind::StaleRun => "The task is no longer yours: stop working on it.",
        ErrorKind::NotFound if error.message.starts_with("there is no list") => NO_PLAN,
        ErrorKind::NotFound => "Check it against todo_list.",
        _ if ["`force`", "detach`"].iter().any(|name| error.hint.contains(name)) => {
            "Leave that as it is, or ask the user."
        }
        _ => &error.hint,
    };
    let message = unbatched(&error.message);
    let hint = hint.replace("`title`", "`subject`").replace("`next_cursor`", "cursor");
    format!("Error: {}.\n{hint}", model::split(&message, BODY_CHARS / 2).0)
}

fn scope_hint(needs: Permission, terms: &Terms) -> String {
    let ask = |grant| {
        format!("Ask the user, who can do it, or start this server with `--allow {grant}`.")
    };
    match (needs, &terms.assignment) {
        (Permission::Unscoped, _) | (Permission::OtherTasks, None) => {
            "Ask the user to do it.".into()
        }
        (Permission::Approve, None) => ask("approve"),
        (Permission::Force, None) => ask("force"),
        (_, Some(Assignment { task, .. })) => format!(
            "You were started for {task}: report on it with todo_update. Add any further work with todo_create."
        ),
    }
}
