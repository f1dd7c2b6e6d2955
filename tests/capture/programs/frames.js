// Draws three frames through Dawn, and prints a histogram of them. Its argument is the folder of the webgpu package.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

const SIDE = 32;
const FRAMES = 3;

/** @type {typeof import('webgpu')} */
const dawn = await import(pathToFileURL(join(process.argv[2], 'index.js')).href);
Object.assign(globalThis, dawn.globals);
// Dawn hands a module's label to the driver only with this toggle. The device lives only as long as `gpu`.
const gpu = dawn.create(['backend=vulkan', 'enable-dawn-features=use_user_defined_labels_in_backend']);
Object.assign(globalThis, { gpu });
const adapter = await gpu.requestAdapter();
if (!adapter) throw new Error('no adapter');
const device = await adapter.requestDevice();
const code = readFileSync(new URL('frames.wgsl', import.meta.url), 'utf8');
/** Dawn takes two modules with one text for the same. @type {(label: string) => GPUShaderModule} */
const compile = (label) => device.createShaderModule({ label, code: `${code}// ${label}` });

/** @type {(size: number, usage: number) => GPUBuffer} */
const buffer = (size, usage) => device.createBuffer({ size, usage: usage | GPUBufferUsage.COPY_DST });
/** @type {(usage: number) => GPUTextureView} */
const image = (usage) => device.createTexture({ size: [SIDE, SIDE], format: 'rgba8unorm', usage }).createView();
const [frame, counts, read] = [GPUBufferUsage.UNIFORM, GPUBufferUsage.INDIRECT, GPUBufferUsage.MAP_READ].map((usage) => buffer(64, usage));
const [blurred, bins, bright] = [4 * SIDE * SIDE, 64, 16 * SIDE * SIDE].map((size) => buffer(size, GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC));
const picture = image(GPUTextureUsage.STORAGE_BINDING | GPUTextureUsage.TEXTURE_BINDING);
const target = image(GPUTextureUsage.RENDER_ATTACHMENT);
const sampler = device.createSampler({ magFilter: 'linear', minFilter: 'linear', addressModeU: 'repeat', addressModeV: 'repeat' });
/** @type {GPUBindingResource[]} */
const resources = [frame, picture, picture, sampler, blurred, bins, bright];

/** @type {(pipeline: GPUPipelineBase, bindings: number[]) => GPUBindGroup} */
const bind = (pipeline, bindings) =>
  device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries: bindings.map((binding) => ({ binding, resource: resources[binding] })) });
const kernels = Object.entries({ paint: [0, 1], blur: [0, 2, 3, 4], count: [4, 5], list: [4, 6] }).map(([label, bindings]) => {
  const constants = label === 'list' ? { threshold: 0.6 } : undefined;
  const pipeline = device.createComputePipeline({ label, layout: 'auto', compute: { module: compile(label), entryPoint: label, constants } });
  return { label, pipeline, group: bind(pipeline, bindings) };
});
const [shade, tint] = ['shade', 'tint'].map((label) => {
  const module = compile(label);
  return device.createRenderPipeline({ label, layout: 'auto', vertex: { module }, fragment: { module, entryPoint: label, targets: [{ format: 'rgba8unorm' }] } });
});

device.queue.writeBuffer(counts, 0, new Uint32Array([(SIDE * SIDE) / 64, 1, 1]));
for (let index = 0; index < FRAMES; index++) {
  device.queue.writeBuffer(frame, 0, new Float32Array([0.4]));
  device.queue.writeBuffer(frame, 4, new Uint32Array([index]));
  const encoder = device.createCommandEncoder();
  const compute = encoder.beginComputePass();
  for (const { label, pipeline, group } of kernels) {
    compute.setPipeline(pipeline);
    compute.setBindGroup(0, group);
    if (label === 'count' || label === 'list') compute.dispatchWorkgroupsIndirect(counts, 0);
    else compute.dispatchWorkgroups(SIDE / 8, SIDE / 8);
  }
  compute.end();
  const pass = encoder.beginRenderPass({ colorAttachments: [{ view: target, loadOp: 'clear', storeOp: 'store' }] });
  pass.setPipeline(shade);
  pass.setBindGroup(0, bind(shade, [2]));
  pass.draw(3);
  pass.setPipeline(tint);
  pass.draw(3);
  pass.draw(3);
  pass.end();
  encoder.copyBufferToBuffer(bins, read);
  device.queue.submit([encoder.finish()]);
}
await read.mapAsync(GPUMapMode.READ);
console.log(new Uint32Array(read.getMappedRange()).join(' '));
device.destroy();
process.exit(0);
