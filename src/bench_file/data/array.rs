//! A buffer or image with its parameters worked out.

use super::{Element, Fill};
use crate::plan::{Contents, Format, Shape};

pub struct Array {
    pub name: String,
    pub element: Element,
    /// The format of its texels. A buffer need not have one.
    pub format: Option<Format>,
    /// Elements in all: one for each channel of each texel.
    pub count: usize,
    pub shape: Shape,
    pub fill: Fill,
    /// How it is checked, if it is an output.
    pub check: Option<Check>,
    /// What it holds before an arm runs, unless that is poison.
    pub contents: Contents,
}

#[derive(Default)]
pub struct Check {
    /// The right contents, and what to call them.
    pub expected: Option<(String, Contents)>,
    pub absolute: f64,
    pub relative: f64,
    /// The elements in one record, if records may come in any order.
    pub unordered: Option<usize>,
}

impl Check {
    /// How far an element is from the one wanted, if that is within the tolerance.
    pub fn difference(&self, got: f64, want: f64) -> Option<f64> {
        if got == want || (got.is_nan() && want.is_nan()) {
            return Some(0.0);
        }
        Some((got - want).abs())
            .filter(|&difference| difference.is_finite() && difference <= self.allowed(want))
    }

    pub fn allowed(&self, want: f64) -> f64 {
        // The slack keeps a difference of exactly one 8-bit step within a tolerance of 1/255.
        (self.absolute + self.relative * want.abs()) * (1.0 + 1e-9)
    }
}

impl Array {
    /// Elements in one texel, or 1.
    pub fn channels(&self) -> usize {
        self.format.map_or(1, |format| format.channels.len())
    }

    /// Its dimensions, as NumPy orders them. The levels of a mip chain differ in theirs, so it has only one.
    pub fn dimensions(&self) -> Vec<u64> {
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

    /// An element, as messages name it.
    pub fn place(&self, index: usize) -> String {
        let (name, texel) = (&self.name, (index / self.channels()) as u64);
        let channel =
            self.format.map(|format| format!(".{}", format.channels[index % self.channels()].letter));
        let channel = channel.unwrap_or_default();
        let Some(image) = self.shape.image() else { return format!("{name}[{texel}]{channel}") };
        let mip = (0..image.mips).rfind(|&mip| image.texels_before(mip) <= texel).unwrap_or(0);
        let (mut rest, mut parts) = (texel - image.texels_before(mip), Vec::new());
        for (axis, side) in ["x", "y", "z"].into_iter().zip(image.size_of(mip)).take(image.dimensions) {
            parts.push(format!("{axis}={}", rest % u64::from(side)));
            rest /= u64::from(side);
        }
        parts.extend((image.layers > 1).then(|| format!("layer={rest}")));
        parts.extend((image.mips > 1).then(|| format!("mip={mip}")));
        format!("{name}[{}]{channel}", parts.join(", "))
    }

    #[cfg(test)]
    pub fn sample(element: Element, count: usize, fill: Fill) -> Self {
        let (shape, contents) =
            (Shape::Buffer { bytes: element.bytes(count) as u64 }, fill.contents(element, count));
        Self { name: "out".into(), element, format: None, count, shape, contents, fill, check: None }
    }
}
