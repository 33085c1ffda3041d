//! Cuts a shell command line into its simple commands, well enough to see which programs it runs.

pub enum Step {
    /// A program and its arguments, without what merely wraps it.
    Command(Vec<String>),
    EnterSubshell,
    LeaveSubshell,
}

/// Words after which another command follows.
const WRAPPERS: [&str; 23] = [
    "!",
    "{",
    "if",
    "then",
    "elif",
    "else",
    "while",
    "until",
    "do",
    "exec",
    "command",
    "time",
    "env",
    "nice",
    "nohup",
    "timeout",
    "sudo",
    "stdbuf",
    "xvfb-run",
    "npx",
    "bunx",
    "cross-env",
    "c8",
];

/// Tools whose subcommand runs another command.
const RUNNERS: [[&str; 2]; 9] = [
    ["uv", "run"],
    ["poetry", "run"],
    ["pipenv", "run"],
    ["pdm", "run"],
    ["coverage", "run"],
    ["bundle", "exec"],
    ["npm", "exec"],
    ["pnpm", "exec"],
    ["mise", "exec"],
];

pub fn steps(line: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut command = String::new();
    let mut quote = None;
    let mut characters = line.chars();
    while let Some(c) = characters.next() {
        match (quote, c) {
            (None | Some('"'), '\\') => {
                command.push(c);
                command.extend(characters.next());
            }
            (None, '\'' | '"') => {
                quote = Some(c);
                command.push(c);
            }
            (Some(open), _) => {
                quote = quote.filter(|_| c != open);
                command.push(c);
            }
            (None, '&') if command.ends_with(['>', '<']) => command.push(c),
            (None, ';' | '&' | '|' | '\n' | '`' | '(' | ')') => {
                end_command(&mut command, &mut steps);
                match c {
                    '(' => steps.push(Step::EnterSubshell),
                    ')' => steps.push(Step::LeaveSubshell),
                    _ => {}
                }
            }
            // With room around it, the file after `<` is an argument like any other.
            (None, '<') => command.push(' '),
            (None, '>') => command.push_str(" >"),
            (None, _) => command.push(c),
        }
    }
    end_command(&mut command, &mut steps);
    steps
}

fn end_command(command: &mut String, steps: &mut Vec<Step>) {
    let words = shlex::split(command).unwrap_or_default();
    command.clear();
    let mut rest = &words[..];
    let mut is_wrapped = false;
    while let Some(word) = rest.first() {
        let name = word.rsplit('/').next().unwrap_or(word);
        let is_assignment = word.split_once('=').is_some_and(|(name, _)| !name.contains('/'));
        let is_option = word.starts_with(|c: char| c == '-' || c.is_ascii_digit());
        if RUNNERS.iter().any(|runner| rest.get(..2).is_some_and(|start| start == runner)) {
            is_wrapped = true;
            rest = &rest[2..];
        } else if WRAPPERS.contains(&name) && (name == word || word.starts_with('/')) {
            is_wrapped = true;
            rest = &rest[1..];
        } else if is_assignment || (is_wrapped && is_option) {
            rest = &rest[1..];
        } else {
            steps.push(Step::Command(rest.into()));
            break;
        }
    }
}
