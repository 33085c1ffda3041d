//! Reads a run's summary a line at a time, so that none goes unchecked.

use std::collections::VecDeque;

pub struct Summary<'a> {
    lines: VecDeque<&'a str>,
}

impl<'a> Summary<'a> {
    pub fn of(output: &'a str) -> Self {
        let lines = output.lines().skip_while(|line| !line.contains(" of 20 completed"));
        Self { lines: lines.filter(|line| !line.is_empty()).collect() }
    }

    /// The rest of the next line, if it starts so.
    pub fn maybe(&mut self, start: &str) -> Option<&'a str> {
        let rest = self.lines.front()?.strip_prefix(start)?;
        self.lines.pop_front();
        Some(rest)
    }

    #[track_caller]
    pub fn after(&mut self, start: &str) -> &'a str {
        let next = self.lines.front().copied();
        let Some(rest) = self.maybe(start) else {
            panic!("{next:?} does not start with `{start}`")
        };
        rest
    }

    #[track_caller]
    pub fn line(&mut self, line: &str) {
        assert_eq!(self.lines.pop_front(), Some(line));
    }

    /// The entries under this heading, sorted. There are none if it is not next.
    pub fn section(&mut self, heading: &str) -> Vec<&'a str> {
        let mut entries = Vec::new();
        if self.maybe(heading).is_some() {
            entries.extend(std::iter::from_fn(|| self.maybe("  ")));
        }
        entries.sort();
        entries
    }

    #[track_caller]
    pub fn end(self) {
        assert!(self.lines.is_empty(), "{:?}", self.lines);
    }
}

/// Of "2.5s" or "1m 39s".
pub fn seconds(duration: &str) -> f64 {
    let part = |part: &str| match part.split_at(part.len() - 1) {
        (minutes, "m") => minutes.parse::<f64>().unwrap() * 60.0,
        (seconds, "s") => seconds.parse().unwrap(),
        _ => panic!("`{duration}` is no duration"),
    };
    duration.split(' ').map(part).sum()
}
