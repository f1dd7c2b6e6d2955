//! Real Tint SPIR-V. There is no Tint program to install, so Dawn makes a pipeline and logs it.

mod assemble;
pub mod declarations;
mod render;
mod strip;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Mutex;

use rspirv::binary::Assemble;
use serde_json::{Map, Value, json};

use self::declarations::WgslDeclarations;
use super::Toolchain;
use super::added::{self, ModuleIndex};
use super::compile::{Expanded, Wgsl};
use super::reflect::{choose_entry, reflect};
use crate::node::{DAWN_VERSION, DawnDevice, DawnRefusal, NodeRunner, RefusalKind, Toggles};
use crate::plan::reflection::Reflection;
use crate::plan::{Constants, Module, Placement, Stage};
use crate::process::NO_DATA;
use crate::{Error, Progress, Result};

/// Tint gives every entry point this name. A browser adds the page's origin to it.
pub const ENTRY: &str = "dawn_entry_point";

/// An entry point's name, without any such origin.
pub fn plain_entry(name: &str) -> &str {
    if name.starts_with(ENTRY) { ENTRY } else { name }
}

/// Dawn logs this line before each module.
const DUMP: &str = "/* Dumped SPIRV disassembly */";
/// Tint splits a `texture_external` into bindings that have its name and these endings.
const EXTERNAL_PARTS: [&str; 3] = ["plane0", "plane1", "params"];

/// What Dawn made of one entry point.
pub struct TintOutput {
    pub module: Module,
    /// The runner's number for it, if it was asked to keep it.
    pub kept: Option<usize>,
}

/// Runners that are not compiling, by their toggles. Starting one takes far longer than a compile,
/// so they serve the whole process. They exit when it does, since their input closes.
static IDLE: Mutex<Vec<(Toggles, NodeRunner, DawnDevice)>> = Mutex::new(Vec::new());

/// Compiles with the toolchain's guards, for Dawn's default adapter, on an idle runner or a new one.
pub fn compile(
    text: &Expanded,
    entry: Option<&str>,
    constants: &Constants,
    toolchain: &Toolchain,
    progress: &dyn Progress,
) -> Result<Module> {
    let toggles = toggles(toolchain);
    let idle = || IDLE.lock().expect("no holder panics");
    let found = idle().extract_if(.., |(known, ..)| *known == toggles).next();
    let (mut runner, device) = match found {
        Some((_, runner, device)) => (runner, device),
        None => {
            let mut runner = NodeRunner::start(progress)?;
            let device = runner.open(None, &toggles)?;
            (runner, device)
        }
    };
    let made = make(&mut runner, &device, text, entry, constants, false);
    if !runner.has_ended() {
        idle().push((toggles, runner, device));
    }
    let mut module = made?.module;
    let guards = toolchain.guards;
    if guards.bounds != guards.loops {
        let mut edited = added::load(&module.words)?;
        let (what, strip): (_, fn(&mut _)) =
            if guards.bounds { ("loop counters", strip::loop_counters) } else { ("clamps", strip::clamps) };
        strip(&mut edited);
        module.words = edited.assemble();
        module.options += &format!("; {what} then removed by vkarms");
    }
    module.compiler = toolchain.to_string();
    module.relies_on_robustness = guards.bounds && !toolchain.clamped;
    Ok(module)
}

fn toggles(Toolchain { guards, clamped, .. }: &Toolchain) -> Toggles {
    let chosen = |names: &[(bool, &str)]| {
        names.iter().filter(|(on, _)| *on).map(|(_, name)| name.to_string()).collect()
    };
    let strips_clamps = guards.loops && !guards.bounds;
    Toggles {
        enable: chosen(&[
            (!guards.bounds && !guards.loops, "disable_robustness"),
            (!guards.zeroing, "disable_workgroup_init"),
            (!guards.division, "disable_polyfills_on_integer_div_and_mod"),
        ]),
        disable: chosen(&[
            (*clamped || strips_clamps, "vulkan_use_buffer_robust_access_2"),
            (*clamped, "vulkan_use_image_robust_access_2"),
            (strips_clamps, "enable_integer_range_analysis_in_robustness"),
        ]),
    }
}

/// Has `device` make a pipeline, and reads back its SPIR-V.
pub fn make(
    runner: &mut NodeRunner,
    device: &DawnDevice,
    text: &Expanded,
    entry: Option<&str>,
    constants: &Constants,
    keep: bool,
) -> Result<TintOutput> {
    let name = text.origin(None);
    let here = |error: Error| error.about(&name);
    let declared = declarations::scan(&text.text);
    let names: Vec<_> = declared.entries.iter().map(|(name, _)| name.as_str()).collect();
    let (entry, stage) = &declared.entries[choose_entry(&names, entry).map_err(here)?];
    let overrides = if constants.is_empty() {
        Vec::new()
    } else {
        Wgsl::parse(text)?.override_values(constants).map_err(here)?
    };
    let overrides: Map<_, _> = overrides.into_iter().map(|(key, value)| (key, Value::from(value))).collect();
    let render = (*stage != Stage::Compute)
        .then(|| render::surroundings(&text.text, entry, *stage))
        .transpose();
    // Even if naga cannot read it, Tint has the first word on what is wrong with it.
    let request = json!({
        "op": "compile", "device": device.device, "code": text.text, "entry": entry, "constants": overrides,
        "render": render.as_ref().ok(), "keep": keep,
    });
    let reply = runner.attempt(request, NO_DATA, &format!("compiling {name}"))?;
    if !matches!(reply, Err(DawnRefusal { kind: RefusalKind::Shader | RefusalKind::Feature, .. })) {
        render.map_err(here)?;
    }
    let is_sound = || Wgsl::parse(text)?.compile(Some(entry), constants, &Toolchain::default());
    let reply = reply.map_err(|refusal| explain(refusal, text, || is_sound().is_ok()))?;

    let unreadable =
        |why: String| Error::Environment(format!("{name}: cannot read the SPIR-V that Dawn logged: {why}"));
    let words =
        assemble::assemble(dump(&reply.log, *stage).ok_or_else(|| unreadable("there is none".into()))?)
            .map_err(unreadable)?;
    let reflection = reflect(&words, None, &Constants::new()).map_err(here)?;
    let switched = Some(device.toggles.signed().join(" "))
        .filter(|list| !list.is_empty())
        .unwrap_or("none".into());
    let adapter = device.id.trim_matches('-');
    let options = format!("Dawn {DAWN_VERSION} (npm webgpu) for {adapter}, names kept, toggles: {switched}");
    let writes_depth = reflection.modes.contains(&spirv::ExecutionMode::DepthReplacing);
    let module = Module {
        placements: placements(&declared, &words, &reflection).map_err(here)?,
        relies_on_robustness: true,
        // They follow any immediates of the source.
        depth_range_at: reflection.push_constant_bytes().checked_sub(8).filter(|_| writes_depth),
        ..Module::new(words, reflection, "tint".into(), options)
    };
    Ok(TintOutput { module, kept: reply.parse::<Value>()?["kept"].as_u64().map(|number| number as usize) })
}

fn explain(refusal: DawnRefusal, text: &Expanded, is_sound: impl Fn() -> bool) -> Error {
    let place = text.origin(refusal.line.filter(|line| *line > 0));
    match refusal.kind {
        RefusalKind::Shader => {
            Error::Input(format!("{place}: {}{}", refusal.message, text.macro_advice(&refusal.message)))
        }
        // Tint took the module and naga the whole pipeline, so it is this adapter that cannot.
        RefusalKind::Validation if is_sound() => Error::Unsupported(refusal.into_error(&place).to_string()),
        _ => refusal.into_error(&place),
    }
}

/// The last module of this stage in Dawn's log. The WGSL is logged too, but before it.
fn dump(log: &str, stage: Stage) -> Option<&str> {
    let entry = match stage {
        Stage::Compute => "OpEntryPoint GLCompute",
        Stage::Vertex => "OpEntryPoint Vertex",
        _ => "OpEntryPoint Fragment",
    };
    let module = log.rsplit(DUMP).find(|part| part.contains(entry))?;
    Some(&module[..module.rfind("OpFunctionEnd")? + "OpFunctionEnd".len()])
}

/// Dawn renumbers bindings, so each is found by its name. A buffer that Tint has wrapped in a
/// struct loses its name to that struct, as `NAME_block` with a suffix.
fn placements(declared: &WgslDeclarations, words: &[u32], reflection: &Reflection) -> Result<Vec<Placement>> {
    let module = added::load(words)?;
    let survey = ModuleIndex::new(&module);
    let name = |id| {
        let wrapper = || {
            survey
                .name(survey.pointee(survey.definition(id)?)?.result_id?)?
                .rsplit_once("_block")
        };
        survey.name(id).or_else(|| Some(wrapper()?.0))
    };
    let mut actual: HashMap<_, _> = reflection
        .descriptors
        .iter()
        .map(|d| (name(d.id), [d.set, d.binding]))
        .collect();
    let mut placements = Vec::new();
    for (name, numbers) in &declared.bindings {
        let computed =
            || Error::Input(format!("the @group or @binding of `{name}` is computed; write it as a number"));
        let actual = actual.remove(&Some(name.as_str()));
        placements.push(Placement {
            name: Some(name.clone()),
            declared: numbers.ok_or_else(computed)?,
            actual,
        });
    }
    // Only now, so that a binding that the source itself calls `NAME_params` has been taken.
    for whole in placements.clone().iter().filter(|placement| placement.actual.is_none()) {
        for ending in EXTERNAL_PARTS {
            let part = format!("{}_{ending}", whole.name.as_deref().unwrap_or_default());
            let found = actual.extract_if(|name, _| name.is_some_and(|name| name.starts_with(&part)));
            placements.extend(found.map(|(name, numbers)| Placement {
                name: name.map(Into::into),
                declared: whole.declared,
                actual: Some(numbers),
            }));
        }
    }
    match actual.into_values().min() {
        None => Ok(Placement::used_first(placements)),
        Some([set, binding]) => Err(Error::Unsupported(format!(
            "Tint made a binding (set {set}, number {binding}) that answers to none in the source"
        ))),
    }
}
