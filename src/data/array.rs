//! One buffer or image of a bench file in one case: its type, size and contents, and how it is checked.

use std::sync::Arc;

use super::{ElementType, Fill, Members};
use crate::plan::{Contents, ResourceShape, TexelFormat};

/// A buffer or image of a bench file, with every expression in its entry evaluated.
///
/// A comparison goes over the array's *values*. These are its [`Members`] if it has any, and otherwise its
/// elements.
pub struct BenchArray {
    pub name: String,
    pub element: ElementType,
    /// The format of its texels. A buffer need not have one.
    pub format: Option<TexelFormat>,
    /// The total number of elements: one for each channel of each texel.
    pub count: usize,
    pub shape: ResourceShape,
    /// A buffer's dimensions in NumPy's order. Empty for an image, and for a buffer that was given none.
    pub buffer_dimensions: Vec<u64>,
    /// The struct layout by which an output is compared, in place of its element type.
    pub members: Option<Members>,
    pub fill: Fill,
    /// How the array is checked. Only an output has this.
    pub check: Option<OutputCheck>,
    /// What the array holds before an arm runs. Not used if the fill is poison.
    pub contents: Contents,
    /// The stencil value of each texel of a depth image before an arm runs, unless they are all 0.
    pub stencil: Option<Contents>,
}

/// What an output is compared with, and how closely it must match.
#[derive(Default)]
pub struct OutputCheck {
    /// The contents that `expect` gives.
    pub expected: Option<ExpectedContents>,
    pub oracle: Option<OutputOracle>,
    pub tolerance: Tolerance,
    /// How many texels, or values that are in no texel, may be beyond the tolerance.
    pub outliers: usize,
    /// The number of values in one record, if `ignore_order` lets the records come in any order.
    pub unordered_width: Option<usize>,
}

/// What an output must hold after a run.
pub struct ExpectedContents {
    /// What messages call these contents, such as the path of their file.
    pub source: String,
    pub contents: Contents,
}

impl OutputCheck {
    /// Whether only another arm can say what the output should hold.
    pub fn needs_reference(&self) -> bool {
        self.expected.is_none() && self.oracle.is_none()
    }
}

/// A library user's test of an output, given its element type and its bytes. The error says what is wrong.
pub type OutputOracle =
    Arc<dyn Fn(ElementType, &[u8]) -> Result<(), Box<dyn std::error::Error>> + Send + Sync>;

/// How far a value may be from the wanted one: by `absolute + relative * |wanted|`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tolerance {
    pub absolute: f64,
    pub relative: f64,
}

impl Tolerance {
    pub fn is_exact(self) -> bool {
        self == Self::default()
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self { absolute: self.absolute * factor, relative: self.relative * factor }
    }

    /// The absolute difference between two values, or `None` if it exceeds the tolerance. NaN equals NaN.
    pub fn difference_within(self, got: f64, want: f64) -> Option<f64> {
        if got == want || (got.is_nan() && want.is_nan()) {
            return Some(0.0);
        }
        let difference = (got - want).abs();
        let is_within = difference.is_finite() && difference <= self.allowed_difference(want);
        is_within.then_some(difference)
    }

    /// The greatest difference from `want` that passes.
    pub fn allowed_difference(self, want: f64) -> f64 {
        // The slack keeps a difference of exactly one 8-bit step within a tolerance of 1/255.
        (self.absolute + self.relative * want.abs()) * (1.0 + 1e-9)
    }
}

/// The coordinates of the element at `index`, along dimensions of which the last varies fastest.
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
    /// The number of elements in one texel. It is 1 for a buffer with no format.
    pub fn channels(&self) -> usize {
        self.format.map_or(1, |format| format.channels.len())
    }

    /// The number of values that are compared.
    pub fn value_count(&self) -> usize {
        self.members.as_ref().map_or(self.count, Members::count)
    }

    /// The number of consecutive values that count as one outlier.
    pub fn values_in_a_texel(&self) -> usize {
        if self.members.is_some() { 1 } else { self.channels() }
    }

    /// The type of the value at `index`, and its index if the array's bytes are read as elements of that
    /// type.
    #[inline]
    pub fn locate(&self, index: usize) -> (ElementType, usize) {
        self.members
            .as_ref()
            .map_or((self.element, index), |members| members.locate(index))
    }

    #[inline]
    pub fn value(&self, bytes: &[u8], index: usize) -> f64 {
        let (element, element_index) = self.locate(index);
        element.get(bytes, element_index)
    }

    pub fn is_poison(&self, bytes: &[u8], index: usize) -> bool {
        let (element, element_index) = self.locate(index);
        element.is_poison(bytes, element_index)
    }

    /// The value at `index`, as messages show it.
    pub fn format_value(&self, bytes: &[u8], index: usize) -> String {
        let (element, element_index) = self.locate(index);
        if element.is_poison(bytes, element_index) {
            return "unwritten".into();
        }
        element.format_element(bytes, element_index)
    }

    /// The tolerance of one value. Integer members are ids, counts or bit fields, so they must match exactly.
    #[inline]
    pub fn tolerance(&self, check: &OutputCheck, index: usize) -> Tolerance {
        if let Some(members) = &self.members {
            let (element, _) = members.locate(index);
            if element.is_integer() {
                return Tolerance::default();
            }
        }
        check.tolerance
    }

    /// The coordinates of a value along [`Self::dimensions`]. A struct's member has `[record, member]`, or in the
    /// header `[member]`.
    pub fn coordinates(&self, index: usize) -> Vec<u64> {
        let Some(members) = &self.members else { return unravel(index, self.dimensions()) };
        match members.position(index) {
            (Some(record), member) => vec![record as u64, member as u64],
            (None, member) => vec![member as u64],
        }
    }

    /// The array's dimensions in NumPy's order, such as `[samples, layers, height, width, channels]`. A mip chain is flat,
    /// since its levels differ in size.
    pub fn dimensions(&self) -> Vec<u64> {
        if !self.buffer_dimensions.is_empty() {
            return self.buffer_dimensions.clone();
        }
        let Some(image) = self.shape.image().filter(|image| image.mips == 1) else {
            return vec![self.count as u64];
        };

        let mut dimensions = Vec::new();
        if image.samples > 1 {
            dimensions.push(image.samples.into());
        }
        if image.layers > 1 {
            dimensions.push(image.layers.into());
        }
        dimensions.extend(image.size[..image.dimensions].iter().rev().map(|&side| u64::from(side)));
        if self.channels() > 1 {
            dimensions.push(self.channels() as u64);
        }
        dimensions
    }

    /// What messages call the value at `index`, such as `out[7]`, or `out[7].2` for a member of a record.
    pub fn value_label(&self, index: usize) -> String {
        match self.members.as_ref().map(|members| members.position(index)) {
            Some((Some(record), member)) => format!("{}[{record}].{member}", self.name),
            Some((None, member)) => format!("{}.header[{member}]", self.name),
            None => self.element_label(index),
        }
    }

    /// What messages call the element at `index`, ignoring any members: `out[7]`, `out[1, 3]` or `out[x=3, y=1].r`.
    pub fn element_label(&self, index: usize) -> String {
        let name = &self.name;
        if self.buffer_dimensions.len() > 1 {
            return format!("{name}{:?}", unravel(index, self.dimensions()));
        }
        let texel = (index / self.channels()) as u64;
        let channel = match self.format {
            Some(format) => format!(".{}", format.channels[index % self.channels()].letter),
            None => String::new(),
        };
        let Some(image) = self.shape.image() else { return format!("{name}[{texel}]{channel}") };

        let mip = (0..image.mips).rfind(|&mip| image.texels_before(mip) <= texel).unwrap_or(0);
        let mut rest = texel - image.texels_before(mip);
        let mut parts = Vec::new();
        for (axis, side) in ["x", "y", "z"].into_iter().zip(image.size_of(mip)).take(image.dimensions) {
            parts.push(format!("{axis}={}", rest % u64::from(side)));
            rest /= u64::from(side);
        }
        if image.layers > 1 {
            parts.push(format!("layer={}", rest % u64::from(image.layers)));
        }
        if image.samples > 1 {
            parts.push(format!("sample={}", rest / u64::from(image.layers)));
        }
        if image.mips > 1 {
            parts.push(format!("mip={mip}"));
        }
        format!("{name}[{}]{channel}", parts.join(", "))
    }

    /// A plain buffer called `out`, for tests.
    #[cfg(test)]
    pub fn sample(element: ElementType, count: usize, fill: Fill) -> Self {
        Self {
            name: "out".into(),
            element,
            format: None,
            count,
            shape: ResourceShape::Buffer { bytes: element.bytes(count) as u64 },
            buffer_dimensions: Vec::new(),
            members: None,
            contents: fill.contents(element, count),
            fill,
            check: None,
            stencil: None,
        }
    }
}
