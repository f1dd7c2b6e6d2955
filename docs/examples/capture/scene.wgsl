// A ring of metal balls and lamps on a tiled floor. Three materials draw into one picture of high dynamic range.

struct Frame {
    seconds: f32,
    aspect: f32,
}

struct Surface {
    @builtin(position) clip: vec4f,
    @location(0) position: vec3f,
    @location(1) normal: vec3f,
    @location(2) colour: vec3f,
}

@group(0) @binding(0) var<uniform> frame: Frame;

const EYE = vec3f(0.0, 3.9, 6.6);
const NIGHT = vec3f(0.004, 0.006, 0.016);
const BALLS = 9u;
const BALL_RADIUS = 0.6;
const LAMPS = 5u;
const LAMP_RADIUS = 0.11;
const TURN = 6.2831853;

fn project(position: vec3f) -> vec4f {
    let forward = normalize(vec3f(0.0, 0.2, 0.0) - EYE);
    let up = cross(vec3f(1.0, 0.0, 0.0), forward);
    let ray = position - EYE;
    let distance = dot(ray, forward);
    return vec4f(2.6 * ray.x / frame.aspect, 2.6 * dot(ray, up), distance - 0.1, distance);
}

fn ball_centre(index: u32) -> vec3f {
    let angle = TURN * f32(index) / f32(BALLS) + 0.2 * (frame.seconds - 1.0);
    return vec3f(2.5 * cos(angle), BALL_RADIUS, 2.5 * sin(angle));
}

fn lamp_centre(index: u32) -> vec3f {
    let angle = TURN * f32(index) / f32(LAMPS) - 0.5 * frame.seconds;
    return vec3f(1.2 * cos(angle), 1.45 + 0.3 * sin(2.0 * angle), 1.2 * sin(angle));
}

fn lamp_colour(index: u32) -> vec3f {
    return 0.55 + 0.45 * cos(TURN * (f32(index) / f32(LAMPS) + vec3f(0.0, 0.33, 0.67)));
}

// The light of all the lamps that a surface sends to the eye, by Blinn and Phong's model.
fn shade(surface: Surface, diffuse: vec3f, specular: vec3f, gloss: f32) -> vec3f {
    let normal = normalize(surface.normal);
    let to_eye = normalize(EYE - surface.position);
    var light = diffuse * vec3f(0.16, 0.18, 0.26) * (0.6 + 0.4 * normal.y);
    for (var index = 0u; index < LAMPS; index++) {
        let to_lamp = lamp_centre(index) - surface.position;
        let direction = normalize(to_lamp);
        let highlight = pow(max(dot(normal, normalize(direction + to_eye)), 1e-6), gloss) * gloss / 8.0;
        let arriving = 2.0 * lamp_colour(index) * max(dot(normal, direction), 0.0) / dot(to_lamp, to_lamp);
        light += arriving * (diffuse + specular * highlight);
    }
    return light;
}

@vertex
fn place_floor(@builtin(vertex_index) index: u32) -> Surface {
    let position = vec3f(array(-60.0, 60.0, 0.0)[index], 0.0, array(-20.0, -20.0, 20.0)[index]);
    return Surface(project(position), position, vec3f(0.0, 1.0, 0.0), vec3f(0.3));
}

@vertex
fn place_ball(@location(0) normal: vec3f, @builtin(instance_index) index: u32) -> Surface {
    let position = ball_centre(index) + BALL_RADIUS * normal;
    let colour = array(vec3f(1.0, 0.72, 0.3), vec3f(0.9, 0.92, 0.95), vec3f(0.95, 0.5, 0.38))[index % 3u];
    return Surface(project(position), position, normal, colour);
}

@vertex
fn place_lamp(@location(0) normal: vec3f, @builtin(instance_index) index: u32) -> Surface {
    let position = lamp_centre(index) + LAMP_RADIUS * normal;
    return Surface(project(position), position, normal, lamp_colour(index));
}

@fragment
fn tiles(surface: Surface) -> @location(0) vec4f {
    let cell = floor(surface.position.xz);
    var light = shade(surface, surface.colour * (0.4 + 1.2 * fract((cell.x + cell.y) / 2.0)), vec3f(0.04), 60.0);
    // Each ball darkens the floor around the point on which it rests.
    for (var index = 0u; index < BALLS; index++) {
        light *= smoothstep(0.0, 1.0, distance(surface.position.xz, ball_centre(index).xz));
    }
    return vec4f(mix(light, NIGHT, smoothstep(3.0, 10.0, length(surface.position))), 1.0);
}

@fragment
fn metal(surface: Surface) -> @location(0) vec4f {
    return vec4f(shade(surface, 0.35 * surface.colour, 0.5 * surface.colour, 90.0), 1.0);
}

@fragment
fn lamp(surface: Surface) -> @location(0) vec4f {
    return vec4f(30.0 * surface.colour * surface.colour, 1.0);
}
