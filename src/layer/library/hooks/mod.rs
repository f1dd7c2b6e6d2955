//! The functions that the layer stands in front of. Any other goes straight to the next layer.

mod lifting;
mod timing;

use std::ffi::CStr;

use ash::vk::{self, Handle};

use super::device::Watch;
use super::recording::Recording;
use super::{guard, link};

pub type Function = unsafe extern "system" fn();

/// A function's name with a NUL after it, and its address.
type Hook = (&'static str, *const ());

/// The hooks that this capture needs.
pub fn all() -> impl Iterator<Item = (&'static CStr, Function)> {
    let settings = guard(link::settings);
    let timing = settings.map_or(&[][..], |_| timing::HOOKS);
    let lifting = settings.and_then(|settings| settings.lift_limit).map_or(&[][..], |_| lifting::HOOKS);
    timing.iter().chain(lifting).filter_map(|&(name, function)| {
        // SAFETY: it is a function, and whoever asks for it by this name knows its true type.
        Some((CStr::from_bytes_with_nul(name.as_bytes()).ok()?, unsafe {
            std::mem::transmute::<*const (), Function>(function)
        }))
    })
}

pub fn named(wanted: &CStr) -> Option<Function> {
    all().find(|(name, _)| *name == wanted).map(|(_, function)| function)
}

/// Declares `HOOKS`. Each has its names, its parameters, and what to do with the [`Call`].
macro_rules! hooks {
    ($($($name:literal)|+ ($($parameter:tt)*) $(-> $result:ty)? => |$call:ident| $body:expr;)*) => {
        pub const HOOKS: &[super::Hook] = &hooks!(@each $([$($name)+] [($($parameter)*) [$($result)?] $call $body])*);
    };
    (@each $([$($name:literal)+] $rest:tt)*) => { [$($(hooks!(@one $name $rest),)+)*] };
    (@one $name:literal [($first:ident: $handle:ty $(, $other:ident: $kind:ty)*) [$($result:ty)?] $call:ident $body:expr]) => {{
        unsafe extern "system" fn hook($first: $handle $(, $other: $kind)*) $(-> $result)? {
            type Next = unsafe extern "system" fn($handle $(, $kind)*) $(-> $result)?;
            let Some(device) = super::super::loader::device($first) else { return Default::default() };
            let Some(&next) = device.next.get($name) else { return Default::default() };
            let next = std::mem::transmute::<super::Function, Next>(next);
            let pass = || next($first $(, $other)*);
            let Some(watch) = &device.watch else { return pass() };
            let $call = super::Call { watch, next, pass };
            $body
        }
        (concat!($name, "\0"), hook as *const ())
    }};
}
use hooks;

/// One call of the program's, on its way to the next layer.
struct Call<'a, N, P> {
    watch: &'a Watch,
    next: N,
    /// Calls `next` with the program's own arguments.
    pass: P,
}

/// What a Vulkan function returns.
trait Outcome: Copy {
    fn is_success(self) -> bool {
        true
    }
}

impl Outcome for () {}

impl Outcome for vk::Result {
    fn is_success(self) -> bool {
        self == Self::SUCCESS
    }
}

/// Does the layer's part of a call that has succeeded.
fn then<R: Outcome, T>(outcome: R, work: impl FnOnce() -> T) -> R {
    guard(|| outcome.is_success().then(work));
    outcome
}

impl<N, R: Outcome, P: FnOnce() -> R> Call<'_, N, P> {
    /// For what is destroyed, too: once it is, another thread may be given the same handle.
    fn before<T>(self, work: impl FnOnce(&Watch) -> T) -> R {
        guard(|| Some(work(self.watch)));
        (self.pass)()
    }

    fn after<T>(self, work: impl FnOnce(&Watch) -> T) -> R {
        then((self.pass)(), || work(self.watch))
    }

    /// Before a command is recorded.
    fn record<T>(self, commands: vk::CommandBuffer, work: impl FnOnce(&Watch, &mut Recording) -> T) -> R {
        self.before(|watch| watch.record(commands, |recording| work(watch, recording)))
    }
}

/// The kind of object that `VK_EXT_debug_marker` means. Those that the layer names have the same numbers in both.
fn marked(kind: vk::DebugReportObjectTypeEXT) -> vk::ObjectType {
    [vk::Pipeline::TYPE, vk::ShaderModule::TYPE, vk::RenderPass::TYPE]
        .into_iter()
        .find(|known| known.as_raw() == kind.as_raw())
        .unwrap_or_default()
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
