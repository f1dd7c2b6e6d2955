//! What a report holds and in which order, whatever its format.

use std::collections::HashMap;

use serde::Serialize;

use super::figures::{self, Gallery};
use super::table::Table;
use super::{overview, studies, tables};
use crate::results::Document;

/// The most rows that a table shows unfolded: among many results, and where it is what was asked for.
const ROWS_AMONG_MANY: usize = 24;
const ROWS_AS_ANSWER: usize = 80;
/// The most plots that a gallery shows unfolded, in the same two situations.
const PLOTS_AMONG_MANY: usize = 3;
const PLOTS_AS_ANSWER: usize = 6;
/// A report of more results than this is an index, and folds sooner.
const FEW_RESULTS: usize = 2;
const SLUG_LIMIT: usize = 120;

#[derive(Serialize)]
pub struct Outline {
    pub chapters: Vec<Chapter>,
}

#[derive(Serialize)]
pub struct Chapter {
    pub id: String,
    pub title: String,
    /// A few words for the table of contents.
    pub summary: String,
    pub blocks: Vec<Block>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Block {
    Table {
        table: Table,
        folded: bool,
    },
    /// The first `open` plots are shown, and the rest are folded away.
    Gallery {
        gallery: Gallery,
        open: usize,
    },
}

impl Outline {
    /// `names` has one name for each document.
    pub fn of(documents: &[Document], names: &[String]) -> Self {
        let mut taken = Taken::default();
        let names: Vec<_> = names.iter().map(|name| taken.number(name, " ")).collect();
        let (rows, plots) = match documents.len() {
            ..=FEW_RESULTS => (ROWS_AS_ANSWER, PLOTS_AS_ANSWER),
            _ => (ROWS_AMONG_MANY, PLOTS_AMONG_MANY),
        };
        let mut outline = Self { chapters: Vec::new() };
        for study in studies::of(documents) {
            outline.add(study.title, "", table_blocks(study.tables, ROWS_AS_ANSWER).collect());
        }
        let studies = outline.chapters.len();
        outline.add("Devices compared", "", table_blocks(overview::devices(documents), rows).collect());
        for (document, name) in documents.iter().zip(&names) {
            let tables = tables::of(document);
            // A short table is the quickest answer; a long one is for looking things up after the plots.
            let short = tables.iter().map(|table| table.rows.len()).sum::<usize>() <= ROWS_AMONG_MANY;
            let mut blocks: Vec<_> = table_blocks(tables, rows).collect();
            let at = if short { blocks.len() } else { 0 };
            blocks.splice(at..at, gallery_blocks(figures::of(document, name), plots));
            outline.add(name, &overview::summary(document), blocks);
        }
        // The page of a single run opens with that run.
        if documents.len() == 1 {
            outline.chapters.rotate_left(studies);
        }
        let occupancy = gallery_blocks(figures::occupancy(documents), plots);
        outline.add("Occupancy against registers", "", occupancy.collect());
        outline.make_names_unique();
        outline
    }

    fn add(&mut self, title: &str, summary: &str, blocks: Vec<Block>) {
        if !blocks.is_empty() || !summary.is_empty() {
            self.chapters.push(Chapter {
                id: slug(title),
                title: title.into(),
                summary: summary.into(),
                blocks,
            });
        }
    }

    fn make_names_unique(&mut self) {
        let (mut anchors, mut files) = (Taken::default(), Taken::default());
        for chapter in &mut self.chapters {
            chapter.id = anchors.number(&chapter.id, "--");
            for block in &mut chapter.blocks {
                let Block::Gallery { gallery, .. } = block else { continue };
                gallery
                    .figures
                    .iter_mut()
                    .for_each(|figure| figure.name = files.number(&slug(&figure.name), "--"));
            }
        }
    }
}

fn table_blocks(tables: Vec<Table>, rows: usize) -> impl Iterator<Item = Block> {
    tables.into_iter().map(move |table| Block::Table { folded: table.rows.len() > rows, table })
}

fn gallery_blocks(galleries: Vec<Gallery>, open: usize) -> impl Iterator<Item = Block> {
    let galleries = galleries.into_iter().filter(|gallery| !gallery.figures.is_empty());
    galleries.map(move |gallery| Block::Gallery { gallery, open })
}

/// How often each name has been asked for.
#[derive(Default)]
struct Taken(HashMap<String, usize>);

impl Taken {
    /// The name itself the first time, and numbered after that.
    fn number(&mut self, name: &str, separator: &str) -> String {
        let count = self.0.entry(name.into()).or_default();
        *count += 1;
        if *count == 1 { name.into() } else { format!("{name}{separator}{count}") }
    }
}

/// Text as an anchor or a file name: lower-case words joined by single hyphens.
pub fn slug(text: &str) -> String {
    let words: Vec<_> =
        text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() {
        "results".into()
    } else {
        format!("{:.SLUG_LIMIT$}", words.join("-").to_lowercase())
    }
}
