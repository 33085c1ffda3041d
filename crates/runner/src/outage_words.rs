//! Whether an agent's last words tell of an outage.

const LINES: usize = 5;
/// How a transcript begins the line of a tool's call.
const TOOL_CALL: &str = "> ";

/// `phrases` are in lower case. Tool calls and paths are about the task, so they are passed over.
pub fn are_in(output: &str, phrases: &[String]) -> bool {
    let last = output.lines().rev().take_while(|line| !line.starts_with(TOOL_CALL)).take(LINES);
    last.map(without_paths).any(|line| phrases.iter().any(|phrase| line.contains(phrase)))
}

fn without_paths(line: &str) -> String {
    let is_in_path = |c: char| c.is_alphanumeric() || "/._-".contains(c);
    let is_path =
        |word: &&str| word.trim_matches(|c: char| !c.is_alphanumeric()).contains(['/', '.']);
    let words = line.split_inclusive(|c| !is_in_path(c));
    words.filter(|word| !is_path(word)).collect::<String>().to_lowercase()
}

#[cfg(test)]
mod tests {
    #[test]
    fn errors_name_an_outage_and_paths_and_tool_calls_do_not() {
        let phrases = ["quota", "rate_limit", "usage limit", "/login"].map(String::from);
        let are_in = |output| super::are_in(output, &phrases);
        let errors = [
            "> Read a.rs\nYou've reached your Usage Limit.",
            r#"API Error: 429 {"type":"rate_limit_error","see":"https://a.b/c"}"#,
            "Please run /login",
        ];
        let work = [
            "cannot compile src/quota.rs:7",
            "in quota.rs, src/login",
            "A quota!\n> Bash grep quota\nPanic",
        ];
        assert_eq!((errors.map(are_in), work.map(are_in)), ([true; 3], [false; 3]));
    }
}
