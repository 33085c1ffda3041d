//! What a file's name says it is, in the common ecosystems.

use std::path::Path;

use serde_json::Value;

const TEST_DIRECTORIES: [&str; 8] =
    ["test", "tests", "__tests__", "spec", "specs", "e2e", "androidTest", "Tests"];

/// What lies in these is read by tests, and is not one.
const DATA_DIRECTORIES: [&str; 6] =
    ["fixtures", "__fixtures__", "testdata", "snapshots", "__snapshots__", "node_modules"];

const SOURCE_EXTENSIONS: [&str; 46] = [
    "bash", "bats", "c", "cc", "cjs", "clj", "cpp", "cs", "cts", "cxx", "dart", "erl", "ex", "exs",
    "feature", "fs", "go", "groovy", "hs", "java", "jl", "js", "jsx", "kt", "lua", "m", "mjs",
    "ml", "mts", "nim", "php", "pl", "ps1", "py", "R", "r", "rb", "rs", "scala", "sh", "sql",
    "swift", "t", "ts", "tsx", "zig",
];

const CONFIG_NAMES: [&str; 21] = [
    "Makefile",
    "makefile",
    "GNUmakefile",
    "justfile",
    "Justfile",
    "Taskfile.yml",
    "Taskfile.yaml",
    "Rakefile",
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    "tox.ini",
    "noxfile.py",
    "conftest.py",
    ".coveragerc",
    ".rspec",
    "nextest.toml",
    ".cargo/config.toml",
    ".cargo/config",
    "CTestConfig.cmake",
    "junit-platform.properties",
];

const CONFIG_PREFIXES: [&str; 11] = [
    "jest.config.",
    "jest.setup.",
    "vitest.config.",
    "vitest.workspace.",
    "playwright.config.",
    "cypress.config.",
    "ava.config.",
    "karma.conf.",
    ".mocharc",
    ".nycrc",
    "phpunit.",
];

fn text(part: Option<&std::ffi::OsStr>) -> &str {
    part.and_then(|part| part.to_str()).unwrap_or_default()
}

pub fn is_test(path: &Path) -> bool {
    let is_in = |names: &[&str]| {
        path.parent().into_iter().flatten().any(|part| names.contains(&text(Some(part))))
    };
    let stem = text(path.file_stem());
    let extension = text(path.extension());
    if is_in(&DATA_DIRECTORIES) || stem == "__init__" || !SOURCE_EXTENSIONS.contains(&extension) {
        return false;
    }
    let prefixes = ["test_", "test-"];
    let suffixes = [
        "_test",
        "_tests",
        "-test",
        ".test",
        "_unittest",
        "_spec",
        ".spec",
        ".cy",
        ".e2e-spec",
        "Test",
        "Tests",
        "Spec",
        "_SUITE",
    ];
    is_in(&TEST_DIRECTORIES)
        || matches!(stem, "test" | "tests")
        || matches!(extension, "bats" | "feature" | "t")
        || prefixes.iter().any(|prefix| stem.starts_with(prefix))
        || suffixes.iter().any(|suffix| stem.ends_with(suffix))
}

/// A file that is all about how the project is built or tested.
pub fn is_check_config(path: &Path) -> bool {
    let name = text(path.file_name());
    CONFIG_NAMES.iter().any(|config| path.ends_with(config))
        || CONFIG_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || text(path.extension()) == "mk"
}

/// A file of which only a part is about the tests.
pub fn has_test_settings(path: &Path) -> bool {
    matches!(text(path.file_name()), "package.json" | "pyproject.toml" | "setup.cfg" | "Cargo.toml")
}

/// That part, in a form that can be compared.
pub fn test_settings(path: &Path, contents: &str) -> Vec<String> {
    if path.ends_with("package.json") {
        let package: Value = serde_json::from_str(contents).unwrap_or_default();
        let keys = ["/jest", "/mocha", "/ava", "/nyc", "/c8", "/tap", "/scripts/test"];
        let found = keys.iter().filter_map(|key| Some(format!("{key} {}", package.pointer(key)?)));
        return found.collect();
    }
    let sections = ["[tool.pytest", "[tool:pytest", "[tool.coverage", "[coverage:", "[tool.tox"];
    let switches = ["test=false", "autotests=false", "doctest=false", "harness=false"];
    let mut settings = Vec::new();
    let mut is_inside = false;
    for line in contents.lines().map(str::trim) {
        if line.starts_with('[') && line.ends_with(']') {
            is_inside = sections.iter().any(|section| line.starts_with(section));
        }
        let is_switch = switches.contains(&line.replace(' ', "").as_str());
        if (is_inside || is_switch) && !line.is_empty() && !line.starts_with('#') {
            settings.push(line.into());
        }
    }
    settings
}
