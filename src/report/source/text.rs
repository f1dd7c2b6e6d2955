//! Writes a file of a view as plain text, for a Markdown page, which can neither link to a line nor fold a few.

use super::folds::FoldedFile;
use super::rows::SourceRow;
use crate::table::Severity;
use crate::words::joined;

/// The characters of a full bar.
const BAR_WIDTH: usize = 16;

impl FoldedFile {
    /// Every row of the file, under these headings. A bar follows the first figure.
    pub fn to_text(&self, columns: &[String]) -> String {
        let rows: Vec<&SourceRow> = self.stretches.iter().flat_map(|stretch| &stretch.rows).collect();
        let mut widths = Vec::new();
        for (index, heading) in columns.iter().enumerate() {
            let figures = rows.iter().filter_map(|row| row.figures.get(index));
            widths.push(figures.map(|figure| figure.chars().count()).fold(heading.len(), usize::max));
        }

        let mut lines = vec![margin("line", columns, "", &widths)];
        lines.extend(rows.iter().map(|row| row_text(row, &widths)));
        lines.join("\n")
    }
}

fn row_text(row: &SourceRow, widths: &[usize]) -> String {
    let is_severe = row.mark.is_some_and(|mark| mark != Severity::Note);
    let bar_character = if is_severe { "#" } else { "=" };
    let bar = bar_character.repeat((row.bar.round() as usize * BAR_WIDTH).div_ceil(100));
    let number = row.number.map(|number| number.to_string()).unwrap_or_default();

    let mut line = format!("{} {}", margin(&number, &row.figures, &bar, widths), row.text);
    if !row.remarks.is_empty() {
        line += &format!("    <- {}", joined(row.remarks.iter().map(|remark| &remark.text), "; "));
    }
    line.trim_end().into()
}

/// What stands to the left of a line's text.
fn margin(number: &str, figures: &[impl AsRef<str>], bar: &str, widths: &[usize]) -> String {
    let mut text = format!("{number:>5}");
    for (index, &width) in widths.iter().enumerate() {
        let figure = figures.get(index).map_or("", AsRef::as_ref);
        text += &format!(" {figure:>width$}");
        if index == 0 {
            text += &format!(" {bar:BAR_WIDTH$}");
        }
    }
    text + " |"
}
