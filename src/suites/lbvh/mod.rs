//! The lbvh suite: builds a linear bounding volume hierarchy (LBVH), an implicit binary tree over the
//! instances' boxes whose leaves are in Morton order.
//!
//! The suite takes its counts, its distributions and its sorts from the sort suite. `docs/sort.md` describes
//! both.

mod arms;
mod layout;
mod morton;
mod oracle;
mod rays;
mod scene;

use std::cell::OnceCell;
use std::rc::Rc;

use indexmap::IndexSet;
use serde_json::json;

use self::layout::{Aabb, NO_INSTANCE};
use self::morton::Morton;
use self::oracle::BuiltTree;
use self::rays::Probe;
use super::Suite;
use super::sort::{Distribution, InputSource, ItemKind};
use crate::Result;
use crate::plan::{DecodedOutput, Draft, Mismatch, Outputs, PlanContext, Reference, WorkAmount, Workload};
use crate::results::{Case, Device, Metrics};

pub(crate) const SUITE: Suite = Suite {
    flags: |options| vec![("--morton-bits", !options.lbvh.morton_bits.is_empty())],
    borrowed_flags: &["--count", "--distribution", "--frames", "--first-frame"],
    single_case_flags: "--count and --distribution",
    ..Suite::new("lbvh", arms::list, workloads)
};

/// Which cases of the lbvh suite to run. The counts and distributions are in [`sort::Options`](super::sort::Options).
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "lbvh-options")]
#[command(next_help_heading = "Suite lbvh")]
#[non_exhaustive]
pub struct Options {
    /// The bits of the Morton codes: 16, 30 or both [default: 30 past 65536 instances, else 16]
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    pub morton_bits: Vec<u32>,
}

const BOXES: ItemKind = ItemKind { name: "boxes", max_count: 1 << 22 };

/// The distributions that run at one small size, beside the random scenes, when the options ask for no case.
const EDGE_CASES: [Distribution; 3] = [Distribution::OutlierLow, Distribution::Flat, Distribution::Empty];

fn workloads(options: &super::Options, _device: &Device) -> Result<Vec<Box<dyn Workload>>> {
    let mut requested_codes = IndexSet::new();
    for &bits in &options.lbvh.morton_bits {
        requested_codes.insert(Morton::new(bits)?);
    }

    let mut workloads: Vec<Box<dyn Workload>> = Vec::new();
    for source in InputSource::from_options(options, &EDGE_CASES, BOXES)? {
        let boxes = match &source {
            InputSource::File(path) => OnceCell::from(scene::read(path)?),
            InputSource::Generated(_) => OnceCell::new(),
        };
        let scene = Rc::new(BoxScene { source, boxes, probes: OnceCell::new() });

        let mut codes = requested_codes.clone();
        if codes.is_empty() {
            codes.insert(Morton::default_for(scene.count()));
        }
        for morton in codes {
            workloads.push(Box::new(LbvhCase { scene: Rc::clone(&scene), morton }));
        }
    }
    Ok(workloads)
}

/// The boxes to build trees over, and the rays that test those trees. Cases that differ only in the length of their
/// Morton codes share one scene.
struct BoxScene {
    source: InputSource,
    /// A file's boxes are read at once, and generated ones are made on first use.
    boxes: OnceCell<Vec<Aabb>>,
    probes: OnceCell<Vec<Probe>>,
}

impl BoxScene {
    /// The number of boxes. Asking for it does not generate them.
    fn count(&self) -> u32 {
        match &self.source {
            InputSource::Generated(params) => params.count,
            InputSource::File(_) => self.boxes().len() as u32,
        }
    }

    fn boxes(&self) -> &[Aabb] {
        self.boxes
            .get_or_init(|| self.source.generator_params().map(scene::generate).unwrap_or_default())
    }

    fn probes(&self) -> &[Probe] {
        self.probes.get_or_init(|| rays::probes(self.boxes()))
    }
}

/// One case of the suite: a scene, with one length of Morton code.
struct LbvhCase {
    scene: Rc<BoxScene>,
    morton: Morton,
}

impl LbvhCase {
    fn decode_tree<'a>(&self, outputs: &'a Outputs) -> Result<BuiltTree<'a>, Mismatch> {
        BuiltTree::new(outputs, self.scene.boxes().len(), self.morton)
    }

    /// The value of the case's `morton_bits` axis. A case whose keys carry their instances' indices has no such axis.
    fn morton_bits_axis(&self) -> Option<u32> {
        if self.morton.leaves_room_for_indices(self.scene.count()) { None } else { Some(self.morton.bits) }
    }
}

impl Workload for LbvhCase {
    fn suite(&self) -> &str {
        SUITE.name
    }

    fn case(&self) -> Case {
        let case = self.scene.source.case(self.scene.count());
        match self.morton_bits_axis() {
            Some(bits) => case.with("morton_bits", bits),
            None => case,
        }
    }

    fn plan(&self, arm: &str, context: &PlanContext) -> Result<Draft> {
        let rays: Vec<_> = self.scene.probes().iter().map(|probe| probe.ray).collect();
        arms::find(arm)?.plan(self.scene.boxes(), &rays, self.morton, &context.limits)
    }

    fn check(&self, arm: &str, outputs: &Outputs, _: Option<&Reference>) -> Result<Metrics, Mismatch> {
        let method = arms::find(arm).map_err(Mismatch::of)?;
        let is_sorted = method != arms::BuildMethod::Unsorted;
        let tree = self.decode_tree(outputs)?;
        let boxes = self.scene.boxes();

        tree.check_leaves(boxes)?;
        tree.check_parents()?;
        tree.check_keys(boxes, is_sorted)?;
        let nodes_per_ray = rays::check(self.scene.probes(), tree.hits, boxes)?;
        Ok(Metrics::from([("nodes_per_ray".into(), nodes_per_ray)]))
    }

    fn compare(&self, _arm: &str, left: &Outputs, right: &Outputs) -> Result<(), Mismatch> {
        self.decode_tree(left)?.check_same_nodes(&self.decode_tree(right)?)
    }

    fn arguments(&self) -> Vec<String> {
        let mut arguments = self.scene.source.arguments(SUITE.name);
        if let Some(bits) = self.morton_bits_axis() {
            arguments.extend(["--morton-bits".into(), bits.to_string()]);
        }
        arguments
    }

    fn decode_output(&self, _arm: &str, outputs: &Outputs) -> Result<DecodedOutput> {
        let tree = self
            .decode_tree(outputs)
            .map_err(|mismatch| crate::Error::Environment(mismatch.to_string()))?;

        let mut nodes = Vec::new();
        let mut text = String::new();
        for (index, node) in tree.numbered_nodes().filter(|(_, node)| !node.is_empty()) {
            let instance = (node.instance != NO_INSTANCE).then_some(node.instance);
            nodes.push(json!({
                "index": index,
                "min": node.low.to_array(),
                "max": node.high.to_array(),
                "instance": instance,
            }));
            text += &match instance {
                Some(instance) => format!("node {index}: {node}, instance {instance}\n"),
                None => format!("node {index}: {node}\n"),
            };
        }

        let mut fields = serde_json::Map::new();
        fields.insert("leaves".into(), json!(tree.leaf_count()));
        fields.insert("keys".into(), json!(tree.keys));
        fields.insert("nodes".into(), nodes.into());
        Ok(DecodedOutput { fields, text })
    }

    fn work(&self) -> WorkAmount {
        WorkAmount { items: Some(self.scene.count().into()), ..WorkAmount::default() }
    }
}
