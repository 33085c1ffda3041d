//! Edits that say only what differs: of a task, of its dependencies, and of the list's settings.

use foldhash::HashSet;
use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::{Authority, Transaction};
use crate::error::Problems;
use crate::model::{Settings, Spec};
use crate::protocol::{self, Configure, Depend, Update};
use crate::{Error, Result, Text};

impl Transaction<'_> {
    pub(super) fn update(&mut self, update: Update) -> Result<()> {
        let key = self.target(&update.task, update.run.as_ref(), update.expected_revision)?;
        if update.patch.contains_key("status") {
            return Err(Error::invalid(
                "`status` is not edited",
                "Claim, complete, release, hold, reopen, drop or decide the task instead.",
            ));
        }
        if self.scope.is_some() {
            self.check_may_end(key, Authority { run: update.run.as_ref(), force: update.force })?;
        }
        let mut spec: Spec = merge(&*self.list[key].spec, update.patch)?;
        if let Some(more) = &update.append_notes {
            let notes = spec.notes.iter().chain([more]).join("\n");
            spec.notes = Some(notes.into());
        }
        if spec.id != *self.list.id(key) {
            return Err(Error::invalid("`id` cannot change", "Add a new task, and remove this."));
        }
        self.may_lift_approval |= update.force;
        self.subject = Some(key);
        self.rewrite(key, spec)
    }

    pub(super) fn depend(&mut self, depend: Depend) -> Result<()> {
        let key = self.target(&depend.task, None, depend.expected_revision)?;
        let mut spec = Spec::clone(&self.list[key].spec);
        let mut problems = Problems::default();
        let mut kept: HashSet<Text> = spec.depends_on.iter().cloned().collect();
        let cut: Vec<_> = depend
            .remove
            .iter()
            .filter_map(|name| problems.note(self.list.resolve(name)))
            .collect();
        for id in cut.iter().map(|&other| self.list.id(other)) {
            if !kept.remove(id) {
                let message = format!("{} does not depend on {id}", spec.id);
                problems.add(Error::not_found(message, "`tasklane show` lists its dependencies."));
            }
        }
        for Spec { id, reviews, .. } in cut.iter().map(|&other| &*self.list[other].spec) {
            if let Some(work) = reviews.as_ref().filter(|work| kept.contains(*work)) {
                problems.add(Error::conflict(
                    format!("{} depends on {work}, and so on its review {id}", spec.id),
                    "Remove both dependencies, or drop the review.",
                ));
            }
        }
        problems.finish()?;
        spec.depends_on.retain(|id| kept.contains(id));
        spec.depends_on.extend(depend.add);
        self.subject = Some(key);
        self.rewrite(key, spec)
    }

    pub(super) fn configure(&mut self, configure: Configure) -> Result<()> {
        self.expect_list_revision(configure.expected_revision)?;
        let settings: Settings = merge(&**self.list.settings(), configure.patch)?;
        if settings.archived && settings != **self.list.settings() {
            self.list.check_not_archived()?;
        }
        self.set_settings(settings)
    }

    /// Refuses settings that the tasks in the list would not fit.
    pub(super) fn set_settings(&mut self, mut settings: Settings) -> Result<()> {
        settings.tidy()?;
        let (list, old) = (&*self.list, self.list.settings());
        let mut problems = Problems::default();
        let kept: HashSet<&Text> = settings.phases.iter().map(|phase| &phase.name).collect();
        for name in old.phases.iter().map(|phase| &phase.name).filter(|name| !kept.contains(name)) {
            if let Some(key) = list.phase_tasks(name).next() {
                problems.add(Error::conflict(
                    format!("phase `{name}` still has tasks, such as {}", list.id(key)),
                    "Keep it in `phases`, or first move or remove its tasks.",
                ));
            }
        }
        if settings.roles != old.roles {
            let unknown =
                list.roles().filter_map(|role| Some((role, settings.check_role(role).err()?)));
            for (role, error) in unknown.sorted_by_key(|(role, _)| *role) {
                let open = list.role_tasks(role).filter(|&key| list.status(key).is_open());
                open.for_each(|key| problems.add(error.clone().at(list.id(key))));
            }
        }
        if settings.archived {
            problems.note(list.check_idle());
        }
        problems.finish()?;
        self.list.put_settings(settings.into());
        Ok(())
    }
}

/// Applies a JSON merge patch (RFC 7396) to a record.
fn merge<T: Serialize + DeserializeOwned>(record: &T, patch: Map<String, Value>) -> Result<T> {
    // A null leaves no trace in the result, where unknown fields are caught.
    for name in patch.iter().filter(|(_, value)| value.is_null()).map(|(name, _)| name) {
        match protocol::parse::<T, _>(json!({ name: null })) {
            Err(error) if error.message.contains("unknown field") => return Err(error),
            _ => {}
        }
    }
    let mut document = serde_json::to_value(record).expect("records are JSON");
    json_patch::merge(&mut document, &Value::Object(patch));
    protocol::parse(document)
}
