use serde_json::{Value, json};
use tasklane_core::model::Status;
use tasklane_core::protocol::Add;
use tasklane_core::{Error, Text};

use crate::context::Context;
use crate::exit::Result;
use crate::options::{Fields, patch};

/// Add a task, and print its id
#[derive(clap::Args)]
pub struct Args {
    /// What is to be done, in a line
    title: Text,
    /// An id of your own [default: T1, T2, …]
    #[arg(long)]
    id: Option<Text>,
    /// The status to start in, if not pending
    #[arg(long)]
    status: Option<Status>,
    /// Why it starts on hold, dropped or rejected
    #[arg(long, short = 'm', requires = "status")]
    reason: Option<Text>,
    /// Also add a review for this role, for which the task's dependents wait
    #[arg(long, value_name = "ROLE")]
    review: Option<Text>,
    #[command(flatten)]
    fields: Fields,
}

pub fn run(context: &mut Context, args: Args) -> Result {
    let Args { title, id, status, reason, review, fields } = args;
    let mut task = fields.into_patch();
    task.extend(patch(json!({ "title": title, "id": id, "status": status, "hold_reason": reason, "review": review })));
    let task = serde_json::from_value(Value::Object(task));
    let task =
        task.map_err(|error| Error::invalid(error.to_string(), "See `tasklane add --help`."))?;
    let added = context.change(&Add { tasks: vec![task] })?;
    // Only the id, for `id=$(tasklane add …)`.
    context.say(&added.ids[0])?;
    if let (Some(review), false) = (added.ids.get(1), context.json) {
        eprintln!("Its review is {review}");
    }
    Ok(())
}
