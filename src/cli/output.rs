//! Where a command's results go: standard output, and a file if one is named.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::CommandStatus;
use super::screen::{self, ScreenArgs};
use super::terminal::say;
use crate::report::answer::RunAnswer;
use crate::report::{self, diagnostics, problems, tables};
use crate::results::Document;
use crate::saving::{self, Inputs};
use crate::table::Table;
use crate::{Error, Result, results};

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Destination {
    /// Print one JSON document instead of tables
    #[arg(long)]
    pub json: bool,
    /// Also save the results as .json, .csv, .md or .html; may be repeated
    #[arg(short, long, value_name = "FILE")]
    pub output: Vec<PathBuf>,
    #[command(flatten)]
    pub layout: ScreenArgs,
}

/// How many of a record's results are wrong, and what to call them.
#[derive(Default)]
pub struct WrongCount(pub usize, pub &'static str);

enum OutputFormat {
    Json,
    Csv,
    Page,
}

impl Destination {
    /// Refuses a file that could not be saved, or is one of the inputs. Call it before the work starts.
    /// Listing the inputs may mean reading a bench file, so it is done only if a file is to be saved.
    pub fn check<I: IntoIterator<Item = PathBuf>>(&self, list_inputs: impl FnOnce() -> I) -> Result<()> {
        if self.output.is_empty() {
            return Ok(());
        }
        let inputs = Inputs::new(list_inputs());
        self.output.iter().try_for_each(|path| match format(path)? {
            OutputFormat::Json => results::JSON.check(path, &inputs),
            OutputFormat::Csv => tables::CSV.check(path, &inputs),
            OutputFormat::Page => report::check(path, &inputs),
        })
    }

    /// The first file that is to hold the whole record, and can be written more than once.
    pub fn json_file(&self) -> Option<&PathBuf> {
        self.output
            .iter()
            .find(|path| matches!(format(path), Ok(OutputFormat::Json)) && !saving::is_stream(path))
    }

    pub fn emit(&self, document: &Document, wrong: WrongCount) -> Result<CommandStatus> {
        self.emit_as(document, || tables::of(document), wrong)
    }

    /// Saves, and prints the tables, the errors and then the answer. Whichever fail, the others still happen.
    pub fn emit_as(
        &self,
        document: &Document,
        tables: impl FnOnce() -> Vec<Table>,
        WrongCount(wrong, what): WrongCount,
    ) -> Result<CommandStatus> {
        let mut steps: Vec<_> = self
            .output
            .iter()
            .map(|path| match format(path)? {
                OutputFormat::Json => document.save(path),
                OutputFormat::Csv => tables::CSV.write(path, tables::flat(document).to_csv()),
                OutputFormat::Page => report::write(std::slice::from_ref(document), path),
            })
            .collect();
        let screen = self.layout.stdout();
        let body = if self.json {
            document.to_json()
        } else {
            diagnostics::of(document, screen) + &screen.tables(&tables())
        };
        let gap = if self.json || body.is_empty() { "" } else { "\n" };
        steps.push(print(&(body + gap)));

        let troubles = problems::errors(document);
        troubles.iter().for_each(|trouble| say(&format!("error: {trouble}")));
        if wrong > 0 && (self.json || !screen::is_watched()) {
            say(&format!("error: {wrong} {what}"));
        }
        if !self.json {
            steps.push(print(&screen.emphasis(&RunAnswer::of(document).into_lines().join("\n"))));
        }
        saving::all(steps)?;
        Ok(match (troubles.len(), wrong) {
            (0, 0) => CommandStatus::Fine,
            (0, _) => CommandStatus::Wrong,
            _ => CommandStatus::Trouble,
        })
    }
}

fn format(path: &Path) -> Result<OutputFormat> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("json") => Ok(OutputFormat::Json),
        Some("csv") => Ok(OutputFormat::Csv),
        Some("md" | "html") => Ok(OutputFormat::Page),
        _ => Err(Error::Input(format!(
            "{}: cannot tell the format; end the name in .json, .csv, .md or .html",
            path.display()
        ))),
    }
}

/// Writes to standard output. A reader that has stopped listening, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::io(Path::new("standard output"))(error))
        }
        _ => Ok(()),
    }
}
