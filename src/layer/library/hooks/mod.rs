//! The Vulkan functions that the layer intercepts. A call of any other function goes straight to the next layer.

mod call;
mod dynamic_state;
mod graphics;
mod lifted_calls;
mod lifting;
mod timing;

use std::ffi::CStr;

use self::call::Hook;
use super::abi::VoidFunction;
use super::link;
use super::next::{HookLevel, NextFunctions};
use super::support::guard;

const LIFTING: [&[Hook]; 4] = [lifting::HOOKS, graphics::HOOKS, dynamic_state::HOOKS, lifted_calls::HOOKS];

/// Works out where each hook passes its call on to. `find` gives the next layer's function of a name.
pub fn next_functions(find: &dyn Fn(&CStr) -> Option<VoidFunction>) -> NextFunctions {
    let mut next = NextFunctions::default();
    for level in [HookLevel::Lifting, HookLevel::Timing] {
        for (name, _) in of_level(level) {
            let (Ok(text), Some(of_next_layer)) = (name.to_str(), find(name)) else { continue };
            let inner = of_level(HookLevel::Timing).find(|(inner, _)| *inner == name);
            let function = match inner {
                Some((_, timing)) if level == HookLevel::Lifting => timing,
                _ => of_next_layer,
            };
            next.insert(level, text, function);
        }
    }
    next
}

/// The name and address of each hook of a level that this capture needs. There are none if no command is listening.
fn of_level(level: HookLevel) -> impl Iterator<Item = (&'static CStr, VoidFunction)> {
    let lists: &[&[Hook]] = match (level, guard(link::settings)) {
        (HookLevel::Timing, Some(_)) => &[timing::HOOKS],
        (HookLevel::Lifting, Some(settings)) if settings.lift_limit.is_some() => &LIFTING,
        _ => &[],
    };
    lists.iter().copied().flatten().filter_map(|&(name, address)| {
        let name = CStr::from_bytes_with_nul(name.as_bytes()).ok()?;
        // SAFETY: it is a function, and whoever asks for it by this name knows its true type.
        let function = unsafe { std::mem::transmute::<*const (), VoidFunction>(address) };
        Some((name, function))
    })
}

/// Finds the outermost hook for a Vulkan function, if this capture needs one.
pub fn named(wanted: &CStr) -> Option<VoidFunction> {
    let mut all = of_level(HookLevel::Lifting).chain(of_level(HookLevel::Timing));
    all.find(|(name, _)| *name == wanted).map(|(_, function)| function)
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_command_of_the_registry_that_runs_shaders_or_bounds_a_pass_has_a_hook() {
        const STARTS: [&str; 7] =
            ["Draw", "Dispatch", "TraceRays", "Execute", "SubpassShading", "BeginRender", "EndRender"];
        let xml =
            std::fs::read_to_string(std::env::var_os("VK_XML").expect("tools/test sets VK_XML")).unwrap();
        let registry = roxmltree::Document::parse(&xml).unwrap();
        // Each command is named where a version or an extension requires it.
        let commands = registry.descendants().filter(|node| node.has_tag_name("command"));
        let is_work = |name: &&str| {
            let rest = name.strip_prefix("vkCmd").unwrap_or_default();
            STARTS.iter().any(|start| rest.starts_with(start)) || rest.contains("LaunchKernel")
        };
        let wanted: Vec<_> = commands.filter_map(|node| node.attribute("name")).filter(is_work).collect();
        assert!(wanted.contains(&"vkCmdDispatchIndirect2KHR"), "the registry is too old");
        let missing_from = |hooks: &[super::Hook], start: &str| -> Vec<&str> {
            let is_hooked = |name: &str| hooks.iter().any(|(hook, _)| hook.trim_end_matches('\0') == name);
            wanted
                .iter()
                .copied()
                .filter(|name| name.starts_with(start) && !is_hooked(name))
                .collect()
        };
        assert_eq!(missing_from(super::timing::HOOKS, "vkCmd"), [""; 0]);
        // A draw that lifting did not count would give the later ones wrong numbers.
        assert_eq!(missing_from(super::lifted_calls::HOOKS, "vkCmdDraw"), [""; 0]);
    }
}
