//! How a hook is declared, and what it can do around the program's call.

use ash::vk::{self, Handle};

use super::super::recording::Recording;
use super::super::support::guard;
use super::super::tracker::CommandTracker;
use super::super::watch::DeviceState;

/// A function's name with a NUL after it, and its address.
pub type Hook = (&'static str, *const ());

/// Declares `HOOKS`. Each has its names, its parameters, and what to do with the [`HookCall`].
macro_rules! hooks {
    ($($($name:literal)|+ ($($parameter:tt)*) $(-> $result:ty)? => |$call:ident| $body:expr;)*) => {
        pub const HOOKS: &[super::call::Hook] = &hooks!(@each $([$($name)+] [($($parameter)*) [$($result)?] $call $body])*);
    };
    (@each $([$($name:literal)+] $rest:tt)*) => { [$($(hooks!(@one $name $rest),)+)*] };
    (@one $name:literal [($first:ident: $handle:ty $(, $other:ident: $kind:ty)*) [$($result:ty)?] $call:ident $body:expr]) => {{
        unsafe extern "system" fn hook($first: $handle $(, $other: $kind)*) $(-> $result)? {
            type Next = unsafe extern "system" fn($handle $(, $kind)*) $(-> $result)?;
            let Some(device) = super::super::registry::device($first) else { return Default::default() };
            let Some(&next) = device.next.get($name) else { return Default::default() };
            let next = std::mem::transmute::<super::super::abi::VoidFunction, Next>(next);
            let pass = || next($first $(, $other)*);
            let Some(tracker) = &device.tracker else { return pass() };
            let $call = super::call::HookCall { tracker, watch: &tracker.watch, next, pass };
            $body
        }
        (concat!($name, "\0"), hook as *const ())
    }};
}
pub(super) use hooks;

/// One call of the program's, on its way to the next layer.
pub struct HookCall<'a, N, P> {
    pub tracker: &'a CommandTracker,
    pub watch: &'a DeviceState,
    pub next: N,
    /// Calls `next` with the program's own arguments.
    pub pass: P,
}

/// What a Vulkan function returns.
pub trait VulkanReturn: Copy {
    fn is_success(self) -> bool {
        true
    }
}

impl VulkanReturn for () {}

impl VulkanReturn for vk::Result {
    fn is_success(self) -> bool {
        self == Self::SUCCESS
    }
}

/// Does the layer's part of a call that has succeeded.
pub fn then<R: VulkanReturn, T>(outcome: R, work: impl FnOnce() -> T) -> R {
    guard(|| outcome.is_success().then(work));
    outcome
}

impl<N, R: VulkanReturn, P: FnOnce() -> R> HookCall<'_, N, P> {
    /// For what is destroyed, too: once it is, another thread may be given the same handle.
    pub fn before<T>(self, work: impl FnOnce(&DeviceState) -> T) -> R {
        guard(|| Some(work(self.watch)));
        (self.pass)()
    }

    pub fn after<T>(self, work: impl FnOnce(&DeviceState) -> T) -> R {
        then((self.pass)(), || work(self.watch))
    }

    /// Before a command is recorded.
    pub fn record<T>(
        self,
        commands: vk::CommandBuffer,
        work: impl FnOnce(&DeviceState, &mut Recording) -> T,
    ) -> R {
        self.track_before(|tracker| tracker.record(commands, |recording| work(&tracker.watch, recording)))
    }

    /// As [`Self::before`], for a call about command buffers or queues.
    pub fn track_before<T>(self, work: impl FnOnce(&CommandTracker) -> T) -> R {
        let tracker = self.tracker;
        self.before(|_| work(tracker))
    }

    pub fn track_after<T>(self, work: impl FnOnce(&CommandTracker) -> T) -> R {
        let tracker = self.tracker;
        self.after(|_| work(tracker))
    }
}

/// The kind of object that `VK_EXT_debug_marker` means. Those that the layer names have the same numbers in both.
pub fn marked(kind: vk::DebugReportObjectTypeEXT) -> vk::ObjectType {
    [vk::Pipeline::TYPE, vk::ShaderModule::TYPE, vk::RenderPass::TYPE]
        .into_iter()
        .find(|known| known.as_raw() == kind.as_raw())
        .unwrap_or_default()
}
