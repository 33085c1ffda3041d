//! Finding processes, in Linux's `/proc`.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use rustix::process::{Pid, getpid};

/// The living processes at one moment.
pub(super) struct ProcessTable(Vec<Process>);

struct Process {
    pid: Pid,
    parent: i32,
    session: i32,
}

impl ProcessTable {
    pub fn read() -> Self {
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        Self(entries.filter_map(|entry| Process::read(&entry.path())).collect())
    }

    /// This process's descendants, but for `spared` and those under it.
    pub fn own_descendants(&self, spared: Option<Pid>) -> Vec<Pid> {
        self.descendants(vec![getpid()], spared)
    }

    /// The processes that `is_marked` picks, those in a session with one, and their descendants.
    pub fn families(&self, is_marked: impl Fn(&Path) -> bool) -> Vec<Pid> {
        let marked = self.0.iter().filter(|process| is_marked(process.directory().as_ref()));
        let sessions: HashSet<i32> = marked.map(|process| process.session).collect();
        let members = self.0.iter().filter(|process| sessions.contains(&process.session));
        let mut found: Vec<Pid> = members.map(|process| process.pid).collect();
        found.extend(self.descendants(found.clone(), None));
        found.retain(|&pid| pid != getpid());
        found
    }

    fn descendants(&self, mut parents: Vec<Pid>, spared: Option<Pid>) -> Vec<Pid> {
        let mut children: HashMap<i32, Vec<Pid>> = HashMap::new();
        for process in self.0.iter().filter(|process| Some(process.pid) != spared) {
            children.entry(process.parent).or_default().push(process.pid);
        }
        let mut found = Vec::new();
        while let Some(parent) = parents.pop() {
            let own = children.remove(&parent.as_raw_pid()).unwrap_or_default();
            found.extend(&own);
            parents.extend(own);
        }
        found
    }
}

impl Process {
    fn read(directory: &Path) -> Option<Self> {
        let pid = Pid::from_raw(directory.file_name()?.to_str()?.parse().ok()?)?;
        let stat = std::fs::read(directory.join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name before the last bracket is the process's own to choose.
        let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().take(4).collect();
        let [state, parent, _group, session] = fields[..] else { return None };
        let process = Self { pid, parent: parent.parse().ok()?, session: session.parse().ok()? };
        (state != "Z").then_some(process)
    }

    fn directory(&self) -> String {
        format!("/proc/{}", self.pid.as_raw_pid())
    }
}
