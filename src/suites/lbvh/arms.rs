//! The arms of the lbvh suite.

use super::SUITE;
use super::layout::{self, Aabb, Hit, LbvhParams, Ray};
use super::morton::Morton;
use crate::plan::{Draft, Limits, ResourceId};
use crate::suites::sort::job::{SortBuffers, SortJob};
use crate::suites::sort::{GROUP_CAPACITY, fast, require_one_group};
use crate::suites::{Arm, ArmSet};
use crate::{Error, Result};

/// The workgroup size of lbvh/bounds, lbvh/keys, lbvh/codes and lbvh/refit.
const THREADS: u32 = 256;
/// Up to this many instances, it costs less for every workgroup of lbvh/keys to read them all than
/// to dispatch lbvh/bounds.
const FEW_INSTANCES: u32 = 2048;
/// The most workgroups of lbvh/bounds: enough to fill a large GPU, and few for one workgroup to finish.
const MOST_PARTS: u32 = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum BuildMethod {
    Unsorted,
    Bitonic,
    Radix,
    Unstable,
    Fast,
}

const ARMS: [(&str, BuildMethod, &str); 5] = [
    ("bitonic", BuildMethod::Bitonic, "one workgroup builds it all, with a bitonic sort"),
    ("radix", BuildMethod::Radix, "the same with an LSD radix sort"),
    ("unsorted", BuildMethod::Unsorted, "the same with no sort, so the tree is a poor one"),
    (
        "radix-unstable",
        BuildMethod::Unstable,
        "the same with a radix sort that is not stable, and loses instances",
    ),
    ("fast", BuildMethod::Fast, "many workgroups, around the sort suite's `fast`"),
];

pub fn list() -> Vec<Arm> {
    let arm = |(name, method, summary)| {
        let set = if method == BuildMethod::Unstable { ArmSet::Control } else { ArmSet::Default };
        Arm { suite: SUITE.name, name, summary, set }
    };
    ARMS.map(arm).into()
}

pub fn find(arm: &str) -> Result<BuildMethod> {
    let found = ARMS.into_iter().find(|(name, ..)| *name == arm);
    found
        .map(|(_, method, _)| method)
        .ok_or_else(|| Error::Input(format!("the lbvh suite has no arm `{arm}`")))
}

impl BuildMethod {
    pub fn plan(self, boxes: &[Aabb], rays: &[Ray], morton: Morton, limits: &Limits) -> Result<Draft> {
        let count = boxes.len() as u32;
        let leaves = layout::leaves(boxes.len()) as u32;
        let parts = if count <= FEW_INSTANCES { count } else { count.div_ceil(THREADS) };
        let params = LbvhParams { count, leaves, parts, rays: rays.len() as u32 };

        let mut plan = Draft::default();
        let boxes = plan.input("boxes", boxes);
        let nodes = plan.output::<Aabb>("nodes", (2 * leaves).into());
        let mut build = BuildPlanner { plan, params, boxes, nodes, morton, limits };
        match self {
            Self::Unsorted => build.in_one_group("lbvh/build")?,
            Self::Bitonic => build.in_one_group("lbvh/build.bitonic")?,
            Self::Radix => build.in_one_group("lbvh/build.radix")?,
            Self::Unstable => build.in_one_group("lbvh/build.unstable")?,
            Self::Fast => build.fast(),
        }
        Ok(build.traced(rays))
    }
}

struct BuildPlanner<'a> {
    plan: Draft,
    params: LbvhParams,
    boxes: ResourceId,
    nodes: ResourceId,
    morton: Morton,
    limits: &'a Limits,
}

impl BuildPlanner<'_> {
    fn in_one_group(&mut self, kernel: &str) -> Result<()> {
        require_one_group(self.params.count, "instances", self.limits)?;
        if self.morton != Morton::SHORT {
            return Err(Error::Unsupported("has only 16-bit Morton codes; use the arm `fast`".into()));
        }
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

    fn fast(&mut self) {
        let count = self.params.count;
        let (from, bits) = if self.morton.has_room_for(count) {
            (self.indexed_keys(), u32::BITS)
        } else {
            (self.codes_and_indices(), self.morton.bits)
        };
        let mut list = |name| self.plan.output::<u32>(name, count.into());
        let to = SortBuffers { keys: list("keys"), values: from.values.map(|_| list("instances")) };
        let job = SortJob { from, to, count, capacity: count, bits };
        fast::sort(&mut self.plan, &job, self.limits);
        self.refit(&job.variant("lbvh/refit"), to.values.unwrap_or(to.keys));
    }

    /// The workgroups that give each instance a thread.
    fn groups(&self) -> u32 {
        self.params.count.div_ceil(THREADS).max(1)
    }

    fn indexed_keys(&mut self) -> SortBuffers {
        let groups = self.groups();
        let Self { ref mut plan, ref params, boxes, .. } = *self;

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

    fn codes_and_indices(&mut self) -> SortBuffers {
        let groups = self.groups();
        let scene = self.scene_box();
        let Self { ref mut plan, ref params, boxes, morton, .. } = *self;
        let [keys, values] =
            ["unsorted", "unsorted_values"].map(|name| plan.scratch::<u32>(name, (groups * THREADS).into()));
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

    /// Unites the instances into parts if they are many, and what is left into one box.
    fn scene_box(&mut self) -> ResourceId {
        let parts = (self.params.count > FEW_INSTANCES).then(|| ("parts", self.groups().min(MOST_PARTS)));
        let mut boxes = self.boxes;
        let mut count = self.params.count;
        for (name, groups) in parts.into_iter().chain([("scene", 1)]) {
            let united = self.plan.scratch::<Aabb>(name, groups.into());
            self.plan
                .pass("lbvh/bounds")
                .uniform("params", &LbvhParams { count, ..self.params })
                .read("boxes", boxes)
                .write("parts", united)
                .groups([groups, 1, 1]);
            (boxes, count) = (united, groups);
        }
        boxes
    }

    /// Each dispatch takes the tree up by as many levels as a workgroup spans.
    fn refit(&mut self, kernel: &str, order: ResourceId) {
        let Self { ref mut plan, mut params, boxes, nodes, .. } = *self;
        plan.pass(kernel)
            .uniform("params", &params)
            .read("boxes", boxes)
            .read("keys", order)
            .write("nodes", nodes)
            .threads([params.leaves, 1, 1]);
        while params.leaves > THREADS {
            let width = params.leaves / THREADS;
            plan.pass("lbvh/refit.top")
                .uniform("params", &params)
                .write("nodes", nodes)
                .threads([width, 1, 1]);
            params.leaves = width;
        }
    }

    /// Adds the rays that the oracle reads.
    fn traced(self, rays: &[Ray]) -> Draft {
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
