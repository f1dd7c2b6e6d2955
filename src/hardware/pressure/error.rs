//! The ways in which ACO's IR can fail to be understood.

/// What was not understood in ACO's IR. Each message follows words such as "cannot read the IR:", so "it" is the IR.
#[derive(Debug, thiserror::Error)]
pub enum AcoError {
    #[error("it is not from before scheduling")]
    WrongPass,
    #[error("it has the line `{text:.120}`, whose form is unknown")]
    UnknownSyntax { text: String },
    #[error("it has no block BB{block}")]
    MissingBlock { block: usize },
    #[error("it never defines %{value}")]
    UndefinedValue { value: usize },
    #[error("it has no code")]
    NoCode,
    #[error("it names a line, {line}, that it was not given")]
    UnknownSourceLine { line: u32 },
}
