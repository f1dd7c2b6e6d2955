//! Expands a bench file's parameters into cases and variants.
//!
//! Each parameter with listed values is an *axis*, and a *level* is the index of one of its values. An axis that
//! changes the job, such as a buffer's size, gives *cases*. An axis that only tunes an arm, such as a tile size, gives
//! *variants* of that arm, which are interleaved and ranked as arms within each case.

mod mentions;
mod name_error;
mod naming;
mod overrides;
mod parameters;
mod usage;
mod values;
mod walk;

pub use self::name_error::VariantNameError;
use self::parameters::{ParameterRole, Parameters, SweepAxis};
use self::usage::ParameterUsage;
use self::walk::CombinationWalk;
use super::schema::BenchToml;
use crate::plan::ArmId;
use crate::search::Subspace;
use crate::toml_file::formula::{Formula, ParameterValues};
use crate::{Error, Result};

/// The most variants times cases, in a sweep that is run in full.
const PLAN_LIMIT: usize = 10_000;
/// The most combinations that such a sweep may have before the `where` conditions prune it.
const SPACE_LIMIT: usize = 2_000_000;

/// One arm of the file, with a value for each parameter that tunes it.
#[derive(Clone, Debug, PartialEq)]
pub struct ArmVariant {
    pub id: ArmId,
    /// An index into the file's arms.
    pub arm: usize,
    /// For each parameter that tunes the arm, the index of its value in its list.
    pub levels: Vec<u32>,
    /// The value of each parameter that tunes the arm.
    pub params: ParameterValues,
}

/// A bench file's parameters, sorted by their roles. The cases are listed at once, and the variants on demand.
pub struct Sweep {
    /// The values of the case axes in each case. [`Sweep::resolve_params`] adds the other parameters.
    pub cases: Vec<ParameterValues>,
    /// The `--param` settings that must be repeated to get the same variants again.
    pub tuning_overrides: Vec<String>,
    /// The names of the parameters that nothing uses.
    pub unused: Vec<String>,
    parameters: Parameters,
    usage: ParameterUsage,
}

impl Sweep {
    /// `overrides` are the values of `--param`, each as in `n=1024,4096`.
    pub fn new(file: &BenchToml, overrides: &[String]) -> Result<Self> {
        let parameters = Parameters::new(file, overrides)?;
        let usage = ParameterUsage::of(file, &parameters);

        for axis in &parameters.axes {
            if usage.role_of(axis) == ParameterRole::Arms && usage.job.contains(axis.name()) {
                let problem =
                    "changes an input, an output or the declared work, which arms share; use `cases`";
                return Err(file.error(&axis.key, format!("parameter `{}` {problem}", axis.name())));
            }
        }
        let cases = list_cases(file, &parameters, &usage)?;
        check_conditions_apply(file, &parameters, &usage)?;

        let unused = unused_names(&parameters, &usage);
        let tuning_axes = parameters
            .axes
            .iter()
            .filter(|axis| usage.role_of(axis) != ParameterRole::Cases);
        let tuning_overrides = tuning_axes.filter_map(|axis| axis.setting.clone()).collect();
        Ok(Self { cases, tuning_overrides, unused, parameters, usage })
    }

    /// The axes that tune an arm of the file.
    fn tuning_axes(&self, arm: usize) -> Vec<&SweepAxis> {
        let used = self
            .parameters
            .axes
            .iter()
            .filter(|axis| self.usage.arms[arm].contains(axis.name()));
        used.filter(|axis| self.usage.role_of(axis) == ParameterRole::Arms).collect()
    }

    /// The number of combinations of an arm's tuning axes, before any condition prunes them.
    pub fn combination_count(&self, arm: usize) -> usize {
        walk::combination_count(&self.tuning_axes(arm))
    }

    /// The first `most` variants of an arm that the conditions allow in a case.
    pub fn first_allowed(&self, arm: usize, case: &ParameterValues, most: usize) -> Subspace {
        CombinationWalk::new(&self.parameters, &self.tuning_axes(arm), Some(arm), case).first(most)
    }

    /// All the variants of an arm that the conditions allow in a case. `on_progress` is called regularly with the
    /// number of combinations passed so far, and can stop the walk with an error.
    pub fn all_allowed(
        &self,
        arm: usize,
        case: &ParameterValues,
        on_progress: &dyn Fn(usize) -> Result<()>,
    ) -> Result<Subspace> {
        CombinationWalk::new(&self.parameters, &self.tuning_axes(arm), Some(arm), case).all(on_progress)
    }

    /// Every variant of every arm, in the file's order. Conditions that depend on the case are not yet applied.
    pub fn all_variants(&self, file: &BenchToml) -> Result<Vec<ArmVariant>> {
        let arms = 0..file.schema.arm.len();
        let other_remedy = ", or search it with `vkarms tune`";
        check_size(file, arms.clone().map(|arm| self.combination_count(arm)), SPACE_LIMIT, other_remedy)?;

        let most_variants = PLAN_LIMIT / self.cases.len().max(1);
        let mut variants = Vec::new();
        for arm in arms {
            let allowed = self.first_allowed(arm, &ParameterValues::new(), most_variants + 1);
            if variants.len() + allowed.codes.len() > most_variants {
                return Err(too_large_error(file, &format!("{PLAN_LIMIT} arms times cases"), other_remedy));
            }
            variants.extend(allowed.codes.iter().map(|&code| self.variant(file, arm, allowed.levels(code))));
        }
        Ok(variants)
    }

    /// Whether a parameter has a list of values in the file, or was given values on the command line.
    pub fn is_labelled(&self, name: &str) -> bool {
        self.parameters.axes.iter().any(|axis| axis.is_labelled && axis.name() == name)
    }

    /// The value of every parameter, computed ones included, in a case or for one variant in that case. `None` if a
    /// `where` condition rules the combination out.
    pub fn resolve_params(
        &self,
        file: &BenchToml,
        case: &ParameterValues,
        variant: Option<&ArmVariant>,
    ) -> Result<Option<ParameterValues>> {
        let mut params = self.parameters.constants();
        params.extend(case.clone());
        let mut used = &self.usage.job;
        if let Some(variant) = variant {
            params.extend(variant.params.clone());
            used = &self.usage.arms[variant.arm];
        }

        // A failure is kept until the end, since it does not matter if a condition rules the combination out.
        let mut first_failure = None;
        for (name, formula) in &self.parameters.computed {
            if !has_all_inputs(&params, formula) {
                continue;
            }
            match formula.evaluate(&params) {
                Ok(value) => {
                    params.insert(name.get_ref().clone(), value.into());
                }
                Err(problem) if used.contains(name.get_ref()) => {
                    first_failure.get_or_insert_with(|| file.misfit(name, problem));
                }
                Err(_) => {}
            }
        }

        let arm = variant.map(|variant| variant.arm);
        for condition in &self.parameters.conditions {
            if !condition.applies_to(arm) || !has_all_inputs(&params, &condition.formula) {
                continue;
            }
            match condition.formula.number(&params) {
                Ok(number) if number.real() == 0.0 => return Ok(None),
                Ok(_) => {}
                Err(problem) => {
                    first_failure.get_or_insert_with(|| file.misfit(&condition.place, problem));
                }
            }
        }

        match first_failure {
            Some(failure) => Err(failure),
            None => Ok(Some(params)),
        }
    }
}

fn has_all_inputs(params: &ParameterValues, formula: &Formula) -> bool {
    formula.names().all(|name| params.contains_key(name))
}

/// The combinations of the case axes that the conditions allow.
fn list_cases(
    file: &BenchToml,
    parameters: &Parameters,
    usage: &ParameterUsage,
) -> Result<Vec<ParameterValues>> {
    let axes: Vec<_> = parameters
        .axes
        .iter()
        .filter(|axis| usage.role_of(axis) == ParameterRole::Cases)
        .collect();
    check_size(file, [walk::combination_count(&axes)], SPACE_LIMIT, "")?;

    let allowed =
        CombinationWalk::new(parameters, &axes, None, &ParameterValues::new()).first(PLAN_LIMIT + 1);
    if allowed.codes.len() > PLAN_LIMIT {
        return Err(too_large_error(file, &format!("{PLAN_LIMIT} cases"), ""));
    }
    Ok(allowed
        .codes
        .iter()
        .map(|&code| walk::values_at(&axes, &allowed.levels(code)))
        .collect())
}

/// Refuses a condition that could never be evaluated, because no one arm uses all the swept parameters in it.
fn check_conditions_apply(file: &BenchToml, parameters: &Parameters, usage: &ParameterUsage) -> Result<()> {
    for condition in &parameters.conditions {
        let inputs = parameters.with_dependencies(condition.names());
        let swept: Vec<&str> = parameters
            .axes
            .iter()
            .filter(|axis| axis.values.len() > 1 && usage.role_of(axis) != ParameterRole::Cases)
            .map(SweepAxis::name)
            .filter(|name| inputs.contains(*name))
            .collect();

        let uses_all = |arm: usize| swept.iter().all(|name| usage.arms[arm].contains(*name));
        if !(0..usage.arms.len()).any(|arm| condition.applies_to(Some(arm)) && uses_all(arm)) {
            let names = swept.join("`, `");
            let problem = format!("no arm uses all of `{names}`, so no combination has a value for each");
            return Err(file.error(&condition.place, format!("{problem}; use them in one arm, or remove it")));
        }
    }
    Ok(())
}

/// The parameters that neither a key nor a condition uses.
fn unused_names(parameters: &Parameters, usage: &ParameterUsage) -> Vec<String> {
    let condition_names = parameters.conditions.iter().flat_map(|condition| condition.names()).collect();
    let used_by_conditions = parameters.with_dependencies(condition_names);

    let axes = parameters
        .axes
        .iter()
        .filter(|axis| axis.stated_role.is_none())
        .map(SweepAxis::name);
    let computed = parameters.computed.iter().map(|(name, _)| name.get_ref().as_str());
    axes.chain(computed)
        .filter(|name| {
            usage.inferred_role(name) == ParameterRole::Unused && !used_by_conditions.contains(*name)
        })
        .map(String::from)
        .collect()
}

/// Refuses grids whose sizes add up to more than `limit`. `other_remedy` is appended to the message.
pub fn check_size(
    file: &BenchToml,
    sizes: impl IntoIterator<Item = usize>,
    limit: usize,
    other_remedy: &str,
) -> Result<()> {
    if sizes.into_iter().fold(0, usize::saturating_add) > limit {
        return Err(too_large_error(file, &format!("{limit} combinations before `where`"), other_remedy));
    }
    Ok(())
}

fn too_large_error(file: &BenchToml, limit: &str, other_remedy: &str) -> Error {
    let path = file.path.display();
    Error::Input(format!(
        "{path}: the sweep has more than the limit of {limit}; list fewer values{other_remedy}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The number of cases and the names of the variants, in a file with these parameters.
    fn sweep(params: &str, overrides: &[&str]) -> Result<(usize, Vec<String>)> {
        let text = format!(
            r#"params = {{ {params} }}
            buffers.out = {{ type = "u32", count = "n", output = true }}
            buffers.partial = {{ type = "u32", count = "n / wg" }}
            arm = [
                {{ name = "plain", pass = [{{ shader = "a", bind = ["out"], push = {{ r = "radius" }} }}] }},
                {{ name = "tiled", pass = [{{ shader = "b", defines = {{ T = "tile" }}, bind = ["partial"] }}] }},
            ]"#
        );
        let overrides: Vec<_> = overrides.iter().map(ToString::to_string).collect();
        let file = BenchToml::parse("f.toml".as_ref(), text)?;
        let sweep = Sweep::new(&file, &overrides)?;
        Ok((sweep.cases.len(), sweep.all_variants(&file)?.into_iter().map(|arm| arm.id.arm).collect()))
    }

    #[test]
    fn sizes_and_arguments_give_cases_and_tuning_gives_arms() {
        let (cases, arms) = sweep("n = [1, 2, 3], radius = [1, 2], tile = [8, 16], wg = 64", &[]).unwrap();
        assert_eq!((cases, arms.join(" ").as_str()), (6, "plain tiled:tile=8 tiled:tile=16"));
    }

    #[test]
    fn the_file_and_the_command_line_can_say_otherwise() {
        let params = "n = 1, radius = { arms = [1, 2] }, tile = { cases = [8, 16] }, wg = 64";
        let (cases, arms) = sweep(params, &["wg=32", "n=1,2"]).unwrap();
        assert_eq!((cases, arms.join(" ").as_str()), (4, "plain:radius=1 plain:radius=2 tiled:wg=32"));
    }

    #[test]
    fn a_computed_parameter_passes_its_role_to_its_sources() {
        let (cases, arms) = sweep(
            "tile = 'min(a, b) * 2', a = [1, 2], b = 4, n = 'side * side', side = [2, 3], radius = 1, wg = 1",
            &[],
        )
        .unwrap();
        assert_eq!((cases, arms.join(" ").as_str()), (2, "plain tiled:a=1 tiled:a=2"));
        let circle = sweep("n = 'wg + 1', wg = 'n + 1'", &[]).unwrap_err().to_string();
        assert!(circle.contains("`n`, `wg` wait on one another"), "{circle}");
    }

    #[test]
    fn a_word_that_is_spelt_out_is_no_other_parameter() {
        let arms = |params| sweep(params, &[]).unwrap().1.join(" ");
        assert_eq!(arms("n = 1, a = [1, 2], tile = 'a', wg = 1"), "plain tiled");
        assert_eq!(arms("n = 1, a = [1, 2], tile = 1, wg = 'a'"), "plain tiled:a=1 tiled:a=2");
    }

    #[test]
    fn conditions_prune_before_the_limit_counts() {
        let list = format!("{:?}", (1..=200).collect::<Vec<_>>());
        let params = format!(
            "n = [1, 2, 3], tile = {list}, wg = {list}, most = 3, where = ['tile == 50 * wg', 'wg < most', 'n != 2']"
        );
        let (cases, arms) = sweep(&params, &[]).unwrap();
        assert_eq!((cases, arms.join(" ").as_str()), (2, "plain tiled:tile=50:wg=1 tiled:tile=100:wg=2"));
    }

    #[test]
    fn tables_are_named_by_their_values_and_chosen_by_name() {
        let params = "n = 1, shape = [{ m = 8, k = 4 }, { m = 2, k = 1 }], tile = 'shape.m', wg = 'shape.k'";
        let arms = |overrides| sweep(params, overrides).unwrap().1.join(" ");
        assert_eq!(arms(&[]), "plain tiled:shape=8x4 tiled:shape=2x1");
        assert_eq!(arms(&["shape=2x1"]), "plain tiled:shape=2x1");
        assert_eq!(arms(&["shape={m=3,k=5},{m=1,k=1}"]), "plain tiled:shape=3x5 tiled:shape=1x1");
    }

    #[test]
    fn an_enormous_sweep_is_refused() {
        let list = format!("{:?}", (1..=1000).collect::<Vec<_>>());
        let error = sweep(&format!("n = {list}, tile = {list}, wg = {list}"), &[]).unwrap_err();
        assert!(error.to_string().contains("limit of 10000"));
    }
}
