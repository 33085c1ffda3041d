//! From the flags and the configuration to a runner's options.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use tasklane_core::Text;
use tasklane_runner::{Agent, Grant, Isolation, Options, Patience, Repository, Worker, slug};

use super::Args;
use crate::config::Config;
use crate::context::Context;
use crate::exit::Result;
use crate::options::parse_duration;
use crate::setup::Launch;
use crate::words::{self, NEEDY};

/// A failure within this time may be no fault of its task. Agents retry for a while before they give up.
const QUICK_AGENT: Duration = Duration::from_secs(60);
const QUICK_COMMAND: Duration = Duration::from_secs(5);

pub fn options(context: &mut Context, config: &Config, args: &Args) -> Result<Options> {
    let agent = |name: &Text, extra: &[_]| -> Result<_> {
        Ok(Arc::new(Worker::Agent(
            Agent::new(name.clone(), config.preset(name)?, extra.to_vec()).into(),
        )))
    };
    let worker = match args.agents.first() {
        Some(name) => agent(name, &args.command)?,
        None => Worker::Command {
            program: args.command[0].clone(),
            arguments: args.command[1..].to_vec(),
        }
        .into(),
    };
    let named = |name: &Text| {
        if args.agents.first() == Some(name) { Ok(worker.clone()) } else { agent(name, &[]) }
    };

    // A list that declares its roles refuses a claim for any other.
    let declared = context.describe(None)?.unwrap_or_default().settings.roles.clone();
    let configured = config.roles.iter().filter(|_| !args.agents.is_empty());
    let implied = args.agents.iter().map(|name| (name, name)).chain(configured);
    let mut roles = BTreeMap::new();
    for (role, name) in implied.filter(|(role, _)| declared.is_empty() || declared.contains(role)) {
        roles.insert(role.clone(), named(name)?);
    }
    for role in &args.roles {
        match role.split_once('=') {
            Some((role, name)) => drop(roles.insert(role.into(), named(&name.into())?)),
            None => drop(roles.entry(role.clone()).or_insert(worker.clone())),
        }
    }

    let has_agents = roles.values().chain([&worker]).any(|worker| worker.agent().is_some());
    let patience = match has_agents {
        true => Patience {
            quick: QUICK_AGENT,
            backoff: config.run.backoff.0,
            limit: config.run.patience.0,
        },
        false => Patience { quick: QUICK_COMMAND, backoff: Duration::ZERO, limit: Duration::ZERO },
    };
    Ok(Options {
        list: context.list.clone(),
        name: format!("run-{}", &tasklane_client::unique()[20..]).into(),
        slots: args.jobs,
        labels: args.labels.clone(),
        grant: Grant::new(args.check.as_deref(), &[&config.run.allow[..], &args.allow].concat()),
        pi_extension: context.paths.state.join("pi/index.ts"),
        check: args.check.clone(),
        repository: args.worktree.then(|| repository(context, args)).transpose()?,
        timeout: args
            .timeout
            .or(has_agents.then_some(config.run.timeout.0))
            .filter(|limit| !limit.is_zero()),
        budget: args.max_tasks,
        follow: args.follow,
        patience: (!args.keep_going).then_some(patience),
        outage_words: config.run.outage_words.iter().map(|words| words.to_lowercase()).collect(),
        brief: words::brief,
        worker,
        roles,
    })
}

fn repository(context: &Context, args: &Args) -> Result<Repository> {
    let is_plain = context.list.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    let usual = match (context.is_list_named, is_plain) {
        (false, _) => "work".into(),
        (true, true) => context.list.to_string(),
        (true, false) => slug(&context.list, &context.list),
    };
    let isolation = Isolation {
        branch: args.branch.clone().unwrap_or(format!("tasklane/{usual}")),
        setup: args.setup.clone(),
        carry_on: args.carry_on,
        copy: args.copy.clone(),
        plan: args.plan.clone(),
    };
    Ok(Repository::open(&context.paths.state, isolation)?)
}

pub fn install_pi_extension(context: &Context, options: &Options) -> Result {
    let is_needed = options.workers().filter_map(Worker::agent).any(Agent::needs_pi_extension);
    let Some(directory) = options.pi_extension.parent().filter(|_| is_needed) else {
        return Ok(());
    };
    let program = context.paths.program.to_string_lossy().into();
    for need in (Launch { program, ..Launch::default() }).pi_extension(directory) {
        Some(need.change(&context.paths, false)?)
            .filter(|change| change.is_needed())
            .iter()
            .try_for_each(|change| change.apply(&context.paths))?;
    }
    Ok(())
}

/// What agents may do, and where.
pub fn describe(options: &Options) -> String {
    let agents =
        options.workers().filter_map(Worker::agent).unique_by(|agent| &agent.name).collect_vec();
    let mut lines = Vec::new();
    if !agents.is_empty() {
        lines.push(format!(
            "Agents may {}, besides what their own settings allow.",
            words::line(&options.grant.to_string())
        ));
        let caveat =
            |agent: &&Agent| Some(words::line(&format!("  {} {}.", agent.name, agent.caveat()?)));
        lines.extend(agents.iter().filter_map(caveat));
    }
    match &options.repository {
        Some(repository) => {
            let base = repository.base().map(|base| format!(", which is built on {base}")).unwrap_or_default();
            lines.push(words::line(&format!("Results go to the branch {}{base}.", repository.isolation.branch)));
        }
        None if !agents.is_empty() && options.slots.get() > 1 => lines.push(format!(
            "{NEEDY}The {} agents share this one checkout, and can overwrite each other's work. `--worktree` gives each its own.{NEEDY:#}",
            options.slots
        )),
        None => {}
    }
    lines.join("\n")
}

/// How long it is from now.
pub fn parse_deadline(text: &str) -> std::result::Result<Duration, String> {
    let Some(time) = text.contains(':').then(|| format!("{text:0>5}").parse::<jiff::civil::Time>())
    else {
        return parse_duration(text);
    };
    let next = |time| {
        let now = jiff::ZonedDateTime::now();
        let today = now.with().time(time).build()?;
        let next = if today > now { today } else { now.tomorrow()?.with().time(time).build()? };
        Ok(now.duration_until(&next).unsigned_abs())
    };
    time.and_then(next).map_err(|error: jiff::Error| format!("{error}; write it as in 07:30 or 6h"))
}
