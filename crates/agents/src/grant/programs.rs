//! What common programs do, as far as their arguments show it.

use super::shell::Word;

pub(super) enum Effect {
    /// It touches no file, or it reports on the task.
    Nothing,
    /// It reads the files that its arguments name.
    Reads,
    /// It makes or changes them.
    Writes,
    /// It deletes or moves them.
    Removes,
    Unknown,
}

#[rustfmt::skip]
const READERS: [&str; 17] = [
    "ls", "cat", "head", "tail", "wc", "grep", "egrep", "fgrep", "cut", "nl", "diff", "cmp", "stat", "du", "realpath",
    "readlink", "od",
];
#[rustfmt::skip]
const GIT_READERS: [&str; 14] = [
    "status", "diff", "log", "show", "blame", "grep", "ls-files", "ls-tree", "rev-parse", "rev-list", "merge-base",
    "describe", "shortlog", "cat-file",
];
#[rustfmt::skip]
const FIND_ACTIONS: [&str; 9] = [
    "-exec", "-execdir", "-ok", "-okdir", "-delete", "-fls", "-fprint", "-fprint0", "-fprintf",
];
/// These change only what a program prints, or how much it tests.
#[rustfmt::skip]
const HARMLESS_VARIABLES: [&str; 10] = [
    "CI", "LANG", "LC_ALL", "TZ", "NO_COLOR", "FORCE_COLOR", "NODE_ENV", "RUST_BACKTRACE", "RUST_LOG", "PYTHONUNBUFFERED",
];
/// Further arguments would make these run, fetch or write anything at all.
#[rustfmt::skip]
const OPEN_ENDED: [&str; 31] = [
    "cd", "export", "set", "exit", "eval", "exec", "trap", "command", "env", "sudo", "xargs", "time", "nice", "timeout",
    "curl", "wget", "ssh", "scp", "rsync", "awk", "sed", "find", "git", "rg", "sort", "uniq", "tar", "ln", "dd",
    "printf", "test",
];
/// These run anything, unless an argument has already said what.
#[rustfmt::skip]
const INTERPRETERS: [&str; 16] = [
    "sh", "bash", "dash", "zsh", "python", "python3", "node", "deno", "bun", "ruby", "perl", "php", "npx", "uvx", ".",
    "source",
];

pub(super) fn effect(words: &[Word]) -> Effect {
    let words: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
    let Some((&program, arguments)) = words.split_first() else { return Effect::Nothing };
    let has = |is_it: fn(&str) -> bool| arguments.iter().any(|argument| is_it(argument));
    match program {
        "echo" | "pwd" | "true" | "false" | "which" | "basename" | "dirname" | "tr" => {
            Effect::Nothing
        }
        "tasklane" if is_report(arguments) => Effect::Nothing,
        _ if READERS.contains(&program) => Effect::Reads,
        "find" if !has(|argument| FIND_ACTIONS.contains(&argument)) => Effect::Reads,
        "rg" if !has(makes_rg_run_a_program) => Effect::Reads,
        "sort" if !has(makes_sort_write) => Effect::Reads,
        // A second file would be its output.
        "uniq" if !has(|argument| !is_flag(argument)) => Effect::Reads,
        "sed" if only_prints_lines(arguments) => Effect::Reads,
        "test" if matches!(arguments, ["-e" | "-f" | "-d" | "-x" | "-s", _]) => Effect::Reads,
        "git" if git_only_reads(arguments) => Effect::Reads,
        // A value that is joined to its option could name any path.
        _ if has(|argument| argument.starts_with('-') && !is_flag(argument)) => Effect::Unknown,
        "mkdir" | "touch" | "cp" | "tee" | "chmod" => Effect::Writes,
        "rm" | "rmdir" | "mv" => Effect::Removes,
        _ => Effect::Unknown,
    }
}

fn is_flag(argument: &str) -> bool {
    argument.starts_with('-') && argument.chars().all(|c| c == '-' || c.is_ascii_alphabetic())
}

fn has_short_flag(argument: &str, letters: &[char]) -> bool {
    argument.starts_with('-') && !argument.starts_with("--") && argument.contains(letters)
}

fn is_report(arguments: &[&str]) -> bool {
    matches!(arguments.first(), Some(&("done" | "fail" | "hold" | "send-back")))
}

fn makes_rg_run_a_program(argument: &str) -> bool {
    argument == "--pre" || argument.starts_with("--pre=") || argument.starts_with("--hostname-bin")
}

/// Its long options can be abbreviated, so none is trusted.
fn makes_sort_write(argument: &str) -> bool {
    argument.starts_with("--") || has_short_flag(argument, &['o', 'T'])
}

/// As in `sed -n 10,20p FILE`.
fn only_prints_lines(arguments: &[&str]) -> bool {
    let ["-n", script, files @ ..] = arguments else { return false };
    let Some(range) = script.strip_suffix('p') else { return false };
    range.chars().all(|c| c.is_ascii_digit() || ",$".contains(c))
        && !files.iter().any(|file| file.starts_with('-'))
}

fn git_only_reads(arguments: &[&str]) -> bool {
    // Git accepts abbreviations of `--output`, `--open-files-in-pager` and `--ext-diff`.
    let writes_or_runs = |argument: &&str| {
        ["--ou", "--op", "--ext"].iter().any(|start| argument.starts_with(start))
            || has_short_flag(argument, &['O'])
    };
    let only_lists = |argument: &&str| {
        matches!(*argument, "-a" | "-r" | "-v" | "-vv" | "--all" | "--list" | "--show-current")
    };
    match arguments {
        ["--no-pager", rest @ ..] | ["-C", _, rest @ ..] => git_only_reads(rest),
        ["branch" | "remote", rest @ ..] => rest.iter().all(only_lists),
        ["stash", "list"] => true,
        [subcommand, rest @ ..] => {
            GIT_READERS.contains(subcommand) && !rest.iter().any(writes_or_runs)
        }
        [] => false,
    }
}

/// The `make test` of `CI=1 timeout 60 make test`.
pub(super) fn without_harmless_prefix(words: &[Word]) -> &[Word] {
    let is_harmless = |word: &Word| {
        word.text.split_once('=').is_some_and(|(name, _)| HARMLESS_VARIABLES.contains(&name))
    };
    let is_duration =
        |word: &Word| word.text.trim_end_matches(['s', 'm', 'h']).parse::<u32>().is_ok();
    match words {
        [first, rest @ ..] if is_harmless(first) => without_harmless_prefix(rest),
        [first, limit, rest @ ..] if first.text == "timeout" && is_duration(limit) => rest,
        _ => words,
    }
}

/// Whether a command of the check can be granted, which lets the agent add arguments to it.
pub(super) fn is_safe_with_more_arguments(words: &[Word]) -> bool {
    let assignments = words.iter().take_while(|word| word.text.contains('=')).count();
    let Some((first, arguments)) = words[assignments..].split_first() else { return false };
    let program = first.text.rsplit('/').next().unwrap_or_default();
    if INTERPRETERS.contains(&program) {
        return arguments.iter().any(|argument| !argument.text.starts_with('-'));
    }
    // The programs that we know are judged by the files that they name.
    let bare = Word { text: program.into(), ..Word::default() };
    !OPEN_ENDED.contains(&program) && matches!(effect(&[bare]), Effect::Unknown)
}
