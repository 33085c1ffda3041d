//! Short forms of text: an excerpt, an id, a fingerprint.

use serde::Serialize;
use twox_hash::XxHash64;

use crate::{Text, limits};

/// The first line of `text`, cut to at most `chars_max` characters.
pub fn excerpt(text: &str, chars_max: usize) -> Text {
    let line = text.lines().next().unwrap_or_default();
    match line.chars().nth(chars_max) {
        Some(_) => line.chars().take(chars_max - 1).chain(['…']).collect(),
        None => line.into(),
    }
}

/// The nearest id to some text, if there is one. An id is safe to paste into a shell command, and
/// cannot be taken for an option.
pub fn id_from(text: &str) -> Option<Text> {
    let allowed = |c: char| if c.is_alphanumeric() || "._-:/".contains(c) { c } else { '-' };
    let id: Text = text
        .chars()
        .skip_while(|c| !c.is_alphanumeric())
        .map(allowed)
        .take(limits::NAME_CHARS)
        .collect();
    (!id.is_empty()).then_some(id)
}

/// Fingerprints are stored, so this must give the same number in every release.
pub fn fingerprint(value: &impl Serialize) -> u64 {
    XxHash64::oneshot(0, &serde_json::to_vec(value).expect("the value is JSON"))
}
