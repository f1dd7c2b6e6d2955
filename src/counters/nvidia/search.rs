//! Where the user's copy of CUPTI may be.

use std::path::{Path, PathBuf};

use crate::cuda_folders::{self, entries_starting};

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
    let in_python =
        std::iter::once_with(|| folders_under(cuda_folders::python_packages(), &IN_PYTHON)).flatten();
    let folders = folders_under(cuda_folders::toolkits(), &IN_TOOLKIT)
        .into_iter()
        .chain(in_python);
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

/// Each of `parts` under each root.
fn folders_under(roots: Vec<PathBuf>, parts: &[&str]) -> Vec<PathBuf> {
    roots.iter().flat_map(|root| parts.iter().map(|part| root.join(part))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_library_is_newer_than_the_driver() {
        assert_eq!(linux_names(13), ["libcupti.so.13", "libcupti.so.12"]);
        assert_eq!(linux_names(12), ["libcupti.so.12"]);
    }
}
