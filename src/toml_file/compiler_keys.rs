//! The keys `compiler`, `target_env` and `optimise`, and the rule on which programs a file may run.

use super::file::SpannedValue;
use super::scope::ParameterScope;
use crate::Result;
use crate::plan::{CompilerChoice, CompilerKind, NamedCompiler, TargetEnv};

/// The variable with which a user lets files name a compiler by its path.
const ALLOW_PATHS_VARIABLE: &str = "VKARMS_ALLOW_COMPILER_PATHS";

/// The values of the three keys in one table.
pub struct CompilerKeys<'a> {
    pub compiler: Option<&'a SpannedValue>,
    pub target_env: Option<&'a SpannedValue>,
    pub optimise: Option<&'a SpannedValue>,
}

impl CompilerKeys<'_> {
    pub fn evaluate<S>(&self, scope: ParameterScope<S>) -> Result<CompilerChoice> {
        Ok(CompilerChoice {
            compiler: self.compiler.map(|value| named_compiler(scope, value)).transpose()?,
            target_env: self.target_env.map(|value| target_env(scope, value)).transpose()?,
            optimise: self.optimise.map(|value| scope.boolean(value)).transpose()?,
        })
    }
}

fn named_compiler<S>(scope: ParameterScope<S>, value: &SpannedValue) -> Result<NamedCompiler> {
    let name = scope.word(value)?.replace('\\', "/");
    let Some(kind) = CompilerKind::of(&name) else {
        let problem = format!(
            "`{name}` is no compiler that vkarms can run; give `shaderc`, or a program whose file name starts with \
             glslc, glslang, dxc or slangc. WGSL's compiler is chosen with --compiler"
        );
        return Err(scope.error(value, problem));
    };

    // Windows takes `C:glslc` for a path too.
    if !name.contains(['/', ':']) {
        return Ok(NamedCompiler { name, kind, path: None });
    }
    // The file may come from a stranger's pull request, and so may a program that it points to.
    let is_allowed = scope.file.attached.allows_compiler_paths
        || std::env::var_os(ALLOW_PATHS_VARIABLE).is_some_and(|value| value == "1");
    if !is_allowed {
        let problem = format!(
            "`{name}` is a path, and a file may only name a compiler that is on the PATH; \
             if you trust the file and that program, set {ALLOW_PATHS_VARIABLE}=1"
        );
        return Err(scope.error(value, problem));
    }
    Ok(NamedCompiler { path: Some(scope.file.resolve(&name)), name, kind })
}

fn target_env<S>(scope: ParameterScope<S>, value: &SpannedValue) -> Result<TargetEnv> {
    let name = scope.word(value)?;
    TargetEnv::all().find(|known| known.to_string() == name).ok_or_else(|| {
        let known: Vec<String> = TargetEnv::all().map(|known| known.to_string()).collect();
        scope.error(value, format!("`{name}` is no target environment; give one of {}", known.join(", ")))
    })
}
