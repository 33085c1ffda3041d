//! The tools: pi-todo's eight, under its names and taking its parameters.
//!
//! A model reads every doc comment below in each conversation, so they are few and short.

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};
use tasklane_core::{Error, Result, Text, excerpt, protocol};

use super::Grants;

pub const NO_PLAN: &str = "There is no plan yet. write_todo records one.";

pub const INSTRUCTIONS: &str = "\
These tools keep a task list that you share with other agents and with the user.
- Once the user confirms a plan of several steps, record it with write_todo, or with todo_create if others have open tasks.
- Call todo_claim before you work on a task. End it with todo_update: completed with a summary, failed with a reason, or on_hold with your question.
- When several ready tasks touch separate files, delegate them as one batch. Do small or coupled ones yourself.
- Give no task to an agent that cannot call these tools to report on it.
- Replies may carry steering from the user: follow it.";

macro_rules! tools {
    ($($name:literal $tool:ident $description:literal,)*) => {
        pub enum Request {
            $($tool($tool),)*
        }

        impl Request {
            pub fn parse(name: &str, mut arguments: JsonObject) -> Result<Self> {
                drop_idle_nulls(&mut arguments);
                drop_fillers(&mut arguments);
                let parsed = match name {
                    $($name => protocol::parse(Value::Object(arguments)).map(Self::$tool),)*
                    _ => {
                        let message = format!("there is no tool `{}`", excerpt(name, 60));
                        let hint = format!("The tools are {}.", [$($name),*].join(", "));
                        return Err(Error::invalid(message, hint));
                    }
                };
                parsed.map_err(|error| Error { hint: "Correct that, and call again.".into(), ..error })
            }
        }

        fn all() -> Vec<Tool> {
            vec![$(Tool::new($name, $description, schema::<$tool>()),)*]
        }
    };
}

tools! {
    "write_todo" Write "Record a confirmed plan. It replaces a finished plan or your own, never another's open tasks.",
    "todo_create" Create "Add tasks to the plan.",
    "todo_list" List "List tasks in plan order. Those that you hold are marked (yours).",
    "todo_get" Get "Show one task in full.",
    "todo_update" Update "Edit a task, or change its status. Only what you pass changes.",
    "todo_claim" Claim "Take a task before you work on it. No other agent can have it until you complete or release it.",
    "todo_release" Release "Give back a task that you will not finish.",
    "todo_delete" Delete "Delete a task. Those that depended on it no longer do.",
}

/// Some models pass `null` for all that they do not use, so whatever is optional is an `Option`.
/// They serialize under the protocol's names.
macro_rules! arguments {
    ($($item:item)*) => {$(
        #[serde_with::skip_serializing_none]
        #[derive(Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        $item
    )*};
}

arguments! {
    pub struct Write {
        pub items: Vec<Item>,
        /// The goal
        pub global_direction: Text,
        /// Names in order; each waits for the one before
        pub phases: Option<Vec<Text>>,
    }

    pub struct Create {
        pub items: Vec<Item>,
        /// The goal, if the plan has none
        pub global_direction: Option<Text>,
    }

    pub struct Item {
        pub id: Option<Text>,
        #[serde(rename(serialize = "title"))]
        pub subject: Text,
        pub description: Option<Text>,
        pub active_form: Option<Text>,
        /// Task ids
        pub depends_on: Option<Vec<Text>>,
        pub acceptance_criteria: Option<Vec<Text>>,
        pub steps: Option<Vec<Text>>,
        /// Files it edits; overlapping tasks never run at once
        pub paths: Option<Vec<Text>>,
        pub phase: Option<Text>,
        pub parent: Option<Text>,
        pub priority: Option<i64>,
        pub labels: Option<Vec<Text>>,
        /// Only for workers with this role, or human
        pub role: Option<Text>,
        pub needs_approval: Option<bool>,
    }

    pub struct List {
        pub ready_only: Option<bool>,
        /// open, or one status
        pub status: Option<Text>,
        pub phase: Option<Text>,
        /// Words to search for
        pub text: Option<Text>,
        pub cursor: Option<Text>,
    }

    pub struct Get {
        pub id: Text,
        /// To read on in a long task
        pub offset: Option<usize>,
    }

    pub struct Update {
        pub id: Text,
        /// completed and failed need your claim. on_hold waits for a person. pending releases or reopens. abandoned: not needed. sent_back: a review asks for changes
        pub status: Option<NewStatus>,
        /// The result, given to dependent tasks
        pub summary: Option<Text>,
        pub evidence: Option<Vec<Text>>,
        /// Why, or your question
        pub reason: Option<Text>,
        /// Replaces the notes
        pub notes: Option<Text>,
        /// Adds to the notes, which the next attempt gets
        pub append_notes: Option<Text>,
        #[serde(rename(serialize = "title"))]
        pub subject: Option<Text>,
        #[serde(default, deserialize_with = "clearable")]
        pub description: Option<Option<Text>>,
        #[serde(default, deserialize_with = "clearable")]
        pub active_form: Option<Option<Text>>,
        #[serde(default, deserialize_with = "clearable")]
        pub acceptance_criteria: Option<Option<Vec<Text>>>,
        pub depends_on: Option<Vec<Text>>,
        pub steps: Option<Vec<Text>>,
        pub paths: Option<Vec<Text>>,
        pub phase: Option<Text>,
        pub priority: Option<i64>,
        pub expected_revision: Option<u64>,
        /// End another agent's attempt
        pub force: Option<bool>,
    }

    #[derive(Clone, Copy, PartialEq)]
    #[serde(rename_all = "snake_case")]
    pub enum NewStatus {
        Pending,
        InProgress,
        Completed,
        Failed,
        OnHold,
        Abandoned,
        SentBack,
        Approved,
        Rejected,
    }

    pub struct Claim {
        /// Omit to take the next ready task
        pub id: Option<Text>,
        /// If none is ready yet, wait up to 50
        pub wait_seconds: Option<f64>,
        /// Also take tasks for this role
        pub role: Option<Text>,
        /// Take only tasks with these
        pub labels: Option<Vec<Text>>,
        /// A subagent's name
        pub owner: Option<Text>,
        pub expected_revision: Option<u64>,
    }

    pub struct Release {
        pub id: Text,
        pub reason: Option<Text>,
        /// End another agent's attempt
        pub force: Option<bool>,
    }

    pub struct Delete {
        pub id: Text,
        /// End another agent's attempt
        pub force: Option<bool>,
    }
}

/// In pi-todo `null` clears three fields. But a model that passes it for any other, or beside a status,
/// means only that it has nothing to say.
fn drop_idle_nulls(arguments: &mut JsonObject) {
    let is_clearable =
        |name: &str| ["description", "active_form", "acceptance_criteria"].contains(&name);
    if arguments
        .iter()
        .any(|(name, value)| name == "status" || (value.is_null() && !is_clearable(name)))
    {
        arguments.retain(|_, value| !value.is_null());
    }
}

/// Other models pass `""`, `[]`, `0` or `false` for all that they do not use. These can also be meant, as
/// when `[]` clears `depends_on`, so they are dropped only beside one that can mean nothing.
fn drop_fillers(arguments: &mut JsonObject) {
    const NEVER_EMPTY: [&str; 8] = [
        "id",
        "subject",
        "status",
        "reason",
        "cursor",
        "owner",
        "append_notes",
        "expected_revision",
    ];
    const REQUIRED: [&str; 2] = ["items", "global_direction"];
    let is_empty = |value: &Value| [json!(""), json!([]), json!(0), json!(false)].contains(value);
    let is_filled =
        |(name, value): (&String, &Value)| NEVER_EMPTY.contains(&name.as_str()) && is_empty(value);
    if let Some(Value::Array(items)) = arguments.get_mut("items") {
        for item in items.iter_mut().filter_map(Value::as_object_mut) {
            drop_fillers(item);
        }
    }
    if arguments.iter().any(is_filled) {
        arguments.retain(|name, value| !is_empty(value) || REQUIRED.contains(&name.as_str()));
    }
}

/// Some models pass an empty string for what they do not use.
pub fn given(text: Option<Text>) -> Option<Text> {
    text.filter(|text| !text.trim().is_empty())
}

/// Tells `null`, which clears a field, from its absence.
fn clearable<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    json: D,
) -> Result<Option<Option<T>>, D::Error> {
    Option::deserialize(json).map(Some)
}

impl Request {
    pub fn may_wait(&self) -> bool {
        matches!(self, Self::Claim(claim) if claim.wait_seconds > Some(0.0))
    }

    /// The task that the call is about.
    pub fn task(&self) -> Option<&Text> {
        match self {
            Self::Get(Get { id, .. })
            | Self::Update(Update { id, .. })
            | Self::Release(Release { id, .. })
            | Self::Delete(Delete { id, .. }) => Some(id),
            Self::Claim(claim) => claim.id.as_ref(),
            Self::Write(_) | Self::Create(_) | Self::List(_) => None,
        }
    }
}

/// A model is not shown what it may not do.
pub fn definitions(grants: Grants) -> Vec<Tool> {
    let offer = |mut tool: Tool| {
        let mut schema = Value::Object(JsonObject::clone(&tool.input_schema));
        let properties = schema["properties"].as_object_mut().expect("each tool has parameters");
        properties.retain(|name, _| name != "force" || grants.force);
        if let Some(Value::Array(statuses)) = schema.pointer_mut("/properties/status/enum") {
            statuses
                .retain(|status| grants.approve || (status != "approved" && status != "rejected"));
        }
        tool.input_schema = serde_json::from_value(schema).expect("it is still an object");
        // A host takes a tool with no annotations for destructive, and asks the user each time.
        let annotations = match &*tool.name {
            "todo_list" | "todo_get" => ToolAnnotations::new().read_only(true),
            name => {
                ToolAnnotations::new().destructive(["write_todo", "todo_delete"].contains(&name))
            }
        };
        tool.annotate(annotations.open_world(false))
    };
    all().into_iter().map(offer).collect()
}

/// In the few words of JSON Schema that every model's API takes: no `$ref`, union or format.
fn schema<T: JsonSchema>() -> JsonObject {
    let flatten = RecursiveTransform(|schema: &mut Schema| {
        let Some(keywords) = schema.as_object_mut() else { return };
        const KEPT: [&str; 6] = ["type", "description", "properties", "required", "items", "enum"];
        keywords.retain(|keyword, _| KEPT.contains(&keyword.as_str()));
        if let Some(Value::Array(types)) = keywords.get("type") {
            keywords.insert("type".into(), json!(types[0]));
        }
        if let Some(Value::Array(values)) = keywords.get_mut("enum") {
            values.retain(|value| !value.is_null());
        }
    });
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let schema = settings.with_transform(flatten).into_generator().into_root_schema_for::<T>();
    serde_json::from_value(schema.to_value()).expect("a struct's schema is an object")
}
