//! Finds and runs `nvdisasm`, NVIDIA's disassembler. vkarms ships no copy of it.

use std::env::consts::EXE_SUFFIX;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::OnceLock;

use crate::{Error, cuda_folders, saving};

/// The variable that names the program, and ends the search for it.
const VARIABLE: &str = "VKARMS_NVDISASM";

/// Why there is no listing.
#[derive(Debug, thiserror::Error)]
pub enum DisassemblerError {
    #[error("listing NVIDIA's machine code takes nvdisasm; run `pip install nvidia-cuda-nvdisasm`")]
    NotInstalled,
    #[error("{VARIABLE} names {}, which is no program; correct it or unset it", .0.display())]
    WrongVariable(PathBuf),
    #[error("cannot run nvdisasm: {0}")]
    NotRun(#[from] Error),
    #[error(
        "{} cannot list this GPU's code ({status}): {message}; get a newer one with `pip install --upgrade \
         nvidia-cuda-nvdisasm`, and name it in {VARIABLE}",
        program.display()
    )]
    Refused { program: PathBuf, status: ExitStatus, message: String },
}

/// Lists the instructions of a program that NVIDIA's driver compiled. The program's header tells `nvdisasm` the GPU.
pub fn disassemble(nvidia_program: &[u8]) -> Result<String, DisassemblerError> {
    let program = find(std::env::var_os(VARIABLE))?;
    let folder = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
    let input = folder.path().join("program.nvuc");
    saving::create(&input, nvidia_program)?;

    let mut command = Command::new(&program);
    command.arg("--print-code").arg(&input).stdin(Stdio::null());
    let output = command.output().map_err(Error::io(&program))?;
    if !output.status.success() {
        let errors = String::from_utf8_lossy(&output.stderr);
        let words: Vec<&str> = errors.lines().next().unwrap_or_default().split_whitespace().collect();
        return Err(DisassemblerError::Refused { program, status: output.status, message: words.join(" ") });
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The program that the user has `named`, or else the first that is installed.
fn find(named: Option<OsString>) -> Result<PathBuf, DisassemblerError> {
    // The search may start Python, so it is made only once.
    static INSTALLED: OnceLock<Option<PathBuf>> = OnceLock::new();
    match named.filter(|name| !name.is_empty()) {
        Some(name) => which::which(&name).map_err(|_| DisassemblerError::WrongVariable(name.into())),
        None => INSTALLED.get_or_init(search).clone().ok_or(DisassemblerError::NotInstalled),
    }
}

/// Looks on the PATH, then in CUDA toolkits, and then among Python's packages.
fn search() -> Option<PathBuf> {
    which::which("nvdisasm")
        .ok()
        .or_else(|| cuda_folders::toolkits().iter().find_map(|toolkit| in_toolkit(toolkit)))
        .or_else(|| cuda_folders::python_packages().iter().find_map(|folder| in_wheel(folder)))
}

fn in_toolkit(toolkit: &Path) -> Option<PathBuf> {
    let program = toolkit.join("bin").join(format!("nvdisasm{EXE_SUFFIX}"));
    program.is_file().then_some(program)
}

/// Looks in a folder of Python's packages. NVIDIA's wheels lay out a toolkit there, such as `nvidia/cu13`.
fn in_wheel(packages: &Path) -> Option<PathBuf> {
    let toolkits = std::fs::read_dir(packages.join("nvidia")).ok()?;
    toolkits.flatten().filter_map(|toolkit| in_toolkit(&toolkit.path())).max()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_found_where_its_wheel_puts_it() {
        let pinned = PathBuf::from(std::env::var_os(VARIABLE).expect("tools/test names the program"));
        // The program is at PACKAGES/nvidia/cu13/bin/nvdisasm.
        let packages = pinned.ancestors().nth(4).unwrap();
        assert_eq!(in_wheel(packages), Some(pinned.clone()));
        assert_eq!(in_wheel(&packages.join("nvidia")), None);
    }

    #[test]
    fn a_wrong_variable_is_not_passed_over() {
        let message = find(Some("/no/such/nvdisasm".into())).unwrap_err().to_string();
        assert!(message.starts_with("VKARMS_NVDISASM names /no/such/nvdisasm"), "{message}");
    }

    #[test]
    fn what_it_says_of_a_bad_program_is_passed_on() {
        let message = disassemble(b"no machine code at all").unwrap_err().to_string();
        assert!(message.contains("cannot list this GPU's code") && message.contains("fatal"), "{message}");
    }
}
