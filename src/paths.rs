//! Normalising paths, and writing them into commands and file names.

use std::path::{Component, Path, PathBuf};

/// A path without `.` and `folder/..`, so that two spellings of it compare equal.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if tidied.file_name().is_some() && !tidied.is_symlink() => _ = tidied.pop(),
            other => tidied.push(other),
        }
    }
    tidied
}

/// Undoes a tool's making `path` absolute. If the user's own path, `given`, is relative and `path` lies in the working
/// folder, the result is relative too.
pub fn like(given: &Path, path: &Path) -> PathBuf {
    if given.is_relative()
        && let Ok(working_folder) = std::env::current_dir()
        && let Ok(relative) = path.strip_prefix(working_folder)
    {
        return relative.into();
    }
    path.into()
}

/// The absolute, [tidy] form of a path. Links are not followed.
pub fn absolute(path: &Path) -> PathBuf {
    tidy(&std::path::absolute(path).unwrap_or_else(|_| path.into()))
}

/// Writes a path so that a command cannot take it for a flag: `-a.comp` becomes `./-a.comp`.
pub fn as_argument(path: &Path) -> String {
    let text = path.display().to_string();
    if text.starts_with('-') { format!("./{text}") } else { text }
}

/// Like [`as_argument`], and quoted so that a printed command can be pasted into a shell.
pub fn as_quoted_argument(path: &Path) -> String {
    crate::files::quote(&as_argument(path))
}

/// Whether a file has this extension, in upper or lower case.
pub fn has_ending(path: &Path, ending: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending))
}

/// The deepest folder that holds every path.
pub fn common_folder(paths: &[PathBuf]) -> PathBuf {
    let folder_of = |path: &PathBuf| {
        if path.is_dir() { absolute(path) } else { absolute(path).with_file_name("") }
    };
    let common_start = |left: PathBuf, right: PathBuf| {
        let pairs = left.iter().zip(&right);
        pairs
            .take_while(|(ours, theirs)| ours == theirs)
            .map(|(part, _)| part)
            .collect()
    };
    paths.iter().map(folder_of).reduce(common_start).unwrap_or_default()
}

/// Escapes a name so that it is one component of a path on any system: `tiled:tile=8` becomes `tiled,tile=8`.
pub fn file_name(name: &str) -> String {
    let mut escaped = String::new();
    for (index, character) in name.char_indices() {
        let is_inner_dot = character == '.' && index > 0;
        if character == ' ' || character == ':' {
            escaped.push(',');
        } else if character.is_alphanumeric() || "-_=".contains(character) || is_inner_dot {
            escaped.push(character);
        } else {
            escaped += &format!("%{:02X}", u32::from(character));
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    #[test]
    fn saved_names_stay_inside_their_folder() {
        assert_eq!(["../a", "tiled:tile=8"].map(super::file_name), ["%2E.%2Fa", "tiled,tile=8"]);
    }
}
