//! The sentences with which a comparison opens: its verdict, its counts, and what a reader needs to judge them.

use super::figures::{FigureId, first_line, short_row_name, shortened};
use super::{DiffView, RANKING_FIGURES};
use crate::report::{distinct, grouped};
use crate::results::{Diff, SameFigures, UniformChange};
use crate::words::{counted, in_numeric_order, joined, listed};

/// The widest that a row's name is in a sentence.
const MAX_NAME_WIDTH: usize = 60;
/// The widest that a sentence is in a summary.
pub const MAX_SENTENCE_WIDTH: usize = 300;
/// The most warnings that are repeated on standard error.
const MAX_REPEATED_WARNINGS: usize = 6;
/// The most totals that the headline names.
const MAX_HEADLINE_FIGURES: usize = 3;
/// The most constants that a sentence names.
const MAX_NAMED_CONSTANTS: usize = 6;

/// The opening of a comparison, in its order.
pub struct Sentences {
    /// What regressed, the counts, and the main totals. These are always shown.
    pub answers: Vec<String>,
    pub warnings: Vec<String>,
    /// The figures that moved alike in every row.
    pub uniform: Vec<String>,
    /// The rows that are in no table of changes, but should not be overlooked.
    other_rows: Vec<String>,
}

impl Sentences {
    /// The lines to show, with at most `limit` warnings and as many sentences on uniform changes.
    pub fn lines(&self, limit: usize) -> Vec<String> {
        let mut lines = self.answers.clone();
        lines.extend(at_most(&self.warnings, limit.max(1), "warning"));
        lines.extend(at_most(&self.uniform, limit, "uniform change"));
        if limit > 0 {
            lines.extend(at_most(&self.other_rows, limit.max(self.other_rows.len()), "note"));
        }
        lines
    }
}

/// The first sentences, cut to a moderate length, and a count of the rest. A `limit` of `usize::MAX` keeps all whole.
pub fn at_most(sentences: &[String], limit: usize, noun: &str) -> Vec<String> {
    if limit == usize::MAX {
        return sentences.into();
    }
    let mut lines: Vec<String> = sentences
        .iter()
        .take(limit)
        .map(|sentence| shortened(sentence, MAX_SENTENCE_WIDTH))
        .collect();
    if let Some(last) = lines.last_mut().filter(|_| sentences.len() > limit) {
        *last += &format!(" And {}.", counted(sentences.len() - limit, &format!("more {noun}")));
    }
    lines
}

pub fn all(view: &DiffView) -> Sentences {
    let diff = view.diff;
    Sentences {
        answers: answers(view),
        warnings: diff
            .warnings
            .iter()
            .map(|warning| format!("Warning: {}.", first_line(warning)))
            .collect(),
        uniform: uniform_changes(diff),
        other_rows: other_rows(diff),
    }
}

/// The first few warnings, and a count of the rest.
pub fn first_warnings(diff: &Diff) -> Vec<String> {
    at_most(&diff.warnings, MAX_REPEATED_WARNINGS, "warning")
}

/// What regressed, the counts, and the main totals. A saved comparison is recognised by the first two.
pub fn answers(view: &DiffView) -> Vec<String> {
    let diff = view.diff;
    let mut lines = Vec::new();
    if diff.regressions() > 0 {
        let regressions = diff.changes.iter().filter(|change| change.regression);
        lines.push(format!("REGRESSION in {}.", first_names(regressions.map(|change| &change.name))));
    }

    let fixed = if diff.fixed.is_empty() { String::new() } else { format!(", {} fixed", diff.fixed.len()) };
    lines.push(format!(
        "{} compared, {} changed, {} regressed{fixed}, {} added, {} removed.",
        diff.compared,
        diff.changes.len(),
        diff.regressions(),
        diff.added.len(),
        diff.removed.len()
    ));
    match (&diff.places, headline(view)) {
        (Some(_), headline) => lines.push(between_places(diff, headline)),
        (None, Some(headline)) => lines.push(format!("In all: {headline}.")),
        (None, None) => {}
    }
    lines
}

/// The changes of the main totals, as in `Instructions -3.1%, Code size -2.0%`.
pub fn headline(view: &DiffView) -> Option<String> {
    let main = RANKING_FIGURES.into_iter().filter_map(|name| {
        view.totals
            .iter()
            .position(|line| line.sums.has_own_moves && line.id.common() == Some(name))
    });
    let mut phrases = Vec::new();
    for index in distinct(view.ranking.into_iter().chain(main)) {
        let line = &view.totals[index];
        let [old, new, change] = line.cells();
        match change.text.as_str() {
            "" => {}
            "new" => phrases.push(format!("{} {} → {}", line.label(), old.text, new.text)),
            change => phrases.push(format!("{} {change}", line.label())),
        }
    }
    phrases.truncate(MAX_HEADLINE_FIGURES);
    (!phrases.is_empty()).then(|| phrases.join(", "))
}

/// Names the two places of a comparison, followed by `finding` if there is one.
pub fn between_places(diff: &Diff, finding: Option<String>) -> String {
    let [old, new] = diff
        .places
        .clone()
        .unwrap_or_default()
        .map(|name| shortened(&name, MAX_NAME_WIDTH));
    let finding = finding.map_or(String::new(), |finding| format!(": {finding}"));
    format!("From {old} to {new}{finding}.")
}

/// The first names, and a count of the rest. Names have commas, so semicolons part them. Long names leave room for
/// fewer.
fn first_names<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let names = distinct(names);
    let mut text = String::new();
    let mut shown = 0;
    for name in &names {
        if shown > 0 && text.len() + name.len() > MAX_NAME_WIDTH {
            break;
        }
        text += if shown > 0 { "; " } else { "" };
        text += &short_row_name(name, MAX_NAME_WIDTH);
        shown += 1;
    }
    if shown < names.len() { format!("{text} and {} more", names.len() - shown) } else { text }
}

/// A sentence for each set of targets that has the same uniform changes.
fn uniform_changes(diff: &Diff) -> Vec<String> {
    let phrase = |change: &UniformChange| {
        // A common figure's name is told from a statistic's by the totals.
        let id = match diff.totals.iter().find(|total| total.name == change.name) {
            Some(total) => FigureId::Common(total.name),
            None => FigureId::Statistic { name: &change.name, source_of: None },
        };
        let value = |value: f64| id.value_cell(value).text;
        match change.old {
            Some(old) => format!("{} {} → {}", id.label(), value(old), value(old + change.difference)),
            None if change.difference > 0.0 => format!("{} up by {}", id.label(), value(change.difference)),
            None => format!("{} down by {}", id.label(), value(-change.difference)),
        }
    };
    let by_target = grouped(&diff.in_every_row, |change| &change.target);
    let mut all_targets = distinct(diff.statistics.iter().map(|total| &total.target));
    all_targets.extend(by_target.keys());

    let described = by_target
        .into_iter()
        .map(|(target, changes)| (target, joined(changes.into_iter().map(phrase), ", ")));
    let mut sentences = Vec::new();
    for (changes, targets) in grouped(described, |(_, changes)| changes.clone()) {
        let scope = if targets.len() == all_targets.len() {
            String::new()
        } else {
            format!(" on {}", listed(targets.iter().map(|(target, _)| target)))
        };
        sentences.push(format!("In every row{scope}, and not counted as a change: {changes}."));
    }
    sentences
}

fn other_rows(diff: &Diff) -> Vec<String> {
    let mut sentences = Vec::new();
    let (edited, recompiled): (Vec<_>, Vec<_>) = diff.same_figures.iter().partition(|row| row.module_changed);
    if !edited.is_empty() {
        let names = first_names(edited.iter().map(|row| &row.file));
        let caveat = defaults_caveat(&edited).map_or(String::new(), |caveat| format!(" {caveat}"));
        sentences.push(format!("The module changed, but no figure did, in {names}.{caveat}"));
    }
    if !recompiled.is_empty() {
        let names = first_names(recompiled.iter().map(|row| &row.name));
        sentences.push(format!("The machine code changed, but no figure did, in {names}."));
    }
    if let Some(first) = diff.uncompared.first() {
        let names = first_names(diff.uncompared.iter().map(|row| &row.name));
        let which = if diff.uncompared.len() > 1 { "The first" } else { "Cause" };
        sentences.push(format!("Not compared: {names}. {which}: {}", first_line(&first.reason)));
    }
    let mut unmatched = Vec::new();
    for (what, names) in [("Added", &diff.added), ("Removed", &diff.removed), ("Fixed", &diff.fixed)] {
        if !names.is_empty() {
            unmatched.push(format!("{what}: {}.", first_names(names)));
        }
    }
    sentences.extend((!unmatched.is_empty()).then(|| unmatched.join(" ")));
    sentences
}

/// Says that some of these rows were measured with constants at their defaults, if they were.
pub fn defaults_caveat(rows: &[&SameFigures]) -> Option<String> {
    let first = rows.iter().find(|row| !row.default_constants.is_empty())?;
    let subject = if rows.iter().all(|row| row.file == first.file) {
        "It".into()
    } else {
        shortened(&first.file, MAX_NAME_WIDTH)
    };
    let constants = in_numeric_order(&first.default_constants);
    let named = constants
        .iter()
        .take(MAX_NAMED_CONSTANTS)
        .map(|(name, value)| format!("{name}={value}"));
    let more = if constants.len() > MAX_NAMED_CONSTANTS { ", …" } else { "" };
    let named = shortened(&joined(named, ", "), MAX_NAME_WIDTH);
    Some(format!("{subject} was measured only at default constants ({named}{more}); try others with --spec."))
}
