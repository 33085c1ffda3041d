//! What each part of the coordinator is given along with an event.

use std::time::Duration;

use super::availability::Availability;
use super::budget::Spending;
use super::config::Config;
use super::messages::{Command, Halt, Notice};

pub(super) struct Context {
    pub config: Config,
    /// The time since the run began.
    pub now: Duration,
    pub halt: Option<Halt>,
    pub check_failed_before: bool,
    pub availability: Availability,
    pub spending: Spending,
    pub commands: Vec<Command>,
}

impl Context {
    pub fn command(&mut self, command: Command) {
        self.commands.push(command);
    }

    pub fn tell(&mut self, notice: Notice) {
        self.command(Command::Tell(notice));
    }

    pub fn is_stopping(&self) -> bool {
        self.halt >= Some(Halt::Stop)
    }
}
