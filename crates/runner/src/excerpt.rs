//! Picks the lines that say why a program failed. A test suite prints those among thousands, and ends
//! on a tally or on its build tool's complaint.

use std::collections::{BTreeMap, VecDeque};
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::coordinator::Excerpt;

const LINE_BYTES: usize = 400;
/// How many of the lines that tell of errors are kept, from the first on.
const ERROR_LINES: usize = 40;
/// How many lines after each are kept with it, as they have the place and the values.
const LINES_AFTER: usize = 3;
const LAST_LINES: usize = 15;

/// A line that names what failed, or says how.
static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        r"\b(FAIL|FAILED|FAILURE|ERROR)\b",
        r"^\s*(not ok\b|E\s{2,}\S|Traceback \(|[✕✗✖×●] |\d+\) \S)",
        r"(?i)(^|[\s:])(error|fatal|panic)(\[\w+\]| TS\d+)?:",
        r"\b[A-Z]\w*(Error|Exception)\b(:| \[|$)",
        r"panicked at|(?i:assertion)\b.*\bfailed|not found$|Segmentation fault",
    ];
    Regex::new(&patterns.join("|")).expect("the patterns are ours")
});

/// A test that passes may have any of those words in its name.
static PASS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\.\.\. ok$|\bPASSED\b|^\s*(ok\b|PASS\b|--- PASS|# Subtest:|[✓✔] )")
        .expect("the pattern is ours")
});

pub struct Excerpter {
    looks_for_errors: bool,
    /// The line so far.
    partial: Vec<u8>,
    lines: usize,
    /// By their numbers, as are `last`.
    errors: BTreeMap<usize, Vec<u8>>,
    lines_to_keep: usize,
    last: VecDeque<(usize, Vec<u8>)>,
}

impl Excerpter {
    /// For a check or a set-up.
    pub fn of_errors() -> Self {
        Self { looks_for_errors: true, ..Self::of_end() }
    }

    /// For a child, which may have put right any error that it met on the way.
    pub fn of_end() -> Self {
        Self {
            looks_for_errors: false,
            partial: Vec::new(),
            lines: 0,
            errors: BTreeMap::new(),
            lines_to_keep: 0,
            last: VecDeque::new(),
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let room = LINE_BYTES.saturating_sub(self.partial.len());
            self.partial.extend(&piece[..piece.len().min(room)]);
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        let mut line = anstream::adapter::strip_bytes(&self.partial).into_vec();
        self.partial.clear();
        line.truncate(line.trim_ascii_end().len());
        if line.is_empty() {
            return;
        }
        self.lines += 1;
        if self.looks_for_errors && self.errors.len() < ERROR_LINES {
            if ERROR.is_match(&line) && !PASS.is_match(&line) {
                self.lines_to_keep = 1 + LINES_AFTER;
            }
            if self.lines_to_keep > 0 && !PASS.is_match(&line) {
                self.errors.insert(self.lines, line.clone());
            }
            self.lines_to_keep = self.lines_to_keep.saturating_sub(1);
        }
        if self.last.len() == LAST_LINES {
            self.last.pop_front();
        }
        self.last.push_back((self.lines, line));
    }

    pub fn finish(mut self) -> Excerpt {
        self.end_line();
        let text_of = |line: &[u8]| String::from_utf8_lossy(line).into_owned();
        let last_line = self.last.back().map(|(_, line)| line);
        let headline =
            self.errors.values().next().or(last_line).map(|line| text_of(line.trim_ascii()));

        self.errors.extend(self.last);
        let mut lines = Vec::new();
        let mut previous = 0;
        for (number, line) in self.errors {
            if number > previous + 1 {
                lines.push("…".to_owned());
            }
            lines.push(text_of(&line));
            previous = number;
        }
        Excerpt { headline, text: lines.join("\n"), names_outage: false }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excerpt(mut excerpter: Excerpter, output: &str) -> Excerpt {
        for piece in output.as_bytes().chunks(7) {
            excerpter.push(piece);
        }
        excerpter.finish()
    }

    #[test]
    fn the_first_error_is_found_among_thousands_of_lines() {
        let noise = "test reports_an_error: ValueError ... ok\n".repeat(2_000);
        let errors = [
            "test parse::empty ... FAILED",
            "error[E0308]: mismatched types",
            "FAILED tests/test_a.py::test_b - assert 1 == 2",
            "FAIL: test_sum (tests.TestSum)",
            "ModuleNotFoundError: No module named 'six'",
            "--- FAIL: TestSum (0.00s)",
            "not ok 3 - adds",
            "● adds › two numbers",
            "1) adds two numbers",
            "src/a.ts(3,7): error TS2322: Type 'string' is not a number",
            "a.c:3:5: error: unknown type name",
            "sh: 1: pytest: not found",
        ];
        for error in errors {
            let output =
                format!("{noise}  \x1b[31m{error}\x1b[0m\n  at line 7\n{noise}make: *** Error 1");
            let found = excerpt(Excerpter::of_errors(), &output);
            assert_eq!(found.headline.as_deref(), Some(error));
            assert!(
                found.text.starts_with(&format!("…\n  {error}\n  at line 7\n…\n")),
                "{found:?}"
            );
            assert!(found.text.ends_with("make: *** Error 1"));
        }
    }

    #[test]
    fn with_no_error_in_it_output_is_told_by_its_end() {
        let found = excerpt(Excerpter::of_errors(), "first\r\n\r\nlast");
        assert_eq!(found.headline.as_deref(), Some("last"));
        assert_eq!(found.text, "first\nlast");
        assert_eq!(excerpt(Excerpter::of_errors(), ""), Excerpt::default());
    }

    #[test]
    fn a_childs_earlier_errors_are_not_why_it_failed() {
        let output = format!("error: typo\n{}Out of memory\n", "working\n".repeat(100));
        let found = excerpt(Excerpter::of_end(), &output);
        assert_eq!(found.headline.as_deref(), Some("Out of memory"));
        assert!(!found.text.contains("typo"));
    }

    #[test]
    fn an_excerpt_is_bounded_whatever_is_printed() {
        let output = format!("error: {}\n", "é".repeat(5_000)).repeat(300);
        let found = excerpt(Excerpter::of_errors(), &output);
        assert!(found.text.len() < (ERROR_LINES + LAST_LINES) * (LINE_BYTES + 10));
    }
}
