//! What a SPIR-V module needs from a pipeline.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Access, Stage};

/// The most elements of arrays of structs that are told apart.
pub const ELEMENT_LIMIT: usize = 1 << 16;

/// One entry point of a module, with its specialization constants applied.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reflection {
    pub entry: String,
    pub stage: Stage,
    /// `[1, 1, 1]` for a stage with no workgroups.
    pub workgroup_size: [u32; 3],
    /// The workgroup memory that it declares.
    pub shared_bytes: u64,
    /// Sorted by set and binding. Aliased variables give several entries with one binding.
    pub descriptors: Vec<Descriptor>,
    pub push_constants: Option<BlockLayout>,
    /// The id and bytes of each specialization constant that was set.
    pub specialization: Vec<(u32, Vec<u8>)>,
    pub capabilities: Vec<spirv::Capability>,
    pub extensions: Vec<String>,
    /// The major and minor version of SPIR-V.
    pub version: (u8, u8),
    /// Whether the workgroup size follows a specialization constant that was not set.
    pub default_workgroup_size: bool,
    /// Whether it has workgroup memory with an initialiser, which is a device feature.
    pub zeroes_shared_memory: bool,
    /// Whether it compares depth as it samples.
    pub compares: bool,
    /// Whether it has instructions or operands that are newer than the grammar which read it.
    pub has_unknown_parts: bool,
    /// The types of cooperative matrix that it declares.
    pub matrices: Vec<CooperativeMatrix>,
    /// Its execution modes, without their operands.
    pub modes: Vec<spirv::ExecutionMode>,
    /// The vertices in a patch, as far as a tessellation shader tells.
    pub patch_vertices: Option<u32>,
    /// What passes from a task to a mesh shader, or the largest payload of a ray.
    pub payload_bytes: u64,
    /// What a graphics stage reads, a location at a time.
    pub inputs: Vec<Varying>,
    /// What it writes.
    pub outputs: Vec<Varying>,
}

/// The shape of a cooperative matrix.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CooperativeMatrix {
    pub rows: u32,
    pub columns: u32,
    pub role: spirv::CooperativeMatrixUse,
    /// Whether its shape follows a specialization constant that was not set.
    pub follows_a_default: bool,
}

/// A scalar or vector at one location of a stage's interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Varying {
    pub location: u32,
    pub component: u32,
    pub scalar: Scalar,
    pub count: u32,
    /// Whether it is the second colour of dual-source blending.
    pub second_source: bool,
    pub per: VaryingRate,
}

/// The type and the number of components at each location.
pub type Locations = BTreeMap<u32, (Scalar, u32)>;

/// Varyings that share a location count as one vector, up to the last component in use.
pub fn locations(varyings: &[Varying]) -> Locations {
    let mut locations = Locations::new();
    for varying in varyings {
        let (_, count) = locations.entry(varying.location).or_insert((varying.scalar, 0));
        *count = varying.component.saturating_add(varying.count).max(*count);
    }
    locations
}

/// What a varying has one value for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum VaryingRate {
    Vertex,
    Patch,
    Primitive,
}

impl VaryingRate {
    /// Whether a stage declares such an input, or output, as an array over its vertices or primitives.
    pub fn is_arrayed(self, stage: Stage, class: spirv::StorageClass) -> bool {
        let is_input = class == spirv::StorageClass::Input;
        match stage {
            Stage::TessellationControl => self != Self::Patch,
            Stage::TessellationEvaluation | Stage::Geometry => is_input && self != Self::Patch,
            Stage::Mesh => !is_input,
            _ => false,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Descriptor {
    /// The variable's name; for a GLSL block with no instance name, its only member's, or else
    /// the block's. `None` where names were stripped.
    pub name: Option<String>,
    /// Whichever of the block's and its only member's names it does not go by.
    pub aliases: Vec<String>,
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
    pub block: Option<BlockLayout>,
    /// The type of an image or texel buffer.
    pub image: Option<ImageType>,
    /// The index of an input attachment.
    pub attachment: Option<u32>,
    /// The variable's id in the module.
    pub id: u32,
    pub uses: DescriptorAccess,
}

/// What an entry point does with a descriptor.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DescriptorAccess {
    /// Whether it loads texels from a storage image, and whether it stores any.
    pub reads: bool,
    pub writes: bool,
    /// Whether it asks for the length of a buffer's last array.
    pub measures: bool,
    /// The set, binding and type of each image that it samples with this sampler.
    pub samples: Vec<([u32; 2], ImageType)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

impl DescriptorKind {
    /// The one descriptor type that serves two variables at the same binding, if there is one.
    pub fn common(self, other: Self) -> Option<Self> {
        let sampling = |kind| matches!(kind, Self::Sampler | Self::SampledImage | Self::CombinedImageSampler);
        if self == other {
            Some(self)
        } else {
            (sampling(self) && sampling(other)).then_some(Self::CombinedImageSampler)
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImageType {
    pub dimension: spirv::Dim,
    pub arrayed: bool,
    /// Whether it is declared as depth, as those that are compared are.
    pub is_depth: bool,
    pub multisampled: bool,
    pub format: spirv::ImageFormat,
    /// What a read of it gives.
    pub scalar: Scalar,
}

/// The layout of a buffer or of push constants.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BlockLayout {
    /// The end of its last member, counting one element of a runtime array.
    pub min_bytes: u64,
    /// Its members as the source has them, with nested structs flattened to `outer.inner`, and arrays of
    /// structs to `array[].member`.
    pub members: Vec<Member>,
    /// The members under their other names: those that the compiler made by splitting or wrapping, and the numbers
    /// that they would have in a module with no names.
    pub compiled: Vec<Member>,
    /// The offset and stride of the array with no length that ends it.
    pub tail: Option<[u64; 2]>,
}

/// A scalar, vector or matrix, or an array of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub offset: u32,
    pub scalar: Scalar,
    /// The offset of each scalar from `offset`, in declaration order (matrices by column). A
    /// runtime array gives its first element's.
    pub components: Vec<u32>,
    /// The length and stride of each `[]` in its name.
    pub repeats: Vec<[u32; 2]>,
    /// If it is a pointer, what may be done through it.
    pub pointer: Option<Access>,
}

impl Member {
    /// Its name and offset in each element of the arrays of structs that it is in.
    pub fn elements(&self) -> Vec<(String, usize, &Self)> {
        let mut all = vec![(self.name.clone(), self.offset as usize, self)];
        for &[length, stride] in &self.repeats {
            let each = |(name, offset, _): (String, usize, _)| {
                (0..length as usize).map(move |index| {
                    (name.replacen("[]", &format!("[{index}]"), 1), offset + index * stride as usize, self)
                })
            };
            all = all.into_iter().flat_map(each).take(ELEMENT_LIMIT).collect();
        }
        all
    }

    /// Whether it is two words that can hold an address, as shaders without 64-bit integers take one.
    pub fn is_split_address(&self) -> bool {
        self.scalar == Scalar::Unsigned(32)
            && matches!(self.components[..], [low, high] if high == low.wrapping_add(4))
    }
}

/// A scalar type and its width in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

impl Reflection {
    /// One descriptor for each binding that the entry point uses, in order.
    pub fn used_descriptors(&self) -> Vec<&Descriptor> {
        let mut used: Vec<_> = self.descriptors.iter().filter(|descriptor| descriptor.used).collect();
        used.dedup_by_key(|descriptor| (descriptor.set, descriptor.binding));
        used
    }

    /// Whether what it computes can depend on how its threads fall into subgroups.
    pub fn uses_subgroups(&self) -> bool {
        // SPIR-V has some twenty such capabilities, and names them all in these three ways.
        let mut names = self.capabilities.iter().map(|capability| format!("{capability:?}"));
        names.any(|name| {
            ["Group", "Subgroup", "CooperativeMatrix"]
                .iter()
                .any(|start| name.starts_with(start))
        })
    }

    pub fn push_constant_bytes(&self) -> u32 {
        self.push_constants
            .as_ref()
            .map_or(0, |block| block.min_bytes.min(1 << 31).next_multiple_of(4) as u32)
    }
}
