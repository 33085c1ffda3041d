//! Groups of options that several commands share.

use std::time::Duration;

use serde_json::{Map, Value, json};
use tasklane_core::protocol::{Edited, Get, Method, Transition};
use tasklane_core::{Error, ErrorKind, Text};

use crate::context::Context;
use crate::exit::{Exit, Result};
use crate::held;

/// A task, and the run by which the caller holds it.
#[derive(clap::Args)]
pub struct Holding {
    /// An id or an exact title [default: $TASKLANE_TASK, or the task that you claimed]
    pub task: Option<Text>,
    /// The run that the claim returned [default: $TASKLANE_RUN]
    #[arg(long)]
    pub run: Option<Text>,
}

impl Holding {
    /// Runs a command with the task and its run, filled in from wherever they are known.
    /// `ends` says that the run is over once the command succeeds.
    pub fn with<T>(
        self,
        context: &mut Context,
        ends: bool,
        command: impl FnOnce(&mut Context, Text, Option<Text>) -> Result<T>,
    ) -> Result<T> {
        let (own_task, mut claims) = (variable("TASKLANE_TASK"), held::all(context));
        let only_claim =
            claims.first().filter(|_| claims.len() == 1).map(|claim| claim.task.clone());
        let task = self.task.or(own_task.clone()).or(only_claim);
        let task = task.ok_or_else(|| {
            let hint =
                "Give its id or its title. A script that has claimed it also passes the `run`.";
            Exit::usage("no task is named", hint)
        })?;
        let task = match &own_task {
            Some(own) if *own != task && id_of(context, &task).as_ref() == Some(own) => own.clone(),
            _ => task,
        };
        let own_run = variable("TASKLANE_RUN").filter(|_| own_task.is_none_or(|own| own == task));
        claims.retain(|claim| claim.task == task || claim.title == task);
        let remembered = claims.pop().map(|claim| claim.run);
        let run = self.run.or(own_run).or(remembered.clone());

        let result = command(context, task, run.clone());
        let is_over = match &result {
            Ok(_) => ends,
            Err(exit) => matches!(exit, Exit::Refused(Error { kind: ErrorKind::StaleRun, .. })),
        };
        remembered
            .iter()
            .filter(|_| is_over && run == remembered)
            .for_each(|run| held::forget(context, run));
        result
    }
}

/// If the name is no task's, the command that it is for says so.
fn id_of(context: &mut Context, name: &Text) -> Option<Text> {
    let got = context.fetch(&Get { task: name.clone(), at: None }).ok()?;
    Some(got.task.spec.id.clone())
}

#[derive(clap::Args)]
pub struct Ending {
    #[command(flatten)]
    holding: Holding,
    /// Why, for the log and for whoever has the task next
    #[arg(long, short = 'm')]
    reason: Option<Text>,
    /// End someone else's attempt
    #[arg(long)]
    force: bool,
}

impl Ending {
    /// Names the caller's own task instead, if that reviews the one which is named.
    pub fn prefer_own_review(&mut self, context: &mut Context) {
        let Some(own) = variable("TASKLANE_TASK") else { return };
        let Some(named) = self.holding.task.as_ref().and_then(|name| id_of(context, name)) else {
            return;
        };
        let got = context.fetch(&Get { task: own.clone(), at: None });
        if got.is_ok_and(|got| got.task.spec.reviews == Some(named)) {
            self.holding.task = Some(own);
        }
    }

    pub fn send<M: Method<Reply = Edited>>(
        self,
        context: &mut Context,
        method: fn(Transition) -> M,
    ) -> Result {
        let Self { holding, reason, force } = self;
        holding.with(context, true, |context, task, run| {
            let transition = Transition { task, run, force, reason, ..Transition::default() };
            context.edit(&method(transition), crate::words::new_status).map(drop)
        })
    }
}

/// A task, or every task of a phase.
#[derive(clap::Args)]
pub struct Target {
    #[command(flatten)]
    holding: Holding,
    /// Every task of this phase
    #[arg(long, conflicts_with = "task")]
    phase: Option<Text>,
    /// End someone else's attempt, or insist where a person must
    #[arg(long)]
    force: bool,
}

pub struct Chosen {
    pub task: Option<Text>,
    pub phase: Option<Text>,
    pub run: Option<Text>,
    pub force: bool,
}

impl Target {
    pub fn with(
        self,
        context: &mut Context,
        command: impl FnOnce(&mut Context, Chosen) -> Result,
    ) -> Result {
        let Self { holding, phase, force } = self;
        match phase {
            Some(_) => command(context, Chosen { task: None, phase, run: holding.run, force }),
            None => holding.with(context, true, |context, task, run| {
                command(context, Chosen { task: Some(task), phase, run, force })
            }),
        }
    }
}

/// What `add` sets and `edit` changes. An empty value clears a field.
#[derive(clap::Args, serde::Serialize)]
#[command(next_help_heading = "Fields")]
pub struct Fields {
    /// What is to be done, at length
    #[arg(long, short)]
    description: Option<Text>,
    /// A task that must be finished first
    #[arg(long, value_name = "TASK")]
    #[serde(rename = "depends_on")]
    after: Vec<Text>,
    /// The phase, which is made if need be
    #[arg(long)]
    phase: Option<Text>,
    /// The task of which this is a subtask
    #[arg(long, value_name = "TASK")]
    parent: Option<Text>,
    /// Only gather subtasks, and never be claimed
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    group: Option<bool>,
    /// Higher goes first
    #[arg(long, short, allow_negative_numbers = true)]
    priority: Option<i64>,
    /// Only a worker with this role is given the task
    #[arg(long)]
    role: Option<Text>,
    /// A label that claims and `list` can ask for
    #[arg(long = "label", value_name = "LABEL", value_delimiter = ',')]
    labels: Vec<Text>,
    /// A file, directory or glob that no other running task may touch
    #[arg(long = "path", value_name = "PATH")]
    paths: Vec<Text>,
    /// A counted resource that the task holds while it runs
    #[arg(long = "resource", value_name = "NAME", value_delimiter = ',')]
    resources: Vec<Text>,
    /// Wait for a person's approval
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    needs_approval: Option<bool>,
    /// The task that this one reviews
    #[arg(long, value_name = "TASK")]
    reviews: Option<Text>,
    /// One step of the work
    #[arg(long = "step", value_name = "TEXT")]
    steps: Vec<Text>,
    /// Something that must hold when it is done
    #[arg(long = "criterion", value_name = "TEXT")]
    acceptance_criteria: Vec<Text>,
    /// A tool that the worker may use
    #[arg(long = "tool", value_name = "TOOL")]
    allowed_tools: Vec<Text>,
    /// The title as something under way
    #[arg(long, value_name = "TEXT")]
    active_form: Option<Text>,
    /// Working notes, which the next attempt is given
    #[arg(long, value_name = "TEXT")]
    notes: Option<Text>,
    /// The result
    #[arg(long, value_name = "TEXT")]
    summary: Option<Text>,
    /// Proof of the result
    #[arg(long, value_name = "TEXT")]
    evidence: Vec<Text>,
    /// The agent session that the task belongs to
    #[arg(long, value_name = "ID")]
    session: Option<Text>,
    /// A JSON object, merged into what is there
    #[arg(long, value_name = "JSON", value_parser = parse_object)]
    metadata: Option<Map<String, Value>>,
}

impl Fields {
    pub fn into_patch(mut self) -> Map<String, Value> {
        self.after = self.after.iter().flat_map(|names| split_ids(names)).collect();
        let mut patch = patch(json!(self));
        patch
            .values_mut()
            .filter_map(Value::as_array_mut)
            .for_each(|items| items.retain(|item| item != ""));
        patch
    }
}

fn parse_object(text: &str) -> std::result::Result<Map<String, Value>, String> {
    serde_json::from_str(text).map_err(|error| format!(r#"write it as in {{"key": 1}} ({error})"#))
}

/// `T1,T2` is two tasks, but a title may have a comma in it.
pub fn split_ids(names: &str) -> Vec<Text> {
    if names.contains(' ') {
        vec![names.into()]
    } else {
        names.split(',').map(Text::from).collect()
    }
}

/// The fields of an object whose options were given.
pub fn patch(options: Value) -> Map<String, Value> {
    let Value::Object(mut fields) = options else { return Map::new() };
    fields.retain(|_, value| !value.is_null() && *value != json!([]));
    fields
}

/// An empty variable counts as one that is not set.
pub fn variable(name: &str) -> Option<Text> {
    std::env::var(name).ok().filter(|value| !value.is_empty()).map(Text::from)
}

pub fn at_least_one<T: std::str::FromStr>(text: &str) -> std::result::Result<T, &'static str> {
    text.parse().map_err(|_| "it must be a whole number, and at least 1")
}

pub fn parse_duration(text: &str) -> std::result::Result<Duration, String> {
    humantime::parse_duration(text)
        .map_err(|_| format!("`{text}` is not a duration; write it as in 500ms, 15s or 2h"))
}

pub fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
