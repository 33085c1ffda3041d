//! Time as data. The core is told what time it is.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A wall-clock instant: RFC 3339 on the wire, microseconds since 1970 on disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(i64);

#[derive(Clone, Copy, Debug, Default)]
pub struct Now {
    /// For the record. It may step in either direction.
    pub wall: Time,
    /// For deadlines. It never steps, and stands still while the machine is suspended.
    pub uptime: Duration,
}

impl Time {
    pub fn from_millis(millis: i64) -> Self {
        Self(millis.saturating_mul(1000))
    }

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Time) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_microsecond(self.0).unwrap_or_default()
    }
}

impl From<std::time::SystemTime> for Time {
    fn from(time: std::time::SystemTime) -> Self {
        Self::from_millis(Timestamp::try_from(time).unwrap_or_default().as_millisecond())
    }
}

impl fmt::Display for Time {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:.3}", self.timestamp())
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.serialize_str(&compact_str::format_compact!("{self}"))
        } else {
            serializer.serialize_i64(self.0)
        }
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return i64::deserialize(deserializer).map(Self);
        }
        let parsed = crate::Text::deserialize(deserializer)?.parse::<Timestamp>();
        parsed
            .map(|timestamp| Self(timestamp.as_microsecond()))
            .map_err(|_| de::Error::custom("expected a time such as 2026-03-01T10:00:00.000Z"))
    }
}
