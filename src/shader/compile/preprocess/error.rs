//! What the WGSL preprocessor can find wrong with a line.

use super::DEPTH_LIMIT;
use crate::shader::compile::TEXT_LIMIT;
use crate::shader::compile::undefined_macros::how_to_define;
use crate::{Error, files};

/// The end of each message about something that only a fuller preprocessor has.
const UNSUPPORTED: &str =
    "is beyond the built-in WGSL preprocessor; expand the file with your own tool (`--preprocess CMD`)";

/// Why a line cannot be preprocessed. The caller adds the file and the line's number.
#[derive(Debug, thiserror::Error)]
pub enum PreprocessError {
    #[error("#define needs a name; write #define NAME VALUE")]
    DefineWithoutName,
    #[error("a macro with arguments {UNSUPPORTED}")]
    MacroWithArguments,
    #[error("`#{directive}` {UNSUPPORTED}")]
    UnknownDirective { directive: String },
    #[error("the condition `{condition}` {UNSUPPORTED}")]
    UnsupportedCondition { condition: String },
    /// The shader's own `#error`.
    #[error("#error {message}")]
    ErrorDirective { message: String },
    #[error("this #if has no #endif")]
    MissingEndif,
    #[error("#{directive} has no #if")]
    MissingIf { directive: String },
    #[error("#{directive} follows an #else; the #else must be the last branch")]
    BranchAfterElse { directive: String },
    #[error("#{directive} takes one name; for more, write #if defined(A) && defined(B)")]
    NotOneName { directive: String },
    #[error("imports nest more than {DEPTH_LIMIT} deep; import more of the files from the shader itself")]
    ImportsTooDeep,
    #[error("a file that is imported whole cannot import items; give it a #define_import_path")]
    ItemImport,
    /// An imported file could not be found or read.
    #[error("{0}")]
    Import(Error),
    #[error("`{name}` has no value; {}", how_to_define(name))]
    MissingValue { name: String },
    #[error("definitions nest more than {DEPTH_LIMIT} deep; define fewer names in terms of others")]
    DefinitionsTooDeep,
    #[error("it expands past the limit of {} MiB; look for definitions that each repeat another", TEXT_LIMIT / files::MIB)]
    TooLong,
}
