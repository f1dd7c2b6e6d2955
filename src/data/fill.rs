//! The initial contents of buffers and images, which are generated only when they are first needed.

use rand::{RngExt, SeedableRng};

use super::{ElementType, Number};
use crate::plan::{Contents, Image};

/// What a buffer or image holds before an arm runs. Each range leaves out its end.
#[derive(Clone)]
pub enum Fill {
    /// No data. The executor writes a pattern that shows which elements an arm left unwritten.
    Poison,
    Zero,
    /// These values, over and over.
    Repeat(Vec<Number>),
    /// Counts up from the start of the range, and wraps at its end. A colour counts in steps of 1/255.
    Sequence([Number; 2]),
    /// Uniformly distributed values.
    Random {
        range: [Number; 2],
        seed: [u8; 32],
    },
    /// The contents of a data file.
    File(Contents),
    /// An image's first mip level, from which the other levels are computed.
    FirstLevel(Contents, Image),
}

impl Fill {
    /// The bytes of `count` elements, generated on first use.
    pub fn contents(&self, element: ElementType, count: usize) -> Contents {
        match self.clone() {
            Self::File(bytes) => bytes,
            fill => Contents::lazy(move || fill.generate(element, count)),
        }
    }

    fn generate(&self, element: ElementType, count: usize) -> Vec<u8> {
        match self {
            Self::File(bytes) => bytes.to_vec(),
            Self::FirstLevel(bytes, image) => append_mips(bytes.to_vec(), element, image),
            Self::Poison | Self::Zero => vec![0; element.bytes(count)],
            Self::Repeat(values) => element.encode((0..count).map(|index| values[index % values.len()])),
            Self::Sequence(range) => generate_sequence(element, count, *range),
            Self::Random { range, seed } => generate_random(element, count, *range, *seed),
        }
    }
}

fn generate_sequence(element: ElementType, count: usize, range: [Number; 2]) -> Vec<u8> {
    if element.is_normalised() {
        let [low, high] = range.map(|bound| (bound.real() * 255.0).round());
        let period = (high - low).max(1.0);
        element.encode((0..count).map(|index| (low + index as f64 % period) / 255.0))
    } else if element.is_integer() {
        let [low, high] = range.map(Number::ceil);
        // Unlike `take`, `zip` lets `encode` know the length in advance.
        let integers = (0..count).zip((low..high).cycle());
        element.encode(integers.map(|(_, integer)| Number::Whole(integer)))
    } else {
        let [low, high] = range.map(Number::real);
        let period = (high - low).ceil();
        element.encode((0..count).map(|index| low + index as f64 % period))
    }
}

fn generate_random(element: ElementType, count: usize, range: [Number; 2], seed: [u8; 32]) -> Vec<u8> {
    let mut generator = rand_chacha::ChaCha8Rng::from_seed(seed);
    if element.is_64_bit_integer() {
        let [low, high] = range.map(Number::ceil);
        return element.encode((0..count).map(|_| Number::Whole(generator.random_range(low..high))));
    }

    let [low, high] = range.map(Number::real);
    let is_integer = element.is_integer();
    element.encode((0..count).map(|_| {
        let value = low + generator.random::<f64>() * (high - low);
        if is_integer { value.floor().min(high.ceil() - 1.0) } else { value }
    }))
}

/// Appends the other mip levels to an image's first, with a box filter: each texel is the mean of two texels of
/// the level before along every axis that is longer than 1.
fn append_mips(mut bytes: Vec<u8>, element: ElementType, image: &Image) -> Vec<u8> {
    let channels = image.format.channels.len();
    for mip in 1..image.mips {
        let source_size = image.size_of(mip - 1).map(|side| side as usize);
        let [source_width, source_height, source_depth] = source_size;
        let source_start = image.texels_before(mip - 1) as usize;
        let [width, height, depth] = image.size_of(mip).map(|side| side as usize);
        // The corners of a 2×2×2 box that lie within the source level.
        let corners: Vec<[usize; 3]> = (0..8)
            .map(|corner| [0, 1, 2].map(|axis| (corner >> axis) & 1))
            .filter(|corner| (0..3).all(|axis| corner[axis] < source_size[axis]))
            .collect();

        let mean = |index: usize| {
            let channel = index % channels;
            let texel = index / channels;
            let row = texel / width;
            let slice = row / height;
            let x = texel % width;
            let y = row % height;
            let z = slice % depth;
            let layer = slice / depth;
            let sample = |[dx, dy, dz]: &[usize; 3]| {
                let source_slice = layer * source_depth + 2 * z + dz;
                let source_row = source_slice * source_height + 2 * y + dy;
                let source_texel = source_start + source_row * source_width + 2 * x + dx;
                element.get(&bytes, source_texel * channels + channel)
            };
            let sum: f64 = corners.iter().map(sample).sum();
            sum / corners.len() as f64
        };

        let count = width * height * depth * image.layers as usize * channels;
        let level = element.encode((0..count).map(mean));
        bytes.extend(level);
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{Numeric, TexelFormat};

    fn values(element: ElementType, count: usize, fill: Fill) -> Vec<f64> {
        let bytes = fill.contents(element, count);
        (0..count).map(|index| element.get(&bytes, index)).collect()
    }

    #[test]
    fn random_integers_cover_their_range_and_leave_out_its_end() {
        for bits in [8, 32, 64] {
            let fill = Fill::Random { range: [-2, 2].map(Number::Whole), seed: [1; 32] };
            let mut drawn = values(ElementType::Plain(Numeric::Sint, bits), 500, fill);
            drawn.sort_by(f64::total_cmp);
            drawn.dedup();
            assert_eq!(drawn, [-2.0, -1.0, 0.0, 1.0]);
        }
    }

    #[test]
    fn sequences_wrap_and_patterns_repeat() {
        for element in [ElementType::BFloat16, ElementType::Bytes] {
            assert_eq!(values(element, 4, Fill::Sequence([1, 4].map(Number::Whole))), [1.0, 2.0, 3.0, 1.0]);
            assert_eq!(values(element, 4, Fill::Repeat(vec![7.0.into(), 9.0.into()])), [7.0, 9.0, 7.0, 9.0]);
        }
    }

    #[test]
    fn each_layer_gets_mips_of_its_own() {
        let format = TexelFormat::from_name("r32float").unwrap();
        let image = Image { mips: 3, layers: 2, ..Image::new(format, 2, [4, 2, 1]) };
        let first = ElementType::F32.encode((0..16).map(f64::from));
        assert_eq!(
            values(ElementType::F32, 22, Fill::FirstLevel(first.into(), image))[16..],
            [2.5, 4.5, 10.5, 12.5, 3.5, 11.5]
        );
    }
}
