//! The lbvh suite: an implicit binary tree over instances' boxes, with leaves in Morton order.

mod arms;
mod layout;
mod oracle;
mod rays;
mod scene;

use std::cell::OnceCell;

use serde_json::json;

use self::layout::{Aabb, NONE};
use self::oracle::Built;
use self::rays::Probe;
use super::Suite;
use super::sort::{Distribution, Source};
use crate::Result;
use crate::plan::{Draft, Mismatch, Outputs, Planning, Presented, Reference, Work, Workload};
use crate::results::{Case, Device, Metrics};

pub(crate) const SUITE: Suite = Suite { name: "lbvh", arms: arms::list, workloads };

/// The scenes that run at one small size when no case is asked for.
const SURVEY: [Distribution; 3] = [Distribution::OutlierLow, Distribution::Flat, Distribution::Empty];

fn workloads(options: &super::Options, _device: &Device) -> Result<Vec<Box<dyn Workload>>> {
    let diagnosing = options.sort.passes.is_some() || options.sort.trace;
    let workload = |source: Source| {
        let boxes = match &source {
            Source::File(path) => OnceCell::from(scene::read(path)?),
            Source::Generated(_) => OnceCell::new(),
        };
        Ok(Box::new(Building { source, boxes, probes: OnceCell::new(), diagnosing }) as Box<dyn Workload>)
    };
    Source::all(options, &SURVEY)?.into_iter().map(workload).collect()
}

/// One scene to build a tree over.
struct Building {
    source: Source,
    boxes: OnceCell<Vec<Aabb>>,
    probes: OnceCell<Vec<Probe>>,
    /// Whether options that only the sort suite has were given.
    diagnosing: bool,
}

impl Building {
    fn boxes(&self) -> &[Aabb] {
        self.boxes.get_or_init(|| self.source.generated().map(scene::generate).unwrap_or_default())
    }

    fn probes(&self) -> &[Probe] {
        self.probes.get_or_init(|| rays::probes(self.boxes()))
    }

    fn built<'a>(&self, outputs: &'a Outputs) -> Result<Built<'a>, Mismatch> {
        Built::new(outputs, self.boxes().len())
    }

    fn judge(&self, built: &Built, sorted: bool) -> Result<Metrics, Mismatch> {
        built.check_leaves(self.boxes())?;
        built.check_parents()?;
        built.check_keys(self.boxes(), sorted)?;
        let nodes_per_ray = rays::check(self.probes(), built.hits, self.boxes())?;
        Ok(Metrics::from([("nodes_per_ray".into(), nodes_per_ray)]))
    }
}

impl Workload for Building {
    fn suite(&self) -> &str {
        SUITE.name
    }

    fn case(&self) -> Case {
        self.source.case(|| self.boxes().len())
    }

    fn plan(&self, arm: &str, planning: &Planning) -> Result<Draft> {
        let rays: Vec<_> = self.probes().iter().map(|probe| probe.ray).collect();
        arms::find(arm)?.plan(self.boxes(), &rays, &planning.limits)
    }

    fn check(&self, arm: &str, outputs: &Outputs, _: Option<&Reference>) -> Result<Metrics, Mismatch> {
        let sorted = arms::find(arm).map_err(Mismatch::of)? != arms::Method::Unsorted;
        self.judge(&self.built(outputs)?, sorted)
    }

    fn compare(&self, _arm: &str, left: &Outputs, right: &Outputs) -> Result<(), Mismatch> {
        self.built(left)?.same_tree(&self.built(right)?)
    }

    fn arguments(&self) -> Vec<String> {
        self.source.arguments(SUITE.name)
    }

    fn present(&self, _arm: &str, outputs: &Outputs) -> Result<Presented> {
        let built = self.built(outputs).map_err(|mismatch| crate::Error::Environment(mismatch.0))?;
        let (mut nodes, mut text) = (Vec::new(), String::new());
        for (index, node) in built.numbered().filter(|(_, node)| !node.is_empty()) {
            let instance = (node.instance != NONE).then_some(node.instance);
            nodes.push(json!({ "index": index, "min": node.low.to_array(), "max": node.high.to_array(), "instance": instance }));
            let holds = instance.map(|instance| format!(", instance {instance}")).unwrap_or_default();
            text += &format!("node {index}: {node}{holds}\n");
        }
        let fields =
            [("leaves", json!(built.leaves())), ("keys", json!(built.keys)), ("nodes", nodes.into())];
        Ok(Presented { fields: fields.into_iter().map(|(name, value)| (name.into(), value)).collect(), text })
    }

    fn work(&self) -> Work {
        Work { items: Some(self.boxes().len() as f64), ..Work::default() }
    }

    fn notices(&self) -> Vec<String> {
        let notice = "--passes and --trace apply to the sort suite only; lbvh runs its sorts in full";
        Vec::from_iter(self.diagnosing.then(|| notice.into()))
    }
}
