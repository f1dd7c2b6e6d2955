//! Presents what `diff` finds: on one screen, in full, as a page, and as a comment for a pull request.

// `figures` decides which figures are shown under which names, and formats them. `sentences`, `totals` and `rows` make
// the parts, which this file puts together for a terminal or a page, and `comment` for a pull request. `places` does so
// for a run of `stats` in several places. `listings` prints the code of one row.
mod comment;
mod figures;
pub mod listings;
pub mod places;
mod rows;
mod sentences;
#[cfg(test)]
mod tests;
mod totals;

use std::path::Path;

pub use self::sentences::first_warnings;
use self::totals::TotalLine;
use super::outline::Outline;
use super::page;
use crate::results::Diff;
use crate::table::terminal::Screen;
use crate::table::{Table, Weight};
use crate::words::joined;
use crate::{Error, Result};

/// The most lines that a comparison takes on a terminal.
pub const SCREEN_LINES: usize = 60;
/// The title of the first table, by which a saved comparison is recognised.
const TITLE: &str = "Changes";
/// The figures by which rows are ranked. The first that moved is used.
const RANKING_FIGURES: [&str; 5] = ["p50_us", "instructions", "code_bytes", "cycles", "registers"];

/// The room that a table of rows usually needs beside their names.
const FIGURE_COLUMNS_WIDTH: usize = 36;

/// How much of each part a summary shows.
#[derive(Clone, Copy)]
struct SummarySize {
    /// The sentences of each kind, such as warnings.
    sentences: usize,
    totals: usize,
    regressions: usize,
    /// The worst rows, and as many of the best.
    movers: usize,
    /// The width of a row's name.
    name_width: usize,
}

impl SummarySize {
    const SCREEN: Self = Self { sentences: 4, totals: 30, regressions: 12, movers: 8, name_width: 100 };
    const PAGE: Self =
        Self { sentences: 50, totals: usize::MAX, regressions: 50, movers: 10, name_width: usize::MAX };

    /// A size with a little less, if there is one. The steps are in the order in which parts give way. The first
    /// regression never does.
    fn smaller(self) -> Option<Self> {
        let steps = [
            (self.regressions > 6, Self { regressions: self.regressions.saturating_sub(1), ..self }),
            (self.movers > 4, Self { movers: self.movers.saturating_sub(1), ..self }),
            (self.regressions > 3, Self { regressions: self.regressions.saturating_sub(1), ..self }),
            (self.movers > 2, Self { movers: self.movers.saturating_sub(1), ..self }),
            (self.totals > 12, Self { totals: self.totals.saturating_sub(1), ..self }),
            (self.sentences > 1, Self { sentences: self.sentences.saturating_sub(1), ..self }),
            (self.regressions > 1, Self { regressions: 1, ..self }),
            (self.totals > 4, Self { totals: self.totals.saturating_sub(1), ..self }),
            (self.movers > 0, Self { movers: self.movers.saturating_sub(1), ..self }),
            (self.sentences > 0, Self { sentences: 0, ..self }),
            (self.totals > 0, Self { totals: self.totals.saturating_sub(1), ..self }),
        ];
        steps.into_iter().find_map(|(applies, size)| applies.then_some(size))
    }
}

/// A comparison, with the choices that all its presentations share.
pub struct DiffView<'a> {
    pub diff: &'a Diff,
    totals: Vec<TotalLine<'a>>,
    /// The index in `totals` of the figure by which rows are ranked.
    ranking: Option<usize>,
}

impl Diff {
    /// The whole comparison as tables of plain text.
    pub fn to_text(&self) -> String {
        DiffView::new(self).to_text()
    }

    /// The comparison as a comment for a pull request, in Markdown. It is short enough for GitHub.
    pub fn to_markdown(&self) -> String {
        DiffView::new(self).to_comment()
    }
}

impl<'a> DiffView<'a> {
    fn new(diff: &'a Diff) -> Self {
        let totals = totals::main_lines(diff);
        let moved = |name: Option<&str>| {
            totals
                .iter()
                .position(|line| line.sums.has_own_moves && (name.is_none() || line.id.common() == name))
        };
        let ranking = RANKING_FIGURES.into_iter().map(Some).chain([None]).find_map(moved);
        Self { diff, totals, ranking }
    }

    /// A view that ranks rows by the figure with this name, or by the usual one.
    pub fn ranked_by(diff: &'a Diff, figure: Option<&str>) -> Result<Self> {
        let mut view = Self::new(diff);
        let Some(wanted) = figure else { return Ok(view) };
        view.ranking = view.totals.iter().position(|line| line.id.is_called(wanted));
        if view.ranking.is_none() {
            let names = joined(view.totals.iter().map(|line| line.id.label()), ", ");
            return Err(Error::Input(format!(
                "--by {wanted}: the totals have no such figure; they have {names}"
            )));
        }
        Ok(view)
    }

    /// The tables for a terminal. They take at most `max_lines`, unless the screen is `wide`.
    pub fn terminal_tables(&self, screen: Screen, max_lines: usize) -> Vec<Table> {
        if screen.wide {
            return self.all_tables();
        }
        let fits = |tables: &[Table]| screen.tables(tables).lines().count() <= max_lines;
        let sentences = sentences::all(self);

        // A few changes are best shown in full.
        if self.diff.changes.len() + self.diff.fixed.len() < max_lines {
            let size = SummarySize::SCREEN;
            let opening = self.opening(&sentences, size.sentences);
            let tables = with_rows([opening, self.totals_table(size.totals), rows::every_figure(self.diff)]);
            if fits(&tables) {
                return tables;
            }
        }

        let ranked = rows::rank(self);
        let name_width = SummarySize::SCREEN.name_width.min(screen.width() - FIGURE_COLUMNS_WIDTH);
        let mut size = SummarySize { name_width, ..SummarySize::SCREEN };
        loop {
            let mut tables = self.summary_tables(&sentences, &ranked, size);
            tables.push(Table { lead: vec![self.further_reading()], ..Table::default() });
            match size.smaller() {
                Some(smaller) if !fits(&tables) => size = smaller,
                _ => return tables,
            }
        }
    }

    fn further_reading(&self) -> String {
        let show = if self.diff.matched.is_empty() { "" } else { "; --show ROW has a row's machine code" };
        format!("--wide or -o FILE.html has the rest{show}.")
    }

    fn summary_tables(
        &self,
        sentences: &sentences::Sentences,
        ranked: &rows::Ranking,
        size: SummarySize,
    ) -> Vec<Table> {
        with_rows([
            self.opening(sentences, size.sentences),
            self.totals_table(size.totals),
            rows::regressions(self.diff, size),
            rows::movers(self, ranked, size),
        ])
    }

    /// The title and the sentences with which a comparison starts. It has at most `limit` sentences of each kind.
    fn opening(&self, sentences: &sentences::Sentences, limit: usize) -> Table {
        Table { title: TITLE.into(), lead: sentences.lines(limit), weight: Weight::Main, ..Table::default() }
    }

    fn totals_table(&self, limit: usize) -> Table {
        totals::summary_table(self.diff, &self.totals, limit)
    }

    /// Everything, with nothing cut short.
    fn all_tables(&self) -> Vec<Table> {
        let mut tables = vec![self.opening(&sentences::all(self), usize::MAX)];
        let notes = totals::statistic_notes(self.diff);
        tables.push(Table { notes, ..totals::full_table("Totals".into(), &self.totals) });
        tables.extend(totals::tables_by_target(self.diff));
        tables.push(rows::movers(self, &rows::rank(self), SummarySize::PAGE));
        tables.push(rows::every_figure(self.diff));
        tables.extend(rows::without_figures(self.diff));
        with_rows(tables)
    }

    pub fn to_text(&self) -> String {
        Screen { wide: true, ..Screen::default() }.tables(&self.all_tables())
    }

    pub fn to_comment(&self) -> String {
        comment::write(self)
    }

    fn page_tables(&self) -> Vec<Table> {
        let size = SummarySize::PAGE;
        let mut tables = self.summary_tables(&sentences::all(self), &rows::rank(self), size);
        for table in &mut tables {
            table.weight = Weight::Main;
        }
        tables.extend(totals::tables_by_target(self.diff));
        let long_tables = [rows::figures_in_columns(self)]
            .into_iter()
            .chain(rows::without_figures(self.diff));
        tables.extend(long_tables.map(rows::cut_for_page));
        with_rows(tables)
    }

    /// Writes the comparison as one HTML page.
    pub fn write_page(&self, path: &Path) -> Result<()> {
        let mut tables = self.page_tables();
        let answers = sentences::answers(self);
        tables[0].title.clear();
        tables[0].lead.retain(|line| !answers.contains(line));
        let title = match &self.diff.places {
            Some([old, new]) => format!("{TITLE} from {old} to {new}"),
            None => TITLE.into(),
        };
        page::html::write(&Outline::of_tables(title, answers, &tables), path)
    }
}

/// Keeps the first table, which has the opening sentences, and the others that have something to show.
fn with_rows(tables: impl IntoIterator<Item = Table>) -> Vec<Table> {
    let is_kept =
        |(index, table): &(usize, Table)| *index == 0 || !table.rows.is_empty() || !table.notes.is_empty();
    tables.into_iter().enumerate().filter(is_kept).map(|(_, table)| table).collect()
}
