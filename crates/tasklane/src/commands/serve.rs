use std::time::Duration;

use tasklane_client::{SocketAddress, report_start};
use tasklane_daemon::{Config, serve};

use crate::context::Context;
use crate::exit::{Exit, Result};
use crate::options::parse_duration;

/// Run the daemon in the foreground (any other command starts it when needed)
#[derive(clap::Args)]
pub struct Args {
    /// How long workers have to report their runs after a restart
    #[arg(long, default_value = "15s", value_parser = parse_duration)]
    grace: Duration,
    /// Leave the terminal, and tell the client that started this how it went
    #[arg(long, hide = true)]
    detached: bool,
}

pub fn run(context: &mut Context, Args { grace, detached }: Args) -> Result {
    if context.paths.remote.is_some() {
        return Err(Exit::usage("a daemon serves only its own machine", "Leave out `--remote`."));
    }
    if detached {
        _ = rustix::process::setsid();
    }
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).init();
    let paths = &context.paths;
    paths.create_state()?;
    let address = SocketAddress::of(&paths.socket);
    let config = Config {
        database: paths.database(),
        lock: paths.lock(),
        socket: address.path.clone(),
        grace,
    };
    let report = |error| {
        if detached {
            report_start(error);
        }
    };
    Ok(serve(config, || report(None)).inspect_err(|error| report(Some(error.clone())))?)
}
