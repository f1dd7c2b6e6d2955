// For dispatches that fold more than 65,535 workgroups into y. The last row may overhang, so the
// kernel checks the index against its own count.

struct Folded {
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
}

fn folded_thread(id: Folded, group_size: u32) -> u32 {
    return (id.group.x + id.group.y * id.groups.x) * group_size + id.thread;
}
