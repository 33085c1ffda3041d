//! Which heading is the goal, and which are phases.

use itertools::Itertools;

use super::outline::Outline;
use crate::plan::{Format, Plan};

/// Takes the heading that each item is under, and returns that of each phase.
pub fn assign(outline: &Outline, sections: &[Option<usize>], plan: &mut Plan) -> Vec<usize> {
    let headings = &outline.headings;
    let lineages = || sections.iter().dedup().map(|&section| outline.lineage(section));
    // A first top heading is the title, unless it is one of several that have tasks.
    let is_phase_too =
        lineages().filter_map(Iterator::last).any(|top| top != 0 && headings[top].level == 1)
            && sections.contains(&Some(0));
    let is_title = |first: &usize| {
        headings[*first].level == 1 && !is_phase_too && plan.format != Format::RpiMarkdown
    };
    let title = (!headings.is_empty()).then_some(0).filter(is_title);
    plan.goal = title.map(|title| headings[title].text.trim().into());

    // Phases are the highest headings that tell any tasks apart.
    let at = |level: usize, section| {
        outline
            .lineage(section)
            .find(|&heading| headings[heading].level <= level)
            .filter(|heading| Some(*heading) != title)
    };
    let splits = |level: &usize| {
        !sections.iter().dedup().filter_map(|&section| at(*level, section)).all_equal()
    };
    let level = (1..=6).find(splits).unwrap_or(6);

    let mut phases: Vec<usize> = Vec::new();
    for (index, &section) in sections.iter().enumerate() {
        let heading = at(level, section);
        if let Some(new) = heading.filter(|heading| phases.last() != Some(heading)) {
            plan.add_phase(&headings[new].text);
            phases.push(new);
        }
        plan.items[index].phase = heading.map(|_| phases.len() - 1);
    }
    phases
}
