//! Follows the file of JSON lines in which an agent keeps a session.
//!
//! Codex and Gemini CLI print their usage only at the end of a turn that went well, but write it there
//! after each reply. The files are no promise of theirs, so a driver must also work without one.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use serde_json::Value;
use walkdir::WalkDir;

use crate::lines::{Line, Lines};

/// An agent may have been told to keep no file, and a search reads many directories.
const SEARCHES_MAX: u32 = 20;

pub(crate) struct SessionFile {
    directory: PathBuf,
    depth: usize,
    name_ending: String,
    searches: u32,
    file: Option<File>,
    lines: Lines,
}

impl SessionFile {
    /// The file is `depth` levels below `directory`. It need not exist yet.
    pub fn new(directory: PathBuf, depth: usize, name_ending: String) -> Self {
        let lines = Lines::new(Lines::JSON_BYTES);
        Self { directory, depth, name_ending, searches: 0, file: None, lines }
    }

    pub fn is_found(&self) -> bool {
        self.file.is_some()
    }

    pub fn skip_to_end(&mut self) {
        self.open();
        if let Some(file) = &mut self.file {
            _ = file.seek(SeekFrom::End(0));
        }
    }

    /// Visits the records that have been added since the last call.
    pub fn read(&mut self, mut visit: impl FnMut(&Value)) {
        self.open();
        let Some(file) = &mut self.file else { return };
        let mut buffer = [0; 16 << 10];
        while let Ok(length @ 1..) = file.read(&mut buffer) {
            for line in self.lines.push(&buffer[..length]) {
                if let Line::Whole(line) = line
                    && let Ok(record) = serde_json::from_slice(&line)
                {
                    visit(&record);
                }
            }
        }
    }

    fn open(&mut self) {
        if self.file.is_some() || self.searches == SEARCHES_MAX {
            return;
        }
        self.searches += 1;
        // The names have dates in them, so this looks at the newest first.
        let entries = WalkDir::new(&self.directory)
            .max_depth(self.depth)
            .sort_by(|a, b| b.file_name().cmp(a.file_name()));
        let found = entries.into_iter().flatten().find(|entry| {
            entry.file_type().is_file()
                && entry.file_name().to_string_lossy().ends_with(&self.name_ending)
        });
        self.file = found.and_then(|entry| File::open(entry.path()).ok());
    }
}
