//! Finds the time at which a limit ends in an error's message.

use std::sync::LazyLock;

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use regex::{Captures, Regex};

const LEAD: &str = r"(?i)(?:try again|retry|resets?|available again)";
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
/// No quota has a longer window, so a later time has been misread.
const WAIT_MAX: SignedDuration = SignedDuration::from_hours(32 * 24);

static UNIX_TIME: LazyLock<Regex> = LazyLock::new(|| regex(r#""resets_at": ?(\d+)"#));
static ISO_TIME: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(r"{LEAD} (?:at |on |after )?(\d{{4}}-[\d-]+T[\d:.]+(?:Z|[+-][\d:]+))"))
});
static DELAY: LazyLock<Regex> =
    LazyLock::new(|| regex(&format!(r"{LEAD} (?:in|after) ~?((?:[\d.]+ ?[a-z]+,? ?(?:and )?)+)")));
static AMOUNT: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)([\d.]+) ?([a-z]+)"));
static CLOCK_TIME: LazyLock<Regex> = LazyLock::new(|| {
    let date = r"(?:(?<month>[a-z]{3})[a-z]* (?<day>\d\d?)(?:st|nd|rd|th)?,? (?:(?<year>\d{4}),? )?(?:at )?)?";
    let time = r"(?<hour>\d\d?)(?::(?<minute>\d\d))? ?(?<half>[ap]m)?";
    regex(&format!(r"{LEAD} (?:at |on )?{date}{time}\b(?: \((?<zone>[\w/+-]+)\))?"))
});

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap()
}

/// A time of day that names no zone is in `local`.
pub(super) fn find(message: &str, now: Timestamp, local: &TimeZone) -> Option<Timestamp> {
    let reset = if let Some(found) = UNIX_TIME.captures(message) {
        Timestamp::from_second(found[1].parse().ok()?).ok()?
    } else if let Some(found) = ISO_TIME.captures(message) {
        found[1].parse().ok()?
    } else if let Some(found) = DELAY.captures(message) {
        now.checked_add(delay(&found[1])?).ok()?
    } else {
        clock_time(&CLOCK_TIME.captures(message)?, now, local)?
    };
    if reset > now && now.duration_until(reset) <= WAIT_MAX { Some(reset) } else { None }
}

/// As in `19h14m47s`, `4hr 10min` and `2 days 3 hours`.
fn delay(text: &str) -> Option<SignedDuration> {
    let mut seconds = 0.0;
    for amount in AMOUNT.captures_iter(text) {
        let unit = match amount[2].to_lowercase().as_str() {
            "ms" | "milliseconds" => 0.001,
            "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
            "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
            "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
            "d" | "day" | "days" => 86400.0,
            _ => break,
        };
        seconds += amount[1].parse::<f64>().ok()? * unit;
    }
    SignedDuration::try_from_secs_f64(seconds).ok()
}

/// The next such time. Agents drop the seconds, so this gives the end of that minute.
fn clock_time(found: &Captures, now: Timestamp, local: &TimeZone) -> Option<Timestamp> {
    let part = |name| found.name(name).map(|part| part.as_str().to_lowercase());
    let hour: i8 = found["hour"].parse().ok()?;
    let hour = match part("half").as_deref() {
        Some("am") => hour % 12,
        Some(_) => hour % 12 + 12,
        None if part("minute").is_some() => hour,
        None => return None,
    };
    let minute = part("minute").unwrap_or("0".into()).parse().ok()?;
    let time = Time::new(hour, minute, 59, 0).ok()?;
    let zone = match found.name("zone") {
        Some(name) => TimeZone::get(name.as_str()).unwrap_or_else(|_| local.clone()),
        None => local.clone(),
    };

    let today = zone.to_datetime(now).date();
    let mut dates = vec![today, today.tomorrow().ok()?];
    if let Some(month) = part("month") {
        let month = MONTHS.iter().position(|name| *name == month)? as i8 + 1;
        let day = found["day"].parse().ok()?;
        let years = match part("year") {
            Some(year) => vec![year.parse().ok()?],
            None => vec![today.year(), today.year() + 1],
        };
        dates = years.into_iter().filter_map(|year| Date::new(year, month, day).ok()).collect();
    }
    // A message that is read just after its time does not mean tomorrow.
    let earliest = now.checked_sub(SignedDuration::from_mins(10)).ok()?;
    let mut times =
        dates.into_iter().filter_map(|date| zone.to_timestamp(date.to_datetime(time)).ok());
    times.find(|time| *time > earliest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reset_is_found_in_each_agents_words() {
        let now: Timestamp = "2026-12-31T18:00:30Z".parse().unwrap();
        let local = TimeZone::fixed(jiff::tz::offset(2));
        let cases = [
            ("or try again at 9:46 PM.", Some("2026-12-31T19:46:59Z")),
            ("or try again at 8:00 PM.", Some("2026-12-31T18:00:59Z")),
            ("or try again at 7:59 PM.", None),
            ("or try again at 12:05 AM.", Some("2026-12-31T22:05:59Z")),
            ("try again at Jan 5th, 2027 7:46 PM.", Some("2027-01-05T17:46:59Z")),
            ("limit · resets 7:49pm (UTC)", Some("2026-12-31T19:49:59Z")),
            ("limit · resets Jan 2, 7pm (UTC)", Some("2027-01-02T19:00:59Z")),
            ("Your quota will reset after 19h14m47s.", Some("2027-01-01T13:15:17Z")),
            ("Please retry in 12.5s.", Some("2026-12-31T18:00:42.5Z")),
            ("Resets in 4hr 10min.", Some("2026-12-31T22:10:30Z")),
            ("Try again in ~47 min.", Some("2026-12-31T18:47:30Z")),
            ("try again in 2 days 3 hours", Some("2027-01-02T21:00:30Z")),
            ("resets at 2027-01-01T00:00:00Z", Some("2027-01-01T00:00:00Z")),
            (r#"{"resets_at":1798743600}"#, Some("2026-12-31T19:00:00Z")),
            ("Please try again later.", None),
            ("retry 3 of 5", None),
            ("retry after 3 attempts", None),
            ("try again in 99999999999999999999999 days", None),
            ("try again at 77:99", None),
        ];
        for (message, expected) in cases {
            let found = find(message, now, &local).map(|time| time.to_string());
            assert_eq!(found.as_deref(), expected, "{message}");
        }
    }
}
