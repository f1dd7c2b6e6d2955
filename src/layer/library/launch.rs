//! The commands that run a pipeline without drawing.

use ash::vk;

/// The start of `VkDispatchIndirect2InfoKHR`, which is newer than ash.
#[repr(C)]
pub struct IndirectInfo {
    head: vk::BaseInStructure<'static>,
    pub address: u64,
}

/// A command that runs a pipeline without drawing, and how it gives its size.
#[derive(Clone, Copy)]
pub enum Launch {
    /// A direct dispatch, with its first workgroup and its workgroup counts.
    Groups {
        base: [u32; 3],
        counts: [u32; 3],
    },
    /// An indirect dispatch whose counts are in a buffer.
    Indirect {
        buffer: vk::Buffer,
        offset: u64,
    },
    /// An indirect dispatch whose counts are at a device address.
    IndirectAt {
        address: u64,
    },
    /// A dispatch of one workgroup for each part of a render pass's tile.
    Tile,
    Rays,
}

impl Launch {
    /// Its workgroup counts, if the command gives them.
    pub fn groups(self) -> Option<[u32; 3]> {
        if let Self::Groups { counts, .. } = self { Some(counts) } else { None }
    }

    pub fn bind_point(self) -> vk::PipelineBindPoint {
        if matches!(self, Self::Rays) {
            vk::PipelineBindPoint::RAY_TRACING_KHR
        } else {
            vk::PipelineBindPoint::COMPUTE
        }
    }
}
