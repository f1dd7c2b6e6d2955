//! The outline of a page: its chapters, tables, plots and views of source, in order. The `page` module renders an
//! outline as HTML or Markdown. `page.html` reads these types' fields by name.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::answer::RunAnswer;
use super::figures::{self, Gallery};
use super::plot::PlotMarks;
use super::source::{self, SourceViews};
use super::{overview, problems, registers, tables};
use crate::results::Document;
use crate::suites::{SUITES, Study};
use crate::table::{ColumnRole, Table, Weight};
use crate::words::counted;

/// How much a page shows before it folds the rest away.
#[derive(Clone, Copy)]
struct FoldLimits {
    /// A table with more rows than this is folded.
    rows: usize,
    /// A gallery shows this many plots.
    plots: usize,
    /// A run's views of source are open until they show this many lines between them.
    source_lines: usize,
}

/// The limits on a page of a few results, where the tables are what the reader came for.
const FEW_RESULTS_LIMITS: FoldLimits = FoldLimits { rows: 80, plots: 6, source_lines: 100 };
/// The limits on a page of many results, which serves as an index.
const MANY_RESULTS_LIMITS: FoldLimits = FoldLimits { rows: 24, plots: 3, source_lines: 0 };
/// The most results that count as a few.
const FEW_RESULTS: usize = 2;
/// If a run's tables have at most this many rows in all, they stand before its plots.
const MAX_ROWS_BEFORE_PLOTS: usize = 24;
/// The most key columns that a phone shows under a row's pinned name. More would crowd it.
const MAX_PINNED_KEYS: usize = 4;
const MAX_SLUG_LENGTH: usize = 120;

const REGISTERS: Study = Study { title: "Registers of the built-in kernels", tables: registers::tables };

/// Everything on one page.
#[derive(Serialize)]
pub struct Outline {
    pub title: String,
    pub glossary: Option<&'static str>,
    /// Whether the page shows a single run. That run is then the first chapter, and needs no heading.
    pub is_single: bool,
    /// The list of chapters with which a page of several runs opens.
    pub contents: Vec<ContentsEntry>,
    pub chapters: Vec<Chapter>,
}

/// A link to a chapter, with the chapter's answers.
#[derive(Serialize)]
pub struct ContentsEntry {
    pub id: String,
    pub title: String,
    /// The chapter's answers on one line. It is empty for a chapter that is not a run.
    pub answer: String,
}

/// One run, or one study of several runs.
#[derive(Default, Serialize)]
pub struct Chapter {
    /// The chapter's anchor, which is unique on the page.
    pub id: String,
    pub title: String,
    /// A line that says what was run. It is empty for a study.
    pub summary: String,
    /// The lines of the run's [`RunAnswer`].
    pub answers: Vec<String>,
    /// Whether the answers start with failures.
    has_failures: bool,
    /// The errors that stand above the blocks.
    pub errors: Vec<String>,
    pub blocks: Vec<OutlineBlock>,
    /// The anchor of each view of source, by the names with which cells and failures link to the view.
    source_anchors: BTreeMap<String, String>,
}

/// One part of a chapter.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum OutlineBlock {
    Table {
        table: Table,
        folded: bool,
        /// The indices of the columns that tell apart rows of the same name. A phone shows them under the pinned name.
        keys: Vec<usize>,
    },
    /// The first `open` plots are shown, and the rest are folded away.
    Gallery {
        gallery: Gallery,
        open: usize,
    },
    /// Errors that are folded away below the tables.
    Errors {
        summary: String,
        errors: Vec<String>,
    },
    Sources(SourceViews),
}

impl Outline {
    /// Lays out a page. `names` has one name for each document, which titles its chapter.
    pub fn of(documents: &[Document], names: &[String]) -> Self {
        let limits = if documents.len() <= FEW_RESULTS { FEW_RESULTS_LIMITS } else { MANY_RESULTS_LIMITS };
        let is_single = documents.len() == 1;

        let mut chapters = Vec::new();
        for study in SUITES.iter().flat_map(|suite| suite.studies).chain([&REGISTERS]) {
            let blocks = table_blocks(&(study.tables)(documents), FEW_RESULTS_LIMITS);
            chapters.push(Chapter::new(study.title, blocks));
        }
        chapters.push(Chapter::new("Devices compared", table_blocks(&overview::devices(documents), limits)));

        let mut marks = PlotMarks::default();
        let mut titles = NameCounts::default();
        for (document, name) in documents.iter().zip(names) {
            let title = titles.make_unique(name, " ");
            let chapter = Chapter::of_run(document, &title, limits, &mut marks);
            if is_single {
                chapters.insert(0, chapter);
            } else {
                chapters.push(chapter);
            }
        }

        let occupancy = gallery_blocks(figures::occupancy(documents, &mut marks), limits);
        chapters.push(Chapter::new("Occupancy against registers", occupancy));
        chapters.retain(|chapter| !chapter.blocks.is_empty() || !chapter.summary.is_empty());
        assign_unique_names(&mut chapters);

        Self {
            title: overview::title(documents),
            glossary: overview::glossary(documents),
            is_single,
            contents: contents(&chapters),
            chapters,
        }
    }

    /// Lays out a page that has only answers and tables.
    pub fn of_tables(title: String, answers: Vec<String>, tables: &[Table]) -> Self {
        let chapter = Chapter {
            id: slug(&title),
            answers,
            ..Chapter::new(&title, table_blocks(tables, FEW_RESULTS_LIMITS))
        };
        Self { title, glossary: None, is_single: true, contents: Vec::new(), chapters: vec![chapter] }
    }
}

impl Chapter {
    fn new(title: &str, blocks: Vec<OutlineBlock>) -> Self {
        Self { title: title.into(), blocks, ..Self::default() }
    }

    fn of_run(document: &Document, title: &str, limits: FoldLimits, marks: &mut PlotMarks) -> Self {
        // Short tables are the quickest answer. Long ones are for looking things up, after the plots.
        let tables = tables::for_page(document);
        let row_count: usize = tables.iter().map(|table| table.rows.len()).sum();
        let leading_count = if matches!(document, Document::Capture(record) if record.leading_frames().is_some())
        {
            // The picture of a frame follows the table of frames.
            1
        } else if row_count <= MAX_ROWS_BEFORE_PLOTS {
            tables.len()
        } else {
            tables.iter().take_while(|table| table.weight == Weight::Main).count()
        };
        let (before_plots, after_plots) = tables.split_at(leading_count);

        let mut blocks = table_blocks(before_plots, limits);
        let sources = source::of(document, limits.source_lines);
        let source_anchors = sources.anchors.clone();
        // The views of source stand before the plots if there are any, and otherwise last.
        let mut source_block = (!sources.listed.is_empty()).then_some(OutlineBlock::Sources(sources));
        let galleries = figures::of(document, title, marks);
        blocks.extend(source_block.take_if(|_| !galleries.is_empty()));
        blocks.extend(gallery_blocks(galleries, limits));
        blocks.extend(table_blocks(after_plots, limits));

        let mut errors = problems::errors(document);
        if compiled_some_shaders(document) && !errors.is_empty() {
            let summary = format!("Show {}", counted(errors.len(), "error"));
            blocks.push(OutlineBlock::Errors { summary, errors: std::mem::take(&mut errors) });
        }
        blocks.extend(source_block);

        let answer = RunAnswer::of(document);
        Self {
            summary: overview::summary(document),
            has_failures: answer.has_failures(),
            answers: answer.into_lines(),
            errors,
            source_anchors,
            ..Self::new(title, blocks)
        }
    }
}

/// Whether a document is of a command that takes folders of shaders, and has a result for some of them. A folder
/// often has more files that do not compile alone than files that do, and their errors would bury the results.
fn compiled_some_shaders(document: &Document) -> bool {
    match document {
        Document::Stats(record) => !record.pipelines.is_empty(),
        Document::Explain(record) => !record.pipelines.is_empty(),
        _ => false,
    }
}

/// Lists the runs that had failures, then the other runs, and then the studies, which have no answers.
fn contents(chapters: &[Chapter]) -> Vec<ContentsEntry> {
    let mut ordered: Vec<&Chapter> = chapters.iter().collect();
    ordered.sort_by_key(|chapter| (!chapter.has_failures, chapter.answers.is_empty()));
    let entry = |chapter: &Chapter| ContentsEntry {
        id: chapter.id.clone(),
        title: chapter.title.clone(),
        answer: chapter.answers.join(" "),
    };
    ordered.into_iter().map(entry).collect()
}

/// Gives each chapter its own anchor, and each plot its own file name.
fn assign_unique_names(chapters: &mut [Chapter]) {
    let mut anchors = NameCounts::default();
    let mut file_names = NameCounts::default();
    for chapter in chapters {
        chapter.id = anchors.make_unique(&slug(&chapter.title), "--");
        for block in &mut chapter.blocks {
            let OutlineBlock::Gallery { gallery, .. } = block else { continue };
            for plot in &mut gallery.figures {
                plot.name = file_names.make_unique(&slug(&plot.name), "--");
            }
        }
    }
}

fn table_blocks(tables: &[Table], limits: FoldLimits) -> Vec<OutlineBlock> {
    let mut blocks = Vec::new();
    for table in tables.iter().map(Table::for_page) {
        let mut keys: Vec<usize> = (0..table.columns.len())
            .filter(|&index| table.columns[index].role == ColumnRole::Key)
            .collect();
        if keys.len() > MAX_PINNED_KEYS {
            keys.clear();
        }
        let folded = table.rows.len() > limits.rows && table.weight != Weight::Main;
        blocks.push(OutlineBlock::Table { table, folded, keys });
    }
    blocks
}

fn gallery_blocks(galleries: Vec<Gallery>, limits: FoldLimits) -> Vec<OutlineBlock> {
    let galleries = galleries.into_iter().filter(|gallery| !gallery.figures.is_empty());
    galleries
        .map(|gallery| OutlineBlock::Gallery { gallery, open: limits.plots })
        .collect()
}

/// Counts how often each name has been used.
#[derive(Default)]
struct NameCounts(HashMap<String, usize>);

impl NameCounts {
    /// Returns the name itself at its first use, and adds the separator and a number at each later use.
    fn make_unique(&mut self, name: &str, separator: &str) -> String {
        let count = self.0.entry(name.into()).or_default();
        *count += 1;
        if *count == 1 { name.into() } else { format!("{name}{separator}{count}") }
    }
}

/// Turns text into an anchor or a file name: lower-case words joined by single hyphens.
fn slug(text: &str) -> String {
    let words: Vec<_> = text
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    if words.is_empty() {
        "results".into()
    } else {
        format!("{:.MAX_SLUG_LENGTH$}", words.join("-").to_lowercase())
    }
}
