//! The sort suite: 32-bit keys into ascending order, alone or with values.

mod arms;
mod cases;
mod constants;
pub(super) mod fast;
pub(super) mod file;
mod input;
pub(super) mod job;
pub(super) mod keys;
mod layout;
mod oracle;
mod radix;
mod ranking;
mod study;
mod trace;

use std::cell::OnceCell;

pub(super) use arms::require_one_group;
pub use cases::{Distribution, Options};
pub(super) use cases::{GeneratedKeys, ItemKind, KeySource, MOST_INDEXED};
pub(super) use layout::GROUP_CAPACITY;

use self::input::SortInput;
use self::oracle::Sorted;
use super::{Study, Suite};
use crate::plan::{DecodedOutput, Draft, Mismatch, Outputs, PlanContext, Reference, WorkAmount, Workload};
use crate::results::{Case, Device, Metrics};
use crate::{Error, Result};

pub(crate) const SUITE: Suite = Suite {
    flags: |options| options.sort.flags(),
    flags_of_a_case: "--count and --distribution",
    studies: &[Study { title: "Sorting against CUB", tables: study::tables }],
    ..Suite::new("sort", arms::list, workloads)
};

/// Pads a list of keys. It is also an ordinary key.
pub(super) const SENTINEL: u32 = u32::MAX;
/// The bits below the Morton code in a key that carries its own index.
pub(super) const INDEX_BITS: u32 = 16;

const MAX_KEYS: u32 = 1 << 24;
const KEYS: ItemKind = ItemKind { name: "keys", most: MAX_KEYS };

/// Of the radix arms of one workgroup.
const DIGIT_BITS: u32 = 4;
const ALL_PASSES: u32 = u32::BITS / DIGIT_BITS;

fn workloads(options: &super::Options, _device: &Device) -> Result<Vec<Box<dyn Workload>>> {
    let passes = options.sort.checked_passes()?;
    let Options { trace, values, capacity, .. } = options.sort.clone();
    let workload = |source: KeySource| {
        let keys = match &source {
            KeySource::File(path) => OnceCell::from(keys::read(path)?),
            KeySource::Generated(_) => OnceCell::new(),
        };
        let (input, sorted) = Default::default();
        let sorting = SortCase { source, keys, input, sorted, passes, trace, values, capacity };
        sorting.check_capacity()?;
        Ok(Box::new(sorting) as Box<dyn Workload>)
    };
    KeySource::all(options, &Distribution::STILL, KEYS)?
        .into_iter()
        .map(workload)
        .collect()
}

/// One list of keys to sort.
struct SortCase {
    source: KeySource,
    keys: OnceCell<Vec<u32>>,
    input: OnceCell<SortInput>,
    sorted: OnceCell<Sorted>,
    passes: u32,
    trace: bool,
    values: bool,
    capacity: Option<u32>,
}

impl SortCase {
    fn count(&self) -> u32 {
        self.source.count(|| self.keys().len())
    }

    fn check_capacity(&self) -> Result<()> {
        let count = self.count();
        match self.capacity {
            Some(capacity) if !(count..=MAX_KEYS).contains(&capacity) => Err(Error::Input(format!(
                "--capacity {capacity}: there are {count} keys; give a number from that to {MAX_KEYS}"
            ))),
            _ => Ok(()),
        }
    }

    fn keys(&self) -> &[u32] {
        self.keys
            .get_or_init(|| self.source.generated().map(keys::generate).unwrap_or_default())
    }

    fn input(&self) -> &SortInput {
        self.input
            .get_or_init(|| SortInput::new(self.keys(), self.values, self.capacity))
    }

    /// An arm's keys or values, without what follows them.
    fn list<'a>(&self, outputs: &'a Outputs, name: &str) -> &'a [u32] {
        let words = outputs.words(name);
        &words[..words.len().min(self.keys().len())]
    }
}

impl Workload for SortCase {
    fn suite(&self) -> &str {
        SUITE.name
    }

    fn case(&self) -> Case {
        let mut case = self.source.case(self.count());
        if self.values {
            case = case.with("values", true);
        }
        if let Some(capacity) = self.capacity {
            case = case.with("capacity", capacity);
        }
        if self.passes != ALL_PASSES {
            case = case.with("passes", self.passes);
        }
        if self.trace { case.with("trace", true) } else { case }
    }

    fn plan(&self, arm: &str, planning: &PlanContext) -> Result<Draft> {
        arms::find(arm)?.plan(self.input(), self.passes, self.trace, &planning.limits)
    }

    fn check(&self, arm: &str, outputs: &Outputs, _: Option<&Reference>) -> Result<Metrics, Mismatch> {
        let method = arms::find(arm).map_err(Mismatch::of)?;
        let sorted = self.sorted.get_or_init(|| Sorted::of(self.keys(), self.passes, self.values));
        let output = sorted.check(method.tail(self.input(), outputs.poison), outputs);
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
        oracle::same("key", self.list(left, "keys"), self.list(right, "keys"))?;
        oracle::same("value", self.list(left, "values"), self.list(right, "values"))
    }

    fn arguments(&self) -> Vec<String> {
        let mut arguments = self.source.arguments(SUITE.name);
        arguments.extend(self.values.then(|| "--values".into()));
        if let Some(capacity) = self.capacity {
            arguments.extend(["--capacity".into(), capacity.to_string()]);
        }
        if self.passes != ALL_PASSES {
            arguments.extend(["--passes".into(), self.passes.to_string()]);
        }
        arguments.extend(self.trace.then(|| "--trace".into()));
        arguments
    }

    fn present(&self, _arm: &str, outputs: &Outputs) -> Result<DecodedOutput> {
        let keys = self.list(outputs, "keys");
        let mut fields = serde_json::Map::from_iter([("keys".into(), keys.into())]);
        let text = if self.values {
            let positions = self.list(outputs, "values").iter().copied().map(input::position_of);
            fields.insert("values".into(), positions.clone().collect());
            keys.iter()
                .zip(positions)
                .map(|(key, position)| format!("{key} {position}\n"))
                .collect()
        } else {
            keys.iter().map(|key| format!("{key}\n")).collect()
        };
        if self.source.generated().is_some() {
            fields.insert("unsorted".into(), self.keys().into());
        }
        Ok(DecodedOutput { fields, text })
    }

    fn work(&self) -> WorkAmount {
        WorkAmount { items: Some(self.count().into()), ..WorkAmount::default() }
    }
}

/// The offset of each scalar in a built-in kernel's buffer, or in the first element of its array.
#[cfg(test)]
pub(super) fn offsets(kernel: &str, binding: &str) -> Vec<usize> {
    let module = crate::shader::builtin::module(kernel).unwrap();
    let placement = module
        .placements
        .iter()
        .find(|placement| placement.name.as_deref() == Some(binding))
        .unwrap();
    let descriptor = module
        .reflection
        .descriptors
        .iter()
        .find(|each| Some([each.set, each.binding]) == placement.actual);
    let members = descriptor.unwrap().block.iter().flat_map(|block| &block.members);
    members
        .flat_map(|member| member.components.iter().map(|at| (member.offset + at) as usize))
        .collect()
}
