//! Compiles WGSL to SPIR-V through Tint, Chrome's compiler.
//!
//! There is no Tint program to install. So Dawn, running under node, makes a pipeline and logs the disassembly of its
//! SPIR-V, which this module assembles again.

mod assemble;
mod bindings;
pub mod declarations;
mod render;
mod strip;
#[cfg(test)]
mod tests;

use std::sync::{Mutex, MutexGuard};

use rspirv::binary::Assemble;
use serde_json::{Map, Value, json};

use self::assemble::DisassemblyError;
use super::compile::{Expanded, Wgsl};
use super::reflect::{choose_entry, reflect};
use super::{Toolchain, added};
use crate::node::{DAWN_VERSION, DawnDevice, DawnRefusal, NodeRunner, RefusalKind, Toggles};
use crate::plan::{Constants, Module, Stage};
use crate::process::NO_DATA;
use crate::{Error, Progress, Result};

/// The name that Tint gives every entry point. A browser adds the page's origin to it.
pub const ENTRY: &str = "dawn_entry_point";
/// The line that Dawn logs before each module.
const DISASSEMBLY_HEADING: &str = "/* Dumped SPIRV disassembly */";
/// The size of the least and greatest depth, which Tint adds to the push constants of a shader that writes depth.
const DEPTH_RANGE_BYTES: u32 = 8;

/// An entry point's name, without the origin that a browser may have added to [`ENTRY`].
pub fn plain_entry(name: &str) -> &str {
    if name.starts_with(ENTRY) { ENTRY } else { name }
}

/// What Dawn made of one entry point.
pub struct TintOutput {
    pub module: Module,
    /// The runner's number for the pipeline, if the runner was asked to keep it.
    pub kept: Option<usize>,
}

/// A runner, and the device that it opened with certain toggles.
struct TintRunner {
    toggles: Toggles,
    runner: NodeRunner,
    device: DawnDevice,
}

/// The runners that are not compiling. Starting one takes far longer than a compile, so they serve the whole process.
/// They exit when it does, since their input closes.
fn idle_runners() -> MutexGuard<'static, Vec<TintRunner>> {
    static IDLE: Mutex<Vec<TintRunner>> = Mutex::new(Vec::new());
    IDLE.lock().expect("no holder panics")
}

impl TintRunner {
    /// Takes an idle runner that has these toggles, or else starts one on Dawn's default adapter.
    fn take_or_start(toggles: Toggles, progress: &dyn Progress) -> Result<Self> {
        let idle = idle_runners().extract_if(.., |idle| idle.toggles == toggles).next();
        if let Some(idle) = idle {
            return Ok(idle);
        }
        let mut runner = NodeRunner::start(progress)?;
        let device = runner.open(None, &toggles)?;
        Ok(Self { toggles, runner, device })
    }
}

/// Compiles one entry point with the toolchain's guards, for Dawn's default adapter.
pub fn compile(
    text: &Expanded,
    entry: Option<&str>,
    constants: &Constants,
    toolchain: &Toolchain,
    progress: &dyn Progress,
) -> Result<Module> {
    let mut tint = TintRunner::take_or_start(toggles_for(toolchain), progress)?;
    let output = compile_on_device(&mut tint.runner, &tint.device, text, entry, constants, false);
    if !tint.runner.has_ended() {
        idle_runners().push(tint);
    }
    let mut module = output?.module;

    // One toggle of Dawn's covers both clamps and loop counters. If only one kind is wanted, the other is stripped.
    let guards = toolchain.guards;
    if guards.bounds != guards.loops {
        let mut edited = added::load(&module.words)?;
        if guards.bounds {
            strip::remove_loop_counters(&mut edited);
            module.options += "; loop counters then removed by vkarms";
        } else {
            strip::remove_clamps(&mut edited);
            module.options += "; clamps then removed by vkarms";
        }
        module.words = edited.assemble();
    }
    module.compiler = toolchain.to_string();
    module.relies_on_robustness = guards.bounds && !toolchain.clamped;
    Ok(module)
}

/// The toggles with which Dawn gives a toolchain's guards, or code from which the unwanted ones can be stripped.
fn toggles_for(toolchain: &Toolchain) -> Toggles {
    let Toolchain { guards, clamped, .. } = *toolchain;
    let chosen = |candidates: &[(bool, &str)]| {
        candidates
            .iter()
            .filter(|(is_chosen, _)| *is_chosen)
            .map(|(_, name)| name.to_string())
            .collect()
    };
    let strips_clamps = guards.loops && !guards.bounds;
    Toggles {
        enable: chosen(&[
            (!guards.bounds && !guards.loops, "disable_robustness"),
            (!guards.zeroing, "disable_workgroup_init"),
            (!guards.division, "disable_polyfills_on_integer_div_and_mod"),
        ]),
        disable: chosen(&[
            (clamped || strips_clamps, "vulkan_use_buffer_robust_access_2"),
            (clamped, "vulkan_use_image_robust_access_2"),
            (strips_clamps, "enable_integer_range_analysis_in_robustness"),
        ]),
    }
}

/// Has `device` make a pipeline of one entry point, and reads back its SPIR-V. With `keep`, the runner keeps the pipeline.
pub fn compile_on_device(
    runner: &mut NodeRunner,
    device: &DawnDevice,
    text: &Expanded,
    entry: Option<&str>,
    constants: &Constants,
    keep: bool,
) -> Result<TintOutput> {
    let file_name = text.origin(None);
    let about_file = |error: Error| error.about(&file_name);
    let declared = declarations::scan(&text.text);
    let names: Vec<_> = declared.entries.iter().map(|(name, _)| name.as_str()).collect();
    let (entry, stage) = &declared.entries[choose_entry(&names, entry).map_err(about_file)?];

    let mut overrides = Map::new();
    if !constants.is_empty() {
        for (key, value) in Wgsl::parse(text)?.override_values(constants).map_err(about_file)? {
            overrides.insert(key, Value::from(value));
        }
    }
    let render_state = match stage {
        Stage::Compute => Ok(Value::Null),
        _ => render::surroundings(&text.text, entry, *stage),
    };

    // The request is sent even if naga could not read a render shader, since Tint's own error is the one to show.
    let request = json!({
        "op": "compile", "device": device.device, "code": text.text, "entry": entry, "constants": overrides,
        "render": render_state.as_ref().ok(), "keep": keep,
    });
    let reply = runner.attempt(request, NO_DATA, &format!("compiling {file_name}"))?;
    if !matches!(reply, Err(DawnRefusal { kind: RefusalKind::Shader | RefusalKind::Feature, .. })) {
        render_state.map_err(about_file)?;
    }
    let naga_compiles_it = || {
        Wgsl::parse(text)
            .is_ok_and(|wgsl| wgsl.compile(Some(entry), constants, &Toolchain::default()).is_ok())
    };
    let reply = reply.map_err(|refusal| explain(refusal, text, naga_compiles_it))?;

    let words = find_disassembly(&reply.log, *stage)
        .and_then(assemble::assemble)
        .map_err(|why| {
            Error::Environment(format!("{file_name}: cannot read the SPIR-V that Dawn logged: {why}"))
        })?;
    let reflection = reflect(&words, None, &Constants::new()).map_err(about_file)?;
    // The depth range follows any immediates of the source.
    let writes_depth = reflection.modes.contains(&spirv::ExecutionMode::DepthReplacing);
    let depth_range_at =
        if writes_depth { reflection.push_constant_bytes().checked_sub(DEPTH_RANGE_BYTES) } else { None };
    let module = Module {
        placements: bindings::placements(&declared, &words, &reflection).map_err(about_file)?,
        relies_on_robustness: true,
        depth_range_offset: depth_range_at,
        ..Module::new(words, reflection, "tint".into(), describe_options(device))
    };
    let kept = reply.parse::<Value>()?["kept"].as_u64().map(|number| number as usize);
    Ok(TintOutput { module, kept })
}

/// Dawn's version, adapter and toggles, as a module's `options`.
fn describe_options(device: &DawnDevice) -> String {
    let mut toggles = device.toggles.signed().join(" ");
    if toggles.is_empty() {
        toggles = "none".into();
    }
    let adapter = device.id.trim_matches('-');
    format!("Dawn {DAWN_VERSION} (npm webgpu) for {adapter}, names kept, toggles: {toggles}")
}

/// The error for a pipeline that Dawn refused to make.
fn explain(refusal: DawnRefusal, text: &Expanded, naga_compiles_it: impl Fn() -> bool) -> Error {
    let place = text.origin(refusal.line.filter(|line| *line > 0));
    match refusal.kind {
        RefusalKind::Shader => {
            Error::Input(format!("{place}: {}{}", refusal.message, text.macro_advice(&refusal.message)))
        }
        // Tint accepted the module, and naga accepts the whole pipeline, so the fault lies with this adapter.
        RefusalKind::Validation if naga_compiles_it() => {
            Error::Unsupported(refusal.into_error(&place).to_string())
        }
        _ => refusal.into_error(&place),
    }
}

/// The disassembly of the last module of this stage in Dawn's log. The WGSL is logged too, but before it.
fn find_disassembly(log: &str, stage: Stage) -> Result<&str, DisassemblyError> {
    const LAST_INSTRUCTION: &str = "OpFunctionEnd";
    let entry_point = match stage {
        Stage::Compute => "OpEntryPoint GLCompute",
        Stage::Vertex => "OpEntryPoint Vertex",
        _ => "OpEntryPoint Fragment",
    };
    let mut sections = log.rsplit(DISASSEMBLY_HEADING);
    let section = sections
        .find(|section| section.contains(entry_point))
        .ok_or(DisassemblyError::Missing)?;
    let last = section.rfind(LAST_INSTRUCTION).ok_or(DisassemblyError::Missing)?;
    Ok(&section[..last + LAST_INSTRUCTION.len()])
}
