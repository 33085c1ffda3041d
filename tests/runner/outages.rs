//! Telling a task that fails from a time when every task would.

use serde_json::json;

use super::with_agent;
use crate::support::LIST;

#[test]
fn a_storm_uses_up_no_attempts_and_is_sat_out_with_one_slot() {
    let home = with_agent(
        "echo $TASKLANE_TASK >> ~/tries
        [ $(wc -l < ~/tries) -gt 14 ] && exec tasklane done
        tasklane list --status in_progress --json | grep -o '\"owner\"' | wc -l > ~/running
        echo Something is wrong; exit 1",
    );
    home.connect().add(&["Task"; 6]);
    home.run("run -j 4 --agent fake --notify 'echo $TASKLANE_EVENT >> told'")
        .ends(0, "Every attempt is failing");
    assert_eq!(
        (home.read("running"), home.read("told").lines().next()),
        ("1\n".into(), Some("failing"))
    );
    assert!(!home.ok("--json list").contains("\"failures\""));
}

#[test]
fn an_outage_that_an_agent_names_is_one_even_with_a_single_task_and_is_given_up_on_in_the_end() {
    let home = with_agent("echo \"You've reached your Usage Limit\"; exit 1");
    home.write(
        "state/config.toml",
        home.read("state/config.toml").replace("[run]", "[run]\npatience = '1s'"),
    );
    home.ok("add Task");
    home.run("run --agent fake").ends(1, "It stopped because every attempt failed");
    let task = home.connect().task("T1");
    assert!(
        task["attempt"].as_u64() > Some(1) && task["ready"] == true && task["failures"].is_null(),
        "{task}"
    );
    assert!(!home.read("T1.2.brief").contains("Usage Limit"));
}

#[test]
fn bad_tasks_that_look_like_a_storm_are_held_once_another_succeeds() {
    for (bad, failure) in [(1, "echo The rate limit is not added; exit 1"), (3, "exit 0")] {
        let home =
            with_agent(&format!("[ $TASKLANE_TITLE = Good ] && exec tasklane done; {failure}"));
        home.connect().add(&[vec!["Bad"; bad], vec!["Good"; 2]].concat());
        home.run("run --agent fake").ends(1, &format!("2 tasks, and {} attempts failed", 3 * bad));
        assert_eq!(home.counts(LIST), json!({ "completed": 2, "on_hold": bad }));
    }
}

#[test]
fn a_plan_in_series_outlasts_an_outage_that_has_no_name_and_a_bad_task_is_still_held() {
    let home = with_agent(
        "case $this in T1.[1-5]|T2.*) echo Something broke.; exit 1 ;; esac; tasklane done",
    );
    home.shell("tasklane add First; tasklane add Bad --after T1").ok();
    let ran = home.run("run -j 2 --agent fake");
    assert!(
        ran.out.contains("Pausing for 10ms")
            && ran.out.contains("Attempt 2 of T1 no longer counts"),
        "{}",
        ran.out
    );
    ran.ends(1, "T2 is on hold: failed 3 times");
    assert_eq!(home.connect().task("T1")["attempt"], 6);
}
