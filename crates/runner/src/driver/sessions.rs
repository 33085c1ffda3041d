//! What it takes to go on with a task's conversation. An attempt's record has only its id.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tasklane_agents::Session;
use tasklane_client::Paths;
use tasklane_core::Text;

/// It lies among the logs, and is pruned with them. Without it a task gets a new conversation.
pub(super) struct SessionFile<'a> {
    path: PathBuf,
    agent: &'a Text,
    directory: &'a Path,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    agent: Text,
    directory: PathBuf,
    session: Session,
}

impl<'a> SessionFile<'a> {
    pub fn new(paths: &Paths, key: &str, agent: &'a Text, directory: &'a Path) -> Self {
        Self { path: crate::log::directory(paths).join(format!("{key}.session")), agent, directory }
    }

    /// A conversation goes on only with its own agent, and where it began.
    pub fn load(&self, id: &Text) -> Option<Session> {
        let saved: Saved = serde_json::from_slice(&std::fs::read(&self.path).ok()?).ok()?;
        let fits = saved.agent == *self.agent
            && saved.directory == self.directory
            && saved.session.id == *id;
        fits.then_some(saved.session)
    }

    pub fn save(&self, session: Session) -> std::io::Result<()> {
        let saved = Saved { agent: self.agent.clone(), directory: self.directory.into(), session };
        std::fs::create_dir_all(self.path.parent().expect("it is in the logs' directory"))?;
        std::fs::write(&self.path, serde_json::to_vec(&saved)?)
    }
}
