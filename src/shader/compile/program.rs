//! Finds and runs the compilers that are programs of their own: glslc, glslang, dxc and slangc.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};

use super::{Spirv, compile_error, read_spirv};
use crate::plan::{CompilerKind, Language, NamedCompiler, ShaderFile};
use crate::shader::build_id;
use crate::{Error, Result};

/// The most characters of a program's version that are kept.
const VERSION_LIMIT: usize = 300;

/// The version of each program that has been asked for it, by the program's path and build.
static VERSIONS: LazyLock<Mutex<HashMap<(PathBuf, String), String>>> = LazyLock::new(Mutex::default);

/// A compiler's program that has been found on this machine.
pub struct CompilerProgram {
    pub kind: CompilerKind,
    pub path: PathBuf,
    /// What results call it.
    name: String,
}

impl CompilerProgram {
    /// The program that compiles a file in this language: the one that the user named, or else the language's usual
    /// one. It is `None` where the built-in shaderc does the work.
    pub fn for_file(file: &ShaderFile, language: Language) -> Result<Option<Self>> {
        let found = match (&file.compiler_choice.compiler, language) {
            (Some(named), _) => Self::named(named, language),
            (None, Language::Hlsl) => Ok(Self::on_path(CompilerKind::Dxc)),
            (None, Language::Slang) => Self::on_path(CompilerKind::Slangc).map(Some).ok_or_else(|| {
                Error::Unsupported("Slang needs slangc on PATH; it comes with the Vulkan SDK".into())
            }),
            (None, _) => Ok(None),
        };
        found.map_err(|error| error.about(file.path.display()))
    }

    fn on_path(kind: CompilerKind) -> Option<Self> {
        Some(Self { kind, path: which::which(kind.name()).ok()?, name: kind.name().into() })
    }

    fn named(NamedCompiler { name, kind, path }: &NamedCompiler, language: Language) -> Result<Option<Self>> {
        if !kind.reads(language) {
            let language = language.prose_name();
            return Err(Error::Input(format!(
                "it is {language}, which `{name}` is not run on; name another `compiler`, or give its `language`"
            )));
        }
        if *kind == CompilerKind::Shaderc {
            return Ok(None);
        }

        let found = match path {
            Some(path) => which::which(Path::new(".").join(path)).map_err(|_| {
                format!("its compiler {} is no program; check the path in `compiler`", path.display())
            }),
            None => which::which(name).map_err(|_| {
                format!("its compiler `{name}` is not on the PATH; install it, or change `compiler`")
            }),
        };
        Ok(Some(Self { kind: *kind, path: found.map_err(Error::Input)?, name: name.clone() }))
    }

    /// The flag with which the program prints its version.
    pub fn version_flag(&self) -> &'static str {
        if self.kind == CompilerKind::Slangc { "-version" } else { "--version" }
    }

    /// What the program says of its own version, on one line.
    pub fn version(&self) -> String {
        let build = build_id::of_file(&self.path).unwrap_or_default();
        let mut versions = VERSIONS.lock().unwrap_or_else(PoisonError::into_inner);
        let version = versions.entry((self.path.clone(), build)).or_insert_with(|| {
            let output = Command::new(&self.path).arg(self.version_flag()).stdin(Stdio::null()).output();
            let output = output.ok().filter(|output| output.status.success());
            let version = output.and_then(|output| version_in(&printed(&output), self.kind));
            version.unwrap_or_else(|| "(unknown version)".into())
        });
        version.clone()
    }

    /// Compiles a file. `flags` are separated by spaces, and are recorded as the module's options. The arguments in
    /// `entry` choose the entry point.
    pub fn compile(&self, flags: &str, entry: &[String], file: &ShaderFile) -> Result<Spirv> {
        let folder = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
        let output_path = folder.path().join("out.spv");
        let mut command = Command::new(&self.path);
        command.args(flags.split(' ')).args(entry).stdin(Stdio::null());
        command
            .arg(if self.kind == CompilerKind::Dxc { "-Fo" } else { "-o" })
            .arg(&output_path);
        command.args(file.defines.iter().map(|(name, value)| format!("-D{name}={value}")));
        // The leading `./` keeps a name from being read as a flag.
        for include_folder in &file.includes {
            command.arg(format!("-I{}", Path::new(".").join(include_folder).display()));
        }
        command.arg(Path::new(".").join(&file.path));

        let failed = |why: String| {
            Error::Environment(format!("{}: its compiler {} {why}", file.path.display(), self.path.display()))
        };
        let output = command.output().map_err(|error| failed(format!("did not start: {error}")))?;
        if output.status.code().is_none() {
            let status = output.status;
            return Err(failed(format!("crashed ({status}); try `optimise = false`, or another `compiler`")));
        }
        if !output.status.success() {
            let message = printed(&output);
            if message.trim().is_empty() {
                return Err(failed(format!(
                    "failed ({}) and printed nothing; try it by hand",
                    output.status
                )));
            }
            return Err(compile_error(&file.path, &message, None));
        }

        let Ok(spirv) = read_spirv(&output_path) else {
            return Err(failed(format!("wrote no SPIR-V; check that it takes {}'s flags", self.kind.name())));
        };
        let options = format!("{} {} {flags}", self.kind.name(), self.version());
        Ok(Spirv { compiler: self.name.clone(), options, ..spirv })
    }
}

/// All that a program printed. glslang prints its errors to standard output, and slangc its version to standard error.
fn printed(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into()
}

/// Picks the version out of what a program printed when it was asked for that.
fn version_in(printed: &str, kind: CompilerKind) -> Option<String> {
    // glslc gives a line each to shaderc, SPIRV-Tools and glslang. The others go on to list what they support.
    let line_count = if kind == CompilerKind::Glslc { 3 } else { 1 };
    let lines = printed.trim().lines().take(line_count).map(str::trim);
    let lines: Vec<&str> = lines.take_while(|line| !line.is_empty()).collect();
    // In a module's options, the version ends at the first ` -` or `, `.
    let version = lines.join("; ").replace(" - ", " ").replace(", ", "; ");
    let version = version.trim_start_matches("Glslang Version: ");
    let version: String = version
        .chars()
        .filter(|character| !character.is_control())
        .take(VERSION_LIMIT)
        .collect();
    if version.is_empty() { None } else { Some(version) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_one_line_without_what_the_program_supports() {
        let glslc = "shaderc 2023.2-1\nspirv-tools 2023.1-2\nglslang 12.0.0-2\n\nTarget: SPIR-V 1.0\n";
        let glslang = "Glslang Version: 11:13.1.1\r\nESSL Version: OpenGL ES GLSL 3.20\r\n";
        for (printed, kind, wanted) in [
            (glslc, CompilerKind::Glslc, Some("shaderc 2023.2-1; spirv-tools 2023.1-2; glslang 12.0.0-2")),
            ("shaderc v2026.3\n\nTarget: SPIR-V 1.0\n", CompilerKind::Glslc, Some("shaderc v2026.3")),
            (glslang, CompilerKind::Glslang, Some("11:13.1.1")),
            ("dxcompiler.dll: 1.7 - 1.7.2308.7", CompilerKind::Dxc, Some("dxcompiler.dll: 1.7 1.7.2308.7")),
            (" \n", CompilerKind::Slangc, None),
        ] {
            assert_eq!(version_in(printed, kind).as_deref(), wanted);
        }
    }
}
