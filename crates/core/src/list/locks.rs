//! Paths and resources as named locks, so that finding an overlap is a few look-ups.

use crate::Text;
use crate::model::Spec;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Lock {
    /// This path and all that is under it.
    Path(Text),
    /// Some path under this one.
    Below(Text),
    Resource(Text),
}

impl Lock {
    pub fn is_needed_by(spec: &Spec) -> bool {
        !spec.paths.is_empty() || !spec.resources.is_empty()
    }

    /// The locks in which a task stands, to be found by others.
    pub fn taken_by(spec: &Spec) -> Vec<Lock> {
        Self::of(spec, Lock::Below, |path| vec![Lock::Path(path)])
    }

    /// The locks in which any task that overlaps this one stands.
    pub fn checked_by(spec: &Spec) -> Vec<Lock> {
        Self::of(spec, Lock::Path, |path| vec![Lock::Path(path.clone()), Lock::Below(path)])
    }

    fn of(spec: &Spec, ancestor: fn(Text) -> Lock, whole: fn(Text) -> Vec<Lock>) -> Vec<Lock> {
        let mut locks: Vec<Lock> = spec.resources.iter().cloned().map(Lock::Resource).collect();
        for path in &spec.paths {
            let mut prefix = Text::default();
            for component in fixed_components(path) {
                locks.push(ancestor(prefix.clone()));
                prefix.extend([component, "/"]);
            }
            locks.extend(whole(prefix));
        }
        locks
    }
}

/// The components before the first glob: `./src/*/mod.rs` reserves all of `src`.
fn fixed_components(path: &str) -> Vec<&str> {
    let mut components = Vec::new();
    for component in path.split('/').take_while(|part| !part.contains(['*', '?', '[', '{'])) {
        match component {
            "" | "." => {}
            ".." if components.last().is_some_and(|last| *last != "..") => {
                components.pop();
            }
            _ => components.push(component),
        }
    }
    components
}
