//! The tasks that a run cannot get any further with, and what a person can do about each.

use itertools::Itertools;
use serde::Serialize;
use tasklane_core::Text;
use tasklane_core::model::{Attempt, Cause, Status};
use tasklane_core::protocol::{Find, Get, TaskView};
use tasklane_runner::Options;

use super::tally::knows_where_work_is;
use crate::context::Context;
use crate::exit::{Result, if_there};
use crate::words::{self, Address, FAINT};

/// Of each kind.
const TASKS_MAX: usize = 200;

#[derive(Serialize)]
pub struct Need {
    pub task: Text,
    pub reason: String,
    /// What a person might run.
    commands: Vec<String>,
}

/// What is held, what awaits approval, and what is ready for a role that this runner lacks.
pub fn needy_tasks(context: &mut Context, options: &Options) -> Result<Vec<TaskView>> {
    let find = Find { blockers: Some(0), ..Find::default() };
    let parked = Find { status: vec![Status::OnHold, Status::AwaitingApproval], ..find.clone() };
    let (mut tasks, _) = context.find(parked, TASKS_MAX)?;
    let (ready, _) = context.find(Find { ready: Some(true), ..find }, TASKS_MAX)?;
    let is_for_others = |task: &TaskView| {
        task.spec.role.as_ref().is_some_and(|role| !options.roles.contains_key(role))
    };
    tasks.extend(ready.into_iter().filter(is_for_others));
    Ok(tasks)
}

impl Need {
    pub fn of(context: &mut Context, task: &TaskView) -> Result<Self> {
        let TaskView { spec, state, .. } = task;
        let id = &spec.id;
        let mut records = Vec::new();
        if state.attempt > 0 {
            let got = if_there(context.fetch(&Get { task: id.clone(), at: None }))?;
            records = got.map(|got| got.attempts).unwrap_or_default();
        }
        let why = state.hold_reason.as_ref().map(|why| format!(": {why}"));
        let mut reason = match state.status {
            Status::OnHold => format!("{id} is on hold{}", why.unwrap_or_default()),
            Status::AwaitingApproval => {
                format!("{id} awaits approval{}", why.unwrap_or(format!(": {}", spec.title)))
            }
            _ => format!(
                "{id} is for the role {}: {}",
                spec.role.as_deref().unwrap_or_default(),
                spec.title
            ),
        };
        let kept = records
            .iter()
            .rfind(|record| knows_where_work_is(record))
            .into_iter()
            .flat_map(|record| &record.details.kept)
            .map(words::attempt::kept)
            .join(" and ");
        if !kept.is_empty() {
            reason += &format!("\nIts work so far is {kept}");
        }
        // This may be read in another shell, which has none of the run's variables.
        let host = context.paths.remote.as_ref().map(|remote| &*remote.host);
        let address = Address::new(context.is_list_named.then_some(&context.list), host);
        let commands = commands(task, records.last()).into_iter();
        let commands =
            commands.map(|command| address.after(&format!("tasklane {command}"))).collect();
        Ok(Self { task: id.clone(), reason, commands })
    }

    pub fn describe(&self) -> String {
        let commands =
            self.commands.iter().map(|command| format!("\n    {FAINT}${FAINT:#} {command}"));
        format!("  {}{}", words::block(&self.reason, 4), commands.format(""))
    }
}

fn commands(task: &TaskView, last: Option<&Attempt>) -> Vec<String> {
    let id = &task.spec.id;
    let has_log = last.is_some_and(|record| record.details.log.is_some());
    match (task.state.status, last.and_then(|record| record.details.cause)) {
        (Status::OnHold, Some(Cause::Question)) => vec![format!("reopen {id} -m 'YOUR ANSWER'")],
        (Status::OnHold, Some(Cause::CannotLand)) => vec![format!("reopen {id} -m 'WHAT TO DO'")],
        (Status::OnHold, _) if has_log => vec![format!("logs {id}"), format!("reopen {id}")],
        (Status::OnHold, _) => vec![format!("reopen {id}")],
        (Status::AwaitingApproval, Some(Cause::NeedsApproval)) => {
            vec![format!("approve {id}"), format!("reopen {id} -m 'WHAT TO DO INSTEAD'")]
        }
        (Status::AwaitingApproval, _) => vec![format!("approve {id}")],
        _ => vec![format!("claim {id}")],
    }
}
