//! What an entry point of a SPIR-V module needs from a pipeline. `shader/reflect/` fills these types in.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Access, Stage};

/// The most elements of arrays of structs that are listed one by one.
pub const ELEMENT_LIMIT: usize = 1 << 16;

/// One entry point of a module, with its specialization constants applied.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reflection {
    /// The entry point's name in the SPIR-V.
    pub entry: String,
    pub stage: Stage,
    /// The threads on each axis of a workgroup. It is `[1, 1, 1]` for a stage with no workgroups.
    pub workgroup_size: [u32; 3],
    /// The workgroup memory that the entry point uses.
    pub shared_bytes: u64,
    /// The module's descriptors, sorted by set and binding. Aliased variables give several entries with one binding.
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
    /// Whether the entry point has workgroup memory with an initialiser, which needs a device feature.
    pub zeroes_shared_memory: bool,
    /// Whether the entry point compares depth as it samples.
    pub compares_depth: bool,
    /// Whether the module has instructions or operands that are newer than the grammar which read it.
    pub has_unknown_parts: bool,
    /// The cooperative matrix types that the module declares.
    pub matrices: Vec<CooperativeMatrix>,
    /// The entry point's execution modes, without their operands.
    pub modes: Vec<spirv::ExecutionMode>,
    /// The vertices in a patch, as far as a tessellation shader tells.
    pub patch_vertices: Option<u32>,
    /// The size of the payload that passes from a task shader to a mesh shader, or of a ray's largest payload.
    pub payload_bytes: u64,
    /// What a graphics stage reads, one location at a time.
    pub inputs: Vec<Varying>,
    /// What a graphics stage writes, one location at a time.
    pub outputs: Vec<Varying>,
}

/// The shape of a cooperative matrix.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CooperativeMatrix {
    pub rows: u32,
    pub columns: u32,
    /// Which operand of a multiply-add it can be.
    pub role: spirv::CooperativeMatrixUse,
    /// Whether its shape follows a specialization constant that was not set.
    pub follows_a_default: bool,
}

/// A scalar or vector at one location of a stage's interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Varying {
    pub location: u32,
    /// The first component that it takes at its location.
    pub component: u32,
    pub scalar: Scalar,
    /// The number of its components.
    pub count: u32,
    /// Whether it is the second colour of dual-source blending.
    pub second_source: bool,
    pub rate: VaryingRate,
}

/// The type and the number of components at each location.
pub type Locations = BTreeMap<u32, (Scalar, u32)>;

/// The type and width at each location. Varyings that share a location count as one vector, up to the last component in
/// use.
pub fn locations(varyings: &[Varying]) -> Locations {
    let mut locations = Locations::new();
    for varying in varyings {
        let (_, count) = locations.entry(varying.location).or_insert((varying.scalar, 0));
        *count = varying.component.saturating_add(varying.count).max(*count);
    }
    locations
}

/// Whether a varying has one value for each vertex, patch or primitive.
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

/// A variable that is bound through a descriptor set.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Descriptor {
    /// The variable's name; for a GLSL block with no instance name, its only member's, or else
    /// the block's. `None` where names were stripped.
    pub name: Option<String>,
    /// Its other names: those of its block and of the block's only member, unless one of them is `name`.
    pub aliases: Vec<String>,
    pub set: u32,
    pub binding: u32,
    pub kind: DescriptorKind,
    /// The length of the descriptor array: 1 for a single one, `None` for a runtime array.
    pub count: Option<u32>,
    /// Whether the entry point can reach it.
    pub used: bool,
    /// Whether it is a storage buffer or image that is not declared read-only.
    pub writable: bool,
    /// The layout of a buffer.
    pub block: Option<BlockLayout>,
    /// The type of an image or texel buffer.
    pub image: Option<ImageType>,
    /// The index of an input attachment.
    pub attachment: Option<u32>,
    /// The variable's id in the module.
    pub id: u32,
    /// What the entry point does with it.
    pub uses: DescriptorAccess,
}

impl Descriptor {
    /// The descriptor's set and binding, in the form in which a [`super::Placement`] has them.
    pub fn set_and_binding(&self) -> [u32; 2] {
        [self.set, self.binding]
    }
}

/// What an entry point does with a descriptor.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DescriptorAccess {
    /// Whether the entry point loads texels from this storage image.
    pub reads: bool,
    /// Whether the entry point stores texels to this storage image.
    pub writes: bool,
    /// Whether the entry point asks for the length of this buffer's runtime array.
    pub queries_length: bool,
    /// The set and binding, and the type, of each image that the entry point samples with this sampler.
    pub samples: Vec<([u32; 2], ImageType)>,
}

/// A `VkDescriptorType`.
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
        let is_for_sampling =
            |kind| matches!(kind, Self::Sampler | Self::SampledImage | Self::CombinedImageSampler);
        if self == other {
            Some(self)
        } else if is_for_sampling(self) && is_for_sampling(other) {
            Some(Self::CombinedImageSampler)
        } else {
            None
        }
    }
}

/// An image's type as a shader declares it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImageType {
    pub dimension: spirv::Dim,
    pub arrayed: bool,
    /// Whether it is declared as a depth image, as those that are sampled with a comparison are.
    pub is_depth: bool,
    pub multisampled: bool,
    pub format: spirv::ImageFormat,
    /// The type of each component that a read gives.
    pub scalar: Scalar,
}

/// The layout of a buffer or of push constants.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BlockLayout {
    /// The least size of the block: the end of its last member, counting one element of a runtime array.
    pub min_bytes: u64,
    /// Its members as the source has them, with nested structs flattened to `outer.inner`, and arrays of
    /// structs to `array[].member`.
    pub members: Vec<Member>,
    /// The members under their other names: those that the compiler made by splitting or wrapping, and the numbers
    /// that they would have in a module with no names.
    pub compiled: Vec<Member>,
    /// The offset and stride of the runtime array that ends the block, if there is one.
    pub tail: Option<[u64; 2]>,
}

/// One member of a block: a scalar, vector or matrix, or an array of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    /// Its byte offset in the block. Inside an array of structs, this is its offset in the first element.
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
    /// The member's name and offset in each element of the arrays of structs that it is in, each with the member itself.
    /// So `items[].mass` gives `items[0].mass`, `items[1].mass` and so on, up to [`ELEMENT_LIMIT`].
    pub fn elements(&self) -> Vec<(String, usize, &Self)> {
        let mut elements = vec![(self.name.clone(), self.offset as usize)];
        for &[length, stride] in &self.repeats {
            let expand_first_array = |(name, offset): (String, usize)| {
                (0..length as usize).map(move |index| {
                    let indexed_name = name.replacen("[]", &format!("[{index}]"), 1);
                    (indexed_name, offset + index * stride as usize)
                })
            };
            elements = elements.into_iter().flat_map(expand_first_array).take(ELEMENT_LIMIT).collect();
        }
        elements.into_iter().map(|(name, offset)| (name, offset, self)).collect()
    }

    /// Whether the member is a `uvec2`, in which shaders without 64-bit integers take an address.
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
        used.dedup_by_key(|descriptor| descriptor.set_and_binding());
        used
    }

    /// Whether what the entry point computes can depend on how its threads fall into subgroups.
    pub fn uses_subgroups(&self) -> bool {
        // SPIR-V has some twenty such capabilities, and names them all in these three ways.
        let prefixes = ["Group", "Subgroup", "CooperativeMatrix"];
        let mut names = self.capabilities.iter().map(|capability| format!("{capability:?}"));
        names.any(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
    }

    /// The size of the push constants, rounded up to whole words.
    pub fn push_constant_bytes(&self) -> u32 {
        self.push_constants
            .as_ref()
            .map_or(0, |block| block.min_bytes.min(1 << 31).next_multiple_of(4) as u32)
    }
}
