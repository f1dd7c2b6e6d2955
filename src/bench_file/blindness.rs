//! Finds *blind* checks: those that an arm which computes nothing would pass, and which so prove nothing.

use crate::data::{BenchArray, ElementType, OutputCheck, OutputOracle, Tolerance};
use crate::plan::draw::Draw;
use crate::plan::{Draft, TexelFormat};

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

/// Why a library user's checking closure is blind, or `None` if it is not.
pub fn oracle_cause(array: &BenchArray, oracle: &OutputOracle) -> Option<String> {
    let zeros = vec![0; array.element.bytes(array.count)];
    let accepts_zeros = oracle(array.element, &zeros).is_ok();
    accepts_zeros.then(|| format!("zeros would pass the check of `{}`", array.name))
}

/// Whether an output that holds `value(index)` at each index would pass the comparison with `wanted`.
fn would_pass(array: &BenchArray, check: &OutputCheck, wanted: &[u8], value: impl Fn(usize) -> f64) -> bool {
    (0..array.value_count()).all(|index| {
        let tolerance = array.tolerance(check, index);
        tolerance.difference_within(value(index), array.value(wanted, index)).is_some()
    })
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

/// The colours to which the draws of a plan clear an image.
fn clear_colours<'a>(plan: &'a Draft, image: &'a str) -> impl Iterator<Item = [f64; 4]> + 'a {
    let draws = plan.timed.iter().filter_map(|pass| pass.draw());
    draws
        .flat_map(Draw::attachments)
        .filter(move |attachment| attachment.views().any(|view| plan.resource(view.resource).name == image))
        .filter_map(|attachment| attachment.clear)
}

/// The value that each channel of a texel has after a clear to this colour.
fn cleared_texel(format: TexelFormat, colour: [f64; 4]) -> Vec<f64> {
    let is_srgb = format.to_string().ends_with("srgb");
    let channel_value = |letter: char| match "rgba".find(letter) {
        Some(index @ 0..3) if is_srgb => to_srgb(colour[index]),
        Some(index) => colour[index],
        // Depth is cleared to the first number.
        None => colour[0],
    };
    let element = ElementType::of(format);
    let bytes = element.encode(format.channels.iter().map(|channel| channel_value(channel.letter)));
    (0..format.channels.len()).map(|index| element.get(&bytes, index)).collect()
}

/// The sRGB transfer function.
fn to_srgb(linear: f64) -> f64 {
    if linear <= 0.003_130_8 { 12.92 * linear } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 }
}
