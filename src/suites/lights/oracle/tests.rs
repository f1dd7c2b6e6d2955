//! Tests that the oracle's geometry holds on random scenes, and that its checks reject each way of being wrong.

use glam::{DVec3, Quat, UVec2, Vec3};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::criteria::CellBounds;
use super::image::Shading;
use super::reach::Frustum;
use super::*;
use crate::suites::lights::constants::{BINS, CAP, DECAL_CAP, SPOT_BIT};
use crate::suites::lights::scene::{self, Camera, Decal, Light, LightKind, Projection};
use crate::suites::lights::{Resolution, SceneKind, layout};

const SORTED: Promise = Promise::Lists(CullingTest::PlanesAndCone, ListOrder::Ascending);

fn vector(limit: f32) -> impl Strategy<Value = Vec3> {
    prop::array::uniform3(-limit..limit).prop_map(Vec3::from)
}

/// A light near the eye or far from it, on any side, and from tiny to larger than its distance.
fn light() -> impl Strategy<Value = Light> {
    let cone = prop::option::of((vector(1.0), prop_oneof![1f32..90.0, Just(90.0)]));
    (vector(1.0), 0f32..8.0, 0.01f32..1.5, prop_oneof![Just(0.0), 0f32..0.5], cone).prop_map(
        |(position, octaves, size, source_radius, cone)| {
            let position = position * octaves.exp2();
            let range = size * octaves.exp2();
            let light = match cone {
                Some((direction, angle)) => Light::spot(position, range, direction, angle),
                None => Light::point(position, range),
            };
            Light { source_radius, ..light }
        },
    )
}

/// A decal that is placed and sized as a light is, and is sometimes flat.
fn decal() -> impl Strategy<Value = Decal> {
    let shares = prop::array::uniform3(prop_oneof![4 => 0f32..1.0, 1 => Just(0.0)]);
    (light(), shares, prop::array::uniform4(-1f32..1.0)).prop_map(|(light, shares, rotation)| Decal {
        position: light.position,
        half_extents: Vec3::from(shares) * light.range,
        rotation: Quat::from_array(rotation),
        visible: true,
    })
}

fn random_oracle() -> impl Strategy<Value = LightsOracle> {
    let projection = prop_oneof![
        (20f32..130.0).prop_map(|fov_y_degrees| Projection::Perspective { fov_y_degrees }),
        (1f32..200.0).prop_map(|height| Projection::Orthographic { height }),
    ];
    let camera = (vector(1.0), vector(1.0), projection).prop_map(|(forward, up, projection)| Camera {
        forward,
        up,
        projection,
        far: 100.0,
        ..Camera::default()
    });
    let tiling = ([1..300u32, 1..200u32], prop::sample::select(vec![16, 32, 64]), 2..=64u32)
        .prop_map(|(size, tile, slices)| Tiling::new(size.try_into().unwrap(), tile, slices).unwrap());
    (camera, prop::collection::vec(light(), 1..12), prop::collection::vec(decal(), 0..6), tiling).prop_map(
        |(camera, lights, decals, tiling)| {
            LightsOracle::new(Scene::new(camera, lights, decals).unwrap(), tiling)
        },
    )
}

fn tiling(resolution: &str) -> Tiling {
    resolution.parse::<Resolution>().unwrap().into()
}

impl std::fmt::Debug for LightsOracle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?} {:?}", self.grid, self.scene)
    }
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn culling_by_blocks_changes_no_reference(oracle in random_oracle()) {
        let lights: Vec<_> = oracle.lights.iter().collect();
        for test in CullingTest::ALL {
            for (cell, list) in reference::admitted(&oracle, test).iter().enumerate() {
                prop_assert_eq!(list, &reference::candidates(test, &CellBounds::of_cell(&oracle.grid, cell), &lights));
            }
        }
    }

    #[test]
    fn every_test_admits_every_light_that_reaches_a_cell(oracle in random_oracle()) {
        for (cell, reaching) in reference::reaching(&oracle).iter().enumerate() {
            let bounds = CellBounds::of_cell(&oracle.grid, cell);
            for test in CullingTest::ALL {
                for candidate in reaching {
                    let clearance = test.clearance(&bounds, &oracle.lights[candidate.slot()]);
                    prop_assert!(clearance >= 0.0, "{test:?} loses slot {} in cell {cell}", candidate.slot());
                }
            }
        }
    }

    #[test]
    fn a_decal_is_admitted_wherever_a_point_of_it_lies_and_blocks_cull_none(oracle in random_oracle()) {
        let all: Vec<_> = oracle.decals.iter().collect();
        let admitted = decals::admitted(&oracle);
        for (cell, reaching) in decals::reaching(&oracle).iter().enumerate() {
            prop_assert_eq!(&admitted[cell], &decals::candidates(&CellBounds::of_cell(&oracle.grid, cell), &all));
            prop_assert!(reaching.iter().all(|sampled| admitted[cell].contains(sampled)), "cell {cell}");
        }
    }

    #[test]
    fn the_exact_distance_is_that_of_the_nearest_sample(point in vector(30.0), tile in [0..4u32, 0..3u32]) {
        const STEPS: u32 = 24;
        let grid = Grid::new(&Camera::default(), tiling("128x96"));
        let frustum = Frustum::new(&grid, UVec2::from(tile), 5.0, 12.0);
        let point = point.as_dvec3();
        let shares = || (0..=STEPS).map(|step| f64::from(step) / f64::from(STEPS));
        let samples = shares().flat_map(|x| shares().flat_map(move |y| shares().map(move |z| DVec3::new(x, y, z))));
        let nearest = samples.map(|shares| frustum.point(shares).distance(point)).fold(f64::INFINITY, f64::min);
        prop_assert!((nearest - 0.2..=nearest + 1e-9).contains(&frustum.distance(point)));
    }
}

fn proposal_oracle() -> LightsOracle {
    let tiling = tiling("200x120");
    LightsOracle::new(scene::generate(SceneKind::Proposal, 200, 0, tiling.resolution, 1), tiling)
}

/// The slots of each cell, as an arm should list them.
fn correct_cells(oracle: &LightsOracle) -> Vec<Vec<usize>> {
    let lists = reference::admitted(oracle, CullingTest::PlanesAndCone);
    lists
        .iter()
        .map(|list| {
            list.iter()
                .filter(|candidate| candidate.passes())
                .map(|candidate| candidate.slot())
                .collect()
        })
        .collect()
}

fn outputs_of<const N: usize>(named: [(&str, Vec<u32>); N]) -> Outputs {
    Outputs { by_name: named.map(|(name, words)| (name.into(), words.into())).into(), ..Outputs::default() }
}

fn words_of<'a>(outputs: &'a mut Outputs, name: &str) -> &'a mut Vec<u32> {
    std::sync::Arc::make_mut(outputs.by_name.get_mut(name).unwrap())
}

/// The output in Format A that lists these slots in each cell.
fn encode_format_a(oracle: &LightsOracle, cells: &[Vec<usize>]) -> Outputs {
    let mut words = Vec::new();
    let mut list = vec![0];
    for slots in cells {
        let counts = slots
            .iter()
            .map(|&slot| 1 << (8 * oracle.scene.identify(slot).kind as u32))
            .sum();
        let offset = if slots.is_empty() { 1 } else { list.len() as u32 };
        words.extend([counts, offset]);
        list.extend(slots.iter().map(|&slot| layout::entry_of(&oracle.scene, slot) % SPOT_BIT));
    }
    list[0] = list.len() as u32 - 1;
    outputs_of([("cells", words), ("list", list)])
}

#[track_caller]
fn assert_rejected(verdict: Result<Metrics, Mismatch>, phrase: &str) {
    let Mismatch(message) = verdict.unwrap_err();
    assert!(message.contains(phrase), "{message}");
}

#[test]
fn format_a_is_rejected_for_each_fault() {
    let oracle = proposal_oracle();
    let right = correct_cells(&oracle);
    let reaching = reference::reaching(&oracle);
    let reaches = |cell: usize, slot: usize| reaching[cell].iter().any(|candidate| candidate.slot() == slot);
    let edited = |cell: usize, edit: &dyn Fn(&mut Vec<usize>)| {
        let mut cells = right.clone();
        edit(&mut cells[cell]);
        encode_format_a(&oracle, &cells)
    };
    assert_eq!(oracle.check(SORTED, &encode_format_a(&oracle, &right)).unwrap()["rounded_pairs"], 0.0);

    // `busy` is a cell with two points, of which the first reaches it. `loose` is one whose last light is admitted,
    // but is not known to reach it.
    let two_points = |slots: &Vec<usize>| slots.get(1).is_some_and(|&slot| slot < oracle.scene.point_count());
    let busy = (0..right.len())
        .find(|&cell| two_points(&right[cell]) && reaches(cell, right[cell][0]))
        .unwrap();
    let loose = (0..right.len())
        .find(|&cell| right[cell].last().is_some_and(|&slot| !reaches(cell, slot)))
        .unwrap();
    assert_rejected(oracle.check(SORTED, &edited(busy, &|slots| _ = slots.remove(0))), "which reaches it");
    assert_rejected(
        oracle.check(SORTED, &edited(loose, &|slots| _ = slots.pop())),
        "which the arm's test admits",
    );
    assert_rejected(
        oracle.check(SORTED, &edited(right.len() - 1, &|slots| slots.push(7))),
        "lists point 7, which the arm's test rejects",
    );

    let own_test = Promise::AnyLists(ListOrder::Ascending);
    assert!(oracle.check(own_test, &edited(loose, &|slots| _ = slots.pop())).is_ok());
    assert!(oracle.check(own_test, &edited(right.len() - 1, &|slots| slots.push(7))).is_ok());
    assert_rejected(oracle.check(own_test, &edited(busy, &|slots| _ = slots.remove(0))), "which reaches it");
    assert_rejected(oracle.check(SORTED, &edited(busy, &|slots| slots.insert(0, slots[0]))), "twice");
    let swapped = edited(busy, &|slots| slots.swap(0, 1));
    assert_rejected(oracle.check(SORTED, &swapped), "should ascend");
    assert!(
        oracle
            .check(Promise::Lists(CullingTest::PlanesAndCone, ListOrder::Any), &swapped)
            .is_ok()
    );

    for (name, word, phrase) in
        [("cells", 0, "no cell of Format A"), ("list", 0, "allocator"), ("list", 1, "does not exist")]
    {
        let mut outputs = encode_format_a(&oracle, &right);
        words_of(&mut outputs, name)[word] = crate::plan::POISON;
        assert_rejected(oracle.check(SORTED, &outputs), phrase);
    }
    assert_rejected(oracle.check(SORTED, &Outputs::default()), "missing");
}

#[test]
fn a_full_cell_must_keep_its_smallest_ids() {
    let lights = vec![Light::point(Vec3::new(0.0, 0.0, -3.0), 1.0); CAP + 1];
    let oracle = LightsOracle::new(Scene::new(Camera::default(), lights, vec![]).unwrap(), tiling("32x32"));
    let mut cells = correct_cells(&oracle);
    assert_eq!(oracle.check(SORTED, &encode_format_a(&oracle, &cells)).unwrap()["full_cells"], 1.0);
    cells[0] = (1..=CAP).collect();
    assert_rejected(oracle.check(SORTED, &encode_format_a(&oracle, &cells)), "lacks point 0");
    assert!(
        oracle
            .check(
                Promise::Lists(CullingTest::PlanesAndCone, ListOrder::Racy),
                &encode_format_a(&oracle, &cells)
            )
            .is_ok()
    );
}

#[test]
fn decals_are_rejected_for_each_fault() {
    let slab = |depth: f32, visible| Decal {
        position: Vec3::new(0.0, 0.0, -depth),
        half_extents: Vec3::new(0.5, 0.5, 0.1),
        rotation: Quat::IDENTITY,
        visible,
    };
    // Slice 0 has one more than the cap. Slice 1 has one, and one that is hidden.
    let decals = [vec![slab(3.0, true); DECAL_CAP + 1], vec![slab(10.0, true), slab(10.0, false)]].concat();
    let scene = Scene::new(Camera::default(), vec![Light::point(Vec3::Z, 0.1)], decals).unwrap();
    let first = scene.slots(LightKind::Decal).start;
    let oracle = LightsOracle::new(scene, tiling("32x32"));
    let verdict = |near: Vec<usize>, far: Vec<usize>| {
        let mut cells = vec![Vec::new(); oracle.grid.cell_count()];
        cells[0] = near.into_iter().map(|id| first + id).collect();
        cells[1] = far.into_iter().map(|id| first + id).collect();
        oracle.check(
            Promise::Lists(CullingTest::PlanesAndCone, ListOrder::Any),
            &encode_format_a(&oracle, &cells),
        )
    };
    let largest = || (1..=32).collect::<Vec<_>>();
    let metrics = verdict(largest(), vec![33]).unwrap();
    assert_eq!([metrics["decal_pairs"], metrics["full_cells"]], [33.0, 1.0]);
    assert_rejected(verdict((0..32).collect(), vec![33]), "lacks decal 32, which reaches it");
    assert_rejected(verdict((2..=32).collect(), vec![33]), "lacks decal 0");
    assert_rejected(verdict((0..=32).collect(), vec![33]), "no cell of Format A");
    assert_rejected(verdict((1..=32).rev().collect(), vec![33]), "should ascend");
    assert_rejected(verdict(largest(), vec![]), "lacks decal 33");
    assert_rejected(verdict(largest(), vec![5, 33]), "lists decal 5, which the arm's test rejects");
    assert_rejected(verdict(largest(), vec![33, 34]), "lists decal 34, which is not visible");
    assert_rejected(verdict(largest(), vec![33, 35]), "lists decal 35, which does not exist");
}

#[test]
fn a_pair_on_the_boundary_may_go_either_way_and_is_counted() {
    let grid = Grid::new(&Camera::default(), tiling("32x32"));
    let grazing = Light::point(Vec3::new(0.0, 0.0, -(grid.slice_depth(1) as f32 - 1.0 + 1e-5)), 1.0);
    let oracle =
        LightsOracle::new(Scene::new(Camera::default(), vec![grazing], vec![]).unwrap(), tiling("32x32"));
    let mut cells = correct_cells(&oracle);
    assert_eq!(cells[1].pop(), Some(0));
    assert_eq!(oracle.check(SORTED, &encode_format_a(&oracle, &cells)).unwrap()["rounded_pairs"], 1.0);
}

/// The right output in Format B for lights that are ranked in this order.
fn encode_format_b(oracle: &LightsOracle, ranked: &[ViewLight]) -> Outputs {
    let range = ranked.iter().map(|light| light.centre.z + light.radius).fold(0.0, f64::max);
    let words = ranked.len().div_ceil(32);
    let mut order = vec![ranked.len() as u32, words as u32, (range as f32).to_bits(), 0];
    let mut bins = [[u32::MAX, 0]; BINS];
    let mut masks = vec![0; oracle.grid.tile_count() * words];
    for (rank, light) in ranked.iter().enumerate() {
        order.push(layout::entry_of(&oracle.scene, light.slot));
        let bin = |side: f64| {
            (((light.centre.z + side * light.radius) / range * BINS as f64) as usize).min(BINS - 1)
        };
        for [least, greatest] in &mut bins[bin(-1.0)..=bin(1.0)] {
            *least = (*least).min(rank as u32);
            *greatest = rank as u32;
        }
        for tile in 0..oracle.grid.tile_count() {
            let passes = CellBounds::of_cell(&oracle.grid, tile).side_clearances(light).min_element() > 0.0;
            masks[tile * words + rank / 32] |= u32::from(passes) << (rank % 32);
        }
    }
    outputs_of([("order", order), ("bins", bins.concat()), ("tiles", masks)])
}

#[test]
fn format_b_is_rejected_for_each_fault() {
    let oracle = proposal_oracle();
    let mut ranked = oracle.lights.clone();
    ranked.sort_by(|a, b| a.centre.z.total_cmp(&b.centre.z));
    let edited = |name: &str, edit: &dyn Fn(&mut Vec<u32>)| {
        let mut outputs = encode_format_b(&oracle, &ranked);
        edit(words_of(&mut outputs, name));
        oracle.check(Promise::Tiles, &outputs)
    };
    assert!(edited("order", &|_| {}).is_ok());
    assert_rejected(edited("order", &|order| order[0] -= 1), "counts 199 lights");
    assert_rejected(edited("order", &|order| order[2] = 50f32.to_bits()), "range");
    assert_rejected(edited("order", &|order| order[5] = order[4]), "already ranked");
    assert_rejected(edited("order", &|order| order.swap(4, 100)), "should come before");
    assert_rejected(edited("bins", &|bins| bins[1000] += 1), "touches it");
    assert_rejected(edited("bins", &|bins| bins[1000] = 0), "does not touch it");
    assert_rejected(edited("bins", &|bins| bins[1001] = 200), "there are 200 lights");
    assert_rejected(edited("tiles", &|tiles| tiles.fill(0)), "which reaches it");
    assert_rejected(edited("tiles", &|tiles| tiles[0] = u32::MAX), "set");
    assert_rejected(edited("tiles", &|tiles| tiles[6] |= 1 << 31), "no light");
}

#[test]
fn an_unlit_image_is_rejected() {
    let oracle = proposal_oracle();
    let mut outputs = encode_format_a(&oracle, &correct_cells(&oracle));
    outputs.by_name.insert("image".into(), vec![0; 2 * 200 * 120].into());
    let decoded = oracle.decode(SORTED, &outputs).unwrap();
    assert_rejected(Shading::new(&oracle).check(&oracle, &decoded, &outputs, 256), "but all lights give");
}
