//! Parameters as axes. One that changes the job gives cases; one that only tunes an arm gives more
//! arms, which are then interleaved and ranked within each case.

mod mentions;
mod naming;
mod parameters;
mod usage;
mod walk;

use self::parameters::{ParameterRole, Parameters, SweepAxis, WhereCondition};
use self::usage::ParameterUsage;
use self::walk::{CombinationWalk, constants, has_all};
use super::schema::{BenchScope, BenchToml};
use crate::plan::ArmId;
use crate::search::Subspace;
use crate::toml_file::formula::ParameterValues;
use crate::{Error, Result};

/// The most arms times cases, where all of them are to run.
const PLAN_LIMIT: usize = 10_000;
/// And the most combinations that are then held against the conditions.
const SPACE_LIMIT: usize = 2_000_000;

/// One arm of the file, with a value for each parameter that tunes it.
#[derive(Clone, Debug, PartialEq)]
pub struct ArmVariant {
    pub id: ArmId,
    /// An index into the file's arms.
    pub arm: usize,
    /// The place of each value in its list.
    pub levels: Vec<u32>,
    pub point: ParameterValues,
}

pub struct Sweep {
    /// Only their own axes. [`Sweep::point`] adds the rest.
    pub cases: Vec<ParameterValues>,
    /// The overrides that must be repeated to get the same arms again.
    pub tuning_overrides: Vec<String>,
    pub unused: Vec<String>,
    parameters: Parameters,
    usage: ParameterUsage,
}

impl Sweep {
    pub fn new(file: &BenchToml, overrides: &[String]) -> Result<Self> {
        let parameters = Parameters::new(file, overrides)?;
        let usage = ParameterUsage::of(file, &parameters);
        let role = |axis: &SweepAxis| axis.role(&usage);
        let with_role = |wanted| parameters.axes.iter().filter(move |axis| role(axis) == wanted);
        if let Some(SweepAxis { name, .. }) =
            with_role(ParameterRole::Arms).find(|axis| usage.job.contains(axis.name.get_ref()))
        {
            let problem = "changes an input, an output or the declared work, which arms share; use `cases`";
            return Err(file.error(name, format!("parameter `{name}` {problem}")));
        }
        let axes: Vec<_> = with_role(ParameterRole::Cases).collect();
        check_size(file, [walk::size(&axes)], SPACE_LIMIT, "")?;
        let part =
            CombinationWalk::new(&parameters, &axes, None, &ParameterValues::new()).first(PLAN_LIMIT + 1);
        if part.codes.len() > PLAN_LIMIT {
            return Err(too_large(file, &format!("{PLAN_LIMIT} cases"), ""));
        }
        let cases = part.codes.iter().map(|&code| walk::point(&axes, &part.levels(code))).collect();
        for condition in &parameters.conditions {
            let needed = parameters.sources(condition.names());
            let varying = || {
                parameters
                    .axes
                    .iter()
                    .filter(|axis| axis.values.len() > 1 && role(axis) != ParameterRole::Cases)
            };
            let varying: Vec<_> = varying()
                .map(|axis| axis.name.get_ref().clone())
                .filter(|name| needed.contains(name))
                .collect();
            let applies = |arm: usize| {
                condition.is_for(Some(arm)) && varying.iter().all(|name| usage.arms[arm].contains(name))
            };
            if !(0..usage.arms.len()).any(applies) {
                let problem = format!(
                    "no arm uses all of `{}`, so no combination has a value for each",
                    varying.join("`, `")
                );
                return Err(
                    file.error(&condition.place, format!("{problem}; use them in one arm, or remove it"))
                );
            }
        }
        let ruled = parameters.sources(parameters.conditions.iter().flat_map(|one| one.names()).collect());
        let unused = with_role(ParameterRole::Unused)
            .map(|axis| &axis.name)
            .chain(parameters.computed.iter().map(|(name, _)| name));
        let unused = unused
            .map(ToString::to_string)
            .filter(|name| usage.role(name) == ParameterRole::Unused && !ruled.contains(name))
            .collect();
        let tuning_overrides = parameters
            .axes
            .iter()
            .filter(|axis| role(axis) != ParameterRole::Cases)
            .filter_map(|axis| axis.setting.clone())
            .collect();
        Ok(Self { cases, tuning_overrides, unused, parameters, usage })
    }

    /// The axes that tune an arm of the file.
    fn tuning(&self, arm: usize) -> Vec<&SweepAxis> {
        let used = self
            .parameters
            .axes
            .iter()
            .filter(|axis| self.usage.arms[arm].contains(axis.name.get_ref()));
        used.filter(|axis| axis.role(&self.usage) == ParameterRole::Arms).collect()
    }

    /// How many combinations an arm has before any condition.
    pub fn size(&self, arm: usize) -> usize {
        walk::size(&self.tuning(arm))
    }

    /// The first `most` combinations of an arm that the conditions allow in that case.
    pub fn allowed(&self, arm: usize, case: &ParameterValues, most: usize) -> Subspace {
        CombinationWalk::new(&self.parameters, &self.tuning(arm), Some(arm), case).first(most)
    }

    /// All of them, unless `go_on` fails. That is asked now and then, with how many combinations have been passed.
    pub fn all_allowed(
        &self,
        arm: usize,
        case: &ParameterValues,
        go_on: &dyn Fn(usize) -> Result<()>,
    ) -> Result<Subspace> {
        CombinationWalk::new(&self.parameters, &self.tuning(arm), Some(arm), case).all(go_on)
    }

    /// Every combination of every arm, in the file's order.
    pub fn arms(&self, file: &BenchToml) -> Result<Vec<ArmVariant>> {
        let all = 0..file.schema.arm.len();
        let instead = ", or search it with `vkarms tune`";
        check_size(file, all.clone().map(|arm| self.size(arm)), SPACE_LIMIT, instead)?;
        let room = PLAN_LIMIT / self.cases.len().max(1);
        let mut arms = Vec::new();
        for arm in all {
            let part = self.allowed(arm, &ParameterValues::new(), room + 1);
            if arms.len() + part.codes.len() > room {
                return Err(too_large(file, &format!("{PLAN_LIMIT} arms times cases"), instead));
            }
            arms.extend(part.codes.iter().map(|&code| self.tuned(file, arm, part.levels(code))));
        }
        Ok(arms)
    }

    /// Whether the file lists values for it, or the command line has given it some.
    pub fn is_labelled(&self, name: &str) -> bool {
        self.parameters
            .axes
            .iter()
            .any(|axis| axis.labelled && axis.name.get_ref() == name)
    }

    /// Every parameter that a case has, or one arm in it. `None` if a condition rules that out.
    pub fn point(
        &self,
        file: &BenchToml,
        case: &ParameterValues,
        tuned: Option<&ArmVariant>,
    ) -> Result<Option<ParameterValues>> {
        let mut point = constants(&self.parameters);
        let mut failures = Vec::new();
        point.extend(
            case.clone()
                .into_iter()
                .chain(tuned.into_iter().flat_map(|tuned| tuned.point.clone())),
        );
        let used = tuned.map_or(&self.usage.job, |tuned| &self.usage.arms[tuned.arm]);
        for (name, formula) in self.parameters.computed.iter() {
            match has_all(&point, formula).then(|| formula.evaluate(&point)) {
                Some(Ok(answer)) => _ = point.insert(name.get_ref().clone(), answer.into()),
                Some(Err(problem)) if used.contains(name.get_ref()) => {
                    failures.push(BenchScope { file, point: &point }.unfit(name, problem));
                }
                _ => {}
            }
        }
        let conditions = self
            .parameters
            .conditions
            .iter()
            .filter(|one| one.is_for(tuned.map(|tuned| tuned.arm)));
        for WhereCondition { place, formula, .. } in conditions.filter(|one| has_all(&point, &one.formula)) {
            match formula.number(&point) {
                Ok(number) if number.real() == 0.0 => return Ok(None),
                Ok(_) => {}
                Err(problem) => failures.push(BenchScope { file, point: &point }.unfit(place, problem)),
            }
        }
        failures.into_iter().next().map_or(Ok(Some(point)), Err)
    }
}

/// Refuses grids of these sizes if together they pass the limit. `instead` is a further remedy.
pub fn check_size(
    file: &BenchToml,
    sizes: impl IntoIterator<Item = usize>,
    limit: usize,
    instead: &str,
) -> Result<()> {
    if sizes.into_iter().fold(0, usize::saturating_add) > limit {
        return Err(too_large(file, &format!("{limit} combinations before `where`"), instead));
    }
    Ok(())
}

fn too_large(file: &BenchToml, limit: &str, instead: &str) -> Error {
    let path = file.path.display();
    Error::Input(format!("{path}: the sweep has more than the limit of {limit}; list fewer values{instead}"))
}

impl SweepAxis {
    fn role(&self, usage: &ParameterUsage) -> ParameterRole {
        self.stated.unwrap_or_else(|| usage.role(self.name.get_ref()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
        Ok((sweep.cases.len(), sweep.arms(&file)?.into_iter().map(|arm| arm.id.arm).collect()))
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
