//! The folders in which a user may have NVIDIA's tools: CUDA toolkits, and Python's packages.
//!
//! Every folder is absolute, so that nothing is run or loaded just because it lies in the current folder.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The variables that name a CUDA toolkit or a conda environment.
const TOOLKIT_VARIABLES: [&str; 3] = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"];

/// The folders that may be CUDA toolkits, in order: those that variables name, the one of `nvcc`, and those in which
/// NVIDIA's and the distributions' packages put one.
pub fn toolkits() -> Vec<PathBuf> {
    let mut roots: Vec<PathBuf> = TOOLKIT_VARIABLES
        .into_iter()
        .filter_map(std::env::var_os)
        .map(PathBuf::from)
        .collect();
    if let Ok(compiler) = which::which("nvcc") {
        roots.extend(compiler.ancestors().nth(2).map(PathBuf::from));
    }
    roots.extend(entries_starting(Path::new("/usr/local"), "cuda"));
    roots.push("/opt/cuda".into());
    only_absolute(roots)
}

/// The folders from which the Python on the PATH imports packages. There are none if there is no Python.
pub fn python_packages() -> Vec<PathBuf> {
    let ask = |name: &str| {
        let mut python = Command::new(which::which(name).ok()?);
        python
            .args(["-c", "import sys; print(*sys.path, sep='\\n')"])
            .stdin(Stdio::null());
        python.output().ok().filter(|output| output.status.success())
    };
    let Some(output) = ["python3", "python"].into_iter().find_map(ask) else { return Vec::new() };
    only_absolute(String::from_utf8_lossy(&output.stdout).lines().map(PathBuf::from).collect())
}

/// A folder's entries whose names start with `prefix`, the last by name first.
pub fn entries_starting(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let matching = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    let mut paths: Vec<PathBuf> = matching.map(|entry| entry.path()).collect();
    paths.sort();
    paths.reverse();
    paths
}

fn only_absolute(mut folders: Vec<PathBuf>) -> Vec<PathBuf> {
    folders.retain(|folder| folder.is_absolute());
    folders
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_current_folder_is_never_searched() {
        let root = std::env::temp_dir();
        assert_eq!(only_absolute(vec!["".into(), ".".into(), root.clone()]), [root]);
    }
}
