//! Aligned columns, whatever the width of their characters.

use std::io::{IsTerminal, stdout};

use anstyle::Style;
use itertools::Itertools;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{STRONG, line};

const GAP: &str = "  ";
/// A column is padded to no more than this, so that one long cell does not push out all the rest.
const PADDED_MAX: usize = 60;

enum Row {
    Heading(String),
    Cells(Vec<(Style, String)>),
}

#[derive(Default)]
pub struct Table(Vec<Row>);

impl Table {
    pub fn heading(&mut self, text: &str) {
        self.0.push(Row::Heading(line(text)));
    }

    pub fn row<T: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = (Style, T)>) {
        let mut cells: Vec<_> =
            cells.into_iter().map(|(style, text)| (style, line(text.as_ref()))).collect();
        while cells.pop_if(|(_, text)| text.is_empty()).is_some() {}
        self.0.push(Row::Cells(cells));
    }

    /// On a terminal, the widest columns give way until a row fits on a line.
    pub fn render(&self) -> String {
        let mut widths: Vec<usize> = Vec::new();
        for cells in self
            .0
            .iter()
            .filter_map(|row| if let Row::Cells(cells) = row { Some(cells) } else { None })
        {
            widths.resize(widths.len().max(cells.len()), 0);
            widths
                .iter_mut()
                .zip(cells)
                .for_each(|(width, (_, text))| *width = text.width().max(*width));
        }
        let room = terminal_width()
            .map(|room| room.saturating_sub(GAP.len() * widths.len().saturating_sub(1)));
        widths.iter_mut().for_each(|width| *width = room.unwrap_or(PADDED_MAX).min(*width));
        while room.is_some_and(|room| widths.iter().sum::<usize>() > room) {
            widths.iter_mut().max().into_iter().for_each(|widest| *widest -= 1);
        }
        let render = |(index, row): (usize, &Row)| match row {
            Row::Heading(text) => {
                format!("{}{STRONG}{text}{STRONG:#}", if index > 0 { "\n" } else { "" })
            }
            Row::Cells(cells) => {
                let mut cells = cells.iter().zip(&widths).enumerate().map(
                    |(column, ((style, text), &width))| {
                        let text = if room.is_some() { cut(text, width) } else { text.clone() };
                        let padding = if column + 1 < cells.len() {
                            width.saturating_sub(text.width())
                        } else {
                            0
                        };
                        format!("{style}{text}{style:#}{:padding$}", "")
                    },
                );
                cells.join(GAP)
            }
        };
        self.0.iter().enumerate().map(render).join("\n")
    }
}

/// Text on one line, cut to what a terminal has left after `used` columns.
pub fn fit(text: &str, used: usize) -> String {
    let text = line(text);
    terminal_width().map_or(text.clone(), |width| cut(&text, width.saturating_sub(used).max(20)))
}

fn terminal_width() -> Option<usize> {
    let size = stdout().is_terminal().then(|| rustix::termios::tcgetwinsize(stdout()).ok())??;
    Some(usize::from(size.ws_col)).filter(|&columns| columns > 0)
}

pub fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < width
    };
    text.chars().take_while(fits).chain(['…']).collect()
}
