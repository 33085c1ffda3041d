//! Plans in which each task is a section headed "Task 1: …", and its checkboxes are steps.

use itertools::Itertools;
use tasklane_core::Text;
use tasklane_core::model::Status;

use super::outline::{Entry, Heading, Outline};
use super::{pattern, title};
use crate::plan::{Item, Plan};

const TASK: &[&str] = &[
    "task",
    "aufgabe",
    "compito",
    "görev",
    "taak",
    "tâche",
    "tarea",
    "tarefa",
    "uppgift",
    "zadanie",
    "завдання",
    "задача",
    "タスク",
    "任务",
    "任務",
    "작업",
];
/// Tasks too, in a file that has no checkboxes. In one that has, they are phases.
const STEP: &[&str] =
    &["step", "étape", "paso", "passo", "schritt", "шаг", "ステップ", "手順", "步骤", "步驟"];

/// The id and the title, if the heading starts with one of the words and a number, or with `T001`.
fn split<'a>(heading: &'a Heading, words: &[&str]) -> Option<(&'a str, &'a str)> {
    let text = heading.text.trim_start().trim_start_matches("[x]").trim_start_matches("[X]");
    let text = text.trim_start_matches(|c: char| !c.is_alphanumeric());
    let (word, rest) = text.split_at(text.find(|c: char| c.is_ascii_digit())?);
    let name = word.trim_end_matches('T').trim_end_matches([' ', '#']).to_lowercase();
    (words.contains(&&*name) || word == "T" && words == TASK).then_some(())?;
    let number = pattern!(r"^[0-9]+(?:[.-][0-9]+)*(?:[A-Za-z](?-u:\b))?").find(rest)?;
    let id = &text[word.len() - usize::from(word.ends_with('T') && word != "TASK")
        ..word.len() + number.end()];
    let title =
        rest[number.end()..].trim_start_matches([' ', ':', '：', '.', ')', ']', '-', '–', '—']);
    Some((id, if title.is_empty() { text } else { title }))
}

/// "[x] Task 1", or "Task 1: Schema ✅".
fn is_marked_done(heading: &Heading) -> bool {
    pattern!(
        r"(?i)^\s*(?:\[x\]|✅)|(?:✅(?: *(?:done|completed?))?|[(\[](?:done|completed?)[)\]])\s*$"
    )
    .is_match(&heading.text)
}

fn task_headings<'a>(outline: &'a Outline) -> Vec<(usize, &'a str, &'a str)> {
    let headed = |words| {
        let all = outline.headings.iter().enumerate();
        all.filter_map(|(index, heading)| {
            split(heading, words).map(|(number, title)| (index, number, title))
        })
        .collect_vec()
    };
    let has_boxes = outline.entries.iter().any(|entry| entry.checkbox.is_some());
    Some(headed(TASK))
        .filter(|tasks| has_boxes || !tasks.is_empty())
        .unwrap_or_else(|| headed(STEP))
}

/// A checklist whose title happens to be "Task 12: …" is still a checklist.
pub fn is_the_format(outline: &Outline) -> bool {
    let tasks = task_headings(outline);
    let boxes = outline.entries.iter().filter(|entry| entry.checkbox.is_some());
    let is_inside = |entry: &&Entry| {
        outline
            .lineage(entry.heading)
            .any(|h| tasks.binary_search_by_key(&h, |task| task.0).is_ok())
    };
    let (inside, outside): (Vec<_>, Vec<_>) = boxes.partition(is_inside);
    match tasks[..] {
        [] => false,
        [(only, ..)] if outline.headings[only].level == 1 => {
            inside.is_empty() && outline.entries.iter().all(|entry| !entry.is_numbered)
        }
        _ => tasks.len() > 1 || outside.len() <= inside.len(),
    }
}

/// Returns the heading that each task is under.
pub fn read(outline: &Outline, plan: &mut Plan) -> Vec<Option<usize>> {
    let tasks = task_headings(outline);
    let item_of = |heading| {
        outline.lineage(heading).find_map(|h| tasks.binary_search_by_key(&h, |task| task.0).ok())
    };
    for fence in &outline.fences {
        let hidden =
            pattern!(r"(?m)^#{2,4} +Task +[0-9]+:").find_iter(&outline.file.body()[fence.clone()]);
        for heading in hidden {
            plan.remark(
                &outline.file.place(fence.start + heading.start()),
                "skipped, as it is in a code fence; is one above it left open?",
            );
        }
    }
    let mut steps = vec![Vec::new(); tasks.len()];
    for (entry, checkbox) in
        outline.entries.iter().filter_map(|entry| Some((entry, entry.checkbox?)))
    {
        match item_of(entry.heading) {
            Some(item) => steps[item].push((entry, checkbox)),
            None => plan.remark(
                &outline.file.place(entry.range.start),
                "skipped, as it is under no task's heading",
            ),
        }
    }
    for (at, &(index, number, lead)) in tasks.iter().enumerate() {
        let heading = &outline.headings[index];
        let mut item = Item {
            place: outline.file.place(heading.start),
            parent: item_of(heading.parent),
            ..Item::default()
        };
        item.parallel = title::read(lead, None, &mut item)
            .then(|| heading.parent.map_or(0, |parent| parent + 1));
        item.spec.id = number.into();
        let end = tasks
            .get(at + 1)
            .map_or(usize::MAX, |next| outline.headings[next.0].start)
            .min(heading.section.end);
        // Ticking a step must not change the description.
        let body = outline.excerpt(heading.section.start..end, [].into_iter());
        item.spec.description = body.map(|body| {
            pattern!(r"(?m)^([ \t]*[-*+0-9.)]+ +)\[[^\]]?\] *").replace_all(&body, "$1").into()
        });
        item.is_bare = item.spec.description.is_none();
        item.spec.steps = steps[at].iter().map(|(entry, _)| Text::from(&entry.lead)).collect();
        // A step that is optional, or has a mark of someone's own, is neither waited for nor ticked.
        let boxes = || steps[at].iter().map(|(_, checkbox)| checkbox);
        let open =
            boxes().filter(|checkbox| checkbox.mark == ' ' && !checkbox.is_starred).collect_vec();
        item.boxes = open.iter().filter_map(|checkbox| checkbox.offset).collect();
        if is_marked_done(heading)
            || open.is_empty() && boxes().any(|checkbox| checkbox.mark == 'x')
        {
            item.status = Status::Completed;
        }
        plan.items.push(item);
    }
    tasks
        .iter()
        .map(|task| outline.lineage(Some(task.0)).find(|&above| item_of(Some(above)).is_none()))
        .collect()
}
