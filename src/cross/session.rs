//! Takes both paths through one case at a time.

use std::collections::HashSet;

use super::Options;
use super::lane::{Checked, Lane};
use crate::bench::selection::Job;
use crate::dawn::Dawn;
use crate::executor::Executor;
use crate::files::quote;
use crate::results::{Cross, CrossResult, SkippedArm};
use crate::shader::Toolchain;
use crate::suites::{Planning, Workload};
use crate::vulkan::Native;
use crate::{Error, Progress, Result};

pub struct Session<'a> {
    pub native: Lane<Native>,
    /// `None` if Dawn could not start, or cannot go on.
    pub dawn: Option<Lane<Dawn>>,
    /// What both paths can do, so that they run one plan.
    pub planning: Planning,
    pub options: &'a Options,
    pub progress: &'a dyn Progress,
    pub record: Cross,
}

/// A result, and where its native and its Dawn time will be.
type Row = (CrossResult, [Option<usize>; 2]);

impl Session<'_> {
    pub fn case(&mut self, Job { mut workload, arms }: Job, status: &dyn Fn(&str)) -> Result<()> {
        workload.notices().into_iter().for_each(|notice| add(&mut self.record.warnings, notice));
        let mut rows = Vec::new();
        for arm in &arms {
            if self.progress.cancelled() {
                return Err(Error::Interrupted);
            }
            status(&format!("checking {arm}"));
            rows.extend(self.arm(&mut *workload, arm)?);
            let bytes = self.native.bytes + self.dawn.as_ref().map_or(0, |dawn| dawn.bytes);
            self.record.device.limits.check_memory(bytes)?;
        }
        let name = format!("{} {}", workload.suite(), workload.case());
        drop(workload);

        status("timing");
        let (cache, iterations) = (self.options.cache, self.options.iterations.map(|count| count as usize));
        let mut warnings = [Vec::new(), Vec::new()];
        let native = self.native.time(cache, iterations, self.progress, &mut warnings[0])?;
        let dawn =
            self.dawn.as_mut().map(|dawn| dawn.time(cache, iterations, self.progress, &mut warnings[1]));
        let dawn = self.survive(dawn, &name)?.unwrap_or_default();
        for (path, warnings) in ["natively", "in Dawn"].into_iter().zip(warnings) {
            self.record.warnings.extend(warnings.iter().map(|warning| format!("{name}, {path}: {warning}")));
        }
        for (mut result, [native_place, dawn_place]) in rows {
            result.native =
                native_place.and_then(|place| native.get(place).cloned()).unwrap_or(result.native);
            result.dawn = dawn_place.and_then(|place| dawn.get(place).cloned()).or(result.dawn);
            self.record.results.push(result);
        }
        Ok(())
    }

    /// Runs an arm natively under each toolchain, and once through Dawn.
    fn arm(&mut self, workload: &mut dyn Workload, arm: &str) -> Result<Vec<Row>> {
        let Options { selection, untimed, .. } = self.options;
        let mut planning = self.planning.clone();
        let plan = workload.plan(arm, &planning).unwrap_or_default();
        let exemption = Dawn::cannot_express(&plan);
        // A user's WGSL goes through naga under two names.
        let (mut toolchains, mut seen) = (selection.toolchains(), HashSet::new());
        toolchains.retain(|toolchain| seen.insert(self.native.executor.compiler(&plan, toolchain)));
        let label = Some(arm).filter(|_| !untimed && exemption.is_none());
        let (mut rows, mut through_dawn) = (Vec::new(), None);
        for toolchain in toolchains {
            let skip = |workload: &dyn Workload, message| SkippedArm {
                suite: workload.suite().into(),
                arm: arm.into(),
                compiler: toolchain.to_string(),
                case: workload.case(),
                message,
            };
            // An exempt arm is still checked: a bench file's first arm is the others' reference.
            let native = match self.native.check(workload, arm, &toolchain, &mut planning, label) {
                Err(Error::Unsupported(message)) => {
                    self.record.skipped.push(skip(workload, message));
                    continue;
                }
                other => other?,
            };
            if let Some(message) = &exemption {
                self.record.skipped.push(skip(workload, message.clone()));
                if native.result.verified {
                    break;
                }
            } else if through_dawn.is_none() {
                let run = self
                    .dawn
                    .as_mut()
                    .map(|dawn| dawn.check(workload, arm, &toolchain, &mut planning, label));
                through_dawn = Some(self.survive(run, &format!("{} {arm}", workload.suite()))?);
            }
            let dawn = through_dawn.as_ref().and_then(Option::as_ref);
            let mut result = compare(workload, arm, &native, dawn);
            result.compiler = self.native.executor.compiler(&native.plan, &toolchain);
            result.reproduce =
                (result.agree == Some(false)).then(|| self.reproduce(workload, arm, &toolchain));
            rows.push((result, [native.place, dawn.and_then(|dawn| dawn.place)]));
        }
        Ok(rows)
    }

    /// Records trouble on Dawn's side instead of passing it on, so that the native run goes on.
    fn survive<T>(&mut self, outcome: Option<Result<T>>, subject: &str) -> Result<Option<T>> {
        match outcome.transpose() {
            Err(error) if !matches!(error, Error::Interrupted) => {
                if matches!(error, Error::Environment(_)) {
                    self.dawn = None;
                }
                add(&mut self.record.errors, format!("{subject}: {error}"));
                Ok(None)
            }
            other => other,
        }
    }

    fn reproduce(&self, workload: &dyn Workload, arm: &str, toolchain: &Toolchain) -> String {
        let Options { selection, twins, enable_toggles, disable_toggles, .. } = self.options;
        let mut command = selection.reproduce(workload, arm, toolchain).replacen("verify", "cross", 1);
        let twins = twins.as_ref().map(|folder| folder.display().to_string()).unwrap_or_default();
        let flags = [
            ("twins", twins),
            ("enable-toggle", enable_toggles.join(",")),
            ("disable-toggle", disable_toggles.join(",")),
        ];
        for (flag, value) in flags.iter().filter(|(_, value)| !value.is_empty()) {
            command += &format!(" --{flag} {}", quote(value));
        }
        command
    }
}

fn compare(workload: &dyn Workload, arm: &str, native: &Checked, dawn: Option<&Checked>) -> CrossResult {
    let outputs = native.outputs.as_ref().zip(dawn.and_then(|dawn| dawn.outputs.as_ref()));
    let difference = outputs.and_then(|(left, right)| workload.compare(arm, left, right).err());
    let agree = match dawn {
        _ if !native.result.verified => Some(false),
        Some(dawn) => Some(dawn.result.verified && difference.is_none()),
        None => None,
    };
    CrossResult {
        suite: workload.suite().into(),
        arm: arm.into(),
        case: workload.case(),
        agree,
        difference: difference.map(|difference| difference.0),
        native: native.result.clone(),
        dawn: dawn.map(|dawn| dawn.result.clone()),
        ..CrossResult::default()
    }
}

fn add(messages: &mut Vec<String>, message: String) {
    if !messages.contains(&message) {
        messages.push(message);
    }
}
