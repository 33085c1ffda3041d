//! `write_todo` and `todo_create`.

use std::collections::{HashMap, HashSet, VecDeque};

use itertools::Itertools;
use serde_json::{Map, Value, json};
use tasklane_client::find_all;
use tasklane_core::model::{Phase, Spec, Status};
use tasklane_core::protocol::{
    self, Add, Clear, Configure, Description, Edit, Edited, Find, NewTask, Release, Reopen,
    Replace, TaskView, Transition, Update,
};
use tasklane_core::{Error, Result, Text, Texts};

use super::desk::{Desk, Reply};
use super::reading::heading;
use super::tools::{self, Item};
use crate::options::patch;
use crate::words;

/// What must be done before a new plan can take the place of the old.
#[derive(Default)]
struct Way {
    edits: Vec<Edit>,
    /// Our runs that end.
    released: Vec<Text>,
    /// The open tasks that go.
    dropped: Vec<Text>,
}

impl Desk {
    pub(super) fn write_plan(&self, write: tools::Write) -> Result<Reply> {
        let list = self.describe()?;
        let own = if list.counts.open() > 0 { self.own_tasks()? } else { Vec::new() };
        let others_open = list.counts.open() - own.iter().filter(|task| is_open(task)).count();
        // An assigned server can write no plan at all, as the daemon will say.
        if others_open > 0 && !own.iter().any(is_open) && self.terms.assignment.is_none() {
            return Err(Error::conflict(
                format!(
                    "the list has {} from outside any plan of yours",
                    words::count(others_open, "open task")
                ),
                "Look at them with todo_list, and add your own with todo_create. If they are left over, \
                 ask the user to run `tasklane clear`.",
            ));
        }
        let mut tasks = new_tasks(&write.items, Some(self.source()))?;
        let Way { mut edits, released, dropped } = self.make_way(&own, &write.items, &mut tasks)?;
        // Whether the plan is finished was decided by a reading that must still hold.
        let expected_revision = own.is_empty().then_some(list.revision);
        if own.is_empty() && list.revision > 0 {
            edits.push(Edit::Clear(Clear::default()));
        }

        let phases = write.phases.map(|names| {
            let earlier = [None].into_iter().chain(names.iter().cloned().map(Some));
            let phase = |(name, earlier)| Phase { name, after: Texts::from_iter(earlier) };
            names.iter().cloned().zip(earlier).map(phase).collect()
        });
        let goal = (others_open == 0).then_some(write.global_direction);
        let source = Some(self.source());
        edits.push(Edit::Replace(Replace { tasks, goal, phases, source, ..Replace::default() }));
        self.change_all(edits, expected_revision)?;
        released.iter().for_each(|run| self.let_go(run));
        self.books.lock().has_plan = true;
        self.describe_plan(format!(
            "Recorded the plan.{}",
            words::did("\nRemoved, as it leaves them out:", &dropped, "")
        ))
    }

    /// Pairs the tasks of the old plan with the new one's, by id or else by title.
    fn make_way(&self, own: &[TaskView], items: &[Item], tasks: &mut [NewTask]) -> Result<Way> {
        let (mut way, mut gone) = (Way::default(), HashSet::new());
        let (mut by_id, mut by_title) = (HashMap::new(), HashMap::<_, VecDeque<_>>::new());
        for (index, item) in items.iter().enumerate() {
            match item.id.as_deref().unwrap_or_default().trim() {
                "" => by_title.entry(item.subject.trim()).or_default().push_back(index),
                id => _ = by_id.insert(id, index),
            }
        }
        for old in own {
            let namesake = || by_title.get_mut(&*old.spec.title)?.pop_front();
            let successor = by_id.remove(&*old.spec.id).or_else(namesake);
            let same = successor.filter(|&index| items[index].subject.trim() == old.spec.title);
            if let Some(index) = same {
                tasks[index] = new_task(&items[index], &old.spec)?;
                tasks[index].spec.id = old.spec.id.clone();
                continue;
            }
            // Other work under the same id keeps the ties that others have to it, and nothing else.
            let (task, run) = (old.spec.id.clone(), self.run_of(&old.spec.id));
            let afresh =
                Transition { task: task.clone(), run: run.clone(), ..Transition::default() };
            if successor.is_some() && old.state.status != Status::OnHold {
                let patch = Map::from_iter(
                    ["summary", "evidence", "notes"].map(|field| (field.into(), Value::Null)),
                );
                way.edits.extend([
                    Edit::Reopen(Reopen(afresh)),
                    Edit::Update(Update { task, patch, ..Update::default() }),
                ]);
            } else if successor.is_none() {
                way.edits.extend(run.is_some().then_some(Edit::Release(Release(afresh))));
                way.dropped.extend(is_open(old).then_some(task));
                gone.insert(&old.spec.id);
            }
            way.released.extend(run);
        }
        for (task, _) in tasks.iter_mut().zip(items).filter(|(_, item)| item.parent.is_none()) {
            task.spec.parent.take_if(|parent| gone.contains(parent));
        }
        Ok(way)
    }

    pub(super) fn create(&self, create: tools::Create) -> Result<Reply> {
        let list = self.describe()?;
        // What it adds to another's plan is not a plan of its own, which its next would replace.
        let is_own = self.books.lock().has_plan || list.counts.open() == 0;
        let mut edits = vec![Edit::Add(Add {
            tasks: new_tasks(&create.items, is_own.then(|| self.source()))?,
        })];
        // The plan that an assigned task belongs to is another's, and so is its goal.
        let lacks_goal = list.settings.goal.is_none() && self.terms.assignment.is_none();
        if let Some(goal) = create.global_direction.filter(|_| lacks_goal) {
            let patch = patch(json!({ "goal": goal }));
            edits.push(Edit::Configure(Configure { patch, expected_revision: None }));
        }
        let Edited { ids, .. } = self.change_all(edits, None)?;
        self.books.lock().has_plan |= is_own;
        self.describe_plan(format!("Added {}.", words::some(&ids)))
    }

    /// What the tasks of this agent's plan have as their `source`. Pi names its agent for a session,
    /// which may be resumed. Any other name that is given may be shared.
    fn source(&self) -> Text {
        let author = if self.terms.bridged { &self.agent } else { &self.terms.tag };
        format!("{}{author}", words::model::AGENT_SOURCE).into()
    }

    fn own_tasks(&self) -> Result<Vec<TaskView>> {
        let find = Find { source: Some(self.source()), blockers: Some(0), ..Find::default() };
        Ok(find_all(find, |find| self.read(find))?.0)
    }

    fn describe_plan(&self, done: String) -> Result<Reply> {
        let list = self.describe()?;
        let (roles, limit) = (Some(self.terms.roles.clone()), Some(10));
        let ready = self.read(&Find { ready: Some(true), roles, limit, ..Find::default() })?.tasks;
        let ready: Vec<Text> = ready.iter().map(|task| task.spec.id.clone()).collect();
        let unapproved = (list.counts.of(Status::AwaitingApproval) > 0)
            .then_some("Ask the user to run `tasklane approve ID` for those that await approval.");
        let lines = [done, heading(&list), words::did("Ready:", &ready, "")];
        let mut lines =
            lines.iter().map(String::as_str).chain(unapproved).filter(|line| !line.is_empty());
        Ok(self.reply(lines.join("\n"), None, || self.plan_details(&list)))
    }

    pub(super) fn plan_details(&self, list: &Description) -> Value {
        json!({ "list_id": self.terms.list, "revision": list.revision, "task_count": list.counts.total() })
    }
}

fn new_tasks(items: &[Item], source: Option<Text>) -> Result<Vec<NewTask>> {
    if items.is_empty() {
        return Err(Error::invalid("`items` is empty", "Give at least one task."));
    }
    let base = Spec { source, ..Spec::default() };
    items.iter().map(|item| new_task(item, &base)).collect()
}

/// What the item leaves unsaid is as in `base`, where a person may have set it.
fn new_task(item: &Item, base: &Spec) -> Result<NewTask> {
    // Left out, the dependencies are kept by the daemon, less those that leave the plan.
    let mut fields = json!(Spec { depends_on: Texts::new(), ..base.clone() });
    json_patch::merge(&mut fields, &json!(item));
    let mut task: NewTask = protocol::parse(fields)?;
    // Some models pass `false` for all that they do not use.
    task.spec.needs_approval |= base.needs_approval;
    Ok(task)
}

fn is_open(task: &TaskView) -> bool {
    task.state.status.is_open()
}
