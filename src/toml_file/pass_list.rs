//! A pass list: a TOML file of dispatches over a built-in suite's buffers, with which users run their own
//! kernels on that suite's job. Its sizes are expressions of the parameters of the suite's case.

use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;

use super::file::{NamedEntries, SpannedName, SpannedValue, TomlFile, into_input_error, items};
use super::formula::ParameterValues;
use super::scope::ParameterScope;
use super::shader_keys::{ShaderKeyDialect, shader_table};
use crate::Result;
use crate::plan::{Access, Draft, KernelSource, ResourceId, Stage};
use crate::suggestion::suggest;

/// The most passes in a list, which is the same as in an arm of a bench file.
const PASS_LIMIT: usize = 4096;

/// The keys of a pass list.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PassListSchema<O> {
    #[serde(default)]
    output: O,
    #[serde(default)]
    params: NamedEntries<SpannedValue>,
    /// The size in bytes of each scratch buffer.
    #[serde(default)]
    scratch: NamedEntries<SpannedValue>,
    /// The size in bytes of each scratch buffer that starts as zeros.
    #[serde(default)]
    zeroed: NamedEntries<SpannedValue>,
    pass: Spanned<Vec<ListedPass>>,
}

shader_table! {
    /// One `[[pass]]` of a pass list.
    #[serde(expecting = "a table such as { shader = \"a.wgsl\", bind = [], threads = 64 }")]
    ListedPass {
        shader: SpannedValue,
        bind: Vec<SpannedName>,
        groups: Option<SpannedValue>,
        threads: Option<SpannedValue>,
        indirect: Option<SpannedName>,
        indirect_offset: Option<SpannedValue>,
    }
}

/// A parsed pass list. `O` is the suite's schema for the table `[output]`, in which the file says what its
/// output promises.
pub struct PassList<O> {
    file: TomlFile<PassListSchema<O>>,
}

/// What a suite gives the passes in one case.
pub struct SuiteInputs<'a> {
    pub params: &'a [(&'a str, u32)],
    pub buffers: IndexMap<&'a str, (ResourceId, Access)>,
    /// Names that are defined as 1 in every shader.
    pub defines: &'a [&'a str],
}

impl<O: Default + DeserializeOwned> PassList<O> {
    pub fn parse(path: &Path, text: String) -> Result<Self> {
        let file = TomlFile::<PassListSchema<O>>::parse(path, text)?;
        if !(1..=PASS_LIMIT).contains(&file.schema.pass.get_ref().len()) {
            return Err(file.error(&file.schema.pass, format!("give 1 to {PASS_LIMIT} passes")));
        }
        Ok(Self { file })
    }

    pub fn output(&self) -> &O {
        &self.file.schema.output
    }

    /// Adds the list's scratch buffers and passes to a plan.
    pub fn add_to<'a>(&'a self, plan: &mut Draft, mut inputs: SuiteInputs<'a>) -> Result<()> {
        let file = &self.file;
        let params = self.evaluate_params(inputs.params).map_err(into_input_error)?;
        let scope = ParameterScope { file, params: &params };

        for (table, is_zeroed) in [(&file.schema.scratch, false), (&file.schema.zeroed, true)] {
            for (key, bytes) in table {
                let name = key.get_ref().as_str();
                let bytes = scope.u64_at_least(bytes, 0).map_err(into_input_error)?;
                let id =
                    if is_zeroed { plan.zeroed::<u8>(name, bytes) } else { plan.scratch::<u8>(name, bytes) };
                if inputs.buffers.insert(name, (id, Access::Write)).is_some() {
                    let problem = format!("there is a buffer `{name}` already; choose another name");
                    return Err(file.error(key, problem));
                }
            }
        }

        for pass in file.schema.pass.get_ref() {
            pass.add_to(plan, scope, &inputs).map_err(into_input_error)?;
        }
        Ok(())
    }

    /// The case's parameters followed by the file's, each of which may use those before it.
    fn evaluate_params(&self, case_params: &[(&str, u32)]) -> Result<ParameterValues> {
        let file = &self.file;
        let mut params: ParameterValues =
            case_params.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        for (name, value) in &file.schema.params {
            let value = ParameterScope { file, params: &params }.u32_at_least(value, 0)?;
            if params.insert(name.get_ref().clone(), value.into()).is_some() {
                return Err(file.error(name, format!("the case sets `{name}`; choose another name")));
            }
        }
        Ok(params)
    }
}

impl ListedPass {
    fn add_to<S>(&self, plan: &mut Draft, scope: ParameterScope<S>, inputs: &SuiteInputs) -> Result<()> {
        let find_buffer = |name: &SpannedName| {
            inputs.buffers.get(name.get_ref().as_str()).copied().ok_or_else(|| {
                let suggestion = suggest(name.get_ref(), inputs.buffers.keys().copied());
                scope.error(name, format!("unknown buffer `{name}`; {suggestion}"))
            })
        };

        let dialect = ShaderKeyDialect::BenchFile;
        let mut recipe =
            self.shader_recipe(scope, &self.shader, dialect, Some(Stage::Compute), &NamedEntries::new())?;
        if let KernelSource::File(source) = &mut recipe.kernel {
            for &name in inputs.defines {
                source.defines.insert(name.into(), "1".into());
            }
        }

        let mut pass = plan.pass_of(recipe);
        for name in &self.bind {
            let (id, access) = find_buffer(name)?;
            pass = pass.bind(name.get_ref(), id, access);
        }

        match (&self.groups, &self.threads, &self.indirect) {
            (Some(groups), None, None) => pass.groups(dispatch_size(scope, groups)?),
            (None, Some(threads), None) => pass.threads(dispatch_size(scope, threads)?),
            (None, None, Some(name)) => {
                let offset = match &self.indirect_offset {
                    Some(offset) => scope.u64_at_least(offset, 0)?,
                    None => 0,
                };
                let (id, _) = find_buffer(name)?;
                pass.indirect(id, offset);
            }
            _ => {
                let problem = "give this pass one of `groups`, `threads` and `indirect`";
                return Err(scope.error(&self.shader, problem));
            }
        }
        Ok(())
    }
}

/// Evaluates `groups` or `threads` as counts in x, y and z. An axis that is left out has 1.
fn dispatch_size<S>(scope: ParameterScope<S>, value: &SpannedValue) -> Result<[u32; 3]> {
    let given = items(value);
    if !(1..=3).contains(&given.len()) {
        return Err(scope.error(value, "give one number, or a list of up to three"));
    }
    let mut counts = [1; 3];
    for (count, given) in counts.iter_mut().zip(&given) {
        *count = scope.u32_at_least(given, 1)?;
    }
    Ok(counts)
}
