//! A plan's text, and places in it.

use std::fmt;

use itertools::Itertools;
use tasklane_core::Text;

pub(crate) const NO_BREAK_SPACE: char = '\u{a0}';

pub struct File {
    pub name: Text,
    text: String,
    /// Where each line starts in `body`.
    lines: Vec<usize>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Place {
    pub file: Text,
    pub line: usize,
}

impl File {
    pub fn new(name: impl Into<Text>, text: String) -> Self {
        let mut file = Self { name: name.into(), text, lines: Vec::new() };
        file.lines =
            [0].into_iter().chain(file.body().match_indices('\n').map(|(at, _)| at + 1)).collect();
        file
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// As Markdown is meant by those who paste it from a web page, or end their lines with a bare
    /// carriage return.
    pub(crate) fn with_plain_spaces(&self) -> Self {
        let lines = self.body().replace("\r\n", "\n").replace('\r', "\n");
        Self::new(self.name.clone(), lines.replace(NO_BREAK_SPACE, " "))
    }

    /// From an offset in `with_plain_spaces` to that in the text itself.
    pub(crate) fn true_offsets(&self) -> impl Fn(usize) -> usize {
        // Each of these is a byte shorter there.
        let shrunk =
            self.body().match_indices("\r\n").merge(self.body().match_indices(NO_BREAK_SPACE));
        let shrunk: Vec<usize> = shrunk.enumerate().map(|(lost, (at, _))| at - lost).collect();
        let byte_order_mark = self.text.len() - self.body().len();
        move |offset| byte_order_mark + offset + shrunk.partition_point(|&at| at < offset)
    }

    /// The text, less any byte-order mark. All offsets are into this.
    pub(crate) fn body(&self) -> &str {
        self.text.trim_start_matches('\u{feff}')
    }

    pub(crate) fn place(&self, offset: usize) -> Place {
        Place {
            file: self.name.clone(),
            line: self.lines.partition_point(|&start| start <= offset),
        }
    }

    pub(crate) fn line_start(&self, offset: usize) -> usize {
        self.lines[self.place(offset).line - 1]
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.file, self.line)
    }
}
