//! Tells the builds of compilers apart. A compiler's libraries can be upgraded without it, so they count too.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};

use crate::shader::build_id;
use crate::shader::compile::CompilerProgram;

/// What the file names of the libraries of shader compilers contain, in lower case.
const LIBRARY_WORDS: [&str; 4] = ["shaderc", "slang", "spirv", "dxcompiler"];

/// The builds of this program, which holds naga, and of the shader libraries that it has loaded.
pub fn built_in() -> Option<&'static [String]> {
    static BUILDS: LazyLock<Option<Vec<String>>> = LazyLock::new(|| {
        let mappings = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
        let libraries = mappings
            .lines()
            .filter_map(|line| Some(PathBuf::from(&line[line.find('/')?..])));
        builds_of(&std::env::current_exe().ok()?, libraries)
    });
    BUILDS.as_deref()
}

/// A program's version, and the builds of its file and of its shader libraries. A process looks these up once.
pub fn of_program(program: &CompilerProgram) -> Option<Vec<String>> {
    static KNOWN: LazyLock<Mutex<HashMap<PathBuf, Option<Vec<String>>>>> = LazyLock::new(Mutex::default);

    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let builds = known.entry(program.path.clone()).or_insert_with(|| {
        let libraries = linked_libraries(program).into_iter().chain(neighbours(&program.path));
        let mut builds = builds_of(&program.path, libraries)?;
        builds.push(program.version());
        Some(builds)
    });
    builds.clone()
}

/// The builds of a program, and of those of `files` that are libraries of shader compilers.
fn builds_of(program: &Path, files: impl Iterator<Item = PathBuf>) -> Option<Vec<String>> {
    let is_shader_library = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let is_library = [".so", ".dll", ".dylib"].iter().any(|ending| name.contains(ending));
        is_library && LIBRARY_WORDS.iter().any(|word| name.contains(word)) && path.is_file()
    };
    let libraries: BTreeSet<PathBuf> = files.filter(is_shader_library).collect();

    let mut builds = BTreeSet::from([build_id::of_file(program)?]);
    for library in libraries {
        builds.insert(build_id::of_file(&library)?);
    }
    Some(builds.into_iter().collect())
}

/// The libraries that a program links, as glibc's dynamic linker lists them. Any other system runs the program, which
/// then only prints its version.
fn linked_libraries(program: &CompilerProgram) -> Vec<PathBuf> {
    let mut command = Command::new(&program.path);
    command
        .arg(program.version_flag())
        .env("LD_TRACE_LOADED_OBJECTS", "1")
        .stdin(Stdio::null());
    let listing = command.output().map(|output| output.stdout).unwrap_or_default();

    // A line reads `libglslang.so.16 => /usr/lib/libglslang.so.16 (0x7f…)`.
    let path_in = |line: &str| {
        let (_, found) = line.split_once(" => ")?;
        let (path, _) = found.rsplit_once(" (")?;
        Some(PathBuf::from(path))
    };
    String::from_utf8_lossy(&listing).lines().filter_map(path_in).collect()
}

/// The files beside a program and in the `lib` next to its folder, from where dxc and slangc load libraries as they run.
fn neighbours(program: &Path) -> Vec<PathBuf> {
    let Ok(real_path) = program.canonicalize() else { return Vec::new() };
    let folder = real_path.with_file_name("");
    let mut files = Vec::new();
    for folder in [folder.with_file_name("lib"), folder] {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        files.extend(entries.map(|entry| entry.path()));
    }
    files
}
