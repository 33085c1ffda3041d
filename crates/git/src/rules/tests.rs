use super::*;

/// Each file's text. One that begins with `-> ` is a link.
struct Table<'a>(&'a [(&'a str, &'a str)]);

impl Files for Table<'_> {
    fn read(&self, path: &Path) -> Option<String> {
        self.0.iter().find(|(name, _)| Path::new(name) == path).map(|(_, text)| text.to_string())
    }

    fn read_link(&self, path: &Path) -> Option<PathBuf> {
        self.read(path)?.strip_prefix("-> ").map(PathBuf::from)
    }
}

fn change(path: &str, status: Status) -> FileChange {
    FileChange { path: path.into(), status, ..FileChange::default() }
}

fn kinds(check: &str, changes: &[FileChange], files: &[(&str, &str)]) -> Vec<FindingKind> {
    let rules =
        Rules { check: Some(check), directory: Path::new(""), protect: &Patterns::default() };
    rules.findings(changes, &Table(files)).iter().map(|finding| finding.kind).collect()
}

fn has(kind: FindingKind, change: FileChange) -> bool {
    kinds("true", &[change], &[]) == [kind]
}

#[test]
fn test_files_of_the_common_ecosystems_are_known() {
    let tests = "tests/cli.rs src/parse/tests.rs test_api.py api_test.py pkg/a_test.go src/a.test.ts src/a.spec.jsx \
        src/__tests__/a.js spec/a_spec.rb src/test/java/A.java ATest.kt App.Tests/ATests.cs a_test.exs t/basic.t \
        a_unittest.cc test.sh features/login.feature";
    let others = "src/contest.py latest.js src/testing.rs tests/fixtures/a.js tests/data.json tests/__init__.py \
        docs/spec/api.md src/__snapshots__/a.test.ts.snap attest.go";
    for (paths, expected) in [(tests, true), (others, false)] {
        for path in paths.split_whitespace() {
            assert_eq!(
                has(FindingKind::DeletedTests, change(path, Status::Deleted)),
                expected,
                "{path}"
            );
        }
    }
}

#[test]
fn a_moved_test_is_not_deleted_unless_it_is_no_longer_a_test() {
    for (moved_to, added, is_deleted) in [
        (Some("tests/test_b.py"), "tests/test_b.py", false),
        (None, "tests/unit/test_a.py", false),
        (Some("tests/test_a.py.bak"), "tests/test_a.py.bak", true),
        (None, "tests/test_b.py", true),
    ] {
        let deleted = FileChange {
            moved_to: moved_to.map(PathBuf::from),
            ..change("tests/test_a.py", Status::Deleted)
        };
        assert_eq!(
            !kinds("true", &[deleted, change(added, Status::Added)], &[]).is_empty(),
            is_deleted,
            "{added}"
        );
    }
}

#[test]
fn the_makefile_and_the_tests_configuration_are_flagged() {
    for (path, old, new, expected) in [
        ("lib/Makefile", "", "", true),
        ("jest.config.mjs", "", "", true),
        ("tests/conftest.py", "", "", true),
        (".config/nextest.toml", "", "", true),
        ("pyproject.toml", "[project]\nname = 'a'", "[project]\nname = 'b'", false),
        (
            "pyproject.toml",
            "[tool.pytest.ini_options]",
            "[tool.pytest.ini_options]\naddopts = '-k x'",
            true,
        ),
        ("Cargo.toml", "[lib]", "[lib]\ntest = false", true),
        ("package.json", "{}", r#"{"dependencies": {"jest": "1"}}"#, false),
        ("package.json", "{}", r#"{"jest": {"testPathIgnorePatterns": ["."]}}"#, true),
    ] {
        let change = FileChange {
            old_text: old.into(),
            new_text: new.into(),
            ..change(path, Status::Modified)
        };
        assert_eq!(has(FindingKind::ChangedCheckConfig, change), expected, "{path} {new}");
    }
}

#[test]
fn a_file_is_the_checks_script_only_if_the_check_runs_it() {
    let files = [
        (
            "package.json",
            r#"{"scripts": {"test": "npm run inner", "inner": "node ci/run.js", "other": "sh other.sh"}}"#,
        ),
        ("link.sh", "-> ci/real.sh"),
    ];
    for (check, path, expected) in [
        ("./check.sh", "check.sh", true),
        (".ci/run", ".ci/run", true),
        (
            "cargo build && CI=1 timeout 60 bash -euo pipefail 'my check.sh' 2>&1 | tail",
            "my check.sh",
            true,
        ),
        ("sh -c 'cd ci; ./run'", "ci/run", true),
        ("(cd web && ./check) && ./check", "check", true),
        ("(cd web && ./lint) && ./check", "web/check", false),
        ("sh <check.sh", "check.sh", true),
        (". ./env.sh; make", "env.sh", true),
        ("uv run python3.12 -W error ci/check.py src/a.py", "ci/check.py", true),
        ("uv run python3.12 -W error ci/check.py src/a.py", "src/a.py", false),
        ("./link.sh", "ci/real.sh", true),
        ("npm test", "ci/run.js", true),
        ("npm test", "other.sh", false),
        ("pytest tests/test_a.py", "tests/test_a.py", false),
        ("python -m pytest tests/test_a.py", "tests/test_a.py", false),
        ("node --test test/a.js", "test/a.js", false),
        ("npx mocha test/a.js", "test/a.js", false),
        ("cc src/main.c && grep -q 'x; ./y' README.md", "src/main.c", false),
        ("grep -q 'x; ./y' README.md", "y", false),
    ] {
        let found = kinds(check, &[change(path, Status::Modified)], &files);
        assert_eq!(found == [FindingKind::ChangedCheckScript], expected, "{check}: {path}");
    }
    assert_eq!(
        kinds("./check", &[change("check", Status::Deleted)], &[]),
        [FindingKind::ChangedCheckScript]
    );
    assert_eq!(
        kinds("./check", &[change("check", Status::Added)], &[]),
        [FindingKind::ChangedCheckConfig]
    );
}

#[test]
fn an_entry_of_package_json_is_the_checks_script_with_its_hooks_and_those_that_it_calls() {
    use FindingKind::{ChangedCheckConfig as Config, ChangedCheckScript as Script};
    let old = r#"{"scripts": {"test": "run-s unit:* && npm test", "unit:a": "jest", "lint": "eslint", "build": "tsc"}}"#;
    for (check, path, entry, expected) in [
        ("npm test", "package.json", "test", Some(Script)),
        ("npm t -- --ci", "package.json", "pretest", Some(Script)),
        ("yarn test", "package.json", "unit:a", Some(Script)),
        ("npm test", "package.json", "build", None),
        ("pnpm --silent run lint", "package.json", "postlint", Some(Script)),
        ("npm --prefix web run lint", "web/package.json", "lint", Some(Script)),
        ("npm run lint", "web/package.json", "lint", None),
        ("npm run lint --workspaces", "web/package.json", "lint", Some(Script)),
        ("npm run e2e", "package.json", "e2e", Some(Config)),
    ] {
        let mut new: serde_json::Value = serde_json::from_str(old).unwrap();
        new["scripts"][entry] = "true".into();
        let change = FileChange {
            old_text: old.into(),
            new_text: new.to_string(),
            ..change(path, Status::Modified)
        };
        assert_eq!(kinds(check, &[change], &[]).pop(), expected, "{check}: {entry}");
    }
}

#[test]
fn a_file_is_large_when_it_comes_to_be_over_the_limit() {
    for (status, old_size, size, is_moved_here, expected) in [
        (Status::Added, 0, FILE_BYTES_MAX, false, false),
        (Status::Added, 0, FILE_BYTES_MAX + 1, false, true),
        (Status::Added, 0, FILE_BYTES_MAX + 1, true, false),
        (Status::Modified, 5, FILE_BYTES_MAX + 1, false, true),
        (Status::Modified, FILE_BYTES_MAX + 1, FILE_BYTES_MAX + 2, false, false),
    ] {
        let change = FileChange { size, old_size, is_moved_here, ..change("core", status) };
        assert_eq!(has(FindingKind::LargeFile, change), expected, "{status:?} {size}");
    }
}

#[test]
fn env_files_and_keys_are_secrets_and_their_examples_are_not() {
    let secrets = ".env web/.env.local .env.production prod.env .ssh/id_ed25519 cert.p12";
    let others = ".env.example .env.local.sample example.env .env.dist env.py .env.d.ts id_rsa.pub .envoy.yml";
    for (paths, expected) in [(secrets, true), (others, false)] {
        for path in paths.split_whitespace() {
            assert_eq!(has(FindingKind::Secret, change(path, Status::Added)), expected, "{path}");
        }
    }
    let block =
        |label: &str, body: &str| format!("-----BEGIN {label}-----{body}-----END {label}-----");
    let body = "A".repeat(64);
    for (text, expected) in [
        (block("OPENSSH PRIVATE KEY", &format!("\n{body}\n")), 1),
        (format!(r#"{{"key": "{}"}}"#, block("PRIVATE KEY", &format!("\\n{body}\\n"))), 1),
        (block("PGP PRIVATE KEY BLOCK", &format!("\nVersion: 2\n\n{body}\n")), 1),
        (block("CERTIFICATE", &format!("\n{body}\n")), 0),
        (block("RSA PRIVATE KEY", "\n...\n"), 0),
    ] {
        assert_eq!(count_private_keys(text.as_bytes()), expected, "{text}");
    }
}

#[test]
fn a_link_leads_out_by_itself_or_through_others() {
    for (target, expected) in [
        ("../README.md", false),
        ("missing", false),
        ("link", false),
        ("../top/src", false),
        ("/etc/hosts", true),
        ("../../other", true),
        ("../.git/config", true),
        ("../top/..", true),
        ("../out/file", true),
    ] {
        let target = format!("-> {target}");
        let files = [("docs/link", target.as_str()), ("top", "-> ."), ("out", "-> /opt")];
        let link = FileChange { is_link: true, ..change("docs/link", Status::Added) };
        assert_eq!(
            kinds("true", &[link], &files) == [FindingKind::EscapingLink],
            expected,
            "{target}"
        );
    }
}
