//! Halts a run on a signal, and at its deadline.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, SystemTime};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tasklane_runner::HaltHandle;
use tasklane_runner::coordinator::Halt;

use super::progress::Progress;

/// A timer stands still while the machine is suspended, so the clock is read this often.
const CLOCK_PAUSE: Duration = Duration::from_secs(10);

/// Why a run was halted from outside.
#[derive(Clone, Copy, PartialEq)]
pub enum Interruption {
    Signal(i32),
    Deadline,
}

/// Also returns the first interruption, if there was any.
pub fn while_listening<T>(
    run: HaltHandle,
    progress: &Progress,
    deadline: Option<SystemTime>,
    work: impl FnOnce() -> T,
) -> std::io::Result<(T, Option<Interruption>)> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    if !is_hangup_ignored() {
        signals.add_signal(SIGHUP)?;
    }
    let handle = signals.handle();
    let (sender, received) = mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(move || signals.forever().try_for_each(|signal| sender.send(signal)));
        let listener = scope.spawn(move || listen(&received, &run, progress, deadline));
        let result = work();
        handle.close();
        Ok((result, listener.join().expect("it does not panic")))
    })
}

fn listen(
    signals: &Receiver<i32>,
    run: &HaltHandle,
    progress: &Progress,
    mut deadline: Option<SystemTime>,
) -> Option<Interruption> {
    let mut first = None;
    let mut halt = None;
    loop {
        let left = match deadline {
            Some(time) => time.duration_since(SystemTime::now()).unwrap_or_default(),
            None => Duration::MAX,
        };
        let interruption = match signals.recv_timeout(left.min(CLOCK_PAUSE)) {
            Ok(signal) => Interruption::Signal(signal),
            Err(RecvTimeoutError::Timeout) if !left.is_zero() => continue,
            Err(RecvTimeoutError::Timeout) => {
                deadline = None;
                Interruption::Deadline
            }
            Err(RecvTimeoutError::Disconnected) => return first,
        };
        let next = match (halt, interruption) {
            (None, Interruption::Signal(SIGINT)) => Halt::Drain,
            (None | Some(Halt::Drain), _) => Halt::Stop,
            // A terminal that closes sends its signal twice, and nobody is insisting.
            (Some(_), Interruption::Deadline | Interruption::Signal(SIGHUP)) => continue,
            (Some(_), Interruption::Signal(_)) => Halt::Kill,
        };
        halt = Some(next);
        first.get_or_insert(interruption);
        run.halt(next);
        progress.tell_of_halt(next, interruption == Interruption::Signal(SIGINT));
    }
}

/// `nohup` leaves it so, in order that the run outlasts its terminal.
fn is_hangup_ignored() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = ignored.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask & (1 << (SIGHUP - 1)) != 0)
}
