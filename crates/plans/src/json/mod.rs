//! Plans in JSON: one document, one value a line, or one a file.

mod beads;
mod claude;
mod native;
mod pi_todo;
mod rpi;
mod task_master;
mod tinyagents;

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;
use tasklane_core::model::Status;
use tasklane_core::{Error, Result, Text, Texts};

use crate::file::{File, Place};
use crate::plan::{Format, Item, Options, Plan};

/// A value that has not been read yet, and knows where it is.
#[derive(Clone, Copy)]
struct Json<'a> {
    file: &'a File,
    text: &'a str,
}

/// Some tools write ids as numbers, and some as either.
#[derive(Clone, Default)]
struct Id(Text);

pub fn is_json(text: &str) -> bool {
    let text = text.trim_start();
    text.strip_prefix('[').unwrap_or(text).trim_start().starts_with('{') || text.trim_end() == "[]"
}

pub fn read(files: &[File], options: &Options) -> Result<Plan> {
    let mut values = Vec::new();
    for file in files {
        let whole = Json { file, text: file.body() };
        for value in serde_json::Deserializer::from_str(file.body()).into_iter() {
            let value = whole.at(value.map_err(|error| whole.error(&error))?);
            match value.text.starts_with('[') {
                true => values
                    .extend(value.parse::<Vec<_>>()?.into_iter().map(|element| whole.at(element))),
                false => values.push(value),
            }
        }
    }
    let Some(&first) = values.first() else { return Ok(Plan::new(Format::Tasklane)) };
    let mut plan = Plan::new(options.format.map_or_else(|| recognise(first), Ok)?);
    let is_one_document = matches!(
        plan.format,
        Format::Tasklane | Format::TaskMaster | Format::PiTodo | Format::Tinyagents
    );
    if let Some(second) = values.get(1).filter(|_| is_one_document) {
        return Err(Error::invalid(
            format!("{}: a second plan begins here", second.place()),
            "Import one at a time.",
        ));
    }
    match plan.format {
        Format::TaskMaster => task_master::read(first, options.tag.as_deref(), &mut plan),
        Format::Beads => values.into_iter().try_for_each(|issue| beads::read(issue, &mut plan)),
        Format::Claude => claude::read(&values, &mut plan),
        Format::PiTodo => pi_todo::read(first, &mut plan),
        Format::Tinyagents => tinyagents::read(first, &mut plan),
        Format::Rpi => rpi::read(&values, &mut plan),
        _ => native::read(first, &mut plan),
    }?;
    Ok(plan)
}

fn recognise(value: Json) -> Result<Format> {
    let fields: BTreeMap<String, &RawValue> = value.parse()?;
    let has = |name: &str| fields.contains_key(name);
    let holds_tasks = |field: &&RawValue| {
        value
            .at(field)
            .parse::<BTreeMap<String, &RawValue>>()
            .is_ok_and(|tag| tag.contains_key("tasks"))
    };
    Ok(match () {
        _ if has("tasklane") => Format::Tasklane,
        _ if has("global_direction") || has("tombstones") => Format::PiTodo,
        _ if has("cards") || has("items") || has("todos") => Format::Tinyagents,
        _ if has("tasks") => Format::TaskMaster,
        _ if has("phases")
            || has("parentId")
            || fields.get("type").is_some_and(|kind| kind.get() == "\"session\"") =>
        {
            Format::Rpi
        }
        _ if has("subject") => Format::Claude,
        _ if has("_type") || has("title") && has("id") => Format::Beads,
        _ if fields.values().any(holds_tasks) => Format::TaskMaster,
        _ => {
            let hint = "It may be Task Master's, beads', Claude Code's, pi-todo's, tinyagents', rpi's or our own. `--format` says which.";
            return Err(Error::invalid(
                format!("{}: this JSON is of no known format", value.place()),
                hint,
            ));
        }
    })
}

impl<'a> Json<'a> {
    /// A value from inside this one.
    fn at(self, inner: &'a RawValue) -> Self {
        Self { text: inner.get(), ..self }
    }

    fn place(self) -> Place {
        self.file.place(self.text.as_ptr().addr() - self.file.body().as_ptr().addr())
    }

    fn parse<T: Deserialize<'a>>(self) -> Result<T> {
        serde_json::from_str(self.text).map_err(|error| self.error(&error))
    }

    fn error(self, error: &serde_json::Error) -> Error {
        let Place { file, line } = self.place();
        let message = error.to_string();
        let problem = message.rsplit_once(" at line ").map_or(&*message, |(problem, _)| problem);
        Error::invalid(
            format!("{file}:{}: {problem}", line + error.line().max(1) - 1),
            "Correct the JSON at that line. If the format was mistaken, name it with `--format`.",
        )
    }

    /// A status that only says "not now", or that we do not know, holds the task with that word.
    fn item(self, Id(id): Id, title: Text, status: Option<Text>, plan: &mut Plan) -> Result<Item> {
        let mut item = Item { place: self.place(), ..Item::default() };
        if title.trim().is_empty() {
            return Err(Error::invalid(
                format!("{}: the task has no title", item.place),
                "Give it one.",
            ));
        }
        (item.spec.id, item.spec.title) = (id, title.trim().into());
        let status = status.filter(|status| !status.trim().is_empty()).unwrap_or("pending".into());
        match (&*word(&status), word(&status).parse()) {
            ("closed", _) => item.status = Status::Completed,
            ("cancelled" | "canceled", _) => item.status = Status::Abandoned,
            (_, Ok(known)) if known != Status::OnHold => item.status = known,
            ("hooked", _) => {}
            ("deferred" | "review" | "pinned", _) | (_, Ok(_)) => {
                item.hold(format!("its status was `{status}`"))
            }
            _ => {
                plan.remark(
                    &item.place,
                    format!("{} is on hold, as its status `{status}` is unknown", item.label()),
                );
                item.hold(format!("its status was `{status}`"));
            }
        }
        Ok(item)
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(id) => Ok(Self(id.trim().into())),
            Value::Number(id) => Ok(Self(id.to_string().trim_end_matches(".0").into())),
            Value::Null => Ok(Self::default()),
            _ => Err(serde::de::Error::custom("an id must be a string or a number")),
        }
    }
}

impl Id {
    /// A number may be written as text, just as an id may.
    fn number(&self) -> Option<f64> {
        self.0.parse().ok().filter(|number: &f64| number.is_finite())
    }
}

/// A word such as a status, however it was typed.
fn word(text: &str) -> String {
    text.trim().trim_end_matches('.').to_lowercase()
}

fn ids(ids: Option<Vec<Id>>) -> Texts {
    ids.into_iter().flatten().map(|Id(id)| id).collect()
}

/// The parts that are there, as paragraphs.
fn paragraphs<const N: usize>(parts: [Option<Text>; N]) -> Option<Text> {
    let parts: Vec<&str> =
        parts.iter().flatten().map(|part| part.trim()).filter(|part| !part.is_empty()).collect();
    (!parts.is_empty()).then(|| parts.join("\n\n").into())
}

/// Medium is 0, as a task with no priority is.
fn priority(text: &str) -> i64 {
    match &*word(text) {
        "critical" => 2,
        "high" => 1,
        "low" => -1,
        _ => 0,
    }
}
