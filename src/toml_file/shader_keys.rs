//! The keys that say how to build a shader, which a bench file's passes and a list's variants share.

use super::file::{SpannedName, SpannedValue};
use super::scope::ParameterScope;
use crate::Result;
use crate::plan::Constants;

/// Declares a table that has those keys beside its own.
macro_rules! shader_table {
    ($(#[$attribute:meta])* $name:ident { $($own:tt)* }) => {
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
            $($own)*
        }

        impl $name {
            /// `inherited` are definitions that its own may replace.
            fn read<S>(
                &self,
                scope: crate::toml_file::scope::ParameterScope<S>,
                shader: &SpannedValue,
                dialect: Dialect,
                stage: Option<crate::plan::Stage>,
                inherited: &NamedEntries<SpannedValue>,
            ) -> Result<crate::plan::PipelineRecipe> {
                use crate::plan::{KernelSource, PipelineRecipe, ShaderFile, SubgroupRequest};
                let path = scope.path(shader)?;
                let source = ShaderFile {
                    text: scope.file.attached.shaders.get(&path).cloned(),
                    path,
                    language: self.language,
                    stage,
                    prefers_stage: dialect == Dialect::BenchFile,
                    entry: self.entry.clone(),
                    defines: dialect.defines(scope, inherited.iter().chain(&self.defines))?,
                    includes: self.includes.iter().map(|folder| scope.file.beside(folder)).collect(),
                };
                let size = self.subgroup_size.as_ref().map(|size| crate::toml_file::shader_keys::subgroup_size(scope, size));
                let switch = |value: &Option<SpannedValue>| value.as_ref().map(|value| scope.switch(value)).transpose();
                let constants = dialect.constants(scope, &self.constants)?;
                let subgroups = SubgroupRequest {
                    size: size.transpose()?,
                    full: switch(&self.full_subgroups)?,
                    varying: switch(&self.varying_subgroups)?,
                    optional: false,
                };
                Ok(PipelineRecipe { kernel: KernelSource::File(source), constants, subgroups, ..PipelineRecipe::default() })
            }
        }
    };
}
pub(crate) use shader_table;

/// The two kinds of file differ in what `X = false` defines.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// X as `false`, so that a sweep over true and false can test it with `if`.
    BenchFile,
    /// Nothing, and `true` is 1: engines test such names with #ifdef as often as with #if.
    List,
}

impl Dialect {
    pub fn defines<'v, S>(
        self,
        scope: ParameterScope<S>,
        given: impl Iterator<Item = (&'v SpannedName, &'v SpannedValue)>,
    ) -> Result<Constants> {
        let mut defines = Constants::new();
        for (name, value) in given {
            match value.get_ref().as_bool().filter(|_| self == Self::List) {
                Some(false) => defines.remove(name.get_ref()),
                Some(true) => defines.insert(name.get_ref().clone(), "1".into()),
                None => defines.insert(name.get_ref().clone(), self.text(scope, value)?),
            };
        }
        Ok(defines)
    }

    pub fn constants<'v, S>(
        self,
        scope: ParameterScope<S>,
        given: impl IntoIterator<Item = (&'v SpannedName, &'v SpannedValue)>,
    ) -> Result<Constants> {
        given
            .into_iter()
            .map(|(name, value)| Ok((name.get_ref().clone(), self.text(scope, value)?)))
            .collect()
    }

    fn text<S>(self, scope: ParameterScope<S>, value: &SpannedValue) -> Result<String> {
        // A list's rows are named by this text, and saved results are matched by name.
        let float = value.get_ref().as_float().filter(|_| self == Self::List);
        float.map_or_else(|| scope.text(value), |number| Ok(format!("{number:?}")))
    }
}

pub fn subgroup_size<S>(scope: ParameterScope<S>, value: &SpannedValue) -> Result<u32> {
    match scope.whole(value, 1)? {
        size @ ..=128 if size.is_power_of_two() => Ok(size as u32),
        size => Err(scope.unfit(value, format!("no subgroup has {size} threads; use a power of two to 128"))),
    }
}
