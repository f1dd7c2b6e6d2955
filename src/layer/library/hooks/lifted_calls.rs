//! The hooks that record copies around a call that may be lifted.

use std::ffi::c_void;

use ash::vk::{Buffer, CommandBuffer};

use super::super::launch::{IndirectInfo, Launch};
use super::super::lifting;
use super::super::support::guard;
use super::call::{HookCall, HookLevel, hooks};

const LEVEL: HookLevel = HookLevel::Lifting;

hooks! {
    "vkCmdDispatch" (commands: CommandBuffer, x: u32, y: u32, z: u32)
        => |call| dispatch(call, commands, Launch::Groups { base: [0; 3], counts: [x, y, z] });
    "vkCmdDispatchBase" | "vkCmdDispatchBaseKHR"
        (commands: CommandBuffer, base_x: u32, base_y: u32, base_z: u32, x: u32, y: u32, z: u32)
        => |call| dispatch(call, commands, Launch::Groups { base: [base_x, base_y, base_z], counts: [x, y, z] });
    "vkCmdDispatchIndirect" (commands: CommandBuffer, buffer: Buffer, offset: u64)
        => |call| dispatch(call, commands, Launch::Indirect { buffer, offset });
    "vkCmdDispatchIndirect2KHR" (commands: CommandBuffer, info: &IndirectInfo)
        => |call| dispatch(call, commands, Launch::IndirectAt { address: info.address });
    "vkCmdDispatchTileQCOM" (commands: CommandBuffer, info: *const c_void)
        => |call| dispatch(call, commands, Launch::Tile);
}

unsafe fn dispatch<N>(call: HookCall<N, impl FnOnce()>, commands: CommandBuffer, launch: Launch) {
    let HookCall { tracker, state, forward, .. } = call;
    let snapshot =
        guard(|| tracker.record(commands, |recording| lifting::before_dispatch(state, recording, launch))?);
    forward();
    if let Some(snapshot) = snapshot {
        guard(|| tracker.record(commands, |recording| lifting::after_dispatch(state, recording, snapshot)));
    }
}
