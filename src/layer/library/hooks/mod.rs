//! The Vulkan functions that the layer intercepts. A call of any other function goes straight to the next layer.

mod call;
mod lifting;
mod timing;

use std::ffi::CStr;

use super::abi::VoidFunction;
use super::link;
use super::support::guard;

/// The name and address of each hook that this capture needs. There are none if no command is listening.
pub fn all() -> impl Iterator<Item = (&'static CStr, VoidFunction)> {
    let settings = guard(link::settings);
    let is_lifting = settings.is_some_and(|settings| settings.lift_limit.is_some());
    let timing = if settings.is_some() { timing::HOOKS } else { &[] };
    let lifting = if is_lifting { lifting::HOOKS } else { &[] };
    timing.iter().chain(lifting).filter_map(|&(name, address)| {
        let name = CStr::from_bytes_with_nul(name.as_bytes()).ok()?;
        // SAFETY: it is a function, and whoever asks for it by this name knows its true type.
        let function = unsafe { std::mem::transmute::<*const (), VoidFunction>(address) };
        Some((name, function))
    })
}

/// Finds the hook for a Vulkan function, if this capture needs one.
pub fn named(wanted: &CStr) -> Option<VoidFunction> {
    all().find(|(name, _)| *name == wanted).map(|(_, function)| function)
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
        let is_hooked =
            |name: &str| super::timing::HOOKS.iter().any(|(hook, _)| hook.trim_end_matches('\0') == name);
        let missing: Vec<_> = wanted.into_iter().filter(|name| !is_hooked(name)).collect();
        assert!(missing.is_empty(), "{missing:?}");
    }
}
