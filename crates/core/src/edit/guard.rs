//! A batch with a `guard`, like a scope without `approve`, may not get round a task that is a
//! person's to decide. To go on without one is as good as to approve it. This looks at the
//! outcome, so that any harmless edit passes.

use foldhash::HashSet;

use crate::list::{Key, Shelf};
use crate::model::{Status, Task};
use crate::protocol::Edit;
use crate::{Error, List, Permission, Result, Text, limits};

/// The fields that say what a task waits for, and whose it is.
const TIES: [&str; 7] =
    ["depends_on", "phase", "parent", "group", "reviews", "role", "needs_approval"];

pub(super) struct Guard {
    /// Those that only a person has.
    roles: Vec<Text>,
    /// Each with the tasks that it blocked directly.
    undecided: Vec<(Key, Vec<Key>)>,
}

impl Guard {
    /// `None` if the edits cannot get round anything, which keeps it off the path of a completion.
    pub fn before(list: &List, edits: &[Edit], roles: Vec<Text>) -> Result<Option<Self>> {
        limits::check("`guard`", roles.len(), limits::ENTRIES, "entries")?;
        if !edits.iter().any(may_free) {
            return Ok(None);
        }
        // A new plan is how a rejection is answered.
        let is_new_plan = edits.iter().any(|edit| matches!(edit, Edit::Replace(_)));
        let stopped = Shelf::STOPPED.into_iter().flat_map(|shelf| list.shelf(shelf));
        let (mut undecided, mut ties) = (Vec::new(), 0);
        for key in stopped.chain(roles.iter().flat_map(|role| list.role_tasks(role))) {
            let is_answered = is_new_plan && list.status(key) == Status::Rejected;
            if is_undecided(&list[key], &roles) && !is_answered {
                let blocked: Vec<Key> = list
                    .held_up_by(key, false)
                    .filter(|&other| list.status(other).is_open())
                    .collect();
                ties += blocked.len();
                limits::check("what waits for people", ties, limits::PLAN_TIES, "ties")?;
                undecided.push((key, blocked));
            }
        }
        Ok(Some(Self { roles, undecided }))
    }

    pub fn check(self, list: &List) -> Result<()> {
        for (awaited, blocked) in self.undecided {
            let id = list.id(awaited);
            match list.get(awaited) {
                Some(task) if task.state.status == Status::Completed => continue,
                Some(task) if is_undecided(task, &self.roles) => {}
                _ => return Err(refusal(format!("do away with {id}"))),
            }
            let is_wanted = |key: &Key| {
                list.get(*key).is_some_and(|task| task.state.status != Status::Abandoned)
            };
            let mut freed: HashSet<Key> = blocked.into_iter().filter(is_wanted).collect();
            let mut still_blocked = list.held_up_by(awaited, true);
            while !freed.is_empty()
                && let Some(key) = still_blocked.next()
            {
                freed.remove(&key);
            }
            if let Some(&key) = freed.iter().min() {
                return Err(refusal(format!("let {} go on without {id}", list.id(key))));
            }
        }
        Ok(())
    }
}

fn is_undecided(task: &Task, roles: &[Text]) -> bool {
    let is_persons = task.spec.role.as_ref().is_some_and(|role| roles.contains(role));
    (is_persons || task.needs_decision()) && !task.state.status.frees_dependents()
}

fn may_free(edit: &Edit) -> bool {
    use Edit::*;
    match edit {
        Update(update) => TIES.iter().any(|tie| update.patch.contains_key(*tie)),
        Add(_) | Complete(_) | Fail(_) | Release(_) | Hold(_) | Propose(_) | Record(_) => false,
        SendMessage(_) | AckMessages(_) | CancelMessages(_) => false,
        _ => true,
    }
}

fn refusal(what: String) -> Error {
    let message = format!("this would {what}, which is a person's to decide");
    Error::denied(Permission::Approve, message)
}
