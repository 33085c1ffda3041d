//! What a person can do to the list and the branch. Each call says whether the daemon took it.

use serde_json::{Value, json};
use tasklane_core::protocol::{Edit, Hello};

use crate::git::{Patch, PatchKind};
use crate::world::World;

impl World {
    pub fn add_tasks(&mut self, tasks: Value) -> bool {
        self.act("add", "task.add", json!({ "tasks": tasks }))
    }

    pub fn set_phases(&mut self, phases: Value) -> bool {
        self.act("configure", "list.configure", json!({ "phases": phases }))
    }

    pub fn hold(&mut self, task: &str) -> bool {
        self.act("hold", "task.hold", json!({ "task": task, "force": true }))
    }

    pub fn drop_task(&mut self, task: &str) -> bool {
        self.act("drop", "task.drop", json!({ "task": task, "force": true }))
    }

    pub fn reopen(&mut self, task: &str, message: Option<&str>) -> bool {
        self.act("reopen", "task.reopen", json!({ "task": task, "force": true, "reason": message }))
    }

    pub fn force(&mut self, task: &str) -> bool {
        self.act("force", "task.complete", json!({ "task": task, "force": true }))
    }

    pub fn steer(&mut self, task: &str, text: &str) -> bool {
        self.checker.on_steered(task);
        self.act("steer", "message.send", json!({ "task": task, "text": text }))
    }

    /// The person reads the diff of the last proposal, and approves that.
    pub fn approve(&mut self, task: &str) -> bool {
        let diff =
            self.task(task).attempts.into_iter().rev().find_map(|record| record.details.diff);
        let is_taken = self.act("approve", "task.decide", json!({ "task": task, "approve": true }));
        if let Some(diff) = diff.filter(|_| is_taken) {
            self.checker.on_approved(diff);
        }
        is_taken
    }

    /// It takes no lock, as git at a terminal knows of none.
    pub fn commit_by_hand(&mut self, kind: PatchKind) {
        self.env.count("person: commit by hand");
        self.repository.commit_by_hand(Patch { id: self.env.number(), kind });
    }

    fn act(&mut self, name: &str, method: &str, params: Value) -> bool {
        let edit: Edit = serde_json::from_value(json!({ "method": method, "params": params }))
            .expect("the request is well formed");
        let hello = Hello { agent: Some("person".into()), ..Hello::default() };
        let is_taken = self.call(hello, edit).is_ok();
        if is_taken {
            self.env.count(format!("person: {name}"));
        }
        is_taken
    }
}
