//! The reasons for which a wanted call is not lifted.

use ash::vk;

use crate::Error;
use crate::data::FILE_LIMIT;
use crate::files::MIB;
use crate::layer::refusal::LayerRefusal;

/// Why a call cannot be lifted. The text completes "not lifted, since …".
#[derive(Debug, thiserror::Error)]
pub enum LiftRefusal {
    #[error("{0}")]
    Layer(LayerRefusal),
    /// The pipeline's module could not be read or reflected.
    #[error("{0}")]
    Shader(Error),
    #[error("its pipeline was given another debug name; lift it by that name")]
    Renamed,
    #[error("it takes its descriptors from a buffer or heap, whose bytes only the driver can read")]
    NoDescriptorSets,
    #[error("its {0} stage is not one that a bench file can run")]
    OtherStage(&'static str),
    #[error("{0}")]
    Draw(#[from] DrawObstacle),
    #[error("set {set} binding {binding} {obstacle}")]
    Binding { set: u32, binding: u32, obstacle: DescriptorObstacle },
    #[error("`{name}` is larger than the {} MiB that a data file may be", FILE_LIMIT / MIB)]
    BufferTooLarge { name: String },
    #[error("`{name}` is seen as texels and as something else at once")]
    MixedFormats { name: String },
    #[error("`{name}` is written, and is also seen through a view that a bench file cannot tie to it")]
    OverlappingViews { name: String },
    #[error("`{name}` has pointers stored inside it, and only those in push constants can be followed")]
    StoredPointers { name: String },
    #[error("it can write nothing that a bench file could check")]
    NoOutputs,
    #[error("it ran no workgroups; lift another call")]
    NoWorkgroups,
    /// The call's `bytes` do not fit in what is left of `limit` bytes.
    #[error(
        "its {} MiB of data would pass the limit of {} MiB; {}raise --lift-limit",
        .bytes.div_ceil(MIB),
        .limit / MIB,
        if .bytes <= .limit { "lift it alone, or " } else { "" }
    )]
    OverLimit { bytes: u64, limit: u64 },
    #[error("its data could not be kept in TMPDIR ({0}); make room there, or give the number of a call")]
    NotHeld(std::io::Error),
    #[error("its files could not be written ({0})")]
    Unwritable(Error),
}

/// Why a bench file cannot make a draw. The text completes "not lifted, since …".
#[derive(Debug, thiserror::Error)]
pub enum DrawObstacle {
    #[error("it draws with {0}, which a bench file cannot declare")]
    Feature(&'static str),
    #[error("a target or a vertex attribute has the format {0:?}, which a bench file cannot declare")]
    Format(vk::Format),
    #[error("it draws into no colour or depth target")]
    NoTarget,
    #[error("its shaders read a colour target of its own render pass")]
    FeedbackLoop,
    #[error("its vertex shader reads location {0}, which has no attribute")]
    NoAttribute(u32),
    #[error("its vertex buffer {0} is not bound, or cannot be copied from")]
    NoVertexBuffer(u32),
    #[error("it reads past the end of its index buffer")]
    ShortOfIndices,
    #[error("it has no vertices, no instances or an empty scissor; lift another call")]
    Empty,
}

/// Why a bench file cannot bind what a descriptor refers to. The text follows a subject such as "set 0 binding 1".
#[derive(Debug, thiserror::Error)]
pub enum DescriptorObstacle {
    #[error("is a depth image, which a compute queue may not copy")]
    DepthOnComputeQueue,
    #[error("has something other than what its shader declares")]
    WrongKind,
    #[error("has the format {0:?}, which a bench file cannot declare")]
    UnknownFormat(vk::Format),
}
