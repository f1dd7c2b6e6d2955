//! Where the user's copy of CUPTI may be.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The variable that names CUPTI's library, or its folder.
pub const VARIABLE: &str = "VKARMS_CUPTI";
/// The first major version of CUDA whose CUPTI can sample counters.
const OLDEST_MAJOR: u32 = 12;

/// Where a CUDA toolkit or a conda environment keeps CUPTI.
const IN_TOOLKIT: [&str; 4] = ["extras/CUPTI/lib64", "lib64", "lib", "bin"];
/// Where pip's `nvidia-cuda-cupti` for CUDA 13, the one for CUDA 12, and PyTorch for Windows keep it.
const IN_PYTHON: [&str; 5] = [
    "nvidia/cu13/lib",
    "nvidia/cu13/bin/x86_64",
    "nvidia/cuda_cupti/lib",
    "nvidia/cuda_cupti/bin",
    "torch/lib",
];

/// The libraries to try, in order, for a driver of this major version of CUDA. A bare name is for the system's loader
/// to find. Python is asked for its folders only if the iterator gets that far.
pub fn candidates(driver_major: u32) -> impl Iterator<Item = PathBuf> {
    let in_python = std::iter::once_with(python_folders).flatten();
    let folders = toolkit_folders().into_iter().chain(in_python);
    let in_folders = folders.flat_map(move |folder| libraries_in(&folder, driver_major));
    linux_names(driver_major).into_iter().map(PathBuf::from).chain(in_folders)
}

/// The names of the libraries that a driver can run, the newest first.
fn linux_names(driver_major: u32) -> Vec<String> {
    (OLDEST_MAJOR..=driver_major)
        .rev()
        .map(|major| format!("libcupti.so.{major}"))
        .collect()
}

/// The CUPTI libraries in one folder, the newest first.
pub fn libraries_in(folder: &Path, driver_major: u32) -> Vec<PathBuf> {
    if cfg!(windows) {
        return entries_starting(folder, "cupti64_");
    }
    let paths = linux_names(driver_major).into_iter().map(|name| folder.join(name));
    paths.filter(|path| path.is_file()).collect()
}

/// A folder's entries whose names start with `prefix`, the last by name first.
fn entries_starting(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let matching = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    let mut paths: Vec<PathBuf> = matching.map(|entry| entry.path()).collect();
    paths.sort();
    paths.reverse();
    paths
}

fn toolkit_folders() -> Vec<PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(std::env::var_os);
    let mut roots: Vec<PathBuf> = named.map(PathBuf::from).collect();
    if let Ok(compiler) = which::which("nvcc") {
        roots.extend(compiler.ancestors().nth(2).map(PathBuf::from));
    }
    roots.extend(entries_starting(Path::new("/usr/local"), "cuda"));
    roots.push("/opt/cuda".into());
    folders_under(roots, &IN_TOOLKIT)
}

/// The folders in which the Python on the PATH may have CUPTI.
fn python_folders() -> Vec<PathBuf> {
    let ask = |name: &str| {
        let mut python = Command::new(which::which(name).ok()?);
        python
            .args(["-c", "import sys; print(*sys.path, sep='\\n')"])
            .stdin(Stdio::null());
        python.output().ok().filter(|output| output.status.success())
    };
    let Some(output) = ["python3", "python"].into_iter().find_map(ask) else { return Vec::new() };
    let roots = String::from_utf8_lossy(&output.stdout).lines().map(PathBuf::from).collect();
    folders_under(roots, &IN_PYTHON)
}

/// Each of `parts` under each root. A relative root is left out, so that no library is loaded just because it lies in
/// the current folder.
fn folders_under(roots: Vec<PathBuf>, parts: &[&str]) -> Vec<PathBuf> {
    let absolute = roots.iter().filter(|root| root.is_absolute());
    absolute.flat_map(|root| parts.iter().map(|part| root.join(part))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_current_folder_is_never_searched() {
        let root = std::env::temp_dir();
        assert_eq!(folders_under(vec!["".into(), ".".into(), root.clone()], &["lib"]), [root.join("lib")]);
    }

    #[test]
    fn no_library_is_newer_than_the_driver() {
        assert_eq!(linux_names(13), ["libcupti.so.13", "libcupti.so.12"]);
        assert_eq!(linux_names(12), ["libcupti.so.12"]);
    }
}
