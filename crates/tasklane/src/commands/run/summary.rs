//! The account that a run gives at its end.

use std::io::Write;
use std::time::Duration;

use itertools::Itertools;
use serde::Serialize;
use tasklane_core::Error;
use tasklane_core::model::Usage;
use tasklane_core::protocol::{Description, Outcome};
use tasklane_git::Unmerged;
use tasklane_runner::Options;
use tasklane_runner::coordinator::{Conclusion, Setback};

use super::needs::{Need, needy_tasks};
use super::signals::Interruption;
use super::tally::{Flagged, Tally};
use crate::advice::advice;
use crate::context::Context;
use crate::exit::{Exit, Result};
use crate::options::millis;
use crate::words::{self, FAINT, NEEDY, STRONG, count};

/// The most entries of one section.
const SHOWN: usize = 20;

/// A run that is over.
pub struct Run<'a> {
    pub options: &'a Options,
    pub tally: &'a Tally,
    pub unmerged: Option<&'a Unmerged>,
    pub interruption: Option<Interruption>,
}

pub struct Summary {
    pub headline: String,
    paragraphs: Vec<String>,
    json: Account,
}

/// With `--json`: the list as `list.get` gives it, and these fields.
#[derive(Serialize)]
struct Account {
    #[serde(flatten)]
    list: Description,
    done: usize,
    failed_attempts: usize,
    work_ms: u64,
    check_ms: u64,
    wall_ms: u64,
    usage: Usage,
    needs: Vec<Need>,
    flagged: Vec<Flagged>,
    branch: Option<String>,
}

impl Summary {
    pub fn gather(context: &mut Context, run: &Run, conclusion: Conclusion) -> Result<Self> {
        let Run { options, tally, .. } = run;
        let conclusion = run.unless_error(conclusion)?;
        let wall = tally.began.elapsed();
        let list = context.describe(None)?.unwrap_or_default();
        let needy =
            if list.counts.open() > 0 { needy_tasks(context, options)? } else { Vec::new() };
        let needs: Vec<Need> = needy.iter().map(|task| Need::of(context, task)).try_collect()?;

        let mut paragraphs = vec![
            run.figures(),
            section("These need a person:", needs.iter().map(Need::describe)),
            run.flagged(),
            run.kept(&needs),
            run.denied(),
        ];
        let mut closing = Vec::new();
        if list.outcome != Outcome::Finished {
            closing.push(match run.why_it_stopped(&conclusion) {
                Some(why) => why,
                None if needs.is_empty() => advice(context, &list)?,
                None => "Once they are seen to, the same command goes on from here.".into(),
            });
            if tally.check_failed_before && tally.done == 0 {
                closing.push(
                    "The check failed before any work too, so the fault may not be the tasks'."
                        .into(),
                );
            }
        }
        closing.push(merge_advice(options, run.unmerged));
        paragraphs.push(closing.join("\n").trim_end().into());
        paragraphs.retain(|paragraph| !paragraph.is_empty());

        let headline = format!("{} after {}", words::tally(&list), words::duration(wall));
        let json = Account {
            list,
            done: tally.done,
            failed_attempts: tally.failed,
            work_ms: millis(tally.work + tally.checks),
            check_ms: millis(tally.checks),
            wall_ms: millis(wall),
            usage: tally.usage,
            needs,
            flagged: tally.flagged.clone(),
            branch: options.repository.as_ref().map(|repository| repository.branch().into()),
        };
        Ok(Self { headline, paragraphs, json })
    }

    pub fn is_finished(&self) -> bool {
        self.json.list.outcome == Outcome::Finished
    }

    pub fn tell(&self, context: &Context) -> Result {
        let told = match context.json {
            true => {
                writeln!(std::io::stdout(), "{}", serde_json::json!(self.json)).map_err(Exit::from)
            }
            false => context.say(&format!(
                "\n{STRONG}{}{STRONG:#}\n{}",
                self.headline,
                self.paragraphs.join("\n\n")
            )),
        };
        // The exit code says whether work is left, even if nobody read this.
        if self.is_finished() { told } else { Err(Exit::Failed) }
    }
}

impl Run<'_> {
    fn unless_error(&self, conclusion: Conclusion) -> Result<Conclusion> {
        let error = match conclusion {
            Conclusion::Error(error) => error,
            Conclusion::SetUpFails(failure) => Error::invalid(
                words::set_up_failure(self.options, &failure),
                "It must work in a fresh copy of the repository, which has only what is committed and what `--copy` names.",
            ),
            Conclusion::Faults(Setback::Git(error)) => Error::conflict(
                format!("git failed for one task after another: {error}"),
                error.remedy(),
            ),
            Conclusion::Faults(setback) => Error::conflict(
                format!("for one task after another, {}", words::setback(self.options, &setback)),
                "`dmesg` shows whether memory ran out. If so, run this again with a lower `-j`.",
            ),
            other => return Ok(other),
        };
        Err(error.into())
    }

    /// What can still be said when an error has ended the run.
    pub fn after_error(&self) -> String {
        let Tally { done, failed, kept, .. } = self.tally;
        // A refusal at the start has its own remedy, which advice to merge could contradict.
        if done + failed + kept.len() == 0 {
            return String::new();
        }
        let paragraphs = [
            self.figures(),
            self.flagged(),
            self.kept(&[]),
            merge_advice(self.options, self.unmerged),
        ];
        paragraphs
            .iter()
            .filter(|paragraph| !paragraph.is_empty())
            .map(|text| format!("\n{text}"))
            .join("\n")
    }

    fn figures(&self) -> String {
        let Tally { done, failed, work, checks, .. } = *self.tally;
        let mut text = format!("This run finished {}", count(done, "task"));
        if failed > 0 {
            text += &format!(", and {} failed", count(failed, "attempt"));
        }
        text += ".";
        if work + checks >= Duration::from_secs(1) {
            text += &format!("\nIts attempts add up to {} of work", words::duration(work));
            if self.options.check.is_some() {
                text += &format!(" and {} of checks", words::duration(checks));
            }
            text += ".";
        }
        if let Some(usage) = self.usage() {
            text += &format!("\n{usage}");
        }
        if done > 0 && self.options.check.is_none() && self.options.repository.is_some() {
            text += "\nNothing was checked, as there was no `--check`.";
        }
        text
    }

    /// No figure is guessed: what an agent does not report is unknown.
    fn usage(&self) -> Option<String> {
        let Tally { usage, unknown_tokens, unknown_cost, .. } = *self.tally;
        if usage == Usage::default() {
            return None;
        }
        let mut text = format!("Its agents reported {}.", words::attempt::usage(&usage));
        if unknown_tokens > 0 {
            text += &format!(" The tokens of {} are unknown.", count(unknown_tokens, "attempt"));
        }
        if usage.cost_usd.is_none() {
            text += " The cost is unknown.";
        } else if unknown_cost > 0 {
            text += &format!(" The cost of {} is unknown.", count(unknown_cost, "attempt"));
        }
        Some(text)
    }

    fn denied(&self) -> String {
        let denied = self.tally.denied.iter();
        let entries =
            denied.map(|(task, denial)| format!("  {task}: {}", words::attempt::denial(denial)));
        section("Agents were not allowed these:", entries)
    }

    fn flagged(&self) -> String {
        let entry = |Flagged { task, title, flags }: &Flagged| {
            format!("  {task} {}: {}", words::line(title), words::attempt::flags(flags))
        };
        section(
            "These are completed, but look at them first:",
            self.tally.flagged.iter().map(entry),
        )
    }

    /// A need says where its own work is.
    fn kept(&self, needs: &[Need]) -> String {
        let others =
            self.tally.kept.iter().filter(|(task, _)| needs.iter().all(|need| need.task != *task));
        let entries = others.map(|(task, places)| {
            format!("  {task}: {}", places.iter().map(words::attempt::kept).format(" and "))
        });
        section("This work did not land, and is kept:", entries)
    }

    fn why_it_stopped(&self, conclusion: &Conclusion) -> Option<String> {
        let why = match (conclusion, self.interruption, &self.tally.outage) {
            (Conclusion::Outage, _, Some(setback)) => {
                return Some(format!(
                    "It stopped because every attempt failed:\n  {}\nThat cost the tasks nothing. Once that works again, \
                     the same command goes on from here. If the tasks are at fault, add `--keep-going`.",
                    words::block(&words::setback(self.options, setback), 2)
                ));
            }
            (Conclusion::ServiceOutage(outage), ..) => {
                return Some(format!(
                    "It stopped because {}:\n  {}\nThat cost the tasks nothing. Once that works again, the same command \
                     goes on from here.",
                    words::outage::cause(outage),
                    words::block(&outage.said, 2)
                ));
            }
            (Conclusion::Budget(budget), ..) => {
                &format!("That is its {}.", words::outage::budget_option(*budget))
            }
            (_, Some(Interruption::Deadline), _) => "The deadline came.",
            (_, Some(Interruption::Signal(_)), _) => "Interrupted.",
            (Conclusion::MaxTasks, ..) => "That is its `--max-tasks`.",
            _ => return None,
        };
        Some(format!("{why} The same command goes on from here."))
    }
}

/// Empty if there are no entries.
fn section(heading: &str, entries: impl Iterator<Item = String>) -> String {
    let mut entries: Vec<String> = entries.collect();
    if entries.len() > SHOWN {
        let more = entries.drain(SHOWN..).count();
        entries.push(format!("  and {more} more. `tasklane show ID` tells of each."));
    }
    match entries.is_empty() {
        true => String::new(),
        false => format!("{NEEDY}{heading}{NEEDY:#}\n{}", entries.join("\n")),
    }
}

pub fn merge_advice(options: &Options, unmerged: Option<&Unmerged>) -> String {
    let Some((repository, unmerged)) = options.repository.as_ref().zip(unmerged) else {
        return String::new();
    };
    let commits = count(unmerged.commits, "commit");
    let branch = words::quoted(repository.branch());
    format!(
        "The branch {branch} has {commits} for you:\n  {FAINT}${FAINT:#} git log -p ..{branch}\n  {FAINT}${FAINT:#} git merge {branch}"
    )
}
