//! The options of `run`.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use tasklane_agents::Permission;
use tasklane_core::Text;
use tasklane_plans::Order;

use crate::commands::import;
use crate::options::{at_least_one, parse_duration};

/// Work through the list, with an agent or a command for each task
///
/// An agent must report that its task is done. For a command, exit code 0 says so. It is given
/// TASKLANE_TASK, TASKLANE_TITLE and, as the path of a file, TASKLANE_BRIEF.
///
/// The first Ctrl-C lets what is running finish. The second stops it, and releases its tasks.
#[derive(clap::Args)]
pub struct Args {
    /// How many tasks to run at once
    #[arg(long, short, default_value = "1", value_name = "N", value_parser = at_least_one::<NonZeroUsize>)]
    pub jobs: NonZeroUsize,
    /// claude, codex, gemini, opencode, pi, or one of your own. Any further take the role of their name
    #[arg(long = "agent", value_name = "NAME", value_delimiter = ',')]
    pub agents: Vec<Text>,
    /// An agent that works while another is at its usage limit, or its service is out
    #[arg(long, value_name = "AGENT", requires = "agents")]
    pub fallback: Option<Text>,
    /// Let agents do more than edit and check: shell:COMMAND, shell, web or all
    #[arg(long, value_name = "WHAT", requires = "agents")]
    pub allow: Vec<Permission>,
    /// A shell command that must pass before a task is completed
    #[arg(long, value_name = "COMMAND")]
    pub check: Option<String>,
    /// Also take tasks for this role, with this agent if one is named
    #[arg(long = "role", value_name = "ROLE[=AGENT]", value_delimiter = ',')]
    pub roles: Vec<Text>,
    /// Take only tasks with this label
    #[arg(long = "label", value_name = "LABEL", value_delimiter = ',')]
    pub labels: Vec<Text>,
    /// Print the order and the commands, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Go on in the background, once all that can be tried before any work has been
    #[arg(long, conflicts_with = "dry_run")]
    pub detach: bool,
    /// Be the process that `--detach` started
    #[arg(long, hide = true)]
    pub detached: bool,
    /// Print all that children print, as is the default for a command away from a terminal
    #[arg(long, short)]
    pub verbose: bool,
    /// The program and its arguments, or more arguments for the agent
    #[arg(last = true)]
    pub command: Vec<OsString>,

    /// Import this plan first
    #[arg(long, value_name = "FILE", help_heading = "The plan")]
    pub plan: Option<PathBuf>,
    /// Begin the plan afresh, whatever the list holds
    #[arg(long, alias = "replace", requires = "plan", help_heading = "The plan")]
    pub start_over: bool,
    /// How much order to infer, as for `import`
    #[arg(long, value_parser = import::one_of::<Order>(), requires = "plan", help_heading = "The plan")]
    pub order: Option<Order>,
    /// Include the plan's optional tasks
    #[arg(long, requires = "plan", help_heading = "The plan")]
    pub optional: bool,
    /// At the end, tick the plan's boxes for the tasks that are completed
    #[arg(long, requires = "plan", help_heading = "The plan")]
    pub write_back: bool,

    /// Give each task its own copy of the repository, and gather the results on a branch
    #[arg(long, help_heading = "Isolation")]
    pub worktree: bool,
    /// That branch [default: tasklane/work, or tasklane/LIST for a list that is named]
    #[arg(long, requires = "worktree", help_heading = "Isolation")]
    pub branch: Option<String>,
    /// A shell command that makes a fresh copy usable
    #[arg(long, value_name = "COMMAND", requires = "worktree", help_heading = "Isolation")]
    pub setup: Option<String>,
    /// Untracked files to put in each copy, and never to commit
    #[arg(long, value_name = "PATH", requires = "worktree", help_heading = "Isolation")]
    pub copy: Vec<OsString>,
    /// An ignored directory to keep from one task or check to the next, as node_modules is
    #[arg(long, value_name = "PATH", requires = "worktree", help_heading = "Isolation")]
    pub cache: Vec<OsString>,
    /// A file, directory or glob that changes only with your approval
    #[arg(long, value_name = "PATH", requires = "worktree", help_heading = "Isolation")]
    pub protect: Vec<OsString>,
    /// After a failed check or a conflict, run a command on top of its earlier work, as an agent is
    #[arg(long, requires = "worktree", help_heading = "Isolation")]
    pub carry_on: bool,

    /// Stop a child, a check, a set-up or git after this long; 0 is never [default: 1h with agents]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, help_heading = "Limits")]
    pub timeout: Option<Duration>,
    /// Stop and resume an agent that gives no sign for this long, outside a tool; 0 is never [default: 30m]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, requires = "agents", help_heading = "Limits")]
    pub silence: Option<Duration>,
    /// Stop everything after this long, or at this time of day, as in 6h or 07:30
    #[arg(long, value_name = "WHEN", value_parser = parse_deadline, help_heading = "Limits")]
    pub deadline: Option<Duration>,
    /// Finish at most this many tasks
    #[arg(long, value_name = "N", help_heading = "Limits")]
    pub max_tasks: Option<usize>,
    /// Start nothing more once agents have reported this cost, in US dollars
    #[arg(long, value_name = "USD", value_parser = parse_cost, requires = "agents", help_heading = "Limits")]
    pub max_cost: Option<f64>,
    /// Or this many tokens, in and out, as in 500k or 2m. Those read from a cache do not count
    #[arg(long, value_name = "N", value_parser = parse_tokens, requires = "agents", help_heading = "Limits")]
    pub max_tokens: Option<u64>,
    /// Or that this much of a subscription's window is used
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent, requires = "agents", help_heading = "Limits")]
    pub max_quota: Option<f64>,
    /// Count every failure against its task, even when all of them fail
    #[arg(long, short, help_heading = "Limits")]
    pub keep_going: bool,
    /// When nothing is left, wait for more
    #[arg(long, help_heading = "Limits")]
    pub follow: bool,
    /// A shell command to run when a person is needed, and at the end. It is given TASKLANE_MESSAGE
    #[arg(long, value_name = "COMMAND", help_heading = "Limits")]
    pub notify: Option<String>,
}

fn parse_cost(text: &str) -> Result<f64, &'static str> {
    positive(text.trim_start_matches('$')).ok_or("expected an amount above 0, as in 20 or 7.50")
}

fn parse_tokens(text: &str) -> Result<u64, &'static str> {
    let text = text.to_lowercase().replace(['_', ','], "");
    let (number, unit) = match (text.strip_suffix('k'), text.strip_suffix('m')) {
        (Some(number), _) => (number, 1e3),
        (_, Some(number)) => (number, 1e6),
        _ => (text.as_str(), 1.0),
    };
    let number = positive(number).ok_or("expected a number above 0, as in 80000, 500k or 2m")?;
    Ok((number * unit).ceil() as u64)
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let percent = positive(text.trim_end_matches('%')).filter(|percent| *percent <= 100.0);
    percent.ok_or("expected a percentage above 0 and up to 100, as in 80")
}

fn positive(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite() && *number > 0.0)
}

/// How long it is from now.
fn parse_deadline(text: &str) -> Result<Duration, String> {
    if !text.contains(':') {
        return parse_duration(text);
    }
    let time = format!("{text:0>5}").parse();
    time.and_then(time_until).map_err(|error| format!("{error}; write it as in 07:30 or 6h"))
}

fn time_until(time: jiff::civil::Time) -> Result<Duration, jiff::Error> {
    let now = jiff::ZonedDateTime::now();
    let today = now.with().time(time).build()?;
    let next = if today > now { today } else { now.tomorrow()?.with().time(time).build()? };
    Ok(now.duration_until(&next).unsigned_abs())
}
