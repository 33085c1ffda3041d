//! Lists of checkboxes: plain ones, and those of spec-kit, Kiro, OpenSpec, rpi and the kanban.

use foldhash::HashMap;
use tasklane_core::Text;
use tasklane_core::model::Status;

use super::outline::{Checkbox, Entry, Outline};
use super::title::{self, IdStyle};
use super::{kanban, pattern};
use crate::plan::{Format, Item, Plan};

fn tasks<'a>(outline: &'a Outline) -> impl Iterator<Item = &'a Entry> + Clone {
    outline.entries.iter().filter(|entry| entry.checkbox.is_some() && !entry.lead.is_empty())
}

fn id_style(outline: &Outline) -> Option<IdStyle> {
    const SAMPLE: usize = 1_000;
    IdStyle::of(tasks(outline).take(SAMPLE).map(|entry| &*entry.lead))
}

pub fn dialect(outline: &Outline) -> Format {
    let boxes = || tasks(outline).filter_map(|entry| entry.checkbox);
    let source = outline.file.body();
    let is_kiros = || {
        boxes().any(|checkbox| checkbox.is_starred)
            || pattern!(r#"(?i)_(requirements|需求|要件)[:：]|"waves"|\] [0-9.]+ \(P\)|\A\s*# Implementation Plan"#).is_match(source)
    };
    // rpi writes nothing but top headings and flat boxes, and marks a task whenever one can start.
    let is_rpis = || {
        boxes().any(|checkbox| matches!(checkbox.mark, '/' | '>'))
            && outline.headings.iter().all(|heading| heading.level == 1)
            && !outline.headings.is_empty()
            && source
                .lines()
                .all(|line| line.trim().is_empty() || line.starts_with(['#', '-', '*', '+']))
    };
    match id_style(outline) {
        _ if 2 * tasks(outline).filter(|entry| kanban::split_id(&entry.lead).is_some()).count()
            > tasks(outline).count() =>
        {
            Format::KanbanMarkdown
        }
        Some(IdStyle::Lettered) => Format::SpecKit,
        Some(IdStyle::Numbered) if is_kiros() => Format::Kiro,
        Some(IdStyle::Numbered) if !outline.headings.is_empty() => Format::Openspec,
        _ if is_rpis() => Format::RpiMarkdown,
        _ => Format::Checklist,
    }
}

/// Returns the heading that each task is under.
pub fn read(outline: &Outline, plan: &mut Plan) -> Vec<Option<usize>> {
    let style = id_style(outline).filter(|_| plan.format != Format::RpiMarkdown);
    // For each entry, the item that it is or lies within; for each item, its entry and subtasks.
    let mut within: Vec<Option<usize>> = Vec::with_capacity(outline.entries.len());
    let mut found: Vec<(usize, Vec<usize>)> = Vec::new();
    plan.items.reserve(outline.entries.len());
    let mut numbered: HashMap<Text, usize> = HashMap::default();
    for (index, entry) in outline.entries.iter().enumerate() {
        let (parent, place) =
            (entry.parent.and_then(|parent| within[parent]), outline.file.place(entry.range.start));
        let Some(checkbox) = entry.checkbox.filter(|_| !entry.lead.is_empty()) else {
            entry.checkbox.iter().for_each(|_| plan.remark(&place, "skipped, as it has no title"));
            within.push(parent);
            continue;
        };
        within.push(Some(found.len()));
        parent.iter().for_each(|&parent| found[parent].1.push(index));
        let mut item = Item { place, parent, optional: checkbox.is_starred, ..Item::default() };
        mark(&mut item, checkbox, plan.format);
        if plan.format != Format::KanbanMarkdown {
            item.parallel = title::read(&entry.lead, style, &mut item)
                .then(|| entry.heading.map_or(0, |heading| heading + 1));
        }
        if style == Some(IdStyle::Numbered) {
            // 1.1 is under 1 even if it is not indented.
            let above = item.spec.id.rsplit_once('.').and_then(|(above, _)| numbered.get(above));
            let is_near = |above: &usize| outline.entries[found[*above].0].heading == entry.heading;
            item.parent = parent.or(above.copied().filter(is_near));
            numbered.insert(item.spec.id.clone(), found.len());
        }
        found.push((index, Vec::new()));
        plan.items.push(item);
    }
    for (item, (index, subtasks)) in plan.items.iter_mut().zip(&found) {
        let entry = &outline.entries[*index];
        if plan.format == Format::KanbanMarkdown {
            kanban::read(outline, *index, item);
            continue;
        }
        let holes = subtasks.iter().map(|&subtask| outline.entries[subtask].range.clone());
        item.spec.description = outline.excerpt(entry.lead_end..entry.range.end, holes);
        // Kiro's "_Requirements: 1.2_" is a reference, not work.
        let is_note = |line: &str| {
            line.is_empty()
                || line.trim_start_matches(['-', '*', ' ']).starts_with('_') && line.ends_with('_')
        };
        item.is_bare = item.spec.description.iter().flat_map(|text| text.lines()).all(is_note);
    }
    found.iter().map(|(index, _)| outline.entries[*index].heading).collect()
}

fn mark(item: &mut Item, checkbox: Checkbox, format: Format) {
    item.status = match (checkbox.mark, format) {
        ('x' | '✓' | '✔' | '✅', _) => Status::Completed,
        (' ' | '/', _)
        | ('>', Format::RpiMarkdown)
        | ('-' | '~', Format::Kiro)
        | ('~', Format::KanbanMarkdown) => Status::Pending,
        ('-' | '~', Format::RpiMarkdown) => Status::Abandoned,
        ('-', Format::KanbanMarkdown) => Status::Rejected,
        ('?', Format::KanbanMarkdown) => Status::AwaitingApproval,
        ('!', Format::KanbanMarkdown) => Status::OnHold,
        (mark, _) => {
            item.hold(format!("marked [{mark}], whose meaning differs between tools"));
            Status::OnHold
        }
    };
    item.boxes.extend(checkbox.offset.filter(|_| item.status != Status::Completed));
}
