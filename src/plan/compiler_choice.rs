//! Which compiler a user's shader is to go through, for which Vulkan version, and whether it optimises.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Language;

/// What the keys `compiler`, `target_env` and `optimise` ask for. Whatever is `None` is left to vkarms.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CompilerChoice {
    pub compiler: Option<NamedCompiler>,
    pub target_env: Option<TargetEnv>,
    pub optimise: Option<bool>,
}

impl CompilerChoice {
    /// Whether the driver is to get optimised code, which it does unless the user says otherwise.
    pub fn optimises(&self) -> bool {
        self.optimise.unwrap_or(true)
    }

    /// This choice, with whatever it leaves open taken from `defaults`.
    pub fn or(self, defaults: &Self) -> Self {
        Self {
            compiler: self.compiler.or_else(|| defaults.compiler.clone()),
            target_env: self.target_env.or(defaults.target_env),
            optimise: self.optimise.or(defaults.optimise),
        }
    }

    /// A word for each thing that is asked for, as in `glslc-2023`, `vulkan1.2` and `unoptimised`.
    pub fn words(&self) -> Vec<String> {
        let mut words = Vec::new();
        words.extend(self.compiler.as_ref().map(|compiler| compiler.name.clone()));
        words.extend(self.target_env.map(|target_env| target_env.to_string()));
        if let Some(optimise) = self.optimise {
            words.push(if optimise { "optimised" } else { "unoptimised" }.into());
        }
        words
    }
}

/// A compiler that a user has named.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NamedCompiler {
    /// The name or path as the user wrote it, which results show.
    pub name: String,
    pub kind: CompilerKind,
    /// The program's file, if the user gave a path. Otherwise `name` is looked up on the `PATH`.
    pub path: Option<PathBuf>,
}

/// Which compiler a program is, and so which flags it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CompilerKind {
    /// The library inside vkarms, which is no program.
    Shaderc,
    Glslc,
    /// `glslang`, which used to be called `glslangValidator`.
    Glslang,
    Dxc,
    Slangc,
}

impl CompilerKind {
    /// The kind of a program, from the start of its file name: `old/glslc-2023.exe` is a glslc.
    pub fn of(program: &str) -> Option<Self> {
        if program == Self::Shaderc.name() {
            return Some(Self::Shaderc);
        }
        let file_name = Path::new(program).file_name()?.to_str()?.to_ascii_lowercase();
        [Self::Glslc, Self::Glslang, Self::Dxc, Self::Slangc]
            .into_iter()
            .find(|kind| file_name.starts_with(kind.name()))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Shaderc => "shaderc",
            Self::Glslc => "glslc",
            Self::Glslang => "glslang",
            Self::Dxc => "dxc",
            Self::Slangc => "slangc",
        }
    }

    pub fn reads(self, language: Language) -> bool {
        match self {
            Self::Shaderc | Self::Glslc | Self::Glslang => {
                matches!(language, Language::Glsl | Language::Hlsl)
            }
            Self::Dxc => language == Language::Hlsl,
            Self::Slangc => language == Language::Slang,
        }
    }
}

/// The version of Vulkan that a module is compiled for, which decides its version of SPIR-V.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TargetEnv {
    /// The 2 of Vulkan 1.2.
    pub minor: u32,
}

impl TargetEnv {
    /// The minor version of the newest SPIR-V that each version of Vulkan must accept, from Vulkan 1.0 on.
    const SPIRV_MINORS: [u32; 5] = [0, 3, 5, 6, 6];

    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::SPIRV_MINORS.len() as u32).map(|minor| Self { minor })
    }

    /// The 5 of SPIR-V 1.5, which is what Vulkan 1.2 takes.
    pub fn spirv_minor(self) -> u32 {
        Self::SPIRV_MINORS[self.minor as usize]
    }
}

/// Shows the version as compilers' flags spell it: `vulkan1.2`.
impl fmt::Display for TargetEnv {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "vulkan1.{}", self.minor)
    }
}

#[cfg(test)]
mod tests {
    use super::CompilerKind;

    #[test]
    fn a_program_is_known_by_the_start_of_its_file_name() {
        let kinds = ["glslc-2023", "sdk/bin/glslangValidator", "DXC.exe", "slangc", "shaderc"];
        let names = kinds.map(|program| CompilerKind::of(program).unwrap().name());
        assert_eq!(names, ["glslc", "glslang", "dxc", "slangc", "shaderc"]);
        for other in ["", "sh", "glslc/sh", "glslc/..", "bin/shaderc", "naga"] {
            assert_eq!(CompilerKind::of(other), None, "{other}");
        }
    }
}
