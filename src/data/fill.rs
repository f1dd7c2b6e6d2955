//! Contents that are made, not read. They wait until they are needed.

use rand::{RngExt, SeedableRng};

use super::ElementType;
use super::Number;
use crate::plan::{Contents, Image};

#[derive(Clone)]
pub enum Fill {
    Poison,
    Zero,
    /// These values, over and over.
    Repeat(Vec<Number>),
    /// Counts up from the start of the range, and wraps at its end. A colour counts in steps of 1/255.
    Sequence([Number; 2]),
    Random {
        range: [Number; 2],
        seed: [u8; 32],
    },
    File(Contents),
    /// An image's first level, from which the others are made.
    FirstLevel(Contents, Image),
}

impl Fill {
    pub fn contents(&self, element: ElementType, count: usize) -> Contents {
        match self.clone() {
            Self::File(bytes) => bytes,
            fill => Contents::later(move || fill.generate(element, count)),
        }
    }

    fn generate(&self, element: ElementType, count: usize) -> Vec<u8> {
        let indices = 0..count;
        match self {
            Self::File(bytes) => bytes.to_vec(),
            Self::FirstLevel(bytes, image) => with_mips(bytes.to_vec(), element, image),
            Self::Poison | Self::Zero => vec![0; element.bytes(count)],
            Self::Repeat(values) => element.encode(indices.map(|index| values[index % values.len()])),
            Self::Sequence(range) if element.is_normalised() => {
                let [low, high] = range.map(|bound| (bound.real() * 255.0).round());
                element.encode(indices.map(|i| (low + i as f64 % (high - low).max(1.0)) / 255.0))
            }
            Self::Sequence([low, high]) if element.is_integer() => element.encode(
                indices
                    .zip((low.ceil()..high.ceil()).cycle())
                    .map(|(_, whole)| Number::Whole(whole)),
            ),
            Self::Sequence(range) => {
                let [low, high] = range.map(Number::real);
                element.encode(indices.map(|i| low + i as f64 % (high - low).ceil()))
            }
            Self::Random { range, seed } => {
                let mut generator = rand_chacha::ChaCha8Rng::from_seed(*seed);
                if element.is_long() {
                    let wholes = range[0].ceil()..range[1].ceil();
                    return element
                        .encode(indices.map(|_| Number::Whole(generator.random_range(wholes.clone()))));
                }
                let [low, high] = range.map(Number::real);
                let is_integer = element.is_integer();
                element.encode(indices.map(|_| {
                    let value = low + generator.random::<f64>() * (high - low);
                    if is_integer { value.floor().min(high.ceil() - 1.0) } else { value }
                }))
            }
        }
    }
}

/// Each texel of a level is the mean of those that it covers in the one before: two on each side that is longer than 1.
fn with_mips(mut bytes: Vec<u8>, element: ElementType, image: &Image) -> Vec<u8> {
    let channels = image.format.channels.len();
    for mip in 1..image.mips {
        let [large, small] = [mip - 1, mip].map(|mip| image.size_of(mip).map(|side| side as usize));
        let start = image.texels_before(mip - 1) as usize;
        let corners: Vec<_> = (0..8)
            .map(|corner| [0, 1, 2].map(|axis| (corner >> axis) & 1))
            .filter(|step| (0..3).all(|axis| step[axis] < large[axis]))
            .collect();
        let mean = |index: usize| {
            let texel = index / channels;
            let row = texel / small[0];
            let slice = texel / small[0] / small[1];
            let x = texel % small[0];
            let y = row % small[1];
            let z = slice % small[2];
            let layer = slice / small[2];
            let source = |[i, j, k]: &[usize; 3]| {
                ((layer * large[2] + 2 * z + k) * large[1] + 2 * y + j) * large[0] + 2 * x + i
            };
            let sum: f64 = corners
                .iter()
                .map(|step| element.get(&bytes, (start + source(step)) * channels + index % channels))
                .sum();
            sum / corners.len() as f64
        };
        let count = small.iter().product::<usize>() * image.layers as usize * channels;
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
        let format = TexelFormat::called("r32float").unwrap();
        let image =
            Image { format, dimensions: 2, size: [4, 2, 1], mips: 3, layers: 2, usage: Default::default() };
        let first = ElementType::F32.encode((0..16).map(f64::from));
        assert_eq!(
            values(ElementType::F32, 22, Fill::FirstLevel(first.into(), image))[16..],
            [2.5, 4.5, 10.5, 12.5, 3.5, 11.5]
        );
    }
}
