//! From the flags and the configuration to a runner's options.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use tasklane_agents::{Agent, Grant, OPENCODE_PLUGIN};
use tasklane_core::{Error, Text};
use tasklane_git::{Repository, Settings};
use tasklane_runner::coordinator::{BackoffPolicy, Budget};
use tasklane_runner::{Options, Worker, with_git};

use super::args::Args;
use super::branch;
use crate::config::Config;
use crate::context::Context;
use crate::exit::Result;
use crate::setup::Launch;
use crate::words::{self, NEEDY};

/// A failure within this time may be no fault of its task. Agents retry for a while before they give up.
const QUICK_AGENT: Duration = Duration::from_secs(60);
const QUICK_COMMAND: Duration = Duration::from_secs(5);

pub fn options(context: &mut Context, args: &Args) -> Result<Options> {
    let config = context.config.clone();
    let worker = match args.agents.first() {
        Some(name) => agent(&config, name, &args.command)?,
        None => Arc::new(Worker::Command {
            program: args.command[0].clone(),
            arguments: args.command[1..].to_vec(),
        }),
    };
    let roles = roles(context, args, &worker)?;
    let has_agents = roles.values().chain([&worker]).any(|worker| worker.agent().is_some());
    let backoff = match has_agents {
        true => BackoffPolicy {
            quick: QUICK_AGENT,
            pause: config.run.backoff.0,
            patience: config.run.patience.0,
        },
        false => {
            BackoffPolicy { quick: QUICK_COMMAND, pause: Duration::ZERO, patience: Duration::ZERO }
        }
    };
    let limit = Some(args.timeout.unwrap_or(config.run.timeout.0)).filter(|limit| !limit.is_zero());
    let repository = match args.worktree {
        true => Some(repository(context, args, limit.into_iter().chain(args.deadline).min())?),
        false => None,
    };
    let fallback = args.fallback.as_ref().map(|name| agent(&config, name, &[])).transpose()?;
    let options = Options {
        list: context.list.clone(),
        name: format!("run-{}", &tasklane_client::unique()[20..]).into(),
        slots: args.jobs,
        worker,
        roles,
        fallback,
        labels: args.labels.clone(),
        grant: Grant::new(args.check.as_deref(), &[&config.run.allow[..], &args.allow].concat()),
        pi_extension: context.paths.state.join("pi/index.ts"),
        opencode_plugin: context.paths.state.join("opencode/tasklane.js"),
        budget: Budget {
            cost_usd: args.max_cost,
            tokens: args.max_tokens,
            quota_percent: args.max_quota,
        },
        silence: Some(args.silence.unwrap_or(config.run.silence.0))
            .filter(|silence| !silence.is_zero()),
        is_silence_for_all: args.silence.is_some(),
        check: args.check.clone(),
        repository,
        set_up: args.setup.clone(),
        carry_on: args.carry_on,
        // A plain command may be meant to take all night.
        timeout: limit.filter(|_| has_agents || args.timeout.is_some()),
        git_timeout: limit,
        max_tasks: args.max_tasks,
        follow: args.follow,
        backoff: (!args.keep_going).then_some(backoff),
        outage_words: config.run.outage_words.iter().map(|words| words.to_lowercase()).collect(),
        brief: words::brief,
        describe: words::setback,
    };
    check_budget(&options)?;
    Ok(options)
}

/// A budget that some agent's use never reaches would bound nothing.
fn check_budget(options: &Options) -> Result {
    let budget = options.budget;
    for agent in options.workers().filter_map(Worker::agent) {
        let reports = agent.reports();
        let figures = [
            (budget.cost_usd.is_some() && !reports.cost, "its cost", "--max-cost"),
            (budget.tokens.is_some() && !reports.tokens, "its tokens", "--max-tokens"),
            (budget.quota_percent.is_some() && !reports.quota, "a quota", "--max-quota"),
        ];
        if let Some((_, figure, option)) = figures.into_iter().find(|(is_missing, ..)| *is_missing)
        {
            let instead =
                if reports.tokens { "`--max-tokens`" } else { "`--deadline` or `--max-tasks`" };
            return Err(Error::invalid(
                format!(
                    "the agent {} does not report {figure}, so `{option}` would not bound it",
                    agent.name
                ),
                format!("Use {instead} instead, or run without that agent."),
            )
            .into());
        }
    }
    Ok(())
}

fn agent(config: &Config, name: &Text, arguments: &[OsString]) -> Result<Arc<Worker>> {
    let agent = Agent::new(name.clone(), config.preset(name)?, arguments.to_vec());
    Ok(Arc::new(Worker::Agent(agent.into())))
}

fn roles(
    context: &mut Context,
    args: &Args,
    worker: &Arc<Worker>,
) -> Result<BTreeMap<Text, Arc<Worker>>> {
    let config = context.config.clone();
    let named = |name: &Text| match args.agents.first() == Some(name) {
        true => Ok(worker.clone()),
        false => agent(&config, name, &[]),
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
        if let Some((role, name)) = role.split_once('=') {
            roles.insert(role.into(), named(&name.into())?);
        } else {
            roles.entry(role.clone()).or_insert(worker.clone());
        }
    }
    Ok(roles)
}

fn repository(
    context: &mut Context,
    args: &Args,
    git_timeout: Option<Duration>,
) -> Result<Repository> {
    let settings = Settings {
        branch: match &args.branch {
            Some(branch) => branch.clone(),
            None => branch::usual(context)?,
        },
        is_branch_chosen: args.branch.is_some(),
        copy: args.copy.clone(),
        cache: args.cache.clone(),
        protect: args.protect.clone(),
        check: args.check.clone(),
        plan: args.plan.clone(),
        slots: args.jobs.get(),
    };
    let paths = &context.paths;
    let here = std::env::current_dir()?;
    Ok(with_git(paths, git_timeout, |git| {
        Repository::discover(git, &paths.state, &here, settings)
    })?)
}

/// Writes the files that the agents' command lines name.
pub fn install_plugins(context: &Context, options: &Options) -> Result {
    if options.workers().filter_map(Worker::agent).any(Agent::needs_opencode_plugin) {
        let path = &options.opencode_plugin;
        std::fs::create_dir_all(path.parent().expect("it is in the state directory"))?;
        // Another runner's agent may be reading it.
        if std::fs::read(path).ok().as_deref() != Some(OPENCODE_PLUGIN.as_bytes()) {
            std::fs::write(path, OPENCODE_PLUGIN)?;
        }
    }
    install_pi_extension(context, options)
}

fn install_pi_extension(context: &Context, options: &Options) -> Result {
    let is_needed = options.workers().filter_map(Worker::agent).any(Agent::needs_pi_extension);
    let Some(directory) = options.pi_extension.parent().filter(|_| is_needed) else {
        return Ok(());
    };
    let program = context.paths.program.to_string_lossy().into();
    for need in (Launch { program, ..Launch::default() }).pi_extension(directory) {
        let change = need.change(&context.paths, false)?;
        if change.is_needed() {
            change.apply(&context.paths)?;
        }
    }
    Ok(())
}

/// What agents may do.
pub fn describe(options: &Options) -> String {
    let agents =
        options.workers().filter_map(Worker::agent).unique_by(|agent| &agent.name).collect_vec();
    if agents.is_empty() {
        return String::new();
    }
    let grant = words::line(&options.grant.to_string());
    let mut lines = vec![format!("Agents may {grant}, besides what their own settings allow.")];
    for agent in agents {
        lines.extend(
            agent.caveat().map(|caveat| words::line(&format!("  {} {caveat}.", agent.name))),
        );
    }
    if options.repository.is_none() && options.slots.get() > 1 {
        lines.push(format!(
            "{NEEDY}The {} agents share this one checkout, and can overwrite each other's work. `--worktree` gives each its own.{NEEDY:#}",
            options.slots
        ));
    }
    lines.join("\n")
}
