//! A bench file's variants as a space for `tune` to search. Only a few of them are built at a time.

use super::case::PreparedCase;
use super::file::{BenchFile, ReferenceChoice};
use super::sweep::{ArmVariant, check_size};
use crate::plan::{ArmId, Case, Limits};
use crate::search::{SearchGrid, Subspace};
use crate::suggestion::suggest;
use crate::toml_file::formula::{ParameterValues, case_of, value_argument};
use crate::{Error, Result};

/// The most combinations, over all arms and cases, for which the `where` conditions are evaluated.
const SPACE_LIMIT: usize = 20_000_000;

/// The *candidates* of one case: the variants of the searched arms that `where` allows there.
pub struct Space<'f> {
    bench: &'f BenchFile,
    case: &'f ParameterValues,
    /// For each subspace of the grid, the index of its arm in the file.
    arms: Vec<usize>,
    pub grid: SearchGrid,
}

impl BenchFile {
    /// The space of each case that has any candidates, over the arms with the `chosen` names.
    ///
    /// This may be slow, since a condition that uses every parameter is evaluated for each combination. So
    /// `on_progress` is called regularly with the fraction of the work that is done, and can stop it with an error.
    pub fn spaces(
        &self,
        chosen: &[String],
        on_progress: &dyn Fn(f64) -> Result<()>,
    ) -> Result<Vec<Space<'_>>> {
        let Self { file, sweep, .. } = self;
        let arms = self.searched_arms(chosen)?;
        let sizes = arms
            .iter()
            .map(|&arm| sweep.combination_count(arm).saturating_mul(sweep.cases.len()));
        check_size(file, sizes.clone(), SPACE_LIMIT, "")?;

        let total: usize = sizes.sum();
        let mut done = 0;
        let mut spaces = Vec::new();
        for case in &sweep.cases {
            let mut subspaces = Vec::new();
            for &arm in &arms {
                let report = |passed: usize| on_progress((done + passed) as f64 / total as f64);
                subspaces.push(sweep.all_allowed(arm, case, &report)?);
                done += sweep.combination_count(arm);
            }
            spaces.push(Space { bench: self, case, arms: arms.clone(), grid: SearchGrid(subspaces) });
        }

        spaces.retain(|space| space.grid.len() > 0);
        if spaces.is_empty() { Err(self.all_ruled_out_error()) } else { Ok(spaces) }
    }

    /// The indices of the arms with the `chosen` names.
    ///
    /// With no names, only the exact arms are searched. Nothing bounds the error of an approximate arm, so a variant
    /// that is fast because it is wrong would win.
    fn searched_arms(&self, chosen: &[String]) -> Result<Vec<usize>> {
        let file = &self.file;
        let names = file.arm_names();
        let is_called = |arm: usize, typed: &str| ArmId::plain(names[arm]).answers_to(typed);
        let is_known = |typed: &str| (0..names.len()).any(|arm| is_called(arm, typed));
        if let Some(unknown) = chosen.iter().find(|typed| !is_known(typed)) {
            let remedy = if unknown.contains('=') {
                "choose values with -p".into()
            } else {
                suggest(unknown, names.iter().copied())
            };
            return Err(Error::Input(format!("unknown arm `{unknown}`; {remedy}")));
        }

        let is_searched = |&arm: &usize| match chosen {
            [] => !file.schema.arm[arm].approximate,
            _ => chosen.iter().any(|typed| is_called(arm, typed)),
        };
        let arms: Vec<usize> = (0..names.len()).filter(is_searched).collect();
        if arms.is_empty() {
            let problem = "every arm is approximate; name one with --arms to tune it";
            return Err(file.error(&file.schema.arm[0].name, problem));
        }
        Ok(arms)
    }
}

impl<'f> Space<'f> {
    pub fn case(&self) -> Case {
        case_of(self.case)
    }

    /// The candidate with this number in the grid.
    pub fn candidate(&self, number: usize) -> ArmVariant {
        let (subspace, levels) = self.grid.locate(number);
        self.bench.sweep.variant(&self.bench.file, self.arms[subspace], levels)
    }

    /// The number of a variant in the grid, if it is a candidate.
    pub fn find(&self, variant: &ArmVariant) -> Option<usize> {
        self.grid.find(self.subspace_index(variant.arm)?, &variant.levels)
    }

    /// The names of the searched arms that have no candidates in this case.
    pub fn arms_without_candidates(&self) -> impl Iterator<Item = String> {
        let empty = self
            .arms
            .iter()
            .zip(&self.grid.0)
            .filter(|(_, subspace)| subspace.codes.is_empty());
        empty.map(|(&arm, _)| self.bench.file.schema.arm[arm].name.to_string())
    }

    fn subspace_index(&self, arm: usize) -> Option<usize> {
        self.arms.iter().position(|&searched| searched == arm)
    }

    /// The candidates of one of the file's arms, if that arm is searched.
    fn subspace(&self, arm: usize) -> Option<&Subspace> {
        Some(&self.grid.0[self.subspace_index(arm)?])
    }

    /// The number of candidates that the variant's arm has.
    pub fn candidate_count(&self, variant: &ArmVariant) -> usize {
        self.subspace(variant.arm).map_or(0, |subspace| subspace.codes.len())
    }

    /// The number of values of each parameter that tunes the variant's arm.
    pub fn level_counts(&self, variant: &ArmVariant) -> Vec<u32> {
        let Some(subspace) = self.subspace(variant.arm) else { return Vec::new() };
        subspace.axes.iter().map(|&(_, length)| length).collect()
    }

    /// Whether `where` allows a variant in this case, whether or not its arm is searched.
    pub fn allows(&self, variant: &ArmVariant) -> bool {
        let params = self.bench.sweep.resolve_params(&self.bench.file, self.case, Some(variant));
        !matches!(params, Ok(None))
    }

    /// The variants that may serve as the reference, in order of preference. There are none if no output needs a
    /// reference and the file names none.
    ///
    /// The baseline is what the user runs today, so it is trusted first if it is of the reference arm. Up to `most`
    /// of that arm's variants follow.
    pub fn references(&self, baseline: Option<&ArmVariant>, most: usize) -> Result<Vec<ArmVariant>> {
        let BenchFile { file, sweep, .. } = self.bench;
        let has_candidates = |arm| self.subspace(arm).is_some_and(|subspace| !subspace.codes.is_empty());
        let Some(ReferenceChoice { arm, variant }) = self.bench.choose_reference(has_candidates)? else {
            return Ok(Vec::new());
        };
        if let Some(named) = variant {
            return Ok(if self.allows(&named) { vec![named] } else { Vec::new() });
        }

        let subspace = match self.subspace(arm) {
            Some(searched) => searched,
            None => &sweep.first_allowed(arm, self.case, most),
        };
        let baseline = baseline.filter(|baseline| baseline.arm == arm);
        let mut references = Vec::new();
        if let Some(baseline) = baseline {
            references.push(baseline.clone());
        }
        for &code in subspace.codes.iter().take(most) {
            let variant = sweep.variant(file, arm, subspace.levels(code));
            if Some(&variant) != baseline {
                references.push(variant);
            }
        }
        Ok(references)
    }

    /// The arguments of `bench` or `verify` that run one variant in this case, against the given reference or else
    /// the one that the file names.
    pub fn arguments(&self, variant: &ArmVariant, reference: Option<&ArmVariant>) -> Vec<String> {
        let BenchFile { file, sweep, .. } = self.bench;
        let named_reference = match self.bench.named_reference() {
            Ok(Some(choice)) => choice.variant,
            _ => None,
        };
        let reference = reference.or(named_reference.as_ref());

        let mut settings = Vec::new();
        for (name, value) in self.case {
            if sweep.is_labelled(name) {
                settings.push(format!("{name}={}", value_argument(value)));
            }
        }
        let variants = match reference {
            Some(reference) => vec![reference, variant],
            None => vec![variant],
        };
        settings.extend(sweep.param_settings(&variants));

        // If the reference needs another value of a parameter, both values are listed. The arm's name alone would
        // then choose several variants.
        let differs =
            |(name, value): (&String, &toml::Value)| variant.params.get(name).is_some_and(|own| own != value);
        let is_name_ambiguous = reference.is_some_and(|reference| reference.params.iter().any(differs));
        let arm = if is_name_ambiguous { &variant.id.arm } else { &variant.id.name };

        let mut arguments = vec![crate::paths::as_argument(&file.path), "--arms".into(), arm.clone()];
        for setting in settings {
            arguments.extend(["-p".into(), setting]);
        }
        arguments
    }

    /// Builds the case's inputs and outputs.
    pub fn prepare(&self, seed: Option<u64>, limits: &'f Limits) -> Result<PreparedCase<'f>> {
        PreparedCase::new(self.bench, self.case, seed, limits)
    }
}
