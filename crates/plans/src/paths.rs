//! The files that a task's text names. One too many only keeps two tasks apart, so doubt counts.

use itertools::Itertools;
use tasklane_core::{Text, limits};

const PATHS_MAX: usize = 100;
/// By which a name with no directory is known for a file's.
const EXTENSIONS: &[&str] = &[
    "c", "cc", "cfg", "cpp", "cs", "css", "dart", "ex", "go", "gradle", "h", "hpp", "hs", "html",
    "ini", "java", "js", "json", "jsx", "kt", "lock", "lua", "md", "mjs", "php", "proto", "py",
    "rb", "rs", "scala", "scss", "sh", "sql", "svelte", "swift", "tf", "toml", "ts", "tsx", "txt",
    "vue", "xml", "yaml", "yml", "zig",
];
const FILES: &[&str] = &["Dockerfile", "Makefile", ".gitignore", ".env", ".env.example", "go.mod"];
/// By which a name with no extension is told from "and/or".
const DIRECTORIES: &[&str] = &[
    ".", ".github", "app", "apps", "bin", "cmd", "crates", "docs", "internal", "lib", "packages",
    "pkg", "scripts", "src", "tests",
];

pub fn paths_in<'a>(texts: impl Iterator<Item = &'a Text>) -> Vec<Text> {
    // Code in a fence names what it imports, not what the task edits.
    let prose = texts.flat_map(|text| text.split("```").step_by(2));
    let is_gap = |c: char| !c.is_ascii_graphic() || "`\"'<>,;|=".contains(c);
    let words = prose.flat_map(|prose| prose.split(is_gap));
    let words = words
        .filter(|word| word.contains(['.', '/']) || word.ends_with("file"))
        .flat_map(|word| word.split("]("));
    words.filter_map(path).unique().take(PATHS_MAX).map(Text::from).collect()
}

fn path(word: &str) -> Option<&str> {
    if word.contains("://") {
        return None;
    }
    let word = word.strip_prefix("**").filter(|rest| !rest.starts_with('/')).unwrap_or(word);
    let word = word
        .trim_start_matches(['(', '['])
        .split([':', '#'])
        .next()?
        .trim_end_matches(['.', ')', ']', '!', '?']);
    let word = word.strip_suffix("**").filter(|rest| !rest.ends_with('/')).unwrap_or(word);
    let (first, last) = (word.split('/').next()?, word.rsplit('/').next()?);
    let (stem, extension) = last.rsplit_once('.').unwrap_or_default();
    let has_extension = (1..=6).contains(&extension.len())
        && extension.starts_with(|c: char| c.is_ascii_lowercase())
        && extension.chars().all(|c| c.is_ascii_alphanumeric());
    let is_path = match word.contains('/') {
        true => {
            has_extension
                || last.is_empty()
                || last.contains('*')
                || DIRECTORIES.contains(&first)
                || FILES.contains(&last)
        }
        false => {
            let is_product = extension == "js" && stem.starts_with(char::is_uppercase);
            FILES.contains(&word)
                || (!stem.is_empty() && EXTENSIONS.contains(&extension) && !is_product)
        }
    };
    // A route is no file, and a glob in the first place would reserve the whole repository.
    let is_rooted =
        first.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) && !first.is_empty();
    let is_something = word.contains(|c: char| c.is_ascii_alphabetic());
    (is_path && is_rooted && is_something && word.split('/').count() <= limits::PATH_DEPTH)
        .then_some(word)
}
