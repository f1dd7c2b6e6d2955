//! The boxes to build a tree over: generated, or from a file.

use std::path::Path;

use glam::{UVec3, Vec3, vec3};
use rand::RngExt;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::BOXES;
use super::layout::Aabb;
use super::morton::Morton;
use crate::data::ElementType;
use crate::suites::sort::keys::{FEW, sparse_word};
use crate::suites::sort::{Distribution, GeneratedKeys, file};
use crate::{Error, Result, files};

/// Room for the most boxes, with every digit of their coordinates.
const JSON_LIMIT: u64 = 640 * files::MIB;
/// Leaves room in an f32 for the distances along rays.
const MAX_COORDINATE: f64 = 1e30;

/// The side of a generated scene.
const WORLD: f32 = 200.0;
/// The side of a tight cluster.
const CLUSTER: f32 = 10.0;
/// How far the moving object stays from the middle of the cluster.
const ORBIT: f32 = 40.0;

/// A JSON array of `{"min": [x, y, z], "max": [x, y, z]}`, or a file with those six numbers for each box.
pub fn read(path: &Path) -> Result<Vec<Aabb>> {
    let refuse = |why: String| Error::Input(format!("{}: {why}", path.display()));
    let to_box = |(entry, index): (BoxEntry, u32)| {
        entry.to_box(index).map_err(|why| refuse(format!("box {index} {why}")))
    };
    if let Some(rows) = file::read::<[[f32; 3]; 2]>(path, ElementType::F32, &[2, 3], BOXES)? {
        let corners = rows
            .into_iter()
            .map(|row| row.map(|corner| corner.map(|value| Some(value.into()))));
        return corners.map(|[min, max]| BoxEntry { min, max }).zip(0..).map(to_box).collect();
    }
    let entries: Vec<BoxEntry> = serde_json::from_str(&files::read_text(path, JSON_LIMIT)?).map_err(|error| {
        refuse(format!(
            r#"{error}; give a JSON array of boxes with finite corners, such as [{{"min": [0, 0, 0], "max": [1, 2, 3]}}]. {}"#,
            file::OTHER_FORMS
        ))
    })?;
    file::check_count(path, entries.len(), BOXES)?;
    entries.into_iter().zip(0..).map(to_box).collect()
}

/// JavaScript writes NaN and infinities as null.
#[derive(serde::Deserialize)]
#[serde(expecting = "a box")]
struct BoxEntry {
    min: [Option<f64>; 3],
    max: [Option<f64>; 3],
}

impl BoxEntry {
    fn to_box(&self, instance: u32) -> Result<Aabb, String> {
        let coordinate = |value: Option<f64>| match value {
            // GPUs may flush subnormal numbers, and then no union would be exact.
            Some(value) if value.abs() < f32::MIN_POSITIVE.into() => Ok(0.0),
            Some(value) if value.abs() <= MAX_COORDINATE => Ok(value as f32),
            _ => Err(format!(
                "has the coordinate {}; give finite numbers between -{MAX_COORDINATE:e} and {MAX_COORDINATE:e}",
                value.map_or("null".into(), |value| format!("{value:e}"))
            )),
        };
        let corner = |[x, y, z]: [Option<f64>; 3]| {
            Ok::<_, String>(vec3(coordinate(x)?, coordinate(y)?, coordinate(z)?))
        };
        let low = corner(self.min)?;
        let high = corner(self.max)?;
        if low.cmpgt(high).any() {
            return Err(format!("has `min` {low} above `max` {high}; swap them on that axis"));
        }
        Ok(Aabb::new(low, high, instance))
    }
}

/// A point of the unit cube.
pub fn unit_point(random: &mut ChaCha8Rng) -> Vec3 {
    Vec3::from_array(random.random())
}

pub fn generate(case: &GeneratedKeys) -> Vec<Aabb> {
    let count = case.count;
    let random = &mut case.random();
    let beside = |outlier: Vec3, random: &mut ChaCha8Rng| {
        let mut boxes = scattered(count, CLUSTER, random);
        if let Some(last) = boxes.last_mut() {
            *last = (outlier, Vec3::splat(0.1));
        }
        boxes
    };
    let mut boxes = match case.distribution {
        Distribution::Uniform => lattice(count, random),
        Distribution::OutlierLow => beside(Vec3::splat(-WORLD), random),
        Distribution::OutlierHigh => beside(Vec3::splat(WORLD), random),
        Distribution::Moving => {
            let (sin, cos) = case.angle().sin_cos();
            beside(vec3(cos, (cos + sin) / 2.0, sin) * ORBIT, random)
        }
        _ => scattered(count, WORLD, random),
    };
    let few: Vec<_> = boxes.iter().take(FEW).map(|&(centre, _)| centre).collect();
    for (centre, half) in &mut boxes {
        match case.distribution {
            Distribution::OneBucket => *centre = Vec3::ZERO,
            Distribution::Flat => (centre.y, half.y) = (0.0, 0.0),
            Distribution::FewDistinct => *centre = few[random.random_range(0..few.len() as u32) as usize],
            Distribution::LowEntropy => {
                let words = UVec3::from_array([(); 3].map(|()| sparse_word(random)));
                *centre = words.as_vec3() / u32::MAX as f32 * WORLD;
            }
            _ => {}
        }
    }

    let mut boxes: Vec<_> = boxes
        .into_iter()
        .map(|(centre, half)| Aabb::new(centre - half, centre + half, 0))
        .collect();
    if matches!(case.distribution, Distribution::Sorted | Distribution::Reversed) {
        let scene = Aabb::around(&boxes);
        boxes.sort_by_cached_key(|each| Morton::usual(count).code(each.centre(), &scene));
    }
    if case.distribution == Distribution::Reversed {
        boxes.reverse();
    }
    boxes
        .into_iter()
        .zip(0..)
        .map(|(each, instance)| Aabb::new(each.low, each.high, instance))
        .collect()
}

/// Centres and half sizes in a cube about the origin. Boxes are about a third as wide as their spacing.
fn scattered(count: u32, side: f32, random: &mut ChaCha8Rng) -> Vec<(Vec3, Vec3)> {
    let spacing = side / per_side(count) as f32;
    (0..count)
        .map(|_| ((unit_point(random) - 0.5) * side, (unit_point(random) + 0.3) * spacing / 5.0))
        .collect()
}

fn lattice(count: u32, random: &mut ChaCha8Rng) -> Vec<(Vec3, Vec3)> {
    let side = per_side(count);
    let spacing = WORLD / side as f32;
    let cell = |index: u32| UVec3::new(index % side, index / side % side, index / side / side).as_vec3();
    let mut boxes: Vec<_> = (0..count)
        .map(|index| (cell(index) * spacing, Vec3::splat(spacing / 6.0)))
        .collect();
    boxes.shuffle(random);
    boxes
}

/// The side of the least cubic lattice with this many points.
fn per_side(count: u32) -> u32 {
    (1..).find(|side| side * side * side >= count).unwrap_or(1)
}
