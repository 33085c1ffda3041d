//! Order that is stated in words: "Depends on T020–T024", and spec-kit's section on phases.

use foldhash::HashMap;
use itertools::Itertools;
use tasklane_core::Text;

use super::outline::Outline;
use super::pattern;
use crate::plan::Plan;

/// Puts what each task says that it depends on into its `depends_on`.
pub fn of_tasks(plan: &mut Plan) {
    let ids: Vec<Text> = plan.items.iter().map(|item| item.spec.id.clone()).collect();
    let places: HashMap<Text, usize> =
        ids.iter().map(Text::to_uppercase).zip(0..).collect_vec().into_iter().rev().collect();
    let letters = |id: &str| {
        Text::from(id.split(|c: char| c.is_ascii_digit()).next().unwrap_or_default()).to_uppercase()
    };
    let kinds: Vec<Text> =
        ids.iter().filter(|id| !id.is_empty()).map(|id| letters(id)).unique().collect();
    for item in plan.items.iter_mut().filter(|_| !kinds.is_empty()) {
        let texts = [&item.spec.title].into_iter().chain(&item.spec.description);
        let prose = texts.flat_map(|text| text.split("```").step_by(2));
        let mut depends_on = Vec::new();
        for (first, last) in
            prose.flat_map(ranges_in).filter(|(first, _)| kinds.contains(&letters(first)))
        {
            match [first, last].map(|id| places.get(&Text::from(id).to_uppercase()).copied()) {
                [Some(from), Some(to)] if from <= to => {
                    depends_on.extend(
                        ids[from..=to]
                            .iter()
                            .filter(|id| !id.is_empty() && (from == to || **id != item.spec.id))
                            .cloned(),
                    );
                }
                _ => depends_on.extend([first, last].into_iter().dedup().map(Text::from)),
            }
        }
        item.spec.depends_on = depends_on;
    }
}

/// Each id, or range of them, that follows "depends on" and the like.
fn ranges_in(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let lead = pattern!(
        r"(?i)(?:not? )?(?:depends? (?:up)?on|depends|dependenc(?:y|ies)|blocked by|依赖于?|依存)[*_]*[:：]?[*_]*"
    );
    let reference = pattern!(concat!(
        r"(?i)^(?:[ \t,，、/+&`*]|and |\([^()]*\))*(?:tasks? |#)?([a-z]{0,8}-?[0-9]+(?:\.[0-9]+)*[a-z]?)(?-u:\b|_)",
        r"(?: *(?:[-–—~]|\.\.+|to |through ) *([a-z]{0,8}-?[0-9]+(?:\.[0-9]+)*[a-z]?)(?-u:\b|_))?",
    ));
    let leads = lead.find_iter(text).filter(|lead| !lead.as_str().starts_with(['n', 'N']));
    leads.flat_map(move |lead| {
        let mut rest = &text[lead.end()..];
        std::iter::from_fn(move || {
            let found = reference.captures(rest)?;
            rest = &rest[found.get(0)?.end()..];
            let first = found.get(1)?.as_str();
            Some((first, found.get(2).map_or(first, |last| last.as_str())))
        })
    })
}

/// Reads the bullets under a heading such as "Phase Dependencies". `headings` has each phase's.
pub fn of_phases(outline: &Outline, headings: &[usize], plan: &mut Plan) {
    let is_on_order =
        |heading: usize| outline.headings[heading].text.to_lowercase().contains("dependenc");
    let bullets = outline
        .entries
        .iter()
        .filter(|entry| entry.checkbox.is_none() && entry.heading.is_some_and(is_on_order));
    for bullet in bullets {
        let around = outline
            .lineage(bullet.heading)
            .find_map(|heading| headings.iter().position(|phase| *phase == heading));
        let (subjects, claim) = match (around, bullet.lead.split_once(':')) {
            (Some(phase), _) => (vec![phase], &*bullet.lead),
            (None, Some((subject, claim))) => (subjects(plan, subject), claim),
            (None, None) => continue,
        };
        for phase in subjects {
            if let Some(earlier) = prerequisites(plan, phase, claim) {
                let after = plan.phases[phase].after.get_or_insert_default();
                *after = after.iter().copied().chain(earlier).sorted().dedup().collect();
            }
        }
    }
}

/// "User Stories (Phase 3+)" is the stories, and "US2 (Phase 4)" that one phase.
fn subjects(plan: &Plan, text: &str) -> Vec<usize> {
    let stories = pattern!(r"(?i)stories").is_match(text).then(|| stories(plan));
    [stories.unwrap_or_default(), by_number(plan, text), by_story(plan, text), by_name(plan, text)]
        .into_iter()
        .find(|found| !found.is_empty())
        .filter(|_| !pattern!(r"(?i)\bwithin\b").is_match(text))
        .unwrap_or_default()
}

/// `None` unless the claim can be made out: then the safe order stands.
fn prerequisites(plan: &Plan, phase: usize, claim: &str) -> Option<Vec<usize>> {
    let claim = pattern!(r"\((?:[^()P]|P[^h])[^()]*\)").replace_all(claim, "");
    let clause = pattern!(r"(?i)\s[-–—]\s|[;—]|\.\s|\b(?:can run|in parallel|blocks|may |but )")
        .split(&claim)
        .next()?;
    let Some(lead) = pattern!(r"(?i)\b(?:depends? (?:up)?on|after|requires?)\b").find(clause)
    else {
        return pattern!(r"(?i)^\s*(?:no dependencies|none)\s*\.?\s*$")
            .is_match(clause)
            .then(Vec::new);
    };
    let object = &clause[lead.end()..];
    let mut earlier = [
        by_number(plan, object),
        by_story(plan, object),
        by_name(plan, object),
        by_task(plan, object),
    ]
    .concat();
    if pattern!(r"(?i)\ball\b").is_match(object) {
        // What comes after all the stories comes after all that is between, too.
        let is_last = |other: &usize| {
            !plan.phases[..phase].iter().any(|later| later.after.iter().flatten().contains(other))
        };
        earlier.extend((0..phase).filter(is_last));
    }
    earlier.retain(|other| *other != phase);
    (!earlier.is_empty() && !pattern!(r"(?i)\bno\b").is_match(&clause[..lead.start()]))
        .then_some(earlier)
}

fn phases_where(plan: &Plan, is_meant: impl Fn(&str) -> bool) -> Vec<usize> {
    plan.phases.iter().positions(|phase| is_meant(&phase.name)).collect()
}

/// The numbers in "Phase 2", "Phases 3–5 and 7" or "WP01".
fn numbers(kind: &regex::Regex, text: &str) -> Vec<u32> {
    let lists = kind.captures_iter(text).filter_map(|found| found.get(1));
    let ranges = lists.flat_map(|list| {
        pattern!(r"([0-9]+)(?: *[-–] *[A-Za-z]*([0-9]{1,3}))?").captures_iter(list.as_str())
    });
    let bounds = ranges.filter_map(|range| {
        Some((range[1].parse().ok()?, range.get(2).and_then(|last| last.as_str().parse().ok())))
    });
    bounds.flat_map(|(first, last): (u32, Option<u32>)| first..=last.unwrap_or(first)).collect()
}

fn by_number(plan: &Plan, text: &str) -> Vec<usize> {
    let phase = pattern!(r"(?i)\b(?:phases? +|WP)([0-9]+(?:(?:[-–,&+ ]|and)+[0-9]+)*)");
    let meant = numbers(phase, text);
    phases_where(plan, |name| {
        numbers(phase, name).first().is_some_and(|number| meant.contains(number))
    })
}

fn story_numbers(text: &str) -> Vec<u32> {
    numbers(
        pattern!(r"(?i)\b(?:user stor(?:y|ies) +|US)([0-9]+(?:(?:[-–,&+/ ]|and|US)+[0-9]+)*)"),
        text,
    )
}

fn by_story(plan: &Plan, text: &str) -> Vec<usize> {
    let meant = story_numbers(text);
    phases_where(plan, |name| story_numbers(name).iter().any(|number| meant.contains(number)))
}

fn stories(plan: &Plan) -> Vec<usize> {
    phases_where(plan, |name| !story_numbers(name).is_empty())
}

/// By the first word of a name such as "Phase 2: Foundational (Blocking Prerequisites)".
fn by_name(plan: &Plan, text: &str) -> Vec<usize> {
    let words = |text: &str| {
        text.to_lowercase()
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .map(String::from)
            .collect_vec()
    };
    let said = words(text);
    phases_where(plan, |name| {
        let own = words(name.split_once([':', '—']).map_or(name, |(_, own)| own));
        own.first().is_some_and(|first| {
            first != "user" && first != "phase" && first.len() > 3 && said.contains(first)
        })
    })
}

/// Waiting for the whole of a task's phase is the safe reading.
fn by_task(plan: &Plan, text: &str) -> Vec<usize> {
    let ids = pattern!(r"\bT[0-9]+[a-z]?").find_iter(text).map(|id| id.as_str()).collect_vec();
    plan.items
        .iter()
        .filter(|item| ids.contains(&&*item.spec.id))
        .filter_map(|item| item.phase)
        .collect()
}
