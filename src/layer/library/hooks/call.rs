//! The macro that declares hooks, and the ways in which a hook can do its work around the program's call.

use std::ffi::c_void;

use ash::vk::{self, Handle};

use super::super::lifting::recorded::LiftRecording;
use super::super::recording::Recording;
use super::super::state::DeviceState;
use super::super::support::guard;
use super::super::tracker::CommandTracker;

/// A function's name with a NUL after it, and its address.
pub type Hook = (&'static str, *const ());

/// A struct that the layer does not read.
pub type Opaque = *const c_void;

/// A `VkAllocationCallbacks` that the layer only passes on.
pub type Allocator = *const c_void;

/// Declares the constant `HOOKS`, a list of [`Hook`]s at the level of the module's constant `LEVEL`. An entry
/// looks like this:
///
/// ```text
/// "vkName" | "vkNameKHR" (device: Device, other: u32) -> vk::Result => |call| call.after(|state| …);
/// ```
///
/// Each name becomes an `extern "system"` function with those parameters. The function finds the device from its
/// first parameter, and evaluates the body with a [`HookCall`]. The body must call the next layer. If the device is
/// not being captured, the function calls the next layer itself and skips the body.
macro_rules! hooks {
    ($($($name:literal)|+ ($($parameter:tt)*) $(-> $result:ty)? => |$call:ident| $body:expr;)*) => {
        pub const HOOKS: &[super::call::Hook] =
            &hooks!(@each $([$($name)+] [($($parameter)*) [$($result)?] $call $body])*);
    };
    // Makes a hook for each name of each entry.
    (@each $([$($name:literal)+] $rest:tt)*) => { [$($(hooks!(@one $name $rest),)+)*] };
    (@one $name:literal [
        ($first:ident: $handle:ty $(, $other:ident: $kind:ty)*) [$($result:ty)?] $call:ident $body:expr
    ]) => {{
        unsafe extern "system" fn hook($first: $handle $(, $other: $kind)*) $(-> $result)? {
            type Next = unsafe extern "system" fn($handle $(, $kind)*) $(-> $result)?;
            let Some(device) = super::super::registry::device($first) else { return Default::default() };
            let Some(next) = device.next.get(LEVEL, $name) else { return Default::default() };
            let next = std::mem::transmute::<super::super::abi::VoidFunction, Next>(next);
            let forward = || next($first $(, $other)*);
            let Some(tracker) = &device.tracker else { return forward() };
            let $call = super::call::HookCall { tracker, state: &tracker.state, next, forward };
            $body
        }
        (concat!($name, "\0"), hook as *const ())
    }};
}
pub(super) use hooks;

/// One of the program's calls, on its way to the next layer.
pub struct HookCall<'a, N, P> {
    pub tracker: &'a CommandTracker,
    pub state: &'a DeviceState,
    /// The next layer's function, for a hook that changes the arguments.
    pub next: N,
    /// Calls `next` with the program's own arguments.
    pub forward: P,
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

/// Runs the layer's `work` if the program's call has succeeded, and returns the call's result.
pub fn on_success<R: VulkanReturn, T>(result: R, work: impl FnOnce() -> T) -> R {
    if result.is_success() {
        guard(|| Some(work()));
    }
    result
}

impl<N, R: VulkanReturn, P: FnOnce() -> R> HookCall<'_, N, P> {
    /// Runs `work`, and then passes the call on.
    ///
    /// Hooks that destroy an object must use this: once it is destroyed, another thread may be given the same
    /// handle.
    pub fn before<T>(self, work: impl FnOnce(&DeviceState) -> T) -> R {
        guard(|| Some(work(self.state)));
        (self.forward)()
    }

    /// Passes the call on, and then runs `work` if the call succeeded.
    pub fn after<T>(self, work: impl FnOnce(&DeviceState) -> T) -> R {
        on_success((self.forward)(), || work(self.state))
    }

    /// Runs `work` on the command buffer's [`Recording`] if it has one, and then passes the call on.
    pub fn record<T>(
        self,
        commands: vk::CommandBuffer,
        work: impl FnOnce(&DeviceState, &mut Recording) -> T,
    ) -> R {
        self.track_before(|tracker| tracker.record(commands, |recording| work(&tracker.state, recording)))
    }

    /// Like [`Self::record`], but `work` gets what lifting follows in the command buffer.
    pub fn follow<T>(
        self,
        commands: vk::CommandBuffer,
        work: impl FnOnce(&DeviceState, &mut LiftRecording) -> T,
    ) -> R {
        self.record(commands, |state, recording| work(state, recording.lifting.get_or_insert_default()))
    }

    /// Like [`Self::before`], but `work` gets the tracker of command buffers.
    pub fn track_before<T>(self, work: impl FnOnce(&CommandTracker) -> T) -> R {
        let tracker = self.tracker;
        self.before(|_| work(tracker))
    }

    /// Like [`Self::after`], but `work` gets the tracker of command buffers.
    pub fn track_after<T>(self, work: impl FnOnce(&CommandTracker) -> T) -> R {
        let tracker = self.tracker;
        self.after(|_| work(tracker))
    }
}

/// Converts an object type of `VK_EXT_debug_marker`. The types whose names the layer follows have the same numbers
/// in both enumerations, and any other becomes `UNKNOWN`.
pub fn object_type(kind: vk::DebugReportObjectTypeEXT) -> vk::ObjectType {
    [vk::Pipeline::TYPE, vk::ShaderModule::TYPE, vk::RenderPass::TYPE]
        .into_iter()
        .find(|known| known.as_raw() == kind.as_raw())
        .unwrap_or_default()
}
