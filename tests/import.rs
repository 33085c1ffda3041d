//! `import`, `write-back`, `export` and `graph`. What is read from each format is tested in
//! `crates/plans/tests`.

use serde_json::json;

use crate::support::Home;

const PLAN: &str = "# Tea\r\n- [ ] T001 Boil\r\n- [ ] T002 Steep\r\n- [ ] T003 Pour\r\n- [ ] T004 Sip. Depends on T009\r\n";

#[test]
fn the_report_is_the_same_for_a_dry_run_which_changes_nothing() {
    let home = Home::serving();
    home.write("tea.md", PLAN);
    let dry = home.ok("import tea.md --dry-run");
    home.run("list --json").ends(1, "not_found");
    let real = home.ok("import tea.md");
    assert_eq!(dry.replace("Without `--dry-run`: ", ""), real);
    let expected = "\
Read tea.md as spec-kit: 4 tasks, 0 done.
  tea.md:5: T004 depends on T009, which is not in the plan
4 tasks added.
1 of 4 open can start now, and the longest chain is 4.
That is nearly in series.";
    assert!(real.starts_with(expected), "{real}");
    home.run("import tea.md --order stated").ends(0, "4 of 4 open can start now");
    home.run("import tea.md").ends(0, "No task is changed");
    assert_eq!(home.json("list")["revision"], 2);
}

#[test]
fn another_plan_never_overwrites_the_first() {
    let home = Home::serving();
    home.write("tea.md", PLAN);
    home.write("toast.md", "- [ ] T001 Slice\n");
    home.shell("tasklane import tea.md; tasklane done T001").ok();
    let refused = home.run("import toast.md");
    assert!(
        refused.code == 1
            && ["--append", "--replace", "--list"].iter().all(|way| refused.err.contains(way))
    );
    home.ok("import toast.md --append");
    assert_eq!(home.json("show Slice")["task"]["id"], "toast-T001");
    home.write("tea.md", PLAN.replace("- [ ] T003 Pour\r\n", ""));
    home.ok("depend Slice --on Pour");
    home.run("import tea.md").ends(1, "tasklane remove T003 --detach");
    home.ok("import toast.md --replace");
    assert_eq!(home.json("list")["counts"]["pending"], 1);

    home.ok("done T001");
    home.write("toast.md", "- [ ] T001 Depends on T002\n- [ ] T002 Depends on T001");
    home.run("import toast.md").ends(1, "cycle");
    home.write("toast.md", "- [ ] T001 Butter\n");
    home.run("import toast.md").ends(0, "archived list");
    assert_eq!(home.json("show T001")["task"]["status"], "pending");
    let lists = home.json("lists --archived")["lists"].take();
    assert_eq!(
        json!([lists[1]["list"], lists[1]["archived"], lists[1]["counts"]["completed"], lists[2]]),
        json!(["test@6", true, 1, null])
    );
}

#[test]
fn a_plan_comes_from_standard_input_words_or_a_directory() {
    let home = Home::serving();
    home.shell(r#"mkdir claude; echo '{"id":"2","subject":"b","blockedBy":["1"]}' > claude/2.json; echo '{"id":"1","subject":"a"}' > claude/1.json; touch claude/.lock"#).ok();
    home.run("import claude --list a").ends(0, "as claude: 2 tasks");
    home.run("import --text 'this, then that' --list b").ends(0, "the longest chain is 2");
    home.shell("tasklane export --list a | tasklane import - --list c")
        .ends(0, "as tasklane: 2 tasks");
    home.run("import nowhere.md").ends(1, "cannot read nowhere.md");
}

#[test]
fn write_back_ticks_a_file_that_has_been_edited_since_from_any_worktree() {
    let home = Home::serving();
    let script = "
        unset TASKLANE_LIST
        git init -q app; cd app; mkdir docs; printf -- '- [ ] Boil\\r\\n- [ ] Steep' > docs/tea.md
        git add .; git -c user.name=Test -c user.email=test@example.com commit -qm Plan; git worktree add -q ../tree
        tasklane import docs/tea.md; tasklane done Boil
        cd ../tree/docs; sed -i '1i - [ ] Fill' tea.md; tasklane write-back";
    home.shell(script).ends(0, "Ticked T1");
    assert_eq!(home.read("tree/docs/tea.md"), "- [ ] Fill\n- [x] Boil\r\n- [ ] Steep");
    home.write("tea.md", PLAN);
    home.run("write-back tea.md").ends(1, "no list");
    home.ok("run --plan tea.md --write-back -- true");
    assert_eq!(home.read("tea.md"), PLAN.replace("[ ]", "[x]"));
}

#[test]
fn graph_keeps_a_chain_straight_and_branches_where_work_forks() {
    let home = Home::serving();
    home.write("plan.md", "## Make\n- [x] a\n- [ ] b\n  - [ ] part\n- [ ] [P] c\n- [ ] [P] d\n- [ ] e\n## Ship\n- [ ] f");
    home.ok("import plan.md");
    let expected = "\
Make
└─ ✓ T1  a
   · T2  b
   ┆ └─ ○ T3  part
   ├─ · T4  c
   └─ · T5  d
      · T6  e  also after T4

Ship  after Make
└─ · T7  f
";
    let graph = home.ok("graph");
    assert!(graph.starts_with(expected), "{graph}");
}

#[test]
fn a_plan_is_fitted_beside_others_and_reported_on_alone() {
    let home = Home::serving();
    home.write("tea.md", "## Begin\n- [ ] T001 Boil\n## End\n- [ ] T002 Pour\n");
    home.write("toast.md", "## Begin\n- [ ] T001 Slice\n## Eat\n- [ ] T003 Chew\n");
    home.shell("tasklane import tea.md; tasklane add Taken --id toast-T001").ok();
    for _ in 0..2 {
        home.run("import toast.md --append").ends(0, "1 of 2 open can start now");
    }
    let slice = home.json("show Slice")["task"].take();
    assert_eq!([&slice["id"], &slice["phase"]], ["toast-T001-2", "toast: Begin"]);
    home.shell("tasklane done Boil; tasklane done Slice; tasklane write-back").ok();
    assert!(home.read("tea.md").contains("[x] T001") && home.read("toast.md").contains("[x] T001"));
}

#[test]
fn one_lists_name_in_two_repositories_archives_nothing() {
    let home = Home::serving();
    for (file, task) in [("one/plan.md", "Parse"), ("one/next.md", "Ship"), ("two/plan.md", "Bake")]
    {
        home.write(file, format!("- [ ] {task}\n"));
    }
    home.shell("mkdir one/.git two/.git; cd one; tasklane import plan.md; tasklane done Parse")
        .ok();
    home.shell("cd two; tasklane import plan.md").ends(1, "run `tasklane rename NEW-NAME`");
    assert_eq!(home.counts("test"), serde_json::json!({ "completed": 1 }));
    home.shell("cd one; tasklane import next.md").ends(0, "has moved to the archived list");
}
