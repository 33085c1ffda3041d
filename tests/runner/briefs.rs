//! What an agent is told.

use serde_json::json;

use super::worktrees::{BRANCH, COMMIT, git, on_branch, repository};
use super::{causes, with_agent};

#[track_caller]
fn assert_has(brief: &str, parts: &[&str]) {
    for part in parts {
        assert!(brief.contains(part), "no `{part}` in:\n{brief}");
    }
}

#[test]
fn all_that_a_person_has_said_is_in_every_later_brief_and_reopening_alone_answers_a_question() {
    let home = with_agent(
        "case $this in
            T1.1) tasklane hold -m 'Tabs or spaces?' ;;
            T1.2) touch broken; tasklane done ;;
            T1.3) rm broken; tasklane done ;;
        esac",
    );
    home.shell("tasklane add Format; tasklane steer T1 'Keep it short'").ok();
    let run = "run --agent fake --check '! ls broken'";
    home.run(run).ends(1, "$ tasklane reopen T1 -m 'YOUR ANSWER'");
    home.ok("reopen T1 -m 'Tabs, please'");
    home.ok(run);
    for attempt in ["T1.2.brief", "T1.3.brief"] {
        let brief = home.read(attempt);
        assert_has(&brief, &["Attempt 1 asked: Tabs or spaces?", "Tabs, please"]);
        assert_eq!(brief.matches("Keep it short").count(), 1, "{brief}");
    }
}

#[test]
fn summaries_cross_phases_within_a_bound() {
    let home = with_agent(r#"tasklane done -m "$TASKLANE_TASK made $(seq -s ' ' 600)""#);
    let first: String = (0..30).map(|number| format!("- [ ] [P] Part {number}\n")).collect();
    home.write("plan.md", format!("## Parts\n{first}## Whole\n- [ ] Join them\n"));
    home.ok("run -j 4 --plan plan.md --agent fake");
    let brief = home.read("T31.1.brief");
    assert_has(&brief, &[" made 1 2 3", "Other tasks came before these too."]);
    assert!(brief.len() < 30_000, "{}", brief.len());
}

#[test]
fn a_reviewer_is_told_the_commit_and_can_read_it() {
    let home = repository(
        r#"case $TASKLANE_TASK in
            T1) echo work > src/work ;;
            *) $(sed -n 's/.*work to review: `\(.*\)`.*/\1/p' ~/$this.brief) > ~/reviewed ;;
        esac
        tasklane done -m Fine"#,
    );
    home.ok("add Work --review reviewer");
    home.run("run --agent fake --role reviewer --worktree").ends(0, "finished 2 tasks.");
    assert_has(&home.read("reviewed"), &["T1: Work", "+work"]);
    assert_eq!(home.json("show T1-review")["attempts"][0]["flags"], json!(["unchecked"]));
}

#[test]
fn a_failed_check_is_told_by_the_lines_that_say_why() {
    let home = with_agent("touch worked; tasklane done");
    home.write(
        "check.sh",
        "[ -e worked ] || exit 0; seq -f 'test %g ... ok' 900; echo 'test sum ... FAILED'; echo '  left: 2'
        seq -f 'test %g ... ok' 900; exit 1",
    );
    home.ok("add Task");
    let first_line = "the check `sh check.sh` failed: test sum ... FAILED";
    home.run("run --agent fake --check 'sh check.sh'")
        .ends(1, &format!("failed 3 times: {first_line}"));
    assert_has(&home.read("T1.2.brief"), &[first_line, "left: 2"]);
}

#[test]
fn a_path_into_the_users_checkout_is_given_as_the_one_in_the_workspace() {
    let home = repository(
        r#"file=$(sed -n 's/^Description: Edit //p' ~/$this.brief); echo edited >> $file
        cat $(sed -n 's/^Source: //p' ~/$this.brief) > src/plan_seen; tasklane done"#,
    );
    let top = home.path("").canonicalize().unwrap();
    home.write("src/plan.md", format!("- [ ] Task\n\n  Edit {}/src/shared\n", top.display()));
    home.shell(&format!("git add src; {COMMIT} -m Plan")).ok();
    home.ok("run --plan src/plan.md --agent fake --worktree");
    assert_eq!(
        [on_branch(&home, "shared"), home.read("src/shared")],
        ["start\nedited\n", "start\n"]
    );
    assert!(!home.read("T1.1.brief").contains(&format!("{}/src", top.display())));
}

#[test]
fn a_test_first_plan_finishes_and_the_tip_is_never_red() {
    let home = repository(
        r#"case $TASKLANE_TASK in
            T1) grep -q 'mark it as an expected failure' ~/$this.brief && mark='! '
                echo "$mark[ -e src/feature ]" > src/feature.test
                tasklane done -m 'feature.test is marked with !' ;;
            T2) grep -q 'remove the mark' ~/$this.brief && grep -q 'feature.test is marked' ~/$this.brief || exit 1
                touch src/feature; sed -i 's/^! //' src/feature.test; tasklane done ;;
        esac"#,
    );
    home.write("plan.md", "## Tests\n- [ ] Write a failing test\n## Code\n- [ ] Make it pass\n");
    let check = "cat src/*.test 2> /dev/null | sh";
    home.ok(&format!("run --plan plan.md --agent fake --worktree --check '{check}'"));
    assert_eq!([causes(&home, "T1"), causes(&home, "T2")], ["", ""]);
    for commit in git(&home, &format!("rev-list main..{BRANCH}")).lines() {
        home.shell(&format!("git checkout -q {commit}; {check}")).ok();
    }
    assert_eq!(on_branch(&home, "feature.test"), "[ -e src/feature ]\n");
}
