// Traces `rays` through the tree, with one thread per ray. It writes to `hits` the nearest instance along each
// ray, and the number of nodes tested. The oracle uses this to check the tree, and it is never timed.
//
// The traversal is depth first. It needs no stack, because the bits of a node's number are its path from the
// root.
#import "box.wgsl"

struct Ray {
    origin: vec3f,
    reciprocal: vec3f, // of the direction, which has no zero component
}

struct Hit {
    instance: u32,
    visited: u32,
}

@group(0) @binding(1) var<storage, read> nodes: array<Stored>;
@group(0) @binding(2) var<storage, read> rays: array<Ray>;
@group(0) @binding(3) var<storage, read_write> hits: array<Hit>;

// The distance along the ray at which the ray enters the box, or FAR if it misses.
fn entry(ray: Ray, box: Box) -> f32 {
    if box.low.x > box.high.x {
        return FAR;
    }
    let a = (box.low - ray.origin) * ray.reciprocal;
    let b = (box.high - ray.origin) * ray.reciprocal;
    let near = min(a, b);
    let far = max(a, b);
    let enters = max(max(near.x, near.y), max(near.z, 0.0));
    return select(FAR, enters, enters <= min(min(far.x, far.y), far.z));
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= params.rays {
        return;
    }
    let ray = rays[id.x];

    var hit = Hit(NONE, 0);
    var nearest = FAR;
    var node = 1u;
    loop {
        let box = unpack(nodes[node]);
        let reach = entry(ray, box);
        hit.visited++;
        if reach < nearest && node < params.leaves {
            node *= 2;
        } else {
            if reach < nearest {
                nearest = reach;
                hit.instance = box.instance;
            }
            // Go to the right sibling of this node, or of the nearest ancestor that has a right sibling. If
            // there is none, this ends at the root.
            node++;
            node >>= countTrailingZeros(node);
        }
        continuing {
            break if node == 1;
        }
    }
    hits[id.x] = hit;
}
