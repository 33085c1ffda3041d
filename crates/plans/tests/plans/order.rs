//! Stated and implied order.

use tasklane_core::ErrorKind;
use tasklane_plans::{Options, Order};

use crate::board::{Board, parse, remarks};

fn rounds(text: &str, order: Order) -> String {
    Board::with(text, &Options { order, ..Options::default() }).rounds()
}

#[test]
fn each_choice_of_order_keeps_what_it_says() {
    let text = "## One\n- [ ] a\n- [ ] [P] b\n- [ ] [P] c\n### Then\n- [ ] [P] d\n## Two\n- [ ] e\n- [ ] f";
    assert_eq!(rounds(text, Order::Safe), "a, b c, d, e, f");
    assert_eq!(rounds(text, Order::Phases), "a b c d, e f");
    assert_eq!(rounds(text, Order::Stated), "a b c d e f");
    assert_eq!(rounds("- [ ] a\n## One\n- [ ] b\n## Two\n- [ ] c", Order::Safe), "a, b, c");
}

#[test]
fn a_ticked_task_breaks_no_chain() {
    assert_eq!(rounds("- [ ] a\n- [x] b\n- [x] c\n- [ ] d", Order::Safe), "a, d");
    assert_eq!(rounds("- [ ] a\n- [x] b\n  - [ ] c\n  - [x] d\n- [ ] e", Order::Safe), "a, c, e");
    assert_eq!(rounds("- [ ] a\n  - [x] b\n    - [ ] c\n- [ ] d", Order::Safe), "c, d");
    assert_eq!(rounds("## 1\n- [ ] a\n## 2\n- [x] b\n## 3\n- [ ] c", Order::Safe), "a, c");
}

#[test]
fn what_is_stated_wins_over_what_is_implied() {
    let text = "## One\n- [ ] T001 a\n\n  Depends on T004\n- [ ] T002 b\n## Two\n- [ ] T003 c\n- [ ] T004 d\n- [ ] T005 e";
    assert_eq!(rounds(text, Order::Safe), "b, c, d, a, e");
    assert_eq!(rounds(text, Order::Phases), "b c d e, a");
}

#[test]
fn a_stated_cycle_is_refused_with_its_lines() {
    let error = parse(
        "- [ ] T001 a\n- [ ] T002 Depends on T003\n- [ ] T003 Depends on T002",
        &Options::default(),
    )
    .unwrap_err();
    assert_eq!(error.kind, ErrorKind::Cycle);
    assert!(
        error.message.contains("T002 (plan:2)")
            && error.message.contains("T003 (plan:3)")
            && !error.message.contains("T001"),
        "{error}"
    );
}

#[test]
fn spec_kits_section_on_dependencies_lets_stories_run_side_by_side() {
    let phases = "\
## Phase 1: Setup\n- [ ] T001 setup
## Phase 2: Foundational\n- [ ] T002 base
## Phase 3: User Story 1 - Log in\n- [ ] T003 one
## Phase 4: User Story 2 - Log out\n- [ ] T004 two
## Phase 5: User Story 3 - Leave\n- [ ] T005 three
## Phase 6: Polish\n- [ ] T006 polish
## Dependencies & Execution Order
";
    let section = "\
### Phase Dependencies
- **Setup (Phase 1)**: No dependencies - start here
- **User Stories (Phase 3+)**: All depend on Foundational being finished
- **Polish (Final Phase)**: Depends on all the stories
### User Story Dependencies
- **User Story 2 (P2)**: Can start after Foundational (Phase 2) - May use US1 later
- **US3**: Depends on US1 (for its form) — can run in parallel with US2
";
    assert_eq!(
        rounds(&format!("{phases}{section}"), Order::Safe),
        "setup, base, one two, three, polish"
    );
    assert_eq!(
        rounds(&format!("{phases}- **US2**: Ask someone"), Order::Safe),
        "setup, base, one, two, three, polish"
    );
    let packages = "## WP01: A\n- [ ] a\n## WP02: B\n- [ ] b\n### Dependencies\n- None\n## WP03: C\n- [ ] c\n### Dependencies\n- Depends on WP01 (its types).";
    assert_eq!(rounds(packages, Order::Safe), "a b, c");
}

#[test]
fn waves_of_tasks_or_of_their_parents_are_the_only_order() {
    let tasks =
        "- [ ] 1. one\n  - [ ] 1.1 a\n  - [ ] 1.2 b\n- [ ] 2. two\n  - [ ] 2.1 c\n- [ ] 3. d\n";
    let with = |waves: &str| format!("{tasks}```json\n{{ \"waves\": {waves} }}\n```\n");
    let of_tasks = with(r#"[{ "tasks": ["1.2", "2.1"] }, { "tasks": ["1.1", "7"] }]"#);
    assert_eq!(rounds(&of_tasks, Order::Safe), "b c d, a");
    assert_eq!(remarks(&of_tasks).len(), 2);
    assert_eq!(
        rounds(&with(r#"[{ "tasks": [2] }, { "tasks": ["1"] }, { "tasks": [3] }]"#), Order::Safe),
        "c, a b, d"
    );
    assert_eq!(rounds(&with(r#"[["1"], ["3"], ["1.2", "2"]]"#), Order::Safe), "a, d, b c");
    assert!(
        parse(&with("[oops]"), &Options::default()).unwrap_err().message.starts_with("plan:7:")
    );
}

#[test]
fn a_dependency_is_stated_in_many_ways_and_not_by_passing_prose() {
    let cases = [
        ("(deps: T001; T002)", "T001,T002"),
        ("depends on [T001]", "T001"),
        ("Depends on T001-003", "T001,T002,T003"),
        ("x\n  **Depends on**:\n  - T001 (first)\n  - T003\n  - Else", "T001,T003"),
        ("doesn't depend on T001", "-"),
        ("x. Note: T002 depends on T001", "-"),
        ("after T001", "-"),
    ];
    for (words, expected) in cases {
        let text = format!("- [ ] T001 a\n- [ ] T002 b\n- [ ] T003 c\n- [ ] T004 {words}");
        let mut board = Board::with(&text, &Options { order: Order::Stated, ..Options::default() });
        assert_eq!(board.column("depends_on"), format!("- | - | - | {expected}"), "{words}");
    }
    assert_eq!(
        rounds("- [ ] 1. a\n  - Install dependencies: 2 packages\n- [ ] 2. b", Order::Safe),
        "a, b"
    );
    assert_eq!(
        rounds("- [ ] T001 [P] a\n- [ ] T002 [Db] [P] b\n- [ ] T003 [P] (after T001)", Order::Safe),
        "a b, (after T001)"
    );
}

#[test]
fn every_clause_about_a_phase_counts_and_only_for_that_phase() {
    let phases = "## Phase 1: Setup\n- [ ] a\n## Phase 2: User Story 1\n- [ ] b\n## Phase 2.5: Fixes\n- [ ] c\n## Phase 3: User Story 2\n- [ ] d\n";
    let with = |bullet: &str| rounds(&format!("{phases}## Dependencies\n- {bullet}"), Order::Safe);
    assert_eq!(with("**Phase 2**: Depends on Phase 1"), "a, b, c, d");
    assert_eq!(
        with("**US2**: Can start after Setup - Depends on US1 for its session"),
        "a, b, c d"
    );
    assert_eq!(with("**US2**: Can start after Setup. Does not depend on US1"), "a, b d, c");
    assert_eq!(rounds(&format!("{phases}### Dependencies\n- None"), Order::Safe), "a, b, c, d");
}

#[test]
fn a_markdown_export_keeps_the_order() {
    let mut board = Board::of("## One\n- [ ] [P] a\n- [ ] [P] b\n## Two\n- [ ] c\n- [ ] d");
    let text = tasklane_plans::export::markdown(&board.describe().settings, &board.tasks());
    assert_eq!(Board::of(&text).rounds(), "a b, c, d");
}
