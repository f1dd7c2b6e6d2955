//! What the output of a draw would hold if the draw covered nothing.

use std::rc::Rc;

use crate::data::{BenchArray, ElementType, Fill};
use crate::plan::draw::Draw;
use crate::plan::{Draft, TexelFormat};

/// The bytes that a plan's draws would leave in `array` if they drew nothing: its clear colour, the mean of the samples
/// that are resolved to it, or its contents. Zeros stand for poison. `None` if no draw writes the array.
///
/// `arrays` are all the inputs and outputs of the case.
pub fn contents(plan: &Draft, arrays: &[Rc<BenchArray>], array: &BenchArray) -> Option<Vec<u8>> {
    let name_of = |id| &plan.resource(id).name;
    let draws = plan.timed.iter().filter(|pass| pass.draw().is_some());
    draws.flat_map(|pass| pass.writes()).find(|&id| *name_of(id) == array.name)?;

    if let Some(format) = array.format
        && let Some(colour) = clear_colours(plan, &array.name).last()
    {
        let texel = cleared_texel(format, colour);
        return Some(array.element.encode(texel.into_iter().cycle().take(array.count)));
    }

    let resolved = plan
        .timed
        .iter()
        .filter_map(|pass| pass.draw())
        .flat_map(Draw::attachments)
        .find(|attachment| {
            attachment
                .resolve
                .as_ref()
                .is_some_and(|view| *name_of(view.resource) == array.name)
        });
    let source =
        resolved.and_then(|target| arrays.iter().find(|other| other.name == *name_of(target.view.resource)));
    if let Some(mean) = source.and_then(|source| mean_of_samples(source, array.count)) {
        return Some(mean);
    }

    if matches!(array.fill, Fill::Poison) {
        return Some(vec![0; array.element.bytes(array.count)]);
    }
    Some(array.contents.to_vec())
}

/// The mean of the stored values of an image's samples, if it has contents and each sample has `count` elements.
fn mean_of_samples(source: &BenchArray, count: usize) -> Option<Vec<u8>> {
    let samples = source.shape.image()?.samples as usize;
    if source.count != samples * count || matches!(source.fill, Fill::Poison) {
        return None;
    }
    let mean = |index: usize| {
        let sum: f64 = (0..samples)
            .map(|sample| source.value(&source.contents, sample * count + index))
            .sum();
        sum / samples as f64
    };
    Some(source.element.encode((0..count).map(mean)))
}

/// The colours to which the draws of a plan clear an image.
pub fn clear_colours<'a>(plan: &'a Draft, image: &'a str) -> impl Iterator<Item = [f64; 4]> + 'a {
    let draws = plan.timed.iter().filter_map(|pass| pass.draw());
    draws
        .flat_map(Draw::attachments)
        .filter(move |attachment| attachment.views().any(|view| plan.resource(view.resource).name == image))
        .filter_map(|attachment| attachment.clear)
}

/// The value that each channel of a texel has after a clear to this colour.
pub fn cleared_texel(format: TexelFormat, colour: [f64; 4]) -> Vec<f64> {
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
