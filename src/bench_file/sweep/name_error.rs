//! The errors of naming a variant, as a user does for `--baseline` and `reference`.

use crate::suggestion::suggest;

/// Why text that a user typed does not name exactly one variant.
#[derive(Debug, thiserror::Error)]
pub enum VariantNameError {
    #[error("`{name}` is no arm; {}", suggest(name, known.iter().map(String::as_str)))]
    UnknownArm { name: String, known: Vec<String> },
    #[error("several arms have those parameters; name one, as in {example}")]
    AmbiguousArm { example: String },
    #[error("no arm has parameters; give an arm's name alone")]
    NoParameters,
    #[error("`{name}` is no parameter of that arm; {}", suggest(name, known.iter().map(String::as_str)))]
    UnknownParameter { name: String, known: Vec<String> },
    #[error("`{name}` has no value {given}; add it, as with -p {name}={},{given}", known.join(","))]
    UnknownValue { name: String, given: String, known: Vec<String> },
    #[error("`{text}` is no setting; write each as NAME=VALUE")]
    NotASetting { text: String },
    #[error("give it a value for `{}` too", names.join("`, `"))]
    MissingValues { names: Vec<String> },
}
