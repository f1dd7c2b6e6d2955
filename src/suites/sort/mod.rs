//! The sort suite: the keys of an LBVH build, `morton16 << 16 | index16`, in ascending order.

mod arms;
mod cases;
pub(super) mod fast;
mod keys;
mod layout;
mod oracle;
mod trace;

use std::cell::OnceCell;

pub(super) use arms::require_one_group;
pub use cases::{Distribution, Options};
pub(super) use cases::{Generated, MAX_COUNT, Source};
pub(super) use layout::GROUP_CAPACITY;

use super::Suite;
use crate::Result;
use crate::plan::{Draft, Mismatch, Outputs, Planning, Presented, Reference, Work, Workload};
use crate::results::{Case, Device, Metrics};

pub(crate) const SUITE: Suite = Suite { name: "sort", arms: arms::list, workloads };

/// Pads a list of keys. It is also an ordinary key.
pub(super) const SENTINEL: u32 = u32::MAX;
/// The bits of a key below its Morton code.
pub(super) const INDEX_BITS: u32 = 16;

const DIGIT_BITS: u32 = 4;
const ALL_PASSES: u32 = u32::BITS / DIGIT_BITS;

fn workloads(options: &super::Options, _device: &Device) -> Result<Vec<Box<dyn Workload>>> {
    let passes = options.sort.checked_passes()?;
    let workload = |source: Source| {
        let keys = match &source {
            Source::File(path) => OnceCell::from(keys::read(path)?),
            Source::Generated(_) => OnceCell::new(),
        };
        Ok(Box::new(Sorting { source, keys, passes, trace: options.sort.trace }) as Box<dyn Workload>)
    };
    Source::all(options, &Distribution::STILL)?.into_iter().map(workload).collect()
}

/// One list of keys to sort.
struct Sorting {
    source: Source,
    keys: OnceCell<Vec<u32>>,
    passes: u32,
    trace: bool,
}

impl Sorting {
    fn keys(&self) -> &[u32] {
        self.keys.get_or_init(|| self.source.generated().map(keys::generate).unwrap_or_default())
    }

    /// An arm's keys, without what follows them.
    fn sorted<'a>(&self, outputs: &'a Outputs) -> &'a [u32] {
        let words = outputs.words("keys");
        &words[..words.len().min(self.keys().len())]
    }
}

impl Workload for Sorting {
    fn suite(&self) -> &str {
        SUITE.name
    }

    fn case(&self) -> Case {
        let mut case = self.source.case(|| self.keys().len());
        if self.passes != ALL_PASSES {
            case = case.with("passes", self.passes);
        }
        if self.trace { case.with("trace", true) } else { case }
    }

    fn plan(&self, arm: &str, planning: &Planning) -> Result<Draft> {
        arms::find(arm)?.plan(self.keys(), self.passes, self.trace, &planning.limits)
    }

    fn check(&self, arm: &str, outputs: &Outputs, _: Option<&Reference>) -> Result<Metrics, Mismatch> {
        let method = arms::find(arm).map_err(Mismatch::of)?;
        let output = oracle::check(
            self.keys(),
            self.passes,
            method.tail(self.keys(), outputs.poison),
            outputs.words("keys"),
        );
        let traced = method.traces(self.trace).then(|| {
            let scans = method.scans().then(|| outputs.words("scans"));
            trace::check(self.keys(), self.passes, scans, outputs.words("moves"))
        });
        match (output, traced) {
            (Ok(()), None) => Ok(Metrics::new()),
            (Ok(()), Some(Ok(()))) => Ok(Metrics::from([("passes_traced".into(), self.passes.into())])),
            (Ok(()), Some(Err(finding))) => Err(Mismatch(format!("the keys are right. Trace: {finding}"))),
            (Err(wrong), None) => Err(wrong),
            (Err(wrong), Some(Ok(()))) => Err(Mismatch(format!("{wrong}. Trace: every step is right"))),
            (Err(wrong), Some(Err(finding))) => Err(Mismatch(format!("{wrong}. Trace: {finding}"))),
        }
    }

    fn compare(&self, _arm: &str, left: &Outputs, right: &Outputs) -> Result<(), Mismatch> {
        oracle::same_keys(self.sorted(left), self.sorted(right))
    }

    fn arguments(&self) -> Vec<String> {
        let mut arguments = self.source.arguments(SUITE.name);
        if self.passes != ALL_PASSES {
            arguments.extend(["--passes".into(), self.passes.to_string()]);
        }
        arguments.extend(self.trace.then(|| "--trace".into()));
        arguments
    }

    fn present(&self, _arm: &str, outputs: &Outputs) -> Result<Presented> {
        let sorted = self.sorted(outputs);
        let mut fields = serde_json::Map::from_iter([("keys".into(), sorted.into())]);
        if self.source.generated().is_some() {
            fields.insert("unsorted".into(), self.keys().into());
        }
        Ok(Presented { fields, text: sorted.iter().map(|key| format!("{key}\n")).collect() })
    }

    fn work(&self) -> Work {
        Work { items: Some(self.keys().len() as f64), ..Work::default() }
    }
}

/// The offset of each scalar in a built-in kernel's buffer, or in the first element of its array.
#[cfg(test)]
pub(super) fn offsets(kernel: &str, binding: &str) -> Vec<usize> {
    let module = crate::shader::builtin::module(kernel).unwrap();
    let placement =
        module.placements.iter().find(|placement| placement.name.as_deref() == Some(binding)).unwrap();
    let descriptor =
        module.reflection.descriptors.iter().find(|each| Some([each.set, each.binding]) == placement.actual);
    let members = descriptor.unwrap().block.iter().flat_map(|block| &block.members);
    members.flat_map(|member| member.components.iter().map(|at| (member.offset + at) as usize)).collect()
}
