//! Reading a configuration file.

use std::io::ErrorKind;
use std::ops::Range;
use std::path::Path;

use serde::de::DeserializeOwned;
use tasklane_core::{Error, Result};

/// `None` if there is no file.
pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let refuse = |why: String, hint| Error::invalid(format!("{}: {why}", path.display()), hint);
    match std::fs::read_to_string(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(refuse(
            error.to_string(),
            "Make it a UTF-8 file that you can read, or remove it for the defaults.",
        )),
        Ok(text) => toml_edit::de::from_str(&text).map(Some).map_err(|error| {
            refuse(
                locate(&text, error.span(), error.message()),
                "Correct that line, or delete it for the default.",
            )
        }),
    }
}

/// A TOML error, with its line.
pub fn locate(text: &str, span: Option<Range<usize>>, message: &str) -> String {
    let before = span.and_then(|span| text.get(..span.start)).unwrap_or_default();
    format!("line {}: {message}", before.matches('\n').count() + 1)
}
