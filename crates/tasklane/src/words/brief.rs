//! What the runner's child is told. An agent has nothing else to go on.

use itertools::Itertools;
use tasklane_agents::{Agent, CHECK_COMMAND, Channel};
use tasklane_core::model::{Attempt, Cause, Ending, Flag, Status};
use tasklane_core::protocol::Input;
use tasklane_git::{Conflict, ConflictKind, Contents};
use tasklane_runner::coordinator::{Assignment, Occasion, Situation};
use tasklane_runner::{Options, Prompt};

use super::setback::set_up_failure;
use super::{attempt, line, model};

/// The most that the summaries of earlier tasks take, in characters, and the most that one does.
const INPUTS_CHARS: usize = 24_000;
const INPUT_CHARS: usize = 4_000;

/// It never begins with a user's text, which some agents would take for a command.
pub fn brief(options: &Options, prompt: &Prompt) -> String {
    let Prompt { assignment, situation, is_resuming } = *prompt;
    let Assignment { task, briefing, .. } = assignment;
    let agent = options.worker_of_turn(&task.spec, situation).agent();
    let reporting = agent.map(|agent| reporting(assignment, agent)).unwrap_or_default();
    let opening = match situation.occasion {
        _ if !is_resuming => "Do one task of a plan, unattended. Others do the other tasks.",
        Occasion::NewAttempt => "Your task is not done yet. This is how it stands now.",
        // The agent may have been cut off before it had read its last prompt.
        Occasion::Outage => {
            "An outage cut you off. Go on from where you were. This is how your task stood before."
        }
        Occasion::Silence => {
            return format!(
                "You were stopped, as you gave no sign for a long time. Go on from where you were.\n\n{reporting}\n"
            );
        }
        Occasion::Reminder => {
            return format!(
                "You ended your turn without a report. Finish the task if it is not done.\n\n{reporting}\n"
            );
        }
    };

    let localize = |text: String| in_workspace(text, options, situation);
    let unless_known = |text: String| if is_resuming { String::new() } else { text };
    let goal = briefing.goal.as_deref().map(|goal| super::block(goal, 0)).unwrap_or_default();
    let last_cause = briefing.attempts.last().and_then(|last| last.details.cause);
    let has_new_inputs = matches!(last_cause, Some(Cause::NotReady | Cause::SentBack));
    let sections = [
        ("Goal of the whole plan", unless_known(localize(goal))),
        (&format!("Your task: {}", task.spec.id), localize(model::particulars(task, &[]))),
        ("What the user has said about it", localize(guidance(assignment))),
        (
            "What earlier tasks came to",
            if has_new_inputs { inputs(assignment) } else { unless_known(inputs(assignment)) },
        ),
        ("Earlier attempts at this task", attempts(&briefing.attempts, is_resuming)),
        ("Where you work", workplace(options, prompt).join("\n")),
        ("The check", unless_known(check(options, prompt))),
        ("How to report", reporting),
    ];
    let mut brief = format!("{opening}\n");
    for (heading, text) in sections.iter().filter(|(_, text)| !text.is_empty()) {
        brief += &format!("\n## {heading}\n\n{text}\n");
    }
    brief
}

/// A plan may name files by their place in the user's checkout, where the child must not work.
fn in_workspace(text: String, options: &Options, situation: &Situation) -> String {
    let Some((repository, workspace)) =
        options.repository.as_ref().zip(situation.workspace.as_ref())
    else {
        return text;
    };
    let [checkout, own] =
        [repository.top(), &workspace.place.top].map(|top| format!("{}/", top.display()));
    text.replace(&checkout, &own)
}

fn guidance(assignment: &Assignment) -> String {
    let briefing = &assignment.briefing;
    let all = briefing.guidance.iter().chain(&briefing.queued).unique_by(|message| message.id);
    model::guidance(&all.sorted_by_key(|message| message.id).cloned().collect_vec())
}

fn inputs(assignment: &Assignment) -> String {
    let reviewed = assignment.task.spec.reviews.as_ref();
    let mut described = Vec::new();
    let mut room = INPUTS_CHARS;
    let mut is_cut = assignment.briefing.more_inputs;
    for earlier in &assignment.briefing.inputs {
        let text = input(earlier, reviewed == Some(&earlier.id));
        let Some(left) = room.checked_sub(text.chars().count()) else {
            is_cut = true;
            break;
        };
        room = left;
        described.push(text);
    }
    if is_cut {
        described.push("Other tasks came before these too.".into());
    }
    described.join("\n")
}

fn input(input: &Input, is_reviewed: bool) -> String {
    let mut lines = vec![format!("{}: {}", input.id, line(&input.title))];
    if input.status == Status::Abandoned {
        lines.push("It was dropped, and not done.".into());
    }
    if let Some(summary) = &input.summary {
        let (start, rest) = model::split(summary, INPUT_CHARS);
        lines.extend(start.lines().map(String::from));
        if !rest.is_empty() {
            lines.push(format!("… `tasklane show {}` has the rest.", input.id));
        }
    }
    let flags = input.flags.iter().copied().filter(|&flag| flag != Flag::Unchecked).collect_vec();
    if !flags.is_empty() {
        lines.push(format!("Flagged: {}.", attempt::flags(&flags)));
    }
    if is_reviewed && !input.commits.is_empty() {
        lines.push(format!("This is the work to review: `git show {}`.", input.commits.join(" ")));
    }
    lines.join("\n  ")
}

/// Those that ended for no reason of the task's own have nothing to teach. A conversation that goes on
/// has been told of all but the last.
fn attempts(records: &[Attempt], is_resuming: bool) -> String {
    let is_telling = |record: &&Attempt| {
        !matches!(
            record.details.cause,
            Some(Cause::Outage | Cause::Budget | Cause::Git | Cause::RunnerFault)
        )
    };
    let most = if is_resuming { 1 } else { records.len() };
    records.iter().filter(is_telling).tail(most).map(earlier_attempt).join("\n")
}

fn earlier_attempt(record: &Attempt) -> String {
    let how = match (record.outcome, record.details.cause) {
        (Ending::Completed, _) => "completed the task".into(),
        (Ending::SentBack, _) => "was sent back by its review".into(),
        (_, Some(Cause::Question)) => "asked".into(),
        (_, Some(Cause::Steered)) => "has to go on".into(),
        (_, Some(Cause::Flagged | Cause::Conflict | Cause::NeedsApproval | Cause::CannotLand)) => {
            "did not land".into()
        }
        (Ending::Failed, _) => "failed".into(),
        (outcome, _) => format!("was {}", super::name(outcome)),
    };
    let label = format!("Attempt {} {how}", record.attempt);
    let mut lines = vec![match &record.reason {
        Some(reason) => model::field(&label, reason),
        None => format!("{label}."),
    }];
    lines.extend(record.summary.iter().map(|summary| model::field("It reported", summary)));
    lines.extend(record.details.commit.iter().map(|commit| format!("Its commit: {commit}")));
    lines.join("\n")
}

fn workplace(options: &Options, prompt: &Prompt) -> Vec<String> {
    let Prompt { assignment, situation, .. } = prompt;
    let mut lines = match &situation.workspace {
        Some(contents) => workspace(contents),
        None if options.slots.get() > 1 => vec![
            "Others work in this same checkout. Touch only what your task needs, and undo nothing of theirs.".into(),
        ],
        None => Vec::new(),
    };
    if let Some(failure) = &situation.set_up_failure {
        let failure = set_up_failure(options, failure);
        lines.push(model::field(
            "The set-up fails on that work, which you must put right",
            &failure,
        ));
    }
    if situation.occasion != Occasion::NewAttempt && !prompt.is_resuming {
        lines.push("An agent has already begun this task here. Look at its work with `git status`, and go on from it.".into());
    }
    if assignment.is_agent() {
        lines.push(format!(
            "You may {}.",
            options.grant.narrowed_to(&assignment.task.spec.allowed_tools)
        ));
    }
    lines
}

fn workspace(contents: &Contents) -> Vec<String> {
    let place = &contents.place;
    let mut lines = vec![
        format!("{} is your own copy of the repository. Work nowhere else.", line(&place.top.to_string_lossy())),
        "The files that you leave in it are committed and merged for you. What git ignores, and what is only \
         in a stash or on another branch, is not. Leave the boxes of the plan as they are."
            .into(),
        format!("For a server, use the ports {} to {}.", place.port, place.port + 9),
    ];
    if contents.has_work {
        lines.push("It has the work of the last attempt. Look at that with `git status`, and go on from it.".into());
    } else if !contents.set_aside.is_empty() {
        let places = contents.set_aside.iter().map(|kept| line(&kept.to_string()));
        lines.push(format!(
            "It starts afresh. The last attempt's work is {}.",
            places.format(" and ")
        ));
    }
    let (marked, unmarked): (Vec<&Conflict>, Vec<&Conflict>) =
        contents.conflicts.iter().partition(|conflict| conflict.kind == ConflictKind::Marked);
    if !marked.is_empty() {
        lines.push(
            "That work conflicts with what other tasks did. First resolve these, keeping what both meant, and \
             remove the markers:"
                .into(),
        );
        lines.extend(marked.into_iter().map(conflict));
    }
    if !unmarked.is_empty() {
        lines.push(
            "These conflict with what other tasks did, and have no markers. Change each to keep what both \
             meant, or, if it is right as it is, give its path in your summary:"
                .into(),
        );
        lines.extend(unmarked.into_iter().map(conflict));
    }
    lines
}

fn conflict(conflict: &Conflict) -> String {
    let path = line(&conflict.path.to_string_lossy());
    let kind = match conflict.kind {
        ConflictKind::Marked => return format!("- {path}"),
        ConflictKind::Binary => "changed on both sides",
        ConflictKind::DeletedByUs => "deleted or moved here, and changed there",
        ConflictKind::DeletedByThem => "changed here, and deleted or moved there",
    };
    format!("- {path}: {kind}. The other side is in commit {}", conflict.theirs)
}

fn check(options: &Options, Prompt { assignment, situation, .. }: &Prompt) -> String {
    let Some(check) = &options.check else { return String::new() };
    let mut lines = vec![format!("The task counts only if `{check}` passes afterwards.")];
    if situation.check_failed_before {
        lines.push("It was failing before any task began.".into());
    }
    if assignment.is_agent() {
        if options.grant.narrowed_to(&assignment.task.spec.allowed_tools).allows_check() {
            lines.push(format!("`{CHECK_COMMAND}` runs it for you."));
        }
        lines.extend([
            "Do not make it pass by deleting or weakening tests, or by changing the check.".into(),
            "If your task is to write a test that must fail until a later task is done, write it in full, see \
             it fail, and mark it as an expected failure or else as skipped, so that the check passes. Name \
             the test and its mark in your summary."
                .into(),
            "If an earlier task left such a test for your task, remove the mark, and make the test pass.".into(),
        ]);
    }
    lines.join("\n")
}

fn reporting(assignment: &Assignment, agent: &Agent) -> String {
    let (how, ways, send_back) = match agent.channel() {
        Channel::Mcp => (
            format!("call the tool todo_update with id `{}` and one of", assignment.id()),
            [
                "status `completed`, with a `summary`",
                "status `failed`, with a `reason`, if you could not do it",
                "status `on_hold`, with your question as the `reason`, if only a person can answer it",
            ],
            "status `sent_back`, with what to change as the `reason`, if the work under review is not good enough",
        ),
        Channel::Cli => (
            "run one of".into(),
            [
                "`tasklane done -m 'SUMMARY'`",
                "`tasklane fail -m 'REASON'`, if you could not do it",
                "`tasklane hold -m 'QUESTION'`, if only a person can answer it",
            ],
            "`tasklane send-back -m 'WHAT TO CHANGE'`, if the work under review is not good enough",
        ),
    };
    let is_review = assignment.task.spec.reviews.is_some();
    let ways = ways.into_iter().chain(is_review.then_some(send_back)).join("\n- ");
    let is_steered = assignment
        .briefing
        .attempts
        .last()
        .is_some_and(|last| last.details.cause == Some(Cause::Steered));
    let whole =
        if is_steered { " It replaces your last summary, so tell of the whole work." } else { "" };
    format!(
        "Nobody reads your reply, and work that is not reported does not count. As your last act, {how}:\n- {ways}\n\
         The summary says what you did and what later tasks must know. It is all that they are told of your work.{whole}"
    )
}
