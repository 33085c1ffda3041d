use std::cell::RefCell;
use std::path::PathBuf;
use std::str::FromStr;

use clap::ArgGroup;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;
use strum::VariantNames;
use tasklane_client::{find_all, on, once_on};
use tasklane_core::protocol::{
    Batch, Clear, Configure, Description, Edit, Fork, ListSources, Outcome, TaskView,
};
use tasklane_core::{Error, ErrorKind, Text, excerpt};
use tasklane_plans::{
    Format, Merged, Options, Order, Others, Plan, Target, doubt_ticks, is_same_plan, merge,
    remembered_options,
};

use crate::context::Context;
use crate::exit::{Exit, Result};
use crate::options::patch;
use crate::source::Source;
use crate::words::{self, Report};

/// Turn a plan into tasks, or bring them up to date with it
///
/// It reads Markdown (checklists, spec-kit, Kiro, OpenSpec, "Task N:" headings, numbered lists) and
/// the JSON of Task Master, beads, Claude Code, pi-todo, tinyagents, rpi and `tasklane export`.
#[derive(clap::Args)]
#[command(group = ArgGroup::new("plan").args(["file", "text"]).required(true))]
pub struct Args {
    /// A file, a tool's directory, or - for standard input
    file: Option<PathBuf>,
    /// A plan in words, as in "update auth, then the API, then add tests"
    #[arg(long)]
    text: Option<String>,
    #[command(flatten)]
    intent: Intent,
}

#[derive(Default, clap::Args)]
pub struct Intent {
    /// Read it as this [default: recognised by its content]
    #[arg(long, value_parser = one_of::<Format>())]
    pub format: Option<Format>,
    /// Of an order that is only implied, keep all, only the phases, or none [default: as last time, or safe]
    #[arg(long, value_parser = one_of::<Order>())]
    pub order: Option<Order>,
    /// Keep optional tasks, instead of dropping them
    #[arg(long)]
    pub optional: bool,
    /// Which of a Task Master file's lists [default: master]
    #[arg(long)]
    pub tag: Option<Text>,
    /// Add it to the tasks that the list has from elsewhere
    #[arg(long)]
    pub append: bool,
    /// Remove every task that the list has, first
    #[arg(long, conflicts_with = "append")]
    pub replace: bool,
    /// End the attempts of tasks that are removed
    #[arg(long)]
    pub force: bool,
    /// Say what would happen, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// `run` has other options, and its child may have ticked its own box and then failed its check.
    #[arg(skip)]
    pub is_for_run: bool,
}

pub fn one_of<
    T: VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
>() -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse())
}

pub fn run(context: &mut Context, Args { file, text, mut intent }: Args) -> Result {
    intent.format = intent.format.or(text.is_some().then_some(Format::Text));
    let source = match file {
        Some(file) => Source::path(context, &file)?,
        None => Source::text("text", text.unwrap_or_default()),
    };
    let report = import(context, &source, &intent)?;
    context.say_json(&report)?;
    context.say(&report.describe())?;
    context.advise(|outcome| outcome == Outcome::Stuck && !intent.dry_run)
}

/// What becomes of the tasks that the list has.
#[derive(Clone, Copy, PartialEq)]
enum Room {
    Beside,
    Replacing,
    Archiving,
}

pub fn import(context: &mut Context, source: &Source, intent: &Intent) -> Result<Report> {
    const TRIES: usize = 5;
    let mut tries = 1..=TRIES;
    loop {
        let list = context.describe(None)?.unwrap_or_default();
        let result = import_into(context, &list, source, intent);
        // Someone may have changed the list between the reading and the writing.
        let is_conflict =
            matches!(&result, Err(Exit::Refused(Error { kind: ErrorKind::Conflict, .. })));
        if !is_conflict
            || tries.next() == Some(TRIES)
            || context.describe(None)?.unwrap_or_default().revision == list.revision
        {
            return result.map_err(|exit| reworded(exit, intent));
        }
    }
}

fn reworded(mut exit: Exit, intent: &Intent) -> Exit {
    if let Exit::Refused(Error { kind, message, hint, problems, .. }) = &mut exit {
        problems.iter_mut().chain([message]).for_each(|text| *text = words::unbatched(text));
        if *kind == ErrorKind::RunRequired && intent.is_for_run {
            *hint = "Let it finish, or end it with `tasklane release ID --force`.".into();
        }
    }
    exit
}

fn import_into(
    context: &mut Context,
    list: &Description,
    source: &Source,
    intent: &Intent,
) -> Result<Report> {
    let name: Text = intent
        .tag
        .as_ref()
        .map_or(source.name.clone(), |tag| format!("{}#{tag}", source.name).into());
    let tasks = if list.counts.total() > 0 { context.plan_tasks(&name)? } else { Vec::new() };
    let own: Vec<&TaskView> = tasks.iter().collect();
    let last = own.first().map(|task| remembered_options(task)).unwrap_or_default();
    let (order, optional) = (intent.order.unwrap_or(last.order), intent.optional || last.optional);
    let options = Options { format: intent.format, order, optional, tag: intent.tag.clone() };
    let mut plan = tasklane_plans::read(&source.files, &options)?;

    let room = find_room(list, &plan, &own, intent)?;
    if room == Room::Archiving {
        check_same_repository(context, source)?;
    }
    let doubts = intent.is_for_run && room == Room::Beside;
    let doubted = if doubts { doubt_ticks(&mut plan, &own) } else { Vec::new() };
    let doubted = doubted.iter().map(|id| {
        format!("{id} is ticked, but no attempt completed it, so it stays open. If it is done: `tasklane done {id} --force`")
    });
    let target = Target {
        source: &name,
        prefix: &source.prefix,
        list,
        own: if room == Room::Beside { &own } else { &[] },
        others: None,
        force: intent.force,
    };
    let Merged { edits, added, changed, reopened, removed } =
        fit(context, &plan, &options, target, room)?;

    // Workers may be busy on a plan that is only being updated.
    let is_afresh = room == Room::Archiving || list.counts.total() == 0;
    let mut batch = Batch {
        dry_run: intent.dry_run || edits.is_empty(),
        edits,
        source: Some(name.clone()),
        guard: None,
        expected_revision: is_afresh.then_some(list.revision),
    };
    let archived = (room == Room::Archiving)
        .then(|| format!("{}@{}", excerpt(&context.list, 150), list.revision).into());
    if let Some(archive) = archived.as_ref().filter(|_| !intent.dry_run) {
        batch.dry_run = true;
        context.fetch(&batch)?;
        batch.dry_run = false;
        put_away(context, archive, list.revision)?;
    }
    // Sent twice, it changes nothing the second time, so it is spared the cost of a key.
    let report = Report {
        result: context.fetch(&batch)?,
        source: source
            .files
            .first()
            .filter(|_| source.files.len() == 1)
            .map_or(name, |file| file.name.clone()),
        format: plan.format.to_string(),
        tasks: plan.task_count(),
        done: plan.completed_count(),
        phases: plan.phase_count(),
        remarks: doubted.chain(plan.remarks.iter().map(ToString::to_string)).collect(),
        could_widen: plan.has_implied_order() && order == Order::Safe,
        dry_run: intent.dry_run,
        added,
        changed,
        reopened,
        removed,
        archived,
    };
    // Freeing a large plan takes long enough to notice, and nobody need wait for it.
    std::thread::spawn(move || drop((plan, batch, tasks)));
    Ok(report)
}

/// The edits that put the plan beside the list's other tasks, or in their place.
fn fit(
    context: &mut Context,
    plan: &Plan,
    options: &Options,
    target: Target,
    room: Room,
) -> Result<Merged> {
    if room != Room::Beside {
        let mut merged = merge(plan, options, &target)?;
        merged.edits.insert(0, Edit::Clear(Clear { force: target.force, ..Clear::default() }));
        if room == Room::Replacing {
            merged.removed.extend(context.all_tasks(None)?.iter().map(|task| task.spec.id.clone()));
        }
        return Ok(merged);
    }
    if target.own.len() >= target.list.counts.total() {
        return Ok(merge(plan, options, &target)?);
    }
    let sources = context.fetch(&ListSources::default())?.sources;
    let have_source = sources.iter().any(|source| source != target.source);
    let (connection, list) = (RefCell::new(&mut context.connection), on(&context.list));
    let find = |find| Ok(find_all(find, |page| connection.borrow_mut().call(&list, page))?.0);
    let others = Some(Others { have_source, find: &find });
    Ok(merge(plan, options, &Target { others, ..target })?)
}

/// Another plan never overwrites the first.
fn find_room(list: &Description, plan: &Plan, own: &[&TaskView], intent: &Intent) -> Result<Room> {
    if list.counts.total() == 0
        || (!intent.replace && (is_same_plan(plan, own) || intent.append && own.is_empty()))
    {
        return Ok(Room::Beside);
    }
    match list.outcome {
        _ if intent.replace => Ok(Room::Replacing),
        Outcome::Finished => Ok(Room::Archiving),
        _ => {
            let open = words::count(list.counts.open(), "open task");
            let (whose, when) = match own.is_empty() {
                true => ("from elsewhere", ""),
                false => ("from a plan that was in this file", " once its file has another name"),
            };
            let (append, replace) = match intent.is_for_run {
                true => ("tasklane import FILE --append", "--start-over"),
                false => ("--append", "--replace"),
            };
            let hint = format!(
                "`{append}` adds this plan to them{when}, `{replace}` removes them, and `--list NAME` uses another list."
            );
            Err(Error::conflict(format!("the list {} has {open} {whose}", list.list), hint).into())
        }
    }
}

/// A name that was given with `--list` may be in use in another repository, whose finished plan
/// may have work that is yet to be merged.
fn check_same_repository(context: &mut Context, source: &Source) -> Result {
    if !context.is_list_named {
        return Ok(());
    }
    let here = source.project()?;
    let sources = context.fetch(&ListSources::default())?.sources;
    let is_elsewhere = |name: &&Text| Source::project_of(name).is_some_and(|there| there != here);
    let Some(other) = sources.iter().find(is_elsewhere) else { return Ok(()) };
    let list = words::quoted(&context.list);
    Err(Error::conflict(
        format!("the list {list} has the finished plan {other}, of another repository"),
        "Use another name with `--list NAME`, or leave `--list` out for this repository's own list. \
         To free the name, first run `tasklane rename NEW-NAME`.",
    )
    .into())
}

/// The list itself goes on, with its settings, its history and whoever is watching it.
fn put_away(context: &mut Context, archive: &Text, revision: u64) -> Result {
    context
        .connection
        .call(&once_on(&context.list), &Fork { to: archive.clone(), at: Some(revision) })?;
    context.connection.call(
        &on(archive),
        &Configure { patch: patch(json!({ "archived": true })), expected_revision: None },
    )?;
    Ok(())
}
