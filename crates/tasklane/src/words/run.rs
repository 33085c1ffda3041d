//! A live run.

use std::time::Duration;

use itertools::Itertools;
use tasklane_core::protocol::RunView;

use super::{duration, name};

/// Who it is, how it is, what it lives by and what it last said.
pub fn run(run: &RunView) -> String {
    let who = format!("{} ({})", run.agent, if run.delegated { "delegated" } else { "claimant" });
    [who, name(run.status)].into_iter().chain(liveness(run)).chain(progress(run)).join(", ")
}

pub fn liveness(run: &RunView) -> impl Iterator<Item = String> {
    let signals = [
        run.signals.connection.then(|| "while connected".into()),
        run.signals.process.map(|process| format!("while process {} lives", process.pid)),
        run.signals.lease_ms.map(|millis| match millis {
            0 => "with no time limit".into(),
            _ => format!("on a lease of {}", duration(Duration::from_millis(millis))),
        }),
    ];
    signals.into_iter().flatten()
}

pub fn progress(run: &RunView) -> Option<String> {
    run.progress
        .as_ref()
        .map(|value| value.as_str().map_or_else(|| value.to_string(), String::from))
}
