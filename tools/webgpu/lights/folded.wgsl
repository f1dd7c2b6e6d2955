// A device may allow only 65,535 workgroups along x, so larger dispatches are folded into rows along y. This
// file turns the two coordinates back into a linear index. The last row may have spare workgroups, so the
// kernel must check the index against its own count.

struct Folded {
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
}

fn folded_thread(id: Folded, group_size: u32) -> u32 {
    return (id.group.x + id.group.y * id.groups.x) * group_size + id.thread;
}
