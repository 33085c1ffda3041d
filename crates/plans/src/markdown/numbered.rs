//! Numbered lists. A document often has several, of which only some are the plan.

use itertools::Itertools;

use super::outline::{Entry, Outline};
use super::{pattern, title};
use crate::plan::{Item, Plan};

/// How likely a list under this heading is to be the plan: 0 if it is plainly something else.
fn likelihood(outline: &Outline, heading: Option<usize>) -> u8 {
    let work = pattern!(concat!(
        r"(?i)\b(phases?|stages?|steps?|sequence|order|plan|tasks?|to-?dos?|moves|milestones?|roadmap|actions?",
        r"|implementation|schritte|aufgaben|étapes?|tâches|pasos|tareas|fases?|etapas?|шаги|этап|задачи|план)\b",
        r"|阶段|階段|步骤|步驟|任务|任務|计划|計画|手順|タスク|フェーズ|단계|작업|계획",
    ));
    let other = pattern!(concat!(
        r"(?i)\b(risks?|questions?|references?|notes|decisions?|criteria|acceptance|assumptions?|alternatives",
        r"|non-goals|principles|constraints|prerequisites|background|contents|summary|open items",
        r"|risiken|risques|riesgos|riscos|риски)\b|风险|風險|问题|参考|验收|リスク|위험|참고",
    ));
    let is_title = |heading: &usize| *heading == 0 && outline.headings[0].level == 1;
    let texts = outline
        .lineage(heading)
        .filter(|heading| !is_title(heading))
        .map(|heading| &outline.headings[heading].text);
    let mut verdicts = texts.filter_map(|text| match (work.find(text), other.find(text)) {
        (Some(work), Some(other)) => {
            Some(if work.start() < other.start() && text.contains([':', '：']) { 2 } else { 0 })
        }
        (work, other) => work.map(|_| 2).or(other.map(|_| 0)),
    });
    verdicts.next().unwrap_or(1)
}

/// Checkboxes make a checklist, unless they are all such things as the criteria of numbered steps.
pub fn is_the_format(outline: &Outline) -> bool {
    let headings = |chosen: fn(&&Entry) -> bool| {
        outline.entries.iter().filter(chosen).map(|entry| entry.heading).dedup()
    };
    let mut boxes = headings(|entry| entry.checkbox.is_some()).peekable();
    boxes.peek().is_none()
        || boxes.all(|heading| likelihood(outline, heading) == 0)
            && headings(|entry| entry.is_numbered).any(|heading| likelihood(outline, heading) == 2)
}

/// Returns the heading that each task is under.
pub fn read(outline: &Outline, plan: &mut Plan) -> Vec<Option<usize>> {
    let candidates = outline
        .entries
        .iter()
        .filter(|entry| entry.is_numbered && entry.parent.is_none() && !entry.lead.is_empty());
    let lists = candidates.chunk_by(|entry| entry.heading);
    let lists: Vec<(u8, Vec<&Entry>)> = lists
        .into_iter()
        .map(|(heading, list)| (likelihood(outline, heading), list.collect()))
        .collect();
    let best = lists.iter().map(|(likelihood, _)| *likelihood).max().unwrap_or(0).max(1);
    let mut sections = Vec::new();
    for entry in outline.entries.iter().filter(|entry| entry.checkbox.is_some()) {
        plan.remark(
            &outline.file.place(entry.range.start),
            "skipped, as the numbered list is taken for the plan",
        );
    }
    for (likelihood, list) in lists {
        if likelihood < best {
            let heading =
                list[0].heading.map_or("no heading", |heading| &outline.headings[heading].text);
            let text = format!(
                "skipped the {} numbered under `{heading}`, which do not look like the plan",
                list.len()
            );
            plan.remark(&outline.file.place(list[0].range.start), text);
            continue;
        }
        for entry in list {
            let mut item = Item { place: outline.file.place(entry.range.start), ..Item::default() };
            item.parallel = title::read(&entry.lead, None, &mut item)
                .then(|| entry.heading.map_or(0, |heading| heading + 1));
            item.spec.description =
                outline.excerpt(entry.lead_end..entry.range.end, [].into_iter());
            plan.items.push(item);
            sections.push(entry.heading);
        }
    }
    sections
}
