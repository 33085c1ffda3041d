//! `write_todo` and `todo_create`.

use itertools::Itertools;
use serde_json::json;
use tasklane_core::model::{Phase, Spec, Status};
use tasklane_core::protocol::{
    Add, Batch, Clear, Configure, Description, Edit, Edited, Find, NewTask, Release, Remove,
    Replace, TaskView, Transition,
};
use tasklane_core::{Error, Result, Text, limits};

use super::desk::{Desk, Reply};
use super::reading::heading;
use super::tools::{self, Item};
use crate::options::patch;
use crate::words;

impl Desk {
    pub(super) fn write_plan(&self, write: tools::Write) -> Result<Reply> {
        self.check_in_scope(None)?;
        let (tasks, list) = (self.new_tasks(write.items)?, self.describe()?);
        let own = if list.counts.open() > 0 { self.own_tasks()? } else { Vec::new() };
        let others_open = list.counts.open() - own.iter().filter(|task| is_open(task)).count();
        if others_open > 0 && !own.iter().any(is_open) {
            return Err(Error::conflict(
                format!(
                    "the list has {} that you did not write",
                    words::count(others_open, "open task")
                ),
                "Look at them with todo_list, and add your own with todo_create.",
            ));
        }
        let (mut edits, released) = self.make_way(&own, &tasks);
        // Whether the plan is finished, or all ours, was decided by a reading that must still hold.
        let expected_revision = own.is_empty().then_some(list.revision);
        if own.is_empty() && list.revision > 0 {
            edits.push(Edit::Clear(Clear::default()));
        }
        let phases = write.phases.map(|names| {
            let earlier = [None].into_iter().chain(names.iter().cloned().map(Some));
            let phase = |(name, earlier)| Phase { name, after: Vec::from_iter(earlier) };
            names.iter().cloned().zip(earlier).map(phase).collect()
        });
        let goal = (others_open == 0).then_some(write.global_direction);
        let source = Some(self.source());
        edits.push(Edit::Replace(Replace { tasks, goal, phases, source, ..Replace::default() }));
        self.change(&Batch { edits, expected_revision, dry_run: false })?;
        released.iter().for_each(|run| self.let_go(run));
        self.describe_plan("Recorded the plan.".into())
    }

    /// An id that the new plan gives to other work must not bring its status along, and a task that
    /// we hold cannot go while we do. Also returns the runs that end.
    fn make_way(&self, own: &[TaskView], tasks: &[NewTask]) -> (Vec<Edit>, Vec<Text>) {
        let by_id = tasks.iter().into_group_map_by(|task| task.spec.id.trim());
        let unnamed: Vec<&str> =
            by_id.get("").into_iter().flatten().map(|t| t.spec.title.trim()).collect();
        let (mut edits, mut released) = (Vec::new(), Vec::new());
        for TaskView { spec, .. } in own {
            let successor = by_id.get(&*spec.id).map(|same| same[0].spec.title.trim());
            if successor.map_or(unnamed.contains(&&*spec.title), |title| title == spec.title) {
                continue;
            }
            let (task, run) = (spec.id.clone(), self.run_of(&spec.id));
            released.extend(run.clone());
            if successor.is_some() {
                edits.push(Edit::Remove(Remove {
                    task: Some(task),
                    run,
                    detach: true,
                    ..Remove::default()
                }));
            } else if run.is_some() {
                edits.push(Edit::Release(Release(Transition {
                    task,
                    run,
                    ..Transition::default()
                })));
            }
        }
        (edits, released)
    }

    pub(super) fn create(&self, create: tools::Create) -> Result<Reply> {
        let mut edits = vec![Edit::Add(Add { tasks: self.new_tasks(create.items)? })];
        if let Some(goal) = create.global_direction
            && self.describe()?.settings.goal.is_none()
        {
            let patch = patch(json!({ "goal": goal }));
            edits.push(Edit::Configure(Configure { patch, expected_revision: None }));
        }
        let Edited { ids, .. } = self.change(&Batch { edits, ..Batch::default() })?;
        self.describe_plan(format!("Added {}.", words::some(&ids)))
    }

    /// What this agent's tasks have as their `source`.
    fn source(&self) -> Text {
        format!("{}{}", words::model::AGENT_SOURCE, self.agent).into()
    }

    fn own_tasks(&self) -> Result<Vec<TaskView>> {
        let (source, limit) = (Some(self.source()), Some(limits::PAGE));
        let (mut find, mut tasks) =
            (Find { source, limit, blockers: Some(0), ..Find::default() }, Vec::new());
        loop {
            let page = self.read(&find)?;
            tasks.extend(page.tasks);
            let Some(cursor) = page.next_cursor else { return Ok(tasks) };
            find.cursor = Some(cursor);
        }
    }

    fn new_tasks(&self, items: Vec<Item>) -> Result<Vec<NewTask>> {
        if items.is_empty() {
            return Err(Error::invalid("`items` is empty", "Give at least one task."));
        }
        let new_task = |item: Item| {
            let spec = Spec {
                id: item.id.unwrap_or_default(),
                title: item.subject,
                description: item.description,
                active_form: item.active_form,
                acceptance_criteria: item.acceptance_criteria.unwrap_or_default(),
                steps: item.steps.unwrap_or_default(),
                paths: item.paths.unwrap_or_default(),
                phase: item.phase,
                parent: item.parent,
                priority: item.priority.unwrap_or(0),
                labels: item.labels.unwrap_or_default(),
                role: item.role,
                needs_approval: item.needs_approval.unwrap_or(false),
                source: Some(self.source()),
                ..Spec::default()
            };
            let depends_on = Some(item.depends_on.unwrap_or_default());
            NewTask { spec: spec.into(), depends_on, ..NewTask::default() }
        };
        Ok(items.into_iter().map(new_task).collect())
    }

    fn describe_plan(&self, done: String) -> Result<Reply> {
        let list = self.describe()?;
        let ready =
            self.read(&Find { ready: Some(true), limit: Some(11), ..Find::default() })?.tasks;
        let ready: Vec<Text> = ready.iter().take(10).map(|task| task.spec.id.clone()).collect();
        let unapproved = (list.counts.of(Status::AwaitingApproval) > 0)
            .then_some("Ask the user to run `tasklane approve ID` for those that await approval.");
        let lines = [done, heading(&list), words::did("Ready:", &ready, "")];
        let mut lines =
            lines.iter().map(String::as_str).chain(unapproved).filter(|line| !line.is_empty());
        Ok(self.reply(lines.join("\n"), None, || self.plan_details(&list)))
    }

    pub(super) fn plan_details(&self, list: &Description) -> serde_json::Value {
        json!({ "list_id": self.terms.list, "revision": list.revision, "task_count": list.counts.total() })
    }
}

fn is_open(task: &TaskView) -> bool {
    task.state.status.is_open()
}
