//! The arms of the lbvh suite, and the dispatches that each of them runs.

use super::SUITE;
use super::layout::{self, Aabb, Hit, LbvhParams, Ray};
use super::morton::Morton;
use crate::plan::{Draft, Limits, ResourceId};
use crate::suites::sort::job::{SortBuffers, SortJob};
use crate::suites::sort::{GROUP_CAPACITY, fast, require_one_group};
use crate::suites::{Arm, ArmSet};
use crate::{Error, Result};

/// The workgroup size of `lbvh/bounds`, `lbvh/keys`, `lbvh/codes` and `lbvh/refit`.
const THREADS: u32 = 256;
/// Up to this many instances, it costs less for every workgroup of `lbvh/keys` to find the scene's box from all
/// the instances than to dispatch `lbvh/bounds` first.
const FEW_INSTANCES: u32 = 2048;
/// The most workgroups of `lbvh/bounds`, each of which writes one partial box. They are enough to fill a large
/// GPU, and few enough for one workgroup to unite their boxes.
const MAX_PARTS: u32 = 1024;

/// How an arm builds the tree. All but `Fast` do the whole build in one workgroup, and differ only in the sort.
#[derive(Clone, Copy, PartialEq)]
pub enum BuildMethod {
    Unsorted,
    Bitonic,
    Radix,
    Unstable,
    Fast,
}

/// A row of the table of arms.
struct LbvhArm {
    name: &'static str,
    method: BuildMethod,
    set: ArmSet,
    summary: &'static str,
}

const ARMS: [LbvhArm; 5] = [
    LbvhArm {
        name: "bitonic",
        method: BuildMethod::Bitonic,
        set: ArmSet::Default,
        summary: "one workgroup builds it all, with a bitonic sort",
    },
    LbvhArm {
        name: "radix",
        method: BuildMethod::Radix,
        set: ArmSet::Default,
        summary: "the same with an LSD radix sort",
    },
    LbvhArm {
        name: "unsorted",
        method: BuildMethod::Unsorted,
        set: ArmSet::Default,
        summary: "the same with no sort, so the tree is a poor one",
    },
    LbvhArm {
        name: "radix-unstable",
        method: BuildMethod::Unstable,
        set: ArmSet::Control,
        summary: "the same with a radix sort that is not stable, and loses instances",
    },
    LbvhArm {
        name: "fast",
        method: BuildMethod::Fast,
        set: ArmSet::Default,
        summary: "many workgroups, around the sort suite's `fast`",
    },
];

/// Lists the arms for the registry.
pub fn list() -> Vec<Arm> {
    ARMS.iter()
        .map(|arm| Arm { suite: SUITE.name, name: arm.name, summary: arm.summary, set: arm.set })
        .collect()
}

/// Finds the method of the arm with this name.
pub fn find(name: &str) -> Result<BuildMethod> {
    match ARMS.iter().find(|arm| arm.name == name) {
        Some(arm) => Ok(arm.method),
        None => Err(Error::Input(format!("the lbvh suite has no arm `{name}`; see `vkarms arms lbvh`"))),
    }
}

impl BuildMethod {
    /// Plans the build of a tree over `boxes`, followed by the untimed tracing of `rays` through it.
    pub fn plan(self, boxes: &[Aabb], rays: &[Ray], morton: Morton, limits: &Limits) -> Result<Draft> {
        let count = boxes.len() as u32;
        let leaves = layout::leaf_count(boxes.len()) as u32;
        let parts = if count <= FEW_INSTANCES { count } else { count.div_ceil(THREADS) };
        let params = LbvhParams { count, leaves, parts, rays: rays.len() as u32 };

        let mut plan = Draft::default();
        let boxes = plan.input("boxes", boxes);
        let nodes = plan.output::<Aabb>("nodes", (2 * leaves).into());
        let mut planner = BuildPlanner { plan, params, boxes, nodes, morton, limits };
        match self {
            Self::Unsorted => planner.add_one_group_build("lbvh/build")?,
            Self::Bitonic => planner.add_one_group_build("lbvh/build.bitonic")?,
            Self::Radix => planner.add_one_group_build("lbvh/build.radix")?,
            Self::Unstable => planner.add_one_group_build("lbvh/build.unstable")?,
            Self::Fast => planner.add_fast_build(),
        }
        Ok(planner.finish_with_rays(rays))
    }
}

/// A plan under construction, with the buffers and parameters that its dispatches share.
struct BuildPlanner<'a> {
    plan: Draft,
    params: LbvhParams,
    boxes: ResourceId,
    nodes: ResourceId,
    morton: Morton,
    limits: &'a Limits,
}

impl BuildPlanner<'_> {
    /// Adds the whole build as one dispatch of one workgroup.
    fn add_one_group_build(&mut self, kernel: &str) -> Result<()> {
        require_one_group(self.params.count, "instances", self.limits)?;
        if self.morton != Morton::SHORT {
            return Err(Error::Unsupported("has only 16-bit Morton codes; use the arm `fast`".into()));
        }
        // The sort alternates between the two halves of this buffer.
        let halves = self.plan.output::<u32>("keys", (2 * GROUP_CAPACITY).into());
        self.plan
            .pass(kernel)
            .uniform("params", &self.params)
            .read("boxes", self.boxes)
            .write("keys", halves)
            .write("nodes", self.nodes)
            .groups([1; 3]);
        Ok(())
    }

    /// Adds the `fast` arm's build: make the keys, sort them, and refit the tree over the sorted instances.
    fn add_fast_build(&mut self) {
        let count = self.params.count;
        let (input, key_bits) = if self.morton.leaves_room_for_indices(count) {
            (self.add_indexed_keys(), u32::BITS)
        } else {
            (self.add_codes_and_indices(), self.morton.bits)
        };

        let keys = self.plan.output::<u32>("keys", count.into());
        let mut values = None;
        if input.values.is_some() {
            values = Some(self.plan.output::<u32>("instances", count.into()));
        }
        let job = SortJob { input, output: SortBuffers { keys, values }, count, capacity: count, key_bits };
        fast::add_sort(&mut self.plan, &job, self.limits);

        // The instances' indices are the values, or else the low bits of the keys.
        let order = values.unwrap_or(keys);
        self.add_refit(&job.kernel_variant("lbvh/refit"), order);
    }

    /// The number of workgroups that gives each instance a thread.
    fn group_count(&self) -> u32 {
        self.params.count.div_ceil(THREADS).max(1)
    }

    /// Adds the dispatches that make each instance's key from its Morton code and, below that, its index.
    fn add_indexed_keys(&mut self) -> SortBuffers {
        let groups = self.group_count();
        let Self { ref mut plan, ref params, boxes, .. } = *self;

        // `lbvh/keys` unites `parts` to get the scene's box. A few instances can serve as the parts themselves.
        let mut parts = boxes;
        if params.count > FEW_INSTANCES {
            parts = plan.scratch::<Aabb>("parts", groups.into());
            plan.pass("lbvh/bounds")
                .uniform("params", params)
                .read("boxes", boxes)
                .write("parts", parts)
                .groups([groups, 1, 1]);
        }

        let unsorted = plan.scratch::<u32>("unsorted", (groups * THREADS).into());
        plan.pass("lbvh/keys")
            .uniform("params", params)
            .read("boxes", boxes)
            .read("parts", parts)
            .write("unsorted", unsorted)
            .groups([groups, 1, 1]);
        SortBuffers { keys: unsorted, values: None }
    }

    /// Adds the dispatches that make each instance's Morton code as a key, and its index as the key's value.
    fn add_codes_and_indices(&mut self) -> SortBuffers {
        let groups = self.group_count();
        let scene = self.add_scene_box();
        let Self { ref mut plan, ref params, boxes, morton, .. } = *self;

        let keys = plan.scratch::<u32>("unsorted", (groups * THREADS).into());
        let values = plan.scratch::<u32>("unsorted_values", (groups * THREADS).into());
        plan.pass("lbvh/codes")
            .uniform("params", params)
            .uniform("code", &morton.bits)
            .read("boxes", boxes)
            .read("scene", scene)
            .write("unsorted", keys)
            .write("unsorted_values", values)
            .groups([groups, 1, 1]);
        SortBuffers { keys, values: Some(values) }
    }

    /// Adds the dispatches that compute the scene's box, and returns its buffer. Many instances are first united
    /// into partial boxes.
    fn add_scene_box(&mut self) -> ResourceId {
        let count = self.params.count;
        if count <= FEW_INSTANCES {
            return self.add_unions("scene", self.boxes, count, 1);
        }
        let part_count = self.group_count().min(MAX_PARTS);
        let parts = self.add_unions("parts", self.boxes, count, part_count);
        self.add_unions("scene", parts, part_count, 1)
    }

    /// Adds a dispatch that unites `count` boxes into one box for each of its `groups` workgroups. It returns the
    /// buffer of those unions, which is called `name`.
    fn add_unions(&mut self, name: &str, boxes: ResourceId, count: u32, groups: u32) -> ResourceId {
        let unions = self.plan.scratch::<Aabb>(name, groups.into());
        self.plan
            .pass("lbvh/bounds")
            .uniform("params", &LbvhParams { count, ..self.params })
            .read("boxes", boxes)
            .write("parts", unions)
            .groups([groups, 1, 1]);
        unions
    }

    /// Adds the dispatches that write the leaves in the sorted `order`, and then their ancestors. Each dispatch
    /// takes the tree up by as many levels as a workgroup spans.
    fn add_refit(&mut self, kernel: &str, order: ResourceId) {
        let Self { ref mut plan, mut params, boxes, nodes, .. } = *self;
        plan.pass(kernel)
            .uniform("params", &params)
            .read("boxes", boxes)
            .read("keys", order)
            .write("nodes", nodes)
            .threads([params.leaves, 1, 1]);

        // For `refit.top`, `params.leaves` is the width of the level that the previous dispatch started from.
        while params.leaves > THREADS {
            let width = params.leaves / THREADS;
            plan.pass("lbvh/refit.top")
                .uniform("params", &params)
                .write("nodes", nodes)
                .threads([width, 1, 1]);
            params.leaves = width;
        }
    }

    /// Adds the untimed dispatch that traces the oracle's rays, and returns the finished plan.
    fn finish_with_rays(self, rays: &[Ray]) -> Draft {
        let Self { mut plan, params, nodes, .. } = self;
        let rays = plan.input("rays", rays);
        let hits = plan.output::<Hit>("hits", params.rays.into());
        plan.pass("lbvh/trace")
            .in_inspection()
            .uniform("params", &params)
            .read("nodes", nodes)
            .read("rays", rays)
            .write("hits", hits)
            .threads([params.rays, 1, 1]);
        plan
    }
}
