//! What a report holds and in which order, whatever its format.

use std::collections::HashMap;

use serde::Serialize;

use super::figures::{self, Gallery};
use super::listing::{self, Listing};
use super::plot::PlotMarks;
use super::{answer, overview, registers, tables, troubles};
use crate::results::Document;
use crate::suites::{SUITES, Study};
use crate::table::{ColumnRole, Table, Weight};

/// The most rows that a table shows unfolded: among many results, and where it is what was asked for.
const ROWS_AMONG_MANY: usize = 24;
const ROWS_AS_ANSWER: usize = 80;
/// The most plots that a gallery shows unfolded, in the same two situations.
const PLOTS_AMONG_MANY: usize = 3;
const PLOTS_AS_ANSWER: usize = 6;
/// More shaders than this have their sources folded.
const OPEN_LISTINGS: usize = 4;
/// A report of more results than this is an index, and folds sooner.
const FEW_RESULTS: usize = 2;
/// More keys than this would crowd a pinned name.
const PINNED_KEYS: usize = 4;
const SLUG_LIMIT: usize = 120;

const REGISTERS: Study = Study { title: "Registers of the built-in kernels", tables: registers::tables };

#[derive(Serialize)]
pub struct Outline {
    pub title: String,
    pub glossary: Option<&'static str>,
    /// Whether it is the page of a single run, which then is its first chapter and needs no heading.
    pub is_single: bool,
    pub chapters: Vec<Chapter>,
}

#[derive(Default, Serialize)]
pub struct Chapter {
    pub id: String,
    pub title: String,
    /// A few words on what was run.
    pub summary: String,
    /// A run's answers open the page.
    pub answers: Vec<String>,
    pub errors: Vec<String>,
    pub blocks: Vec<OutlineBlock>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum OutlineBlock {
    Table {
        table: Table,
        folded: bool,
        /// The columns that tell apart the rows of one name. A phone shows them under the pinned name.
        keys: Vec<usize>,
    },
    /// The first `open` plots are shown, and the rest are folded away.
    Gallery {
        gallery: Gallery,
        open: usize,
    },
    Listing {
        listing: Listing,
        folded: bool,
    },
}

impl Outline {
    /// `names` has one name for each document.
    pub fn of(documents: &[Document], names: &[String]) -> Self {
        let mut taken = NameCounts::default();
        let names: Vec<_> = names.iter().map(|name| taken.number(name, " ")).collect();
        let (rows, plots) = match documents.len() {
            ..=FEW_RESULTS => (ROWS_AS_ANSWER, PLOTS_AS_ANSWER),
            _ => (ROWS_AMONG_MANY, PLOTS_AMONG_MANY),
        };
        let mut chapters = Vec::new();
        let mut marks = PlotMarks::default();
        let plain = |title: &str, blocks| Chapter { title: title.into(), blocks, ..Chapter::default() };
        for study in SUITES.iter().flat_map(|suite| suite.studies).chain([&REGISTERS]) {
            chapters.push(plain(study.title, table_blocks((study.tables)(documents), ROWS_AS_ANSWER)));
        }
        chapters.push(plain("Devices compared", table_blocks(overview::devices(documents), rows)));
        let is_single = documents.len() == 1;
        for (document, name) in documents.iter().zip(&names) {
            let tables = tables::of(document);
            // A short table is the quickest answer; a long one is for looking things up after the plots.
            let before_plots = match tables.iter().map(|table| table.rows.len()).sum() {
                ..=ROWS_AMONG_MANY => tables.len(),
                _ => tables.iter().take_while(|table| table.weight == Weight::Main).count(),
            };
            let mut blocks = table_blocks(tables, rows);
            blocks.splice(
                before_plots..before_plots,
                gallery_blocks(figures::of(document, name, &mut marks), plots),
            );
            let listings = listing::of(document);
            let folded = listings.len() > OPEN_LISTINGS || documents.len() > FEW_RESULTS;
            blocks.extend(listings.into_iter().map(|listing| OutlineBlock::Listing { listing, folded }));
            let summary = overview::summary(document);
            let answers = answer::of(document);
            let errors = troubles::of(document);
            let chapter = Chapter { summary, answers, errors, ..plain(name, blocks) };
            chapters.insert(if is_single { 0 } else { chapters.len() }, chapter);
        }
        let occupancy = gallery_blocks(figures::occupancy(documents, &mut marks), plots);
        chapters.push(plain("Occupancy against registers", occupancy));
        chapters.retain(|chapter| !chapter.blocks.is_empty() || !chapter.summary.is_empty());
        let title = overview::title(documents);
        let glossary = overview::glossary(documents);
        let mut outline = Self { title, glossary, is_single, chapters };
        outline.make_names_unique();
        outline
    }

    fn make_names_unique(&mut self) {
        let mut anchors = NameCounts::default();
        let mut files = NameCounts::default();
        for chapter in &mut self.chapters {
            chapter.id = anchors.number(&slug(&chapter.title), "--");
            for block in &mut chapter.blocks {
                let OutlineBlock::Gallery { gallery, .. } = block else { continue };
                gallery
                    .figures
                    .iter_mut()
                    .for_each(|figure| figure.name = files.number(&slug(&figure.name), "--"));
            }
        }
    }
}

fn table_blocks(tables: Vec<Table>, rows: usize) -> Vec<OutlineBlock> {
    let block = |table: Table| {
        let keys: Vec<_> = (0..table.columns.len())
            .filter(|&index| table.columns[index].role == ColumnRole::Key)
            .collect();
        let folded = table.rows.len() > rows && table.weight != Weight::Main;
        OutlineBlock::Table { table, folded, keys: if keys.len() <= PINNED_KEYS { keys } else { Vec::new() } }
    };
    tables.iter().map(Table::for_page).map(block).collect()
}

fn gallery_blocks(galleries: Vec<Gallery>, open: usize) -> Vec<OutlineBlock> {
    let galleries = galleries.into_iter().filter(|gallery| !gallery.figures.is_empty());
    galleries.map(|gallery| OutlineBlock::Gallery { gallery, open }).collect()
}

/// How often each name has been asked for.
#[derive(Default)]
struct NameCounts(HashMap<String, usize>);

impl NameCounts {
    /// The name itself the first time, and numbered after that.
    fn number(&mut self, name: &str, separator: &str) -> String {
        let count = self.0.entry(name.into()).or_default();
        *count += 1;
        if *count == 1 { name.into() } else { format!("{name}{separator}{count}") }
    }
}

/// Text as an anchor or a file name: lower-case words joined by single hyphens.
pub fn slug(text: &str) -> String {
    let words: Vec<_> = text
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    if words.is_empty() {
        "results".into()
    } else {
        format!("{:.SLUG_LIMIT$}", words.join("-").to_lowercase())
    }
}
