//! Finding what a process has started, in Linux's `/proc`.

use std::collections::HashMap;

use rustix::process::{Pid, Signal, getpid, kill_process, test_kill_process};

struct Entry {
    pid: Pid,
    parent: i32,
    session: i32,
}

/// Signals every descendant, and says whether there was any that it could.
pub fn signal(signal: Signal) -> bool {
    ours().into_iter().filter(|&pid| kill_process(pid, signal).is_ok()).count() > 0
}

/// One that we may not signal, such as `sudo`'s, is not waited for.
pub fn any() -> bool {
    ours().into_iter().any(|pid| test_kill_process(pid).is_ok())
}

/// All that can still be known of a keeper's descendants, once it has been killed.
pub fn kill_session(session: Pid) {
    for entry in living().filter(|entry| entry.session == session.as_raw_pid()) {
        _ = kill_process(entry.pid, Signal::KILL);
    }
}

fn ours() -> Vec<Pid> {
    let mut children: HashMap<i32, Vec<Pid>> = HashMap::new();
    living().for_each(|entry| children.entry(entry.parent).or_default().push(entry.pid));
    let (mut found, mut left) = (Vec::new(), vec![getpid()]);
    while let Some(parent) = left.pop() {
        for child in children.remove(&parent.as_raw_pid()).into_iter().flatten() {
            if !is_daemon(child) {
                found.push(child);
                left.push(child);
            }
        }
    }
    found
}

/// A job's `tasklane done` may have had to start it, and it is everyone's.
fn is_daemon(pid: Pid) -> bool {
    let words = std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    words.ends_with(b"\0serve\0--detached\0")
}

fn living() -> impl Iterator<Item = Entry> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The name before the last bracket is the process's own to choose.
        let stat = String::from_utf8_lossy(&stat);
        let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().take(4).collect();
        let [state, parent, _, session] = fields[..] else { return None };
        (state != "Z").then_some(Entry {
            pid,
            parent: parent.parse().ok()?,
            session: session.parse().ok()?,
        })
    })
}
