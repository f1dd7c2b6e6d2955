//! Outputs whose comparison shows nothing, since an arm that computes nothing would pass it.

use crate::data::{BenchArray, ElementType, OutputCheck, OutputOracle, Tolerance};
use crate::plan::{Draft, TexelFormat};

/// Why this comparison shows nothing, if it does not. `wanted` is the output's `expect`, or else what the reference
/// wrote, and `plan` is the reference's.
pub fn cause(array: &BenchArray, check: &OutputCheck, wanted: &[u8], plan: Option<&Draft>) -> Option<String> {
    let name = &array.name;
    let is_zero = (0..array.values()).all(|index| array.value(wanted, index) == 0.0);
    if is_zero {
        // An `expect` of zeros is the user's own word.
        return check
            .expected
            .is_none()
            .then(|| format!("the reference wrote only zeros to `{name}`"));
    }
    if would_pass(array, check, wanted, |_| 0.0) {
        return Some(format!("zeros would pass the tolerance of `{name}`"));
    }
    let format = array.format.filter(|_| check.expected.is_none())?;
    let is_left = |clear: [f64; 4]| {
        let texel = stored(format, clear);
        let step = if array.element.is_normalised() {
            1.0 / f64::from((1u32 << array.element.kind().1) - 1)
        } else {
            0.0
        };
        // A device may round a clear colour either way.
        let tolerance = Tolerance { absolute: check.tolerance.absolute.max(step), ..check.tolerance };
        would_pass(array, &OutputCheck { tolerance, ..OutputCheck::default() }, wanted, |index| {
            texel[index % texel.len()]
        })
    };
    let is_only_cleared = clear_colours(plan?, name).any(is_left);
    is_only_cleared.then(|| format!("the reference left only the clear colour in `{name}`"))
}

/// Why a caller's own check of an output shows nothing, if it does not.
pub fn cause_of_oracle(array: &BenchArray, oracle: &OutputOracle) -> Option<String> {
    let zeros = vec![0; array.element.bytes(array.count)];
    oracle(array.element, &zeros)
        .ok()
        .map(|()| format!("zeros would pass the check of `{}`", array.name))
}

/// Whether an output with these values would pass.
fn would_pass(array: &BenchArray, check: &OutputCheck, wanted: &[u8], value: impl Fn(usize) -> f64) -> bool {
    let passes = |index| {
        array
            .tolerance(check, index)
            .difference(value(index), array.value(wanted, index))
    };
    (0..array.values()).all(|index| passes(index).is_some())
}

/// What the draws of a plan clear an image to.
fn clear_colours<'a>(plan: &'a Draft, image: &'a str) -> impl Iterator<Item = [f64; 4]> + 'a {
    let draws = plan.timed.iter().filter_map(|pass| pass.draw());
    let attachments = draws.flat_map(|draw| draw.targets.iter().flatten().chain(&draw.depth));
    attachments
        .filter(move |one| plan.resource(one.view.resource).name == image)
        .filter_map(|one| one.clear)
}

/// The value that each channel of a texel has after a clear to this colour.
fn stored(format: TexelFormat, colour: [f64; 4]) -> Vec<f64> {
    let is_srgb = format.to_string().ends_with("srgb");
    let channel = |letter: char| match "rgba".find(letter) {
        Some(index @ 0..3) if is_srgb => to_srgb(colour[index]),
        index => colour[index.unwrap_or(0)],
    };
    let element = ElementType::of(format);
    let bytes = element.encode(format.channels.iter().map(|one| channel(one.letter)));
    (0..format.channels.len()).map(|index| element.get(&bytes, index)).collect()
}

/// The sRGB transfer function.
fn to_srgb(linear: f64) -> f64 {
    if linear <= 0.003_130_8 { 12.92 * linear } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 }
}
