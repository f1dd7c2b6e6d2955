//! A bench file's combinations as a space to search, of which only a few are built at a time.

use super::case::PreparedCase;
use super::file::{BenchFile, ReferenceChoice};
use super::sweep::{ArmVariant, check_size};
use crate::plan::{ArmId, Case, Limits};
use crate::search::{SearchGrid, Subspace};
use crate::suggestion::suggest;
use crate::toml_file::formula::{ParameterValues, argument, case_of};
use crate::{Error, Result};

/// The most combinations, over all arms and cases, that are held against the conditions.
const SPACE_LIMIT: usize = 20_000_000;

/// The candidates of one case.
pub struct Space<'f> {
    bench: &'f BenchFile,
    point: &'f ParameterValues,
    /// The file's arm for each part of the grid.
    arms: Vec<usize>,
    pub grid: SearchGrid,
}

impl BenchFile {
    /// The space of each case that has one, over the arms of these names. With none, it is over all the exact arms: nothing
    /// bounds the error of an approximate one, so a combination that is fast because it is wrong would win.
    ///
    /// A condition on every parameter is worked out for each combination. `go_on` is asked now and then, with the share
    /// of that work that is done.
    pub fn spaces(&self, chosen: &[String], go_on: &dyn Fn(f64) -> Result<()>) -> Result<Vec<Space<'_>>> {
        let Self { file, sweep, .. } = self;
        let names: Vec<_> = file.schema.arm.iter().map(|arm| arm.name.get_ref().as_str()).collect();
        let is_called = |arm: usize, typed: &str| ArmId::plain(names[arm]).answers_to(typed);
        if let Some(unknown) = chosen.iter().find(|typed| !(0..names.len()).any(|arm| is_called(arm, typed)))
        {
            let remedy = if unknown.contains('=') {
                "choose values with -p".into()
            } else {
                suggest(unknown, names.iter().copied())
            };
            return Err(Error::Input(format!("unknown arm `{unknown}`; {remedy}")));
        }
        let is_chosen = |&arm: &usize| match chosen {
            [] => !file.schema.arm[arm].approximate,
            _ => chosen.iter().any(|typed| is_called(arm, typed)),
        };
        let arms: Vec<_> = (0..names.len()).filter(is_chosen).collect();
        if arms.is_empty() {
            return Err(file.error(
                &file.schema.arm[0].name,
                "every arm is approximate; name one with --arms to tune it",
            ));
        }
        let sizes = arms.iter().map(|&arm| sweep.size(arm).saturating_mul(sweep.cases.len()));
        check_size(file, sizes, SPACE_LIMIT, "")?;
        let total: usize = arms.iter().map(|&arm| sweep.size(arm) * sweep.cases.len()).sum();
        let mut done = 0;
        let mut spaces = Vec::new();
        for point in &sweep.cases {
            let mut parts = Vec::new();
            for &arm in &arms {
                parts.push(
                    sweep.all_allowed(arm, point, &|passed| go_on((done + passed) as f64 / total as f64))?,
                );
                done += sweep.size(arm);
            }
            spaces.push(Space { bench: self, point, arms: arms.clone(), grid: SearchGrid(parts) });
        }
        spaces.retain(|space| space.grid.len() > 0);
        if spaces.is_empty() { Err(self.nothing_left()) } else { Ok(spaces) }
    }
}

impl<'f> Space<'f> {
    pub fn case(&self) -> Case {
        case_of(self.point)
    }

    pub fn candidate(&self, candidate: usize) -> ArmVariant {
        let (part, levels) = self.grid.locate(candidate);
        self.bench.sweep.tuned(&self.bench.file, self.arms[part], levels)
    }

    pub fn find(&self, tuned: &ArmVariant) -> Option<usize> {
        self.grid
            .find(self.arms.iter().position(|&arm| arm == tuned.arm)?, &tuned.levels)
    }

    /// The names of its arms that have no candidates.
    pub fn absent(&self) -> impl Iterator<Item = String> {
        let empty = self.arms.iter().zip(&self.grid.0).filter(|(_, part)| part.codes.is_empty());
        empty.map(|(&arm, _)| self.bench.file.schema.arm[arm].name.to_string())
    }

    /// The candidates of one of the file's arms, if that is searched.
    fn part(&self, arm: usize) -> Option<&Subspace> {
        self.arms.iter().position(|&own| own == arm).map(|place| &self.grid.0[place])
    }

    /// How many candidates its arm has.
    pub fn kin(&self, tuned: &ArmVariant) -> usize {
        self.part(tuned.arm).map_or(0, |part| part.codes.len())
    }

    /// How many values each parameter of its arm has.
    pub fn lengths(&self, tuned: &ArmVariant) -> Vec<u32> {
        self.part(tuned.arm)
            .iter()
            .flat_map(|part| &part.axes)
            .map(|&(_, length)| length)
            .collect()
    }

    /// Whether no condition rules it out here, be it a candidate or not.
    pub fn allows(&self, tuned: &ArmVariant) -> bool {
        !matches!(self.bench.sweep.point(&self.bench.file, self.point, Some(tuned)), Ok(None))
    }

    /// Up to `most` combinations that may be the reference, in order. There are none if no output needs one and the
    /// file names none. What is in use today is trusted before its arm's other combinations.
    pub fn references(&self, baseline: Option<&ArmVariant>, most: usize) -> Result<Vec<ArmVariant>> {
        let BenchFile { file, sweep, .. } = self.bench;
        let has_candidates = |arm| self.part(arm).is_some_and(|part| !part.codes.is_empty());
        let Some(ReferenceChoice { arm, combination }) = self.bench.reference(has_candidates)? else {
            return Ok(Vec::new());
        };
        if let Some(only) = combination {
            return Ok(self.allows(&only).then_some(only).into_iter().collect::<Vec<_>>());
        }
        let unsearched = self.part(arm).is_none().then(|| sweep.allowed(arm, self.point, most));
        let Some(part) = self.part(arm).or(unsearched.as_ref()) else { return Ok(Vec::new()) };
        let listed = part
            .codes
            .iter()
            .take(most)
            .map(|&code| sweep.tuned(file, arm, part.levels(code)));
        let baseline = baseline.filter(|baseline| baseline.arm == arm);
        Ok(baseline
            .cloned()
            .into_iter()
            .chain(listed.filter(|tuned| Some(tuned) != baseline))
            .collect())
    }

    /// The arguments of `bench` or `verify` that run one combination in this case, against that reference.
    pub fn arguments(&self, tuned: &ArmVariant, reference: Option<&ArmVariant>) -> Vec<String> {
        let BenchFile { file, sweep, .. } = self.bench;
        let named = self
            .bench
            .named_reference()
            .ok()
            .flatten()
            .and_then(|choice| choice.combination);
        let reference = reference.or(named.as_ref());
        let arms: Vec<_> = reference.into_iter().chain([tuned]).collect();
        let varying = self.point.iter().filter(|(name, _)| sweep.is_labelled(name));
        let settings = varying
            .map(|(name, value)| format!("{name}={}", argument(value)))
            .chain(sweep.settings(&arms));
        let is_ambiguous = reference.is_some_and(|other| {
            other
                .point
                .iter()
                .any(|(name, value)| tuned.point.get(name).is_some_and(|own| own != value))
        });
        let arm = if is_ambiguous { tuned.id.arm.clone() } else { tuned.id.name.clone() };
        let opening = [crate::paths::as_argument(&file.path), "--arms".into(), arm];
        opening
            .into_iter()
            .chain(settings.flat_map(|setting| ["-p".into(), setting]))
            .collect()
    }

    /// Makes the case's inputs and outputs.
    pub fn prepare(&self, seed: Option<u64>, limits: &'f Limits) -> Result<PreparedCase<'f>> {
        PreparedCase::new(self.bench, self.point, seed, limits)
    }
}
