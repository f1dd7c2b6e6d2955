//! Reads from SPIR-V what it needs from a pipeline.

mod constants;
mod declarations;
mod habits;
mod members;
mod newer;
mod parse;
mod types;
mod uses;
mod variables;

use std::fmt;

use rspirv::spirv::{BuiltIn, CooperativeMatrixUse, Decoration, ExecutionMode, Op, StorageClass};

use self::constants::ConstantValues;
pub use self::constants::{bits, number, spell};
pub use self::declarations::Declarations;
pub use self::parse::{
    BOUND, EntryPoint, HEADER_WORDS, ParsedModule, instructions, opcode, retained, text, words,
};
use self::types::Types;
pub use self::types::{Type, TypeShape};
use crate::plan::reflection::{
    BlockLayout, CooperativeMatrix, Descriptor, DescriptorAccess, DescriptorKind, ImageType, Member,
    Reflection, Scalar, Varying, VaryingRate,
};
use crate::plan::{Constants, Stage, StageFamily};
use crate::{Error, Result};

/// GLSL gives a tessellation shader's inputs this length, whatever the patch's.
const ANY_PATCH: u32 = 32;

/// A specialization constant or WGSL override that a shader declares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecConstant {
    pub id: Option<u32>,
    pub name: Option<String>,
    /// The name that a linker gave it, if it was imported.
    pub linked_name: Option<String>,
    /// Its value when it is not set, where that is a plain number.
    pub default: Option<String>,
}

impl SpecConstant {
    pub fn answers_to(&self, key: &str) -> bool {
        let names = [self.name.as_deref(), self.linked_name.as_deref()];
        names.contains(&Some(key)) || self.id.is_some_and(|id| key.parse() == Ok(id))
    }

    /// The value that `constants` holds for it, by id or by name.
    pub fn given<'a>(&self, constants: &'a Constants) -> Result<Option<&'a str>> {
        let mut values = constants
            .iter()
            .filter(|(key, _)| self.answers_to(key))
            .map(|(_, value)| &**value);
        let first = values.next();
        if values.any(|other| Some(other) != first) {
            return Err(Error::Input(format!("constant {self} is set both by id and by name; keep one")));
        }
        Ok(first)
    }

    /// Refuses a constant that is not among those `declared`.
    pub fn check_known(given: &Constants, declared: &[Self]) -> Result<()> {
        let is_known = |key: &&String| declared.iter().any(|constant| constant.answers_to(key));
        let Some(key) = given.keys().find(|key| !is_known(key)) else { return Ok(()) };
        let declared: Vec<_> = declared.iter().map(Self::to_string).collect();
        let declared = if declared.is_empty() { "none".into() } else { declared.join(", ") };
        Err(Error::Input(format!("no specialization constant or override is `{key}`; it has {declared}")))
    }
}

impl fmt::Display for SpecConstant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.name, self.id) {
            (Some(name), Some(id)) => write!(f, "{name} (id {id})"),
            (Some(name), None) => f.write_str(name),
            (None, id) => write!(f, "{}", id.unwrap_or_default()),
        }
    }
}

/// Reflects the named entry point, or the module's only one. Errors do not name the file.
pub fn reflect(words: &[u32], entry: Option<&str>, constants: &Constants) -> Result<Reflection> {
    let parsed = ParsedModule::new(words)?;
    let names: Vec<_> = parsed.entry_points.iter().map(|entry| entry.name.as_str()).collect();
    parsed.reflect(&parsed.entry_points[choose_entry(&names, entry)?], constants)
}

/// The index of the wanted entry point, or of the only one.
pub fn choose_entry(names: &[&str], wanted: Option<&str>) -> Result<usize> {
    let list = names.join(", ");
    match (wanted, names) {
        (_, []) => Err(Error::Input("it has no entry point".into())),
        (None, [_]) => Ok(0),
        (None, _) => Err(Error::Input(format!("it has several entry points; name one of {list}"))),
        (Some(wanted), _) => names
            .iter()
            .position(|name| *name == wanted)
            .ok_or_else(|| Error::Input(format!("no entry point is `{wanted}`; it has {list}"))),
    }
}

impl ParsedModule {
    /// The specialization constants that the module declares, by id. `given` must suit them.
    pub fn constants(&self, given: &Constants) -> Result<Vec<SpecConstant>> {
        Ok(ConstantValues::new(self, given)?.declared)
    }

    pub fn reflect(&self, entry: &EntryPoint, constants: &Constants) -> Result<Reflection> {
        let stage = entry
            .stage()
            .ok_or_else(|| Error::Unsupported("an OpenCL kernel, which Vulkan cannot run".into()))?;
        let values = ConstantValues::new(self, constants)?;
        let types = Types::new(self, &values)?;
        let matrices = self.matrices(&values);
        let reachable = self.reachable(entry.function);
        let (workgroup_size, default_workgroup_size) =
            if stage.has_workgroups() { self.workgroup_size(entry, &values)? } else { ([1; 3], false) };
        let mut descriptors = Vec::new();
        let mut push_constants = None;
        let mut shared = Vec::new();
        let mut inputs = Vec::new();
        let mut outputs = Vec::new();
        let mut payload_bytes = 0;
        let mut read_vertices = None;
        for variable in variables::all(self, &types)? {
            let used = reachable.contains(&variable.id);
            let linked = stage.family() == StageFamily::Graphics && entry.interface.contains(&variable.id);
            match variable.class {
                StorageClass::Workgroup if used => shared.push(variable),
                StorageClass::PushConstant if used || push_constants.is_none() => {
                    push_constants = Some(types.block(&variable.ty));
                }
                StorageClass::Input if linked => {
                    read_vertices = read_vertices.max(variable.varyings(self, stage, &mut inputs)?);
                }
                StorageClass::Output if linked => _ = variable.varyings(self, stage, &mut outputs)?,
                StorageClass::TaskPayloadWorkgroupEXT
                | StorageClass::RayPayloadKHR
                | StorageClass::IncomingRayPayloadKHR
                | StorageClass::CallableDataKHR
                | StorageClass::IncomingCallableDataKHR
                    if used || entry.interface.contains(&variable.id) =>
                {
                    payload_bytes = variable.ty.bytes.max(payload_bytes);
                }
                _ => descriptors.extend(variable.descriptor(self, &types, used)?),
            }
        }
        descriptors.sort_by_key(|descriptor| (descriptor.set, descriptor.binding));
        variables::add_uses(self, &reachable, &mut descriptors);
        // Workgroup blocks with explicit layouts all lie over one another.
        let overlaid = shared
            .iter()
            .filter(|v| self.decoration(v.ty.id, None, Decoration::Block).is_some());
        let overlaid = overlaid.map(|variable| types.block(&variable.ty).min_bytes).max();
        let modes = self.modes.iter().filter(|(function, ..)| *function == entry.function);
        let written_vertices = self
            .mode(entry, ExecutionMode::OutputVertices)
            .and_then(|count| count.first().copied());
        Ok(Reflection {
            entry: entry.name.clone(),
            stage,
            workgroup_size,
            shared_bytes: overlaid.unwrap_or_else(|| types::pack(shared.iter().map(|v| &*v.ty))),
            descriptors,
            push_constants,
            specialization: values.specialization,
            capabilities: self.capabilities.clone(),
            extensions: self.extensions.clone(),
            version: self.version,
            default_workgroup_size,
            zeroes_shared_memory: shared.iter().any(|variable| variable.is_initialised),
            compares: self.comparing.iter().any(|function| reachable.contains(function)),
            has_unknown_parts: self.has_unknown_parts,
            matrices,
            modes: modes.map(|(_, mode, _)| *mode).collect(),
            patch_vertices: match stage {
                Stage::TessellationControl | Stage::TessellationEvaluation => read_vertices
                    .filter(|count| (1..ANY_PATCH).contains(count))
                    .or(written_vertices),
                _ => None,
            },
            payload_bytes,
            inputs,
            outputs,
        })
    }

    fn matrices(&self, values: &ConstantValues) -> Vec<CooperativeMatrix> {
        let matrix = |ty: &rspirv::dr::Instruction| {
            // After the type of its elements and its scope.
            let [rows, columns, role] = [2, 3, 4].map(|index| parse::operand(ty, index).ok());
            let value = |id: Option<u32>| u32::try_from(values.scalar(id?)?).ok();
            Some(CooperativeMatrix {
                rows: value(rows)?,
                columns: value(columns)?,
                role: CooperativeMatrixUse::from_u32(value(role)?)?,
                follows_a_default: values.defaulted.contains(&rows?) || values.defaulted.contains(&columns?),
            })
        };
        let types = self
            .globals
            .values()
            .filter(|ty| ty.class.opcode == Op::TypeCooperativeMatrixKHR);
        types.filter_map(matrix).collect()
    }

    /// The operands of an execution mode.
    fn mode(&self, entry: &EntryPoint, wanted: ExecutionMode) -> Option<&Vec<u32>> {
        let found = self
            .modes
            .iter()
            .find(|(function, mode, _)| (*function, *mode) == (entry.function, wanted));
        found.map(|(.., operands)| operands)
    }

    /// The size, and whether it follows a constant that was not set.
    fn workgroup_size(&self, entry: &EntryPoint, values: &ConstantValues) -> Result<([u32; 3], bool)> {
        let is_size =
            |id| self.decoration(id, None, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u32);
        let mode = |wanted| self.mode(entry, wanted);
        // The built-in constant overrides the execution mode.
        let (size, ids) = if let Some(&id) = self.globals.keys().find(|&&id| is_size(id)) {
            (values.get(id).map(<[_]>::to_vec), vec![id])
        } else if let Some(ids) = mode(ExecutionMode::LocalSizeId) {
            (ids.iter().map(|&id| values.scalar(id)).collect(), ids.clone())
        } else {
            (mode(ExecutionMode::LocalSize).map(|size| size.iter().map(|&n| n.into()).collect()), Vec::new())
        };
        let size = size.and_then(|size| <[u64; 3]>::try_from(size).ok());
        let size = size.ok_or_else(|| parse::invalid("its entry point has no workgroup size"))?;
        let threads = size.iter().try_fold(1u32, |all, &n| all.checked_mul(n.try_into().ok()?));
        if threads.is_none_or(|threads| threads == 0) {
            let [x, y, z] = size;
            return Err(Error::Input(format!(
                "its workgroup size is {x}x{y}x{z}; set the constants that it follows, as in --spec 0=64"
            )));
        }
        Ok((size.map(|n| n as u32), ids.iter().any(|id| values.defaulted.contains(id))))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::shader::builtin;

    #[test]
    fn every_truncation_is_refused() {
        let words = builtin::module("harness/stream").unwrap().words;
        for length in 0..words.len() {
            assert!(reflect(&words[..length], None, &Constants::new()).is_err(), "{length} words");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn a_damaged_module_gives_an_error_or_a_usable_size(
            changes in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![0..64u32, any::<u32>()]), 1..4),
        ) {
            let mut words = builtin::module("calibrate/residency.shared8k").unwrap().words;
            for (index, word) in changes {
                *index.get_mut(&mut words) = word;
            }
            if let Ok(reflection) = reflect(&words, None, &Constants::new()) {
                prop_assert!(reflection.workgroup_size.iter().product::<u32>() > 0);
            }
        }
    }
}
