//! The hooks that record copies around a call that may be lifted.

use ash::vk::{self, Buffer, CommandBuffer};

use super::super::launch::{IndirectInfo, Launch};
use super::super::lifting::calls;
use super::super::lifting::drawing::DrawCommand;
use super::super::lifting::snapshot::Snapshot;
use super::super::next::HookLevel;
use super::super::recording::Recording;
use super::super::state::DeviceState;
use super::super::support::guard;
use super::call::{HookCall, Opaque, hooks};
use crate::layer::lifting::DrawCounts;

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
    "vkCmdDispatchTileQCOM" (commands: CommandBuffer, info: Opaque)
        => |call| dispatch(call, commands, Launch::Tile);

    "vkCmdDraw" (commands: CommandBuffer, vertices: u32, instances: u32, first: u32, first_instance: u32)
        => |call| {
            let counts = DrawCounts { vertices, instances, first, base_vertex: 0, first_instance };
            draw(call, commands, DrawCommand::Direct { is_indexed: false, counts });
        };
    "vkCmdDrawIndexed"
        (commands: CommandBuffer, vertices: u32, instances: u32, first: u32, base_vertex: i32, first_instance: u32)
        => |call| {
            let counts = DrawCounts { vertices, instances, first, base_vertex, first_instance };
            draw(call, commands, DrawCommand::Direct { is_indexed: true, counts });
        };
    "vkCmdDrawMultiEXT" (
        commands: CommandBuffer, count: u32, draws: *const vk::MultiDrawInfoEXT, instances: u32, first_instance: u32,
        stride: u32
    )
        => |call| draw(call, commands, if_single(count, || {
            let vk::MultiDrawInfoEXT { first_vertex: first, vertex_count: vertices } = *draws;
            let counts = DrawCounts { vertices, instances, first, base_vertex: 0, first_instance };
            DrawCommand::Direct { is_indexed: false, counts }
        }));
    "vkCmdDrawMultiIndexedEXT" (
        commands: CommandBuffer, count: u32, draws: *const vk::MultiDrawIndexedInfoEXT, instances: u32,
        first_instance: u32, stride: u32, common_offset: Option<&i32>
    )
        => |call| draw(call, commands, if_single(count, || {
            // With a common offset, a draw may lack its last member.
            let base_vertex = common_offset.copied().unwrap_or_else(|| (*draws).vertex_offset);
            let first = (*draws).first_index;
            let counts = DrawCounts { vertices: (*draws).index_count, instances, first, base_vertex, first_instance };
            DrawCommand::Direct { is_indexed: true, counts }
        }));
    "vkCmdDrawIndirect" (commands: CommandBuffer, buffer: Buffer, offset: u64, count: u32, stride: u32)
        => |call| draw(call, commands, if_single(count, || DrawCommand::Indirect { is_indexed: false, buffer, offset }));
    "vkCmdDrawIndexedIndirect" (commands: CommandBuffer, buffer: Buffer, offset: u64, count: u32, stride: u32)
        => |call| draw(call, commands, if_single(count, || DrawCommand::Indirect { is_indexed: true, buffer, offset }));

    // These cannot be lifted, but they count as calls.
    "vkCmdDrawMeshTasksEXT" | "vkCmdDrawClusterHUAWEI" (commands: CommandBuffer, x: u32, y: u32, z: u32)
        => |call| draw(call, commands, DrawCommand::Other);
    "vkCmdDrawMeshTasksNV" (commands: CommandBuffer, count: u32, first: u32)
        => |call| draw(call, commands, DrawCommand::Other);
    "vkCmdDrawMeshTasksIndirectEXT" | "vkCmdDrawMeshTasksIndirectNV"
        (commands: CommandBuffer, buffer: Buffer, offset: u64, count: u32, stride: u32)
        => |call| draw(call, commands, DrawCommand::Other);
    "vkCmdDrawClusterIndirectHUAWEI" (commands: CommandBuffer, buffer: Buffer, offset: u64)
        => |call| draw(call, commands, DrawCommand::Other);
    "vkCmdDrawIndirectCount" | "vkCmdDrawIndirectCountKHR" | "vkCmdDrawIndirectCountAMD"
    | "vkCmdDrawIndexedIndirectCount" | "vkCmdDrawIndexedIndirectCountKHR" | "vkCmdDrawIndexedIndirectCountAMD"
    | "vkCmdDrawMeshTasksIndirectCountEXT" | "vkCmdDrawMeshTasksIndirectCountNV" (
        commands: CommandBuffer, buffer: Buffer, offset: u64, counts: Buffer, counts_offset: u64, max_draws: u32,
        stride: u32
    )
        => |call| draw(call, commands, DrawCommand::Other);
    "vkCmdDrawIndirectByteCountEXT" (
        commands: CommandBuffer, instances: u32, first_instance: u32, counts: Buffer, counts_offset: u64,
        counter_offset: u32, stride: u32
    )
        => |call| draw(call, commands, DrawCommand::Other);
    "vkCmdDrawIndirectByteCount2EXT" (
        commands: CommandBuffer, instances: u32, first_instance: u32, counts: Opaque, counter_offset: u32, stride: u32
    )
        => |call| draw(call, commands, DrawCommand::Other);
    "vkCmdDrawIndirect2KHR" | "vkCmdDrawIndexedIndirect2KHR" | "vkCmdDrawIndirectCount2KHR"
    | "vkCmdDrawIndexedIndirectCount2KHR" | "vkCmdDrawMeshTasksIndirect2EXT"
    | "vkCmdDrawMeshTasksIndirectCount2EXT" (commands: CommandBuffer, info: Opaque)
        => |call| draw(call, commands, DrawCommand::Other);
}

/// What a command that makes `count` draws amounts to. `only` describes the draw if there is just one.
fn if_single(count: u32, only: impl FnOnce() -> DrawCommand) -> DrawCommand {
    if count == 1 { only() } else { DrawCommand::Other }
}

unsafe fn dispatch<N>(call: HookCall<N, impl FnOnce()>, commands: CommandBuffer, launch: Launch) {
    let before = |state: &_, recording: &mut _| calls::before_dispatch(state, recording, launch);
    with_copies(call, commands, before, calls::after_dispatch);
}

unsafe fn draw<N>(call: HookCall<N, impl FnOnce()>, commands: CommandBuffer, command: DrawCommand) {
    let before = |state: &_, recording: &mut _| calls::before_draw(state, recording, command);
    with_copies(call, commands, before, calls::after_draw);
}

/// Passes a call on. If `before` has recorded copies of its inputs, `after` then records those of its outputs.
unsafe fn with_copies<N>(
    call: HookCall<N, impl FnOnce()>,
    commands: CommandBuffer,
    before: impl FnOnce(&DeviceState, &mut Recording) -> Option<Snapshot>,
    after: unsafe fn(&DeviceState, &mut Recording, Snapshot),
) {
    let HookCall { tracker, state, forward, .. } = call;
    let snapshot = guard(|| tracker.record(commands, |recording| before(state, recording))?);
    forward();
    if let Some(snapshot) = snapshot {
        guard(|| tracker.record(commands, |recording| after(state, recording, snapshot)));
    }
}
