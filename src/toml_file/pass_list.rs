//! A TOML file that lists dispatches over a suite's buffers, sized by the suite's case.

use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;

use super::file::firm;
use super::file::{NamedEntries, SpannedName, SpannedValue, TomlFile};
use super::formula::ParameterValues;
use super::scope::ParameterScope;
use super::shader_keys::{Dialect, shader_table};
use crate::Result;
use crate::plan::{Access, Draft, KernelSource, ResourceId, Stage};
use crate::suggestion::suggest;

/// As in a bench file.
const MOST_PASSES: usize = 4096;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PassListSchema<O> {
    #[serde(default)]
    output: O,
    #[serde(default)]
    params: NamedEntries<SpannedValue>,
    #[serde(default)]
    scratch: NamedEntries<SpannedValue>,
    #[serde(default)]
    zeroed: NamedEntries<SpannedValue>,
    pass: Spanned<Vec<Listed>>,
}

shader_table! {
    Listed {
        shader: SpannedValue,
        bind: Vec<SpannedName>,
        groups: Option<SpannedValue>,
        threads: Option<SpannedValue>,
        indirect: Option<SpannedName>,
        indirect_offset: Option<SpannedValue>,
    }
}

/// `O` is the table `[output]`, in which the file says what it promises.
pub struct PassList<O>(TomlFile<PassListSchema<O>>);

/// What a suite gives the passes in one case.
pub struct SuiteInputs<'a> {
    pub params: &'a [(&'a str, u32)],
    pub buffers: IndexMap<&'a str, (ResourceId, Access)>,
    /// Each is defined as 1 in every shader.
    pub defines: &'a [&'a str],
}

impl<O: Default + DeserializeOwned> PassList<O> {
    pub fn parse(path: &Path, text: String) -> Result<Self> {
        let file = TomlFile::<PassListSchema<O>>::parse(path, text)?;
        if !(1..=MOST_PASSES).contains(&file.schema.pass.get_ref().len()) {
            return Err(file.error(&file.schema.pass, format!("give 1 to {MOST_PASSES} passes")));
        }
        Ok(Self(file))
    }

    pub fn output(&self) -> &O {
        &self.0.schema.output
    }

    /// Adds its scratch buffers and its passes to a plan.
    pub fn add_to<'a>(&'a self, plan: &mut Draft, mut given: SuiteInputs<'a>) -> Result<()> {
        let file = &self.0;
        let point = self.point(given.params).map_err(firm)?;
        let scope = ParameterScope { file, point: &point };
        for (table, is_zeroed) in [(&file.schema.scratch, false), (&file.schema.zeroed, true)] {
            for (name, bytes) in table {
                let text = name.get_ref().as_str();
                let bytes = scope.whole(bytes, 0).map_err(firm)?;
                let id =
                    if is_zeroed { plan.zeroed::<u8>(text, bytes) } else { plan.scratch::<u8>(text, bytes) };
                if given.buffers.insert(text, (id, Access::Write)).is_some() {
                    return Err(
                        file.error(name, format!("there is a buffer `{text}` already; choose another name"))
                    );
                }
            }
        }
        file.schema
            .pass
            .get_ref()
            .iter()
            .try_for_each(|pass| pass.add_to(plan, scope, &given))
            .map_err(firm)
    }

    /// The given parameters, and then the file's, each of which may use those before it.
    fn point(&self, given: &[(&str, u32)]) -> Result<ParameterValues> {
        let mut point: ParameterValues =
            given.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        for (name, value) in &self.0.schema.params {
            let value = ParameterScope { file: &self.0, point: &point }.small(value, 0)?;
            if point.insert(name.get_ref().clone(), value.into()).is_some() {
                return Err(self.0.error(name, format!("the case sets `{name}`; choose another name")));
            }
        }
        Ok(point)
    }
}

impl Listed {
    fn add_to<S>(&self, plan: &mut Draft, scope: ParameterScope<S>, given: &SuiteInputs) -> Result<()> {
        let buffer = |name: &SpannedName| {
            let known = || suggest(name.get_ref(), given.buffers.keys().copied());
            let found = given.buffers.get(name.get_ref().as_str()).copied();
            found.ok_or_else(|| scope.error(name, format!("unknown buffer `{name}`; {}", known())))
        };
        let mut recipe =
            self.read(scope, &self.shader, Dialect::BenchFile, Some(Stage::Compute), &NamedEntries::new())?;
        if let KernelSource::File(source) = &mut recipe.kernel {
            source
                .defines
                .extend(given.defines.iter().map(|&name| (name.into(), "1".into())));
        }
        let mut pass = plan.pass_of(recipe);
        for name in &self.bind {
            let (id, access) = buffer(name)?;
            pass = pass.bind(name.get_ref(), id, access);
        }
        match (&self.groups, &self.threads, &self.indirect) {
            (Some(groups), None, None) => pass.groups(three_counts(scope, groups)?),
            (None, Some(threads), None) => pass.threads(three_counts(scope, threads)?),
            (None, None, Some(name)) => {
                let offset = self.indirect_offset.as_ref().map_or(Ok(0), |offset| scope.whole(offset, 0))?;
                pass.indirect(buffer(name)?.0, offset);
            }
            _ => {
                return Err(
                    scope.error(&self.shader, "give this pass one of `groups`, `threads` and `indirect`")
                );
            }
        }
        Ok(())
    }
}

fn three_counts<S>(scope: ParameterScope<S>, value: &SpannedValue) -> Result<[u32; 3]> {
    let given = super::file::items(value);
    if !(1..=3).contains(&given.len()) {
        return Err(scope.error(value, "give one number, or a list of up to three"));
    }
    let mut counts = [1; 3];
    for (count, given) in counts.iter_mut().zip(&given) {
        *count = scope.small(given, 1)?;
    }
    Ok(counts)
}
