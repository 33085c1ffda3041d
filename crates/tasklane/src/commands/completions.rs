use std::io::Write;

use crate::context::Context;
use crate::exit::Result;

/// Print the completions for a shell
///
/// For bash: tasklane completions bash > ~/.local/share/bash-completion/completions/tasklane
#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(_: &mut Context, Args { shell }: Args) -> Result {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut crate::whole_command(), "tasklane", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
