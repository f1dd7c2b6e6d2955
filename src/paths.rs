//! The spellings of a path.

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

/// A path that a tool has made absolute, from the working folder again if `given` is and the file lies there.
pub fn like(given: &Path, path: &Path) -> PathBuf {
    let here = std::env::current_dir().ok().filter(|_| given.is_relative());
    here.and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path).into()
}

pub fn absolute(path: &Path) -> PathBuf {
    tidy(&std::path::absolute(path).unwrap_or_else(|_| path.into()))
}

/// A path as an argument of a command, which does not take it for a flag.
pub fn as_argument(path: &Path) -> String {
    let text = path.display().to_string();
    if text.starts_with('-') { format!("./{text}") } else { text }
}

/// The same, quoted so that a printed command can be pasted into a shell.
pub fn as_quoted_argument(path: &Path) -> String {
    crate::files::quote(&as_argument(path))
}

/// Whether a file's name ends so, in capitals or not.
pub fn has_ending(path: &Path, ending: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending))
}

/// The deepest folder that holds every path.
pub fn common_folder(paths: &[PathBuf]) -> PathBuf {
    let folder =
        |path: &PathBuf| if path.is_dir() { absolute(path) } else { absolute(path).with_file_name("") };
    let shared =
        |a: PathBuf, b: PathBuf| a.iter().zip(&b).take_while(|(a, b)| a == b).map(|(part, _)| part).collect();
    paths.iter().map(folder).reduce(shared).unwrap_or_default()
}

/// A name as one component of a path on any system.
pub fn file_name(name: &str) -> String {
    let spell = |(index, c): (usize, char)| match c {
        ' ' | ':' => ",".into(),
        c if c.is_alphanumeric() || "-_=".contains(c) || (c == '.' && index > 0) => c.to_string(),
        c => format!("%{:02X}", u32::from(c)),
    };
    name.char_indices().map(spell).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn saved_names_stay_inside_their_folder() {
        assert_eq!(["../a", "tiled:tile=8"].map(super::file_name), ["%2E.%2Fa", "tiled,tile=8"]);
    }
}
