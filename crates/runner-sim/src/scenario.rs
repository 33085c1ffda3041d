//! One seed's story. First come faults of every kind. Then they stop, and all work must finish.

use std::time::Duration;

use tasklane_core::model::Status;
use tasklane_runner::coordinator::{Conclusion, Config, Halt};

use crate::child::Outage;
use crate::env::Counts;
use crate::git::PatchKind;
use crate::jobs::{JobId, State};
use crate::runner::RunnerId;
use crate::setup;
use crate::world::World;

/// How often the person looks at the list, and starts again a run that has ended.
const VISIT_PAUSE: Duration = Duration::from_secs(60);
/// A program with no time limit may hang for ever, so the person kills it after this long.
const HUNG_MAX: Duration = Duration::from_mins(30);
/// Work that has not finished this long after the last fault never will.
const FINISH_MAX: Duration = Duration::from_hours(30);

#[derive(Clone, Copy)]
pub struct Scenario {
    pub seed: u64,
    /// Events before faults stop.
    pub steps: u64,
    /// Print each event.
    pub trace: bool,
}

struct Simulation {
    scenario: Scenario,
    world: World,
    project: Config,
    /// The run in each of the person's terminals.
    terminals: Vec<Option<RunnerId>>,
    next_visit: Duration,
    outage_ends_at: Duration,
}

/// Panics if a promise is broken.
pub fn simulate(scenario: Scenario) -> Counts {
    let mut simulation = Simulation::new(scenario);
    simulation.run_with_faults();
    simulation.finish_all_work();
    std::mem::take(&mut simulation.world.env.counts)
}

impl Simulation {
    fn new(scenario: Scenario) -> Self {
        let mut world = World::new(scenario.seed);
        world.env.is_traced = scenario.trace;
        world.behaviours.rate = world.env.pick(&[0.05, 0.3, 0.6]);
        world.git_faults.rate = world.env.pick(&[0.0, 0.02, 0.1]);
        world.set_phases(setup::phases());
        Self {
            scenario,
            project: setup::random_project(&mut world.env),
            terminals: vec![None; world.env.rng.usize(1..=2)],
            world,
            next_visit: Duration::ZERO,
            outage_ends_at: Duration::ZERO,
        }
    }

    /// Faults come between events and not by the clock, so they find the shortest gaps too.
    fn run_with_faults(&mut self) {
        let fault_rate = self.world.env.pick(&[0.001, 0.005, 0.02]);
        let meddling_rate = self.world.env.pick(&[0.002, 0.02, 0.06]);
        for _ in 0..self.scenario.steps {
            if self.is_visit_due() {
                self.add_work();
                self.see_to_needs();
                self.start_runners();
            }
            if self.world.env.chance(fault_rate) {
                self.cause_fault();
            }
            if self.world.daemon.is_up && self.world.env.chance(meddling_rate) {
                self.meddle();
            }
            if self.world.now() >= self.outage_ends_at {
                self.world.outage = None;
            }
            self.world.step();
        }
    }

    fn finish_all_work(&mut self) {
        self.world.env.trace(format_args!("faults stop"));
        self.world.behaviours.rate = 0.0;
        self.world.git_faults = Default::default();
        self.world.outage = None;
        let deadline = self.world.now() + FINISH_MAX;
        loop {
            self.world.checker.check_finishing(deadline, &self.world);
            if self.is_visit_due() {
                self.see_to_needs();
                if self.world.daemon.open() > 0 {
                    self.start_runners();
                } else if self.world.runners.is_empty() && self.world.jobs.is_empty() {
                    return self.world.checker.check_end(&self.world);
                } else {
                    self.drain_followers();
                }
            }
            self.world.step();
        }
    }

    fn is_visit_due(&mut self) -> bool {
        let is_due = self.world.daemon.is_up && self.world.now() >= self.next_visit;
        if is_due {
            self.next_visit = self.world.now() + VISIT_PAUSE;
        }
        is_due
    }

    fn add_work(&mut self) {
        if self.world.daemon.open() < 3 {
            let tasks = setup::random_tasks(&mut self.world.env);
            self.world.add_tasks(tasks);
        }
    }

    fn see_to_needs(&mut self) {
        let world = &mut self.world;
        for task in world.daemon.tasks() {
            let id = &task.spec.id;
            match task.state.status {
                Status::OnHold => {
                    world.behaviours.habits.remove(id);
                    let answer = world.env.rng.bool().then_some("Try it this way");
                    world.reopen(id, answer);
                }
                Status::AwaitingApproval => _ = world.approve(id),
                _ => {}
            }
        }
        let hung = world.jobs.iter().filter(|(_, job)| job.state == State::Hung);
        let hung: Vec<JobId> =
            hung.filter(|(_, job)| world.now() > job.began + HUNG_MAX).map(|(&id, _)| id).collect();
        for id in hung {
            world.env.count("person: kill a hung program");
            world.kill_job(id);
        }
    }

    fn start_runners(&mut self) {
        let world = &mut self.world;
        for terminal in &mut self.terminals {
            if terminal.is_some_and(|id| world.runners.contains_key(&id)) {
                continue;
            }
            // Tasks that all crash at once pass for an outage, so none is held for the person.
            if terminal.and_then(|id| world.conclusions.get(&id)) == Some(&Conclusion::Outage) {
                world.behaviours.habits.clear();
            }
            let config = setup::random_run(&self.project, &mut world.env);
            *terminal = Some(world.start_runner(config));
        }
    }

    fn drain_followers(&mut self) {
        let followers = self.world.runners.iter().filter(|(_, runner)| runner.config.follow);
        for id in followers.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.world.halt(id, Halt::Drain);
        }
    }

    fn cause_fault(&mut self) {
        let world = &mut self.world;
        let runner = world.env.rng.choice(world.runners.keys()).copied();
        match (world.env.rng.u8(..16), runner) {
            (0..3, Some(runner)) => {
                world.kill_runner(runner);
                self.start_runners();
            }
            (3..7, Some(runner)) => {
                let halt = world.env.pick(&[Halt::Drain, Halt::Stop, Halt::Stop, Halt::Kill]);
                world.halt(runner, halt);
            }
            (7..9, _) => world.kill_reaper(),
            (9, _) => {
                let outage = world.env.pick(&[Outage::UsageLimit, Outage::Network]);
                world.env.count(format!("fault: outage ({outage:?})"));
                world.outage = Some(outage);
                let longest = world.env.pick(&[2, 20, 180]);
                self.outage_ends_at = world.now() + world.env.up_to(Duration::from_mins(longest));
            }
            _ if !world.daemon.is_up => {}
            (10, _) if world.daemon.has_backup() && world.env.rng.bool() => world.restore_backup(),
            (10 | 11, _) => world.back_up(),
            _ => {
                let longest = world.env.pick(&[1, 60]);
                let away = world.env.up_to(Duration::from_secs(longest));
                world.restart_daemon(away);
                // A machine that is shutting down stops both.
                if let Some(runner) = runner.filter(|_| world.env.chance(0.2)) {
                    world.halt(runner, Halt::Stop);
                }
            }
        }
    }

    fn meddle(&mut self) {
        let world = &mut self.world;
        let mut tasks = world.daemon.tasks();
        if world.env.chance(0.7) {
            tasks.retain(|task| task.state.status.is_open() && task.state.attempt > 0);
        }
        let Some(task) = world.env.rng.choice(tasks) else { return };
        let id = &task.spec.id;
        match world.env.rng.u8(..12) {
            0 | 1 => _ = world.hold(id),
            2 => _ = world.drop_task(id),
            3 | 4 => _ = world.reopen(id, None),
            5 => _ = world.force(id),
            6 | 7 => _ = world.steer(id, "Mind the edge cases"),
            8 => _ = world.approve(id),
            9 => world.request_status(),
            _ => {
                let kind = world.env.pick(&[PatchKind::Plain, PatchKind::Shared]);
                world.commit_by_hand(kind);
            }
        }
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let Scenario { seed, steps, .. } = self.scenario;
            eprintln!(
                "It failed at {:.3} s. To replay it: cargo run -p tasklane-runner-sim -- --seed {seed} --seeds 1 --steps {steps} --trace",
                self.world.now().as_secs_f64()
            );
        }
    }
}
