//! Loads CUPTI, calls it, and puts its errors into words.

use std::ffi::{CString, c_char};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use libloading::Library;

use super::calls::{CallParameters, Enable, Header, Names};
use super::search::{self, VARIABLE};
use crate::{Error, Result};

/// The libraries that CUPTI loads by name. pip puts them beside it, where the system's loader does not look.
const HELPERS: [&str; 2] = ["nvperf_host", "nvperf_target"];

/// The user's copy of CUPTI. It hooks itself into the CUDA driver, so it is never unloaded.
pub struct Cupti {
    library: ManuallyDrop<Library>,
    path: PathBuf,
    /// The pip package that suits the driver.
    package: &'static str,
}

impl Cupti {
    /// Loads the copy that the user named, or else the first that can sample counters.
    pub fn find(driver_major: u32) -> Result<Self> {
        let package = if driver_major > 12 { "nvidia-cuda-cupti" } else { "nvidia-cuda-cupti-cu12" };
        if let Some(named) = std::env::var_os(VARIABLE).filter(|named| !named.is_empty()) {
            let named = crate::paths::absolute(Path::new(&named));
            let path = search::libraries_in(&named, driver_major).into_iter().next().unwrap_or(named);
            return Self::load(&path, package).map_err(|error| {
                Error::Unsupported(format!(
                    "{VARIABLE} does not name a CUPTI of CUDA 12.6 or later ({error}); correct it, or unset it"
                ))
            });
        }

        let found = search::candidates(driver_major).find_map(|path| Self::load(&path, package).ok());
        found.ok_or_else(|| {
            Error::Unsupported(format!(
                "counters need NVIDIA's CUPTI library, of CUDA 12.6 or later; run `pip install -U {package}`, or \
                 name your copy in {VARIABLE}"
            ))
        })
    }

    fn load(path: &Path, package: &'static str) -> Result<Self, libloading::Error> {
        // SAFETY: the library is taken to be CUPTI, by its name or on the user's word. The symbol is not called.
        let library = unsafe {
            let library = Library::new(path)?;
            library.get::<*const ()>(Enable::FUNCTION.as_bytes())?;
            library
        };
        if path.is_absolute() {
            for helper in HELPERS {
                // SAFETY: the library is part of CUPTI. If it is not there, CUPTI looks for it elsewhere.
                std::mem::forget(unsafe {
                    Library::new(path.with_file_name(libloading::library_filename(helper)))
                });
            }
        }
        Ok(Self { library: ManuallyDrop::new(library), path: path.into(), package })
    }

    /// Calls the function that takes these parameters, and returns them with its outputs filled in.
    ///
    /// # Safety
    /// Each handle must be alive, and each pointer must be valid for what the function reads or writes there.
    pub unsafe fn call<T: CallParameters>(&self, parameters: T) -> Result<T> {
        let bytes = std::mem::offset_of!(Header<T>, parameters) + T::BYTES;
        let mut whole = Header { bytes, private: std::ptr::null_mut(), parameters };
        // SAFETY: every such function has this type, and the rest is the caller's promise.
        let code = unsafe {
            match self
                .library
                .get::<unsafe extern "system" fn(*mut Header<T>) -> u32>(T::FUNCTION.as_bytes())
            {
                Ok(function) => function(&mut whole),
                Err(_) => return Err(self.outdated(&format!("lacks {}", T::FUNCTION))),
            }
        };
        if code == 0 { Ok(whole.parameters) } else { Err(self.explain(T::FUNCTION, code)) }
    }

    /// The error for something that a newer CUPTI may mend. `problem` is what this one does.
    pub fn outdated(&self, problem: &str) -> Error {
        Error::Unsupported(format!(
            "{} {problem}; get a newer CUPTI, as with `pip install -U {}`, and name it in {VARIABLE}",
            self.path.display(),
            self.package
        ))
    }

    /// The error for a `CUptiResult`. The numbers are those of `cupti_result.h`.
    fn explain(&self, function: &str, code: u32) -> Error {
        let text = match code {
            35 if cfg!(windows) => {
                "NVIDIA's driver keeps its counters for administrators; allow them to all users under Developer in \
                 NVIDIA's control panel"
            }
            35 => {
                "NVIDIA's driver keeps its counters for administrators; run as root with CAP_SYS_ADMIN, or load the \
                 module nvidia with NVreg_RestrictProfilingToAdminUsers=0"
            }
            26 | 39 => {
                "another program is using the GPU's counters; stop that profiler or monitor, such as DCGM"
            }
            33 | 40 => "this virtual GPU hides its counters; have its host turn profiling on",
            41 => "confidential computing hides the GPU's counters; use a GPU that has it off",
            42 => "NVIDIA's mining cards have no counters",
            43 => "a MIG instance has no counters to sample; use a whole GPU",
            44 => "GPUs that are linked by SLI have no counters to sample; turn SLI off",
            45 => "this driver has no counters under WSL; run vkarms on Windows or Linux itself",
            27 => "CUPTI cannot sample this GPU's counters; that takes a Turing chip or a later one",
            46 => return self.outdated("does not know this chip"),
            _ => {
                return Error::Unsupported(format!(
                    "{function} of {} failed with error {code}; see whether another profiler is running, or a sandbox \
                     hides the counters, or name a CUPTI that matches the driver in {VARIABLE}",
                    self.path.display()
                ));
            }
        };
        Error::Unsupported(text.into())
    }
}

/// The names of metrics, as the array of C strings that CUPTI takes.
pub struct MetricNames {
    pointers: Vec<*const c_char>,
    /// What `pointers` point into.
    _names: Vec<CString>,
}

impl MetricNames {
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let names: Vec<CString> =
            names.into_iter().map(|name| CString::new(name).unwrap_or_default()).collect();
        Self { pointers: names.iter().map(|name| name.as_ptr()).collect(), _names: names }
    }

    pub fn as_ptr(&self) -> Names {
        self.pointers.as_ptr()
    }

    pub fn count(&self) -> usize {
        self.pointers.len()
    }
}
