//! Where a command's results go: standard output, and a file if one is named.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::report::table::Table;
use crate::report::{self, tables};
use crate::results::Document;
use crate::{Error, Result, files};

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Destination {
    /// Print one JSON document instead of tables
    #[arg(long)]
    pub json: bool,
    /// Also save the results as .json, .csv, .md or .html; may be repeated
    #[arg(short, long, value_name = "FILE")]
    pub output: Vec<PathBuf>,
}

enum Format {
    Json,
    Csv,
    Page,
}

impl Destination {
    /// Refuses a file that could not be saved, or is one of the inputs. Call it before the work starts.
    pub fn check(&self, inputs: impl IntoIterator<Item = PathBuf>) -> Result<()> {
        let inputs = Vec::from_iter(inputs);
        self.output.iter().try_for_each(|path| {
            files::check_is_no_input(path, &inputs)?;
            format(path).and_then(|_| files::check_writable(path))
        })
    }

    /// Saves and prints. Whichever of those fail, the others still happen.
    pub fn emit(&self, document: &Document) -> Result<()> {
        let saved = self.output.iter().map(|path| match format(path)? {
            Format::Json => document.save(path),
            Format::Csv => files::write(path, tables::flat(document).to_csv()),
            Format::Page => report::write(std::slice::from_ref(document), path),
        });
        let printed =
            || if self.json { print(&document.to_json()) } else { print_tables(&tables::of(document)) };
        files::all(saved.chain(std::iter::once_with(printed)))
    }
}

fn format(path: &Path) -> Result<Format> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("json") => Ok(Format::Json),
        Some("csv") => Ok(Format::Csv),
        Some("md" | "html") => Ok(Format::Page),
        _ => Err(Error::Input(format!(
            "{}: cannot tell the format; end the name in .json, .csv, .md or .html",
            path.display()
        ))),
    }
}

pub fn print_tables(tables: &[Table]) -> Result<()> {
    print(&tables.iter().map(Table::to_terminal).collect::<Vec<_>>().join("\n"))
}

/// Writes to standard output. A reader that has stopped listening, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::io(Path::new("standard output"))(error))
        }
        _ => Ok(()),
    }
}
