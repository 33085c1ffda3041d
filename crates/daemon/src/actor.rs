//! The life of a list's actor: it loads the list, keeps its timer, and stops when it is not needed.

use std::sync::Arc;
use std::time::Duration;

use ractor::{Actor, ActorProcessingErr, ActorRef};
use tasklane_core::{Result, Text};
use tokio::task::AbortHandle;

use crate::Daemon;
use crate::driver::Driver;
use crate::mail::Message;

/// An actor with nothing to watch over stops after between one and two of these without mail.
const IDLE: Duration = Duration::from_secs(60);

pub(crate) struct ListActor;

pub(crate) struct State {
    daemon: Arc<Daemon>,
    name: Text,
    /// A list that cannot be loaded answers with the reason, and is tried again at its next use.
    driver: Result<Driver>,
    handled: u64,
    /// When to consider stopping, and how much mail had been handled when that was decided.
    idle_check: (Duration, u64),
    alarm: Option<(Duration, AbortHandle)>,
}

impl Actor for ListActor {
    type Msg = Message;
    type State = State;
    type Arguments = (Arc<Daemon>, Text);

    async fn pre_start(
        &self,
        _: ActorRef<Message>,
        (daemon, name): Self::Arguments,
    ) -> Result<State, ActorProcessingErr> {
        let driver = Err(crate::unanswered());
        Ok(State { daemon, name, driver, handled: 0, idle_check: Default::default(), alarm: None })
    }

    /// Loading is here because the supervisor hears of a panic only once the actor has started.
    async fn post_start(
        &self,
        _: ActorRef<Message>,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        state.driver = Driver::load(&state.daemon, &state.name).await;
        Ok(())
    }

    async fn handle(
        &self,
        myself: ActorRef<Message>,
        message: Message,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match &message {
            Message::Mail(_) => state.handled += 1,
            Message::Alarm(deadline) => {
                drop(state.alarm.take_if(|(set_for, _)| set_for == deadline))
            }
            Message::Exited(_) | Message::RollCall(_) => {}
        }
        match (&mut state.driver, message) {
            (Ok(driver), message) => driver.handle(&myself, message).await?,
            (Err(error), Message::Mail(mail)) => mail.refuse(error.clone()),
            (Err(_), _) => {}
        }
        state.plan_ahead(&myself);
        Ok(())
    }
}

impl State {
    /// Stops if there is nothing left to do, and otherwise makes sure to wake in time.
    fn plan_ahead(&mut self, myself: &ActorRef<Message>) {
        let now = self.daemon.started.elapsed();
        let is_due = now >= self.idle_check.0;
        let is_unused = is_due && self.idle_check.1 == self.handled;
        let may_stop = self.driver.as_ref().map_or(true, |driver| is_unused && driver.is_idle());
        if may_stop && self.daemon.lanes.retire(&self.name, myself.get_id(), self.handled) {
            return myself.stop(None);
        }
        if is_due {
            self.idle_check = (now + IDLE, self.handled);
        }
        let engine = self.driver.as_ref().ok().and_then(Driver::next_deadline);
        let deadline = engine.map_or(self.idle_check.0, |engine| engine.min(self.idle_check.0));
        // An alarm that rings early does no harm, so one is set only when that is sooner.
        if self.alarm.as_ref().is_none_or(|(set_for, _)| deadline < *set_for) {
            let alarm =
                myself.send_after(deadline.saturating_sub(now), move || Message::Alarm(deadline));
            self.alarm
                .replace((deadline, alarm.abort_handle()))
                .into_iter()
                .for_each(|(_, old)| old.abort());
        }
    }
}
