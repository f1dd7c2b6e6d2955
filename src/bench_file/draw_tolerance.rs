//! Suggests the `tolerance` and `outliers` with which the wrong output of a draw would pass.
//!
//! Two drivers differ by a little in many texels, since they round and filter differently. They differ by a lot in a few,
//! where only one of them covers an edge or passes an alpha test. The tolerance is for the first kind, and the outliers
//! are for the second. Both are weighed against what the draw changes, which may be a small part of its target.

use super::comparison::{self, IndexPair};
use crate::data::{BenchArray, ElementType, OutputCheck, Tolerance};
use crate::plan::Numeric;

/// An error is small if it is at most this share of what the draw's strongest tenth of changes exceed.
const SMALL_SHARE: f64 = 1.0 / 8.0;
/// An error is also small if it is at most this many steps of the format.
const SMALL_STEPS: f64 = 2.0;
/// To keep the tolerance tight, one in this many of the drawn texels may be an outlier although its error is small.
const DRAWN_PER_SPARE_OUTLIER: usize = 1000;
/// An arm that draws nothing must have at least this many times the outliers that are allowed.
const UNDRAWN_MARGIN: usize = 4;

/// The keys with which an output passes.
pub struct SuggestedKeys {
    pub tolerance: WrittenTolerance,
    pub outliers: usize,
}

/// A tolerance as a bench file would give it, and the value that this text has.
pub struct WrittenTolerance {
    text: String,
    pub value: f64,
}

impl std::fmt::Display for SuggestedKeys {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "tolerance = {}, outliers = {}", self.tolerance.text, self.outliers)
    }
}

/// The number of texels in which `undrawn` differs from `wanted`, and the keys with which `bytes` would pass. There are
/// no keys if those would come near to passing `undrawn` too. Any `relative_tolerance` of `check` stays as it is.
pub fn suggest(
    array: &BenchArray,
    check: &OutputCheck,
    bytes: &[u8],
    wanted: &[u8],
    undrawn: &[u8],
) -> (usize, Option<SuggestedKeys>) {
    let changes = TexelErrors::of(array, check, undrawn, wanted);
    let drawn = changes.0.len();
    let errors = TexelErrors::of(array, check, bytes, wanted);
    let small = small_error(array, wanted, &changes);

    // The large errors are outliers in any case. As many again may join them, if that lowers the tolerance.
    let large = errors.count_beyond(small);
    let budget =
        (2 * large + drawn / DRAWN_PER_SPARE_OUTLIER).min(changes.count_beyond(small) / UNDRAWN_MARGIN);
    // An outlier may be wrong by any amount, so an error of one step goes under the tolerance however rare it is.
    let beyond_one_step = errors.count_beyond(coarsest_step(array, wanted));
    let needed = errors.0.get(budget.max(large).min(beyond_one_step)).copied().unwrap_or(0.0);
    let keys = WrittenTolerance::at_least(needed, array)
        .map(|tolerance| SuggestedKeys { outliers: errors.count_beyond(tolerance.value), tolerance });

    let is_sound = |keys: &SuggestedKeys| {
        let missed = changes.count_beyond(keys.tolerance.value);
        let tolerance = Tolerance { absolute: keys.tolerance.value, ..check.tolerance };
        let edited = OutputCheck { tolerance, outliers: keys.outliers, ..OutputCheck::default() };
        missed >= (UNDRAWN_MARGIN * keys.outliers).max(1)
            && comparison::compare(array, &edited, bytes, wanted, "").is_ok()
    };
    (drawn, keys.filter(is_sound))
}

/// For each texel that differs, the least `tolerance` that passes all its channels. They are in descending order.
struct TexelErrors(Vec<f64>);

impl TexelErrors {
    fn of(array: &BenchArray, check: &OutputCheck, bytes: &[u8], wanted: &[u8]) -> Self {
        let error = |index: usize| {
            let distance =
                comparison::exact_distance(array, bytes, wanted, IndexPair { got: index, want: index });
            if distance == 0.0 {
                0.0
            } else if !distance.is_finite() || array.locate(index).0.is_integer() {
                // Integers are ids, counts or bit fields, in which no error is small.
                f64::INFINITY
            } else {
                distance - check.tolerance.relative * array.value(wanted, index).abs()
            }
        };
        let width = array.values_in_a_texel();
        let starts = (0..array.value_count()).step_by(width);
        let texels = starts.map(|start| (start..start + width).map(error).fold(0.0, f64::max));
        let mut errors: Vec<f64> = texels.filter(|&error| error > 0.0).collect();
        errors.sort_unstable_by(|left, right| right.total_cmp(left));
        Self(errors)
    }

    fn count_beyond(&self, absolute: f64) -> usize {
        let allowed = Tolerance { absolute, relative: 0.0 }.allowed_difference(0.0);
        self.0.partition_point(|&error| error > allowed)
    }
}

/// The greatest error that rounding and filtering can explain.
fn small_error(array: &BenchArray, wanted: &[u8], changes: &TexelErrors) -> f64 {
    let finite = &changes.0[changes.0.partition_point(|change| change.is_infinite())..];
    let strong_change = finite.get(finite.len() / 10).copied().unwrap_or(0.0);
    (SMALL_SHARE * strong_change).max(SMALL_STEPS * coarsest_step(array, wanted))
}

/// About the distance between neighbouring values of the array's type. For floats, that is at the mean magnitude.
fn coarsest_step(array: &BenchArray, wanted: &[u8]) -> f64 {
    let element = array.element;
    let mantissa_bits = match (element, element.numeric(), element.bits()) {
        _ if element.is_integer() => return 0.0,
        _ if element.is_normalised() => return 1.0 / steps_in_one(element),
        (ElementType::BFloat16, ..) => 7,
        (_, Numeric::Ufloat, _) => 5,
        (_, _, 16) => 10,
        _ => 23,
    };
    let magnitudes = (0..array.value_count()).map(|index| array.value(wanted, index).abs());
    let sum: f64 = magnitudes.filter(|magnitude| magnitude.is_finite()).sum();
    sum / array.value_count() as f64 / f64::from(1 << mantissa_bits)
}

/// The stored integer that stands for 1 in a normalised type.
fn steps_in_one(element: ElementType) -> f64 {
    let value_bits = element.bits() - u32::from(element.numeric() == Numeric::Snorm);
    2f64.powi(value_bits as i32) - 1.0
}

impl WrittenTolerance {
    /// The least tolerance from `needed` on that is short to write: whole steps of a colour, or else two digits.
    fn at_least(needed: f64, array: &BenchArray) -> Option<Self> {
        if needed == 0.0 {
            return Some(Self { text: "0".into(), value: 0.0 });
        }
        if array.element.is_normalised() && array.members.is_none() {
            let one = steps_in_one(array.element);
            // The difference of two stored values may come out a little above a whole number of steps.
            let steps = (needed * one * (1.0 - 1e-10)).ceil();
            return Some(Self { text: format!("\"{steps} / {one}\""), value: steps / one });
        }
        let value = round_up_to_two_digits(needed)?;
        Some(Self { text: format!("{value:e}"), value })
    }
}

/// Rounds a number up to two significant digits. `None` if the result is not finite.
pub fn round_up_to_two_digits(value: f64) -> Option<f64> {
    let text = format!("{value:.1e}");
    let (digits, exponent) = text.split_once('e')?;
    let nearest: f64 = text.parse().ok()?;
    let digits: f64 = digits.parse().ok()?;
    let next: f64 = format!("{:.1}e{exponent}", digits + 0.1).parse().ok()?;

    let rounded = if nearest >= value { nearest } else { next };
    rounded.is_finite().then_some(rounded)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::data::Fill;
    use crate::plan::TexelFormat;

    /// Texels of two channels, whose second is always 1.
    struct Picture {
        array: BenchArray,
    }

    impl Picture {
        fn new(format: &str, texels: usize) -> Self {
            let format = TexelFormat::from_name(format).unwrap();
            let sample = BenchArray::sample(ElementType::of(format), 2 * texels, Fill::Zero);
            Self { array: BenchArray { format: Some(format), ..sample } }
        }

        /// The bytes of texels whose first channels are these numbers of 255ths.
        fn bytes(&self, levels: impl IntoIterator<Item = i32>) -> Vec<u8> {
            let texel = |level: i32| [f64::from(level.clamp(0, 255)) / 255.0, 1.0];
            self.array.element.encode(levels.into_iter().flat_map(texel))
        }

        fn suggest(&self, bytes: &[u8], wanted: &[u8], undrawn: &[u8]) -> Option<SuggestedKeys> {
            suggest(&self.array, &OutputCheck::default(), bytes, wanted, undrawn).1
        }

        fn passes(&self, absolute: f64, outliers: usize, bytes: &[u8], wanted: &[u8]) -> bool {
            let tolerance = Tolerance { absolute, relative: 0.0 };
            let check = OutputCheck { tolerance, outliers, ..OutputCheck::default() };
            comparison::compare(&self.array, &check, bytes, wanted, "").is_ok()
        }
    }

    #[test]
    fn many_small_errors_make_the_tolerance_and_a_few_large_ones_the_outliers() {
        let picture = Picture::new("rg8unorm", 10_000);
        // The draw covers the first 2,000 texels.
        let draw = |level: fn(i32) -> i32| {
            picture.bytes((0..10_000).map(|at| if at < 2000 { level(at) } else { 0 }))
        };
        let keys = |level| {
            let found = picture.suggest(&draw(level), &draw(|_| 200), &draw(|_| 0));
            found.map(|keys| keys.to_string())
        };
        assert_eq!(
            keys(|at| if at < 14 { 0 } else { 200 + at % 3 }).unwrap(),
            "tolerance = \"2 / 255\", outliers = 14"
        );
        assert_eq!(keys(|at| if at < 3 { 0 } else { 200 }).unwrap(), "tolerance = 0, outliers = 3");
        assert_eq!(
            keys(|at| if at == 0 { 220 } else { 201 }).unwrap(),
            "tolerance = \"1 / 255\", outliers = 1"
        );

        assert_eq!(
            keys(|at| if at == 0 { 201 } else { 200 }).unwrap(),
            "tolerance = \"1 / 255\", outliers = 0"
        );

        // Nothing drawn, a third left out, and all of it too dark.
        assert_eq!(keys(|_| 0), None);
        assert_eq!(keys(|at| if at % 3 == 0 { 0 } else { 200 }), None);
        assert_eq!(keys(|_| 150), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_suggestion_passes_the_output_has_no_outlier_to_spare_and_fails_an_idle_arm(
            format in prop::sample::select(vec!["rg8unorm", "rg8snorm", "rg16unorm", "rg16float", "rg32float"]),
            texels in prop::collection::vec(
                (0..256, prop_oneof![Just(0), -255..256], prop_oneof![8 => -2..3, 1 => -255..256]),
                1..200,
            ),
        ) {
            let picture = Picture::new(format, texels.len());
            let undrawn = picture.bytes(texels.iter().map(|&(before, _, _)| before));
            let wanted = picture.bytes(texels.iter().map(|&(before, change, _)| before + change));
            let bytes = picture.bytes(texels.iter().map(|&(before, change, error)| before + change + error));
            prop_assert!(picture.suggest(&undrawn, &wanted, &undrawn).is_none());
            if let Some(SuggestedKeys { tolerance, outliers }) = picture.suggest(&bytes, &wanted, &undrawn) {
                prop_assert!(picture.passes(tolerance.value, outliers, &bytes, &wanted));
                prop_assert!(outliers == 0 || !picture.passes(tolerance.value, outliers - 1, &bytes, &wanted));
                prop_assert!(!picture.passes(tolerance.value, outliers, &undrawn, &wanted));
            }
        }

        #[test]
        fn rounding_and_a_few_edges_always_get_a_suggestion(
            format in prop::sample::select(vec!["rg8unorm", "rg16float", "rg32float"]),
            texels in prop::collection::vec((100..250, -2..3), 50..200),
            edges in 0..12usize,
        ) {
            let picture = Picture::new(format, texels.len());
            let undrawn = picture.bytes(texels.iter().map(|_| 0));
            let wanted = picture.bytes(texels.iter().map(|&(level, _)| level));
            let levels = texels.iter().enumerate().map(|(at, (level, error))| if at < edges { 0 } else { level + error });
            let keys = picture.suggest(&picture.bytes(levels), &wanted, &undrawn).unwrap();
            prop_assert!(keys.tolerance.value < 2.5 / 255.0 && keys.outliers <= 2 * edges);
        }
    }
}
