//! What a SPIR-V module needs from a pipeline.

mod constants;
mod parse;
mod types;
mod variables;

use std::fmt;

use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode, StorageClass};

use self::constants::Values;
pub use self::constants::number;
pub use self::parse::{EntryPoint, HEADER_WORDS, Parsed, instructions, opcode, words};
use self::types::Types;
use crate::plan::{Constants, Stage};
use crate::{Error, Result};

/// One entry point of a module, with its specialization constants applied.
#[derive(Clone, Debug)]
pub struct Reflection {
    pub entry: String,
    pub stage: Stage,
    /// `[1, 1, 1]` for stages other than compute.
    pub workgroup_size: [u32; 3],
    /// The workgroup memory that it declares.
    pub shared_bytes: u64,
    /// Sorted by set and binding. Aliased variables give several entries with one binding.
    pub descriptors: Vec<Descriptor>,
    pub push_constants: Option<Block>,
    /// The id and bytes of each specialization constant that was set.
    pub specialization: Vec<(u32, Vec<u8>)>,
    pub capabilities: Vec<rspirv::spirv::Capability>,
    pub extensions: Vec<String>,
    /// The major and minor version of SPIR-V.
    pub version: (u8, u8),
    /// Whether the workgroup size follows a specialization constant that was not set.
    pub default_workgroup_size: bool,
    /// Whether it has workgroup memory with an initialiser, which is a device feature.
    pub zeroes_shared_memory: bool,
    /// What a vertex or fragment stage reads, a location at a time.
    pub inputs: Vec<Varying>,
    /// What it writes.
    pub outputs: Vec<Varying>,
}

/// A scalar or vector at one location of a stage's interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Varying {
    pub location: u32,
    pub component: u32,
    pub scalar: Scalar,
    pub count: u32,
    /// Whether it is the second colour of dual-source blending.
    pub second_source: bool,
}

/// A specialization constant or WGSL override that a shader declares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecConstant {
    pub id: Option<u32>,
    pub name: Option<String>,
    /// Its value when it is not set, where that is a plain number.
    pub default: Option<String>,
}

impl SpecConstant {
    pub fn answers_to(&self, key: &str) -> bool {
        self.name.as_deref() == Some(key) || self.id.is_some_and(|id| key.parse() == Ok(id))
    }

    /// The value that `constants` holds for it, by id or by name.
    pub fn given<'a>(&self, constants: &'a Constants) -> Result<Option<&'a str>> {
        let mut values = constants.iter().filter(|(key, _)| self.answers_to(key)).map(|(_, value)| &**value);
        let first = values.next();
        if values.any(|other| Some(other) != first) {
            return Err(Error::Input(format!("constant {self} is set both by id and by name; keep one")));
        }
        Ok(first)
    }

    pub fn unknown(key: &str, declared: &[Self]) -> Error {
        let declared: Vec<_> = declared.iter().map(Self::to_string).collect();
        let declared = if declared.is_empty() { "none".into() } else { declared.join(", ") };
        Error::Input(format!("no specialization constant or override is `{key}`; it has {declared}"))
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

#[derive(Clone, Debug)]
pub struct Descriptor {
    /// The variable's name; for a GLSL block with no instance name, its only member's, or else
    /// the block's. `None` where names were stripped.
    pub name: Option<String>,
    pub set: u32,
    pub binding: u32,
    pub kind: DescriptorKind,
    /// The length of the descriptor array: 1 for a single one, `None` for a runtime array.
    pub count: Option<u32>,
    /// Whether the entry point can reach it.
    pub used: bool,
    /// A storage buffer or image that is not declared read-only.
    pub writable: bool,
    /// The layout of a buffer.
    pub block: Option<Block>,
    /// The type of an image or texel buffer.
    pub image: Option<ImageType>,
    /// The index of an input attachment.
    pub attachment: Option<u32>,
    /// The variable's id in the module.
    pub id: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DescriptorKind {
    Sampler,
    CombinedImageSampler,
    SampledImage,
    StorageImage,
    UniformTexelBuffer,
    StorageTexelBuffer,
    UniformBuffer,
    StorageBuffer,
    InputAttachment,
    AccelerationStructure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageType {
    /// Two-dimensional, with one layer and one sample.
    pub plain_2d: bool,
    pub multisampled: bool,
    pub format: rspirv::spirv::ImageFormat,
    /// What a read of it gives.
    pub scalar: Scalar,
}

/// The layout of a buffer or of push constants.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The end of its last member, counting one element of a runtime array.
    pub min_bytes: u64,
    /// Its members, with nested structs flattened to `outer.inner`. A wrapper struct that a
    /// compiler added is left out of the names. An array of structs gives its first element's
    /// members, as `array[0].member`.
    pub members: Vec<Member>,
}

/// A scalar, vector or matrix, or an array of them.
#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    pub offset: u32,
    pub scalar: Scalar,
    /// The offset of each scalar from `offset`, in declaration order (matrices by column). A
    /// runtime array gives its first element's.
    pub components: Vec<u32>,
}

/// A scalar type and its width in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Unsigned(u32),
    Signed(u32),
    Float(u32),
}

impl Scalar {
    pub fn bits(self) -> u32 {
        let (Self::Unsigned(bits) | Self::Signed(bits) | Self::Float(bits)) = self;
        bits
    }

    pub fn bytes(self) -> u64 {
        (self.bits() / 8).into()
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unsigned(bits) => write!(f, "u{bits}"),
            Self::Signed(bits) => write!(f, "i{bits}"),
            Self::Float(bits) => write!(f, "f{bits}"),
        }
    }
}

/// Reflects the named entry point, or the module's only one. Errors do not name the file.
pub fn reflect(words: &[u32], entry: Option<&str>, constants: &Constants) -> Result<Reflection> {
    let parsed = Parsed::new(words)?;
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

pub fn unsupported_stage(stage: impl fmt::Display) -> Error {
    Error::Unsupported(format!("a {stage} shader; only compute, vertex and fragment stages are compiled"))
}

impl Parsed {
    /// The specialization constants that the module declares, by id. `given` must suit them.
    pub fn constants(&self, given: &Constants) -> Result<Vec<SpecConstant>> {
        Ok(Values::new(self, given)?.declared)
    }

    pub fn reflect(&self, entry: &EntryPoint, constants: &Constants) -> Result<Reflection> {
        let stage = entry.stage().ok_or_else(|| unsupported_stage(format!("{:?}", entry.model)))?;
        let values = Values::new(self, constants)?;
        let types = Types::new(self, &values)?;
        let reachable = self.reachable(entry.function);
        let (workgroup_size, default_workgroup_size) =
            if stage == Stage::Compute { self.workgroup_size(entry, &values)? } else { ([1; 3], false) };
        let (mut descriptors, mut push_constants) = (Vec::new(), None);
        let (mut shared, mut inputs, mut outputs) = (Vec::new(), Vec::new(), Vec::new());
        for variable in variables::all(self, &types)? {
            let used = reachable.contains(&variable.id);
            let linked = stage != Stage::Compute && entry.interface.contains(&variable.id);
            match variable.class {
                StorageClass::Workgroup if used => shared.push(variable),
                StorageClass::PushConstant if used || push_constants.is_none() => {
                    push_constants = Some(types.block(&variable.ty));
                }
                StorageClass::Input if linked => variable.varyings(self, &mut inputs)?,
                StorageClass::Output if linked => variable.varyings(self, &mut outputs)?,
                _ => descriptors.extend(variable.descriptor(self, &types, used)?),
            }
        }
        descriptors.sort_by_key(|descriptor| (descriptor.set, descriptor.binding));
        // Workgroup blocks with explicit layouts all lie over one another.
        let overlaid = shared.iter().filter(|v| self.decoration(v.ty.id, None, Decoration::Block).is_some());
        let overlaid = overlaid.map(|variable| types.block(&variable.ty).min_bytes).max();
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
            zeroes_shared_memory: shared.iter().any(|variable| self.globals[&variable.id].operands.len() > 1),
            inputs,
            outputs,
        })
    }

    /// The size, and whether it follows a constant that was not set.
    fn workgroup_size(&self, entry: &EntryPoint, values: &Values) -> Result<([u32; 3], bool)> {
        let is_size =
            |id| self.decoration(id, None, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u32);
        let mode = |wanted| {
            let found =
                self.modes.iter().find(|(function, mode, _)| (*function, *mode) == (entry.function, wanted));
            found.map(|(.., operands)| operands)
        };
        // The built-in constant overrides the execution mode.
        let (size, ids) = if let Some(&id) = self.globals.keys().find(|&&id| is_size(id)) {
            (values.get(id).map(<[_]>::to_vec), vec![id])
        } else if let Some(ids) = mode(ExecutionMode::LocalSizeId) {
            (ids.iter().map(|&id| values.scalar(id)).collect(), ids.clone())
        } else {
            (mode(ExecutionMode::LocalSize).map(|size| size.iter().map(|&n| n.into()).collect()), Vec::new())
        };
        let size = size.and_then(|size| <[u64; 3]>::try_from(size).ok());
        let size = size.ok_or_else(|| parse::invalid("its compute entry point has no workgroup size"))?;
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
