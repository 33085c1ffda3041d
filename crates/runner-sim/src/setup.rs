//! Configurations and plans, plain or random.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tasklane_runner::coordinator::{AgentProfile, BackoffPolicy, Budget, Config, WorkerKind};

use crate::daemon::LIST;
use crate::env::Env;

pub const TIME_LIMIT: Duration = Duration::from_mins(20);
pub const AGENT_BACKOFF: BackoffPolicy = BackoffPolicy {
    quick: Duration::from_secs(60),
    pause: Duration::from_secs(30),
    patience: Duration::from_hours(2),
};
const COMMAND_BACKOFF: BackoffPolicy = BackoffPolicy {
    quick: Duration::from_secs(5),
    pause: Duration::ZERO,
    patience: Duration::ZERO,
};
const REVIEWER: &str = "reviewer";

pub fn agent(name: &str) -> AgentProfile {
    AgentProfile { name: name.into(), silence: None }
}

/// One agent, with workspaces, a set-up and a check.
pub fn plain_config() -> Config {
    Config {
        list: LIST.into(),
        name: "run".into(),
        slots: NonZeroUsize::MIN,
        worker: WorkerKind::Agent(agent("agent")),
        fallback: None,
        budget: Budget::default(),
        roles: BTreeMap::from([(REVIEWER.into(), WorkerKind::Agent(agent("agent")))]),
        labels: Vec::new(),
        is_isolated: true,
        has_set_up: true,
        has_check: true,
        carry_on: false,
        timeout: Some(TIME_LIMIT),
        max_tasks: None,
        follow: false,
        backoff: None,
        describe: Arc::new(|setback| format!("{:?}", setback.cause())),
    }
}

/// What all the runs of one seed have in common.
pub fn random_project(env: &mut Env) -> Config {
    let is_isolated = env.chance(0.7);
    Config {
        worker: if env.chance(0.65) { plain_config().worker } else { WorkerKind::Command },
        is_isolated,
        has_set_up: is_isolated && env.rng.bool(),
        has_check: env.chance(0.7),
        ..plain_config()
    }
}

pub fn random_run(project: &Config, env: &mut Env) -> Config {
    let backoff = match project.worker {
        WorkerKind::Agent(_) => AGENT_BACKOFF,
        WorkerKind::Command => COMMAND_BACKOFF,
    };
    Config {
        slots: NonZeroUsize::MIN.saturating_add(env.rng.usize(..5)),
        carry_on: env.rng.bool(),
        timeout: env.chance(0.7).then_some(TIME_LIMIT),
        max_tasks: env.chance(0.15).then(|| env.rng.usize(1..6)),
        follow: env.chance(0.25),
        backoff: env.chance(0.7).then_some(backoff),
        ..project.clone()
    }
}

pub fn phases() -> Value {
    json!([{ "name": "first" }, { "name": "second", "after": ["first"] }])
}

/// Some tasks that may depend on each other, have reviews, and be in phases.
pub fn random_tasks(env: &mut Env) -> Value {
    let count = env.rng.usize(1..10);
    let has_phases = env.chance(0.3);
    let ids: Vec<String> = (0..count).map(|_| format!("t{}", env.number())).collect();
    let mut tasks = Vec::new();
    for (index, id) in ids.iter().enumerate() {
        let depends_on: Vec<&String> = ids[..index].iter().filter(|_| env.chance(0.2)).collect();
        tasks.push(json!({
            "id": id,
            "title": id,
            "depends_on": depends_on,
            "phase": has_phases.then_some(if index < count / 2 { "first" } else { "second" }),
            "review": env.chance(0.15).then_some(REVIEWER),
        }));
    }
    tasks.into()
}
