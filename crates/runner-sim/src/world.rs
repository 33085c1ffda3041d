//! All the models together, and the loop that moves them on.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use tasklane_core::Result;
use tasklane_core::protocol::{Edit, Got, Hello, Recover, Reply, Work};
use tasklane_runner::coordinator::{self, Conclusion};

use crate::behaviour::Behaviours;
use crate::checker::{Checker, Tally};
use crate::child::Outage;
use crate::connection::{Connection, Incoming, Outgoing, Request};
use crate::conversation::Services;
use crate::daemon::{Daemon, Handled};
use crate::env::{Env, Event};
use crate::git::{Commit, GitFaults, Repository};
use crate::jobs::Jobs;
use crate::programs::ChildStart;
use crate::runner::{Runner, RunnerId};

const IDLE: Duration = Duration::from_secs(30);
/// A scripted test that has not got there by then never will.
const PATIENCE: Duration = Duration::from_hours(24);

pub struct World {
    pub behaviours: Behaviours,
    pub git_faults: GitFaults,
    pub outage: Option<Outage>,
    pub services: Services,
    /// Every child that has been started.
    pub children: Vec<ChildStart>,
    pub(crate) env: Env,
    pub(crate) daemon: Daemon,
    pub(crate) runners: BTreeMap<RunnerId, Runner>,
    pub(crate) conclusions: BTreeMap<RunnerId, Conclusion>,
    pub(crate) jobs: Jobs,
    pub(crate) repository: Repository,
    pub(crate) checker: Checker,
}

enum Due {
    Event,
    Daemon,
    Runner(RunnerId),
}

impl World {
    /// Nothing goes wrong in it until it is told to.
    pub fn new(seed: u64) -> Self {
        let mut env = Env::new(seed);
        env.after(IDLE, Event::Idle);
        Self {
            behaviours: Behaviours::default(),
            git_faults: GitFaults::default(),
            outage: None,
            services: Services::default(),
            children: Vec::new(),
            daemon: Daemon::new(&mut env),
            env,
            runners: BTreeMap::new(),
            conclusions: BTreeMap::new(),
            jobs: Jobs::new(),
            repository: Repository::new(),
            checker: Checker::default(),
        }
    }

    pub fn now(&self) -> Duration {
        self.env.now
    }

    pub fn task(&self, id: &str) -> Got {
        self.daemon.get(id).expect("the task exists")
    }

    /// The commits that runners have made on the branch, oldest first.
    pub fn landed(&self) -> Vec<&Commit> {
        self.repository.branch().filter(|commit| commit.task.is_some()).collect()
    }

    pub fn tally(&self, runner: RunnerId) -> Tally {
        self.checker.tally(runner)
    }

    pub fn run_until(&mut self, is_reached: impl Fn(&Self) -> bool) {
        let deadline = self.env.now + PATIENCE;
        while !is_reached(self) {
            assert!(self.env.now < deadline, "what the test waits for has not happened");
            self.step();
        }
    }

    pub fn run_to_conclusion(&mut self, runner: RunnerId) -> Conclusion {
        self.run_until(|world| world.conclusions.contains_key(&runner));
        self.conclusions[&runner].clone()
    }

    pub(crate) fn step(&mut self) {
        let (time, due) = self.next_due();
        self.env.now = self.env.now.max(time);
        self.checker.on_step(self.env.now);
        self.checker.check_progress(self);
        match due {
            Due::Runner(id) => self.tell_runner(id, coordinator::Event::Tick),
            Due::Daemon => {
                let handled = self.daemon.tick(&mut self.env);
                self.observe(handled);
            }
            Due::Event => {
                let event = self.env.take_next();
                self.handle(event);
            }
        }
    }

    /// A deadline comes before an event of the same instant, as in the real driver.
    fn next_due(&self) -> (Duration, Due) {
        let runners = self.runners.iter();
        let runners =
            runners.filter_map(|(&id, runner)| Some((runner.deadline()?, Due::Runner(id))));
        let daemon = self.daemon.deadline().map(|time| (time, Due::Daemon));
        let all = runners.chain(daemon).chain([(self.env.next_time(), Due::Event)]);
        all.min_by_key(|(time, _)| *time).expect("an event is always due")
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::ToDaemon(connection, _) if connection.is_broken.get() => {}
            Event::ToDaemon(connection, message) => {
                let handled = self.daemon.receive(connection, *message, &mut self.env);
                self.observe(handled);
            }
            Event::ToRunner(connection, message) => self.deliver(&connection, *message),
            Event::Connect(id) => {
                let Some(runner) = self.runners.get_mut(&id) else { return };
                for failure in runner.session.connect(&mut self.daemon, &mut self.env) {
                    self.env.count("connection: call failed, as the daemon is away");
                    self.checker.on_call_failed(id);
                    self.tell_runner(id, failure);
                }
            }
            Event::StartDaemon => self.daemon.start(&mut self.env),
            Event::Job(id, step) => self.step_job(id, step),
            Event::Idle => self.env.after(IDLE, Event::Idle),
        }
    }

    fn deliver(&mut self, connection: &Rc<Connection>, message: Incoming) {
        let id = connection.runner.expect("only runners stay connected");
        let Some(runner) = self.runners.get_mut(&id) else { return };
        if connection.is_broken.get() && !matches!(message, Incoming::Lost) {
            return self.env.count("connection: reply or notification lost");
        }
        if let Some(event) = runner.session.receive(message, &mut self.env) {
            self.tell_runner(id, event);
        }
    }

    fn observe(&mut self, handled: Handled) -> Option<Result<Reply>> {
        for task in &handled.changed {
            let got = self.daemon.get(task).expect("no task is removed");
            self.checker.on_task_changed(&got, &self.repository, &mut self.env);
        }
        handled.reply
    }

    /// Makes one call as a command does. The daemon must be up.
    pub(crate) fn call(&mut self, hello: Hello, edit: Edit) -> Result<Reply> {
        self.env.trace(format_args!("{:?} calls {edit:?}", hello.agent));
        self.submit(hello, Some(0), Request::Edit(edit)).expect("an edit is answered at once")
    }

    /// Has the daemon ask every runner what it holds.
    pub(crate) fn request_status(&mut self) {
        self.env.count("person: recover");
        self.submit(Hello::default(), None, Request::Work(Work::Recover(Recover::default())));
    }

    fn submit(&mut self, hello: Hello, id: Option<u64>, request: Request) -> Option<Result<Reply>> {
        let connection = self.daemon.connect(None, hello, &mut self.env);
        let message = Outgoing::Request { id, key: None, request: request.into() };
        let handled = self.daemon.receive(connection, message, &mut self.env);
        self.observe(handled)
    }

    pub fn restart_daemon(&mut self, away: Duration) {
        self.env.count("fault: daemon restarted");
        self.daemon.stop(&mut self.env);
        self.env.after(away, Event::StartDaemon);
    }

    pub fn back_up(&mut self) {
        self.daemon.back_up();
    }

    pub fn restore_backup(&mut self) {
        self.env.count("fault: backup restored");
        self.checker.on_restore();
        self.daemon.restore();
        self.restart_daemon(Duration::from_secs(1));
    }
}
