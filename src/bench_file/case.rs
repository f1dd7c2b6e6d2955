//! Makes one case of a bench file: first its inputs and outputs, and then a plan for each arm.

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
use crate::toml_file::file::{SpannedValue, firm};
use crate::toml_file::formula::{ParameterValues, argument, case_of};
use crate::{Error, Result};

impl BenchFile {
    pub(super) fn reader<'a>(&self, limits: &'a Limits, seed: Option<u64>) -> DataReader<'a> {
        let mut reader = DataReader::new(limits, seed.unwrap_or(DEFAULT_SEED));
        reader.notices.extend(self.unused_parameters());
        reader
    }

    /// `None` if a condition rules the case out.
    pub(super) fn case_without_arms(
        &self,
        case: &ParameterValues,
        seed: Option<u64>,
        reader: &mut DataReader,
    ) -> Result<Option<FileCase>> {
        let file = &self.file;
        let Some(point) = self.sweep.point(file, case, None).map_err(firm)? else { return Ok(None) };
        let scope = BenchScope { file, point: &point };
        let mut arrays = Vec::new();
        for (name, data) in file.data().filter(|(_, data)| !data.is_scratch()) {
            arrays.push(Rc::new(reader.array(scope, name, data).map_err(firm)?));
        }
        Ok(Some(FileCase {
            suite: file.name(),
            case: case_of(case),
            arguments: self.arguments(case, seed),
            arrays,
            work: WorkAmount {
                bytes: amount(scope, &file.schema.bytes)?,
                items: amount(scope, &file.schema.items)?,
                flops: amount(scope, &file.schema.flops)?,
            },
            notices: reader.notices.iter().cloned().collect(),
            save_outputs: self.save_outputs.clone(),
            arms: Default::default(),
            approximate: Default::default(),
            accepted: Default::default(),
        }))
    }

    /// The arguments that run one case again.
    fn arguments(&self, case: &ParameterValues, seed: Option<u64>) -> Vec<String> {
        if !self.file.is_saved() {
            return Vec::new();
        }
        let mut arguments = vec![crate::paths::as_argument(&self.file.path)];
        let own = case.iter().map(|(name, value)| format!("{name}={}", argument(value)));
        for setting in own.chain(self.sweep.tuning_overrides.iter().cloned()) {
            arguments.extend(["--param".into(), setting]);
        }
        if let Some(seed) = seed {
            arguments.extend(["--seed".into(), seed.to_string()]);
        }
        arguments
    }
}

fn amount(scope: BenchScope, value: &Option<SpannedValue>) -> Result<Option<f64>> {
    let Some(value) = value else { return Ok(None) };
    let amount = scope.number(value).map_err(firm)?;
    if !amount.is_finite() || amount <= 0.0 {
        return Err(scope.error(value, "give an amount above 0, or leave it out"));
    }
    Ok(Some(amount))
}

/// Builds arms, and tells a combination that cannot run from a mistake in the file.
pub(super) struct ArmBuilder<'a> {
    bench: &'a BenchFile,
    interfaces: InterfaceCache<'a>,
    /// For each arm of the file, why its first combination did not fit, until one does.
    misfits: IndexMap<usize, Option<String>>,
    /// Whether a mistake costs only the combination that shows it. A search meets it late, with much to lose.
    forgives_mistakes: bool,
}

impl<'a> ArmBuilder<'a> {
    pub fn new(bench: &'a BenchFile, shaders: &'a mut dyn Compile) -> Self {
        Self {
            bench,
            interfaces: InterfaceCache::new(shaders),
            misfits: IndexMap::new(),
            forgives_mistakes: false,
        }
    }

    /// Gives a case each of these arms that no condition rules out in it.
    pub fn add_arms(
        &mut self,
        workload: &mut FileCase,
        case: &ParameterValues,
        arms: &[&ArmVariant],
        reader: &mut DataReader,
    ) -> Result<()> {
        let BenchFile { file, sweep, .. } = self.bench;
        let mut points = Vec::new();
        for &tuned in arms {
            points.extend(sweep.point(file, case, Some(tuned)).transpose().map(|point| (tuned, point)));
        }
        // Whatever is wrong with one of these shows below, when it is built.
        let recipes = |(tuned, point): &(&ArmVariant, Result<ParameterValues>)| {
            arm::recipes(BenchScope { file, point: point.as_ref().ok()? }, &file.schema.arm[tuned.arm]).ok()
        };
        self.interfaces.prepare(points.iter().filter_map(recipes).flatten());

        for (tuned, point) in points {
            let arm = &file.schema.arm[tuned.arm];
            let built = point.and_then(|point| {
                arm::build(
                    BenchScope { file, point: &point },
                    arm,
                    &workload.arrays,
                    reader,
                    &mut self.interfaces,
                )
            });
            workload
                .arms
                .insert(tuned.id.arm.clone(), self.plan_or_reason(tuned.arm, built)?);
            workload.accepted.insert(tuned.id.arm.clone(), arm.accept.clone());
            if arm.approximate {
                workload.approximate.insert(tuned.id.arm.clone());
            }
        }
        workload.notices = reader.notices.iter().cloned().collect();
        Ok(())
    }

    /// The inner failure costs only this combination. The outer one ends the run.
    fn plan_or_reason(
        &mut self,
        arm: usize,
        built: Result<Result<ArmDraft, ErrorRecord>>,
    ) -> Result<Result<Rc<ArmDraft>, ErrorRecord>> {
        match built {
            Ok(built) => {
                self.misfits.insert(arm, None);
                Ok(built.map(Rc::new))
            }
            Err(misfit @ (Error::Misfit { .. } | Error::Unsupported(_))) => {
                self.misfits.entry(arm).or_insert_with(|| Some(misfit.to_string()));
                Ok(Err(misfit.into()))
            }
            Err(Error::Input(why)) if self.forgives_mistakes => Ok(Err(ErrorRecord::Unsupported(why))),
            Err(error) => Err(error),
        }
    }

    /// An arm that fits with no values at all is a mistake.
    pub fn check_that_each_arm_fits(self) -> Result<()> {
        match self.misfits.into_values().flatten().next() {
            Some(why) => Err(Error::Input(why)),
            None => Ok(()),
        }
    }
}

/// One case with its inputs and outputs, on which a search builds a few arms at a time.
pub struct PreparedCase<'f> {
    bench: &'f BenchFile,
    point: &'f ParameterValues,
    reader: DataReader<'f>,
    pub without_arms: FileCase,
}

impl<'f> PreparedCase<'f> {
    pub(super) fn new(
        bench: &'f BenchFile,
        point: &'f ParameterValues,
        seed: Option<u64>,
        limits: &'f Limits,
    ) -> Result<Self> {
        let mut reader = bench.reader(limits, seed);
        let without_arms = bench.case_without_arms(point, seed, &mut reader)?;
        Ok(Self { bench, point, reader, without_arms: without_arms.ok_or_else(|| bench.nothing_left())? })
    }

    /// The case with these arms. One that cannot run has its reason in place of a plan.
    pub fn with_arms(&mut self, arms: &[&ArmVariant], shaders: &mut dyn Compile) -> Result<FileCase> {
        let mut workload = self.without_arms.clone();
        let mut builder = ArmBuilder::new(self.bench, shaders);
        builder.forgives_mistakes = true;
        builder.add_arms(&mut workload, self.point, arms, &mut self.reader)?;
        Ok(workload)
    }
}
