//! Builds one case of a bench file: first its inputs and outputs, and then a plan for each variant of an arm.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use indexmap::IndexMap;

use super::arm::{self, ArmDraft, InterfaceCache};
use super::file::BenchFile;
use super::reader::DataReader;
use super::schema::BenchScope;
use super::sweep::ArmVariant;
use super::workload::FileCase;
use crate::error::ErrorRecord;
use crate::plan::{DEFAULT_SEED, Limits, WorkAmount};
use crate::shader::Compile;
use crate::toml_file::file::{SpannedValue, into_input_error};
use crate::toml_file::formula::{ParameterValues, case_of, value_argument};
use crate::{Error, Result};

impl BenchFile {
    /// A reader for the file's data, whose notices start with those about unused parameters.
    pub(super) fn data_reader<'a>(&self, limits: &'a Limits, seed: Option<u64>) -> DataReader<'a> {
        let mut reader = DataReader::new(limits, seed.unwrap_or(DEFAULT_SEED));
        reader.notices.extend(self.unused_parameter_notices());
        reader
    }

    /// Builds a case's inputs and outputs. `None` if `where` rules the case out.
    pub(super) fn case_without_arms(
        &self,
        case: &ParameterValues,
        seed: Option<u64>,
        reader: &mut DataReader,
    ) -> Result<Option<FileCase>> {
        let file = &self.file;
        let Some(params) = self.sweep.resolve_params(file, case, None).map_err(into_input_error)? else {
            return Ok(None);
        };
        let scope = BenchScope { file, params: &params };

        let mut arrays = Vec::new();
        for (name, data) in file.data().filter(|(_, data)| !data.is_scratch()) {
            let array = reader.read_array(scope, name, data).map_err(into_input_error)?;
            arrays.push(Rc::new(array));
        }

        Ok(Some(FileCase {
            suite: file.name(),
            case: case_of(case),
            arguments: self.rerun_arguments(case, seed),
            arrays,
            work: WorkAmount {
                bytes: work_amount(scope, file.schema.bytes.as_ref())?,
                items: work_amount(scope, file.schema.items.as_ref())?,
                flops: work_amount(scope, file.schema.flops.as_ref())?,
            },
            notices: reader.notices.iter().cloned().collect(),
            save_outputs: self.save_outputs.clone(),
            input_files: Rc::default(),
            arms: HashMap::new(),
            approximate_arms: HashSet::new(),
            accepted_hazards: HashMap::new(),
        }))
    }

    /// The command-line arguments that run one case again. An experiment has no file to name, and so has none.
    fn rerun_arguments(&self, case: &ParameterValues, seed: Option<u64>) -> Vec<String> {
        if !self.file.is_saved() {
            return Vec::new();
        }
        let mut arguments = vec![crate::paths::as_argument(&self.file.path)];
        for (name, value) in case {
            arguments.extend(["--param".into(), format!("{name}={}", value_argument(value))]);
        }
        for setting in &self.sweep.tuning_overrides {
            arguments.extend(["--param".into(), setting.clone()]);
        }
        if let Some(seed) = seed {
            arguments.extend(["--seed".into(), seed.to_string()]);
        }
        arguments
    }
}

/// Evaluates `bytes`, `items` or `flops`.
fn work_amount(scope: BenchScope, value: Option<&SpannedValue>) -> Result<Option<f64>> {
    let Some(value) = value else { return Ok(None) };
    let amount = scope.number(value).map_err(into_input_error)?;
    if !amount.is_finite() || amount <= 0.0 {
        return Err(scope.error(value, "give an amount above 0, or leave it out"));
    }
    Ok(Some(amount))
}

/// Builds the plans of variants. It tells a variant that cannot run, which is skipped, from a mistake in the file,
/// which ends the run.
pub(super) struct ArmBuilder<'a> {
    bench: &'a BenchFile,
    interfaces: InterfaceCache<'a>,
    /// For each arm that has been tried, by its index: why its first variant did not fit, or `None` once any has.
    first_misfits: IndexMap<usize, Option<String>>,
    /// Whether a mistake only skips the variant that shows it. A search may meet one late, with much work to lose.
    skips_mistakes: bool,
}

impl<'a> ArmBuilder<'a> {
    pub fn new(bench: &'a BenchFile, shaders: &'a mut dyn Compile) -> Self {
        Self {
            bench,
            interfaces: InterfaceCache::new(shaders),
            first_misfits: IndexMap::new(),
            skips_mistakes: false,
        }
    }

    /// Adds to `workload` each of these variants that `where` allows in the case.
    pub fn add_variants(
        &mut self,
        workload: &mut FileCase,
        case: &ParameterValues,
        variants: &[&ArmVariant],
        reader: &mut DataReader,
    ) -> Result<()> {
        let BenchFile { file, sweep, .. } = self.bench;
        let mut allowed = Vec::new();
        let mut recipes = Vec::new();
        for &variant in variants {
            let Some(params) = sweep.resolve_params(file, case, Some(variant)).transpose() else { continue };
            // An error here is met again below, when the variant is built.
            if let Ok(params) = &params
                && let Ok(found) = arm::recipes(BenchScope { file, params }, &file.schema.arm[variant.arm])
            {
                recipes.extend(found);
            }
            allowed.push((variant, params));
        }
        self.interfaces.precompile(&recipes);

        for (variant, params) in allowed {
            let arm = &file.schema.arm[variant.arm];
            let built = params.and_then(|params| {
                let scope = BenchScope { file, params: &params };
                arm::build(scope, arm, &workload.arrays, reader, &mut self.interfaces)
            });
            let plan_or_reason = self.plan_or_reason(variant.arm, built)?;

            let key = &variant.id.arm;
            workload.arms.insert(key.clone(), plan_or_reason);
            workload.accepted_hazards.insert(key.clone(), arm.accept.clone());
            if arm.approximate {
                workload.approximate_arms.insert(key.clone());
            }
        }
        workload.notices = reader.notices.iter().cloned().collect();
        Ok(())
    }

    /// Sorts the outcome of building a variant. The inner error skips only that variant, and the outer ends the run.
    fn plan_or_reason(
        &mut self,
        arm: usize,
        built: Result<Result<ArmDraft, ErrorRecord>>,
    ) -> Result<Result<Rc<ArmDraft>, ErrorRecord>> {
        match built {
            Ok(built) => {
                self.first_misfits.insert(arm, None);
                Ok(built.map(Rc::new))
            }
            Err(misfit @ (Error::Misfit { .. } | Error::Unsupported(_))) => {
                self.first_misfits.entry(arm).or_insert_with(|| Some(misfit.to_string()));
                Ok(Err(misfit.into()))
            }
            Err(Error::Input(reason)) if self.skips_mistakes => Ok(Err(ErrorRecord::Unsupported(reason))),
            Err(error) => Err(error),
        }
    }

    /// Fails if some arm fitted with none of the parameters' values, which points to a mistake in the file.
    pub fn check_that_each_arm_fits(self) -> Result<()> {
        match self.first_misfits.into_values().flatten().next() {
            Some(reason) => Err(Error::Input(reason)),
            None => Ok(()),
        }
    }
}

/// One case with its inputs and outputs, on which a search builds a few variants at a time.
pub struct PreparedCase<'f> {
    bench: &'f BenchFile,
    case: &'f ParameterValues,
    reader: DataReader<'f>,
    pub without_arms: FileCase,
}

impl<'f> PreparedCase<'f> {
    pub(super) fn new(
        bench: &'f BenchFile,
        case: &'f ParameterValues,
        seed: Option<u64>,
        limits: &'f Limits,
    ) -> Result<Self> {
        let mut reader = bench.data_reader(limits, seed);
        let Some(without_arms) = bench.case_without_arms(case, seed, &mut reader)? else {
            return Err(bench.all_ruled_out_error());
        };
        Ok(Self { bench, case, reader, without_arms })
    }

    /// The case with these variants as its arms. A variant that cannot run has the reason in place of a plan.
    pub fn with_arms(&mut self, variants: &[&ArmVariant], shaders: &mut dyn Compile) -> Result<FileCase> {
        let mut workload = self.without_arms.clone();
        let mut builder = ArmBuilder::new(self.bench, shaders);
        builder.skips_mistakes = true;
        builder.add_variants(&mut workload, self.case, variants, &mut self.reader)?;
        Ok(workload)
    }
}
