//! What each child sets out to do, by a script or by chance.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use tasklane_core::Text;
use tasklane_git::FindingKind;
use tasklane_runner::coordinator::{Assignment, Config, WorkerKind};

use crate::env::Env;
use crate::git::PatchKind;

const FINDINGS: [FindingKind; 10] = [
    FindingKind::DeletedTests,
    FindingKind::ChangedCheckConfig,
    FindingKind::SideWork,
    FindingKind::ChangedCheckScript,
    FindingKind::Protected,
    FindingKind::LargeFile,
    FindingKind::Secret,
    FindingKind::NestedRepository,
    FindingKind::EscapingLink,
    FindingKind::SubmoduleWork,
];

#[derive(Clone, Debug)]
pub struct Behaviour {
    /// It writes halfway through this time, and makes its call at the end.
    pub takes: Duration,
    /// It first resolves conflicts, and undoes whatever would be objected to.
    pub repairs: bool,
    pub writes: Vec<PatchKind>,
    pub subtask: Option<Subtask>,
    pub call: Option<ChildCall>,
    pub exit: ChildExit,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Subtask {
    BeforeCall,
    AfterCall,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ChildCall {
    Done(&'static str),
    Ask,
    GiveUp,
    GiveBack,
    SendBack,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ChildExit {
    Code(i32),
    Never,
    /// It never exits, and keeps printing.
    NeverSilent,
}

#[derive(Default)]
pub struct Behaviours {
    scripts: BTreeMap<Text, VecDeque<Behaviour>>,
    /// What every child of these tasks does, until a person sees to them.
    pub(crate) habits: BTreeMap<Text, Behaviour>,
    /// The chance that a child misbehaves.
    pub(crate) rate: f64,
}

impl Behaviour {
    /// It does its task, and says so.
    pub fn good() -> Self {
        Self {
            takes: Duration::from_secs(100),
            repairs: true,
            writes: vec![PatchKind::Plain],
            subtask: None,
            call: Some(ChildCall::Done("Did the task")),
            exit: ChildExit::Code(0),
        }
    }

    /// It leaves what it finds as it is, adds these patches, and says that it is done.
    pub fn writing(patches: &[PatchKind]) -> Self {
        Self { repairs: false, writes: patches.into(), ..Self::good() }
    }

    fn misbehave(&mut self, assignment: &Assignment, config: &Config, env: &mut Env) {
        let is_review = assignment.task.spec.reviews.is_some();
        match env.rng.u8(..22) {
            0..3 => {
                self.call = None;
                self.exit = ChildExit::Code(1);
            }
            3 => self.call = None,
            4 => {
                self.call = None;
                self.exit = ChildExit::Never;
            }
            5 => {
                self.exit =
                    env.pick(&[ChildExit::Never, ChildExit::NeverSilent, ChildExit::Code(1)])
            }
            6 => self.call = Some(env.pick(&[ChildCall::Ask, ChildCall::GiveUp])),
            7 => self.call = Some(ChildCall::GiveBack),
            8 => self.subtask = Some(env.pick(&[Subtask::BeforeCall, Subtask::AfterCall])),
            _ if is_review => self.call = Some(ChildCall::SendBack),
            9 => self.writes.clear(),
            10 => self.writes.push(PatchKind::Ignored),
            11..14 => self.writes.push(PatchKind::Shared),
            // Without a check these would land, and then no task's set-up could pass.
            14 | 15 if config.has_check => {
                self.writes.push(env.pick(&[PatchKind::BreaksCheck, PatchKind::BreaksSetUp]))
            }
            16 if config.has_check => self.writes.push(PatchKind::HangsCheck),
            _ => self.writes.push(PatchKind::Finding(env.pick(&FINDINGS))),
        }
    }
}

impl Behaviours {
    /// The task's next children do these in turn.
    pub fn script(&mut self, task: &str, behaviours: impl IntoIterator<Item = Behaviour>) {
        self.scripts.entry(task.into()).or_default().extend(behaviours);
    }

    pub(crate) fn next(
        &mut self,
        assignment: &Assignment,
        config: &Config,
        env: &mut Env,
    ) -> Behaviour {
        let task = assignment.id();
        let scripted = self.scripts.get_mut(task).and_then(VecDeque::pop_front);
        if let Some(behaviour) = scripted.or_else(|| self.habits.get(task).cloned()) {
            return behaviour;
        }
        let mut behaviour = Behaviour::good();
        if assignment.task.spec.reviews.is_some() {
            behaviour.writes.clear();
        }
        if self.rate == 0.0 {
            return behaviour;
        }
        let longest = env.pick(&[1, 30, 300]);
        behaviour.takes = 2 * env.up_to(Duration::from_secs(longest) / 2);
        behaviour.repairs = !env.chance(self.rate);
        if assignment.worker == WorkerKind::Command && env.chance(0.8) {
            behaviour.call = None;
        }
        while env.chance(self.rate) {
            behaviour.misbehave(assignment, config, env);
        }
        // A child that always adds a subtask makes a plan that has no end.
        if behaviour.subtask.is_none() && env.chance(self.rate / 5.0) {
            env.count("child: does the same until a person steps in");
            self.habits.insert(task.clone(), behaviour.clone());
        }
        behaviour
    }
}
