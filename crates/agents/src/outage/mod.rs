//! Recognises a failure that is the service's, and not the task's.

mod reset;
mod words;

use std::fmt;
use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use regex::Regex;
use serde::{Deserialize, Serialize};

pub(crate) use words::LastWords;
pub use words::OUTAGE_WORDS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outage {
    pub kind: OutageKind,
    pub resets_at: Option<Timestamp>,
    /// It is known only from the outage words.
    pub is_guess: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutageKind {
    /// A rate limit, a subscription's window, or no credit.
    Limit,
    Login,
    Overloaded,
    Unreachable,
}

/// What the services and the agents call these errors, for those that come with no telling status.
#[rustfmt::skip]
const ERRORS: [(OutageKind, &[&str]); 4] = [
    (OutageKind::Limit, &[
        "usage limit", "usage_limit", "rate limit", "rate_limit", "hit your", "too many requests", "quota exceeded",
        "current quota", "daily quota", "insufficient_quota", "resource_exhausted", "exhausted your", "credit balance",
        "credits are depleted", "out of credits",
    ]),
    (OutageKind::Login, &[
        "authentication_error", "authentication required", "unauthenticated", "unauthorized", "not logged in", "/login",
        "api key", "x-api-key", "token has expired", "refresh token", "sign in again", "missing environment variable",
    ]),
    (OutageKind::Overloaded, &[
        "overloaded", "at capacity", "high demand", "internal server error", "service unavailable", "bad gateway",
    ]),
    (OutageKind::Unreachable, &[
        "econnrefused", "econnreset", "enotfound", "etimedout", "eai_again", "enetunreach", "fetch failed",
        "connection error", "connection failed", "connection refused", "connection reset", "cannot connect",
        "unable to connect", "waiting for network", "error sending request", "stream disconnected", "socket hang up",
        "socket connection was closed", "request timed out",
    ]),
];

/// As in `429 {…}`, `last status: 429`, `"code":429` and `API Error: 429`.
static STATUS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)(?:^|status(?: code)?:? ?|"code": ?|error: |http )([45]\d\d)\b"#).unwrap()
});

impl Outage {
    pub(crate) fn of(kind: OutageKind) -> Self {
        Self { kind, resets_at: None, is_guess: false }
    }

    /// Reads an error that an agent reports of its model's service. Never pass it a tool's output.
    pub(crate) fn in_error(status: Option<u64>, message: &str, now: Timestamp) -> Option<Self> {
        let status = status.or_else(|| STATUS.captures(message)?[1].parse().ok());
        let kind =
            status.and_then(OutageKind::of_status).or_else(|| OutageKind::named_in(message))?;
        let resets_at = reset::find(message, now, &TimeZone::system());
        Some(Self { kind, resets_at, is_guess: false })
    }

    /// For an error that the agent has chosen to retry, and so takes for the service's.
    pub(crate) fn in_retry(status: Option<u64>, message: &str, now: Timestamp) -> Self {
        Self::in_error(status, message, now).unwrap_or(Self::of(OutageKind::Unreachable))
    }
}

impl OutageKind {
    fn of_status(status: u64) -> Option<Self> {
        match status {
            401 | 403 => Some(Self::Login),
            402 | 429 => Some(Self::Limit),
            408 => Some(Self::Unreachable),
            500..=599 => Some(Self::Overloaded),
            _ => None,
        }
    }

    fn named_in(message: &str) -> Option<Self> {
        let message = message.to_lowercase();
        let found =
            ERRORS.iter().find(|(_, names)| names.iter().any(|name| message.contains(name)));
        found.map(|(kind, _)| *kind)
    }
}

impl fmt::Display for OutageKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Limit => "a usage limit is reached",
            Self::Login => "it is not logged in",
            Self::Overloaded => "the service is overloaded",
            Self::Unreachable => "the service cannot be reached",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::OutageKind::*;
    use super::*;

    #[test]
    fn an_error_is_known_by_its_status_and_then_by_its_name() {
        let cases = [
            (Some(429), "Invalid API key", Some(Limit)),
            (Some(400), "Your credit balance is too low", Some(Limit)),
            (Some(400), "API key not valid.", Some(Login)),
            (Some(400), "The prompt is too long: 500 tokens over", None),
            (None, "exceeded retry limit, last status: 429", Some(Limit)),
            (None, "unexpected status 401: no", Some(Login)),
            (None, r#"{"error":{"code":503}}"#, Some(Overloaded)),
            (None, r#"529 {"type":"error"}"#, Some(Overloaded)),
            (None, "Selected model is at capacity.", Some(Overloaded)),
            (None, "TypeError: fetch failed", Some(Unreachable)),
            (None, "Reached the maximum of 500 turns", None),
        ];
        for (status, message, expected) in cases {
            let outage = Outage::in_error(status, message, Timestamp::UNIX_EPOCH);
            assert_eq!(outage.map(|outage| outage.kind), expected, "{message}");
        }
    }
}
