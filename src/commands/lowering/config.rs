//! The configurations in which `lowering` builds each kernel.

use super::remedies::REMEDIES;
use crate::results::{Counts, GUARDS};
use crate::shader::{Compiler, Guards, Toolchain};

/// One way to build a kernel: a compiler with its switches, and perhaps a change to the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BuildConfig {
    pub toolchain: Toolchain,
    pub change: Option<SourceChange>,
}

/// A change that is made to the WGSL before it is compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceChange {
    /// The remedy with this index in [`REMEDIES`].
    Remedy(usize),
    /// All the remedies that helped, as `--patch` writes them.
    Patch,
}

impl BuildConfig {
    /// A compiler as it comes, with no switch and no change to the source.
    pub fn plain(compiler: Compiler) -> Self {
        Self::unchanged(compiler.into())
    }

    fn unchanged(toolchain: Toolchain) -> Self {
        Self { toolchain, change: None }
    }

    /// Plain Tint, after a change to the source.
    pub fn tint_after(change: SourceChange) -> Self {
        Self { toolchain: Compiler::Tint.into(), change: Some(change) }
    }

    /// Every configuration but the patch, in the record's order: the plain compilers, Tint and naga with each guard off
    /// and with all off, Tint with clamps on buffers too, and Tint after each remedy.
    pub fn all() -> Vec<Self> {
        let mut configs = Vec::from([Compiler::Shaderc, Compiler::Tint, Compiler::Naga].map(Self::plain));
        for compiler in [Compiler::Tint, Compiler::Naga] {
            let each_off = GUARDS.into_iter().filter_map(|name| Guards::default().without(name));
            for guards in each_off.chain([Guards::NONE]) {
                configs.push(Self::unchanged(Toolchain { guards, ..compiler.into() }));
            }
        }
        configs.push(Self::unchanged(Toolchain { clamped: true, ..Compiler::Tint.into() }));
        for index in 0..REMEDIES.len() {
            configs.push(Self::tint_after(SourceChange::Remedy(index)));
        }
        configs
    }

    /// The plain configuration of the same compiler.
    pub fn to_plain(self) -> Self {
        Self::plain(self.toolchain.compiler)
    }

    pub fn is_plain(self) -> bool {
        self == self.to_plain()
    }

    /// Whether this configuration could give other SPIR-V than the plain build, which holds `counts`. Turning off a
    /// guard that the kernel does not have is not worth a compile.
    pub fn could_change(self, counts: &Counts) -> bool {
        let guards = self.toolchain.guards;
        if guards == Guards::default() {
            return true;
        }
        // naga also clamps texel coordinates, and those clamps are not counted.
        let may_have_clamps = counts.clamps > 0 || self.toolchain.compiler == Compiler::Naga;
        (!guards.bounds && may_have_clamps)
            || (!guards.loops && counts.loop_guards > 0)
            || (!guards.zeroing && counts.zeroed_shared_bytes > 0)
            || (!guards.division && counts.division_guards > 0)
    }
}
