//! The arms of the lbvh suite.

use super::SUITE;
use super::layout::{self, Aabb, Hit, Params, Ray};
use crate::plan::{Draft, Id, Limits};
use crate::suites::sort::{GROUP_CAPACITY, fast, require_one_group};
use crate::suites::{Arm, ArmSet};
use crate::{Error, Result};

/// The workgroup size of lbvh/bounds, lbvh/keys and lbvh/refit.
const THREADS: u32 = 256;
/// Up to this many instances, it costs less for every workgroup of lbvh/keys to read them all than
/// to dispatch lbvh/bounds.
const FEW_INSTANCES: u32 = 2048;

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Unsorted,
    Bitonic,
    Radix,
    Unstable,
    Fast,
}

const ARMS: [(&str, Method, &str); 5] = [
    ("bitonic", Method::Bitonic, "one workgroup builds it all, with a bitonic sort"),
    ("radix", Method::Radix, "the same with an LSD radix sort"),
    ("unsorted", Method::Unsorted, "the same with no sort, so the tree is a poor one"),
    (
        "radix-unstable",
        Method::Unstable,
        "the same with a radix sort that is not stable, and loses instances",
    ),
    ("fast", Method::Fast, "many workgroups, around the sort suite's `fast`"),
];

pub fn list() -> Vec<Arm> {
    let arm = |(name, method, summary)| {
        let set = if method == Method::Unstable { ArmSet::Control } else { ArmSet::Default };
        Arm { suite: SUITE.name, name, summary, set }
    };
    ARMS.map(arm).into()
}

pub fn find(arm: &str) -> Result<Method> {
    let found = ARMS.into_iter().find(|(name, ..)| *name == arm);
    found
        .map(|(_, method, _)| method)
        .ok_or_else(|| Error::Input(format!("the lbvh suite has no arm `{arm}`")))
}

impl Method {
    pub fn plan(self, boxes: &[Aabb], rays: &[Ray], limits: &Limits) -> Result<Draft> {
        let (count, leaves) = (boxes.len() as u32, layout::leaves(boxes.len()) as u32);
        let parts = if count <= FEW_INSTANCES { count } else { count.div_ceil(THREADS) };
        let params = Params { count, leaves, parts, rays: rays.len() as u32 };

        let mut plan = Draft::default();
        let boxes = plan.input("boxes", boxes);
        let nodes = plan.output::<Aabb>("nodes", (2 * leaves).into());
        let mut build = Build { plan, params, boxes, nodes, limits };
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

struct Build<'a> {
    plan: Draft,
    params: Params,
    boxes: Id,
    nodes: Id,
    limits: &'a Limits,
}

impl Build<'_> {
    fn in_one_group(&mut self, kernel: &str) -> Result<()> {
        require_one_group(self.params.count, "instances", self.limits)?;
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
        let Self { ref mut plan, ref params, boxes, nodes, limits } = *self;
        let groups = params.count.div_ceil(THREADS).max(1);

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

        let keys = plan.output::<u32>("keys", params.count.into());
        fast::sort(plan, unsorted, keys, params.count, limits);

        plan.pass("lbvh/refit")
            .uniform("params", params)
            .read("boxes", boxes)
            .read("keys", keys)
            .write("nodes", nodes)
            .threads([params.leaves, 1, 1]);
        if params.leaves > THREADS {
            plan.pass("lbvh/refit.top").uniform("params", params).write("nodes", nodes).groups([1; 3]);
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
