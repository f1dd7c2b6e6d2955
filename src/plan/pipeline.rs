//! A pipeline as a value, which any process can hand to a driver, and what the driver says of it.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::reflection::{Descriptor, Reflection};
use super::{BindingSlot, Constants, KernelSource, LineTable, PipelineState, Stage, SubgroupRequest};

/// Its layout follows from its stages.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PipelineSpec {
    /// The modules that are reported on: a compute shader, or stages of one family. There is at least one.
    pub stages: Vec<Module>,
    /// Generated modules, for the stages that those cannot do without.
    pub partners: Vec<Module>,
    pub subgroups: SubgroupRequest,
    pub state: PipelineState,
}

/// All that a driver is told of a pipeline that runs: each module's hash, entry point and constants, and the rest.
pub type PipelineKey = (Vec<(String, String, Vec<(u32, Vec<u8>)>)>, SubgroupRequest, PipelineState);

impl PipelineSpec {
    pub fn identity(&self) -> PipelineKey {
        let module = |module: &Module| {
            (module.hash(), module.reflection.entry.clone(), module.reflection.specialization.clone())
        };
        (self.stages.iter().map(module).collect(), self.subgroups, self.state.clone())
    }

    pub fn module(&self) -> &Module {
        &self.stages[0]
    }

    pub fn modules(&self) -> impl Iterator<Item = &Module> {
        self.stages.iter().chain(&self.partners)
    }

    pub fn declares(&self, capability: spirv::Capability) -> bool {
        self.modules()
            .any(|module| module.reflection.capabilities.contains(&capability))
    }

    pub fn stage(&self, stage: Stage) -> Option<&Reflection> {
        self.modules()
            .map(|module| &module.reflection)
            .find(|reflection| reflection.stage == stage)
    }
}

impl std::fmt::Display for PipelineSpec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names =
            indexmap::IndexSet::<_>::from_iter(self.stages.iter().map(|module| module.kernel.to_string()));
        f.write_str(&names.into_iter().collect::<Vec<_>>().join(" + "))
    }
}

/// One entry point as SPIR-V, with its constants applied, and how it was made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Module {
    pub kernel: KernelSource,
    /// The entry point as the source names it. A compiler may rename it.
    pub entry: String,
    pub words: Vec<u32>,
    pub reflection: Reflection,
    /// Where each binding of the source ended up.
    pub placements: Vec<Placement>,
    pub compiler: String,
    /// The compiler's version and options.
    pub options: String,
    pub defines: BTreeMap<String, String>,
    pub constants: Constants,
    /// The constants that were not set, with their defaults.
    pub default_constants: Constants,
    /// Whether the compiler left bounds checks to the driver's `robustBufferAccess2`.
    pub relies_on_robustness: bool,
    /// Where among its push constants it wants the least and greatest depth, to which Tint clamps what it writes.
    pub depth_range_at: Option<u32>,
    /// What was changed or assumed to get it.
    pub notes: Vec<String>,
    /// Where its code comes from, if it was built to tell.
    pub trace: Option<LineTable>,
}

impl Module {
    /// What a compiler gave. Its caller says what it was made from.
    pub fn new(words: Vec<u32>, reflection: Reflection, compiler: String, options: String) -> Self {
        let (kernel, placements, defines, constants, default_constants, notes) = Default::default();
        Self {
            kernel,
            entry: "main".into(),
            words,
            reflection,
            placements,
            compiler,
            options,
            defines,
            constants,
            default_constants,
            relies_on_robustness: false,
            depth_range_at: None,
            notes,
            trace: None,
        }
    }

    /// The SHA-256 of the SPIR-V, as a little-endian file.
    pub fn hash(&self) -> String {
        crate::files::digest(self.words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())
    }
}

/// One binding of a kernel's source, and where a compiler put it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    pub name: Option<String>,
    /// The set and binding in the source.
    pub declared: [u32; 2],
    /// The set and binding in the SPIR-V, or `None` if the compiler dropped it.
    pub actual: Option<[u32; 2]>,
}

impl Placement {
    pub fn answers_to(&self, slot: &BindingSlot) -> bool {
        match slot {
            BindingSlot::Name(name) => self.name.as_ref() == Some(name),
            BindingSlot::Number { set, binding } => self.declared == [*set, *binding],
        }
    }

    /// Sorts by declared binding. Entry points of one WGSL file may declare the same one, so the
    /// variable that this entry point uses comes first, and is the one that a search finds.
    pub fn used_first(mut placements: Vec<Self>) -> Vec<Self> {
        placements.sort_by_key(|placement| (placement.declared, placement.actual.is_none()));
        placements
    }

    /// The placements of a compiler that keeps binding numbers: `named` is a build that still has
    /// its names, and `built` the one that will run.
    pub fn unmoved(named: &Reflection, built: &Reflection) -> Vec<Self> {
        let place = |descriptor: &Descriptor| {
            let declared = [descriptor.set, descriptor.binding];
            let kept = built.descriptors.iter().any(|d| d.used && [d.set, d.binding] == declared);
            Self { name: descriptor.name.clone(), declared, actual: kept.then_some(declared) }
        };
        named.descriptors.iter().map(place).collect()
    }
}

/// What a driver made of a pipeline.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inspection {
    /// Empty on a driver without statistics.
    pub executables: Vec<Executable>,
    /// The size that its subgroups were promised, unless the driver was left to choose.
    pub subgroup_size: Option<u32>,
    /// The size that the pipeline required, where the driver had a choice.
    pub required_subgroup_size: Option<u32>,
    /// Whether full subgroups were asked for.
    pub full_subgroups: bool,
    /// The time inside the driver's compiler, and inside all its calls.
    pub compile_ms: f64,
    pub driver_ms: f64,
    /// What was changed or assumed for this driver.
    pub notes: Vec<String>,
}

/// What `VK_KHR_pipeline_executable_properties` gave for one piece of machine code. A driver may merge
/// several stages into one, or make several of one stage.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Executable {
    pub name: String,
    pub stages: Vec<Stage>,
    /// The driver's `subgroupSize` field, unchecked.
    pub subgroup_size: u32,
    pub statistics: IndexMap<String, serde_json::Value>,
    /// Internal representations as text, by name, where they were asked for.
    pub representations: Vec<(String, String)>,
}
