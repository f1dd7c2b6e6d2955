//! How wide the two output streams are, and whether they take colour.

use std::io::IsTerminal;

use anstream::{AutoStream, ColorChoice};
use terminal_size::{Height, Width, terminal_size_of};

use crate::table::terminal::Screen;

/// For a terminal that does not know its size, such as a serial line.
const USUAL_COLUMNS: usize = 80;

#[derive(Default, clap::Args)]
pub struct ScreenArgs {
    /// Print every table, column and note, however wide
    #[arg(long)]
    pub wide: bool,
}

impl ScreenArgs {
    pub fn stdout(&self) -> Screen {
        let stream = std::io::stdout();
        let colour = AutoStream::choice(&stream) != ColorChoice::Never;
        Screen { columns: columns(stream.is_terminal(), terminal_size_of(stream)), colour, wide: self.wide }
    }
}

pub fn stderr() -> Screen {
    let stream = std::io::stderr();
    Screen { columns: columns(stream.is_terminal(), terminal_size_of(stream)), ..Screen::default() }
}

/// Whether a person sees standard output. If not, what they must not miss goes to standard error too.
pub fn is_watched() -> bool {
    std::io::stdout().is_terminal()
}

/// POSIX has `COLUMNS` override the terminal's own width.
fn columns(is_terminal: bool, size: Option<(Width, Height)>) -> Option<usize> {
    let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let own = size.map_or(USUAL_COLUMNS, |(Width(columns), _)| columns.into());
    asked.filter(|&columns| columns > 0).or(is_terminal.then_some(own))
}
