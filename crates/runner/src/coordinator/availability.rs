//! Which agents have said that their service is out, and when each is worth trying again.

use std::collections::BTreeMap;
use std::time::Duration;

use tasklane_agents::OutageKind;
use tasklane_core::Text;

use super::outage::BackoffPolicy;

/// The longest pause between tries. A try costs nothing while the service is out.
const PAUSE_MAX: Duration = Duration::from_secs(5 * 60);
/// Added to a reported reset, as the service's clock is not ours.
const RESET_MARGIN: Duration = Duration::from_secs(2);
/// An outage that comes this long after the last one's try is another outage.
const SAME_OUTAGE: Duration = Duration::from_secs(15 * 60);

/// An agent has reported that it cannot reach or use its service.
#[derive(Clone, Debug, PartialEq)]
pub struct ServiceOutage {
    pub agent: Text,
    pub kind: OutageKind,
    /// The time until the reset that it reported, if that is still to come.
    pub resets_in: Option<Duration>,
    pub said: String,
}

#[derive(Default)]
pub(super) struct Availability(BTreeMap<Text, Downtime>);

struct Downtime {
    outage: ServiceOutage,
    /// When the present series of tries began. Sleeping until a reset takes no patience.
    began: Duration,
    pause: Duration,
    until: Duration,
    is_hopeless: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum Prospect<'a> {
    Available,
    BackAt(Duration),
    /// It has been out for longer than the run's patience.
    Hopeless(&'a ServiceOutage),
}

impl Availability {
    /// Returns how long the agent is left alone, unless that is known already.
    pub fn note_outage(
        &mut self,
        outage: ServiceOutage,
        policy: BackoffPolicy,
        now: Duration,
    ) -> Option<Duration> {
        let earlier = self.0.get(&outage.agent).filter(|earlier| now < earlier.until + SAME_OUTAGE);
        let reset = outage.resets_in.map(|left| now + left + RESET_MARGIN);
        // The other slots meet the same outage one after another.
        if let Some(earlier) = earlier
            && now < earlier.until
            && reset.is_none_or(|reset| reset <= earlier.until + RESET_MARGIN)
        {
            return None;
        }
        let series = earlier.filter(|earlier| earlier.outage.resets_in.is_none());
        let began = series.map_or(now, |series| series.began);
        let pause = series
            .map_or(policy.pause, |series| (2 * series.pause).min(PAUSE_MAX.max(policy.pause)));
        let until = reset.unwrap_or(now + pause);
        let is_hopeless = reset.is_none() && until - began >= policy.patience;
        self.0.insert(outage.agent.clone(), Downtime { outage, began, pause, until, is_hopeless });
        (!is_hopeless).then_some(until - now)
    }

    /// Whether this outage is one that the agent was being tried again after.
    pub fn is_retrying(&self, outage: &ServiceOutage, now: Duration) -> bool {
        let earlier = self.0.get(&outage.agent).filter(|earlier| now < earlier.until + SAME_OUTAGE);
        earlier
            .is_some_and(|earlier| earlier.outage.kind == outage.kind && outage.resets_in.is_none())
    }

    /// A turn has ended with no outage. One that began before the outage proves nothing.
    pub fn note_success(&mut self, agent: &Text, now: Duration) {
        if self.0.get(agent).is_some_and(|downtime| downtime.until <= now) {
            self.0.remove(agent);
        }
    }

    pub fn prospect(&self, agent: &Text, now: Duration) -> Prospect<'_> {
        match self.0.get(agent) {
            Some(downtime) if downtime.is_hopeless => Prospect::Hopeless(&downtime.outage),
            Some(downtime) if now < downtime.until => Prospect::BackAt(downtime.until),
            _ => Prospect::Available,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_hours(1);
    const POLICY: BackoffPolicy = BackoffPolicy {
        quick: Duration::from_secs(60),
        pause: Duration::from_secs(30),
        patience: Duration::from_hours(12),
    };

    fn outage(resets_in: Option<Duration>) -> ServiceOutage {
        ServiceOutage { agent: "a".into(), kind: OutageKind::Limit, resets_in, said: String::new() }
    }

    #[test]
    fn a_reported_reset_is_slept_until_however_far_off_and_is_told_of_once() {
        let mut availability = Availability::default();
        let week = 168 * HOUR;
        let pause = availability.note_outage(outage(Some(week)), POLICY, HOUR);
        assert_eq!(pause, Some(week + RESET_MARGIN));
        assert_eq!(availability.note_outage(outage(Some(week - HOUR)), POLICY, 2 * HOUR), None);
        assert_eq!(availability.note_outage(outage(None), POLICY, 2 * HOUR), None);
        availability.note_success(&"a".into(), 3 * HOUR);
        let back = HOUR + week + RESET_MARGIN;
        assert_eq!(availability.prospect(&"a".into(), 3 * HOUR), Prospect::BackAt(back));
        assert_eq!(availability.prospect(&"other".into(), 3 * HOUR), Prospect::Available);
        assert_eq!(availability.prospect(&"a".into(), back), Prospect::Available);
    }

    #[test]
    fn with_no_reset_it_is_tried_ever_less_often_until_patience_runs_out() {
        let mut availability = Availability::default();
        let mut now = Duration::ZERO;
        let mut pauses = Vec::new();
        while let Some(pause) = availability.note_outage(outage(None), POLICY, now) {
            pauses.push(pause.as_secs());
            now += pause;
        }
        assert_eq!(pauses[..6], [30, 60, 120, 240, 300, 300]);
        assert!((POLICY.patience - PAUSE_MAX..POLICY.patience).contains(&now));
        assert_eq!(availability.prospect(&"a".into(), now), Prospect::Hopeless(&outage(None)));
    }
}
