//! One case of a bench file as a [`Workload`], from which the harness takes each arm's plan and verdict.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::json;

use super::arm::ArmDraft;
use super::{blindness, comparison, deviation, undrawn};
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

/// One case of a bench file: its inputs and outputs, and the plans of its arms. Arms are keyed by their full
/// name, such as `tiled:tile=16`.
#[derive(Clone)]
pub struct FileCase {
    pub suite: String,
    pub case: Case,
    /// The command-line arguments that run the case again.
    pub arguments: Vec<String>,
    pub work: WorkAmount,
    pub notices: Vec<String>,
    pub save_outputs: Option<PathBuf>,
    /// The files that no saved output may replace.
    pub input_files: Rc<Inputs>,
    /// The inputs and outputs, which all arms share. Scratch space is not among them.
    pub arrays: Vec<Rc<BenchArray>>,
    /// The plan of each arm that `where` allows, or the reason why it has none.
    pub arms: HashMap<String, Result<Rc<ArmDraft>, ErrorRecord>>,
    /// The arms whose outputs differ on purpose.
    pub approximate_arms: HashSet<String>,
    /// The kinds of hazard that each arm accepts.
    pub accepted_hazards: HashMap<String, Vec<HazardKind>>,
}

/// The type and shape of one output, which are enough to read it after its case has been dropped.
pub struct OutputLayout {
    pub name: String,
    element: ElementType,
    shape: Vec<u64>,
    count: usize,
}

impl OutputLayout {
    /// This output's values, or `None` if it was not read back in full. The bytes are copied only when they are read.
    pub fn values(&self, outputs: &Outputs) -> Option<TypedValues> {
        let length = self.element.bytes(self.count);
        let words = outputs.by_name.get(&self.name)?.clone();
        if 4 * words.len() < length {
            return None;
        }
        let bytes = Contents::lazy(move || bytemuck::cast_slice(&words)[..length].to_vec());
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

    /// A digest of the inputs and of how the outputs are checked, by which a resumed search knows its case again.
    pub fn digest(&self) -> String {
        let mut text = String::new();
        for array in &self.arrays {
            let contents = match array.fill {
                Fill::Poison => None,
                _ => Some(digest(&array.contents)),
            };
            let check = array.check.as_ref().map(|check| {
                let expected = check.expected.as_ref().map(|expected| digest(&expected.contents));
                json!([expected, check.tolerance.absolute, check.tolerance.relative, check.unordered_width])
            });
            text += &json!([array.name, array.element.to_string(), array.count, contents, check]).to_string();
            if let Some(check) = array.check.as_ref().filter(|check| check.outliers > 0) {
                text += &format!("{} outliers", check.outliers);
            }
            if let Some(stencil) = &array.stencil {
                text += &digest(stencil);
            }
            if let Some(members) = &array.members {
                text += &json!(members.group_names()).to_string();
            }
        }
        digest(text)
    }

    /// The folder in which an arm's outputs are saved, if `--save-outputs` is given.
    fn save_folder(&self, arm: &str) -> Option<PathBuf> {
        let root = self.save_outputs.as_ref()?;
        Some(root.join(file_name(&self.case.to_string())).join(file_name(arm)))
    }

    /// Fails if saving any arm's outputs would overwrite an input, or another file of the user's.
    pub fn check_saving(&self) -> Result<()> {
        for folder in self.arms.keys().filter_map(|arm| self.save_folder(arm)) {
            self.check_folder(&folder)?;
        }
        Ok(())
    }

    fn check_folder(&self, folder: &Path) -> Result<()> {
        let folder = OutputFolder::open(folder)?;
        for (array, _) in self.outputs() {
            folder.check(&files::saved_name(array), &self.input_files)?;
        }
        Ok(())
    }

    /// An arm's plan, if it has one.
    fn draft(&self, arm: &str) -> Option<&ArmDraft> {
        self.arms.get(arm)?.as_deref().ok()
    }

    fn outputs(&self) -> impl Iterator<Item = (&BenchArray, &OutputCheck)> {
        self.arrays.iter().filter_map(|array| Some((&**array, array.check.as_ref()?)))
    }

    /// What an output would hold if nothing were drawn, by the first arm, in order of name, that draws it. `None` if
    /// no arm does, or if the output's order is ignored.
    fn undrawn(&self, array: &BenchArray, check: &OutputCheck) -> Option<Vec<u8>> {
        if check.unordered_width.is_some() {
            return None;
        }
        let mut arms: Vec<&String> = self.arms.keys().collect();
        arms.sort();
        arms.into_iter()
            .find_map(|arm| undrawn::contents(&self.draft(arm)?.plan, &self.arrays, array))
    }

    /// Checks every output of one run of an arm. Returns the errors measured in those that need not be exact.
    fn judge(
        &self,
        arm: &str,
        outputs: &Outputs,
        reference: Option<&Reference>,
    ) -> Result<Metrics, Mismatch> {
        let is_approximate = self.is_approximate(arm);
        let mut metrics = Metrics::new();
        for (array, check) in self.outputs() {
            let name = &array.name;
            let bytes = output_bytes(array, outputs)?;
            let wanted = wanted_output(array, check, reference)?;

            // An exact comparison with `expect` already catches an output that was not written.
            let is_same = wanted.as_ref().is_some_and(|wanted| comparison::is_same(bytes, wanted.bytes));
            if !is_same && (check.expected.is_none() || is_approximate) {
                comparison::check_written(array, bytes)?;
            }
            if let Some(oracle) = &check.oracle {
                oracle(array.element, bytes)
                    .map_err(|problem| Mismatch(format!("`{name}` fails its check: {problem}")))?;
            }

            let Some(WantedOutput { bytes: wanted, source }) = wanted else { continue };
            if is_approximate {
                for (metric, value) in comparison::approximation_errors(array, check, bytes, wanted, &source)?
                {
                    metrics.insert(format!("{name} {metric}"), value);
                }
            } else {
                let greatest_difference = comparison::compare(array, check, bytes, wanted, &source)?;
                if !check.tolerance.is_exact() {
                    metrics.insert(format!("{name} {MAX_ERROR}"), greatest_difference);
                }
            }
        }
        Ok(metrics)
    }

    /// Adds a likely cause to a mismatch: a pass that runs more threads than it asked for. The reference is a
    /// suspect too, since it is trusted only for coming first.
    fn add_likely_causes(
        &self,
        arm: &str,
        reference: Option<&Reference>,
        Mismatch(mut problem): Mismatch,
    ) -> Mismatch {
        let surplus_of = |arm: &str| self.draft(arm)?.surplus_threads.as_deref();
        let causes = [surplus_of(arm), reference.and_then(|reference| surplus_of(&reference.arm))];
        let mut causes: Vec<&str> = causes.into_iter().flatten().collect();
        causes.dedup();
        for cause in causes {
            problem += &format!(". {cause}, which matters if it does not check its bounds");
        }
        Mismatch(problem)
    }
}

impl Workload for FileCase {
    fn suite(&self) -> &str {
        &self.suite
    }

    fn case(&self) -> Case {
        self.case.clone()
    }

    fn plan(&self, arm: &str, _context: &PlanContext) -> Result<Draft> {
        match self.arms.get(arm) {
            Some(Ok(draft)) => Ok(draft.plan.clone()),
            Some(Err(reason)) => Err(reason.clone().into()),
            None => Err(Error::Input(format!("{} has no arm `{arm}`", self.suite))),
        }
    }

    fn check_basis(&self) -> CheckBasis {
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
            .map_err(|mismatch| self.add_likely_causes(arm, reference, mismatch))
    }

    fn deviations(&self, outputs: &Outputs, reference: Option<&Reference>) -> Vec<Deviation> {
        let measure = |(array, check)| {
            let bytes = output_bytes(array, outputs).ok()?;
            let wanted = wanted_output(array, check, reference).ok()??;
            match self.undrawn(array, check) {
                Some(undrawn) => deviation::measure_drawn(array, check, bytes, wanted.bytes, &undrawn),
                None => deviation::measure(array, check, bytes, wanted.bytes),
            }
        };
        self.outputs().filter_map(measure).collect()
    }

    /// The case is blind only if the check of every output is.
    fn why_check_is_vacuous(&self, reference: Option<&Reference>) -> Option<String> {
        let reference_draft = reference.and_then(|reference| self.draft(&reference.arm));
        let reference_plan = reference_draft.map(|draft| &draft.plan);
        let mut causes = Vec::new();
        for (array, check) in self.outputs() {
            let cause = if let (Some(oracle), None) = (&check.oracle, &check.expected) {
                blindness::oracle_cause(array, oracle)
            } else {
                let wanted = wanted_output(array, check, reference).ok()??;
                let cause = blindness::comparison_cause(array, check, wanted.bytes, reference_plan);
                match self.undrawn(array, check).filter(|_| cause.is_none()) {
                    // An output that is to stay as it was does not tell whether the others were drawn.
                    Some(undrawn) if blindness::is_left_undrawn(array, wanted.bytes, &undrawn) => continue,
                    Some(undrawn) => blindness::undrawn_cause(array, check, wanted.bytes, &undrawn),
                    None => cause,
                }
            };
            causes.push(cause?);
        }
        (!causes.is_empty()).then(|| causes.join(", and "))
    }

    fn is_approximate(&self, arm: &str) -> bool {
        self.approximate_arms.contains(arm)
    }

    fn accepts(&self, arm: &str, kind: HazardKind) -> bool {
        self.accepted_hazards.get(arm).is_some_and(|kinds| kinds.contains(&kind))
    }

    fn save(&self, arm: &str, rerun: Option<&str>, outputs: &Outputs, _right: bool) -> Result<()> {
        let Some(mut folder) = self.save_folder(arm) else { return Ok(()) };
        if let Some(rerun) = rerun {
            folder.push(rerun);
            self.check_folder(&folder)?;
        }
        let mut saved = Vec::new();
        for (array, _) in self.outputs() {
            let Ok(bytes) = output_bytes(array, outputs) else { continue };
            let file = files::encode(array, bytes).map_err(Error::io(&folder))?;
            saved.push((files::saved_name(array), file));
        }
        OutputFolder::open(&folder)?.write(&saved)
    }

    fn compare(&self, _arm: &str, left: &Outputs, right: &Outputs) -> Result<(), Mismatch> {
        for (array, check) in self.outputs() {
            let left = output_bytes(array, left)?;
            let right = output_bytes(array, right)?;
            comparison::compare(array, check, left, right, "the other run")?;
        }
        Ok(())
    }

    fn only_floats_differ(&self, left: &Outputs, right: &Outputs) -> bool {
        self.outputs().all(|(array, check)| {
            let (Ok(left), Ok(right)) = (output_bytes(array, left), output_bytes(array, right)) else {
                return false;
            };
            if array.element.is_float() && check.needs_reference() {
                comparison::count_not_finite(array, left) == comparison::count_not_finite(array, right)
            } else {
                comparison::compare(array, check, left, right, "").is_ok()
            }
        })
    }

    fn doubts(&self, outputs: &Outputs) -> Vec<String> {
        let mut doubts = Vec::new();
        for (array, check) in self.outputs() {
            if !array.element.is_float() || !check.needs_reference() {
                continue;
            }
            let Ok(bytes) = output_bytes(array, outputs) else { continue };
            let BenchArray { name, count, .. } = array;
            let not_finite = comparison::count_not_finite(array, bytes);
            if 2 * not_finite > *count {
                doubts.push(format!(
                    "`{name}` is mostly NaN or infinite ({not_finite} of {count} elements), so it shows little; \
                     see that the inputs' ranges suit the kernel"
                ));
            }
        }
        doubts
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

/// The bytes that an output is compared with.
struct WantedOutput<'a> {
    bytes: &'a [u8],
    /// What messages call these bytes.
    source: String,
}

/// What an output is compared with: its `expect`, or else the reference's output. `None` if only a closure checks the
/// output, or there is no reference.
fn wanted_output<'a>(
    array: &BenchArray,
    check: &'a OutputCheck,
    reference: Option<&'a Reference>,
) -> Result<Option<WantedOutput<'a>>, Mismatch> {
    if let Some(expected) = &check.expected {
        return Ok(Some(WantedOutput { bytes: &expected.contents, source: expected.source.clone() }));
    }
    if check.oracle.is_some() {
        return Ok(None);
    }
    let Some(reference) = reference else { return Ok(None) };
    let source = if reference.is_own {
        "its first run".into()
    } else {
        format!("arm `{}`{}", reference.arm, reference.place_phrase())
    };
    Ok(Some(WantedOutput { bytes: output_bytes(array, &reference.outputs)?, source }))
}

/// An output's elements, without the padding of its last word.
fn output_bytes<'a>(array: &BenchArray, outputs: &'a Outputs) -> Result<&'a [u8], Mismatch> {
    let bytes: &[u8] = bytemuck::cast_slice(outputs.words(&array.name));
    let elements = bytes.get(..array.element.bytes(array.count));
    elements.ok_or_else(|| Mismatch(format!("`{}` did not come back whole", array.name)))
}
