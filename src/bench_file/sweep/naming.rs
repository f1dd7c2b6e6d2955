//! One combination of an arm, by its name and as the arguments that choose it.

use indexmap::IndexSet;

use super::parameters::{ParameterRole, SweepAxis};
use super::{ArmVariant, PLAN_LIMIT, Sweep, walk};
use crate::bench_file::schema::BenchToml;
use crate::plan::ArmId;
use crate::suggestion::suggest;
use crate::toml_file::formula::{argument, spell, to_json};

/// What may stand between settings: as in an arm's name, or as people type a list.
const SEPARATORS: [char; 3] = [':', ',', ' '];

impl Sweep {
    /// `levels` has the place of a value for each axis that tunes the arm.
    pub fn tuned(&self, file: &BenchToml, arm: usize, levels: Vec<u32>) -> ArmVariant {
        let axes = self.tuning(arm);
        let point = walk::point(&axes, &levels);
        let mut id = ArmId::plain(file.schema.arm[arm].name.get_ref());
        for axis in axes.iter().filter(|axis| axis.labelled) {
            let name = axis.name.get_ref();
            id.arm += &format!(":{name}={}", spell(&point[name]));
            id.params = id.params.with(name, to_json(&point[name]));
        }
        ArmVariant { id, arm, levels, point }
    }

    /// The combination that a record means, if the file still has its arm and its values. A parameter that has one
    /// value may be missing from the record.
    pub fn recorded(&self, file: &BenchToml, id: &ArmId) -> Option<ArmVariant> {
        let arm = file
            .schema
            .arm
            .iter()
            .position(|arm| arm.name.get_ref().eq_ignore_ascii_case(&id.name))?;
        let axes = self.tuning(arm);
        if id
            .params
            .iter()
            .any(|(name, _)| axes.iter().all(|axis| axis.name.get_ref() != name))
        {
            return None;
        }
        let level = |axis: &&SweepAxis| match id.params.get(axis.name.get_ref()) {
            None => (axis.values.len() == 1).then_some(0),
            Some(recorded) => {
                // A result of format 1 has only the spelling of a value.
                let spelling = id.params.spelt(axis.name.get_ref());
                let is_it = |value| to_json(value) == *recorded || Some(spell(value)) == spelling;
                axis.values.iter().position(is_it).map(|level| level as u32)
            }
        };
        Some(self.tuned(file, arm, axes.iter().map(level).collect::<Option<_>>()?))
    }

    /// The combination that a user chooses by typing `tiled tile=16`, or else what is wrong with that. The arm may be
    /// left out if only one has those parameters, and so may a parameter that has one value.
    pub fn typed(&self, file: &BenchToml, text: &str) -> Result<ArmVariant, String> {
        let arms: Vec<_> = file.schema.arm.iter().map(|arm| arm.name.get_ref().as_str()).collect();
        let text = text.trim();
        let after = |arm: usize| {
            let (head, rest) = text.split_at_checked(arms[arm].len())?;
            (head.eq_ignore_ascii_case(arms[arm]) && is_boundary(rest)).then_some((arm, rest))
        };
        if let Some((arm, rest)) = (0..arms.len()).filter_map(after).min_by_key(|(_, rest)| rest.len()) {
            return Ok(self.tuned(file, arm, self.levels(arm, rest)?));
        }
        let head = text.split(SEPARATORS).next().unwrap_or_default();
        if !head.contains('=') && !head.starts_with('-') {
            return Err(format!("`{head}` is no arm; {}", suggest(head, arms)));
        }
        let swept = (0..arms.len()).filter(|&arm| !self.tuning(arm).is_empty());
        let (fitting, unfit): (Vec<_>, Vec<_>) = swept
            .map(|arm| Ok(self.tuned(file, arm, self.levels(arm, text)?)))
            .partition(Result::is_ok);
        if let [Ok(first), _, ..] = &fitting[..] {
            return Err(format!("several arms have those parameters; name one, as in {}", first.id.arm));
        }
        fitting
            .into_iter()
            .chain(unfit)
            .next()
            .unwrap_or_else(|| Err("no arm has parameters".into()))
    }

    fn levels(&self, arm: usize, mut settings: &str) -> Result<Vec<u32>, String> {
        let axes = self.tuning(arm);
        let mut levels: Vec<_> = axes.iter().map(|axis| (axis.values.len() == 1).then_some(0)).collect();
        while let Some((before, rest)) = settings.split_once('=') {
            // Whatever comes before the name may be a `-p`.
            let name = before.trim_end().rsplit(SEPARATORS).next().unwrap_or_default();
            let Some(place) = axes.iter().position(|axis| axis.name.get_ref() == name) else {
                let known = suggest(name, axes.iter().map(|axis| axis.name.get_ref().as_str()));
                return Err(format!("`{name}` is no parameter of that arm; {known}"));
            };
            let rest = rest.trim_start();
            let values: Vec<_> = axes[place].values.iter().map(spell).collect();
            let fitting = (0..)
                .zip(&values)
                .filter_map(|(level, value)| Some((level, rest.strip_prefix(value)?)));
            let Some((level, after)) = fitting
                .filter(|(_, after)| is_boundary(after))
                .min_by_key(|(_, after)| after.len())
            else {
                let given = rest.split(SEPARATORS).next().unwrap_or_default();
                let values = values.join(",");
                return Err(format!(
                    "`{name}` has no value {given}; add it, as with -p {name}={values},{given}"
                ));
            };
            (levels[place], settings) = (Some(level), after);
        }
        let rest = settings.trim_matches(SEPARATORS);
        if !rest.is_empty() {
            return Err(format!("`{rest}` is no setting; write each as NAME=VALUE"));
        }
        let missing = axes.iter().zip(&levels).filter(|(_, level)| level.is_none());
        let missing = missing.map(|(axis, _)| axis.name.to_string()).collect::<Vec<_>>().join("`, `");
        levels
            .into_iter()
            .collect::<Option<_>>()
            .ok_or_else(|| format!("give it a value for `{missing}` too"))
    }

    /// The values of `--param` that leave only these combinations, with as few others as can be.
    pub fn settings(&self, arms: &[&ArmVariant]) -> Vec<String> {
        // `bench` lists every arm before it chooses, so in a vast sweep the others' parameters are held too.
        let is_vast = (0..self.usage.arms.len())
            .map(|arm| self.size(arm))
            .fold(0, usize::saturating_add)
            > PLAN_LIMIT;
        let setting = |axis: &SweepAxis| {
            let values = arms.iter().filter_map(|tuned| tuned.point.get(axis.name.get_ref()));
            let values: Vec<_> = IndexSet::<_>::from_iter(values.map(argument)).into_iter().collect();
            match axis.role(&self.usage) {
                ParameterRole::Cases => None,
                _ if !values.is_empty() => {
                    axis.labelled.then(|| format!("{}={}", axis.name, values.join(",")))
                }
                ParameterRole::Arms if is_vast && axis.labelled => {
                    Some(format!("{}={}", axis.name, argument(&axis.values[0])))
                }
                _ => axis.setting.clone(),
            }
        };
        self.parameters.axes.iter().filter_map(setting).collect()
    }
}

fn is_boundary(rest: &str) -> bool {
    rest.is_empty() || rest.starts_with(SEPARATORS)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(text: &str) -> Result<String, String> {
        let toml = r#"params = { tile = [1, 16], kind = ["a", "a b"], wg = [64], shape = [{ m = 8, k = 4 }, { m = 2, k = 1 }] }
            buffers.out = { type = "u32", count = 1, output = true }
            arm = [
                { name = "tiled", pass = [{ shader = "a", defines = { T = "tile", K = "kind", W = "wg" } }] },
                { name = "tiled twice", pass = [{ shader = "a" }] },
                { name = "one", pass = [{ shader = "a", defines = { M = "shape.m" } }] },
                { name = "other", pass = [{ shader = "b", defines = { M = "shape.m" } }] },
            ]"#;
        let file = BenchToml::parse("f.toml".as_ref(), toml.into()).unwrap();
        Sweep::new(&file, &[]).unwrap().typed(&file, text).map(|tuned| tuned.id.arm)
    }

    #[test]
    fn a_combination_is_named_as_results_or_people_write_it() {
        let whole = "tiled:tile=16:kind=a b:wg=64";
        for text in [whole, "kind=a b,tile=16", " Tiled tile = 16, kind=a b ", "-p tile=16 -p kind=a b"] {
            assert_eq!(named(text).as_deref(), Ok(whole), "{text}");
        }
        assert_eq!(named("tiled twice").as_deref(), Ok("tiled twice"));
        assert_eq!(named("other:shape=2x1").as_deref(), Ok("other:shape=2x1"));
    }

    #[test]
    fn a_name_that_is_not_one_combination_says_why() {
        for (text, problem) in [
            ("tiles", "did you mean `tiled`?"),
            ("tiled", "a value for `tile`, `kind` too"),
            ("tile=16", "a value for `kind` too"),
            ("tiled:tile=160", "add it, as with -p tile=1,16,160"),
            ("tiled:tyle=1", "did you mean `tile`?"),
            ("tiled:kind=a:tile=1,16", "`16` is no setting"),
            ("shape=8x4", "name one, as in one:shape=8x4"),
        ] {
            assert!(named(text).unwrap_err().contains(problem), "{text}: {:?}", named(text));
        }
    }
}
