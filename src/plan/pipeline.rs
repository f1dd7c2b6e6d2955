//! A pipeline as a value, which any process can hand to a driver, and what the driver says of it.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::reflection::{Descriptor, Reflection};
use super::{BindingSlot, Constants, KernelSource, LineTable, PipelineState, Stage, SubgroupRequest};

/// A pipeline's modules and state: all that a driver needs to compile it. Its layout follows from its stages.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PipelineSpec {
    /// The modules that were asked for, and are reported on: a compute shader, or stages of one family. There is at
    /// least one.
    pub stages: Vec<Module>,
    /// Generated modules, for the stages that the pipeline cannot do without.
    pub partners: Vec<Module>,
    pub subgroups: SubgroupRequest,
    pub state: PipelineState,
}

/// Everything that a driver is told about a pipeline that runs. Pipelines with equal keys need only one compile.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PipelineKey {
    stages: Vec<PipelineStageKey>,
    subgroups: SubgroupRequest,
    state: PipelineState,
}

/// What a driver is told about one stage.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct PipelineStageKey {
    module_hash: String,
    entry: String,
    specialization: Vec<(u32, Vec<u8>)>,
}

impl PipelineKey {
    /// The key as nested arrays. A plan's digest covers this form, so changing it changes every digest.
    pub(super) fn to_json(&self) -> Value {
        let stage_json =
            |stage: &PipelineStageKey| json!([stage.module_hash, stage.entry, stage.specialization]);
        let stages: Vec<Value> = self.stages.iter().map(stage_json).collect();
        json!([stages, self.subgroups, self.state])
    }
}

impl PipelineSpec {
    /// The key under which the compiled pipeline can be cached.
    pub fn key(&self) -> PipelineKey {
        let stage_key = |module: &Module| PipelineStageKey {
            module_hash: module.hash(),
            entry: module.reflection.entry.clone(),
            specialization: module.reflection.specialization.clone(),
        };
        PipelineKey {
            stages: self.stages.iter().map(stage_key).collect(),
            subgroups: self.subgroups,
            state: self.state.clone(),
        }
    }

    /// The first of the stages, which in a compute pipeline is the only one.
    pub fn module(&self) -> &Module {
        &self.stages[0]
    }

    /// The stages, and then the partners.
    pub fn modules(&self) -> impl Iterator<Item = &Module> {
        self.stages.iter().chain(&self.partners)
    }

    /// Whether any module declares a capability.
    pub fn declares(&self, capability: spirv::Capability) -> bool {
        self.modules()
            .any(|module| module.reflection.capabilities.contains(&capability))
    }

    /// The reflection of the module for one stage, which may be a partner.
    pub fn stage(&self, stage: Stage) -> Option<&Reflection> {
        self.modules()
            .map(|module| &module.reflection)
            .find(|reflection| reflection.stage == stage)
    }
}

impl std::fmt::Display for PipelineSpec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let distinct: IndexSet<String> = self.stages.iter().map(|module| module.kernel.to_string()).collect();
        let names: Vec<String> = distinct.into_iter().collect();
        f.write_str(&names.join(" + "))
    }
}

/// One entry point as SPIR-V, with its constants applied, and how it was made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Module {
    pub kernel: KernelSource,
    /// The entry point as the source names it. A compiler may rename it.
    pub entry: String,
    /// The SPIR-V, in the host's byte order.
    pub words: Vec<u32>,
    pub reflection: Reflection,
    /// Where each binding of the source ended up.
    pub placements: Vec<Placement>,
    /// The compiler's name, with any switches, such as `tint-no-bounds`.
    pub compiler: String,
    /// The compiler's version and options.
    pub options: String,
    /// The preprocessor definitions that it was compiled with.
    pub defines: BTreeMap<String, String>,
    /// The constants that were set.
    pub constants: Constants,
    /// The constants that were not set, with their defaults.
    pub default_constants: Constants,
    /// Whether the compiler left bounds checks to the driver's `robustBufferAccess2`.
    pub relies_on_robustness: bool,
    /// The byte offset in the push constants at which the shader wants the least and greatest depth. Tint clamps the
    /// depth that a shader writes to those.
    pub depth_range_offset: Option<u32>,
    /// What was changed or assumed to compile the module.
    pub notes: Vec<String>,
    /// Where in the source each instruction comes from, if the module was built to tell.
    pub line_table: Option<LineTable>,
}

impl Module {
    /// A module with only what a compiler gave. The caller fills in what it was made from.
    pub fn new(words: Vec<u32>, reflection: Reflection, compiler: String, options: String) -> Self {
        Self {
            kernel: KernelSource::default(),
            entry: "main".into(),
            words,
            reflection,
            placements: Vec::new(),
            compiler,
            options,
            defines: BTreeMap::new(),
            constants: Constants::new(),
            default_constants: Constants::new(),
            relies_on_robustness: false,
            depth_range_offset: None,
            notes: Vec::new(),
            line_table: None,
        }
    }

    /// The SHA-256 of the SPIR-V, as a little-endian file.
    pub fn hash(&self) -> String {
        let bytes: Vec<u8> = self.words.iter().flat_map(|word| word.to_le_bytes()).collect();
        crate::files::digest(bytes)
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
    /// Whether this is the binding that `slot` means.
    pub fn answers_to(&self, slot: &BindingSlot) -> bool {
        match slot {
            BindingSlot::Name(name) => self.name.as_ref() == Some(name),
            BindingSlot::Number { set, binding } => self.declared == [*set, *binding],
        }
    }

    /// Sorts by declared binding. Entry points of one WGSL file may declare the same one, so the
    /// variable that this entry point uses comes first, and is the one that a search finds.
    pub fn sorted_with_used_first(mut placements: Vec<Self>) -> Vec<Self> {
        placements.sort_by_key(|placement| (placement.declared, placement.actual.is_none()));
        placements
    }

    /// The placements of a compiler that keeps binding numbers: `named` is a build that still has
    /// its names, and `built` the one that will run.
    pub fn unmoved(named: &Reflection, built: &Reflection) -> Vec<Self> {
        let place = |descriptor: &Descriptor| {
            let declared = descriptor.set_and_binding();
            let is_used = built
                .descriptors
                .iter()
                .any(|other| other.used && other.set_and_binding() == declared);
            Self { name: descriptor.name.clone(), declared, actual: is_used.then_some(declared) }
        };
        named.descriptors.iter().map(place).collect()
    }
}

/// What a driver reported about a pipeline that it compiled.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inspection {
    /// The pieces of machine code. There are none on a driver without statistics.
    pub executables: Vec<Executable>,
    /// The subgroup size that the pipeline was promised, unless the driver was left to choose.
    pub subgroup_size: Option<u32>,
    /// The subgroup size that the pipeline required, where the driver had a choice.
    pub required_subgroup_size: Option<u32>,
    /// Whether full subgroups were asked for.
    pub full_subgroups: bool,
    /// The time inside the driver's compiler.
    pub compile_ms: f64,
    /// The time inside all the driver's calls for this pipeline.
    pub driver_ms: f64,
    /// What was changed or assumed for this driver.
    pub notes: Vec<String>,
    /// On NVIDIA's own driver, where internal representations were asked for: a cache that holds only this pipeline.
    pub pipeline_cache: Option<Vec<u8>>,
}

/// What `VK_KHR_pipeline_executable_properties` gave for one piece of machine code. A driver may merge
/// several stages into one, or make several of one stage.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Executable {
    pub name: String,
    pub stages: Vec<Stage>,
    /// The driver's `subgroupSize` field, unchecked.
    pub subgroup_size: u32,
    pub statistics: IndexMap<String, Value>,
    /// Internal representations as text, by name, where they were asked for.
    pub representations: Vec<(String, String)>,
}
