// Draws scene.wgsl and then post.wgsl for some frames, with no window. It needs `npm install webgpu`. Its arguments are
// the picture's width and the frames.

import { readFileSync } from 'node:fs';
import { create, globals } from 'webgpu';

const [width = 960, frames = 30] = process.argv.slice(2).map(Number);
const height = Math.round((width * 9) / 16);
const BALLS = 9;
const LAMPS = 5;
const RINGS = 24;
const SEGMENTS = 48;

// The device lives only as long as `gpu`. The toggles give the pipelines the names of their modules and entry points.
const gpu = create(['backend=vulkan', 'enable-dawn-features=use_user_defined_labels_in_backend,disable_symbol_renaming']);
Object.assign(globalThis, globals, { gpu });
const adapter = await gpu.requestAdapter();
if (!adapter) throw new Error('no adapter');
const device = await adapter.requestDevice();

/** @type {(label: string) => GPUShaderModule} */
const load = (label) => device.createShaderModule({ label, code: readFileSync(new URL(`${label}.wgsl`, import.meta.url), 'utf8') });

/** @type {(format: GPUTextureFormat, usage?: number) => GPUTextureView} */
const createTarget = (format, usage = 0) =>
  device.createTexture({ size: [width, height], format, usage: GPUTextureUsage.RENDER_ATTACHMENT | usage }).createView();

/** @type {(data: Float32Array<ArrayBuffer> | Uint16Array<ArrayBuffer>, usage: number) => GPUBuffer} */
const upload = (data, usage) => {
  const buffer = device.createBuffer({ size: data.byteLength, usage: usage | GPUBufferUsage.COPY_DST });
  device.queue.writeBuffer(buffer, 0, data);
  return buffer;
};

/** @type {(pipeline: GPURenderPipeline, resources: GPUBindingResource[]) => GPUBindGroup} */
const bind = (pipeline, resources) =>
  device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries: resources.map((resource, binding) => ({ binding, resource })) });

// A sphere of radius 1, whose positions are also its normals.
const points = [];
const corners = [];
for (let ring = 0; ring <= RINGS; ring++) {
  for (let segment = 0; segment <= SEGMENTS; segment++) {
    const down = (Math.PI * ring) / RINGS;
    const around = (2 * Math.PI * segment) / SEGMENTS;
    points.push(Math.sin(down) * Math.cos(around), Math.cos(down), Math.sin(down) * Math.sin(around));
    const here = ring * (SEGMENTS + 1) + segment;
    const below = here + SEGMENTS + 1;
    if (ring < RINGS && segment < SEGMENTS) corners.push(here, here + 1, below, below, here + 1, below + 1);
  }
}
const vertices = upload(new Float32Array(points), GPUBufferUsage.VERTEX);
const indices = upload(new Uint16Array(corners), GPUBufferUsage.INDEX);
const uniforms = upload(new Float32Array([0, width / height]), GPUBufferUsage.UNIFORM);
const picture = createTarget('rgba16float', GPUTextureUsage.TEXTURE_BINDING);
const depth = createTarget('depth32float');
const screen = createTarget('rgba8unorm');

const scene = load('scene');
/** @type {GPUVertexBufferLayout} */
const sphereLayout = { arrayStride: 12, attributes: [{ shaderLocation: 0, offset: 0, format: 'float32x3' }] };
const materials = [
  { vertex: 'place_floor', fragment: 'tiles', spheres: 0 },
  { vertex: 'place_ball', fragment: 'metal', spheres: BALLS },
  { vertex: 'place_lamp', fragment: 'lamp', spheres: LAMPS },
].map(({ vertex, fragment, spheres }) => {
  const pipeline = device.createRenderPipeline({
    layout: 'auto',
    vertex: { module: scene, entryPoint: vertex, buffers: spheres ? [sphereLayout] : [] },
    fragment: { module: scene, entryPoint: fragment, targets: [{ format: 'rgba16float' }] },
    primitive: { cullMode: spheres ? 'back' : 'none' },
    depthStencil: { format: 'depth32float', depthCompare: 'less', depthWriteEnabled: true },
  });
  return { pipeline, group: bind(pipeline, [uniforms]), spheres };
});

const post = load('post');
const glow = device.createRenderPipeline({ layout: 'auto', vertex: { module: post }, fragment: { module: post, targets: [{ format: 'rgba8unorm' }] } });
const glowGroup = bind(glow, [picture, device.createSampler({ magFilter: 'linear', minFilter: 'linear' })]);

for (let frame = 0; frame < frames; frame++) {
  device.queue.writeBuffer(uniforms, 0, new Float32Array([frame / 60]));
  const encoder = device.createCommandEncoder();
  const meshPass = encoder.beginRenderPass({
    colorAttachments: [{ view: picture, clearValue: [0.004, 0.006, 0.016, 1], loadOp: 'clear', storeOp: 'store' }],
    depthStencilAttachment: { view: depth, depthClearValue: 1, depthLoadOp: 'clear', depthStoreOp: 'discard' },
  });
  meshPass.setVertexBuffer(0, vertices);
  meshPass.setIndexBuffer(indices, 'uint16');
  for (const { pipeline, group, spheres } of materials) {
    meshPass.setPipeline(pipeline);
    meshPass.setBindGroup(0, group);
    if (spheres) meshPass.drawIndexed(corners.length, spheres);
    else meshPass.draw(3);
  }
  meshPass.end();

  const postPass = encoder.beginRenderPass({ colorAttachments: [{ view: screen, loadOp: 'clear', storeOp: 'store' }] });
  postPass.setPipeline(glow);
  postPass.setBindGroup(0, glowGroup);
  postPass.draw(3);
  postPass.end();
  device.queue.submit([encoder.finish()]);
}
await device.queue.onSubmittedWorkDone();
device.destroy();
process.exit(0);
