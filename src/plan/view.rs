//! The part of a resource that a pass uses.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{ResourceId, ResourceShape};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResourceView {
    pub resource: ResourceId,
    /// The bytes of a buffer, or the levels of an image.
    pub span: Range<u64>,
    /// The layers of an image.
    pub layers: Range<u32>,
}

impl ResourceView {
    pub fn whole(resource: ResourceId, shape: &ResourceShape) -> Self {
        match shape {
            ResourceShape::Image(image) => {
                Self { resource, span: 0..image.mips.into(), layers: 0..image.layers }
            }
            _ => Self::bytes(resource, 0..shape.bytes()),
        }
    }

    pub fn bytes(resource: ResourceId, span: Range<u64>) -> Self {
        Self { resource, span, layers: 0..1 }
    }

    pub fn mips(&self) -> Range<u32> {
        self.span.start as u32..self.span.end as u32
    }

    /// Each layer of each level of an image.
    pub fn parts(&self) -> impl Iterator<Item = Self> + use<> {
        let Self { resource, span, layers } = self.clone();
        span.flat_map(move |mip| {
            layers
                .clone()
                .map(move |layer| Self { resource, span: mip..mip + 1, layers: layer..layer + 1 })
        })
    }

    /// Its bytes, or its levels.
    pub fn length(&self) -> u64 {
        self.span.end - self.span.start
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        fn meet<T: Ord>(a: &Range<T>, b: &Range<T>) -> bool {
            a.start < b.end && b.start < a.end
        }
        self.resource == other.resource && meet(&self.span, &other.span) && meet(&self.layers, &other.layers)
    }
}
