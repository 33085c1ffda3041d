//! `--dry-run`. Only the daemon knows the order, so a copy of the list is worked through and deleted.

use std::io::Write;

use itertools::Itertools;
use serde_json::json;
use tasklane_client::unique;
use tasklane_core::protocol::{Claim, Complete, Delete, Describe, Description, Fork, TaskView};
use tasklane_runner::{Options, Spawn};

use super::needs::{Need, needy_tasks};
use crate::commands::import::{self, Intent};
use crate::context::Context;
use crate::exit::Result;
use crate::source::Source;
use crate::words::{self, FAINT, NEEDY, PLAIN, STRONG, Table};

/// Each costs two syncs.
const TASKS_MAX: usize = 1_000;
const NEEDS_SHOWN: usize = 20;

type Plan<'a> = Option<(&'a Source, &'a Intent)>;

/// What a run would come to if every task succeeded.
struct Forecast {
    rounds: Vec<Vec<TaskView>>,
    list: Description,
    needs: Vec<Need>,
}

pub fn show(context: &mut Context, options: &Options, plan: Plan) -> Result {
    let forecast = forecast(context, options, plan)?;
    let mut table = Table::default();
    let mut commands = Vec::new();
    let mut order = Vec::new();
    for (tasks, round) in forecast.rounds.iter().zip(1_usize..) {
        for TaskView { spec, .. } in tasks {
            let spawn = options.preview(&context.paths, spec)?;
            let command = spell(&spawn);
            order.push(json!({ "round": round, "task": spec.id, "command": command }));
            if !commands.contains(&command) {
                commands.push(command.clone());
            }
            let number = 1 + commands.iter().take_while(|known| **known != command).count();
            let cells = [
                round.to_string(),
                spec.id.to_string(),
                spec.title.to_string(),
                format!("command {number}"),
            ];
            table.row([FAINT, PLAIN, PLAIN, FAINT].into_iter().zip(cells));
        }
    }
    context.say_json(&json!({ "order": order, "left": forecast.list.counts.open() }))?;
    if order.is_empty() {
        context.say("No task would start.")?;
    } else {
        let table = table.render();
        context.say(&format!(
            "If each task took as long as any other, the rounds would be:\n{table}\n"
        ))?;
        context.say(&labelled_commands(options, &commands))?;
        context.say(&super::settings::describe(options))?;
    }
    if let Err(error) = options.check_workers(&context.paths) {
        let why = words::line(&error.message);
        writeln!(anstream::stderr(), "{NEEDY}A real run would not start:{NEEDY:#} {why}")?;
    }
    tell_what_is_left(context, &forecast, order.len())
}

fn labelled_commands(options: &Options, commands: &[String]) -> String {
    let mut rows = Vec::new();
    rows.extend(options.set_up.as_deref().map(|script| ("Set-up".to_owned(), script)));
    rows.extend(
        commands.iter().zip(1..).map(|(command, n)| (format!("Command {n}"), command.as_str())),
    );
    rows.extend(options.check.as_deref().map(|script| ("Check".to_owned(), script)));
    rows.extend(
        options.repository.as_ref().map(|repository| ("Branch".to_owned(), repository.branch())),
    );
    rows.iter()
        .map(|(label, text)| format!("{STRONG}{label}:{STRONG:#} {}", words::line(text)))
        .join("\n")
}

fn tell_what_is_left(context: &Context, forecast: &Forecast, shown: usize) -> Result {
    let left = forecast.list.counts.open();
    if left == 0 {
        return Ok(());
    }
    if forecast.list.settings.paused {
        return context.suggest("The list is paused. `tasklane resume` lets claims go on.");
    }
    if shown == TASKS_MAX {
        return context.say(&format!("Only the first {TASKS_MAX} are shown."));
    }
    context.say(&format!("That would leave {} open.", words::count(left, "task")))?;
    if forecast.needs.is_empty() {
        return Ok(());
    }
    let needs = forecast.needs.iter().map(Need::describe).join("\n");
    context.say(&format!("{NEEDY}These need a person:{NEEDY:#}\n{needs}"))
}

fn forecast(context: &mut Context, options: &Options, plan: Plan) -> Result<Forecast> {
    let mut copy = context.for_another_thread();
    copy.list = format!("dry-run-{}", unique()).into();
    if plan.is_none() || context.describe(None)?.is_some() {
        context.fetch(&Fork { to: copy.list.clone(), at: None })?;
    }
    let mut lists = vec![copy.list.clone()];
    let mut work = || -> Result<_> {
        if let Some((source, intent)) = plan {
            lists.extend(import::import(&mut copy, source, intent)?.archived);
        }
        let rounds = rounds(&mut copy, options)?;
        Ok((rounds, copy.fetch(&Describe { at: None })?, needy_tasks(&mut copy, options)?))
    };
    let worked = work();
    for list in lists {
        copy.list = list;
        _ = copy.fetch(&Delete { force: true, expected_revision: None });
    }
    let (rounds, list, needy) = worked?;
    // The commands are for the real list.
    let needs = needy.iter().take(NEEDS_SHOWN).map(|task| Need::of(context, task)).try_collect()?;
    Ok(Forecast { rounds, list, needs })
}

fn rounds(copy: &mut Context, options: &Options) -> Result<Vec<Vec<TaskView>>> {
    let claim = Claim {
        roles: options.roles.keys().cloned().collect(),
        labels: options.labels.clone(),
        lease_ms: Some(0),
        ..Claim::default()
    };
    let mut rounds = Vec::new();
    let mut left = options.max_tasks.unwrap_or(usize::MAX).min(TASKS_MAX);
    loop {
        let mut round = Vec::new();
        while round.len() < options.slots.get().min(left) {
            let claimed = copy.fetch(&claim)?;
            let Some(task) = claimed.task else { break };
            round.push((*task, claimed.run));
        }
        if round.is_empty() {
            return Ok(rounds);
        }
        for (task, run) in &round {
            let task = Some(task.spec.id.clone());
            copy.fetch(&Complete { task, run: run.clone(), ..Complete::default() })?;
        }
        left -= round.len();
        rounds.push(round.into_iter().map(|(task, _)| task).collect());
    }
}

/// As it would be typed.
fn spell(spawn: &Spawn) -> String {
    let mut words = Vec::new();
    for (name, value) in &spawn.variables {
        if let Some(value) = value {
            let one_line = value.to_string_lossy().split_whitespace().join(" ");
            words.push(format!("{name}={}", words::quoted(&one_line)));
        }
    }
    let command = [&spawn.program].into_iter().chain(&spawn.arguments);
    words.extend(command.map(|word| words::quoted(&word.to_string_lossy())));
    words.extend(spawn.input.iter().map(|input| format!("< {}", input.display())));
    words.join(" ")
}
