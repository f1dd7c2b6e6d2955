//! The keys that say how to build a shader, such as `entry` and `defines`. The passes of a bench file, the passes of
//! a pass list and the variants of a variant list all have them.

use super::file::{SpannedName, SpannedValue};
use super::scope::ParameterScope;
use crate::Result;
use crate::plan::{Constants, SubgroupRequest};

/// Declares a struct with the shader keys beside the given fields, and its method `shader_recipe`.
///
/// This is a macro because `#[serde(flatten)]` works with neither spans nor `deny_unknown_fields`. The caller must
/// import `NamedEntries`, `SpannedValue`, `ShaderKeyDialect` and `Result`.
macro_rules! shader_table {
    ($(#[$attribute:meta])* $name:ident { $($own_fields:tt)* }) => {
        #[derive(Debug, serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        $(#[$attribute])*
        pub struct $name {
            pub entry: Option<String>,
            pub language: Option<crate::plan::Language>,
            #[serde(default)]
            pub includes: Vec<String>,
            #[serde(default)]
            pub defines: NamedEntries<SpannedValue>,
            #[serde(default, alias = "spec")]
            pub constants: NamedEntries<SpannedValue>,
            #[serde(alias = "wave")]
            pub subgroup_size: Option<SpannedValue>,
            pub full_subgroups: Option<SpannedValue>,
            pub varying_subgroups: Option<SpannedValue>,
            pub compiler: Option<SpannedValue>,
            pub target_env: Option<SpannedValue>,
            #[serde(alias = "optimize")]
            pub optimise: Option<SpannedValue>,
            $($own_fields)*
        }

        impl $name {
            pub fn compiler_keys(&self) -> crate::toml_file::compiler_keys::CompilerKeys<'_> {
                crate::toml_file::compiler_keys::CompilerKeys {
                    compiler: self.compiler.as_ref(),
                    target_env: self.target_env.as_ref(),
                    optimise: self.optimise.as_ref(),
                }
            }

            /// The recipe that builds the file `shader` with these keys. The table's own defines replace
            /// inherited ones of the same name.
            fn shader_recipe<S>(
                &self,
                scope: crate::toml_file::scope::ParameterScope<S>,
                shader: &SpannedValue,
                dialect: ShaderKeyDialect,
                stage: Option<crate::plan::Stage>,
                inherited_defines: &NamedEntries<SpannedValue>,
            ) -> Result<crate::plan::PipelineRecipe> {
                use crate::plan::{KernelSource, PipelineRecipe, ShaderFile};

                let path = scope.path(shader)?;
                let source = ShaderFile {
                    text: scope.file.attached.shaders.get(&path).cloned(),
                    path,
                    language: self.language,
                    stage,
                    prefers_stage: dialect == ShaderKeyDialect::BenchFile,
                    entry: self.entry.clone(),
                    defines: dialect.defines(scope, inherited_defines.iter().chain(&self.defines))?,
                    includes: self.includes.iter().map(|folder| scope.file.resolve(folder)).collect(),
                    compiler_choice: self.compiler_keys().evaluate(scope)?,
                };
                let constants = dialect.constants(scope, &self.constants)?;
                let subgroups = crate::toml_file::shader_keys::subgroup_request(
                    scope,
                    self.subgroup_size.as_ref(),
                    self.full_subgroups.as_ref(),
                    self.varying_subgroups.as_ref(),
                )?;

                let kernel = KernelSource::File(source);
                Ok(PipelineRecipe { kernel, constants, subgroups, ..PipelineRecipe::default() })
            }
        }
    };
}
pub(crate) use shader_table;

/// The kind of file that the keys are in. The kinds differ mainly in what a define of `true` or `false` means.
#[derive(Clone, Copy, PartialEq)]
pub enum ShaderKeyDialect {
    /// `X = false` defines X as `false`, so that a sweep over true and false can test X with `if`.
    BenchFile,
    /// `X = false` leaves X undefined, and `X = true` defines it as 1. Engines test such names with `#ifdef` as
    /// often as with `#if`.
    VariantList,
}

impl ShaderKeyDialect {
    /// Evaluates preprocessor definitions. A later one replaces an earlier one of the same name.
    pub fn defines<'v, S>(
        self,
        scope: ParameterScope<S>,
        given: impl Iterator<Item = (&'v SpannedName, &'v SpannedValue)>,
    ) -> Result<Constants> {
        let mut defines = Constants::new();
        for (name, value) in given {
            let name = name.get_ref();
            match (self, value.get_ref()) {
                (Self::VariantList, toml::Value::Boolean(false)) => defines.remove(name),
                (Self::VariantList, toml::Value::Boolean(true)) => defines.insert(name.clone(), "1".into()),
                _ => defines.insert(name.clone(), self.text(scope, value)?),
            };
        }
        Ok(defines)
    }

    /// Evaluates specialization constants or WGSL overrides.
    pub fn constants<'v, S>(
        self,
        scope: ParameterScope<S>,
        given: impl IntoIterator<Item = (&'v SpannedName, &'v SpannedValue)>,
    ) -> Result<Constants> {
        let mut constants = Constants::new();
        for (name, value) in given {
            constants.insert(name.get_ref().clone(), self.text(scope, value)?);
        }
        Ok(constants)
    }

    fn text<S>(self, scope: ParameterScope<S>, value: &SpannedValue) -> Result<String> {
        match (self, value.get_ref()) {
            // A list's rows are named by this text and saved results are matched by name, so this form must stay.
            (Self::VariantList, toml::Value::Float(number)) => Ok(format!("{number:?}")),
            _ => scope.text(value),
        }
    }
}

/// Evaluates the keys `subgroup_size`, `full_subgroups` and `varying_subgroups`.
pub fn subgroup_request<S>(
    scope: ParameterScope<S>,
    size: Option<&SpannedValue>,
    full: Option<&SpannedValue>,
    varying: Option<&SpannedValue>,
) -> Result<SubgroupRequest> {
    Ok(SubgroupRequest {
        size: size.map(|value| subgroup_size(scope, value)).transpose()?,
        full: full.map(|value| scope.boolean(value)).transpose()?,
        varying: varying.map(|value| scope.boolean(value)).transpose()?,
        optional: false,
    })
}

fn subgroup_size<S>(scope: ParameterScope<S>, value: &SpannedValue) -> Result<u32> {
    let size = scope.u64_at_least(value, 1)?;
    if size > 128 || !size.is_power_of_two() {
        return Err(scope.misfit(value, format!("no subgroup has {size} threads; use a power of two to 128")));
    }
    Ok(size as u32)
}
