//! A buffer or image with its parameters worked out.

use std::sync::Arc;

use super::{ElementType, Fill, Members};
use crate::plan::{Contents, ResourceShape, TexelFormat};

pub struct BenchArray {
    pub name: String,
    pub element: ElementType,
    /// The format of its texels. A buffer need not have one.
    pub format: Option<TexelFormat>,
    /// Elements in all: one for each channel of each texel.
    pub count: usize,
    pub shape: ResourceShape,
    /// A buffer's dimensions as NumPy orders them, if it has been given any.
    pub sides: Vec<u64>,
    /// What an output is compared as, if that is not its elements.
    pub members: Option<Members>,
    pub fill: Fill,
    /// How it is checked, if it is an output.
    pub check: Option<OutputCheck>,
    /// What it holds before an arm runs, unless that is poison.
    pub contents: Contents,
}

#[derive(Default)]
pub struct OutputCheck {
    /// The right contents, and what to call them.
    pub expected: Option<(String, Contents)>,
    pub oracle: Option<OutputOracle>,
    pub tolerance: Tolerance,
    /// The values in one record, if records may come in any order.
    pub unordered: Option<usize>,
}

impl OutputCheck {
    /// Whether only another arm can say what the output should hold.
    pub fn needs_reference(&self) -> bool {
        self.expected.is_none() && self.oracle.is_none()
    }
}

/// A caller's test of an output, given its type and its bytes. It says what is wrong.
pub type OutputOracle = Arc<dyn Fn(ElementType, &[u8]) -> Result<(), String> + Send + Sync>;

/// The two parts add up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tolerance {
    pub absolute: f64,
    pub relative: f64,
}

impl Tolerance {
    pub fn is_exact(self) -> bool {
        self == Self::default()
    }

    pub fn scaled(self, share: f64) -> Self {
        Self { absolute: self.absolute * share, relative: self.relative * share }
    }

    /// How far an element is from the one wanted, if that is within the tolerance.
    pub fn difference(self, got: f64, want: f64) -> Option<f64> {
        if got == want || (got.is_nan() && want.is_nan()) {
            return Some(0.0);
        }
        Some((got - want).abs())
            .filter(|&difference| difference.is_finite() && difference <= self.allowed(want))
    }

    pub fn allowed(self, want: f64) -> f64 {
        // The slack keeps a difference of exactly one 8-bit step within a tolerance of 1/255.
        (self.absolute + self.relative * want.abs()) * (1.0 + 1e-9)
    }
}

/// The place of an element along each of these dimensions, of which the last varies fastest.
fn unravel(index: usize, dimensions: Vec<u64>) -> Vec<u64> {
    let mut rest = index as u64;
    let mut coordinates = Vec::new();
    for side in dimensions.into_iter().rev() {
        coordinates.insert(0, rest % side);
        rest /= side;
    }
    coordinates
}

impl BenchArray {
    /// Elements in one texel, or 1.
    pub fn channels(&self) -> usize {
        self.format.map_or(1, |format| format.channels.len())
    }

    /// How many values are compared: its members, or else its elements.
    pub fn values(&self) -> usize {
        self.members.as_ref().map_or(self.count, Members::count)
    }

    /// A value's type, and the index at which that type reads it.
    #[inline]
    pub fn locate(&self, index: usize) -> (ElementType, usize) {
        self.members
            .as_ref()
            .map_or((self.element, index), |members| members.locate(index))
    }

    #[inline]
    pub fn value(&self, bytes: &[u8], index: usize) -> f64 {
        let (element, at) = self.locate(index);
        element.get(bytes, at)
    }

    pub fn is_poison(&self, bytes: &[u8], index: usize) -> bool {
        let (element, at) = self.locate(index);
        element.is_poison(bytes, at)
    }

    /// A value, as messages give it.
    pub fn spell(&self, bytes: &[u8], index: usize) -> String {
        let (element, at) = self.locate(index);
        if element.is_poison(bytes, at) { "unwritten".into() } else { element.spell(bytes, at) }
    }

    /// The tolerance of one value. Integers among members are ids, counts or bits, and must be exact.
    #[inline]
    pub fn tolerance(&self, check: &OutputCheck, index: usize) -> Tolerance {
        let is_exact = self.members.is_some() && self.locate(index).0.is_integer();
        if is_exact { Tolerance::default() } else { check.tolerance }
    }

    /// A value's place along each of its [`Self::dimensions`], or a member's record and its place there.
    pub fn coordinates(&self, index: usize) -> Vec<u64> {
        if let Some(members) = &self.members {
            let (record, member) = members.position(index);
            return record.into_iter().chain([member]).map(|number| number as u64).collect();
        }
        unravel(index, self.dimensions())
    }

    /// Its dimensions, as NumPy orders them. The levels of a mip chain differ in theirs, so it has only one.
    pub fn dimensions(&self) -> Vec<u64> {
        if !self.sides.is_empty() {
            return self.sides.clone();
        }
        let Some(image) = self.shape.image().filter(|image| image.mips == 1) else {
            return vec![self.count as u64];
        };
        let more_than_one = |length: u64| Some(length).filter(|&length| length > 1);
        let sides = image.size[..image.dimensions].iter().rev().map(|&side| side.into());
        more_than_one(image.layers.into())
            .into_iter()
            .chain(sides)
            .chain(more_than_one(self.channels() as u64))
            .collect()
    }

    /// A value's place, as messages name it.
    pub fn place(&self, index: usize) -> String {
        match self.members.as_ref().map(|members| members.position(index)) {
            Some((Some(record), member)) => format!("{}[{record}].{member}", self.name),
            Some((None, member)) => format!("{}.header[{member}]", self.name),
            None => self.place_of_element(index),
        }
    }

    /// The same for an element, whatever its members.
    pub fn place_of_element(&self, index: usize) -> String {
        if self.sides.len() > 1 {
            return format!("{}{:?}", self.name, unravel(index, self.dimensions()));
        }
        let name = &self.name;
        let texel = (index / self.channels()) as u64;
        let channel = self
            .format
            .map(|format| format!(".{}", format.channels[index % self.channels()].letter));
        let channel = channel.unwrap_or_default();
        let Some(image) = self.shape.image() else { return format!("{name}[{texel}]{channel}") };
        let mip = (0..image.mips).rfind(|&mip| image.texels_before(mip) <= texel).unwrap_or(0);
        let mut rest = texel - image.texels_before(mip);
        let mut parts = Vec::new();
        for (axis, side) in ["x", "y", "z"].into_iter().zip(image.size_of(mip)).take(image.dimensions) {
            parts.push(format!("{axis}={}", rest % u64::from(side)));
            rest /= u64::from(side);
        }
        parts.extend((image.layers > 1).then(|| format!("layer={rest}")));
        parts.extend((image.mips > 1).then(|| format!("mip={mip}")));
        format!("{name}[{}]{channel}", parts.join(", "))
    }

    #[cfg(test)]
    pub fn sample(element: ElementType, count: usize, fill: Fill) -> Self {
        Self {
            name: "out".into(),
            element,
            format: None,
            count,
            shape: ResourceShape::Buffer { bytes: element.bytes(count) as u64 },
            sides: Vec::new(),
            members: None,
            contents: fill.contents(element, count),
            fill,
            check: None,
        }
    }
}
