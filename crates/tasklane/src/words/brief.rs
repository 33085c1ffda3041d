//! What the runner's child is told. An agent has nothing else to go on.

use std::path::PathBuf;

use itertools::Itertools;
use tasklane_core::model::{Attempt, PastAttempt};
use tasklane_runner::{Briefing, Channel, Conflict, NOT_COUNTED, Workplace};

use super::model;

/// It never begins with a user's text, which some agents would take for a command.
pub fn brief(briefing: &Briefing) -> String {
    let Briefing { goal, task, attempts, dependencies, messages, terms, .. } = briefing;
    let id = &task.spec.id;
    let is_telling =
        |past: &&PastAttempt| !past.reason.as_ref().is_some_and(|why| why.starts_with(NOT_COUNTED));
    let record = |past: &PastAttempt| Attempt {
        agent: past.agent.clone(),
        reason: past.reason.clone(),
        ..Attempt::new(past.attempt, past.outcome, past.ended_at)
    };
    let attempts: Vec<Attempt> = attempts.iter().filter(is_telling).map(record).collect();
    let results = dependencies.iter().filter_map(|done| {
        Some(model::field(&format!("Result of {}", done.id), done.summary.as_ref()?))
    });
    let sections = [
        ("Goal of the whole plan", goal.map(|goal| super::block(goal, 0)).unwrap_or_default()),
        (&format!("Your task: {id}"), model::particulars(task, &attempts)),
        ("What earlier tasks came to", results.format("\n").to_string()),
        (
            "Messages from the user",
            messages.iter().map(|message| model::message(message)).join("\n"),
        ),
        ("Where you work", workplace(briefing).join("\n")),
        (
            "How to report",
            terms.as_ref().map(|(channel, _)| reporting(briefing, *channel)).unwrap_or_default(),
        ),
    ];
    let sections = sections.iter().filter(|(_, text)| !text.is_empty());
    sections.fold(
        "Do one task of a plan, unattended. Others do the other tasks.\n".into(),
        |brief: String, (heading, text)| format!("{brief}\n## {heading}\n\n{text}\n"),
    )
}

fn workplace(
    Briefing { workplace, terms, check, check_failed_before, .. }: &Briefing,
) -> Vec<String> {
    const OWN: &str =
        "This git worktree is yours alone. What you leave in it is committed and merged for you.";
    let mut lines = match workplace {
        Workplace::Alone => Vec::new(),
        Workplace::Shared => vec!["Others work in this same checkout. Touch only what your task needs, and undo nothing of theirs.".into()],
        Workplace::Fresh { earlier } => {
            let earlier = earlier.iter().map(|branch| format!("It starts afresh. The last attempt's work is on the branch {branch}."));
            [OWN.into()].into_iter().chain(earlier).collect()
        }
        Workplace::Continued { marked, unmarked } => {
            let continued = "It has the work of the last attempt. Look at that, and go on from it.".into();
            [OWN.into(), continued].into_iter().chain(conflicts(marked, unmarked)).collect()
        }
    };
    lines.extend(terms.as_ref().map(|(_, grant)| format!("You may {grant}.")));
    let already = if *check_failed_before { " It was failing before any task began." } else { "" };
    lines.extend(
        check.map(|check| format!("The task counts only if `{check}` passes afterwards.{already}")),
    );
    lines
}

fn conflicts(marked: &[PathBuf], unmarked: &[Conflict]) -> impl Iterator<Item = String> {
    let marked = marked.iter().map(|path| super::line(&path.to_string_lossy())).join("\n- ");
    let describe = |Conflict { path, kind, theirs, .. }: &Conflict| {
        format!(
            "{}: {kind}. Their side is in commit {theirs}",
            super::line(&path.to_string_lossy())
        )
    };
    let lists = [
        (
            "That work conflicts with what other tasks did. First resolve these, keeping what both meant, and remove the markers",
            marked,
        ),
        (
            "These conflict with what other tasks did, and have no markers. Change each to keep what both meant, or, if it is right as it is, give its path in your summary",
            unmarked.iter().map(describe).join("\n- "),
        ),
    ];
    lists
        .into_iter()
        .filter(|(_, list)| !list.is_empty())
        .map(|(what, list)| format!("{what}:\n- {list}"))
}

fn reporting(Briefing { task, .. }: &Briefing, channel: Channel) -> String {
    let ways = match channel {
        Channel::Mcp => [
            "status `completed`, with a `summary` for the tasks that come after",
            "status `failed`, with a `reason`, if you could not do it",
            "status `on_hold`, with your question as the `reason`, if only a person can answer it",
            "status `sent_back`, with what to change as the `reason`, if the work under review is not good enough",
        ],
        Channel::Cli => [
            "`tasklane done -m 'SUMMARY'`, with what the tasks that come after should know",
            "`tasklane fail -m 'REASON'`, if you could not do it",
            "`tasklane hold -m 'QUESTION'`, if only a person can answer it",
            "`tasklane send-back -m 'WHAT TO CHANGE'`, if the work under review is not good enough",
        ],
    };
    let how = match channel {
        Channel::Mcp => format!("call the tool todo_update with id `{}` and one of", task.spec.id),
        Channel::Cli => "run one of".into(),
    };
    let ways = ways[..3 + usize::from(task.spec.reviews.is_some())].join("\n- ");
    format!(
        "Nobody reads your reply, and work that is not reported does not count. As your last act, {how}:\n- {ways}"
    )
}
