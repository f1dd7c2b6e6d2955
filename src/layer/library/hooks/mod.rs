//! The functions that the layer stands in front of. Any other goes straight to the next layer.

mod call;
mod lifting;
mod timing;

use std::ffi::CStr;

use super::abi::VoidFunction;
use super::link;
use super::support::guard;

/// The hooks that this capture needs.
pub fn all() -> impl Iterator<Item = (&'static CStr, VoidFunction)> {
    let settings = guard(link::settings);
    let timing = settings.map_or(&[][..], |_| timing::HOOKS);
    let lifting = settings
        .and_then(|settings| settings.lift_limit)
        .map_or(&[][..], |_| lifting::HOOKS);
    timing.iter().chain(lifting).filter_map(|&(name, function)| {
        // SAFETY: it is a function, and whoever asks for it by this name knows its true type.
        Some((CStr::from_bytes_with_nul(name.as_bytes()).ok()?, unsafe {
            std::mem::transmute::<*const (), VoidFunction>(function)
        }))
    })
}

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
