//! Finds *blind* checks: those that an arm which computes nothing would pass, and which so prove nothing.

use super::comparison;
use super::undrawn::{clear_colours, cleared_texel};
use crate::data::{BenchArray, OutputCheck, OutputOracle, Tolerance};
use crate::plan::Draft;

/// Why comparing an output with `wanted` is blind, or `None` if it is not. `wanted` is the output's `expect`, or else
/// what the reference wrote.
pub fn comparison_cause(
    array: &BenchArray,
    check: &OutputCheck,
    wanted: &[u8],
    reference_plan: Option<&Draft>,
) -> Option<String> {
    let name = &array.name;
    let is_from_reference = check.expected.is_none();

    let is_all_zero = (0..array.value_count()).all(|index| array.value(wanted, index) == 0.0);
    if is_all_zero {
        // A user who expects zeros has said that zeros are right.
        return is_from_reference.then(|| format!("the reference wrote only zeros to `{name}`"));
    }
    if would_pass(array, check, wanted, |_| 0.0) {
        return Some(format!("zeros would pass the tolerance of `{name}`"));
    }

    if is_from_reference
        && let Some(format) = array.format
        && let Some(plan) = reference_plan
        && clear_colours(plan, name)
            .any(|colour| is_only_cleared(array, check, wanted, &cleared_texel(format, colour)))
    {
        return Some(format!("the reference left only the clear colour in `{name}`"));
    }
    None
}

/// Why the check of a draw's output is blind, if it is. `undrawn` is what the output would hold if nothing were drawn.
pub fn undrawn_cause(
    array: &BenchArray,
    check: &OutputCheck,
    wanted: &[u8],
    undrawn: &[u8],
) -> Option<String> {
    let passes = comparison::compare(array, check, undrawn, wanted, "").is_ok();
    passes.then(|| format!("drawing nothing would pass the tolerance of `{}`", array.name))
}

/// Whether an output is meant to stay exactly as it would if nothing were drawn.
pub fn is_left_undrawn(array: &BenchArray, wanted: &[u8], undrawn: &[u8]) -> bool {
    comparison::compare(array, &OutputCheck::default(), undrawn, wanted, "").is_ok()
}

/// Why a library user's checking closure is blind, or `None` if it is not.
pub fn oracle_cause(array: &BenchArray, oracle: &OutputOracle) -> Option<String> {
    let zeros = vec![0; array.element.bytes(array.count)];
    let accepts_zeros = oracle(array.element, &zeros).is_ok();
    accepts_zeros.then(|| format!("zeros would pass the check of `{}`", array.name))
}

/// Whether an output that holds `value(index)` at each index would pass the comparison with `wanted`.
fn would_pass(array: &BenchArray, check: &OutputCheck, wanted: &[u8], value: impl Fn(usize) -> f64) -> bool {
    let fails = |index: usize| {
        let tolerance = array.tolerance(check, index);
        tolerance.difference_within(value(index), array.value(wanted, index)).is_none()
    };
    let width = array.values_in_a_texel();
    let mut outliers = (0..array.value_count())
        .step_by(width)
        .filter(|&start| (start..start + width).any(fails));
    outliers.nth(check.outliers).is_none()
}

/// Whether every texel of `wanted` is within the tolerance of the cleared `texel`.
fn is_only_cleared(array: &BenchArray, check: &OutputCheck, wanted: &[u8], texel: &[f64]) -> bool {
    // A device may round a clear colour either way, so allow one step of a normalised format.
    let element = array.element;
    let step = if element.is_normalised() { 1.0 / f64::from((1u32 << element.bits()) - 1) } else { 0.0 };
    let tolerance = Tolerance { absolute: check.tolerance.absolute.max(step), ..check.tolerance };
    let lenient = OutputCheck { tolerance, ..OutputCheck::default() };
    would_pass(array, &lenient, wanted, |index| texel[index % texel.len()])
}
