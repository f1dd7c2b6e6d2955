//! WGSL to SPIR-V through naga.

use naga::ShaderStage;
use naga::back::pipeline_constants::{PipelineConstantError, process_overrides};
use naga::back::spv;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};

use super::{Expanded, usual_name};
use crate::plan::{Constants, Module, Placement};
use crate::shader::reflect::{SpecConstant, choose_entry, number, reflect};
use crate::shader::{Compiler, Guards, Toolchain};
use crate::{Error, Result};

/// The major version in Cargo.toml, which naga does not report itself.
const NAGA_VERSION: u32 = 31;

/// A WGSL module that naga has parsed and validated.
pub struct Wgsl<'a> {
    source: &'a Expanded,
    module: naga::Module,
    info: ModuleInfo,
}

impl<'a> Wgsl<'a> {
    pub fn parse(source: &'a Expanded) -> Result<Self> {
        let text = missing_enables(&source.text) + &respell(&without_subgroup_directive(&source.text));
        let at = |location: Option<naga::SourceLocation>, message: String| {
            let line = location.map(|location| location.line_number as usize);
            let advice = source.macro_advice(&message);
            Error::Input(format!("{}: {message}{}{advice}", source.origin(line), source.quote(line)))
        };
        let module = naga::front::wgsl::parse_str(&text)
            .map_err(|error| at(error.location(&text), error.message().into()))?;
        let mut validator = Validator::new(
            ValidationFlags::all(),
            spv::supported_capabilities() | Capabilities::TEXTURE_EXTERNAL,
        );
        let info = validator.validate(&module).map_err(|error| {
            // The last span is the innermost.
            let location = error.spans().last().map(|(span, _)| span.location(&text));
            at(location, with_causes(error.as_inner()))
        })?;
        Ok(Self { source, module, info })
    }

    pub fn validated(&self) -> (&naga::Module, &ModuleInfo) {
        (&self.module, &self.info)
    }

    pub fn entry_points(&self) -> impl Iterator<Item = &str> {
        self.module.entry_points.iter().map(|entry| entry.name.as_str())
    }

    /// The overrides that it declares.
    pub fn overrides(&self) -> Vec<SpecConstant> {
        let named = self.module.overrides.iter().filter(|(_, declared)| declared.name.is_some());
        named.map(|(_, declared)| self.constant(declared)).collect()
    }

    fn constant(&self, declared: &naga::Override) -> SpecConstant {
        use naga::{Expression::Literal, Literal as Value};
        let default = declared.init.and_then(|init| match self.module.global_expressions[init] {
            Literal(Value::U32(value)) => Some(value.to_string()),
            Literal(Value::I32(value)) => Some(value.to_string()),
            Literal(Value::F32(value)) => Some(value.to_string()),
            Literal(Value::Bool(value)) => Some(value.to_string()),
            _ => None,
        });
        let all = || self.module.overrides.iter().filter_map(|(_, other)| other.name.as_deref());
        let name = declared.name.as_deref().map(|name| usual_name(name, all()).to_owned());
        SpecConstant { id: declared.id.map(Into::into), name, linked_name: declared.name.clone(), default }
    }

    /// Whether an entry point's workgroup size follows an override that `constants` leaves unset.
    pub fn has_default_workgroup_size(&self, entry: &str, constants: &Constants) -> bool {
        use naga::Expression;
        let entry = self.module.entry_points.iter().find(|candidate| candidate.name == entry);
        let sizes = entry.and_then(|entry| entry.workgroup_size_overrides);
        let mut pending: Vec<_> = sizes.into_iter().flatten().flatten().collect();
        let mut seen = std::collections::HashSet::new();
        while let Some(expression) = pending.pop() {
            match self.module.global_expressions[expression] {
                _ if !seen.insert(expression) => {}
                Expression::Override(handle) => {
                    let constant = self.constant(&self.module.overrides[handle]);
                    match constant.given(constants) {
                        Ok(None) if constant.default.is_some() => return true,
                        Ok(None) => pending.extend(self.module.overrides[handle].init),
                        _ => {}
                    }
                }
                Expression::Binary { left, right, .. } => pending.extend([left, right]),
                Expression::Unary { expr, .. } | Expression::As { expr, .. } => pending.push(expr),
                Expression::Math { arg, arg1, arg2, .. } => {
                    pending.extend([Some(arg), arg1, arg2].iter().flatten());
                }
                _ => {}
            }
        }
        false
    }

    /// The values of `constants`, under the keys that WebGPU wants: the id if there is one.
    pub fn override_values(&self, constants: &Constants) -> Result<Vec<(String, f64)>> {
        SpecConstant::check_known(constants, &self.overrides())?;
        let mut values = Vec::new();
        for (_, declared) in self.module.overrides.iter() {
            let constant = self.constant(declared);
            let Some(text) = constant.given(constants)? else { continue };
            let whole = self.module.types[declared.ty].inner.scalar_kind() != Some(naga::ScalarKind::Float);
            let value = number(text).filter(|value| !whole || value.fract() == 0.0).ok_or_else(|| {
                let wanted = if whole { "a whole number, true or false" } else { "a number" };
                Error::Input(format!("override {constant} cannot be `{text}`; give {wanted}"))
            })?;
            values.push((
                constant
                    .id
                    .map(|id| id.to_string())
                    .or(constant.linked_name)
                    .unwrap_or_default(),
                value,
            ));
        }
        Ok(values)
    }

    /// Compiles the named entry point, or the only one, with its overrides baked in and names kept.
    pub fn compile(
        &self,
        entry: Option<&str>,
        constants: &Constants,
        toolchain: &Toolchain,
    ) -> Result<Module> {
        let lower = |clamps| self.lower(entry, constants, toolchain.guards, clamps);
        let mut notes = Vec::new();
        let lowered = lower(true).or_else(|error| {
            notes.push(
                "naga failed to clamp its buffer indices, as in arrays of buffers, so they are unclamped"
                    .into(),
            );
            lower(false).map_err(|_| error.about(self.source.origin(None)))
        });
        let (words, options) = lowered?;
        let reflection = reflect(&words, None, &Constants::new())?;
        let place = |(_, variable): (_, &naga::GlobalVariable)| {
            let name = variable.name.clone();
            let declared = variable.binding.map(|at| [at.group, at.binding])?;
            let kept = reflection
                .descriptors
                .iter()
                .any(|d| d.used && [d.set, d.binding] == declared && d.name == name);
            Some(Placement { name, declared, actual: kept.then_some(declared) })
        };
        let placements =
            Placement::used_first(self.module.global_variables.iter().filter_map(place).collect());
        let compiler = Toolchain { compiler: Compiler::Naga, ..*toolchain }.to_string();
        let is_external = |(_, ty): (_, &naga::Type)| as_one_plane(&ty.inner).is_some();
        let note = "texture_external was compiled as one RGBA plane; --compiler tint adds what a browser does for video";
        notes.extend(self.module.types.iter().any(is_external).then(|| note.into()));
        Ok(Module { placements, notes, ..Module::new(words, reflection, compiler, options) })
    }

    /// The SPIR-V, and the options that gave it.
    fn lower(
        &self,
        entry: Option<&str>,
        constants: &Constants,
        guards: Guards,
        clamps_buffers: bool,
    ) -> Result<(Vec<u32>, String)> {
        let names: Vec<_> = self.entry_points().collect();
        let entry = &self.module.entry_points[choose_entry(&names, entry)?];
        let values = self.override_values(constants)?.into_iter().collect();
        let (mut module, info) = process_overrides(
            &self.module,
            &self.info,
            Some((entry.stage, &entry.name)),
            &values,
        )
        .map_err(|error| match error {
            PipelineConstantError::MissingValue(key) => {
                let declared = self.overrides().into_iter().find(|known| known.answers_to(&key));
                let name = declared.and_then(|declared| declared.name).unwrap_or(key);
                Error::Input(format!("override `{name}` has no default; add --spec {name}=VALUE"))
            }
            other => Error::Input(format!("its overrides cannot take these values: {}", with_causes(&other))),
        })?;
        let planes = module
            .types
            .iter()
            .filter_map(|(handle, ty)| Some((handle, as_one_plane(&ty.inner)?)));
        for (handle, inner) in planes.into_iter().collect::<Vec<_>>() {
            // The name keeps it apart from any such type that the module has already.
            module
                .to_mut()
                .types
                .replace(handle, naga::Type { name: Some("texture_external".into()), inner });
        }
        // Mesh shaders and ray tracing came with SPIR-V 1.4.
        let minor =
            if matches!(entry.stage, ShaderStage::Compute | ShaderStage::Vertex | ShaderStage::Fragment) {
                3
            } else {
                4
            };
        let options = spv::Options { lang_version: (1, minor), ..options(guards, clamps_buffers) };
        let pipeline = spv::PipelineOptions { shader_stage: entry.stage, entry_point: entry.name.clone() };
        let words = spv::write_vec(&module, &info, &options, Some(&pipeline))
            .map_err(|error| Error::Input(format!("naga cannot compile it: {}", with_causes(&error))))?;
        let words = super::layout::without_workgroup_layouts(&words)?;
        let state = |on, how| if on { how } else { "off" };
        let options = format!(
            "naga {NAGA_VERSION}, SPIR-V 1.{minor}, bounds={}, loops={}, zeroing={}, division={}",
            state(guards.bounds, "restrict"),
            state(guards.loops, "bounded"),
            state(guards.zeroing, "native"),
            state(guards.division, "checked"),
        );
        Ok((words, options))
    }
}

/// naga's own defaults follow the build profile and differ from wgpu's, so each is set here.
fn options(guards: Guards, clamps_buffers: bool) -> spv::Options<'static> {
    use spv::{WriterFlags, ZeroInitializeWorkgroupMemoryMode as Zeroing};
    let policy = if guards.bounds { BoundsCheckPolicy::Restrict } else { BoundsCheckPolicy::Unchecked };
    spv::Options {
        flags: WriterFlags::DEBUG | WriterFlags::LABEL_VARYINGS | WriterFlags::CLAMP_FRAG_DEPTH,
        bounds_check_policies: BoundsCheckPolicies {
            index: policy,
            buffer: if clamps_buffers { policy } else { BoundsCheckPolicy::Unchecked },
            image_load: policy,
            binding_array: BoundsCheckPolicy::Unchecked,
        },
        zero_initialize_workgroup_memory: if guards.zeroing { Zeroing::Native } else { Zeroing::None },
        force_loop_bounding: guards.loops,
        emit_int_div_checks: guards.division,
        ..spv::Options::default()
    }
}

/// The texture that stands in for a `texture_external`, of which naga writes no SPIR-V.
fn as_one_plane(ty: &naga::TypeInner) -> Option<naga::TypeInner> {
    use naga::{ImageClass, TypeInner::Image};
    let &Image { dim, arrayed, class: ImageClass::External } = ty else { return None };
    Some(Image { dim, arrayed, class: ImageClass::Sampled { kind: naga::ScalarKind::Float, multi: false } })
}

/// The directives for wgpu's own features that the text uses without one, as older wgpu allowed.
fn missing_enables(text: &str) -> String {
    let words = super::tokens(text);
    let uses = [("binding_array", "wgpu_binding_array"), ("acceleration_structure", "wgpu_ray_query")];
    let missing = uses
        .into_iter()
        .filter(|(word, extension)| words.contains(word) && !words.contains(extension));
    missing.map(|(_, extension)| format!("enable {extension}; ")).collect()
}

/// wgpu's push constants are now called immediates.
pub fn respell(text: &str) -> String {
    let mut parts = text.split("push_constant");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |before, after| {
        let is_space = before
            .trim_end()
            .strip_suffix('<')
            .is_some_and(|start| start.trim_end().ends_with("var"));
        before + if is_space { "immediate" } else { "push_constant" } + after
    })
}

/// naga knows the subgroup built-ins, but rejects the directive that WebGPU requires for them.
fn without_subgroup_directive(text: &str) -> String {
    let statement = |statement: &str| {
        let Some(list) = statement.trim_start().strip_prefix("enable ") else { return statement.to_owned() };
        let names = list.trim_end_matches(';').split(',').map(str::trim);
        let kept: String = (names.filter(|name| !["subgroups", ""].contains(name)))
            .map(|name| format!("enable {name};"))
            .collect();
        "\n".repeat(statement.matches('\n').count()) + &kept
    };
    text.split_inclusive(';').map(statement).collect()
}

pub fn with_causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_recorded_version_is_the_dependency() {
        let manifest = include_str!("../../../Cargo.toml");
        assert!(manifest.contains(&format!("naga = {{ version = \"{NAGA_VERSION}.")));
    }

    #[test]
    fn only_the_subgroup_directive_goes() {
        assert_eq!(without_subgroup_directive("\nenable f16, subgroups;\nlet a;"), "\nenable f16;\nlet a;");
        assert_eq!(without_subgroup_directive("enable subgroups;\n"), "\n");
    }
}
