//! Whether a conflict has been resolved.

use std::path::Path;

use crate::git::is_object_id;

/// How a merge of ours labels the task's side, and the branch's.
pub const OURS: &str = "this-task";
pub const THEIRS: &str = "other-tasks";

/// Looks for our own labels, as a file may show markers on purpose. 0.4.0 labelled with a commit.
pub fn has_markers(contents: &[u8]) -> bool {
    String::from_utf8_lossy(contents).lines().any(|line| {
        let Some((marker, rest)) = line.split_once(' ') else { return false };
        let label = rest.split(':').next().unwrap_or(rest).trim();
        let is_all = |sign| marker.len() >= 3 && marker.bytes().all(|byte| byte == sign);
        (is_all(b'<') && label == OURS)
            || (is_all(b'>') && (label == THEIRS || is_object_id(label)))
    })
}

/// Whether the text has exactly this path as a whole word.
pub fn names_path(text: &str, path: &Path) -> bool {
    let path = path.to_string_lossy();
    let is_in_name = |c: char| c.is_alphanumeric() || "_-/.~@+#%".contains(c);
    text.match_indices(&*path).any(|(at, _)| {
        let before = &text[..at];
        let before = before.strip_suffix("./").unwrap_or(before);
        // Full stops end a sentence, unless more of a name follows them.
        let after = text[at + path.len()..].trim_start_matches('.');
        !before.ends_with(is_in_name) && !after.starts_with(is_in_name)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_exact_path_names_a_file() {
        for (text, expected) in [
            ("logo.png", true),
            ("Kept logo.png.", true),
            ("Kept `./logo.png`, as it is newer", true),
            ("dark-logo.png and logo.png", true),
            ("dark-logo.png", false),
            ("img/logo.png", false),
            ("../logo.png", false),
            ("logo.png.bak", false),
            ("logo.pngs", false),
            ("logo.png/x", false),
        ] {
            assert_eq!(names_path(text, Path::new("logo.png")), expected, "{text}");
        }
    }

    #[test]
    fn only_our_own_markers_count() {
        assert!(has_markers(b"a\n<<<<<<< this-task\r\nb\n"));
        assert!(has_markers(b"\xff\n>>>>>>>>>> other-tasks:old/name\n"));
        assert!(!has_markers(b"<<<<<<< HEAD\n=======\n>>>>>>> feature\n"));
    }
}
