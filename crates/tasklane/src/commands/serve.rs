use std::time::Duration;

use tasklane_client::{SocketAddress, report_start};
use tasklane_daemon::{Settings, serve};

use crate::config::{Config, Layer};
use crate::context::Context;
use crate::exit::{Exit, Result};
use crate::logging;
use crate::options::parse_duration;

/// Run the daemon in the foreground (any other command starts it when needed)
///
/// SIGTERM stops it, and ends nobody's attempt. SIGHUP has it read its configuration again.
#[derive(clap::Args)]
pub struct Args {
    /// How long workers have to report their runs after a restart [default: 15s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    grace: Option<Duration>,
    /// Leave the terminal, and tell the client that started this how it went
    #[arg(long, hide = true)]
    detached: bool,
}

pub fn run(context: &mut Context, Args { grace, detached }: Args) -> Result {
    if context.is_remote_flagged() {
        return Err(Exit::usage("a daemon serves only its own machine", "Leave out `--remote`."));
    }
    if detached {
        _ = rustix::process::setsid();
        rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o077));
    }
    let paths = context.paths.clone();
    logging::start(detached.then(|| paths.log()));
    paths.create_state()?;
    let address = SocketAddress::of(&paths.socket);
    let group = Some(context.config.shared.group.clone())
        .filter(|group| paths.is_shared && !group.is_empty());
    let config = tasklane_daemon::Config {
        database: paths.database(),
        lock: paths.lock(),
        socket: address.path.clone(),
        group,
        is_auto_started: detached,
        settings: Box::new(move || {
            let daemon = Config::from_layers(&Layer::files(&paths)?)?.daemon;
            Ok(Settings {
                grace: grace.unwrap_or(daemon.grace.0),
                idle: daemon.idle.0,
                history: daemon.history.0,
            })
        }),
    };
    let report = |error| {
        if detached {
            report_start(error);
        }
    };
    Ok(serve(config, || report(None)).inspect_err(|error| report(Some(error.clone())))?)
}
