//! The names of variants: makes them, finds a variant by a recorded or typed name, and gives the `--param` settings
//! that choose a variant.

use indexmap::IndexSet;

use super::name_error::VariantNameError;
use super::parameters::{ParameterRole, SweepAxis};
use super::{ArmVariant, PLAN_LIMIT, Sweep, walk};
use crate::bench_file::schema::BenchToml;
use crate::plan::ArmId;
use crate::toml_file::formula::{to_json, value_argument, value_label};

/// What may separate settings: `:` as in a variant's name, and `,` or a space as people type a list.
const SEPARATORS: [char; 3] = [':', ',', ' '];

impl Sweep {
    /// The variant of an arm that has these levels, one for each of the arm's tuning axes.
    pub fn variant(&self, file: &BenchToml, arm: usize, levels: Vec<u32>) -> ArmVariant {
        let axes = self.tuning_axes(arm);
        let params = walk::values_at(&axes, &levels);
        let mut id = ArmId::plain(file.schema.arm[arm].name.get_ref());
        for axis in axes.iter().filter(|axis| axis.is_labelled) {
            let name = axis.name();
            id.arm += &format!(":{name}={}", value_label(&params[name]));
            id.params = id.params.with(name, to_json(&params[name]));
        }
        ArmVariant { id, arm, levels, params }
    }

    /// The variant that an id from saved results refers to, if the file still has its arm and its values. The id
    /// may leave out a parameter that has only one value.
    pub fn find_recorded(&self, file: &BenchToml, id: &ArmId) -> Option<ArmVariant> {
        let arm = file
            .schema
            .arm
            .iter()
            .position(|arm| arm.name.get_ref().eq_ignore_ascii_case(&id.name))?;
        let axes = self.tuning_axes(arm);
        if !id.params.iter().all(|(name, _)| axes.iter().any(|axis| axis.name() == name)) {
            return None;
        }

        let mut levels = Vec::new();
        for axis in axes {
            let level = if let Some(recorded) = id.params.get(axis.name()) {
                // Results of format 1 have only the text of a value.
                let label = id.params.display_value(axis.name());
                let is_recorded = |value| to_json(value) == *recorded || Some(value_label(value)) == label;
                axis.values.iter().position(is_recorded)? as u32
            } else {
                axis.only_level()?
            };
            levels.push(level);
        }
        Some(self.variant(file, arm, levels))
    }

    /// The variant that a user chooses by typing text such as `tiled tile=16`. The text may leave out the arm if only
    /// one arm has those parameters, and any parameter that has only one value.
    pub fn parse_variant(&self, file: &BenchToml, text: &str) -> Result<ArmVariant, VariantNameError> {
        let arm_names = file.arm_names();
        let text = text.trim();

        // Names may contain spaces, so take the longest name that the text starts with.
        let strip_name = |(arm, name): (usize, &&str)| {
            let (head, settings) = text.split_at_checked(name.len())?;
            (head.eq_ignore_ascii_case(name) && is_at_boundary(settings)).then_some((arm, settings))
        };
        let named_arms = arm_names.iter().enumerate().filter_map(strip_name);
        if let Some((arm, settings)) = named_arms.min_by_key(|(_, settings)| settings.len()) {
            return Ok(self.variant(file, arm, self.parse_levels(arm, settings)?));
        }

        let first_word = text.split(SEPARATORS).next().unwrap_or_default();
        if !first_word.contains('=') && !first_word.starts_with('-') {
            let known = arm_names.into_iter().map(String::from).collect();
            return Err(VariantNameError::UnknownArm { name: first_word.into(), known });
        }
        self.parse_variant_without_arm(file, text)
    }

    /// The variant of the only arm that these settings fit. If they fit none, the error is the first swept arm's.
    fn parse_variant_without_arm(
        &self,
        file: &BenchToml,
        settings: &str,
    ) -> Result<ArmVariant, VariantNameError> {
        let mut found: Option<ArmVariant> = None;
        let mut first_error = None;
        for arm in (0..file.schema.arm.len()).filter(|&arm| !self.tuning_axes(arm).is_empty()) {
            match self.parse_levels(arm, settings) {
                Ok(levels) => {
                    if let Some(first) = found {
                        return Err(VariantNameError::AmbiguousArm { example: first.id.arm });
                    }
                    found = Some(self.variant(file, arm, levels));
                }
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        found.ok_or(first_error.unwrap_or(VariantNameError::NoParameters))
    }

    /// Parses settings such as `tile=16, kind=f16` into a level for each of an arm's tuning axes.
    fn parse_levels(&self, arm: usize, mut settings: &str) -> Result<Vec<u32>, VariantNameError> {
        let axes = self.tuning_axes(arm);
        let mut levels: Vec<Option<u32>> = axes.iter().map(|axis| axis.only_level()).collect();
        while let Some((before, after)) = settings.split_once('=') {
            // Only the last word is the name, since a `-p` may come before it.
            let name = before.trim_end().rsplit(SEPARATORS).next().unwrap_or_default();
            let Some(index) = axes.iter().position(|axis| axis.name() == name) else {
                let known = axes.iter().map(|axis| axis.name().into()).collect();
                return Err(VariantNameError::UnknownParameter { name: name.into(), known });
            };
            let (level, rest) = parse_level(axes[index], after.trim_start())?;
            levels[index] = Some(level);
            settings = rest;
        }

        let leftover = settings.trim_matches(SEPARATORS);
        if !leftover.is_empty() {
            return Err(VariantNameError::NotASetting { text: leftover.into() });
        }
        let unset = axes.iter().zip(&levels).filter(|(_, level)| level.is_none());
        let names: Vec<String> = unset.map(|(axis, _)| axis.name().into()).collect();
        if !names.is_empty() {
            return Err(VariantNameError::MissingValues { names });
        }
        Ok(levels.into_iter().flatten().collect())
    }

    /// The values of `--param` that narrow the sweep to these variants, with as few others as possible.
    pub fn param_settings(&self, variants: &[&ArmVariant]) -> Vec<String> {
        // `bench` lists every variant before it chooses. So if that would pass the limit, the parameters of the other
        // arms are pinned too.
        let counts = (0..self.usage.arms.len()).map(|arm| self.combination_count(arm));
        let is_too_large = counts.fold(0, usize::saturating_add) > PLAN_LIMIT;

        let mut settings = Vec::new();
        for axis in &self.parameters.axes {
            let name = axis.name();
            let role = self.usage.role_of(axis);
            if role == ParameterRole::Cases {
                continue;
            }
            let values = variants.iter().filter_map(|variant| variant.params.get(name));
            let distinct: IndexSet<String> = values.map(value_argument).collect();
            let arguments: Vec<String> = distinct.into_iter().collect();
            if !arguments.is_empty() {
                if axis.is_labelled {
                    settings.push(format!("{name}={}", arguments.join(",")));
                }
            } else if role == ParameterRole::Arms && is_too_large && axis.is_labelled {
                settings.push(format!("{name}={}", value_argument(&axis.values[0])));
            } else if let Some(setting) = &axis.setting {
                settings.push(setting.clone());
            }
        }
        settings
    }
}

/// The level of the longest value of the axis that `text` starts with, and the text after that value.
fn parse_level<'t>(axis: &SweepAxis, text: &'t str) -> Result<(u32, &'t str), VariantNameError> {
    let labels: Vec<String> = axis.values.iter().map(value_label).collect();
    let prefixes = (0..)
        .zip(&labels)
        .filter_map(|(level, label)| Some((level, text.strip_prefix(label)?)));
    let longest = prefixes
        .filter(|(_, rest)| is_at_boundary(rest))
        .min_by_key(|(_, rest)| rest.len());
    longest.ok_or_else(|| {
        let given = text.split(SEPARATORS).next().unwrap_or_default();
        VariantNameError::UnknownValue { name: axis.name().into(), given: given.into(), known: labels }
    })
}

/// Whether a name or value may end where the text `rest` starts.
fn is_at_boundary(rest: &str) -> bool {
    rest.is_empty() || rest.starts_with(SEPARATORS)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(text: &str) -> Result<String, VariantNameError> {
        let toml = r#"params = { tile = [1, 16], kind = ["a", "a b"], wg = [64], shape = [{ m = 8, k = 4 }, { m = 2, k = 1 }] }
            buffers.out = { type = "u32", count = 1, output = true }
            arm = [
                { name = "tiled", pass = [{ shader = "a", defines = { T = "tile", K = "kind", W = "wg" } }] },
                { name = "tiled twice", pass = [{ shader = "a" }] },
                { name = "one", pass = [{ shader = "a", defines = { M = "shape.m" } }] },
                { name = "other", pass = [{ shader = "b", defines = { M = "shape.m" } }] },
            ]"#;
        let file = BenchToml::parse("f.toml".as_ref(), toml.into()).unwrap();
        Sweep::new(&file, &[])
            .unwrap()
            .parse_variant(&file, text)
            .map(|variant| variant.id.arm)
    }

    #[test]
    fn a_combination_is_named_as_results_or_people_write_it() {
        let whole = "tiled:tile=16:kind=a b:wg=64";
        for text in [whole, "kind=a b,tile=16", " Tiled tile = 16, kind=a b ", "-p tile=16 -p kind=a b"] {
            assert_eq!(named(text).unwrap(), whole, "{text}");
        }
        assert_eq!(named("tiled twice").unwrap(), "tiled twice");
        assert_eq!(named("other:shape=2x1").unwrap(), "other:shape=2x1");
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
            assert!(named(text).unwrap_err().to_string().contains(problem), "{text}: {:?}", named(text));
        }
    }
}
