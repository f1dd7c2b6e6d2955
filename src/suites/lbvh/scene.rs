//! The boxes to build a tree over: generated, or read from a file.

use std::path::Path;

use glam::{UVec3, Vec3, vec3};
use rand::RngExt;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::BOXES;
use super::layout::Aabb;
use super::morton::Morton;
use crate::data::ElementType;
use crate::suites::sort::keys::{FEW_DISTINCT_COUNT, sparse_word};
use crate::suites::sort::{Distribution, GeneratorParams, file};
use crate::{Error, Result, files};

/// The largest JSON file. It has room for the most boxes, with every digit of their coordinates.
const JSON_LIMIT: u64 = 640 * files::MIB;
/// The largest magnitude of a coordinate. It leaves room in an f32 for the distances along rays.
const MAX_COORDINATE: f64 = 1e30;

/// The side of a generated scene.
const WORLD_SIDE: f32 = 200.0;
/// The side of a tight cluster.
const CLUSTER_SIDE: f32 = 10.0;
/// How far the moving object stays from the middle of the cluster.
const ORBIT_RADIUS: f32 = 40.0;

/// Reads a JSON array of `{"min": [x, y, z], "max": [x, y, z]}`, or a binary file with those six numbers for each box.
pub fn read(path: &Path) -> Result<Vec<Aabb>> {
    if let Some(rows) = file::read_binary::<[[f32; 3]; 2]>(path, ElementType::F32, &[2, 3], BOXES)? {
        return to_boxes(path, rows.into_iter().map(BoxEntry::from_corners));
    }

    let text = files::read_text(path, JSON_LIMIT)?;
    let entries: Vec<BoxEntry> = serde_json::from_str(&text).map_err(|error| {
        Error::Input(format!(
            r#"{}: {error}; give a JSON array of boxes with finite corners, such as [{{"min": [0, 0, 0], "max": [1, 2, 3]}}]. {}"#,
            path.display(),
            file::BINARY_FORMATS_HINT
        ))
    })?;
    file::check_count(path, entries.len(), BOXES)?;
    to_boxes(path, entries.into_iter())
}

/// Checks the entries of the file at `path`, and numbers them as instances.
fn to_boxes(path: &Path, entries: impl ExactSizeIterator<Item = BoxEntry>) -> Result<Vec<Aabb>> {
    let mut boxes = Vec::with_capacity(entries.len());
    for (entry, instance) in entries.zip(0..) {
        let aabb = entry
            .to_box(instance)
            .map_err(|error| Error::Input(format!("{}: box {instance} {error}", path.display())))?;
        boxes.push(aabb);
    }
    Ok(boxes)
}

/// A box as a file gives it. A coordinate may be `null`, which is how JavaScript writes NaN and the infinities.
#[derive(serde::Deserialize)]
#[serde(expecting = "a box")]
struct BoxEntry {
    min: [Option<f64>; 3],
    max: [Option<f64>; 3],
}

/// Why a file's box is refused. The message follows the words "box 3".
#[derive(Debug, thiserror::Error)]
enum BoxEntryError {
    #[error(
        "has the coordinate {}; give finite numbers between -{MAX_COORDINATE:e} and {MAX_COORDINATE:e}",
        spell_coordinate(*.0)
    )]
    CoordinateOutOfRange(Option<f64>),
    #[error("has `min` {low} above `max` {high}; swap them on that axis")]
    Inverted { low: Vec3, high: Vec3 },
}

fn spell_coordinate(coordinate: Option<f64>) -> String {
    match coordinate {
        Some(value) => format!("{value:e}"),
        None => "null".into(),
    }
}

impl BoxEntry {
    fn from_corners(corners: [[f32; 3]; 2]) -> Self {
        let [min, max] = corners.map(|corner| corner.map(|value| Some(f64::from(value))));
        Self { min, max }
    }

    fn to_box(&self, instance: u32) -> Result<Aabb, BoxEntryError> {
        let low = checked_corner(self.min)?;
        let high = checked_corner(self.max)?;
        if low.cmpgt(high).any() {
            return Err(BoxEntryError::Inverted { low, high });
        }
        Ok(Aabb::new(low, high, instance))
    }
}

fn checked_corner([x, y, z]: [Option<f64>; 3]) -> Result<Vec3, BoxEntryError> {
    Ok(vec3(checked_coordinate(x)?, checked_coordinate(y)?, checked_coordinate(z)?))
}

fn checked_coordinate(coordinate: Option<f64>) -> Result<f32, BoxEntryError> {
    match coordinate {
        // GPUs may flush subnormal numbers to zero, and then no union would be exact.
        Some(value) if value.abs() < f32::MIN_POSITIVE.into() => Ok(0.0),
        Some(value) if value.abs() <= MAX_COORDINATE => Ok(value as f32),
        _ => Err(BoxEntryError::CoordinateOutOfRange(coordinate)),
    }
}

/// A generated box, in the form in which the distributions move and resize it.
#[derive(Clone, Copy)]
struct CentredBox {
    centre: Vec3,
    half_size: Vec3,
}

/// Draws a point of the unit cube.
pub fn random_unit_point(random: &mut ChaCha8Rng) -> Vec3 {
    Vec3::from_array(random.random())
}

/// Generates the boxes of one case, numbered as instances in their final order.
pub fn generate(params: &GeneratorParams) -> Vec<Aabb> {
    let random = &mut params.seeded_rng();
    let mut centred = place_boxes(params, random);
    constrain_boxes(&mut centred, params.distribution, random);

    let mut boxes: Vec<Aabb> = centred
        .into_iter()
        .map(|CentredBox { centre, half_size }| Aabb::new(centre - half_size, centre + half_size, 0))
        .collect();
    if matches!(params.distribution, Distribution::Sorted | Distribution::Reversed) {
        let scene = Aabb::union_of(&boxes);
        let morton = Morton::default_for(params.count);
        boxes.sort_by_cached_key(|aabb| morton.code(aabb.centre(), &scene));
    }
    if params.distribution == Distribution::Reversed {
        boxes.reverse();
    }

    for (aabb, instance) in boxes.iter_mut().zip(0..) {
        aabb.instance = instance;
    }
    boxes
}

/// The first step of a distribution: boxes on a lattice, in a cluster beside an outlier, or scattered at random.
fn place_boxes(params: &GeneratorParams, random: &mut ChaCha8Rng) -> Vec<CentredBox> {
    let count = params.count;
    match params.distribution {
        Distribution::Uniform => shuffled_lattice(count, random),
        Distribution::OutlierLow => cluster_with_outlier(count, Vec3::splat(-WORLD_SIDE), random),
        Distribution::OutlierHigh => cluster_with_outlier(count, Vec3::splat(WORLD_SIDE), random),
        Distribution::Moving => {
            let (sin, cos) = params.orbit_angle().sin_cos();
            cluster_with_outlier(count, vec3(cos, (cos + sin) / 2.0, sin) * ORBIT_RADIUS, random)
        }
        _ => scattered(count, WORLD_SIDE, random),
    }
}

/// The second step of the distributions that confine scattered boxes to a point, a plane or certain centres.
fn constrain_boxes(boxes: &mut [CentredBox], distribution: Distribution, random: &mut ChaCha8Rng) {
    let few_centres: Vec<Vec3> = boxes.iter().take(FEW_DISTINCT_COUNT).map(|first| first.centre).collect();
    for CentredBox { centre, half_size } in boxes {
        match distribution {
            Distribution::OneBucket => *centre = Vec3::ZERO,
            Distribution::Flat => {
                centre.y = 0.0;
                half_size.y = 0.0;
            }
            Distribution::FewDistinct => {
                let index = random.random_range(0..few_centres.len() as u32);
                *centre = few_centres[index as usize];
            }
            Distribution::LowEntropy => {
                let words = UVec3::new(sparse_word(random), sparse_word(random), sparse_word(random));
                *centre = words.as_vec3() / u32::MAX as f32 * WORLD_SIDE;
            }
            _ => {}
        }
    }
}

/// A tight cluster about the origin, whose last box is replaced by a small one at `outlier`.
fn cluster_with_outlier(count: u32, outlier: Vec3, random: &mut ChaCha8Rng) -> Vec<CentredBox> {
    let mut boxes = scattered(count, CLUSTER_SIDE, random);
    if let Some(last) = boxes.last_mut() {
        *last = CentredBox { centre: outlier, half_size: Vec3::splat(0.1) };
    }
    boxes
}

/// Boxes at random places in a cube about the origin. They are about a third as wide as their spacing.
fn scattered(count: u32, cube_side: f32, random: &mut ChaCha8Rng) -> Vec<CentredBox> {
    let spacing = cube_side / lattice_side(count) as f32;
    let mut boxes = Vec::with_capacity(count as usize);
    for _ in 0..count {
        let centre = (random_unit_point(random) - 0.5) * cube_side;
        let half_size = (random_unit_point(random) + 0.3) * spacing / 5.0;
        boxes.push(CentredBox { centre, half_size });
    }
    boxes
}

/// Equal boxes on the points of a cubic lattice, in random order.
fn shuffled_lattice(count: u32, random: &mut ChaCha8Rng) -> Vec<CentredBox> {
    let side = lattice_side(count);
    let spacing = WORLD_SIDE / side as f32;
    let box_at = |index: u32| {
        let point = UVec3::new(index % side, index / side % side, index / side / side);
        CentredBox { centre: point.as_vec3() * spacing, half_size: Vec3::splat(spacing / 6.0) }
    };
    let mut boxes: Vec<CentredBox> = (0..count).map(box_at).collect();
    boxes.shuffle(random);
    boxes
}

/// The number of points along a side of the smallest cubic lattice that has at least `count` points.
fn lattice_side(count: u32) -> u32 {
    (1..).find(|side| side * side * side >= count).unwrap_or(1)
}
