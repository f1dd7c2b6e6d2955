//! Lays out an annotated source for a page: links each finding to its lines, and decides what is in view at first.

use serde::Serialize;

use super::annotated::{AnnotatedSource, FindingPlace, SourceFinding};
use super::folds::FoldedFile;
use super::rows::{RowRemark, RowsByFile};
use crate::results::Place;
use crate::table::Severity;
use crate::table::diagnostic::printable_source;
use crate::words::joined;

/// How many findings are in view at first. The others are folded, and so are their lines.
const MAX_OPEN_FINDINGS: usize = 6;
/// How many lines of one finding are in view at first.
const MAX_OPEN_PLACES: usize = 4;

/// The source of one shader or arm, as a page shows it.
#[derive(Serialize)]
pub struct SourceView {
    /// The view's anchor, which is unique in its chapter. The anchors of its lines start with it.
    pub anchor: String,
    pub title: String,
    pub summary: String,
    pub is_open: bool,
    pub lead: Vec<String>,
    pub findings: Vec<LinkedFinding>,
    /// How many of the findings stand outside a fold.
    pub open_findings: usize,
    pub columns: Vec<String>,
    pub key: Vec<&'static str>,
    pub files: Vec<FoldedFile>,
    /// Whether any line can be opened to show its instructions.
    pub has_instructions: bool,
    pub machine_code: Option<String>,
}

/// A finding, with a link to each of its lines.
#[derive(Serialize)]
pub struct LinkedFinding {
    pub severity: Severity,
    pub title: String,
    pub links: Vec<LineLink>,
    /// The links that are folded away.
    pub more_links: Vec<LineLink>,
    pub help: String,
}

/// A link from a finding to one of its lines.
#[derive(Serialize)]
pub struct LineLink {
    pub anchor: String,
    /// The name by which a table's cell links to the same line.
    #[serde(skip)]
    pub link_name: Option<String>,
    /// The name of the line, such as `blur.comp:12`.
    pub place: String,
    pub label: String,
    /// The line's text, without its indentation.
    pub text: String,
}

impl SourceView {
    /// Lays out a source. The view starts folded.
    pub fn new(source: &AnnotatedSource, anchor: String) -> Self {
        let mut rows = RowsByFile::new(source, &anchor);
        let mut findings = Vec::new();
        for (index, finding) in source.findings.iter().enumerate() {
            findings.push(link_finding(finding, index < MAX_OPEN_FINDINGS, &mut rows));
        }

        let mut files = Vec::new();
        for (name, rows) in rows.into_files() {
            let name = name.unwrap_or_else(|| "Code with no source file".into());
            files.push(FoldedFile::new(name, rows, !source.columns.is_empty()));
        }

        Self {
            anchor,
            title: source.title.clone(),
            summary: source.summary.clone(),
            is_open: false,
            lead: source.lead.clone(),
            findings,
            open_findings: MAX_OPEN_FINDINGS,
            columns: source.columns.clone(),
            key: source.key.clone(),
            files,
            has_instructions: source.lines.iter().any(|line| !line.instructions.is_empty()),
            machine_code: source.machine_code.map(|code| joined(code.lines().map(printable_source), "\n")),
        }
    }

    /// Roughly how many lines the view takes on a page when it is open.
    pub fn lines_in_view(&self) -> usize {
        let open_findings = self.findings.iter().take(self.open_findings);
        let finding_lines: usize = open_findings.map(|finding| 1 + finding.links.len()).sum();
        let file_lines: usize = self.files.iter().map(FoldedFile::lines_in_view).sum();
        1 + self.lead.len() + finding_lines + file_lines
    }
}

/// Marks a finding's lines, and links to them. `is_open` says whether the finding is in view at first.
fn link_finding(finding: &SourceFinding, is_open: bool, rows: &mut RowsByFile) -> LinkedFinding {
    let mut links = Vec::new();
    for (index, found) in finding.places.iter().enumerate() {
        let anchor = rows.anchor(&found.place);
        let remark = remark(found, rows);

        let row = rows.row(&found.place);
        row.mark = Some(row.mark.map_or(finding.severity, |mark| mark.min(finding.severity)));
        row.stays_in_view |= is_open && index < MAX_OPEN_PLACES;
        if !remark.text.is_empty() && !row.remarks.contains(&remark) {
            row.remarks.push(remark);
        }

        let place = found.place.shortest();
        let text = if row.text == place { String::new() } else { row.text.trim_start().into() };
        links.push(LineLink {
            anchor,
            link_name: found.link_name.clone(),
            place,
            label: found.label.clone(),
            text,
        });
    }

    let more_links = links.split_off(links.len().min(MAX_OPEN_PLACES));
    LinkedFinding {
        severity: finding.severity,
        title: finding.title.clone(),
        links,
        more_links,
        help: finding.help.clone(),
    }
}

fn remark(found: &FindingPlace, rows: &mut RowsByFile) -> RowRemark {
    let name = |related: &Place| match related.line {
        Some(number) if related.file == found.place.file => format!("line {number}"),
        _ => related.shortest(),
    };
    let related = found.related.as_ref().filter(|&related| *related != found.place);
    RowRemark {
        text: found.remark.clone(),
        related: related.map(|related| (name(related), rows.anchor(related))),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;

    use super::super::annotated::LineFigures;
    use super::*;

    /// A place in one of two files or in none. Its line may be 0 or past the end of the file, as in a damaged record.
    fn any_place() -> impl Strategy<Value = Place> {
        let name = || prop::option::weighted(0.9, prop::sample::select(&["a", "b"]).prop_map(String::from));
        (name(), prop::option::weighted(0.9, 0..220u32), name()).prop_map(|(file, line, function)| Place {
            file,
            line,
            function,
        })
    }

    /// A source whose file `a` has 200 lines that read `text`, and whose file `b` is unknown.
    fn source(found: &[Place], with_figures: &[Place]) -> AnnotatedSource<'static> {
        let finding = |place: &Place| SourceFinding {
            severity: Severity::Warning,
            title: String::new(),
            places: vec![FindingPlace { place: place.clone(), ..FindingPlace::default() }],
            help: String::new(),
        };
        let figures = |place: &Place| LineFigures {
            place: place.clone(),
            figures: vec!["1".into()],
            bar: 1.0,
            instructions: &[],
        };
        AnnotatedSource {
            findings: found.iter().map(finding).collect(),
            columns: vec!["figure".into()],
            lines: with_figures.iter().map(figures).collect(),
            files: [("a", vec!["text"; 200])].into(),
            ..AnnotatedSource::default()
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn every_finding_links_to_its_own_row_and_no_figure_is_lost(
            found in prop::collection::vec(any_place(), 0..10),
            with_figures in prop::collection::vec(any_place(), 0..20),
        ) {
            let view = SourceView::new(&source(&found, &with_figures), "view".into());
            let mut rows = Vec::new();
            for file in &view.files {
                for stretch in &file.stretches {
                    let is_in_view = file.is_open && stretch.fold.is_none();
                    rows.extend(stretch.rows.iter().map(|row| (file, row, is_in_view)));
                }
            }

            for (index, (place, finding)) in found.iter().zip(&view.findings).enumerate() {
                let anchor = Some(&finding.links[0].anchor);
                let linked: Vec<_> = rows.iter().filter(|(_, row, _)| row.anchor.as_ref() == anchor).collect();
                prop_assert_eq!(linked.len(), 1);
                let &(file, row, is_in_view) = linked[0];
                prop_assert_eq!(row.number, place.line);
                prop_assert!(place.file.as_ref().is_none_or(|name| *name == file.name));
                prop_assert!(is_in_view || index >= MAX_OPEN_FINDINGS);
            }
            let rows_with_figures = rows.iter().filter(|(_, row, _)| !row.figures.is_empty()).count();
            prop_assert_eq!(rows_with_figures, with_figures.iter().collect::<HashSet<_>>().len());
        }
    }
}
