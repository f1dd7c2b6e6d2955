//! Which compiler makes a kernel's SPIR-V, and with which guards.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::plan::{KernelSource, Language};
use crate::results::GUARDS;
use crate::{Error, Result};

/// A compiler that makes SPIR-V.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Compiler {
    /// shaderc, for GLSL and HLSL.
    #[default]
    Shaderc,
    /// Chrome's WGSL compiler.
    Tint,
    /// wgpu's WGSL compiler.
    Naga,
}

impl Compiler {
    const ALL: [Self; 3] = [Self::Shaderc, Self::Tint, Self::Naga];

    fn name(self) -> &'static str {
        match self {
            Self::Shaderc => "shaderc",
            Self::Tint => "tint",
            Self::Naga => "naga",
        }
    }
}

/// The safety code that a WGSL compiler adds. A browser has all of it on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Guards {
    /// Clamps on indices.
    pub bounds: bool,
    /// Counters that end infinite loops.
    pub loops: bool,
    /// Zeroing of workgroup memory.
    pub zeroing: bool,
    /// Checks on integer division and remainder.
    pub division: bool,
}

impl Default for Guards {
    fn default() -> Self {
        Self { bounds: true, loops: true, zeroing: true, division: true }
    }
}

impl Guards {
    pub(crate) const NONE: Self = Self { bounds: false, loops: false, zeroing: false, division: false };

    /// These guards with the named one turned off, or `None` if no guard has that name.
    pub(crate) fn without(mut self, name: &str) -> Option<Self> {
        let index = GUARDS.iter().position(|known| *known == name)?;
        // These are in the order of their names in `GUARDS`.
        let switches = [&mut self.bounds, &mut self.loops, &mut self.zeroing, &mut self.division];
        *switches[index] = false;
        Some(self)
    }
}

/// A compiler and its options. As text it is the compiler's name and then any switches, as in
/// `tint`, `naga-no-bounds-no-loops`, `tint-unguarded` or `tint-clamped`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
#[non_exhaustive]
pub struct Toolchain {
    /// The compiler.
    pub compiler: Compiler,
    /// The safety code that the compiler adds to WGSL.
    pub guards: Guards,
    /// Whether Tint clamps indices into buffers too, as it does for a device without
    /// `robustBufferAccess2`.
    pub clamped: bool,
}

impl From<Compiler> for Toolchain {
    fn from(compiler: Compiler) -> Self {
        Self { compiler, ..Self::default() }
    }
}

impl Toolchain {
    /// The toolchains with which to build code that is checked for hazards, in order of preference. They add no clamps,
    /// which would hide a stray index. Hazards lie in the source, so naga replaces Tint wherever it can, since it needs
    /// no node.
    pub(crate) fn for_hazards(self) -> Vec<Self> {
        let guards = Guards { bounds: false, loops: false, zeroing: self.guards.zeroing, division: true };
        let unclamped = |compiler| Self { compiler, guards, clamped: false };
        match self.compiler {
            Compiler::Shaderc => vec![self],
            Compiler::Naga => vec![unclamped(Compiler::Naga)],
            Compiler::Tint => vec![unclamped(Compiler::Naga), unclamped(Compiler::Tint)],
        }
    }

    /// The toolchain that compiles `kernel` when this one is asked for. A user's file can only go through a compiler
    /// that reads its language.
    pub(crate) fn for_kernel(self, kernel: &KernelSource) -> Self {
        let KernelSource::File(source) = kernel else { return self };
        match (super::compile::language(source), self.compiler) {
            (Some(Language::Wgsl), Compiler::Shaderc) => Compiler::Naga.into(),
            (Some(Language::Wgsl), _) => self,
            _ => Self::default(),
        }
    }
}

impl fmt::Display for Toolchain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.compiler.name())?;
        if self.clamped {
            f.write_str("-clamped")?;
        }
        if self.guards == Guards::NONE {
            return f.write_str("-unguarded");
        }
        for name in GUARDS {
            let is_off = self.guards.without(name) == Some(self.guards);
            if is_off {
                write!(f, "-no-{name}")?;
            }
        }
        Ok(())
    }
}

impl std::str::FromStr for Toolchain {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_ascii_lowercase();
        let mut words = lower.split('-');
        let name = words.next().unwrap_or_default();
        let Some(compiler) = Compiler::ALL.into_iter().find(|compiler| compiler.name() == name) else {
            return Err(Error::Input(format!(
                "unknown compiler `{text}`; the compilers are shaderc, tint and naga"
            )));
        };

        let refuse = |why: &str| Error::Input(format!("compiler `{text}`: {why}"));
        let unknown_switch = || {
            refuse(
                "the switches are -no-bounds, -no-loops, -no-zeroing, -no-division, -unguarded and -clamped",
            )
        };
        let mut toolchain = Self::from(compiler);
        while let Some(word) = words.next() {
            if compiler == Compiler::Shaderc {
                return Err(refuse("shaderc adds no guards to switch"));
            }
            match word {
                "no" => {
                    let guard = words.next().ok_or_else(unknown_switch)?;
                    toolchain.guards = toolchain.guards.without(guard).ok_or_else(unknown_switch)?;
                }
                "unguarded" => toolchain.guards = Guards::NONE,
                "clamped" => toolchain.clamped = true,
                _ => return Err(unknown_switch()),
            }
        }

        if toolchain.clamped && (compiler != Compiler::Tint || !toolchain.guards.bounds) {
            return Err(refuse("-clamped is for tint with its bounds checks on"));
        }
        Ok(toolchain)
    }
}

impl From<Toolchain> for String {
    fn from(toolchain: Toolchain) -> Self {
        toolchain.to_string()
    }
}

impl TryFrom<String> for Toolchain {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_set_of_guards_has_a_spelling_that_reads_back() {
        for bits in 0..16 {
            let [bounds, loops, zeroing, division] = [1, 2, 4, 8].map(|bit| bits & bit != 0);
            let guards = Guards { bounds, loops, zeroing, division };
            for (compiler, clamped) in
                [(Compiler::Naga, false), (Compiler::Tint, false), (Compiler::Tint, bounds)]
            {
                let toolchain = Toolchain { compiler, guards, clamped };
                assert_eq!(toolchain.to_string().parse::<Toolchain>().unwrap(), toolchain);
            }
        }
        assert_eq!(
            "Naga-no-loops-no-bounds".parse::<Toolchain>().unwrap().to_string(),
            "naga-no-bounds-no-loops"
        );
    }

    #[test]
    fn a_switch_that_would_do_nothing_is_refused() {
        for wrong in [
            "",
            "dxc",
            "tint-",
            "tint-no",
            "tint-no-bound",
            "shaderc-no-loops",
            "naga-clamped",
            "tint-clamped-unguarded",
        ] {
            assert!(wrong.parse::<Toolchain>().is_err(), "{wrong}");
        }
    }
}
