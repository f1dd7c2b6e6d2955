//! One case of a bench file, as the harness sees it.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use super::arm::ArmDraft;
use super::{blindness, deviation, oracle};
use crate::data::{BenchArray, ElementType, Fill, OutputCheck, TypedValues, files};
use crate::error::ErrorRecord;
use crate::files::digest;
use crate::paths::file_name;
use crate::plan::{
    Case, CheckBasis, Contents, Deviation, Draft, HazardKind, Metrics, Mismatch, Outputs, PlanContext,
    Reference, WorkAmount, Workload,
};
use crate::results::MAX_ERROR;
use crate::saving::{Inputs, OutputFolder};
use crate::{Error, Result};

#[derive(Clone)]
pub struct FileCase {
    pub suite: String,
    pub case: Case,
    pub arguments: Vec<String>,
    pub work: WorkAmount,
    pub notices: Vec<String>,
    pub save_outputs: Option<PathBuf>,
    /// The inputs and outputs.
    pub arrays: Vec<Rc<BenchArray>>,
    /// Each arm that no condition rules out, or why it has no plan.
    pub arms: HashMap<String, Result<Rc<ArmDraft>, ErrorRecord>>,
    /// The arms that differ on purpose.
    pub approximate: HashSet<String>,
    /// The kinds of hazard that each arm accepts.
    pub accepted: HashMap<String, Vec<HazardKind>>,
}

/// How to read one output, without the data of its case.
pub struct OutputLayout {
    pub name: String,
    element: ElementType,
    shape: Vec<u64>,
    count: usize,
}

impl OutputLayout {
    /// `None` if it did not come back whole. Its bytes are copied only when they are read.
    pub fn values(&self, outputs: &Outputs) -> Option<TypedValues> {
        let length = self.element.bytes(self.count);
        let words = outputs
            .by_name
            .get(&self.name)
            .filter(|words| 4 * words.len() >= length)?
            .clone();
        let bytes = Contents::later(move || bytemuck::cast_slice(&words)[..length].to_vec());
        Some(TypedValues { element: self.element, shape: self.shape.clone(), bytes })
    }
}

impl FileCase {
    pub fn output_layouts(&self) -> Vec<OutputLayout> {
        let layout = |(array, _): (&BenchArray, _)| OutputLayout {
            name: array.name.clone(),
            element: array.element,
            shape: array.dimensions(),
            count: array.count,
        };
        self.outputs().map(layout).collect()
    }

    /// A digest of the inputs, and of what the outputs are held against.
    pub fn digest(&self) -> String {
        let part = |array: &Rc<BenchArray>| {
            let contents = (!matches!(array.fill, Fill::Poison)).then(|| digest(&array.contents));
            let check = array.check.as_ref().map(|check| {
                let expected = check.expected.as_ref().map(|(_, contents)| digest(contents));
                (expected, check.tolerance.absolute, check.tolerance.relative, check.unordered)
            });
            let mut text =
                serde_json::json!([array.name, array.element.to_string(), array.count, contents, check])
                    .to_string();
            if let Some(members) = &array.members {
                text += &serde_json::json!(members.spelt()).to_string();
            }
            text
        };
        digest(self.arrays.iter().map(part).collect::<String>())
    }

    /// Where an arm's outputs are saved, if they are.
    fn folder_of(&self, arm: &str) -> Option<PathBuf> {
        let root = self.save_outputs.as_ref()?;
        Some(root.join(file_name(&self.case.to_string())).join(file_name(arm)))
    }

    /// Refuses to save any arm's output over an input, or over a file of the user's.
    pub fn check_saving(&self, inputs: &Inputs) -> Result<()> {
        for folder in self.arms.keys().filter_map(|arm| self.folder_of(arm)) {
            let folder = OutputFolder::open(&folder)?;
            self.outputs()
                .try_for_each(|(array, _)| folder.check(&files::saved_name(array), inputs))?;
        }
        Ok(())
    }

    fn outputs(&self) -> impl Iterator<Item = (&BenchArray, &OutputCheck)> {
        self.arrays.iter().filter_map(|array| Some((&**array, array.check.as_ref()?)))
    }

    fn judge(
        &self,
        arm: &str,
        outputs: &Outputs,
        reference: Option<&Reference>,
    ) -> Result<Metrics, Mismatch> {
        let mut metrics = Metrics::new();
        for (array, check) in self.outputs() {
            let ours = bytes(array, outputs)?;
            let name = &array.name;
            let (source, wanted) = match (&check.expected, reference) {
                (Some((source, wanted)), _) => (source.clone(), Some(&**wanted)),
                (None, _) if check.oracle.is_some() => (String::new(), None),
                (None, Some(Reference { arm, outputs: theirs, is_own })) => (
                    if *is_own { "its first run".into() } else { format!("arm `{arm}`") },
                    Some(bytes(array, theirs)?),
                ),
                (None, None) => (String::new(), None),
            };
            let is_same = wanted.is_some_and(|wanted| oracle::is_same(ours, wanted));
            if !is_same && (check.expected.is_none() || self.is_approximate(arm)) {
                oracle::written(array, ours)?;
            }
            if let Some(oracle) = &check.oracle {
                oracle(array.element, ours)
                    .map_err(|why| Mismatch(format!("`{name}` fails its check: {why}")))?;
            }
            let Some(wanted) = wanted else { continue };
            if self.is_approximate(arm) {
                let figures = oracle::errors(array, check, ours, wanted, &source)?;
                metrics
                    .extend(figures.into_iter().map(|(figure, value)| (format!("{name} {figure}"), value)));
                continue;
            }
            let difference = oracle::compare(array, check, ours, wanted, &source)?;
            metrics
                .extend((!check.tolerance.is_exact()).then(|| (format!("{name} {MAX_ERROR}"), difference)));
        }
        Ok(metrics)
    }

    /// Adds a likely cause. It may lie in the reference, which is trusted only for coming first.
    fn explain(&self, arm: &str, reference: Option<&Reference>, Mismatch(problem): Mismatch) -> Mismatch {
        let suspects = [Some(arm), reference.map(|reference| reference.arm.as_str())];
        let surplus = |arm: &str| self.arms.get(arm)?.as_ref().ok()?.surplus.as_deref();
        let mut causes: Vec<_> = suspects.into_iter().flatten().filter_map(surplus).collect();
        causes.dedup();
        let hints = causes
            .into_iter()
            .map(|cause| format!(". {cause}; see that it checks its bounds"));
        Mismatch(problem + &hints.collect::<String>())
    }
}

impl Workload for FileCase {
    fn suite(&self) -> &str {
        &self.suite
    }

    fn case(&self) -> Case {
        self.case.clone()
    }

    fn plan(&self, arm: &str, _planning: &PlanContext) -> Result<Draft> {
        let built = self
            .arms
            .get(arm)
            .ok_or_else(|| Error::Input(format!("{} has no arm `{arm}`", self.suite)))?;
        Ok(built.as_ref().map_err(ErrorRecord::clone)?.plan.clone())
    }

    fn standard(&self) -> CheckBasis {
        if self.outputs().any(|(_, check)| check.needs_reference()) {
            CheckBasis::Reference
        } else if self.outputs().any(|(_, check)| check.oracle.is_some()) {
            CheckBasis::Oracle
        } else {
            CheckBasis::Expect
        }
    }

    fn check(
        &self,
        arm: &str,
        outputs: &Outputs,
        reference: Option<&Reference>,
    ) -> Result<Metrics, Mismatch> {
        self.judge(arm, outputs, reference)
            .map_err(|mismatch| self.explain(arm, reference, mismatch))
    }

    fn deviations(&self, outputs: &Outputs, reference: Option<&Reference>) -> Vec<Deviation> {
        let measure = |(array, check)| {
            deviation::measure(array, check, bytes(array, outputs).ok()?, wanted(array, check, reference)?)
        };
        self.outputs().filter_map(measure).collect()
    }

    fn blindness(&self, reference: Option<&Reference>) -> Option<String> {
        let built = reference.and_then(|reference| self.arms.get(&reference.arm)?.as_ref().ok());
        let plan = built.map(|built| &built.plan);
        let cause = |(array, check): (&BenchArray, &OutputCheck)| match (&check.oracle, &check.expected) {
            (Some(oracle), None) => blindness::cause_of_oracle(array, oracle),
            _ => blindness::cause(array, check, wanted(array, check, reference)?, plan),
        };
        let causes: Vec<String> = self.outputs().map(cause).collect::<Option<_>>()?;
        Some(causes.join(", and "))
    }

    fn is_approximate(&self, arm: &str) -> bool {
        self.approximate.contains(arm)
    }

    fn accepts(&self, arm: &str, kind: HazardKind) -> bool {
        self.accepted.get(arm).is_some_and(|kinds| kinds.contains(&kind))
    }

    fn save(&self, arm: &str, outputs: &Outputs, _right: bool) -> Result<()> {
        let Some(folder) = self.folder_of(arm) else { return Ok(()) };
        let mut saved = Vec::new();
        for (array, _) in self.outputs() {
            if let Ok(bytes) = bytes(array, outputs) {
                saved.push((
                    files::saved_name(array),
                    files::encode(array, bytes).map_err(Error::io(&folder))?,
                ));
            }
        }
        OutputFolder::open(&folder)?.write(&saved)
    }

    fn compare(&self, _arm: &str, left: &Outputs, right: &Outputs) -> Result<(), Mismatch> {
        self.outputs().try_for_each(|(array, check)| {
            oracle::compare(array, check, bytes(array, left)?, bytes(array, right)?, "the other run")
                .map(drop)
        })
    }

    fn only_floats_differ(&self, left: &Outputs, right: &Outputs) -> bool {
        self.outputs()
            .all(|(array, check)| match (bytes(array, left), bytes(array, right)) {
                (Ok(left), Ok(right)) if array.element.is_float() && check.needs_reference() => {
                    oracle::not_finite(array, left) == oracle::not_finite(array, right)
                }
                (Ok(left), Ok(right)) => oracle::compare(array, check, left, right, "").is_ok(),
                _ => false,
            })
    }

    fn doubts(&self, outputs: &Outputs) -> Vec<String> {
        let doubt = |(array, _): (&BenchArray, _)| {
            let lost = oracle::not_finite(array, bytes(array, outputs).ok()?);
            let BenchArray { name, count, .. } = array;
            (2 * lost > *count).then(|| format!("`{name}` is mostly NaN or infinite ({lost} of {count} elements), so it shows little; see that the inputs' ranges suit the kernel"))
        };
        self.outputs()
            .filter(|(array, check)| array.element.is_float() && check.needs_reference())
            .filter_map(doubt)
            .collect()
    }

    fn arguments(&self) -> Vec<String> {
        self.arguments.clone()
    }

    fn work(&self) -> WorkAmount {
        self.work
    }

    fn notices(&self) -> Vec<String> {
        self.notices.clone()
    }
}

/// What an output is held against: its `expect`, or else the reference's.
fn wanted<'a>(
    array: &BenchArray,
    check: &'a OutputCheck,
    reference: Option<&'a Reference>,
) -> Option<&'a [u8]> {
    match &check.expected {
        Some((_, expected)) => Some(expected),
        None if check.oracle.is_some() => None,
        None => bytes(array, &reference?.outputs).ok(),
    }
}

/// An output's elements, without the padding of its last word.
fn bytes<'a>(array: &BenchArray, outputs: &'a Outputs) -> Result<&'a [u8], Mismatch> {
    let bytes: &[u8] = bytemuck::cast_slice(outputs.words(&array.name));
    let elements = bytes.get(..array.element.bytes(array.count));
    elements.ok_or_else(|| Mismatch(format!("`{}` did not come back whole", array.name)))
}
