//! Writes a draw's fixed-function state as the keys of a bench file's pass. Settings that are the default are left out.

use ash::vk;
use serde::Serialize;
use toml::{Table, Value};

use super::super::super::writing::{scalar, table};
use super::super::refusal::DrawObstacle;
use super::super::samplers::COMPARISONS;
use super::targets::DrawTargets;
use crate::layer::lifting::{DrawDescription, ImageViewDescription};
use crate::layer::render_state::{
    OutputSettings, PixelRectangle, RenderState, StencilSettings, TargetSettings,
};
use crate::plan::StencilOperation;
use crate::plan::draw::{BlendFactor, BlendOperation, Cull, PolygonMode, Topology, Winding};

/// Each of these lists is in the order of Vulkan's numbers.
const TOPOLOGIES: [Topology; 6] = {
    use Topology::{LineList, LineStrip, PointList, TriangleFan, TriangleList, TriangleStrip};
    [PointList, LineList, LineStrip, TriangleList, TriangleStrip, TriangleFan]
};
const CULLS: [Cull; 4] = [Cull::None, Cull::Front, Cull::Back, Cull::Both];
const WINDINGS: [Winding; 2] = [Winding::Ccw, Winding::Cw];
const POLYGONS: [PolygonMode; 3] = [PolygonMode::Fill, PolygonMode::Line, PolygonMode::Point];
const OPERATIONS: [BlendOperation; 5] = {
    use BlendOperation::{Add, Max, Min, ReverseSubtract, Subtract};
    [Add, Subtract, ReverseSubtract, Min, Max]
};
const FACTORS: [BlendFactor; 19] = [
    BlendFactor::Zero,
    BlendFactor::One,
    BlendFactor::Src,
    BlendFactor::OneMinusSrc,
    BlendFactor::Dst,
    BlendFactor::OneMinusDst,
    BlendFactor::SrcAlpha,
    BlendFactor::OneMinusSrcAlpha,
    BlendFactor::DstAlpha,
    BlendFactor::OneMinusDstAlpha,
    BlendFactor::Constant,
    BlendFactor::OneMinusConstant,
    BlendFactor::ConstantAlpha,
    BlendFactor::OneMinusConstantAlpha,
    BlendFactor::SrcAlphaSaturated,
    BlendFactor::Src1,
    BlendFactor::OneMinusSrc1,
    BlendFactor::Src1Alpha,
    BlendFactor::OneMinusSrc1Alpha,
];
const STENCIL_OPERATIONS: [StencilOperation; 8] = {
    use StencilOperation::{
        DecrementClamp, DecrementWrap, IncrementClamp, IncrementWrap, Invert, Keep, Replace, Zero,
    };
    [Keep, Zero, Replace, IncrementClamp, DecrementClamp, Invert, IncrementWrap, DecrementWrap]
};
const ALL_CHANNELS: u32 = 0b1111;

/// The bench file's word for the entry of `list` that has Vulkan's `number`. `feature` says what any other would be.
fn word<T: Serialize>(list: &[T], number: i32, feature: &'static str) -> Result<Value, DrawObstacle> {
    let entry = list.get(number as usize).ok_or(DrawObstacle::Feature(feature))?;
    Value::try_from(entry).map_err(|_| DrawObstacle::Feature(feature))
}

/// A float with the fewest digits that read back as the same.
fn number(value: f32) -> Value {
    scalar(&value.to_string())
}

fn numbers(values: &[f32]) -> Value {
    Value::Array(values.iter().copied().map(number).collect())
}

/// The one value of a draw with one target, or else a list with a value for each.
fn per_target(mut values: Vec<Value>) -> Value {
    if values.len() == 1 { values.remove(0) } else { values.into() }
}

/// The keys for the targets, blending and depth. `references` holds the text that refers to each image.
pub fn target_keys(
    draw: &DrawDescription,
    targets: &DrawTargets,
    references: &[String],
) -> Result<Table, DrawObstacle> {
    let RenderState { output, depth, .. } = &draw.state;
    let mut keys = Table::new();
    let mut names = Vec::new();
    let mut blends = Vec::new();
    let mut masks = Vec::new();
    for target in &targets.colours {
        let unused = TargetSettings { write_mask: ALL_CHANNELS, ..TargetSettings::default() };
        let settings = target.map_or(unused, |(_, settings)| settings);
        names.push(target.map_or("", |(index, _)| &references[index]).into());
        blends.push(if settings.blends { blend(&settings)? } else { false.into() });
        let channels = "rgba"
            .chars()
            .enumerate()
            .filter(|(bit, _)| settings.write_mask >> bit & 1 == 1);
        masks.push(channels.map(|(_, letter)| letter).collect::<String>().into());
    }
    if !names.is_empty() {
        keys.insert("target".into(), per_target(names));
    }
    if blends.iter().any(Value::is_table) {
        keys.insert("blend".into(), per_target(blends));
        if output.blend_constant != [0.0; 4] {
            keys.insert("blend_constant".into(), numbers(&output.blend_constant));
        }
    }
    if masks.iter().any(|mask: &Value| mask.as_str() != Some("rgba")) {
        keys.insert("write_mask".into(), per_target(masks));
    }

    if let Some(index) = targets.depth {
        keys.insert("depth".into(), references[index].as_str().into());
        let compare = if depth.tests { depth.compare } else { vk::CompareOp::ALWAYS.as_raw() };
        keys.insert("depth_compare".into(), word(&COMPARISONS, compare, "an unknown depth test")?);
        keys.insert("depth_write".into(), (depth.tests && depth.writes).into());
    }
    if targets.has_stencil {
        let [front, back] = depth.stencil;
        keys.insert("stencil".into(), stencil(front)?);
        if back != front {
            keys.insert("stencil_back".into(), stencil(back)?);
        }
    }
    Ok(keys)
}

fn stencil(face: StencilSettings) -> Result<Value, DrawObstacle> {
    let feature = "an unknown stencil test";
    let [fail, pass, depth_fail] =
        face.operations.map(|operation| word(&STENCIL_OPERATIONS, operation, feature));
    let keys = table([
        ("compare", word(&COMPARISONS, face.compare, feature)?),
        ("reference", (face.reference as u8).into()),
        ("pass", pass?),
        ("fail", fail?),
        ("depth_fail", depth_fail?),
        ("read_mask", (face.read_mask as u8).into()),
        ("write_mask", (face.write_mask as u8).into()),
    ]);
    Ok(keys.into())
}

fn blend(settings: &TargetSettings) -> Result<Value, DrawObstacle> {
    let equation = |[new, old, operation]: [i32; 3]| {
        let feature = "an advanced blend operation";
        let words = vec![
            word(&FACTORS, new, feature)?,
            word(&FACTORS, old, feature)?,
            word(&OPERATIONS, operation, feature)?,
        ];
        Ok(Value::Array(words))
    };
    let [colour, alpha] = settings.equations;
    Ok(table([("color", equation(colour)?), ("alpha", equation(alpha)?)]).into())
}

/// Refuses state that changes what a draw writes, and that a bench file cannot declare.
fn check(draw: &DrawDescription) -> Result<(), DrawObstacle> {
    let RenderState { raster, depth, output, .. } = &draw.state;
    let features = [
        (raster.discards_all, "rasterizer discard"),
        (raster.is_conservative, "conservative rasterization"),
        (depth.tests_bounds, "the depth bounds test"),
        (output.has_logic_op, "a logic operation"),
        (output.alpha_to_one, "alpha to one"),
    ];
    match features.into_iter().find(|(is_on, _)| *is_on) {
        Some((_, feature)) => Err(DrawObstacle::Feature(feature)),
        None => Ok(()),
    }
}

/// The keys for how primitives are assembled and rasterized into a `target`.
pub fn raster_keys(draw: &DrawDescription, target: &ImageViewDescription) -> Result<Table, DrawObstacle> {
    check(draw)?;
    let RenderState { input, raster, .. } = &draw.state;
    let mut keys = viewport_keys(draw, target)?;
    let topology = TOPOLOGIES.get(input.topology as usize).copied().unwrap_or_default();
    if input.topology != vk::PrimitiveTopology::TRIANGLE_LIST.as_raw() {
        keys.insert("topology".into(), word(&TOPOLOGIES, input.topology, "primitives with adjacency")?);
    }
    if draw.indices.is_some() && input.restarts != topology.is_strip() {
        keys.insert("primitive_restart".into(), input.restarts.into());
    }
    if raster.cull_mode != 0 {
        keys.insert("cull".into(), word(&CULLS, raster.cull_mode as i32, "an unknown way to cull")?);
    }
    keys.insert("front_face".into(), word(&WINDINGS, raster.front_face, "an unknown winding")?);
    if raster.polygon_mode != 0 {
        keys.insert("polygon".into(), word(&POLYGONS, raster.polygon_mode, "rectangles for triangles")?);
    }
    if draws_lines(draw) && raster.line_width != 1.0 {
        keys.insert("line_width".into(), number(raster.line_width));
    }
    if raster.provokes_last {
        keys.insert("flat_from_last".into(), true.into());
    }
    if raster.has_negative_depth {
        keys.insert("negative_z".into(), true.into());
    }
    if raster.clamps_depth {
        keys.insert("depth_clamp".into(), true.into());
    }
    if raster.has_depth_bias && raster.depth_bias != [0.0; 3] && draw.depth.is_some() {
        let [constant, clamp, slope] = raster.depth_bias.map(number);
        keys.insert(
            "depth_bias".into(),
            table([("constant", constant), ("slope", slope), ("clamp", clamp)]).into(),
        );
    }
    keys.extend(sample_keys(&draw.state.output, target.samples));
    Ok(keys)
}

/// The keys for how a draw treats the samples of a target that has this many.
fn sample_keys(output: &OutputSettings, samples: u32) -> Table {
    let mut keys = Table::new();
    let all_samples = u32::MAX >> (32 - samples.min(32));
    if let Some(mask) = output.sample_mask.filter(|mask| mask & all_samples != all_samples) {
        keys.insert("sample_mask".into(), (mask & all_samples).into());
    }
    if let Some(share) = output.sample_shading.filter(|_| samples > 1) {
        keys.insert("sample_shading".into(), number(share));
    }
    if output.alpha_to_coverage {
        keys.insert("alpha_to_coverage".into(), true.into());
    }
    keys
}

fn draws_lines(draw: &DrawDescription) -> bool {
    let topology = TOPOLOGIES.get(draw.state.input.topology as usize);
    matches!(topology, Some(Topology::LineList | Topology::LineStrip))
        || draw.state.raster.polygon_mode == vk::PolygonMode::LINE.as_raw()
}

/// `y_up`, and the `viewport` and `scissor` unless they cover all of the targets.
fn viewport_keys(draw: &DrawDescription, target: &ImageViewDescription) -> Result<Table, DrawObstacle> {
    let raster = &draw.state.raster;
    let [x, mut y, width, mut height, near, far] = raster.viewport;
    let y_up = height < 0.0;
    if y_up {
        y += height;
        height = -height;
    }
    let mut keys = table([("y_up", y_up.into())]);

    let size_of =
        |view: &ImageViewDescription| [0, 1].map(|axis| (view.size[axis] >> view.mips.start).max(1));
    let size = size_of(target);
    let viewport = [x, y, width, height, near, far];
    if viewport != [0.0, 0.0, size[0] as f32, size[1] as f32, 0.0, 1.0] {
        let has_whole_depth = near == 0.0 && far == 1.0;
        keys.insert("viewport".into(), numbers(if has_whole_depth { &viewport[..4] } else { &viewport }));
    }

    let scissor = intersection(raster.scissor, draw.area).ok_or(DrawObstacle::Empty)?;
    let have_one_size = draw
        .colours
        .iter()
        .flatten()
        .chain(&draw.depth)
        .all(|view| size_of(view) == size);
    if scissor != [0, 0, size[0].into(), size[1].into()] || !have_one_size {
        keys.insert("scissor".into(), scissor.to_vec().into());
    }
    Ok(keys)
}

/// The x, y, width and height of what two rectangles have in common, if that is anything.
fn intersection(a: PixelRectangle, b: PixelRectangle) -> Option<[i64; 4]> {
    let along = |axis: usize| {
        let end =
            |rectangle: PixelRectangle| i64::from(rectangle.offset[axis]) + i64::from(rectangle.size[axis]);
        let start = i64::from(a.offset[axis].max(b.offset[axis]));
        let length = end(a).min(end(b)) - start;
        (length > 0).then_some([start, length])
    };
    let [x, width] = along(0)?;
    let [y, height] = along(1)?;
    Some([x, y, width, height])
}

/// The settings of a draw that a bench file lacks, and that change only some draws.
pub fn approximated(draw: &DrawDescription) -> Vec<String> {
    let raster = &draw.state.raster;
    let settings = [
        (raster.clips_depth == Some(raster.clamps_depth), "depth clipping apart from depth clamping"),
        (draws_lines(draw) && (raster.line_mode != 0 || raster.stipples_lines), "line mode or stipple"),
    ];
    let named = settings
        .into_iter()
        .filter(|(is_on, _)| *is_on)
        .map(|(_, setting)| setting.into());
    let structs = raster.extensions.union(&draw.state.output.extensions);
    named
        .chain(structs.map(|&kind| format!("{:?}", vk::StructureType::from_raw(kind))))
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn the_lists_are_in_the_order_of_vulkans_numbers() {
        assert!(FACTORS.iter().enumerate().all(|(number, &factor)| factor as usize == number));
        assert!(
            OPERATIONS
                .iter()
                .enumerate()
                .all(|(number, &operation)| operation as usize == number)
        );
        assert!(
            TOPOLOGIES
                .iter()
                .enumerate()
                .all(|(number, &topology)| topology as usize == number)
        );
        assert!(CULLS.iter().enumerate().all(|(number, &cull)| cull as usize == number));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn an_intersection_has_the_pixels_of_both_rectangles(
            offsets in prop::array::uniform2(prop::array::uniform2(0..8i32)),
            sizes in prop::array::uniform2(prop::array::uniform2(prop_oneof![0..8u32, Just(u32::MAX)])),
            pixel in prop::array::uniform2(0..16i64),
        ) {
            let [a, b] = [0, 1].map(|index| PixelRectangle { offset: offsets[index], size: sizes[index] });
            let is_in = |start: [i64; 2], size: [i64; 2]| {
                (0..2).all(|axis| (start[axis]..start[axis] + size[axis]).contains(&pixel[axis]))
            };
            let is_in_both = [a, b].iter().all(|given| is_in(given.offset.map(Into::into), given.size.map(Into::into)));
            let found = intersection(a, b).is_some_and(|[x, y, width, height]| is_in([x, y], [width, height]));
            prop_assert_eq!(found, is_in_both);
        }
    }
}
