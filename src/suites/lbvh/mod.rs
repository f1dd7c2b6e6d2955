//! The lbvh suite: an implicit binary tree over instances' boxes, with leaves in Morton order.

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

use self::layout::{Aabb, NONE};
use self::morton::Morton;
use self::oracle::BuiltTree;
use self::rays::Probe;
use super::Suite;
use super::sort::{Distribution, ItemKind, KeySource};
use crate::Result;
use crate::plan::{DecodedOutput, Draft, Mismatch, Outputs, PlanContext, Reference, WorkAmount, Workload};
use crate::results::{Case, Device, Metrics};

pub(crate) const SUITE: Suite = Suite {
    flags: |options| vec![("--morton-bits", !options.lbvh.morton_bits.is_empty())],
    borrowed_flags: &["--count", "--distribution", "--frames", "--first-frame"],
    flags_of_a_case: "--count and --distribution",
    ..Suite::new("lbvh", arms::list, workloads)
};

/// Which cases to run. Their counts and distributions are in [`sort::Options`](super::sort::Options).
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "lbvh-options")]
#[command(next_help_heading = "Suite lbvh")]
#[non_exhaustive]
pub struct Options {
    /// The bits of the Morton codes: 16, 30 or both [default: 30 past 65536 instances, else 16]
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    pub morton_bits: Vec<u32>,
}

const BOXES: ItemKind = ItemKind { name: "boxes", most: 1 << 22 };

/// The scenes that run at one small size when no case is asked for.
const SURVEY: [Distribution; 3] = [Distribution::OutlierLow, Distribution::Flat, Distribution::Empty];

fn workloads(options: &super::Options, _device: &Device) -> Result<Vec<Box<dyn Workload>>> {
    let asked = options.lbvh.morton_bits.iter().map(|&bits| Morton::new(bits));
    let asked = asked.collect::<Result<IndexSet<_>>>()?;
    let mut all = Vec::<Box<dyn Workload>>::new();
    for source in KeySource::all(options, &SURVEY, BOXES)? {
        let boxes = match &source {
            KeySource::File(path) => OnceCell::from(scene::read(path)?),
            KeySource::Generated(_) => OnceCell::new(),
        };
        let scene = Rc::new(BoxScene { source, boxes, probes: OnceCell::new() });
        let usual = asked.is_empty().then(|| Morton::usual(scene.count()));
        for morton in asked.iter().copied().chain(usual) {
            all.push(Box::new(LbvhCase { scene: Rc::clone(&scene), morton }));
        }
    }
    Ok(all)
}

/// The boxes to build trees over, and the rays to trace through those.
struct BoxScene {
    source: KeySource,
    boxes: OnceCell<Vec<Aabb>>,
    probes: OnceCell<Vec<Probe>>,
}

impl BoxScene {
    fn count(&self) -> u32 {
        self.source.count(|| self.boxes().len())
    }

    fn boxes(&self) -> &[Aabb] {
        self.boxes
            .get_or_init(|| self.source.generated().map(scene::generate).unwrap_or_default())
    }

    fn probes(&self) -> &[Probe] {
        self.probes.get_or_init(|| rays::probes(self.boxes()))
    }
}

/// One scene, with one length of code.
struct LbvhCase {
    scene: Rc<BoxScene>,
    morton: Morton,
}

impl LbvhCase {
    fn built<'a>(&self, outputs: &'a Outputs) -> Result<BuiltTree<'a>, Mismatch> {
        BuiltTree::new(outputs, self.scene.boxes().len(), self.morton)
    }

    fn judge(&self, built: &BuiltTree, sorted: bool) -> Result<Metrics, Mismatch> {
        let boxes = self.scene.boxes();
        built.check_leaves(boxes)?;
        built.check_parents()?;
        built.check_keys(boxes, sorted)?;
        let nodes_per_ray = rays::check(self.scene.probes(), built.hits, boxes)?;
        Ok(Metrics::from([("nodes_per_ray".into(), nodes_per_ray)]))
    }

    /// The bits that its case names. One whose keys carry their indices names none.
    fn named_bits(&self) -> Option<u32> {
        (!self.morton.has_room_for(self.scene.count())).then_some(self.morton.bits)
    }
}

impl Workload for LbvhCase {
    fn suite(&self) -> &str {
        SUITE.name
    }

    fn case(&self) -> Case {
        let case = self.scene.source.case(self.scene.count());
        self.named_bits()
            .into_iter()
            .fold(case, |case, bits| case.with("morton_bits", bits))
    }

    fn plan(&self, arm: &str, planning: &PlanContext) -> Result<Draft> {
        let rays: Vec<_> = self.scene.probes().iter().map(|probe| probe.ray).collect();
        arms::find(arm)?.plan(self.scene.boxes(), &rays, self.morton, &planning.limits)
    }

    fn check(&self, arm: &str, outputs: &Outputs, _: Option<&Reference>) -> Result<Metrics, Mismatch> {
        let sorted = arms::find(arm).map_err(Mismatch::of)? != arms::BuildMethod::Unsorted;
        self.judge(&self.built(outputs)?, sorted)
    }

    fn compare(&self, _arm: &str, left: &Outputs, right: &Outputs) -> Result<(), Mismatch> {
        self.built(left)?.same_tree(&self.built(right)?)
    }

    fn arguments(&self) -> Vec<String> {
        let bits = self
            .named_bits()
            .into_iter()
            .flat_map(|bits| ["--morton-bits".into(), bits.to_string()]);
        self.scene.source.arguments(SUITE.name).into_iter().chain(bits).collect()
    }

    fn present(&self, _arm: &str, outputs: &Outputs) -> Result<DecodedOutput> {
        let built = self.built(outputs).map_err(|mismatch| crate::Error::Environment(mismatch.0))?;
        let mut nodes = Vec::new();
        let mut text = String::new();
        for (index, node) in built.numbered().filter(|(_, node)| !node.is_empty()) {
            let instance = (node.instance != NONE).then_some(node.instance);
            nodes.push(json!({ "index": index, "min": node.low.to_array(), "max": node.high.to_array(), "instance": instance }));
            let holds = instance.map(|instance| format!(", instance {instance}")).unwrap_or_default();
            text += &format!("node {index}: {node}{holds}\n");
        }
        let fields =
            [("leaves", json!(built.leaves())), ("keys", json!(built.keys)), ("nodes", nodes.into())];
        Ok(DecodedOutput {
            fields: fields.into_iter().map(|(name, value)| (name.into(), value)).collect(),
            text,
        })
    }

    fn work(&self) -> WorkAmount {
        WorkAmount { items: Some(self.scene.count().into()), ..WorkAmount::default() }
    }
}
