//! A task as a file in the person's editor.

use std::process::Command;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tasklane_core::Text;
use tasklane_core::protocol::TaskView;

use crate::options::variable;
use crate::words;

/// It outlives a refusal, so that nothing typed is lost.
pub struct Draft {
    pub list: Text,
    pub task: TaskView,
    original: Fields,
    text: String,
}

/// One that is left out or empty is cleared.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Fields {
    title: String,
    description: String,
    steps: Vec<String>,
    acceptance_criteria: Vec<String>,
    notes: String,
    phase: String,
    depends_on: Vec<String>,
    priority: i64,
    role: String,
    labels: Vec<String>,
    paths: Vec<String>,
    resources: Vec<String>,
}

impl Fields {
    fn of(task: &TaskView) -> Self {
        let (mut fields, spec) = (json!(Self::default()), json!(task.spec));
        for (name, value) in fields.as_object_mut().into_iter().flatten() {
            spec.get(name).into_iter().for_each(|set| value.clone_from(set));
        }
        serde_json::from_value(fields).expect("they are a task's fields")
    }

    fn changed_from(&self, earlier: &Self) -> Map<String, Value> {
        let (earlier, mut changes) =
            (json!(earlier), json!(self).as_object().cloned().unwrap_or_default());
        changes.retain(|name, value| earlier[name] != *value);
        changes
    }
}

impl Draft {
    pub fn of(list: Text, task: TaskView) -> Self {
        let original = Fields::of(&task);
        let body = toml_edit::ser::to_string_pretty(&original).expect("they are plain values");
        let text = format!(
            "# {}. Only what you change is sent. Empty the file to change nothing.\n{body}",
            task.spec.id
        );
        Self { list, task, original, text }
    }

    pub fn is_of(&self, list: &Text, id: &Text) -> bool {
        (&self.list, &self.task.spec.id) == (list, id)
    }

    /// Goes on with a later revision. What others wrote meanwhile is shown, as the draft may replace it.
    pub fn resume(mut self, task: TaskView) -> Self {
        for (name, value) in Fields::of(&task).changed_from(&Fields::of(&self.task)) {
            self.text.insert_str(
                0,
                &format!("# Meanwhile, someone set {name} = {}\n", words::line(&value.to_string())),
            );
        }
        Self { task, ..self }
    }

    /// Returns the fields that the person changed.
    pub fn edit(&mut self) -> Result<Map<String, Value>, String> {
        let editor = variable("VISUAL").or(variable("EDITOR")).unwrap_or("vi".into());
        let mut run = || {
            let file = tempfile::Builder::new().prefix("task-").suffix(".toml").tempfile()?;
            std::fs::write(&file, &self.text)?;
            let status = Command::new("/bin/sh")
                .args(["-c", &format!(r#"{editor} "$0""#)])
                .arg(file.path())
                .status()?;
            self.text = std::fs::read_to_string(&file)?;
            std::io::Result::Ok(status)
        };
        match run().map_err(|error| format!("cannot edit: {error}"))? {
            status if !status.success() => Err(format!("`{editor}` ended with {status}")),
            _ if self.text.trim().is_empty() => Ok(Map::new()),
            _ => self.changes(),
        }
    }

    fn changes(&self) -> Result<Map<String, Value>, String> {
        let text = self.text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let edited: Fields = toml_edit::de::from_str(&text)
            .map_err(|error| tasklane_client::locate(&text, error.span(), error.message()))?;
        Ok(edited.changed_from(&self.original))
    }
}
