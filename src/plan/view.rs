//! The part of a resource that a pass uses.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{ResourceId, ResourceShape};

/// A range of a buffer's bytes, or of an image's mip levels and layers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResourceView {
    pub resource: ResourceId,
    /// The bytes of a buffer, or the mip levels of an image.
    pub span: Range<u64>,
    /// The layers of an image. A buffer has the one layer `0..1`.
    pub layers: Range<u32>,
}

impl ResourceView {
    /// A view of all of a resource.
    pub fn whole(resource: ResourceId, shape: &ResourceShape) -> Self {
        match shape {
            ResourceShape::Image(image) => {
                Self { resource, span: 0..image.mips.into(), layers: 0..image.layers }
            }
            _ => Self::bytes(resource, 0..shape.bytes()),
        }
    }

    /// A view of some bytes of a buffer.
    pub fn bytes(resource: ResourceId, span: Range<u64>) -> Self {
        Self { resource, span, layers: 0..1 }
    }

    /// The mip levels of a view of an image.
    pub fn mips(&self) -> Range<u32> {
        self.span.start as u32..self.span.end as u32
    }

    /// A view of each single layer of each single mip level in a view of an image.
    pub fn parts(&self) -> impl Iterator<Item = Self> + use<> {
        let Self { resource, span, layers } = self.clone();
        span.flat_map(move |mip| {
            layers
                .clone()
                .map(move |layer| Self { resource, span: mip..mip + 1, layers: layer..layer + 1 })
        })
    }

    /// The number of bytes, or of mip levels.
    pub fn length(&self) -> u64 {
        self.span.end - self.span.start
    }

    /// The size of what the view shows of a resource of this shape.
    pub fn byte_count(&self, shape: &ResourceShape) -> u64 {
        let Some(image) = shape.image() else { return self.length() };
        let mips = self.mips();
        let of_all_layers = image.bytes_before(mips.end) - image.bytes_before(mips.start);
        of_all_layers / u64::from(image.layers) * self.layers.len() as u64
    }

    /// Whether two views have some part of one resource in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        fn intersect<T: Ord>(a: &Range<T>, b: &Range<T>) -> bool {
            a.start < b.end && b.start < a.end
        }
        self.resource == other.resource
            && intersect(&self.span, &other.span)
            && intersect(&self.layers, &other.layers)
    }
}
