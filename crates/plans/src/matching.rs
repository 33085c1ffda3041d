//! Which of a list's tasks is which of an edited file's.

use std::collections::VecDeque;
use std::fmt;
use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use tasklane_core::protocol::TaskView;
use tasklane_core::{Text, fingerprint};

use crate::plan::{Options, Order, Plan};

/// What a task's `imported` field says of the item that it came from. By this, what was edited in
/// the list is told from what was edited in the file.
#[derive(Default)]
pub(crate) struct Mark {
    pub order: Order,
    pub optional: bool,
    /// Fingerprints: of its title, of all that the file says of it but its status, and of what is around it.
    pub title: u64,
    pub whole: u64,
    pub setting: u64,
    /// As the file wrote it.
    pub id: Text,
}

impl Mark {
    pub fn of(task: &TaskView) -> Self {
        let parse = |text: &str| {
            let mut fields = text.splitn(6, ' ');
            let (order, optional) = (fields.next()?.parse().ok()?, fields.next()? == "1");
            let mut number = || u64::from_str_radix(fields.next()?, 16).ok();
            Some(Self {
                order,
                optional,
                title: number()?,
                whole: number()?,
                setting: number()?,
                id: fields.next().unwrap_or_default().into(),
            })
        };
        let as_it_is = || Self {
            title: fingerprint(&task.spec.title),
            id: task.spec.id.clone(),
            ..Self::default()
        };
        task.spec.imported.as_deref().and_then(parse).unwrap_or_else(as_it_is)
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { order, optional, title, whole, setting, id } = self;
        write!(formatter, "{order} {} {title:x} {whole:x} {setting:x} {id}", u8::from(*optional))
    }
}

/// The options with which a task's plan was last imported.
pub fn remembered_options(task: &TaskView) -> Options {
    let Mark { order, optional, .. } = Mark::of(task);
    Options { order, optional, ..Options::default() }
}

/// A task or an item, as far as telling it from the others goes.
struct Sign<'a> {
    id: Text,
    title: u64,
    words: &'a str,
    phase: Option<&'a str>,
    description: Option<&'a str>,
    parent: Option<u64>,
    previous: Option<u64>,
}

struct Pairing<'a> {
    items: Vec<Sign<'a>>,
    tasks: Vec<Sign<'a>>,
    /// For each item, its task.
    pairs: Vec<Option<usize>>,
    taken: Vec<bool>,
}

/// For each item, the index of its task among those that came from the same file.
pub(crate) fn pair_off(plan: &Plan, tasks: &[&TaskView]) -> Vec<Option<usize>> {
    let mut pairing = Pairing::new(plan, tasks);
    let by_id = |sign: &Sign| Some(sign.id.clone()).filter(|id| !id.is_empty());
    pairing.by(|sign| Some((by_id(sign)?, sign.title)));
    // A number typed by hand moves on to another task when a line is put in, so titles come first.
    let by_title =
        |sign: &Sign| Some(sign.title).filter(|_| !plan.has_stable_ids || sign.id.is_empty());
    pairing.by(|sign| {
        Some((by_title(sign)?, sign.parent, sign.phase, sign.description, sign.previous))
    });
    pairing.by(|sign| Some((by_title(sign)?, sign.parent, sign.phase, sign.description)));
    pairing.by(|sign| Some((by_title(sign)?, sign.parent, sign.phase)));
    pairing.by(|sign| Some((by_title(sign)?, sign.parent)));
    pairing.by(by_title);
    if !plan.has_stable_ids {
        pairing.by_place();
    }
    pairing.by(by_id);
    pairing.pairs
}

/// Whether the file is an edit of the plan that these tasks came from, or another under its name.
pub fn is_same_plan(plan: &Plan, tasks: &[&TaskView]) -> bool {
    let is_alike = |(item, task): &(usize, usize)| {
        let (title, task) = (&plan.items[*item].spec.title, tasks[*task]);
        Mark::of(task).title == fingerprint(title) || are_alike(title, &task.spec.title)
    };
    let pairs = pair_off(plan, tasks)
        .into_iter()
        .enumerate()
        .filter_map(|(item, task)| Some((item, task?)));
    !tasks.is_empty() && 3 * pairs.filter(is_alike).count() >= plan.items.len().min(tasks.len())
}

impl<'a> Pairing<'a> {
    fn new(plan: &'a Plan, tasks: &[&'a TaskView]) -> Self {
        let titles: Vec<u64> =
            plan.items.iter().map(|item| fingerprint(&item.spec.title)).collect();
        let items = plan.items.iter().enumerate().map(|(index, item)| Sign {
            id: item.spec.id.clone(),
            title: titles[index],
            words: &item.spec.title,
            phase: item.phase.map(|phase| &*plan.phases[phase].name),
            description: item.spec.description.as_deref(),
            parent: item.parent.map(|parent| titles[parent]),
            previous: index.checked_sub(1).map(|previous| titles[previous]),
        });
        let marks: Vec<Mark> = tasks.iter().map(|task| Mark::of(task)).collect();
        let by_id: HashMap<&Text, u64> =
            tasks.iter().zip(&marks).map(|(task, mark)| (&task.spec.id, mark.title)).collect();
        let signs = tasks.iter().zip(&marks).enumerate().map(|(index, (task, mark))| Sign {
            id: mark.id.clone(),
            title: mark.title,
            words: &task.spec.title,
            phase: task.spec.phase.as_deref(),
            description: task.spec.description.as_deref(),
            parent: task.spec.parent.as_ref().and_then(|parent| by_id.get(parent).copied()),
            previous: index.checked_sub(1).map(|previous| marks[previous].title),
        });
        Self {
            items: items.collect(),
            tasks: signs.collect(),
            pairs: vec![None; titles.len()],
            taken: vec![false; tasks.len()],
        }
    }

    /// Pairs those that are left and have the same key, in order.
    fn by<K: Hash + Eq>(&mut self, key: impl Fn(&Sign<'a>) -> Option<K>) {
        let mut free: HashMap<K, VecDeque<usize>> = HashMap::default();
        for (task, sign) in self.tasks.iter().enumerate().filter(|(task, _)| !self.taken[*task]) {
            key(sign).into_iter().for_each(|key| free.entry(key).or_default().push_back(task));
        }
        if free.is_empty() {
            return;
        }
        for (pair, sign) in
            self.pairs.iter_mut().zip(&self.items).filter(|(pair, _)| pair.is_none())
        {
            *pair = key(sign).and_then(|key| free.get_mut(&key)?.pop_front());
            pair.iter().for_each(|&task| self.taken[task] = true);
        }
    }

    /// A title that was reworded is still near where it was, and still much the same.
    fn by_place(&mut self) {
        const REACH: usize = 5;
        let mut next = 0;
        for (pair, item) in self.pairs.iter_mut().zip(&self.items) {
            if pair.is_none() {
                let mut near =
                    (next..self.tasks.len()).take(REACH).filter(|&task| !self.taken[task]);
                *pair = near.find(|&task| are_alike(item.words, self.tasks[task].words));
                pair.iter().for_each(|&task| self.taken[task] = true);
            }
            next = pair.map_or(next, |task| task + 1);
        }
    }
}

/// Whether one title extends the other, or they share nearly all of their pairs of letters. It is
/// strict, as a wrong match would pass new work off as done.
fn are_alike(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(str::to_lowercase);
    let pairs =
        |text: &str| -> HashSet<(char, char)> { text.chars().zip(text.chars().skip(1)).collect() };
    let extends =
        |long: &str, short: &str| long.starts_with(short) && 3 * short.len() >= long.len();
    let (a, b) = (pairs(&one), pairs(&other));
    let digits = |text: &str| text.chars().filter(char::is_ascii_digit).collect::<String>();
    let is_near = 2 * 5 * a.intersection(&b).count() >= 4 * (a.len() + b.len())
        && digits(&one) == digits(&other);
    extends(&one, &other) || extends(&other, &one) || is_near
}
