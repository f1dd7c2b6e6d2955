//! How a long-running command reports its progress to its caller, and learns that it should stop.

/// Receives progress from a long command, and can stop it. `()` ignores everything.
pub trait Progress: Sync {
    /// `done` of `total` pieces of work are finished, and `doing` is under way.
    fn advance(&self, _done: u64, _total: u64, _doing: &str) {}

    /// Something the user should know now, such as a download starting.
    fn notice(&self, _message: &str) {}

    /// Polled between pieces of work. Once true, the command returns what it has finished.
    fn cancelled(&self) -> bool {
        false
    }
}

impl Progress for () {}
