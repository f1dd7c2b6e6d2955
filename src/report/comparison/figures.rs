//! Decides which figures of a row are shown, and under which names, and formats their values.
//!
//! A comparison has two kinds of figure: those in units common to all drivers, which the gate's thresholds use, and the
//! driver's own statistics, from which most of those are made. Only one of the two is shown. If all the rows are one
//! driver's, it is the statistic, unless the figure fails the gate. Otherwise it is the common figure.

use textwrap::core::display_width;

use crate::results::{Change, Diff};
use crate::table::{Cell, Tone, printable};

/// A figure in common units, or one of a driver's statistics.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum FigureId<'a> {
    Common(&'a str),
    /// `source_of` is the common figure that is made from the statistic.
    Statistic {
        name: &'a str,
        source_of: Option<&'a str>,
    },
}

impl<'a> FigureId<'a> {
    /// The name of the common figure that this is, or that is made from this.
    pub fn common(self) -> Option<&'a str> {
        match self {
            Self::Common(name) => Some(name),
            Self::Statistic { source_of, .. } => source_of,
        }
    }

    /// What a table calls it.
    pub fn label(self) -> String {
        match self {
            Self::Common("p50_us") => "median µs".into(),
            Self::Common("scalar_registers") => "SGPRs".into(),
            Self::Common(name) => name.replace('_', " "),
            Self::Statistic { name, .. } => shortened(name, MAX_LABEL_WIDTH),
        }
    }

    /// Whether a user who types this name means this figure.
    pub fn is_called(self, name: &str) -> bool {
        self.label().eq_ignore_ascii_case(name)
            || self.common() == Some(&name.to_lowercase().replace(' ', "_"))
    }

    pub fn value_cell(self, value: f64) -> Cell {
        match self {
            Self::Common("occupancy") => Cell::percent(Some(value)),
            _ if value.fract() != 0.0 || self == Self::Common("p50_us") => Cell::figure(Some(value)),
            _ => Cell::number(Some(value), |value| format!("{value:.0}")),
        }
    }

    /// The change from one value to another, which sorts by its size.
    pub fn change_cell(self, old: f64, new: f64) -> Cell {
        if old == new {
            return Cell::default();
        }
        if self == Self::Common("occupancy") {
            let points = (new - old) * 100.0;
            return Cell::ordered(format!("{points:+.1} points"), points);
        }
        if old == 0.0 {
            return Cell::ordered("new", f64::from(f32::MAX));
        }
        let percent = (new / old - 1.0) * 100.0;
        let decimals = if percent.abs() < 1.0 { 2 } else { 1 };
        Cell::ordered(format!("{percent:+.decimals$}%"), percent)
    }
}

/// The widest that the name of a statistic is shown.
const MAX_LABEL_WIDTH: usize = 40;
/// The least that is kept of a row's file, even if the row's name is then wider than was wanted.
const MIN_FILE_WIDTH: usize = 18;
/// The width at which such a name loses its middle too.
const MAX_OVERLONG_WIDTH: usize = 70;

/// What a change of one figure means.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FigureVerdict {
    Regression,
    Hurt,
    Helped,
    /// The figure has no direction.
    Differs,
}

impl FigureVerdict {
    pub fn cell(self) -> Cell {
        self.tone(Cell::from(match self {
            Self::Regression => "REGRESSION",
            Self::Hurt => "hurt",
            Self::Helped => "helped",
            Self::Differs => "differs",
        }))
    }

    /// Gives a cell the colour of this verdict.
    pub fn tone(self, cell: Cell) -> Cell {
        cell.toned(Tone::Wrong, self == Self::Regression)
            .toned(Tone::Poor, self == Self::Hurt)
            .toned(Tone::Good, self == Self::Helped)
    }
}

/// One figure of one row, before and after.
#[derive(Clone, Copy)]
pub struct MovedFigure<'a> {
    pub id: FigureId<'a>,
    pub old: f64,
    pub new: f64,
    pub verdict: FigureVerdict,
}

impl MovedFigure<'_> {
    /// The old value, the new value and the change.
    pub fn cells(&self) -> [Cell; 3] {
        let change = self.verdict.tone(self.id.change_cell(self.old, self.new));
        [self.id.value_cell(self.old), self.id.value_cell(self.new), change]
    }

    /// The two values, as in `24 → 32`.
    pub fn values(&self) -> String {
        format!("{} → {}", self.id.value_cell(self.old).text, self.id.value_cell(self.new).text)
    }

    /// The name and the two values, as in `VGPRs 24 → 32`.
    pub fn phrase(&self) -> String {
        format!("{} {}", self.id.label(), self.values())
    }
}

/// Whether the tables use the names and units of the driver, which they can if there is only one.
pub fn uses_drivers_names(diff: &Diff) -> bool {
    diff.drivers.len() == 1 && !diff.statistics.is_empty()
}

/// Every figure of a row that changed, of both kinds.
pub fn all_figures(change: &Change) -> impl Iterator<Item = MovedFigure<'_>> {
    let of_hurt = |hurt| if hurt { FigureVerdict::Hurt } else { FigureVerdict::Helped };
    let common = change.figures.iter().map(move |figure| MovedFigure {
        id: FigureId::Common(figure.name),
        old: figure.old,
        new: figure.new,
        verdict: if figure.regression { FigureVerdict::Regression } else { of_hurt(figure.hurt) },
    });
    let statistics = change.statistics.iter().map(move |statistic| MovedFigure {
        id: FigureId::Statistic { name: &statistic.name, source_of: statistic.figure },
        old: statistic.old,
        new: statistic.new,
        verdict: statistic.hurt.map_or(FigureVerdict::Differs, of_hurt),
    });
    common.chain(statistics)
}

/// The figures of a row that changed, each under one name, with the regressions first.
pub fn shown_figures(change: &Change, uses_drivers_names: bool) -> Vec<MovedFigure<'_>> {
    let shows_common = |name: &str| {
        let has_source = change.statistics.iter().any(|statistic| statistic.figure == Some(name));
        let common = change.figures.iter().find(|figure| figure.name == name);
        common.is_some_and(|figure| figure.regression || !uses_drivers_names || !has_source)
    };
    let is_shown = |figure: &MovedFigure| match figure.id {
        FigureId::Common(name) => shows_common(name),
        FigureId::Statistic { source_of, .. } => !source_of.is_some_and(shows_common),
    };
    let mut shown: Vec<MovedFigure> = all_figures(change).filter(is_shown).collect();
    shown.sort_by_key(|figure| figure.verdict != FigureVerdict::Regression);
    shown
}

/// Makes text printable, and puts `…` for its middle if it is wider than `width`.
pub fn shortened(text: &str, width: usize) -> String {
    let text = printable(text);
    // Characters that have no width must not let a text be of any length.
    let width_of = |character: char| display_width(character.encode_utf8(&mut [0; 4])).max(1);
    if text.chars().map(width_of).sum::<usize>() <= width {
        return text;
    }
    let take = |characters: &mut dyn Iterator<Item = char>, room: usize| -> Vec<char> {
        let mut used = 0;
        let fits = |character: &char| {
            used += width_of(*character);
            used <= room
        };
        characters.take_while(fits).collect()
    };
    let room = width.saturating_sub(1);
    let start = take(&mut text.chars(), room / 2);
    let end = take(&mut text.chars().rev(), room - room / 2);
    start.into_iter().chain(['…']).chain(end.into_iter().rev()).collect()
}

/// Shortens a row's name to about `width`. The file's folders go first and then the end of its name, since the words
/// after the file tell its rows apart. `--show` still takes what is left.
pub fn short_row_name(name: &str, width: usize) -> String {
    let (file, others) = name.split_at(name.find(", ").unwrap_or(name.len()));
    let room = width.saturating_sub(others.chars().count()).max(MIN_FILE_WIDTH);
    let mut short = file.to_owned();
    if file.chars().count() > room {
        let mut tails = file.match_indices('/').map(|(slash, _)| &file[slash..]);
        let last = tails.clone().next_back();
        let tail = tails.find(|tail| tail.chars().count() < room).or(last);
        short = tail.map_or(short, |tail| format!("…{tail}"));
    }
    if short.chars().count() > room {
        short = short.chars().take(room - 1).chain(['…']).collect();
    }
    shortened(&(short + others), width.max(MAX_OVERLONG_WIDTH))
}

/// The first line of a message, which is usually its gist.
pub fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}
