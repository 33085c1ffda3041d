//! A model of what agents report: their conversations, their usage, and their services' outages.

use std::ops::Range;
use std::time::Duration;

use tasklane_agents::OutageKind;
use tasklane_core::Text;
use tasklane_core::model::Usage;
use tasklane_runner::coordinator::{
    self, ExitStatus, Owner, ProgramKind, ServiceOutage, Sign, Situation, TurnEnd, TurnReport,
};

use crate::child::EXIT_TIME;
use crate::env::Event;
use crate::jobs::{JobId, State, Step};
use crate::world::World;

/// What an agent uses in each turn that gets as far as writing.
pub const TURN_TOKENS: u64 = 1_000;

#[derive(Default)]
pub struct Services {
    /// Otherwise agents only print, and exit.
    pub can_resume: bool,
    pub downtimes: Vec<Downtime>,
    pub tokens_sent: u64,
    failed: Vec<Text>,
}

/// A limit says when it resets. In any other outage an agent waits for ever, as Codex does.
pub struct Downtime {
    pub agent: Text,
    pub kind: OutageKind,
    pub during: Range<Duration>,
}

impl Services {
    pub(crate) fn has_failed(&self, agent: &Text) -> bool {
        self.failed.contains(agent)
    }
}

impl World {
    fn situation(&self, id: JobId) -> Option<&Situation> {
        let ProgramKind::Child(situation) = &self.jobs[&id].program()?.kind else { return None };
        Some(situation)
    }

    pub(crate) fn meets_service_outage(&mut self, id: JobId) -> bool {
        let now = self.env.now;
        let agent = self.situation(id).and_then(|situation| situation.agent.clone());
        let is_met =
            |down: &&Downtime| Some(&down.agent) == agent.as_ref() && down.during.contains(&now);
        let Some(down) = self.services.downtimes.iter().find(is_met) else { return false };
        let resets_in = (down.kind == OutageKind::Limit).then(|| down.during.end - now);
        let outage = ServiceOutage {
            agent: down.agent.clone(),
            kind: down.kind,
            resets_in,
            said: String::new(),
        };
        self.services.failed.push(outage.agent.clone());
        self.child(id).service_outage = Some(outage.clone());
        if resets_in.is_some() {
            self.env.within(EXIT_TIME, Event::Job(id, Step::Exit(ExitStatus::Code(1))));
        } else {
            self.job(id).state = State::Hung;
            self.tell_sign(id, Sign::Waiting(outage));
        }
        true
    }

    pub(crate) fn report_usage(&mut self, id: JobId) {
        if self.services.can_resume {
            self.services.tokens_sent += TURN_TOKENS;
            self.tell_sign(
                id,
                Sign::Usage(Usage { output_tokens: Some(TURN_TOKENS), ..Usage::default() }),
            );
        }
    }

    fn tell_sign(&mut self, id: JobId, shown: Sign) {
        let holder = self.job(id).holder;
        self.tell_runner(holder.runner, sign(holder.owner, shown));
    }

    pub(crate) fn turn_report(&mut self, id: JobId, status: ExitStatus) -> Option<TurnReport> {
        let situation = self.situation(id)?.clone();
        let end = match self.child(id).service_outage.take() {
            Some(outage) => TurnEnd::Outage(outage),
            None if status == ExitStatus::Code(0) => TurnEnd::Finished,
            None => TurnEnd::Failed,
        };
        let new = || format!("session-{}", self.env.number()).into();
        let session = self.services.can_resume.then(|| situation.session.unwrap_or_else(new));
        Some(TurnReport { agent: situation.agent?, session, end })
    }
}

pub(crate) fn sign(owner: Owner, sign: Sign) -> coordinator::Event {
    let Owner::Attempt(attempt) = owner else { panic!("only a child gives signs") };
    coordinator::Event::Sign(attempt, sign)
}
