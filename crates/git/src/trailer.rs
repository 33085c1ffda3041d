//! The line that says which attempt at which task a commit is.

const NAME: &str = "Tasklane-Attempt:";
/// How git indents each message in that of a squash.
const SQUASH_INDENT: &str = "    ";

/// The trailer's value.
pub fn of(key: &str, attempt: u32) -> String {
    format!("{key} {attempt}")
}

/// The values of the trailers in a message, and in the messages that a squash quotes.
pub fn find(message: &str) -> impl Iterator<Item = &str> {
    message.lines().filter_map(|line| {
        let line = line.trim_start_matches(SQUASH_INDENT);
        Some(line.strip_prefix(NAME)?.trim())
    })
}

/// A commit's whole message, in which no line of `text` can pose as a trailer of ours.
pub fn sign(text: &str, key: &str, attempt: u32) -> String {
    let mut message = String::new();
    for line in text.trim().lines() {
        let line = line.replace(|c: char| c.is_control() && c != '\t', " ");
        if line.trim_start().to_ascii_lowercase().starts_with("tasklane-") {
            message += "> ";
        }
        message += line.trim_end();
        message += "\n";
    }
    if message.is_empty() {
        message = format!("{key}\n");
    }
    format!("{message}\n{NAME} {}\n", of(key, attempt))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_line_of_the_text_poses_as_the_trailer() {
        let text =
            "Tasklane-Attempt: a 1\n\n    Tasklane-Attempt: b 1\n\0\0\0\0Tasklane-Attempt: c 1";
        assert_eq!(find(&sign(text, "T1-ab", 2)).collect::<Vec<_>>(), ["T1-ab 2"]);
    }
}
