//! The reasons for which the layer cannot lift a call. The layer sends them to the command, which reports them.

use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};

/// Why the layer recorded no copies around a call. The text completes "not lifted, since …".
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum LayerRefusal {
    /// What is bound at this set and binding cannot be lifted.
    Binding {
        set: u32,
        binding: u32,
        obstacle: LiftObstacle,
    },
    /// The buffer with an indirect call's counts cannot be read.
    IndirectBuffer(LiftObstacle),
    /// The dispatch has a base workgroup other than zero, or is not a plain compute dispatch.
    BaseWorkgroup,
    /// The draw's render pass cannot be interrupted for the copies.
    Pass(PassObstacle),
    Target(LiftObstacle),
    IndexBuffer(LiftObstacle),
    /// The command makes several draws, or does not give its counts as a plain or indirect draw does.
    NotOneDraw,
    /// A buffer has to be kept alive for the copies, but is sparse, imported from the host, or already without memory.
    MemoryCannotBeKept,
    /// Reading a multisampled image would displace what the layer cannot bind again, or count in a query.
    ComputeStateInUse,
    /// The device cannot run the shader that reads a multisampled image.
    SamplesUnreadable,
    /// The layer could not get memory for the copies.
    NoRoom,
}

impl Display for LayerRefusal {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Binding { set, binding, obstacle } => write!(f, "set {set} binding {binding} {obstacle}"),
            Self::IndirectBuffer(obstacle) => write!(f, "the source of its counts {obstacle}"),
            Self::BaseWorkgroup => f.write_str("its workgroups do not start at 0, as a bench file's do"),
            Self::Pass(obstacle) => obstacle.fmt(f),
            Self::Target(obstacle) => write!(f, "one of its targets {obstacle}"),
            Self::IndexBuffer(obstacle) => write!(f, "its index buffer {obstacle}"),
            Self::NotOneDraw => {
                f.write_str("its command makes several draws, or as many as the device decides")
            }
            Self::MemoryCannotBeKept => f.write_str(
                "the program may take away the memory of a buffer that its shader does not have to use",
            ),
            Self::ComputeStateInUse => f.write_str(
                "reading its multisampled images takes a dispatch, which would disturb the program's own dispatches or queries",
            ),
            Self::SamplesUnreadable => {
                f.write_str("the device cannot read so large a multisampled image; try a smaller window")
            }
            Self::NoRoom => f.write_str(
                "there was no room for its data beside the others'; lift it alone, or raise --lift-limit",
            ),
        }
    }
}

/// Why the layer cannot end a draw's render pass and resume it. The text completes "not lifted, since …".
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum PassObstacle {
    Secondary,
    Subpasses,
    Suspended,
    Layered,
    /// The pass has a struct of this `VkStructureType` in one of its chains.
    Extended(i32),
    OpenQuery,
    Conditional,
    TransformFeedback,
    /// The layer did not see the pass, its framebuffer or the pipeline being created, or could not create the twin.
    Unknown,
}

impl Display for PassObstacle {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Secondary => {
                "it is in a secondary command buffer, where its render pass cannot be interrupted"
            }
            Self::Subpasses => "its render pass has several subpasses, and cannot be interrupted",
            Self::Suspended => "its render pass is suspended and resumed, and cannot be interrupted",
            Self::Layered => "its render pass draws into several layers or views",
            Self::Extended(kind) => {
                return write!(
                    f,
                    "its render pass has a struct of sType {kind}, which a bench file cannot declare"
                );
            }
            Self::OpenQuery => "a query is active, so its render pass cannot be interrupted",
            Self::Conditional => "it runs under conditional rendering",
            Self::TransformFeedback => "it runs under transform feedback",
            Self::Unknown => "the layer does not know how to resume its render pass",
        })
    }
}

/// Why a descriptor or a resource cannot be lifted. The text follows a subject such as "set 0 binding 1".
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum LiftObstacle {
    /// No descriptor was written there, or it is of a type that the layer does not follow.
    Unwritten,
    /// The layer did not see the handle being created.
    UnknownHandle,
    UnfollowedIndices,
    UpdateAfterBind,
    PartlyBoundArray,
    PartlyBoundImage,
    UncopyableBuffer,
    UncopyableImage,
    ImageReadByOtherQueue,
    MultisampledArray,
    StencilOrPlane,
    /// A 2D view of a 3D image, or a view of an image whose compressed blocks may be viewed as texels.
    SliceOrBlockView,
    /// A view with `VkImageViewSlicedCreateInfoEXT`.
    SlicedView,
    /// A view with another struct in its `pNext` chain.
    ExtendedView,
    YcbcrSampler,
}

impl Display for LiftObstacle {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Unwritten => "has nothing in it that a bench file can declare",
            Self::UnknownHandle => "is null, or something that the program did not create itself",
            Self::UnfollowedIndices => "is bound by its address, or has an index of restart of its own",
            Self::UpdateAfterBind => "may be updated after it is bound, so what it will hold is not known",
            Self::PartlyBoundArray => "is a partly bound array, of which only the shader knows what it uses",
            Self::PartlyBoundImage => {
                "is a partly bound image, which may be in any layout if the shader does not use it"
            }
            Self::UncopyableBuffer => "is a buffer that cannot be copied from",
            Self::UncopyableImage => {
                "is an image that is transient, is shared with another program, or otherwise cannot be copied from"
            }
            Self::ImageReadByOtherQueue => {
                "is an image that another queue may be reading, and copying it would change its layout"
            }
            Self::MultisampledArray => "is a multisampled image with several layers",
            Self::StencilOrPlane => "is a stencil or a plane, which a bench file cannot declare",
            Self::SliceOrBlockView => {
                "is a slice of a 3D image or the blocks of a compressed one, which a bench file cannot declare"
            }
            Self::SlicedView => "is a sliced view of a 3D image, which a bench file cannot declare",
            Self::ExtendedView => "is a view with a struct in its pNext that a bench file cannot declare",
            Self::YcbcrSampler => "is a sampler that converts YCbCr, which a bench file cannot declare",
        })
    }
}
