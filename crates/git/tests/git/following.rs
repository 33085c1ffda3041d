//! The branch follows how people merge.

use tasklane_git::*;

use crate::support::*;

/// T1 has added `a`, and T2 `b` and `c`. Then the user has run `script`, in which `$b` is the branch.
fn after(script: &str) -> Home {
    let home = Home::new("");
    let run = home.run();
    run.complete("T1", "echo alpha > a");
    run.complete("T2", "echo beta > b; echo gamma > c");
    drop(run);
    home.sh(&format!("b={BRANCH}; git tag old $b; {script}"));
    home
}

fn is_at_head(home: &Home) -> bool {
    home.sh(&format!("git rev-parse {BRANCH}")) == home.sh("git rev-parse HEAD")
}

const NEWS: &str = "touch news; git add news; git commit -qm News";

#[test]
fn after_any_kind_of_merge_the_branch_starts_again_from_the_base_as_it_is() {
    let squash = "git merge -q --squash $b";
    for script in [
        "git merge -q $b".into(),
        format!("{NEWS}; git merge -q --no-edit $b; git rm -q c; git commit -q --amend --no-edit"),
        "git merge -q $b; git rm -q c; git commit -q --amend -m Mine".into(),
        "git merge -q $b; git reset -q --hard HEAD~".into(),
        format!("{NEWS}; git cherry-pick main..$b"),
        format!("{squash}; git rm -qf c; git commit -q --no-edit"),
        format!("{NEWS}; {squash}; git commit -qm Mine; echo edited > a; git commit -qam Later"),
        format!("{squash}; git commit -qm Mine; git revert --no-edit HEAD"),
        format!("{squash}; git commit -qm Mine; git rm -q c; git commit -q --amend -m Mine"),
        format!("{squash}; git commit -qm Mine; git branch -D $b"),
        format!("{squash}; git commit -qm Mine; git switch -qc next"),
        "git merge -q $b; git switch -qc elsewhere HEAD~2".into(),
    ] {
        let home = after(&script);
        assert_eq!(
            home.discover("app", settings()).unwrap().unmerged(&home.x),
            Ok(None),
            "{script}"
        );
        let remarks = home.run().prepared.remarks;
        let [Remark::Restarted { previous, .. }] = &remarks[..] else {
            panic!("{script}: {remarks:?}")
        };
        assert!(is_at_head(&home), "{script}");
        assert_eq!(home.sh(&format!("git rev-parse {previous}")), home.sh("git rev-parse old"));
    }
}

#[test]
fn a_branch_with_no_new_work_follows_a_base_that_is_amended_or_reset() {
    let home = after("git merge -q $b");
    home.run();
    for script in ["git rm -q c; git commit -q --amend -m Mine", "git reset -q --hard HEAD~2", NEWS]
    {
        home.sh(script);
        assert_eq!(home.run().prepared.remarks, []);
        assert!(is_at_head(&home), "{script}");
    }
}

#[test]
fn unmerged_work_is_named_and_gets_what_is_new_on_the_base() {
    for (script, commits) in [
        ("true", 2),
        ("git merge -q $b; git reset -q --hard ORIG_HEAD", 2),
        ("git merge -q $b~", 1),
    ] {
        let home = after(&format!("{script}; {NEWS}"));
        let branch = BRANCH.to_owned();
        let unmerged = Remark::Unmerged { branch: branch.clone(), commits };
        let merged = Remark::MergedBase { branch, base: "main".into() };
        assert_eq!(home.run().prepared.remarks, [unmerged.clone(), merged]);
        assert_eq!(home.files(), "a b c news shared");
        assert_eq!(home.run().prepared.remarks, [unmerged]);
    }
}

#[test]
fn a_deleted_branch_starts_again_and_its_old_tip_stays_findable() {
    let home = after(
        "git tag -d old; git branch -D $b; git reflog expire --all --expire=now; git gc -q --prune=now",
    );
    let remarks = home.run().prepared.remarks;
    let [Remark::RestartedAfterDeletion { previous, .. }] = &remarks[..] else {
        panic!("{remarks:?}")
    };
    assert_eq!([home.files(), home.sh(&format!("git show {previous}:a"))], ["shared", "alpha"]);
}

#[test]
fn a_partial_merge_is_refused_and_each_remedy_works() {
    for script in
        ["git cherry-pick -x $b~", "git merge -q --squash $b; git rm -qf c; git commit -qm Mine"]
    {
        for remedy in 0..3 {
            let home = after(script);
            let error = home.refusal(settings());
            assert_eq!(error, Error::PartlyMerged { branch: BRANCH.into(), base: "main".into() });
            home.follow(&error, remedy);
            assert!(home.run().landed(&task("T1", 2)).is_some());
            assert_eq!(home.files().contains(" c "), remedy > 0);
        }
    }
}

#[test]
fn a_base_that_conflicts_is_refused() {
    let home = after("echo mine > a; git add a; git commit -qm Mine");
    let error = Error::BaseConflicts {
        branch: BRANCH.into(),
        base: "main".into(),
        paths: vec!["a".into()],
    };
    assert_eq!(home.refusal(settings()), error);
    assert_eq!(home.sh(&format!("git rev-parse {BRANCH}")), home.sh("git rev-parse old"));
}

#[test]
fn what_is_amended_out_of_the_base_under_unmerged_work_does_not_come_back() {
    let home = Home::new("");
    home.sh("touch oops news; git add -A; git commit -qm News");
    home.run().complete("T1", "touch a");
    home.sh("git rm -q oops; git commit -q --amend -m News");
    let error = home.refusal(settings());
    assert!(matches!(error, Error::BaseRewritten { .. }), "{error}");
    home.follow(&error, 0);
    assert!(home.run().landed(&task("T1", 2)).is_some());
    assert_eq!(home.files(), "a news shared");
}

#[test]
fn unmerged_work_on_another_base_is_refused() {
    for script in ["git switch -qc other", "git switch -q --detach $b"] {
        let home = after(script);
        let error = home.refusal(settings());
        assert!(matches!(error, Error::OtherBase { .. }), "{error}");
        home.run_with(Settings { branch: "second".into(), is_branch_chosen: true, ..settings() });
        home.follow(&error, 1);
        home.run();
        assert_eq!(home.files(), "a b c shared");
    }
}

#[test]
fn a_base_may_be_renamed_or_detached_and_leaves_no_ref_dangling() {
    let home = after("git branch -m trunk");
    assert_eq!(home.run().prepared.base.as_deref(), Some("trunk"));
    home.sh("git switch -q --detach; git branch -D trunk; git fsck --strict");
    home.run().complete("T3", "touch d");
    home.sh(NEWS);
    home.run();
    assert_eq!(home.files(), "a b c d news shared");
}

#[test]
fn a_second_runner_never_moves_a_live_ones_base() {
    let home = Home::new("");
    let first = home.run();
    home.sh(NEWS);
    let second = home.run().prepared;
    assert_eq!(
        (second.tip, second.remarks),
        (first.prepared.tip.clone(), vec![Remark::Joined { branch: BRANCH.into() }])
    );
    home.sh("git switch -qc other");
    assert!(matches!(home.refusal(settings()), Error::LiveOnOtherBase { .. }));
    drop(first);
    assert_eq!(home.run().prepared.base.as_deref(), Some("other"));
    assert!(is_at_head(&home));
}

#[test]
fn a_branch_of_the_users_is_moved_only_by_landing_on_it() {
    let home = Home::new("");
    let release = || Settings { branch: "release".into(), is_branch_chosen: true, ..settings() };
    home.run_with(release());
    home.sh(&format!("git branch -D release; git branch release; {NEWS}"));
    for (id, files) in [("T1", "T1 shared"), ("T2", "T1 T2 shared")] {
        let run = home.run_with(release());
        assert_eq!(run.prepared.base, None);
        assert_eq!(
            run.prepared.remarks,
            [Remark::ExistingBranch { branch: "release".into(), behind: 1 }]
        );
        run.complete(id, &format!("touch {id}"));
        assert_eq!(home.sh("git ls-tree --name-only release | xargs"), files);
    }
}

#[test]
fn held_work_goes_on_after_a_squash_and_brings_nothing_old_along() {
    let home = after("true");
    home.run().attempt("T3", "touch d").close(Disposal::Hold);
    home.sh(&format!("git merge -q --squash {BRANCH}; git rm -qf c; git commit -q --no-edit"));
    let run = home.run();
    run.land(run.open("T3", 2));
    assert_eq!(home.files(), "a b d shared");
}

#[test]
fn work_from_another_base_is_set_aside_whether_or_not_its_directory_is_held() {
    for script in ["true", "rm -r ../state"] {
        let home = Home::new("");
        home.sh(&format!("git switch -qc first; {NEWS}"));
        home.run().attempt("T1", "touch a").close(Disposal::Hold);
        home.sh(&format!("git switch -q main; {script}"));
        let run = home.run();
        assert_eq!(run.prepared.remarks, []);
        let second = run.open("T1", 2);
        let aside = Kept::Branch("tasklane-work/T1-new-attempt-1".into());
        assert_eq!(second.contents.set_aside, [aside]);
        assert_eq!(second.sh("ls"), "shared");
    }
}
