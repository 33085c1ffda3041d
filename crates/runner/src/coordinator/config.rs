//! What the coordinator is asked to do.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::time::Duration;

use tasklane_core::Text;
use tasklane_core::model::Spec;
use tasklane_core::protocol::Claim;

use super::budget::Budget;
use super::outage::BackoffPolicy;
use super::setback::Setback;

#[derive(Clone)]
pub struct Config {
    pub list: Text,
    /// Slot n works as the agent `<name>/n`.
    pub name: Text,
    pub slots: NonZeroUsize,
    /// Who does the tasks that have no role.
    pub worker: WorkerKind,
    pub roles: BTreeMap<Text, WorkerKind>,
    /// It does any agent's task while that agent's service is out.
    pub fallback: Option<AgentProfile>,
    pub budget: Budget,
    pub labels: Vec<Text>,
    /// Each task gets a workspace, and results land on a branch.
    pub is_isolated: bool,
    pub has_set_up: bool,
    pub has_check: bool,
    /// A plain command goes on from its work after a failed check or a conflict, as an agent does.
    pub carry_on: bool,
    /// The limit for each of the set-up, the child and the check.
    pub timeout: Option<Duration>,
    pub max_tasks: Option<usize>,
    pub follow: bool,
    /// `None` counts every failure against its task.
    pub backoff: Option<BackoffPolicy>,
    /// Words a setback for the attempt's record, where people and later attempts read it.
    pub describe: Describe,
}

pub type Describe = std::sync::Arc<dyn Fn(&Setback) -> String + Send + Sync>;

#[derive(Clone, Debug, PartialEq)]
pub enum WorkerKind {
    /// Exit code 0 says that the task is done.
    Command,
    /// Only its own report says so. It can read a brief, and go on from earlier work.
    Agent(AgentProfile),
}

#[derive(Clone, Debug, PartialEq)]
pub struct AgentProfile {
    pub name: Text,
    /// How long it may give no sign, outside a running tool.
    pub silence: Option<Duration>,
}

impl Config {
    pub(super) fn worker_for(&self, task: &Spec) -> WorkerKind {
        let by_role = task.role.as_ref().and_then(|role| self.roles.get(role));
        by_role.unwrap_or(&self.worker).clone()
    }

    pub(super) fn agent_name(&self, slot: usize) -> Text {
        format!("{}/{slot}", self.name).into()
    }

    pub(super) fn claim(&self, slot: usize) -> Claim {
        Claim {
            agent: Some(self.agent_name(slot)),
            roles: self.roles.keys().cloned().collect(),
            labels: self.labels.clone(),
            verify: true,
            delegate: true,
            briefing: true,
            ..Claim::default()
        }
    }
}
