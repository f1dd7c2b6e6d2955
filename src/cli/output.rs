//! Delivers a command's results: saves them to the files that `-o` names, prints them, and chooses the exit status.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::CommandStatus;
use super::progress::print_to_stderr;
use super::screen::{self, ScreenArgs};
use crate::report::answer::RunAnswer;
use crate::report::{self, pressure_diagnostics, problems, tables};
use crate::results::Document;
use crate::saving::{self, Inputs};
use crate::table::Table;
use crate::{Error, Result, results};

/// Up to this many errors are all printed. A damaged archive can have one for each of its pipelines.
const MAX_ERRORS: usize = 200;
/// How many are printed of more than that.
const SHOWN_OF_MANY_ERRORS: usize = 20;

// The output flags of every command that makes a record.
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
    pub screen: ScreenArgs,
}

/// How many of a record's results are wrong. Any makes the command exit with 1. The default is none.
#[derive(Default)]
pub struct WrongCount {
    pub count: usize,
    /// What to say of them on standard error, such as `2 wrong outputs`.
    pub message: String,
}

impl WrongCount {
    /// `count` things that are each called `noun`, such as `wrong output`.
    pub fn of(count: usize, noun: &str) -> Self {
        Self { count, message: crate::words::counted(count, noun) }
    }
}

/// A format in which a record can be saved.
enum OutputFormat {
    Json,
    Csv,
    /// HTML or Markdown.
    Page,
    /// The timeline of a capture, for Perfetto.
    Trace,
}

impl OutputFormat {
    /// The format that a path's ending asks for.
    fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("json") => Ok(Self::Json),
            Some("csv") => Ok(Self::Csv),
            Some("md" | "html") => Ok(Self::Page),
            Some("pftrace") => Ok(Self::Trace),
            _ => Err(Error::Input(format!(
                "{}: cannot tell the format; end the name in .json, .csv, .md or .html, or for the timeline of a capture \
                 in .pftrace",
                path.display()
            ))),
        }
    }
}

impl Destination {
    /// Refuses an output file that could not be saved, or that is one of the inputs. Call this before the work starts.
    ///
    /// Listing the inputs may mean reading a bench file, so `list_inputs` is called only if a file is to be saved.
    pub fn check<I: IntoIterator<Item = PathBuf>>(&self, list_inputs: impl FnOnce() -> I) -> Result<()> {
        match self.trace_file() {
            Some(path) => Err(no_timeline(path)),
            None => self.check_with_trace(list_inputs),
        }
    }

    /// Does what [`Self::check`] does, for a command that can also write a trace.
    pub fn check_with_trace<I: IntoIterator<Item = PathBuf>>(
        &self,
        list_inputs: impl FnOnce() -> I,
    ) -> Result<()> {
        if self.output.is_empty() {
            return Ok(());
        }
        let inputs = Inputs::new(list_inputs());
        for path in &self.output {
            match OutputFormat::of(path)? {
                OutputFormat::Json => results::JSON.check(path, &inputs)?,
                OutputFormat::Csv => tables::CSV.check(path, &inputs)?,
                OutputFormat::Page => report::check(path, &inputs)?,
                OutputFormat::Trace => report::TRACE.check(path, &inputs)?,
            }
        }
        Ok(())
    }

    /// The first output that is a trace.
    pub fn trace_file(&self) -> Option<&PathBuf> {
        self.output
            .iter()
            .find(|path| matches!(OutputFormat::of(path), Ok(OutputFormat::Trace)))
    }

    /// The first JSON output that can be written more than once, which a pipe cannot.
    pub fn json_file(&self) -> Option<&PathBuf> {
        let is_json = |path: &Path| matches!(OutputFormat::of(path), Ok(OutputFormat::Json));
        self.output.iter().find(|path| is_json(path) && !saving::is_stream(path))
    }

    /// Saves and prints a record, with its usual tables.
    pub fn emit(&self, document: &Document, wrong: WrongCount) -> Result<CommandStatus> {
        self.emit_with_tables(document, || tables::of(document), wrong)
    }

    /// Saves a record, and prints its tables, then its errors, and last its summary. If one step fails, the others
    /// still happen.
    pub fn emit_with_tables(
        &self,
        document: &Document,
        make_tables: impl FnOnce() -> Vec<Table>,
        wrong: WrongCount,
    ) -> Result<CommandStatus> {
        let mut outcomes = Vec::new();
        for path in &self.output {
            outcomes.push(save(document, path));
        }

        let screen = self.screen.stdout();
        if self.json {
            outcomes.push(print_with(|stdout| document.write_json(stdout)));
        } else {
            let mut text = pressure_diagnostics::render(document, screen);
            text += &tables::machine_code::render_listings(document, screen);
            text += &screen.tables(&make_tables());
            if !text.is_empty() {
                text.push('\n');
            }
            outcomes.push(print(&text));
        }

        let errors = problems::errors(document);
        let shown_count =
            if self.screen.wide || errors.len() <= MAX_ERRORS { errors.len() } else { SHOWN_OF_MANY_ERRORS };
        for error in &errors[..shown_count] {
            print_to_stderr(&format!("error: {error}"));
        }
        if shown_count < errors.len() {
            let count = errors.len() - shown_count;
            print_to_stderr(&format!(
                "error: {count} more errors; --wide prints them all, and -o FILE.json saves them"
            ));
        }
        let summary_is_seen = !self.json && screen::stdout_is_terminal();
        if wrong.count > 0 && !summary_is_seen {
            print_to_stderr(&format!("error: {}", wrong.message));
        }
        if !self.json {
            let summary = RunAnswer::of(document).into_lines().join("\n");
            outcomes.push(print(&screen.emphasis(&summary)));
        }

        saving::all(outcomes)?;
        Ok(if !errors.is_empty() {
            CommandStatus::Error
        } else if wrong.count > 0 {
            CommandStatus::Wrong
        } else {
            CommandStatus::Success
        })
    }
}

fn save(document: &Document, path: &Path) -> Result<()> {
    match OutputFormat::of(path)? {
        OutputFormat::Json => document.save(path),
        OutputFormat::Csv => tables::CSV.write(path, tables::csv_table(document).to_csv()),
        OutputFormat::Page => report::write(std::slice::from_ref(document), path),
        OutputFormat::Trace => match document {
            Document::Capture(record) => report::write_trace(record, path),
            _ => Err(no_timeline(path)),
        },
    }
}

fn no_timeline(path: &Path) -> Error {
    Error::Input(format!(
        "{}: only `capture` has a timeline; end the name in .json, .csv, .md or .html",
        path.display()
    ))
}

/// Writes to standard output. A reader that has stopped listening, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    print_with(|stdout| stdout.write_all(text.as_bytes()))
}

/// Does what [`print`] does, with whatever `write` writes.
fn print_with(write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> Result<()> {
    let mut stdout = anstream::stdout().lock();
    match write(&mut stdout).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::io(Path::new("standard output"))(error))
        }
        _ => Ok(()),
    }
}
