use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use tasklane_client::{Paths, project_list, unique};
use tasklane_core::protocol::{Hello, Scope, check_list_name};
use tasklane_core::{Error, Text};

use crate::context::Context;
use crate::exit::Result;
use crate::mcp::{self, Assignment, Grants, Terms};
use crate::options::parse_duration;

/// Serve the list to an agent, over MCP on standard input and output (`setup` installs this)
///
/// The agent's tasks are given back when the server exits. Started with TASKLANE_TASK and
/// TASKLANE_RUN, it reports on that run, and takes no other task.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    permits: Permits,
    /// Give a task back after this long without a word from the agent; 0 is never
    #[arg(long, default_value = "4h", value_name = "DURATION", value_parser = parse_duration)]
    lease: Duration,
    /// Use the list of this directory, for a host that starts servers elsewhere
    #[arg(long, value_name = "DIRECTORY")]
    project: Option<PathBuf>,
    /// Also answer Pi's extension
    #[arg(long, hide = true)]
    bridge: bool,
    /// Print the instructions and tools, and exit
    #[arg(long)]
    describe: bool,
}

#[derive(clap::Args)]
pub struct Permits {
    /// Let the model do what is otherwise left to a person
    #[arg(long, value_delimiter = ',', value_name = "WHAT")]
    pub allow: Vec<Grant>,
    /// Also take tasks for this role
    #[arg(long = "role", value_name = "ROLE", value_delimiter = ',')]
    pub roles: Vec<Text>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Grant {
    /// Approve, reject or skip a task that waits for a person
    Approve,
    /// End another agent's attempt
    Force,
}

impl Permits {
    pub fn grants(&self) -> Grants {
        Grants {
            approve: self.allow.contains(&Grant::Approve),
            force: self.allow.contains(&Grant::Force),
        }
    }
}

pub fn run(
    context: &mut Context,
    Args { permits, lease, project, bridge, describe }: Args,
) -> Result {
    let assignment = Assignment::from_env();
    let list = match (assignment.as_ref().and_then(|assignment| assignment.list.clone()), project) {
        (Some(list), _) => list,
        (None, Some(project)) if !context.is_list_named => {
            let project = project.canonicalize().map_err(|error| {
                let hint = "Give `--project` the repository's path, or name a list with `--list`.";
                Error::invalid(format!("cannot find {}: {error}", project.display()), hint)
            })?;
            project_list(&project)
        }
        _ => context.list.clone(),
    };
    let agent = context.is_agent_named.then(|| context.agent.clone());
    check_list_name(&list)?;
    Hello { agent: agent.clone(), ..Hello::default() }.check()?;
    let grants = permits.grants();
    let runs = match &assignment {
        Some(assignment) => Some(vec![assignment.run.clone()]),
        None => context.paths.scope.as_ref().and_then(|scope| scope.runs.clone()),
    };
    let scope =
        Scope { list: Some(list.clone()), runs, approve: grants.approve, force: grants.force };
    let terms = Terms {
        paths: Paths { scope: Some(scope), ..context.worker_paths() },
        tag: assignment.as_ref().map_or_else(|| unique()[18..].into(), Assignment::tag),
        grants,
        roles: permits.roles,
        bridged: bridge,
        list,
        agent,
        lease,
        assignment,
    };
    if describe {
        return Ok(writeln!(std::io::stdout(), "{}", mcp::describe(&terms))?);
    }
    Ok(mcp::serve(terms)??)
}
