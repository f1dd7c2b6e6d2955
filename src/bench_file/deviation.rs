//! How far a wrong output of floats or colours is from the right one, and what tolerance would pass it.

use super::oracle::pairs;
use crate::data::{BenchArray, ElementType, OutputCheck};
use crate::plan::{Deviation, Numeric};

/// The element that is furthest off among those that fail.
struct WorstElement {
    /// Its index in the output, and in the right one.
    indices: [usize; 2],
    /// Infinite where no tolerance would help.
    error: f64,
}

/// `None` for an output that passes, and for integers. Also for records in any order, where nothing says which of them
/// is to be held against which.
pub fn measure(array: &BenchArray, check: &OutputCheck, bytes: &[u8], wanted: &[u8]) -> Option<Deviation> {
    let has_reals = array
        .members
        .as_ref()
        .map_or(!array.element.is_integer(), |members| members.has_floats());
    if !has_reals || check.unordered.is_some_and(|record| record > 1) {
        return None;
    }
    let mut found = Deviation { output: array.name.clone(), ..Deviation::default() };
    let mut worst: Option<WorstElement> = None;
    let mut differs_from_zero = false;
    for indices @ [here, there] in pairs(array, check, bytes, wanted) {
        let got = array.value(bytes, here);
        let want = array.value(wanted, there);
        let (element, _) = array.locate(here);
        let is_measurable = !element.is_integer() && got.is_finite() && want.is_finite();
        let error = if is_measurable { (got - want).abs() } else { f64::INFINITY };
        if is_measurable {
            found.max_absolute_error = found.max_absolute_error.max(error);
            if want != 0.0 {
                found.max_relative_error = found.max_relative_error.max(error / want.abs());
            }
            differs_from_zero |= want == 0.0 && got != 0.0;
            found.max_ulp_error = found.max_ulp_error.max(ulps(element, got, want));
        }
        let fails = array.tolerance(check, here).difference(got, want).is_none();
        if fails && worst.as_ref().is_none_or(|worst| error > worst.error) {
            worst = Some(WorstElement { indices, error });
        }
    }
    let WorstElement { indices: [here, there], error } = worst?;
    found.worst = array.place(here);
    found.coordinates = array.coordinates(here);
    found.got = array.spell(bytes, here);
    found.wanted = array.spell(wanted, there);
    if error.is_finite() {
        found.tolerance = rounded_up(found.max_absolute_error);
        found.relative_tolerance = rounded_up(found.max_relative_error).filter(|_| !differs_from_zero);
    }
    Some(found)
}

/// How many floats of its type lie from one value to the other. `None` for any other type.
fn ulps(element: ElementType, got: f64, want: f64) -> Option<u64> {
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

/// The next number with two significant digits that is not below this one, if that is finite.
fn rounded_up(value: f64) -> Option<f64> {
    let text = format!("{value:.1e}");
    let (digits, exponent) = text.split_once('e')?;
    let nearest: f64 = text.parse().ok()?;
    let above = format!("{:.1}e{exponent}", digits.parse::<f64>().ok()? + 0.1).parse().ok()?;
    Some(if nearest >= value { nearest } else { above }).filter(|rounded: &f64| rounded.is_finite())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::oracle::compare;
    use super::*;
    use crate::data::{Fill, Tolerance};

    #[test]
    fn neighbouring_floats_are_one_ulp_apart_and_zero_has_no_sign() {
        let least = f64::from(f32::from_bits(1));
        assert_eq!(ulps(ElementType::F32, 1.0, 1f32.next_up().into()), Some(1));
        assert_eq!(ulps(ElementType::F32, -least, least), Some(2));
        assert_eq!(ulps(ElementType::F32, -0.0, 0.0), Some(0));
        assert_eq!(ulps(ElementType::Plain(Numeric::Float, 16), 1.0, 2.0), Some(1024));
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
