//! One open screen: its panes of rows, and where the person is in them.

use ratatui::layout::{Position, Rect};
use ratatui::widgets::ListState;
use tasklane_core::Text;

use super::screens::{Pane, Target};
use super::sight::{Place, Screen, Sight};

#[derive(Default)]
pub struct View {
    pub place: Place,
    /// With the place that it is of. That is an earlier one until the next arrives.
    pub sight: Option<(Place, Sight)>,
    pub panes: Vec<Pane>,
    /// Of the timeline: how often its span is halved.
    pub zoom: u32,
    pub pane: usize,
    /// In prose, the first line that is shown.
    pub row: usize,
    /// What that row stands for. The selection goes where this goes.
    pub selected: Option<Target>,
    /// Each pane's place on the screen, and how far it is scrolled.
    pub frames: [(Rect, ListState); 5],
}

impl View {
    pub fn at(list: Text, screen: Screen) -> Self {
        Self { place: Place { list, screen, ..Place::default() }, ..Self::default() }
    }

    /// What a key would act on. Nothing, while the rows are those of before a filter or a turn of the page.
    pub fn target(&self) -> Option<&Target> {
        self.sight.as_ref().filter(|(place, _)| *place == self.place)?;
        let pane = self.panes.get(self.pane)?;
        pane.subject.as_ref().or_else(|| pane.rows.get(self.row)?.target.as_ref())
    }

    pub fn show(&mut self, panes: Vec<Pane>) {
        self.panes = panes;
        let is_selected = |&(pane, row): &(usize, usize)| {
            self.panes[pane].rows[row]
                .target
                .as_ref()
                .zip(self.selected.as_ref())
                .is_some_and(|(one, other)| one.is(other))
        };
        let distance =
            |&(pane, row): &(usize, usize)| (pane.abs_diff(self.pane), row.abs_diff(self.row));
        let same = self.stops().filter(is_selected).min_by_key(distance);
        let (pane, row) = same.or_else(|| self.stops().min_by_key(distance)).unwrap_or_default();
        self.select(pane, row);
    }

    /// Every row that can be selected.
    fn stops(&self) -> impl Iterator<Item = (usize, usize)> {
        self.panes
            .iter()
            .enumerate()
            .flat_map(|(index, pane)| pane.stops().map(move |row| (index, row)))
    }

    fn select(&mut self, pane: usize, row: usize) {
        (self.pane, self.row) = (pane, row);
        self.selected = self.panes.get(pane).and_then(|pane| pane.rows.get(row)?.target.clone());
    }

    /// Past the end of a pane it turns the page, or else goes between the strip and what is under it.
    pub fn step(&mut self, rows: isize) {
        let Some(pane) = self.panes.get(self.pane) else { return };
        let stops = Vec::from_iter(pane.stops());
        let Some(at) = stops.iter().position(|&row| row == self.row) else { return };
        let to = at.saturating_add_signed(rows).min(stops.len() - 1);
        let pages = &mut self.place.pages[self.pane];
        match &pane.next {
            _ if to != at => self.select(self.pane, stops[to]),
            // A page that has been turned to, but not yet fetched, is not turned again.
            _ if pages.last() != pane.cursor.as_ref() => {}
            Some(next) if rows > 0 => {
                pages.push(next.clone());
                (self.selected, self.row) = (None, 0);
            }
            _ if rows < 0 && pages.pop().is_some() => {
                (self.selected, self.row) = (None, usize::MAX)
            }
            _ if rows == 1 && pane.is_strip => self.cross(1),
            _ if rows == -1 && self.panes[0].is_strip && self.pane > 0 => self.enter(0),
            _ => {}
        }
    }

    /// To the next pane that has anything in it.
    pub fn cross(&mut self, direction: isize) {
        let count = self.panes.len() as isize;
        let mut others = (1..count)
            .map(|step| (self.pane as isize + step * direction).rem_euclid(count) as usize);
        others
            .find(|&pane| self.panes[pane].stops().next().is_some())
            .into_iter()
            .for_each(|pane| self.enter(pane));
    }

    fn enter(&mut self, pane: usize) {
        let first_shown = self.frames[pane].1.offset();
        let row = self.panes[pane].stops().min_by_key(|row| row.abs_diff(first_shown));
        row.into_iter().for_each(|row| self.select(pane, row));
    }

    /// Selects the row under the pointer, and says whether it was selected already.
    pub fn click(&mut self, pointer: Position) -> bool {
        let Some(pane) = self.pane_at(pointer) else { return false };
        let (area, state) = &self.frames[pane];
        let rows = self.panes[pane].rows.iter().enumerate().skip(state.offset());
        let mut lines = rows.flat_map(|(index, row)| {
            std::iter::repeat_n(row.target.as_ref().map(|_| index), row.text.height())
        });
        let Some(row) = lines.nth(usize::from(pointer.y - area.y)).flatten() else { return false };
        let was_selected = (pane, row) == (self.pane, self.row);
        self.select(pane, row);
        was_selected
    }

    pub fn scroll(&mut self, pointer: Position, rows: isize) {
        match self.pane_at(pointer).filter(|&pane| pane != self.pane) {
            Some(pane) => self.enter(pane),
            None => self.step(rows),
        }
    }

    fn pane_at(&self, pointer: Position) -> Option<usize> {
        self.frames.iter().take(self.panes.len()).position(|(area, _)| area.contains(pointer))
    }
}
