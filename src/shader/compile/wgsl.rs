//! Compiles WGSL to SPIR-V through naga, with the options that wgpu uses.

use std::collections::HashSet;

use naga::back::pipeline_constants::{PipelineConstantError, process_overrides};
use naga::back::spv::{self, WriterFlags, ZeroInitializeWorkgroupMemoryMode};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{Expression, ImageClass, Literal, ShaderStage, TypeInner};

use super::workgroup_layout::without_workgroup_layouts;
use super::{Expanded, tokens, usual_name};
use crate::plan::reflection::Reflection;
use crate::plan::{Constants, Module, Placement};
use crate::shader::reflect::{SpecConstant, choose_entry, parse_number, reflect};
use crate::shader::{Compiler, Guards, Toolchain};
use crate::{Error, Result};

/// naga's major version, as in Cargo.toml. naga does not report it.
const NAGA_VERSION: u32 = 31;

const UNCLAMPED_NOTE: &str =
    "naga failed to clamp its buffer indices, as in arrays of buffers, so they are unclamped";
const EXTERNAL_TEXTURE_NOTE: &str =
    "texture_external was compiled as one RGBA plane; --compiler tint adds what a browser does for video";

/// A WGSL module that naga has parsed and validated.
pub struct Wgsl<'a> {
    source: &'a Expanded,
    module: naga::Module,
    info: ModuleInfo,
}

impl<'a> Wgsl<'a> {
    /// Parses and validates WGSL. An error names the file and line that the text came from.
    pub fn parse(source: &'a Expanded) -> Result<Self> {
        let body = respell_push_constants(&without_subgroup_directive(&source.text));
        let text = missing_enable_directives(&source.text) + &body;
        let error_at = |location: Option<naga::SourceLocation>, message: &str| {
            let line = location.map(|location| location.line_number as usize);
            let origin = source.origin(line);
            let quote = source.quote(line);
            let advice = source.macro_advice(message);
            Error::Input(format!("{origin}: {message}{quote}{advice}"))
        };
        let module = naga::front::wgsl::parse_str(&text)
            .map_err(|error| error_at(error.location(&text), error.message()))?;

        let capabilities = spv::supported_capabilities() | Capabilities::TEXTURE_EXTERNAL;
        let mut validator = Validator::new(ValidationFlags::all(), capabilities);
        let info = validator.validate(&module).map_err(|error| {
            // The last span is the innermost.
            let location = error.spans().last().map(|(span, _)| span.location(&text));
            error_at(location, &with_causes(error.as_inner()))
        })?;
        Ok(Self { source, module, info })
    }

    /// naga's module, and what its validator found out about it.
    pub fn validated(&self) -> (&naga::Module, &ModuleInfo) {
        (&self.module, &self.info)
    }

    /// The names of the entry points.
    pub fn entry_points(&self) -> impl Iterator<Item = &str> {
        self.module.entry_points.iter().map(|entry| entry.name.as_str())
    }

    /// The named overrides that the module declares.
    pub fn overrides(&self) -> Vec<SpecConstant> {
        let named = self.module.overrides.iter().filter(|(_, declared)| declared.name.is_some());
        named.map(|(_, declared)| self.as_spec_constant(declared)).collect()
    }

    fn as_spec_constant(&self, declared: &naga::Override) -> SpecConstant {
        let default = declared.init.and_then(|init| match self.module.global_expressions[init] {
            Expression::Literal(Literal::U32(value)) => Some(value.to_string()),
            Expression::Literal(Literal::I32(value)) => Some(value.to_string()),
            Expression::Literal(Literal::F32(value)) => Some(value.to_string()),
            Expression::Literal(Literal::Bool(value)) => Some(value.to_string()),
            _ => None,
        });
        let all_names = self.module.overrides.iter().filter_map(|(_, other)| other.name.as_deref());
        let name = declared.name.as_deref().map(|name| usual_name(name, all_names).to_owned());
        SpecConstant { id: declared.id.map(Into::into), name, linked_name: declared.name.clone(), default }
    }

    /// Whether an entry point's workgroup size depends on an override that `constants` leaves unset.
    pub fn has_default_workgroup_size(&self, entry: &str, constants: &Constants) -> bool {
        let entry = self.module.entry_points.iter().find(|candidate| candidate.name == entry);
        let Some(sizes) = entry.and_then(|entry| entry.workgroup_size_overrides) else { return false };

        let mut pending: Vec<_> = sizes.into_iter().flatten().collect();
        let mut seen = HashSet::new();
        while let Some(expression) = pending.pop() {
            if !seen.insert(expression) {
                continue;
            }
            match self.module.global_expressions[expression] {
                Expression::Override(handle) => {
                    let declared = &self.module.overrides[handle];
                    let constant = self.as_spec_constant(declared);
                    let is_unset = matches!(constant.given(constants), Ok(None));
                    if is_unset && constant.default.is_some() {
                        return true;
                    }
                    if is_unset && let Some(initialiser) = declared.init {
                        pending.push(initialiser);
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

    /// The values of `constants`, each under the key that WebGPU wants: the override's id if it has one, or else its name.
    pub fn override_values(&self, constants: &Constants) -> Result<Vec<(String, f64)>> {
        SpecConstant::check_known(constants, &self.overrides())?;
        let mut values = Vec::new();
        for (_, declared) in self.module.overrides.iter() {
            let constant = self.as_spec_constant(declared);
            let Some(text) = constant.given(constants)? else { continue };
            let is_float =
                self.module.types[declared.ty].inner.scalar_kind() == Some(naga::ScalarKind::Float);
            let Some(value) = parse_number(text).filter(|value| is_float || value.fract() == 0.0) else {
                let wanted = if is_float { "a number" } else { "a whole number, true or false" };
                return Err(Error::Input(format!("override {constant} cannot be `{text}`; give {wanted}")));
            };

            let key = match constant.id {
                Some(id) => id.to_string(),
                None => constant.linked_name.unwrap_or_default(),
            };
            values.push((key, value));
        }
        Ok(values)
    }

    /// Compiles the named entry point, or the only one, with its overrides baked in and its names kept.
    pub fn compile(
        &self,
        entry: Option<&str>,
        constants: &Constants,
        toolchain: &Toolchain,
    ) -> Result<Module> {
        let write = |clamps_buffers| self.write_spirv(entry, constants, toolchain.guards, clamps_buffers);
        let mut notes = Vec::new();
        let (words, options) = match write(true) {
            Ok(written) => written,
            Err(first_error) => {
                notes.push(UNCLAMPED_NOTE.into());
                write(false).map_err(|_| first_error.about(self.source.origin(None)))?
            }
        };
        if self
            .module
            .types
            .iter()
            .any(|(_, ty)| external_texture_substitute(&ty.inner).is_some())
        {
            notes.push(EXTERNAL_TEXTURE_NOTE.into());
        }

        let reflection = reflect(&words, None, &Constants::new())?;
        let placements = self.placements(&reflection);
        let compiler = Toolchain { compiler: Compiler::Naga, ..*toolchain }.to_string();
        Ok(Module { placements, notes, ..Module::new(words, reflection, compiler, options) })
    }

    /// Where each binding of the source is in the compiled entry point. naga keeps the numbers of those that it uses.
    fn placements(&self, compiled: &Reflection) -> Vec<Placement> {
        let mut placements = Vec::new();
        for (_, variable) in self.module.global_variables.iter() {
            let Some(binding) = variable.binding else { continue };
            let declared = [binding.group, binding.binding];
            let is_used = compiled.descriptors.iter().any(|descriptor| {
                descriptor.used
                    && descriptor.set_and_binding() == declared
                    && descriptor.name == variable.name
            });
            placements.push(Placement {
                name: variable.name.clone(),
                declared,
                actual: is_used.then_some(declared),
            });
        }
        Placement::sorted_with_used_first(placements)
    }

    /// The SPIR-V of one entry point, and a description of the options that gave it.
    fn write_spirv(
        &self,
        entry: Option<&str>,
        constants: &Constants,
        guards: Guards,
        clamps_buffers: bool,
    ) -> Result<(Vec<u32>, String)> {
        let names: Vec<_> = self.entry_points().collect();
        let entry = &self.module.entry_points[choose_entry(&names, entry)?];
        let values = self.override_values(constants)?.into_iter().collect();
        let (mut module, info) =
            process_overrides(&self.module, &self.info, Some((entry.stage, &entry.name)), &values)
                .map_err(|error| self.override_error(error))?;

        let substitutes: Vec<_> = module
            .types
            .iter()
            .filter_map(|(handle, ty)| Some((handle, external_texture_substitute(&ty.inner)?)))
            .collect();
        for (handle, inner) in substitutes {
            // The name keeps the type apart from any equal one that the module has already.
            let substitute = naga::Type { name: Some("texture_external".into()), inner };
            module.to_mut().types.replace(handle, substitute);
        }

        let minor_version = match entry.stage {
            ShaderStage::Compute | ShaderStage::Vertex | ShaderStage::Fragment => 3,
            // Mesh shaders and ray tracing came with SPIR-V 1.4.
            _ => 4,
        };
        let options =
            spv::Options { lang_version: (1, minor_version), ..writer_options(guards, clamps_buffers) };
        let pipeline = spv::PipelineOptions { shader_stage: entry.stage, entry_point: entry.name.clone() };
        let words = spv::write_vec(&module, &info, &options, Some(&pipeline))
            .map_err(|error| Error::Input(format!("naga cannot compile it: {}", with_causes(&error))))?;
        let words = without_workgroup_layouts(&words)?;

        let setting = |is_on, name_when_on| if is_on { name_when_on } else { "off" };
        let description = format!(
            "naga {NAGA_VERSION}, SPIR-V 1.{minor_version}, bounds={}, loops={}, zeroing={}, division={}",
            setting(guards.bounds, "restrict"),
            setting(guards.loops, "bounded"),
            setting(guards.zeroing, "native"),
            setting(guards.division, "checked"),
        );
        Ok((words, description))
    }

    fn override_error(&self, error: PipelineConstantError) -> Error {
        match error {
            PipelineConstantError::MissingValue(key) => {
                let declared = self.overrides().into_iter().find(|constant| constant.answers_to(&key));
                let name = declared.and_then(|declared| declared.name).unwrap_or(key);
                Error::Input(format!("override `{name}` has no default; add --spec {name}=VALUE"))
            }
            other => Error::Input(format!("its overrides cannot take these values: {}", with_causes(&other))),
        }
    }
}

/// The options of naga's SPIR-V writer. naga's own defaults follow the build profile and differ from wgpu's, so each
/// is set here.
fn writer_options(guards: Guards, clamps_buffers: bool) -> spv::Options<'static> {
    let policy = if guards.bounds { BoundsCheckPolicy::Restrict } else { BoundsCheckPolicy::Unchecked };
    let zeroing = if guards.zeroing {
        ZeroInitializeWorkgroupMemoryMode::Native
    } else {
        ZeroInitializeWorkgroupMemoryMode::None
    };
    spv::Options {
        flags: WriterFlags::DEBUG | WriterFlags::LABEL_VARYINGS | WriterFlags::CLAMP_FRAG_DEPTH,
        bounds_check_policies: BoundsCheckPolicies {
            index: policy,
            buffer: if clamps_buffers { policy } else { BoundsCheckPolicy::Unchecked },
            image_load: policy,
            binding_array: BoundsCheckPolicy::Unchecked,
        },
        zero_initialize_workgroup_memory: zeroing,
        force_loop_bounding: guards.loops,
        emit_int_div_checks: guards.division,
        ..spv::Options::default()
    }
}

/// If `ty` is `texture_external`, for which naga writes no SPIR-V, the plain float texture that takes its place.
fn external_texture_substitute(ty: &TypeInner) -> Option<TypeInner> {
    let &TypeInner::Image { dim, arrayed, class: ImageClass::External } = ty else { return None };
    let class = ImageClass::Sampled { kind: naga::ScalarKind::Float, multi: false };
    Some(TypeInner::Image { dim, arrayed, class })
}

/// The `enable` directives for wgpu's own features that the text uses without one, as older versions of wgpu allowed.
fn missing_enable_directives(text: &str) -> String {
    let words = tokens(text);
    let mut directives = String::new();
    for (keyword, extension) in
        [("binding_array", "wgpu_binding_array"), ("acceleration_structure", "wgpu_ray_query")]
    {
        if words.contains(&keyword) && !words.contains(&extension) {
            directives += &format!("enable {extension}; ");
        }
    }
    directives
}

/// Replaces `var<push_constant>` with `var<immediate>`, which is what current versions of naga call it.
pub fn respell_push_constants(text: &str) -> String {
    let mut parts = text.split("push_constant");
    let mut respelt = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let before_bracket = respelt.trim_end().strip_suffix('<');
        let is_address_space = before_bracket.is_some_and(|before| before.trim_end().ends_with("var"));
        respelt += if is_address_space { "immediate" } else { "push_constant" };
        respelt += part;
    }
    respelt
}

/// Removes `enable subgroups;`, and keeps the line numbers. naga knows the subgroup built-ins, but rejects the
/// directive that WebGPU requires for them.
fn without_subgroup_directive(text: &str) -> String {
    let mut edited = String::new();
    for statement in text.split_inclusive(';') {
        let Some(list) = statement.trim_start().strip_prefix("enable ") else {
            edited += statement;
            continue;
        };
        edited.extend(statement.matches('\n'));
        for extension in list.trim_end_matches(';').split(',').map(str::trim) {
            if !extension.is_empty() && extension != "subgroups" {
                edited += &format!("enable {extension};");
            }
        }
    }
    edited
}

/// An error's message, followed by those of its sources.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    let messages: Vec<String> = chain.map(ToString::to_string).collect();
    messages.join(": ")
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
