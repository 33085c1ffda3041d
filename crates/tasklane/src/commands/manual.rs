use std::io::Write;
use std::path::PathBuf;

use itertools::Itertools;

use crate::context::Context;
use crate::exit::Result;

/// Print the reference of every command as Markdown, or write man pages
#[derive(clap::Args)]
pub struct Args {
    /// Write a man page for each command into this directory
    #[arg(long, value_name = "DIRECTORY")]
    man: Option<PathBuf>,
}

pub fn run(_: &mut Context, Args { man }: Args) -> Result {
    let whole = crate::whole_command();
    let commands = whole
        .get_subcommands()
        .filter(|command| !command.is_hide_set() && command.get_name() != "help");
    if let Some(directory) = man {
        std::fs::create_dir_all(&directory)?;
        let page = |command: &clap::Command| {
            clap_mangen::Man::new(command.clone()).source("tasklane").generate_to(&directory)
        };
        return Ok([&whole]
            .into_iter()
            .chain(commands)
            .try_for_each(|command| page(command).map(drop))?);
    }
    let section = |command: &clap::Command| {
        let own = command.clone().term_width(100).mut_args(|option| {
            let is_common =
                option.is_global_set() || option.get_id() == "help" || option.is_hide_set();
            option.hide(is_common)
        });
        format!("## {}\n\n{}", command.get_name(), fenced(own))
    };
    let sections = commands.map(section).join("\n");
    let overview = fenced(whole.clone().term_width(100));
    Ok(write!(
        std::io::stdout(),
        "# Commands\n\n`tasklane manual` prints this page.\n\n{overview}\n{sections}"
    )?)
}

fn fenced(mut command: clap::Command) -> String {
    let about = command.get_long_about().or(command.get_about()).cloned().unwrap_or_default();
    command = command.about(about);
    format!(
        "```text\n{}\n```\n",
        command.render_help().to_string().trim_end().lines().map(str::trim_end).format("\n")
    )
}
