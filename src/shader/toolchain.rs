//! Which compiler makes a kernel's SPIR-V, and with which guards.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::plan::{KernelSource, Language};
use crate::results::GUARDS;
use crate::{Error, Result};

/// A maker of SPIR-V.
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

    /// The same with one guard off, if there is one of that name.
    pub(crate) fn without(mut self, name: &str) -> Option<Self> {
        let switches = [&mut self.bounds, &mut self.loops, &mut self.zeroing, &mut self.division];
        *switches.into_iter().zip(GUARDS).find(|(_, known)| *known == name)?.0 = false;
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
    /// What it adds to WGSL.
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
    /// What builds the code that is checked for hazards, in order of choice. It has no clamps, which would hide a stray
    /// index. Hazards lie in the source, so naga stands in for Tint wherever it can, since it needs no node.
    pub(crate) fn for_hazards(self) -> Vec<Self> {
        let guards = Guards { bounds: false, loops: false, zeroing: self.guards.zeroing, division: true };
        let unclamped = |compiler| Self { compiler, guards, clamped: false };
        match self.compiler {
            Compiler::Shaderc => vec![self],
            Compiler::Naga => vec![unclamped(Compiler::Naga)],
            Compiler::Tint => vec![unclamped(Compiler::Naga), unclamped(Compiler::Tint)],
        }
    }

    /// What compiles `kernel` when this toolchain is asked for. A user's file can only go through
    /// a compiler that reads its language.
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
        let mut off = GUARDS.into_iter().filter(|name| self.guards.without(name) == Some(self.guards));
        off.try_for_each(|name| write!(f, "-no-{name}"))
    }
}

impl std::str::FromStr for Toolchain {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_ascii_lowercase();
        let mut words = lower.split('-');
        let name = words.next().unwrap_or_default();
        let compiler =
            Compiler::ALL
                .into_iter()
                .find(|compiler| compiler.name() == name)
                .ok_or_else(|| {
                    Error::Input(format!(
                        "unknown compiler `{text}`; the compilers are shaderc, tint and naga"
                    ))
                })?;
        let wrong = |why: &str| Error::Input(format!("compiler `{text}`: {why}"));
        let unknown = || {
            wrong(
                "the switches are -no-bounds, -no-loops, -no-zeroing, -no-division, -unguarded and -clamped",
            )
        };
        let mut toolchain = Self::from(compiler);
        while let Some(word) = words.next() {
            match word {
                _ if compiler == Compiler::Shaderc => return Err(wrong("shaderc adds no guards to switch")),
                "no" => {
                    toolchain.guards = words
                        .next()
                        .and_then(|name| toolchain.guards.without(name))
                        .ok_or_else(unknown)?;
                }
                "unguarded" => toolchain.guards = Guards::NONE,
                "clamped" => toolchain.clamped = true,
                _ => return Err(unknown()),
            }
        }
        if toolchain.clamped && (compiler != Compiler::Tint || !toolchain.guards.bounds) {
            return Err(wrong("-clamped is for tint with its bounds checks on"));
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
