//! Finds how wide standard output and standard error are, and whether they take colour.

use std::io::IsTerminal;

use anstream::{AutoStream, ColorChoice};
use terminal_size::{Height, Width, terminal_size_of};

use crate::table::terminal::Screen;

/// The width of a terminal that does not know its size, such as a serial line.
const DEFAULT_COLUMNS: usize = 80;

#[derive(Default, clap::Args)]
pub struct ScreenArgs {
    /// Print every table, column and note, even if that is wider than the terminal
    #[arg(long)]
    pub wide: bool,
}

impl ScreenArgs {
    /// The properties of standard output.
    pub fn stdout(&self) -> Screen {
        let stream = std::io::stdout();
        let colour = AutoStream::choice(&stream) != ColorChoice::Never;
        Screen { columns: columns(stream.is_terminal(), terminal_size_of(stream)), colour, wide: self.wide }
    }
}

/// The properties of standard error, which never gets colour.
pub fn stderr() -> Screen {
    let stream = std::io::stderr();
    Screen { columns: columns(stream.is_terminal(), terminal_size_of(stream)), ..Screen::default() }
}

/// Whether a person sees standard output. If not, what they must not miss goes to standard error too.
pub fn stdout_is_terminal() -> bool {
    std::io::stdout().is_terminal()
}

/// The width at which a stream wraps, if any. As POSIX specifies, `COLUMNS` overrides the terminal's own width.
fn columns(is_terminal: bool, size: Option<(Width, Height)>) -> Option<usize> {
    let requested: Option<usize> = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    if let Some(columns @ 1..) = requested {
        Some(columns)
    } else if is_terminal {
        Some(size.map_or(DEFAULT_COLUMNS, |(Width(columns), _)| columns.into()))
    } else {
        None
    }
}
