//! Plan files to tasks, and tasks to files. Nothing here does I/O.

mod checklist;
pub mod export;

use tasklane_core::Text;
use tasklane_core::model::Phase;
use tasklane_core::protocol::NewTask;

pub use checklist::read;

#[derive(Debug, Default)]
pub struct Plan {
    pub goal: Option<Text>,
    pub phases: Vec<Phase>,
    pub tasks: Vec<NewTask>,
}
