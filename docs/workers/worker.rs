//! A worker in Rust, on `tasklane-client`: cargo run --example worker -- LIST COMMAND…

use std::process::{Command, ExitCode};

use tasklane_client::{Paths, Session, WhenAway, once_on};
use tasklane_core::ErrorKind::StaleRun;
use tasklane_core::protocol::{Claim, Complete, Fail, Hello, Outcome, Transition};

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let [_, list, program, arguments @ ..] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: worker LIST COMMAND…".into());
    };
    // A session starts the daemon if need be, and keeps its tasks when that restarts.
    let agent = Some(format!("rust-{}", std::process::id()).into());
    let hello = Hello { agent, worker: true, ..Hello::default() };
    let (session, list) =
        (Session::new(Paths::from_env()?, hello, WhenAway::Wait, drop), list.into());
    loop {
        let claim = session
            .call(&once_on(&list), &Claim { wait_ms: Some(u64::MAX), ..Claim::default() })?;
        let Some((task, run)) = claim.task.map(|task| task.spec.id.clone()).zip(claim.run) else {
            return Ok(u8::from(claim.outcome != Outcome::Finished).into());
        };
        let status = Command::new(program).args(arguments).env("TASKLANE_TASK", &*task).status()?;
        let (held, reason) = (Some(run.clone()), Some("the command failed".into()));
        let report = match status.success() {
            true => session.call(
                &once_on(&list),
                &Complete { task: Some(task), run: held, ..Complete::default() },
            ),
            false => session.call(
                &once_on(&list),
                &Fail(Transition { task, run: held, reason, ..Transition::default() }),
            ),
        };
        session.let_go(&run);
        // The task may have been taken away meanwhile.
        report.err().filter(|error| error.kind != StaleRun).map_or(Ok(()), Err)?;
    }
}
