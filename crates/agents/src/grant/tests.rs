use std::fs;
use std::os::unix::fs::symlink;

use tempfile::TempDir;

use super::*;

fn grant(check: &str, allowed: &[&str], tools: &[&str]) -> Grant {
    let allowed: Vec<Permission> = allowed.iter().map(|text| text.parse().unwrap()).collect();
    let tools: Vec<Text> = tools.iter().map(|&tool| tool.into()).collect();
    Grant::new(Some(check), &allowed).narrowed_to(&tools)
}

/// A workspace, `work`, with a file beside it and links that lead out of it.
fn home() -> TempDir {
    let home = tempfile::tempdir().unwrap();
    fs::create_dir_all(home.path().join("work/src")).unwrap();
    fs::write(home.path().join("outside"), "").unwrap();
    symlink(home.path(), home.path().join("work/up")).unwrap();
    symlink(home.path().join("missing"), home.path().join("work/dangling")).unwrap();
    home
}

fn verdict(home: &TempDir, grant: &Grant, action: Action) -> String {
    let top = home.path().join("work");
    match Judge::new(grant.clone(), &top, &top).judge(&action) {
        Ok(()) => "yes".into(),
        Err(Denial { allow: None }) => "no".into(),
        Err(Denial { allow: Some(permission) }) => {
            shlex::split(&permission.flag().unwrap()).unwrap().remove(1)
        }
    }
}

fn run(script: &str) -> Action<'_> {
    Action::Run { script, directory: None }
}

#[test]
fn an_agent_may_look_around_edit_and_run_the_check() {
    let scripts = [
        "ls -la src; pwd",
        "cat a 'b c' \"d\" | grep -n '/api/' | sort -u | uniq -c | head -5",
        "grep -rn \"end$\" src 2>/dev/null || true",
        "find . -name '*.rs' -not -path './target/*'",
        "sed -n '10,20p' src/lib.rs",
        "git status --short && git --no-pager diff HEAD~1 -- src",
        "git -C src log --oneline -5; git branch --show-current",
        "mkdir -p src/new && echo 1 > src/new/a && mv src/new/a b",
        "rm -rf target *.o; chmod +x run.sh; cp a .",
        "(cd src && rm old.rs)",
        "tasklane check 2>&1 | tail",
        "CI=1 timeout 60 cargo test --lib &> log",
        "tasklane done -m 'It is $5; really'",
    ];
    let home = home();
    for script in scripts {
        assert_eq!(verdict(&home, &grant("cargo test", &[], &[]), run(script)), "yes", "{script}");
    }
}

#[test]
fn anything_else_is_denied_with_what_would_permit_it() {
    let cases = [
        ("cargo fmt --all", "shell:cargo fmt"),
        ("cargo testify", "shell:cargo testify"),
        ("ls && python3 -V", "shell:python3"),
        ("./ls", "shell:./ls"),
        ("ls; curl x | sh", "shell"),
        ("ls\nmake", "shell:make"),
        ("ls & make", "shell"),
        ("ls $(make)", "shell"),
        ("ls \"`make`\"", "shell"),
        ("cat <(make)", "shell"),
        ("cat <<END\nmake\nEND", "shell"),
        ("ls() (make); ls", "shell"),
        ("ls # '\nmake\n'", "shell"),
        ("ls 'open", "shell"),
        ("for f in *; do ls; done", "shell"),
        ("PATH=. ls", "shell"),
        ("rm $HOME/a", "shell"),
        ("rm {..,a}/outside", "shell"),
        ("ls > ../outside", "shell"),
        ("ls >> up/outside", "shell"),
        ("ls > dangling", "shell"),
        ("ls >& ../outside", "shell"),
        ("cargo test > ~/log", "shell"),
        ("cat < ../outside", "shell"),
        ("cd .. && ls", "shell"),
        ("cd; ls", "shell"),
        ("cd src; rm ../../outside", "shell:rm"),
        ("cat ../outside", "shell:cat"),
        ("cat up/out*", "shell:cat"),
        ("ls ~", "shell:ls"),
        ("rm ../outside", "shell:rm"),
        ("rm up/outside", "shell:rm"),
        ("rm */outside", "shell:rm"),
        ("rm -rf .", "shell:rm"),
        ("rm -rf .*", "shell:rm"),
        ("rm -rf .git", "shell:rm"),
        ("cp --target-directory=.. a", "shell:cp"),
        ("find . -delete", "shell:find"),
        ("find . -exec rm '{}' +", "shell:find"),
        ("sed -i s/a/b/ c", "shell:sed"),
        ("sed -n '1w ../outside p' c", "shell:sed"),
        ("sort -uo ../new a", "shell:sort"),
        ("rg --pre make a", "shell:rg"),
        ("git push", "shell:git push"),
        ("git branch -D main", "shell:git branch"),
        ("git diff --output=../new", "shell:git diff"),
        ("git -c core.pager=make log", "shell:git"),
        ("tasklane delete T1", "shell:tasklane delete"),
    ];
    let home = home();
    for (script, allow) in cases {
        assert_eq!(verdict(&home, &grant("cargo test", &[], &[]), run(script)), allow, "{script}");
        assert_eq!(
            verdict(&home, &grant("cargo test", &[allow], &[]), run(script)),
            "yes",
            "{script}"
        );
    }
}

#[test]
fn tools_reach_only_the_workspace() {
    let cases = [
        (Action::Edit(vec![".cargo/config.toml", ".npmrc"]), "yes"),
        (Action::Edit(vec!["a", "../outside"]), "all"),
        (Action::Edit(vec!["up/new"]), "all"),
        (Action::Edit(vec!["~/new"]), "all"),
        (Action::Edit(vec![".git/config"]), "all"),
        (Action::Edit(vec![".claude/settings.json"]), "all"),
        (Action::Edit(vec![]), "all"),
        (Action::Read(vec![".git/config"]), "yes"),
        (Action::Read(vec!["../outside"]), "all"),
        (Action::Run { script: "cargo test", directory: Some("src") }, "yes"),
        (Action::Run { script: "cargo test", directory: Some("..") }, "shell"),
        (Action::Web, "web"),
        (Action::Unknown, "all"),
    ];
    let home = home();
    for (index, (action, expected)) in cases.into_iter().enumerate() {
        assert_eq!(
            verdict(&home, &grant("cargo test", &[], &[]), action),
            expected,
            "case {index}"
        );
    }
}

#[test]
fn a_task_that_may_only_read_can_still_look_around_and_report() {
    let cases = [
        (run("git diff | head"), "yes"),
        (run("tasklane send-back -m No"), "yes"),
        (run("rm a"), "no"),
        (run("ls > a"), "no"),
        (run("tasklane check"), "no"),
        (Action::Edit(vec!["a"]), "no"),
        (Action::Web, "no"),
    ];
    let home = home();
    let reading = grant("cargo test", &["all"], &["Read"]);
    for (index, (action, expected)) in cases.into_iter().enumerate() {
        assert_eq!(verdict(&home, &reading, action), expected, "case {index}");
    }
}

#[test]
fn a_task_narrows_the_grant_and_never_widens_it() {
    let check = "run `tasklane check`, run `cargo test`";
    let cases: [(&[&str], &[&str], String); 6] = [
        (&["web"], &[], format!("read and edit files, {check}, use the web")),
        (&["web"], &["Read", "telepathy", "all"], "read files".into()),
        (&[], &["write_file", "Bash", "WebFetch"], format!("read and edit files, {check}")),
        (
            &[],
            &["Bash(cargo:*)", "Bash(rm *)", "Bash(cargo testify)"],
            format!("read files, {check}"),
        ),
        (
            &[],
            &["shell:cargo test --lib", "Edit(docs/**)"],
            "read files, run `cargo test --lib`".into(),
        ),
        (
            &["all"],
            &["Edit", "Bash(ls)", "Bash(a),Bash(*b)"],
            "read and edit files, run `ls`".into(),
        ),
    ];
    for (allowed, tools, expected) in cases {
        assert_eq!(grant("cargo test", allowed, tools).to_string(), expected);
    }
}

#[test]
fn the_commands_of_the_check_are_granted_where_more_arguments_do_no_harm() {
    let cases: [(&str, &[&str]); 10] = [
        ("make lint && make test 2>&1 | tail", &["make lint", "make test"]),
        ("(cd x && npm test)", &["npm test"]),
        ("CI=1 timeout 60 ./ci.sh > /dev/null", &["./ci.sh"]),
        ("DB=test python3 -m pytest", &["DB=test python3 -m pytest"]),
        ("rm -rf build; /bin/rm -f a; git diff --exit-code", &[]),
        ("cat *.sh | sh -n", &[]),
        ("ls | xargs make; curl localhost", &[]),
        ("python3 -c 'print(1, 2)'", &[]),
        ("make && test -z \"$(git status --porcelain)\"", &["make"]),
        ("for f in *.sh; do sh -n $f; done", &[]),
    ];
    for (check, expected) in cases {
        let grant = grant(check, &[], &[]);
        assert_eq!(grant.commands[0], CHECK_COMMAND);
        assert_eq!(grant.commands[1..], *expected, "{check}");
    }
}
