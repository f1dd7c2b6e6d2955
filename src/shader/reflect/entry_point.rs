//! Builds the [`Reflection`] of one entry point of a parsed module.

use std::collections::HashSet;

use rspirv::dr::Instruction;
use rspirv::spirv::{BuiltIn, CooperativeMatrixUse, Decoration, ExecutionMode, Op, StorageClass};

use super::binary::invalid_spirv;
use super::constants::ConstantValues;
use super::parse::{EntryPoint, ParsedModule, operand};
use super::types::{Types, packed_bytes};
use super::variables::{self, Variable};
use super::varyings::append_varyings;
use crate::plan::reflection::{BlockLayout, CooperativeMatrix, Descriptor, Reflection, Varying};
use crate::plan::{Constants, Stage, StageFamily};
use crate::{Error, Result};

/// The length that GLSL gives a tessellation shader's input arrays, whatever the size of the patch.
const UNSIZED_PATCH_LENGTH: u32 = 32;

/// An entry point's global variables, sorted by what they are for.
#[derive(Default)]
struct EntryVariables {
    descriptors: Vec<Descriptor>,
    push_constants: Option<BlockLayout>,
    /// The variables in workgroup memory that the entry point uses.
    workgroup: Vec<Variable>,
    inputs: Vec<Varying>,
    outputs: Vec<Varying>,
    /// The length of the longest input that is an array over vertices.
    input_vertices: Option<u32>,
    /// The size of the largest task or ray payload.
    payload_bytes: u64,
}

impl ParsedModule {
    /// Describes one of the module's entry points, with `constants` applied.
    pub fn reflect(&self, entry: &EntryPoint, constants: &Constants) -> Result<Reflection> {
        let Some(stage) = entry.stage() else {
            return Err(Error::Unsupported(
                "it is an OpenCL kernel, which Vulkan cannot run; compile it for Vulkan, as clspv does"
                    .into(),
            ));
        };
        let values = ConstantValues::new(self, constants)?;
        let types = Types::new(self, &values)?;
        let reachable = self.reachable(entry.function);
        let (workgroup_size, default_workgroup_size) =
            if stage.has_workgroups() { self.workgroup_size(entry, &values)? } else { ([1; 3], false) };
        let variables = self.sort_variables(entry, stage, &types, &reachable)?;

        let patch_vertices = match stage {
            Stage::TessellationControl | Stage::TessellationEvaluation => {
                let read = variables
                    .input_vertices
                    .filter(|count| (1..UNSIZED_PATCH_LENGTH).contains(count));
                let written = self
                    .mode_operands(entry, ExecutionMode::OutputVertices)
                    .and_then(<[u32]>::first);
                read.or(written.copied())
            }
            _ => None,
        };
        let own_modes = self.modes.iter().filter(|declared| declared.function == entry.function);
        Ok(Reflection {
            entry: entry.name.clone(),
            stage,
            workgroup_size,
            shared_bytes: self.workgroup_bytes(&variables.workgroup, &types),
            descriptors: variables.descriptors,
            push_constants: variables.push_constants,
            matrices: self.cooperative_matrices(&values),
            specialization: values.specialization,
            capabilities: self.capabilities.clone(),
            extensions: self.extensions.clone(),
            version: self.version,
            default_workgroup_size,
            zeroes_shared_memory: variables.workgroup.iter().any(|variable| variable.is_initialised),
            compares_depth: self
                .depth_comparing_functions
                .iter()
                .any(|function| reachable.contains(function)),
            has_unknown_parts: self.has_unknown_parts,
            modes: own_modes.map(|declared| declared.mode).collect(),
            patch_vertices,
            payload_bytes: variables.payload_bytes,
            inputs: variables.inputs,
            outputs: variables.outputs,
        })
    }

    /// Sorts the module's global variables by their storage class. `reachable` has the ids that the entry point uses.
    fn sort_variables(
        &self,
        entry: &EntryPoint,
        stage: Stage,
        types: &Types,
        reachable: &HashSet<u32>,
    ) -> Result<EntryVariables> {
        let mut sorted = EntryVariables::default();
        for variable in variables::global_variables(self, types)? {
            let is_used = reachable.contains(&variable.id);
            let is_in_interface = entry.interface.contains(&variable.id);
            let is_varying = is_in_interface && stage.family() == StageFamily::Graphics;
            match variable.class {
                StorageClass::Workgroup if is_used => sorted.workgroup.push(variable),
                StorageClass::PushConstant if is_used || sorted.push_constants.is_none() => {
                    sorted.push_constants = Some(types.block_layout(&variable.ty));
                }
                StorageClass::Input if is_varying => {
                    let vertices = append_varyings(self, &variable, stage, &mut sorted.inputs)?;
                    sorted.input_vertices = sorted.input_vertices.max(vertices);
                }
                StorageClass::Output if is_varying => {
                    append_varyings(self, &variable, stage, &mut sorted.outputs)?;
                }
                StorageClass::TaskPayloadWorkgroupEXT
                | StorageClass::RayPayloadKHR
                | StorageClass::IncomingRayPayloadKHR
                | StorageClass::CallableDataKHR
                | StorageClass::IncomingCallableDataKHR
                    if is_used || is_in_interface =>
                {
                    sorted.payload_bytes = sorted.payload_bytes.max(variable.ty.bytes);
                }
                _ => {
                    if let Some(descriptor) = variable.descriptor(self, types, is_used)? {
                        sorted.descriptors.push(descriptor);
                    }
                }
            }
        }

        sorted.descriptors.sort_by_key(Descriptor::set_and_binding);
        variables::add_uses(self, reachable, &mut sorted.descriptors);
        Ok(sorted)
    }

    /// The workgroup memory that these variables take.
    fn workgroup_bytes(&self, variables: &[Variable], types: &Types) -> u64 {
        // Workgroup blocks with explicit layouts all alias one another.
        let is_block =
            |variable: &&Variable| self.decoration(variable.ty.id, None, Decoration::Block).is_some();
        let block_sizes = variables
            .iter()
            .filter(is_block)
            .map(|block| types.block_layout(&block.ty).min_bytes);
        block_sizes
            .max()
            .unwrap_or_else(|| packed_bytes(variables.iter().map(|variable| &*variable.ty)))
    }

    /// The module's cooperative matrix types whose shapes can be worked out.
    fn cooperative_matrices(&self, values: &ConstantValues) -> Vec<CooperativeMatrix> {
        let value = |id: u32| u32::try_from(values.scalar(id)?).ok();
        let describe = |ty: &Instruction| {
            // The first two operands are the type of the elements and the scope.
            let rows = operand(ty, 2).ok()?;
            let columns = operand(ty, 3).ok()?;
            let role = operand(ty, 4).ok()?;
            Some(CooperativeMatrix {
                rows: value(rows)?,
                columns: value(columns)?,
                role: CooperativeMatrixUse::from_u32(value(role)?)?,
                follows_a_default: values.defaulted.contains(&rows) || values.defaulted.contains(&columns),
            })
        };
        let types = self
            .globals
            .values()
            .filter(|ty| ty.class.opcode == Op::TypeCooperativeMatrixKHR);
        types.filter_map(describe).collect()
    }

    /// The operands of one of an entry point's execution modes, if it has that mode.
    fn mode_operands(&self, entry: &EntryPoint, mode: ExecutionMode) -> Option<&[u32]> {
        let declared = self
            .modes
            .iter()
            .find(|declared| declared.function == entry.function && declared.mode == mode)?;
        Some(&declared.operands)
    }

    /// An entry point's workgroup size, and whether that depends on a specialization constant that was not set.
    fn workgroup_size(&self, entry: &EntryPoint, values: &ConstantValues) -> Result<([u32; 3], bool)> {
        let is_size_built_in = |id: &&u32| {
            self.decoration(**id, None, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u32)
        };
        let mut sides: Option<Vec<u64>> = None;
        let mut is_default = false;
        // The built-in constant overrides the execution mode.
        if let Some(id) = self.globals.keys().find(is_size_built_in) {
            sides = values.components(*id).map(<[u64]>::to_vec);
            is_default = values.defaulted.contains(id);
        } else if let Some(ids) = self.mode_operands(entry, ExecutionMode::LocalSizeId) {
            sides = ids.iter().map(|&id| values.scalar(id)).collect();
            is_default = ids.iter().any(|id| values.defaulted.contains(id));
        } else if let Some(literals) = self.mode_operands(entry, ExecutionMode::LocalSize) {
            sides = Some(literals.iter().copied().map(u64::from).collect());
        }

        let Some(size) = sides.and_then(|sides| <[u64; 3]>::try_from(sides).ok()) else {
            return Err(invalid_spirv("its entry point has no workgroup size"));
        };
        let threads = size
            .iter()
            .try_fold(1u32, |product, &side| product.checked_mul(side.try_into().ok()?));
        if threads.is_none_or(|threads| threads == 0) {
            let [x, y, z] = size;
            return Err(Error::Input(format!(
                "its workgroup size is {x}x{y}x{z}; set the constants that it follows, as in --spec 0=64"
            )));
        }
        Ok((size.map(|side| side as u32), is_default))
    }
}
