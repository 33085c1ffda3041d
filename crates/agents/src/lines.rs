//! Cuts bytes that come in any chunks into lines, in bounded memory.

pub(crate) struct Lines {
    unfinished: Vec<u8>,
    bytes_max: usize,
    is_overlong: bool,
}

pub(crate) enum Line {
    Whole(Vec<u8>),
    /// The first piece of a line that is over the limit.
    Start(Vec<u8>),
    /// A later piece of such a line.
    Rest(Vec<u8>),
}

impl Lines {
    /// A line of JSON may hold a whole file, or an image.
    pub const JSON_BYTES: usize = 16 << 20;
    pub const TEXT_BYTES: usize = 64 << 10;

    pub fn new(bytes_max: usize) -> Self {
        Self { unfinished: Vec::new(), bytes_max, is_overlong: false }
    }

    pub fn push(&mut self, mut bytes: &[u8]) -> Vec<Line> {
        let mut lines = Vec::new();
        while !bytes.is_empty() {
            let fitting = &bytes[..bytes.len().min(self.bytes_max - self.unfinished.len())];
            let newline = fitting.iter().position(|&byte| byte == b'\n');
            let (piece, rest) = bytes.split_at(newline.map_or(fitting.len(), |at| at + 1));
            self.unfinished.extend_from_slice(piece);
            bytes = rest;
            if newline.is_some() || self.unfinished.len() == self.bytes_max {
                lines.push(self.take(newline.is_some()));
            }
        }
        lines
    }

    /// The last line, if it has no newline.
    pub fn finish(&mut self) -> Option<Line> {
        if self.unfinished.is_empty() { None } else { Some(self.take(true)) }
    }

    fn take(&mut self, has_ended: bool) -> Line {
        let bytes = std::mem::take(&mut self.unfinished);
        let was_overlong = std::mem::replace(&mut self.is_overlong, !has_ended);
        if was_overlong {
            Line::Rest(bytes)
        } else if has_ended {
            Line::Whole(bytes)
        } else {
            Line::Start(bytes)
        }
    }
}
