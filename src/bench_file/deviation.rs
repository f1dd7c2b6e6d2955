//! Measures how far a wrong output of floats or colours is from the right one, and what tolerance would pass
//! it.

use super::comparison::{self, IndexPair, index_pairs};
use super::draw_tolerance::{self, round_up_to_two_digits};
use crate::data::{BenchArray, ElementType, OutputCheck};
use crate::plan::{Deviation, Numeric};

/// The value that is furthest off, among those that fail the check.
struct WorstElement {
    pair: IndexPair,
    /// The absolute error. It is infinite if no tolerance would help.
    error: f64,
}

/// Measures an output against `wanted`. `None` for an output that passes, and for one of integers. It is also `None`
/// for records that may come in any order, since nothing says which record to measure against which.
pub fn measure(array: &BenchArray, check: &OutputCheck, bytes: &[u8], wanted: &[u8]) -> Option<Deviation> {
    let has_reals = match &array.members {
        Some(members) => members.has_floats(),
        None => !array.element.is_integer(),
    };
    if !has_reals || check.unordered_width.is_some_and(|width| width > 1) {
        return None;
    }
    measure_values(array, check, bytes, wanted)
}

/// Measures the output of a draw, of any type. `undrawn` is what it would hold if nothing were drawn. `None` for an
/// output that passes.
pub fn measure_drawn(
    array: &BenchArray,
    check: &OutputCheck,
    bytes: &[u8],
    wanted: &[u8],
    undrawn: &[u8],
) -> Option<Deviation> {
    let measured = measure_values(array, check, bytes, wanted)?;
    let (drawn, keys) = draw_tolerance::suggest(array, check, bytes, wanted, undrawn);
    Some(Deviation {
        drawn: Some(drawn as u64),
        tolerance: keys.as_ref().map(|keys| keys.tolerance.value),
        relative_tolerance: None,
        outliers: keys.as_ref().map(|keys| keys.outliers as u64),
        keys: keys.map(|keys| keys.to_string()),
        ..measured
    })
}

fn measure_values(array: &BenchArray, check: &OutputCheck, bytes: &[u8], wanted: &[u8]) -> Option<Deviation> {
    if check.outliers > 0 && comparison::compare(array, check, bytes, wanted, "").is_ok() {
        return None;
    }

    let mut deviation = Deviation { output: array.name.clone(), ..Deviation::default() };
    let mut worst: Option<WorstElement> = None;
    // No relative tolerance passes a value that should be 0 and is not.
    let mut misses_a_zero = false;
    for pair in index_pairs(array, check, bytes, wanted) {
        let got = array.value(bytes, pair.got);
        let want = array.value(wanted, pair.want);
        let (element, _) = array.locate(pair.got);
        let is_measurable = !element.is_integer() && got.is_finite() && want.is_finite();
        let error = if is_measurable { (got - want).abs() } else { f64::INFINITY };
        if is_measurable {
            deviation.max_absolute_error = deviation.max_absolute_error.max(error);
            deviation.max_wanted = deviation.max_wanted.max(want.abs());
            if want != 0.0 {
                deviation.max_relative_error = deviation.max_relative_error.max(error / want.abs());
            }
            misses_a_zero |= want == 0.0 && got != 0.0;
            deviation.max_ulp_error = deviation.max_ulp_error.max(ulp_distance(element, got, want));
        }

        let fails = array.tolerance(check, pair.got).difference_within(got, want).is_none();
        if fails && worst.as_ref().is_none_or(|worst| error > worst.error) {
            worst = Some(WorstElement { pair, error });
        }
    }

    let WorstElement { pair, error } = worst?;
    deviation.worst = array.value_label(pair.got);
    deviation.coordinates = array.coordinates(pair.got);
    deviation.got = array.format_value(bytes, pair.got);
    deviation.wanted = array.format_value(wanted, pair.want);
    if error.is_finite() {
        deviation.tolerance = round_up_to_two_digits(deviation.max_absolute_error);
        if !misses_a_zero {
            deviation.relative_tolerance = round_up_to_two_digits(deviation.max_relative_error);
        }
    }
    Some(deviation)
}

/// The distance between two values in units in the last place of a float type. `None` for any other type.
fn ulp_distance(element: ElementType, got: f64, want: f64) -> Option<u64> {
    let magnitude = |value: f64| match element {
        ElementType::Plain(Numeric::Float, 16) => Some(half::f16::from_f64(value.abs()).to_bits().into()),
        ElementType::Plain(Numeric::Float, 32) => Some((value.abs() as f32).to_bits().into()),
        ElementType::Plain(Numeric::Float, _) => Some(value.abs().to_bits()),
        ElementType::BFloat16 => Some(half::bf16::from_f64(value.abs()).to_bits().into()),
        _ => None,
    };
    let from: u64 = magnitude(got)?;
    let to: u64 = magnitude(want)?;
    Some(if (got < 0.0) == (want < 0.0) { from.abs_diff(to) } else { from + to })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::comparison::compare;
    use super::*;
    use crate::data::{Fill, Tolerance};

    #[test]
    fn neighbouring_floats_are_one_ulp_apart_and_zero_has_no_sign() {
        let least = f64::from(f32::from_bits(1));
        assert_eq!(ulp_distance(ElementType::F32, 1.0, 1f32.next_up().into()), Some(1));
        assert_eq!(ulp_distance(ElementType::F32, -least, least), Some(2));
        assert_eq!(ulp_distance(ElementType::F32, -0.0, 0.0), Some(0));
        assert_eq!(ulp_distance(ElementType::Plain(Numeric::Float, 16), 1.0, 2.0), Some(1024));
    }

    #[test]
    fn an_error_is_put_down_to_a_mistake_only_if_it_is_large_beside_the_largest_value() {
        let message = |got: [f64; 2]| {
            let array = BenchArray::sample(ElementType::F32, 2, Fill::Poison);
            let wanted = ElementType::F32.encode([8.0, 1e-6]);
            measure(&array, &OutputCheck::default(), &ElementType::F32.encode(got), &wanted)
                .unwrap()
                .to_string()
        };
        assert!(message([4.0, 1e-6]).contains("too far off for rounding"));
        assert!(!message([8.0, 3e-6]).contains("too far off for rounding"));
        assert!(message([4.0, f64::NAN]).starts_with("The worst element of `out` is out[1]"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn each_tolerance_that_it_names_passes_and_a_fifth_less_does_not(
            values in prop::collection::vec((prop::num::f32::NORMAL, 1.001..3.0f32), 1..9),
        ) {
            let array = BenchArray::sample(ElementType::F32, values.len(), Fill::Poison);
            let wanted = ElementType::F32.encode(values.iter().map(|(value, _)| f64::from(value / 4.0)));
            let bytes = ElementType::F32.encode(values.iter().map(|(value, by)| f64::from(value / 4.0 * by)));
            let found = measure(&array, &OutputCheck::default(), &bytes, &wanted).unwrap();
            for (share, passes) in [(1.0, true), (0.8, false)] {
                let absolute = Tolerance { absolute: share * found.tolerance.unwrap(), relative: 0.0 };
                let relative = Tolerance { absolute: 0.0, relative: share * found.relative_tolerance.unwrap() };
                for tolerance in [absolute, relative] {
                    let check = OutputCheck { tolerance, ..OutputCheck::default() };
                    prop_assert_eq!(compare(&array, &check, &bytes, &wanted, "a").is_ok(), passes);
                }
            }
        }
    }
}
