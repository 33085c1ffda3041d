//! A plan's text, and places in it.

use std::fmt;

use tasklane_core::Text;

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
